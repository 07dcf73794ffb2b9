//! **Sliding counter**: estimate the sliding window from the counts of two fixed ones.
//!
//! The policy is a limit `L` for each window of length `W`.
//!
//! # Idea
//!
//! The last `W` covers the current fixed window so far, and the end of the previous one. Only the
//! counts are known, so the previous window's requests are assumed to have come evenly.
//!
//! ```text
//! |------ previous ------|------ current -------|
//!        |------- last W -------|
//!        |--- overlap ---|     now
//!
//! estimate = floor(previous × overlap + current)
//! ```
//!
//! The *overlap* is the share of the previous window that is inside the last `W`. It equals the
//! share of the current window that is still to come. A request is accepted if the estimate plus
//! its cost is at most `L`.
//!
//! # State
//!
//! A key stores the start of the current window and the two counts.
//!
//! # Example
//!
//! ```
//! use ratesim::{Algorithm, RateLimiter};
//! const SECOND: u64 = 1_000_000;
//!
//! let mut limiter = RateLimiter::new(Algorithm::SlidingCounter, "4/10s".parse()?);
//!
//! // A request of cost 4 fills the window that runs from 0 s to 10 s.
//! assert_eq!(limiter.decide(9 * SECOND, 4)?.remaining, 0);
//!
//! // At 13 s the overlap is 0.7, and the estimate is floor(4 × 0.7 + 0) = 2. A cost of 2 is accepted,
//! // although the last 10 s really hold 4 already.
//! assert!(limiter.decide(13 * SECOND, 2)?.accepted);
//!
//! // The estimate is now floor(4 × 0.7 + 2) = 4. It drops to 3 when the overlap falls below 0.5, which is
//! // one microsecond after 15 s.
//! let refusal = limiter.decide(13 * SECOND, 1)?;
//! assert!(!refusal.accepted);
//! assert_eq!(refusal.retry_after_us, Some(2 * SECOND + 1));
//! # Ok::<(), ratesim::Error>(())
//! ```
//!
//! # Guarantee
//!
//! It accepts at most `L` in each fixed window. The previous count fades gradually, so an edge does
//! not let a second burst through at once.
//!
//! # Worst case
//!
//! It accepts `2L` in one span of length `W`, but needs nearly the whole span to do so. A burst of
//! `L` at the very end of a window fades from the estimate while it is still inside the last `W`.
//!
//! The estimate can also be too high. A burst at the start of a window is still counted after it
//! has left the last `W`, so requests are refused although they have room.

use serde::{Deserialize, Serialize};

use super::limiter::{HIGHEST_COUNT, divide_rounding_up};
use super::reasoning::{decimal, sum_against};
use super::{Info, KeyState, Kind, Limiter, Reasoning};
use crate::model::text::count;
use crate::model::time::MICROSECOND;
use crate::model::{Clock, Micros, Quota};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SlidingCounter {
    /// When the current window started.
    start: Micros,
    /// The cost accepted in the window before the current one.
    previous: u64,
    /// The cost accepted in the current window.
    current: u64,
}

impl KeyState for SlidingCounter {
    const INFO: Info = Info {
        name: "sliding-counter",
        kind: Kind::Window,
        bound: |quota| 2 * quota.limit,
        bound_formula: "2L",
        key_bytes: 24,
        entry_bytes: 0,
        lua: include_str!("sliding_counter.lua"),
        redis_layout: "a hash: the window's start, its count and the previous window's count",
    };
}

impl SlidingCounter {
    /// The counts as they are at `now`. At each edge, the current count becomes the previous one.
    #[inline]
    fn as_of(&self, quota: &Quota, now: Micros) -> Self {
        if now < self.start + quota.window {
            self.clone()
        } else if now < self.start + 2 * quota.window {
            Self {
                start: self.start + quota.window,
                previous: self.current,
                current: 0,
            }
        } else {
            Self {
                start: quota.window_start(now),
                previous: 0,
                current: 0,
            }
        }
    }

    /// How long the current window has left to run. A time before the window counts as its start.
    #[inline]
    fn time_left(&self, quota: &Quota, now: Micros) -> Micros {
        self.start + quota.window - now.max(self.start)
    }

    /// The sum `previous × overlap + current`, multiplied by `W` so that it is a whole number.
    #[inline]
    fn scaled_estimate(&self, quota: &Quota, now: Micros) -> u128 {
        let counts = self.as_of(quota, now);
        let from_previous = counts.previous as u128 * counts.time_left(quota, now).0 as u128;
        let from_current = counts.current as u128 * quota.window.0 as u128;
        from_previous + from_current
    }

    /// The estimated cost in the last `W`, rounded down.
    fn estimate(&self, quota: &Quota, now: Micros) -> u64 {
        (self.scaled_estimate(quota, now) / quota.window.0 as u128) as u64
    }
}

/// The first time at which a previous window's count adds no more than `target` to the estimate.
///
/// The count fades evenly over the window that ends at `window_end`.
#[inline(always)]
fn faded_at(quota: &Quota, fading_count: u64, target: u64, window_end: Micros) -> Micros {
    // The estimate rounds down, so it is enough that `fading_count × time left / W < target + 1`.
    let too_much_time_left =
        divide_rounding_up((target + 1) as u128 * quota.window.0 as u128, fading_count);
    window_end + MICROSECOND - Micros(too_much_time_left)
}

impl Limiter for SlidingCounter {
    fn remaining(&self, quota: &Quota, now: Micros) -> u64 {
        quota.limit.saturating_sub(self.estimate(quota, now))
    }

    /// This needs no division, because `floor(sum) + cost ≤ L` is the same as `sum < L + 1 − cost`.
    #[inline]
    fn allows(&self, quota: &Quota, now: Micros, cost: u64) -> bool {
        let lowest_refused = (quota.limit + 1).saturating_sub(cost);
        self.scaled_estimate(quota, now) < lowest_refused as u128 * quota.window.0 as u128
    }

    #[inline]
    fn charge(&mut self, quota: &Quota, now: Micros, cost: u64) -> Micros {
        *self = self.as_of(quota, now);
        self.current = HIGHEST_COUNT.min(self.current + cost);
        Micros::ZERO
    }

    /// A refund follows its reservation, which moves from `current` to `previous` and then leaves.
    #[inline]
    fn give_back(&mut self, quota: &Quota, now: Micros, reserved_at: Micros, amount: u64) {
        *self = self.as_of(quota, now);
        if reserved_at >= self.start {
            self.current = self.current.saturating_sub(amount);
        } else if reserved_at + quota.window >= self.start {
            self.previous = self.previous.saturating_sub(amount);
        }
    }

    #[inline(always)]
    fn ready_at(&self, quota: &Quota, now: Micros, cost: u64) -> Micros {
        let counts = self.as_of(quota, now);
        let window_end = counts.start + quota.window;
        let highest_allowed = quota.limit - cost;
        if counts.current <= highest_allowed {
            // The current count leaves room, so only the previous count has to fade.
            faded_at(
                quota,
                counts.previous,
                highest_allowed - counts.current,
                window_end,
            )
        } else {
            // The current count is too high by itself, and it does not fade until the next window.
            faded_at(
                quota,
                counts.current,
                highest_allowed,
                window_end + quota.window,
            )
        }
    }

    fn describe(&self, quota: &Quota, now: Micros, cost: u64, _clock: Clock) -> Reasoning {
        let counts = self.as_of(quota, now);
        let previous = count(counts.previous);
        let current = count(counts.current);
        let time_left = counts.time_left(quota, now);
        let overlap = decimal(time_left.into(), quota.window.0);
        let estimate = decimal(self.scaled_estimate(quota, now), quota.window.0);
        let rounding = if estimate.contains('.') {
            ", rounded down"
        } else {
            ""
        };
        let check = sum_against(self.estimate(quota, now), cost, quota.limit);
        let from_previous = counts.previous as f64 * time_left.as_f64() / quota.window.as_f64();
        Reasoning {
            state: format!("previous window {previous}, current {current}"),
            arithmetic: format!(
                "{previous} × {overlap} + {current} = {estimate}{rounding}; {check}"
            ),
            gauge: vec![from_previous, counts.current as f64],
        }
    }
}
