//! **Sub-windows**: cut the window into `N` parts, count in each, and sum the last `N`.
//!
//! - *State:* at most `N` counters, whatever the limit.
//! - *Guarantee:* at most `L` in any `N` parts in a row, so in any span one part shorter than `W`.
//! - *Worst case:* `2L`, but the two bursts must be nearly a window apart.
//!
//! It is a sliding log whose times are rounded down to the start of their part, so that requests in one
//! part share an entry. With `N = 1` it is the fixed window.

use super::sliding_log::SlidingLog;
use super::{Entry, Info, KeyState, Kind, Limiter, Reasoning};
use crate::model::{Clock, Micros, Policy};

#[derive(Clone, Default)]
pub struct SubWindow {
    parts: SlidingLog,
}

impl KeyState for SubWindow {
    const INFO: Info = Info {
        name: "sub-window",
        kind: Kind::Window,
        bound: |policy| 2 * policy.limit,
        bound_formula: "2L",
        key_bytes: 8,
        entry_bytes: 16,
        lua: include_str!("sub_window.lua"),
        redis_layout: "a hash: a count for the start of each sub-window in use",
    };
}

/// The first microsecond of the part that holds `now`.
fn part_start(policy: &Policy, now: Micros) -> Micros {
    let start = policy.window_start(now);
    let index = (now - start) * policy.sub_windows / policy.window;
    start + (index * policy.window).div_ceil(policy.sub_windows)
}

impl Limiter for SubWindow {
    #[inline]
    fn remaining(&self, policy: &Policy, now: Micros) -> u64 {
        self.parts.remaining(policy, now)
    }

    #[inline]
    fn charge(&mut self, policy: &Policy, now: Micros, cost: u64) -> Micros {
        let start = part_start(policy, now);
        if self.parts.newest_entry().is_some_and(|newest| newest.time >= start) {
            self.parts.grow_newest(cost);
            return 0;
        }
        self.parts.charge(policy, start, cost)
    }

    #[inline]
    fn ready_at(&self, policy: &Policy, now: Micros, cost: u64) -> Micros {
        self.parts.ready_at(policy, now, cost)
    }

    #[inline]
    fn newest_entry(&self) -> Option<Entry> {
        self.parts.newest_entry()
    }

    fn describe(&self, policy: &Policy, now: Micros, cost: u64, clock: Clock) -> Reasoning {
        let reasoning = self.parts.describe(policy, now, cost, clock);
        let used = crate::model::text::count(policy.limit - self.remaining(policy, now));
        Reasoning { state: format!("{used} in the last {} sub-windows", policy.sub_windows), ..reasoning }
    }
}
