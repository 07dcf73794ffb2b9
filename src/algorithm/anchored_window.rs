//! **Anchored window**: a fixed window that opens at the key's first request instead of on the
//! clock.
//!
//! The policy is a limit `L` for each window of length `W`.
//!
//! # Idea
//!
//! An accepted request opens a window of length `W` if none is open. Requests are counted in it, up
//! to `L`, until it ends. Redis's `INCR` gives this algorithm when the first call also sets an
//! `EXPIRE`.
//!
//! Each key has edges of its own, so throttled clients do not all come back at the same moment, as
//! they do under the [fixed window](super::fixed_window).
//!
//! # State
//!
//! A key stores the end of its window and the count in it.
//!
//! # Example
//!
//! ```
//! use ratesim::{Algorithm, RateLimiter};
//! const SECOND: u64 = 1_000_000;
//!
//! let mut limiter = RateLimiter::new(Algorithm::AnchoredWindow, "2/10s".parse()?);
//!
//! // The first request opens a window from 7 s to 17 s, and the second fills it.
//! assert_eq!(limiter.decide(7 * SECOND, 1)?.remaining, 1);
//! assert_eq!(limiter.decide(16 * SECOND, 1)?.remaining, 0);
//!
//! // A third must wait 1 s for that window to end.
//! let refusal = limiter.decide(16 * SECOND, 1)?;
//! assert!(!refusal.accepted);
//! assert_eq!(refusal.retry_after_us, Some(SECOND));
//!
//! // A new window opens at 17 s, so three requests pass within 1 s under a limit of two.
//! assert!(limiter.decide(17 * SECOND, 1)?.accepted);
//! assert!(limiter.decide(17 * SECOND, 1)?.accepted);
//! # Ok::<(), ratesim::Error>(())
//! ```
//!
//! # Guarantee
//!
//! It accepts at most `L` in each of the key's own windows.
//!
//! # Worst case
//!
//! It accepts `2L − 1` almost at once. One request opens the window, `L − 1` come just before it
//! ends, and `L` come just after. Anchoring moves the edge, but does not remove it.

use serde::{Deserialize, Serialize};

use super::limiter::HIGHEST_COUNT;
use super::reasoning::sum_against;
use super::{Info, KeyState, Kind, Limiter, Reasoning};
use crate::model::text::count;
use crate::model::{Clock, Micros, Quota};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct AnchoredWindow {
    /// When the key's latest window ends.
    ends_at: Micros,
    /// The cost accepted in that window.
    count: u64,
}

impl KeyState for AnchoredWindow {
    const INFO: Info = Info {
        name: "anchored-window",
        kind: Kind::Window,
        bound: |quota| 2 * quota.limit - 1,
        bound_formula: "2L-1",
        key_bytes: 16,
        entry_bytes: 0,
        lua: include_str!("anchored_window.lua"),
        redis_layout: "a hash: the window's end and its count",
    };
}

impl AnchoredWindow {
    /// The cost accepted in the window that is open at `now`, or 0 if none is open.
    #[inline]
    fn used(&self, now: Micros) -> u64 {
        if now < self.ends_at { self.count } else { 0 }
    }
}

impl Limiter for AnchoredWindow {
    #[inline]
    fn remaining(&self, quota: &Quota, now: Micros) -> u64 {
        quota.limit.saturating_sub(self.used(now))
    }

    #[inline]
    fn charge(&mut self, quota: &Quota, now: Micros, cost: u64) -> Micros {
        self.count = HIGHEST_COUNT.min(self.used(now) + cost);
        if now >= self.ends_at {
            self.ends_at = now + quota.window;
        }
        Micros::ZERO
    }

    /// A refund goes to the window that counted the reservation. That window stays open even if
    /// nothing is left in it.
    #[inline]
    fn give_back(&mut self, quota: &Quota, now: Micros, reserved_at: Micros, amount: u64) {
        if now < self.ends_at && reserved_at + quota.window >= self.ends_at {
            self.count = self.count.saturating_sub(amount);
        }
    }

    /// Room comes back only when the window ends, and then all of it does.
    #[inline]
    fn ready_at(&self, _policy: &Quota, _now: Micros, _cost: u64) -> Micros {
        self.ends_at
    }

    fn describe(&self, quota: &Quota, now: Micros, cost: u64, clock: Clock) -> Reasoning {
        let used = self.used(now);
        let state = if now < self.ends_at {
            format!(
                "{} in the window until {}",
                count(used),
                clock.show_briefly(self.ends_at)
            )
        } else {
            "no window open".into()
        };
        Reasoning {
            state,
            arithmetic: sum_against(used, cost, quota.limit),
            gauge: vec![used as f64],
        }
    }
}
