//! **Sliding log**: remember every accepted request, and count those that are recent.
//!
//! The policy is a limit `L` for each window of length `W`.
//!
//! # Idea
//!
//! The window is always the last `W`, so it has no edges to exploit. A request is accepted if the
//! cost accepted in `(now − W, now]` plus its own is at most `L`. An entry that is exactly `W` old
//! has expired.
//!
//! # State
//!
//! A key stores one entry for each accepted request, so its memory grows with the limit. That is
//! the price of being exact.
//!
//! The log keeps a running total of cost, and each entry notes the total before it, like a reading
//! of an odometer. The cost since any entry is then one subtraction, and nothing has to add up the
//! log.
//!
//! # Example
//!
//! ```
//! use ratesim::{Algorithm, RateLimiter};
//! const SECOND: u64 = 1_000_000;
//!
//! let mut limiter = RateLimiter::new(Algorithm::SlidingLog, "2/10s".parse()?);
//!
//! // Requests at 6 s and 9 s fill the log.
//! assert_eq!(limiter.decide(6 * SECOND, 1)?.remaining, 1);
//! assert_eq!(limiter.decide(9 * SECOND, 1)?.remaining, 0);
//!
//! // Both still count at 10 s. The older one expires at 16 s, which is 6 s away.
//! let refusal = limiter.decide(10 * SECOND, 1)?;
//! assert!(!refusal.accepted);
//! assert_eq!(refusal.retry_after_us, Some(6 * SECOND));
//!
//! // Room comes back one entry at a time: at 16 s, and then at 19 s.
//! assert!(limiter.decide(16 * SECOND, 1)?.accepted);
//! assert_eq!(limiter.decide(16 * SECOND, 1)?.retry_after_us, Some(3 * SECOND));
//! # Ok::<(), ratesim::Error>(())
//! ```
//!
//! # Guarantee
//!
//! It accepts at most `L` in any span of length `W`, and never refuses a request that has room. It
//! is the exact limiter that the others are measured against.
//!
//! # Worst case
//!
//! It accepts `L` in one span of length `W`. All of them may come at once, since nothing spaces
//! them out.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::reasoning::sum_against;
use super::{Entry, Info, KeyState, Kind, Limiter, Reasoning};
use crate::model::text::count;
use crate::model::time::approximate;
use crate::model::{Clock, Micros, Quota, prefetch};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SlidingLog {
    /// The accepted requests, oldest first. Expired ones stay until the next charge.
    entries: VecDeque<LoggedRequest>,
    /// All the cost ever accepted. It may wrap around, which leaves differences between totals
    /// correct.
    total: u64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct LoggedRequest {
    time: Micros,
    /// The log's total just before this request was added to it.
    total_before: u64,
}

impl LoggedRequest {
    /// The first time at which this request no longer counts.
    #[inline]
    fn expires_at(&self, quota: &Quota) -> Micros {
        self.time + quota.window
    }
}

impl KeyState for SlidingLog {
    const INFO: Info = Info {
        name: "sliding-log",
        kind: Kind::Window,
        bound: |quota| quota.limit,
        bound_formula: "L",
        key_bytes: 8,
        entry_bytes: 16,
        lua: include_str!("sliding_log.lua"),
        redis_layout: "a sorted set: one member for each accepted request, scored by its time",
    };
}

impl SlidingLog {
    /// The cost of this entry and of all the later ones.
    #[inline]
    fn cost_since(&self, entry: &LoggedRequest) -> u64 {
        self.total.wrapping_sub(entry.total_before)
    }

    /// How many entries have expired by `now`, which is also the index of the oldest that still
    /// counts.
    #[inline]
    fn expired_count(&self, quota: &Quota, now: Micros) -> usize {
        let has_expired = |entry: &LoggedRequest| entry.expires_at(quota) <= now;
        // A busy log seldom has more than one expired entry, so a look at the first two spares the
        // search.
        if !self.entries.front().is_some_and(has_expired) {
            0
        } else if !self.entries.get(1).is_some_and(has_expired) {
            1
        } else {
            self.entries.partition_point(has_expired)
        }
    }

    /// The cost that still counts at `now`.
    #[inline]
    fn used(&self, quota: &Quota, now: Micros) -> u64 {
        let oldest_counted = self.entries.get(self.expired_count(quota, now));
        oldest_counted.map_or(0, |entry| self.cost_since(entry))
    }

    /// Adds `cost` to the newest entry, whose cost is all that the total has gained since it was
    /// logged.
    pub(super) fn add_to_newest(&mut self, cost: u64) {
        self.total = self.total.wrapping_add(cost);
    }

    /// Starts to fetch the oldest and the newest entry, which the next decision will read.
    #[inline]
    pub fn prefetch(&self) {
        let ends = self.entries.front().into_iter().chain(self.entries.back());
        ends.for_each(prefetch);
    }

    /// The cost of each entry that counts at `now`, or only their sum if they are too many to draw.
    fn gauge(&self, quota: &Quota, now: Micros) -> Vec<f64> {
        const MOST_DRAWN: usize = 24;
        let counted = self.entries.range(self.expired_count(quota, now)..);
        if counted.len() > MOST_DRAWN {
            return vec![self.used(quota, now) as f64];
        }
        let costs_since: Vec<u64> = counted
            .map(|entry| self.cost_since(entry))
            .chain([0])
            .collect();
        costs_since
            .windows(2)
            .map(|neighbours| (neighbours[0] - neighbours[1]) as f64)
            .collect()
    }
}

impl Limiter for SlidingLog {
    #[inline]
    fn remaining(&self, quota: &Quota, now: Micros) -> u64 {
        quota.limit.saturating_sub(self.used(quota, now))
    }

    /// If there is room even with the expired entries counted, there is no need to find them.
    #[inline]
    fn allows(&self, quota: &Quota, now: Micros, cost: u64) -> bool {
        let whole_log = self
            .entries
            .front()
            .map_or(0, |first| self.cost_since(first));
        whole_log + cost <= quota.limit || cost <= self.remaining(quota, now)
    }

    #[inline]
    fn charge(&mut self, quota: &Quota, now: Micros, cost: u64) -> Micros {
        // The log stays in time order even if the caller's clock goes back.
        let time = self
            .entries
            .back()
            .map_or(now, |newest| now.max(newest.time));
        while self
            .entries
            .front()
            .is_some_and(|oldest| oldest.expires_at(quota) <= time)
        {
            self.entries.pop_front();
        }
        self.entries.push_back(LoggedRequest {
            time,
            total_before: self.total,
        });
        self.add_to_newest(cost);
        Micros::ZERO
    }

    /// A refund shrinks the reservation's own entry, so the odometer is wound back from there on.
    /// Entries of one instant expire together, and are made into one.
    fn give_back(&mut self, quota: &Quota, now: Micros, reserved_at: Micros, amount: u64) {
        let is_too_late = reserved_at + quota.window <= now;
        let first = self
            .entries
            .partition_point(|entry| entry.time < reserved_at);
        let Some(reservation) = self.entries.get(first).filter(|_| !is_too_late) else {
            return;
        };
        let together = self.entries.range(first..);
        let next = first
            + together
                .take_while(|entry| entry.time == reservation.time)
                .count();
        let cost_after = self
            .entries
            .get(next)
            .map_or(0, |entry| self.cost_since(entry));
        let held = self.cost_since(reservation) - cost_after;
        let refund = amount.min(held);

        for later in self.entries.range_mut(next..) {
            later.total_before = later.total_before.wrapping_sub(refund);
        }
        self.total = self.total.wrapping_sub(refund);
        let entries_kept = usize::from(refund < held);
        self.entries.drain(first + entries_kept..next);
    }

    /// The cost fits once enough of the oldest entries have expired.
    #[inline(always)]
    fn ready_at(&self, quota: &Quota, _now: Micros, cost: u64) -> Micros {
        let cost_that_may_stay = quota.limit - cost;
        let entries_to_expire = if cost_that_may_stay == 0 {
            self.entries.len()
        } else {
            self.entries
                .partition_point(|entry| self.cost_since(entry) > cost_that_may_stay)
        };
        self.entries[entries_to_expire - 1].expires_at(quota)
    }

    #[inline]
    fn newest_entry(&self) -> Option<Entry> {
        self.entries.back().map(|newest| Entry {
            time: newest.time,
            cost: self.cost_since(newest),
        })
    }

    fn describe(&self, quota: &Quota, now: Micros, cost: u64, clock: Clock) -> Reasoning {
        let used = self.used(quota, now);
        let mut state = format!("{} in the last {}", count(used), approximate(quota.window));
        if let Some(oldest) = self.entries.get(self.expired_count(quota, now)) {
            state += &format!(", oldest at {}", clock.show_briefly(oldest.time));
        }
        Reasoning {
            state,
            arithmetic: sum_against(used, cost, quota.limit),
            gauge: self.gauge(quota, now),
        }
    }
}
