//! **Sub-windows**: cut the window into parts, count in each, and add up the latest parts.
//!
//! The policy is a limit `L` for each window of length `W`, which is cut into `N` parts.
//!
//! # Idea
//!
//! A request is accepted if the counts of the last `N` parts, the current one included, plus its
//! cost are at most `L`. The window slides in steps of `W / N`, and forgets a whole part at each
//! step.
//!
//! That is a [sliding log](super::sliding_log) whose times are rounded down to the start of their
//! part, and it is built as one here. With `N = 1` it is the fixed window, and with a part for each
//! microsecond it is the exact log.
//!
//! # State
//!
//! A key stores a count for each part in which it had a request accepted. That is at most `N`
//! counts, however high the limit is.
//!
//! # Example
//!
//! ```
//! use ratesim::{Algorithm, Policy, RateLimiter};
//! const SECOND: u64 = 1_000_000;
//!
//! // The window is cut into 5 parts of 2 s each.
//! let policy = "2/10s".parse::<Policy>()?.with_sub_windows(5)?;
//! let mut limiter = RateLimiter::new(Algorithm::SubWindow, policy);
//!
//! // Two requests at 3 s are counted in the part that starts at 2 s.
//! assert_eq!(limiter.decide(3 * SECOND, 1)?.remaining, 1);
//! assert_eq!(limiter.decide(3 * SECOND, 1)?.remaining, 0);
//!
//! // That part counts until 12 s, so a request at 10 s must wait 2 s.
//! let refusal = limiter.decide(10 * SECOND, 1)?;
//! assert!(!refusal.accepted);
//! assert_eq!(refusal.retry_after_us, Some(2 * SECOND));
//!
//! // Both are forgotten at 12 s, when they are only 9 s old. An exact log would keep them until 13 s.
//! assert!(limiter.decide(12 * SECOND, 1)?.accepted);
//! assert!(limiter.decide(12 * SECOND, 1)?.accepted);
//! # Ok::<(), ratesim::Error>(())
//! ```
//!
//! # Guarantee
//!
//! It accepts at most `L` in any `N` parts in a row, and so in any span that is one part shorter
//! than `W`.
//!
//! # Worst case
//!
//! It accepts `2L` in one span of length `W`: `L` at the very end of a part, and `L` when that part
//! is forgotten. The more parts there are, the nearer to a whole window apart those two bursts must
//! be.

use serde::{Deserialize, Serialize};

use super::sliding_log::SlidingLog;
use super::{Entry, Info, KeyState, Kind, Limiter, Reasoning};
use crate::model::text::count;
use crate::model::{Clock, Micros, Quota};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SubWindow {
    /// The log has one entry for each part in use, dated at the start of that part.
    parts: SlidingLog,
}

impl KeyState for SubWindow {
    const INFO: Info = Info {
        name: "sub-window",
        kind: Kind::Window,
        bound: |quota| 2 * quota.limit,
        bound_formula: "2L",
        key_bytes: 8,
        entry_bytes: 16,
        lua: include_str!("sub_window.lua"),
        redis_layout: "a hash: a count for the start of each sub-window in use",
    };
}

/// The first microsecond of the part that holds `now`.
fn part_start(quota: &Quota, now: Micros) -> Micros {
    let window_start = quota.window_start(now);
    let parts_passed = (now - window_start) * quota.sub_windows / quota.window;
    // `W / N` need not be whole, so a part starts at the first whole microsecond that is inside it.
    window_start + (parts_passed * quota.window).part_rounded_up(quota.sub_windows)
}

impl Limiter for SubWindow {
    #[inline]
    fn remaining(&self, quota: &Quota, now: Micros) -> u64 {
        self.parts.remaining(quota, now)
    }

    #[inline]
    fn charge(&mut self, quota: &Quota, now: Micros, cost: u64) -> Micros {
        let start = part_start(quota, now);
        // A request from a clock that has gone back is also counted in the newest part.
        let belongs_to_newest = self
            .parts
            .newest_entry()
            .is_some_and(|newest| newest.time >= start);
        if belongs_to_newest {
            self.parts.add_to_newest(cost);
        } else {
            self.parts.charge(quota, start, cost);
        }
        Micros::ZERO
    }

    /// A refund goes to the part that counted the reservation.
    fn give_back(&mut self, quota: &Quota, now: Micros, reserved_at: Micros, amount: u64) {
        self.parts
            .give_back(quota, now, part_start(quota, reserved_at), amount);
    }

    #[inline]
    fn ready_at(&self, quota: &Quota, now: Micros, cost: u64) -> Micros {
        self.parts.ready_at(quota, now, cost)
    }

    #[inline]
    fn newest_entry(&self) -> Option<Entry> {
        self.parts.newest_entry()
    }

    fn describe(&self, quota: &Quota, now: Micros, cost: u64, clock: Clock) -> Reasoning {
        let reasoning = self.parts.describe(quota, now, cost, clock);
        let used = count(quota.limit - self.remaining(quota, now));
        Reasoning {
            state: format!("{used} in the last {} sub-windows", quota.sub_windows),
            ..reasoning
        }
    }
}
