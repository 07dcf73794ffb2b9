//! **GCRA**, the generic cell rate algorithm: a client may run only so far ahead of a steady
//! schedule.
//!
//! The policy is a limit `L` for each window of length `W`, and a burst `B`.
//!
//! # Idea
//!
//! A client that sent at exactly the limit would send once in each *emission interval*,
//! `T = W / L`. The *theoretical arrival time*, or TAT, is when the next request is due on that
//! schedule. Each accepted request moves it later. A request may come early, but only within the
//! *tolerance*, `B × T`:
//!
//! ```text
//! new TAT = max(TAT, now) + cost × T
//! accept, and store the new TAT, if new TAT − now ≤ tolerance
//! ```
//!
//! Texts in which every cost is 1 often check before they add `T`. Their tolerance is
//! `(B − 1) × T`, and their decisions are the same.
//!
//! This is the token bucket told in time: the TAT is when the bucket will be full again, and each
//! `T` until then is one missing token.
//!
//! # State
//!
//! A key stores only its TAT. It is kept in [ticks](super::ticks), so that `T` is never rounded.
//!
//! # Example
//!
//! ```
//! use ratesim::{Algorithm, Policy, RateLimiter};
//! const SECOND: u64 = 1_000_000;
//!
//! // The emission interval is 10 s / 5 = 2 s, and the tolerance is 3 × 2 s = 6 s.
//! let policy = "5/10s".parse::<Policy>()?.with_burst(3)?;
//! let mut limiter = RateLimiter::new(Algorithm::Gcra, policy);
//!
//! // Three requests at 0 s move the TAT to 2 s, 4 s and 6 s. The wait until the reset shows it.
//! assert_eq!(limiter.decide(0, 1)?.reset_us, 2 * SECOND);
//! assert_eq!(limiter.decide(0, 1)?.reset_us, 4 * SECOND);
//! assert_eq!(limiter.decide(0, 1)?.reset_us, 6 * SECOND);
//!
//! // A request at 1 s would move it to 8 s. That is 7 s ahead, which is 1 s too far.
//! let refusal = limiter.decide(SECOND, 1)?;
//! assert!(!refusal.accepted);
//! assert_eq!(refusal.retry_after_us, Some(SECOND));
//!
//! // At 2 s the same TAT of 8 s is just within the tolerance.
//! assert!(limiter.decide(2 * SECOND, 1)?.accepted);
//! # Ok::<(), ratesim::Error>(())
//! ```
//!
//! # Guarantee
//!
//! It accepts what the token bucket accepts: at most `B + span / T` in any span of time.
//!
//! # Worst case
//!
//! It accepts `B + L − 1` in one span of length `W`: `B` at once, and then one in each emission
//! interval.

use serde::{Deserialize, Serialize};

use super::limiter::LONGEST_DEBT;
use super::ticks::{Ticks, to_micros, to_ticks};
use super::{Info, KeyState, Kind, Limiter, Reasoning};
use crate::model::time::seconds;
use crate::model::{Clock, Micros, Quota};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Gcra {
    /// When the next request is due, for a client that keeps to the schedule.
    pub theoretical_arrival_time: Ticks,
}

impl KeyState for Gcra {
    const INFO: Info = Info {
        name: "gcra",
        kind: Kind::Bucket,
        bound: |quota| quota.burst + quota.limit - 1,
        bound_formula: "B+L-1",
        key_bytes: 16,
        entry_bytes: 0,
        lua: include_str!("gcra.lua"),
        redis_layout: "a string: the theoretical arrival time",
    };
}

/// The time between requests on the schedule. It is `W / L` microseconds, which is `W` ticks.
#[inline]
fn emission_interval(quota: &Quota) -> Ticks {
    quota.window.0 as Ticks
}

/// How far a request of this cost moves the theoretical arrival time.
#[inline]
fn increment(quota: &Quota, cost: u64) -> Ticks {
    cost as Ticks * emission_interval(quota)
}

/// How far ahead of the present an accepted request may leave the theoretical arrival time.
#[inline]
fn tolerance(quota: &Quota) -> Ticks {
    quota.burst as Ticks * emission_interval(quota)
}

impl Gcra {
    /// How far the client is ahead of its schedule: `max(TAT, now) − now`. Falling behind earns
    /// nothing.
    #[inline]
    fn lead(&self, quota: &Quota, now: Micros) -> Ticks {
        self.theoretical_arrival_time
            .saturating_sub(to_ticks(quota, now))
    }
}

impl Limiter for Gcra {
    fn remaining(&self, quota: &Quota, now: Micros) -> u64 {
        let unused_tolerance = tolerance(quota).saturating_sub(self.lead(quota, now));
        (unused_tolerance / emission_interval(quota)) as u64
    }

    #[inline]
    fn allows(&self, quota: &Quota, now: Micros, cost: u64) -> bool {
        self.lead(quota, now) + increment(quota, cost) <= tolerance(quota)
    }

    #[inline]
    fn charge(&mut self, quota: &Quota, now: Micros, cost: u64) -> Micros {
        let due = self.theoretical_arrival_time.max(to_ticks(quota, now));
        let deepest_in_debt = to_ticks(quota, now + LONGEST_DEBT) + tolerance(quota);
        self.theoretical_arrival_time = deepest_in_debt.min(due + increment(quota, cost));
        Micros::ZERO
    }

    /// A refund moves the schedule back, but never behind the present.
    #[inline]
    fn give_back(&mut self, quota: &Quota, now: Micros, _reserved_at: Micros, amount: u64) {
        self.theoretical_arrival_time -= increment(quota, amount).min(self.lead(quota, now));
    }

    /// The lead shrinks as time passes, so the request must wait for as long as it is over the
    /// tolerance.
    #[inline]
    fn ready_at(&self, quota: &Quota, now: Micros, cost: u64) -> Micros {
        let too_early_by = self.lead(quota, now) + increment(quota, cost) - tolerance(quota);
        now + to_micros(quota, too_early_by)
    }

    fn describe(&self, quota: &Quota, now: Micros, cost: u64, clock: Clock) -> Reasoning {
        let show = |span: Ticks| seconds(to_micros(quota, span));
        let lead = self.lead(quota, now);
        let verdict = if self.allows(quota, now, cost) {
            "within"
        } else {
            "over"
        };
        Reasoning {
            state: format!(
                "next due at {}",
                clock.show_briefly(now + to_micros(quota, lead))
            ),
            arithmetic: format!(
                "{} s ahead + {} s, {verdict} {} s",
                show(lead),
                show(increment(quota, cost)),
                show(tolerance(quota))
            ),
            gauge: vec![lead as f64 / emission_interval(quota) as f64],
        }
    }
}
