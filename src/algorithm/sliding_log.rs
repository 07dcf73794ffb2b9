//! **Sliding log**: remember every accepted request, and count those of the last window.
//!
//! - *State:* one entry for each accepted request, so memory grows with the limit.
//! - *Guarantee:* at most `L` in any span of length `W`, and no refusal while there is room. It is the
//!   exact limiter that the others are measured against.
//! - *Worst case:* `L`, all in an instant.
//!
//! Each entry carries the running total of cost before it. The cost since any entry is then one
//! subtraction, and nothing has to walk the log.

use std::collections::VecDeque;

use super::reasoning::sum_against;
use super::{Entry, Info, KeyState, Kind, Limiter, Reasoning};
use crate::model::text::count;
use crate::model::time::approximate;
use crate::model::{Clock, Micros, Policy};

#[derive(Clone, Default)]
pub struct SlidingLog {
    entries: VecDeque<Logged>,
    /// Totals wrap around; only their differences are used.
    total: u64,
}

#[derive(Clone, Copy)]
struct Logged {
    time: Micros,
    total_before: u64,
}

impl KeyState for SlidingLog {
    const INFO: Info = Info {
        name: "sliding-log",
        kind: Kind::Window,
        bound: |policy| policy.limit,
        bound_formula: "L",
        key_bytes: 8,
        entry_bytes: 16,
        lua: include_str!("sliding_log.lua"),
        redis_layout: "a sorted set: one member for each accepted request, scored by its time",
    };
}

impl SlidingLog {
    #[inline]
    fn cost_since(&self, entry: &Logged) -> u64 {
        self.total.wrapping_sub(entry.total_before)
    }

    /// The index of the oldest entry in `(now − W, now]`. One exactly `W` old no longer counts.
    #[inline]
    fn oldest(&self, policy: &Policy, now: Micros) -> usize {
        let expired = |entry: &Logged| entry.time + policy.window <= now;
        // In a busy log at most one has expired, which spares the search.
        (0..2)
            .find(|&index| !self.entries.get(index).is_some_and(expired))
            .unwrap_or_else(|| self.entries.partition_point(expired))
    }

    #[inline]
    fn used(&self, policy: &Policy, now: Micros) -> u64 {
        self.entries.get(self.oldest(policy, now)).map_or(0, |oldest| self.cost_since(oldest))
    }

    /// Adds to the newest entry instead of logging another.
    pub(super) fn grow_newest(&mut self, cost: u64) {
        self.total = self.total.wrapping_add(cost);
    }
}

impl Limiter for SlidingLog {
    #[inline]
    fn remaining(&self, policy: &Policy, now: Micros) -> u64 {
        policy.limit.saturating_sub(self.used(policy, now))
    }

    /// While the whole log leaves room, it does not matter how much of it has expired.
    #[inline]
    fn allows(&self, policy: &Policy, now: Micros, cost: u64) -> bool {
        let logged = self.entries.front().map_or(0, |first| self.cost_since(first));
        logged + cost <= policy.limit || cost <= self.remaining(policy, now)
    }

    #[inline]
    fn charge(&mut self, policy: &Policy, now: Micros, cost: u64) -> Micros {
        let time = self.entries.back().map_or(now, |newest| now.max(newest.time));
        while self.entries.front().is_some_and(|entry| entry.time + policy.window <= time) {
            self.entries.pop_front();
        }
        self.entries.push_back(Logged { time, total_before: self.total });
        self.grow_newest(cost);
        0
    }

    /// When enough of the oldest entries will have left.
    #[inline(always)]
    fn ready_at(&self, policy: &Policy, _now: Micros, cost: u64) -> Micros {
        let must_leave = match policy.limit - cost {
            0 => self.entries.len(),
            room => self.entries.partition_point(|entry| self.cost_since(entry) > room),
        };
        self.entries[must_leave - 1].time + policy.window
    }

    #[inline]
    fn newest_entry(&self) -> Option<Entry> {
        self.entries.back().map(|newest| Entry { time: newest.time, cost: self.cost_since(newest) })
    }

    fn describe(&self, policy: &Policy, now: Micros, cost: u64, clock: Clock) -> Reasoning {
        const MOST_DRAWN: usize = 24;
        let (oldest, used) = (self.oldest(policy, now), self.used(policy, now));
        let live = self.entries.range(oldest..);
        let mut state = format!("{} in the last {}", count(used), approximate(policy.window));
        if let Some(oldest) = self.entries.get(oldest) {
            state += &format!(", oldest at {}", clock.show_briefly(oldest.time));
        }
        let gauge = if live.len() <= MOST_DRAWN {
            let since: Vec<u64> = live.map(|entry| self.cost_since(entry)).chain([0]).collect();
            since.windows(2).map(|pair| (pair[0] - pair[1]) as f64).collect()
        } else {
            vec![used as f64]
        };
        Reasoning { state, arithmetic: sum_against(used, cost, policy.limit), gauge }
    }
}
