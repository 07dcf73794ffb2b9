//! **Leaky bucket**: requests wait in a queue, which is served at a steady rate.
//!
//! The policy is a limit `L` for each window of length `W`, and a burst `B`.
//!
//! # Idea
//!
//! Water may be poured into a bucket in gushes, but it leaves through a hole in an even stream.
//! Here the bucket is a queue with room for a cost of `B`, and serving each unit of cost takes
//! `W / L`. A request that fits joins the queue and is told how long to wait. One that would
//! overflow it is refused.
//!
//! Some texts give this name to a limiter that only measures the level and delays nothing. That
//! limiter is [GCRA](super::gcra).
//!
//! # State
//!
//! A key stores only the time at which its queue will be empty. It is kept in
//! [ticks](super::ticks), so that `W / L` is never rounded. A real server must also hold the
//! waiting requests, which take far more memory.
//!
//! # Example
//!
//! ```
//! use ratesim::{Algorithm, Policy, RateLimiter};
//! const SECOND: u64 = 1_000_000;
//!
//! // The queue has room for 3 requests, and serves one every 2 s.
//! let policy = "5/10s".parse::<Policy>()?.with_burst(3)?;
//! let mut limiter = RateLimiter::new(Algorithm::LeakyBucket, policy);
//!
//! // Three requests come together, and are served at 0 s, 2 s and 4 s. The queue will be empty at 6 s.
//! assert_eq!(limiter.decide(0, 1)?.delay_us, 0);
//! assert_eq!(limiter.decide(0, 1)?.delay_us, 2 * SECOND);
//! assert_eq!(limiter.decide(0, 1)?.delay_us, 4 * SECOND);
//!
//! // A fourth does not fit until the first has drained, at 2 s.
//! let refusal = limiter.decide(0, 1)?;
//! assert!(!refusal.accepted);
//! assert_eq!(refusal.retry_after_us, Some(2 * SECOND));
//!
//! // A request at 5 s fits, and waits for its turn at 6 s.
//! assert_eq!(limiter.decide(5 * SECOND, 1)?.delay_us, SECOND);
//! # Ok::<(), ratesim::Error>(())
//! ```
//!
//! # Guarantee
//!
//! It accepts exactly what the token bucket accepts, but serves the requests `W / L` apart or more.
//! The price is a delay of up to `(B − 1) × W / L`.
//!
//! # Worst case
//!
//! It serves `L` in one span of length `W`, and never in a burst. A request is served whole, so
//! costs above 1 can take the total past `L`.

use serde::{Deserialize, Serialize};

use super::limiter::LONGEST_DEBT;
use super::reasoning::decimal;
use super::ticks::{Ticks, to_micros, to_ticks};
use super::{Info, KeyState, Kind, Limiter, Reasoning};
use crate::model::text::count;
use crate::model::{Clock, Micros, Quota};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct LeakyBucket {
    /// When the queue will be empty, and so free to serve the next request.
    free_at: Ticks,
}

impl KeyState for LeakyBucket {
    const INFO: Info = Info {
        name: "leaky-bucket",
        kind: Kind::Queue,
        bound: |quota| quota.limit + quota.at_once.min(quota.burst) - 1,
        bound_formula: "L",
        key_bytes: 16,
        entry_bytes: 0,
        lua: include_str!("leaky_bucket.lua"),
        redis_layout: "a hash: when the queue is empty, in whole microseconds and a part of one",
    };
}

/// How long the queue takes to serve `cost`. Each unit takes `W / L` microseconds, which is `W`
/// ticks.
#[inline]
fn time_to_serve(quota: &Quota, cost: u64) -> Ticks {
    cost as Ticks * quota.window.0 as Ticks
}

impl LeakyBucket {
    /// How long the queue needs to serve what is in it at `now`.
    #[inline]
    fn backlog(&self, quota: &Quota, now: Micros) -> Ticks {
        self.free_at.saturating_sub(to_ticks(quota, now))
    }
}

impl Limiter for LeakyBucket {
    fn remaining(&self, quota: &Quota, now: Micros) -> u64 {
        let room = time_to_serve(quota, quota.burst).saturating_sub(self.backlog(quota, now));
        (room / time_to_serve(quota, 1)) as u64
    }

    #[inline]
    fn allows(&self, quota: &Quota, now: Micros, cost: u64) -> bool {
        self.backlog(quota, now) + time_to_serve(quota, cost) <= time_to_serve(quota, quota.burst)
    }

    #[inline]
    fn charge(&mut self, quota: &Quota, now: Micros, cost: u64) -> Micros {
        let wait = self.wait_in_queue(quota, now);
        let longest_backlog = time_to_serve(quota, quota.burst) + to_ticks(quota, LONGEST_DEBT);
        let backlog = self.backlog(quota, now) + time_to_serve(quota, cost);
        self.free_at = to_ticks(quota, now) + backlog.min(longest_backlog);
        wait
    }

    /// A refund shortens the backlog. The requests that are waiting keep their times.
    #[inline]
    fn give_back(&mut self, quota: &Quota, now: Micros, _reserved_at: Micros, amount: u64) {
        self.free_at -= time_to_serve(quota, amount).min(self.backlog(quota, now));
    }

    /// A policy may let the first few requests of a burst go together, as nginx's `delay` does.
    /// They still take their places in the queue.
    #[inline]
    fn wait_in_queue(&self, quota: &Quota, now: Micros) -> Micros {
        let head_start = time_to_serve(quota, quota.at_once - 1);
        to_micros(quota, self.backlog(quota, now).saturating_sub(head_start))
    }

    /// The cost fits once the backlog has drained far enough to leave room for it.
    #[inline]
    fn ready_at(&self, quota: &Quota, now: Micros, cost: u64) -> Micros {
        let backlog_that_leaves_room = time_to_serve(quota, quota.burst - cost);
        now + to_micros(quota, self.backlog(quota, now) - backlog_that_leaves_room)
    }

    fn describe(&self, quota: &Quota, now: Micros, cost: u64, clock: Clock) -> Reasoning {
        let backlog = self.backlog(quota, now);
        let queued = decimal(backlog, quota.window.0);
        let total = decimal(backlog + time_to_serve(quota, cost), quota.window.0);
        let state = if backlog == 0 {
            "empty queue".into()
        } else {
            format!(
                "{queued} queued, empty at {}",
                clock.show_briefly(to_micros(quota, self.free_at))
            )
        };
        let verdict = if self.allows(quota, now, cost) {
            "within"
        } else {
            "over"
        };
        Reasoning {
            state,
            arithmetic: format!(
                "{queued} + {} = {total}, {verdict} {}",
                count(cost),
                count(quota.burst)
            ),
            gauge: vec![backlog as f64 / quota.window.as_f64()],
        }
    }
}
