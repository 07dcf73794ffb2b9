//! **Fixed window**: cut time into equal windows and count in each.
//!
//! - *State:* the window's start and its count.
//! - *Guarantee:* at most `L` in each window on the clock.
//! - *Worst case:* `2L` in an instant. `L` at the end of one window and `L` at the start of the next
//!   are each within the limit, because the count forgets everything at the edge.

use super::reasoning::sum_against;
use super::{Info, KeyState, Kind, Limiter, Reasoning};
use crate::model::text::count;
use crate::model::{Clock, Micros, Policy};

#[derive(Clone, Default)]
pub struct FixedWindow {
    start: Micros,
    count: u64,
}

impl KeyState for FixedWindow {
    const INFO: Info = Info {
        name: "fixed-window",
        kind: Kind::Window,
        bound: |policy| 2 * policy.limit,
        bound_formula: "2L",
        key_bytes: 16,
        entry_bytes: 0,
        lua: include_str!("fixed_window.lua"),
        redis_layout: "a hash: the window's start and its count",
    };
}

impl FixedWindow {
    /// The state as of `now`: a new, empty window if the stored one has ended.
    #[inline]
    fn at(&self, policy: &Policy, now: Micros) -> Self {
        if now < self.start + policy.window {
            self.clone()
        } else {
            Self { start: policy.window_start(now), count: 0 }
        }
    }
}

impl Limiter for FixedWindow {
    #[inline]
    fn remaining(&self, policy: &Policy, now: Micros) -> u64 {
        policy.limit.saturating_sub(self.at(policy, now).count)
    }

    #[inline]
    fn charge(&mut self, policy: &Policy, now: Micros, cost: u64) -> Micros {
        *self = self.at(policy, now);
        self.count += cost;
        0
    }

    #[inline]
    fn ready_at(&self, policy: &Policy, _now: Micros, _cost: u64) -> Micros {
        self.start + policy.window
    }

    fn describe(&self, policy: &Policy, now: Micros, cost: u64, clock: Clock) -> Reasoning {
        let window = self.at(policy, now);
        Reasoning {
            state: format!("{} in the window from {}", count(window.count), clock.show_briefly(window.start)),
            arithmetic: sum_against(window.count, cost, policy.limit),
            gauge: vec![window.count as f64],
        }
    }
}
