//! Exact time for the leaky bucket and GCRA.
//!
//! Both space requests `W / L` apart, where `L` is the limit and `W` is the window. That is seldom
//! a whole number of microseconds: at 3 per second it is 333,333⅓, and rounding it would make the
//! rate drift. So they count in *ticks* of `1/L` microsecond, in which `W / L` microseconds are
//! exactly `W` ticks.

use super::limiter::divide_rounding_up;
use crate::model::{Micros, Quota};

/// A time or a span, counted in ticks of `1/L` microsecond.
pub type Ticks = u128;

#[inline]
pub fn to_ticks(quota: &Quota, time: Micros) -> Ticks {
    time.0 as Ticks * quota.limit as Ticks
}

/// Converts back to microseconds. It rounds up, so that a client who waits that long is never
/// early.
#[inline]
pub fn to_micros(quota: &Quota, ticks: Ticks) -> Micros {
    Micros(divide_rounding_up(ticks, quota.limit))
}
