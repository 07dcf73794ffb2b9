//! **Fixed window**: cut time into equal windows, and count the requests in each.
//!
//! The policy is a limit `L` for each window of length `W`.
//!
//! # Idea
//!
//! Windows start at the multiples of `W`, as minutes do on a clock. A request is accepted if the
//! window's count plus its cost is at most `L`. When a new window starts, the count goes back to
//! zero.
//!
//! # State
//!
//! A key stores the start of its window and the count in it. No timer clears the count: the next
//! request finds that the window has ended.
//!
//! # Example
//!
//! ```
//! use ratesim::{Algorithm, RateLimiter};
//! const SECOND: u64 = 1_000_000;
//!
//! let mut limiter = RateLimiter::new(Algorithm::FixedWindow, "2/10s".parse()?);
//!
//! // Two requests fill the window that runs from 0 s to 10 s.
//! assert_eq!(limiter.decide(8 * SECOND, 1)?.remaining, 1);
//! assert_eq!(limiter.decide(9 * SECOND, 1)?.remaining, 0);
//!
//! // A third must wait 1 s for the next window.
//! let refusal = limiter.decide(9 * SECOND, 1)?;
//! assert!(!refusal.accepted);
//! assert_eq!(refusal.retry_after_us, Some(SECOND));
//!
//! // The count starts again at 10 s, so four requests pass within 2 s under a limit of two.
//! assert!(limiter.decide(10 * SECOND, 1)?.accepted);
//! assert!(limiter.decide(10 * SECOND, 1)?.accepted);
//! # Ok::<(), ratesim::Error>(())
//! ```
//!
//! # Guarantee
//!
//! It accepts at most `L` in each of its windows. A span that lies across an edge can hold more.
//!
//! # Worst case
//!
//! It accepts `2L` almost at once: `L` at the end of one window, and `L` at the start of the next.
//! Each burst is within the limit, because the count forgets everything at the edge.

use serde::{Deserialize, Serialize};

use super::limiter::HIGHEST_COUNT;
use super::reasoning::sum_against;
use super::{Info, KeyState, Kind, Limiter, Reasoning};
use crate::model::text::count;
use crate::model::{Clock, Micros, Quota};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct FixedWindow {
    /// When the window of the last accepted request started.
    start: Micros,
    /// The cost accepted in that window.
    count: u64,
}

impl KeyState for FixedWindow {
    const INFO: Info = Info {
        name: "fixed-window",
        kind: Kind::Window,
        bound: |quota| 2 * quota.limit,
        bound_formula: "2L",
        key_bytes: 16,
        entry_bytes: 0,
        lua: include_str!("fixed_window.lua"),
        redis_layout: "a hash: the window's start and its count",
    };
}

impl FixedWindow {
    /// The window that counts at `now`. It is a new, empty one if the stored window has ended.
    #[inline]
    fn as_of(&self, quota: &Quota, now: Micros) -> Self {
        if now < self.start + quota.window {
            self.clone()
        } else {
            Self {
                start: quota.window_start(now),
                count: 0,
            }
        }
    }
}

impl Limiter for FixedWindow {
    #[inline]
    fn remaining(&self, quota: &Quota, now: Micros) -> u64 {
        quota.limit.saturating_sub(self.as_of(quota, now).count)
    }

    #[inline]
    fn charge(&mut self, quota: &Quota, now: Micros, cost: u64) -> Micros {
        *self = self.as_of(quota, now);
        self.count = HIGHEST_COUNT.min(self.count + cost);
        Micros::ZERO
    }

    /// A refund goes to the window that counted the reservation, and never enlarges a later one.
    #[inline]
    fn give_back(&mut self, quota: &Quota, now: Micros, reserved_at: Micros, amount: u64) {
        if reserved_at >= self.as_of(quota, now).start {
            self.count = self.count.saturating_sub(amount);
        }
    }

    /// Room comes back only when the window ends, and then all of it does.
    #[inline]
    fn ready_at(&self, quota: &Quota, _now: Micros, _cost: u64) -> Micros {
        self.start + quota.window
    }

    fn describe(&self, quota: &Quota, now: Micros, cost: u64, clock: Clock) -> Reasoning {
        let window = self.as_of(quota, now);
        Reasoning {
            state: format!(
                "{} in the window from {}",
                count(window.count),
                clock.show_briefly(window.start)
            ),
            arithmetic: sum_against(window.count, cost, quota.limit),
            gauge: vec![window.count as f64],
        }
    }
}
