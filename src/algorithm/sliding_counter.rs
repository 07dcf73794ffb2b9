//! **Sliding counter**: estimate the last window from two fixed ones, as if the previous window's
//! requests had come evenly.
//!
//! `estimate = floor(previous × overlap + current)`, where the overlap is the part of the current
//! window still to come.
//!
//! - *State:* the window's start and two counts.
//! - *Guarantee:* at most `L` in each window on the clock, and no doubling at an edge.
//! - *Worst case:* `2L`, slowly. `L` at the very end of a window fades from the estimate while it is
//!   still inside the real window. Traffic bunched at a window's start is refused with room to spare.

use super::limiter::divide_rounding_up;
use super::reasoning::{decimal, sum_against};
use super::{Info, KeyState, Kind, Limiter, Reasoning};
use crate::model::text::count;
use crate::model::{Clock, Micros, Policy};

#[derive(Clone, Default)]
pub struct SlidingCounter {
    start: Micros,
    previous: u64,
    current: u64,
}

impl KeyState for SlidingCounter {
    const INFO: Info = Info {
        name: "sliding-counter",
        kind: Kind::Window,
        bound: |policy| 2 * policy.limit,
        bound_formula: "2L",
        key_bytes: 24,
        entry_bytes: 0,
        lua: include_str!("sliding_counter.lua"),
        redis_layout: "a hash: the window's start, its count and the previous window's count",
    };
}

impl SlidingCounter {
    /// The state as of `now`: the counts move back one place for each edge that has passed.
    #[inline]
    fn at(&self, policy: &Policy, now: Micros) -> Self {
        if now < self.start + policy.window {
            self.clone()
        } else if now < self.start + 2 * policy.window {
            Self { start: self.start + policy.window, previous: self.current, current: 0 }
        } else {
            Self { start: policy.window_start(now), previous: 0, current: 0 }
        }
    }

    #[inline]
    fn still_to_come(&self, policy: &Policy, now: Micros) -> Micros {
        self.start + policy.window - now.max(self.start)
    }

    /// `previous × overlap + current`, times `W` so that it is a whole number.
    #[inline]
    fn scaled_estimate(&self, policy: &Policy, now: Micros) -> u128 {
        self.previous as u128 * self.still_to_come(policy, now) as u128
            + self.current as u128 * policy.window as u128
    }

    fn estimate(&self, policy: &Policy, now: Micros) -> u64 {
        (self.at(policy, now).scaled_estimate(policy, now) / policy.window as u128) as u64
    }
}

impl Limiter for SlidingCounter {
    fn remaining(&self, policy: &Policy, now: Micros) -> u64 {
        policy.limit.saturating_sub(self.estimate(policy, now))
    }

    /// `floor(x) + cost ≤ L` is the same as `x < L − cost + 1`.
    #[inline]
    fn allows(&self, policy: &Policy, now: Micros, cost: u64) -> bool {
        let ceiling = (policy.limit + 1).saturating_sub(cost);
        self.at(policy, now).scaled_estimate(policy, now) < ceiling as u128 * policy.window as u128
    }

    #[inline]
    fn charge(&mut self, policy: &Policy, now: Micros, cost: u64) -> Micros {
        *self = self.at(policy, now);
        self.current += cost;
        0
    }

    /// When the fading count has faded enough: in this window if the current count leaves room, else
    /// in the next, where the current count is the one that fades.
    #[inline(always)]
    fn ready_at(&self, policy: &Policy, now: Micros, cost: u64) -> Micros {
        let Self { start, previous, current } = self.at(policy, now);
        let (fading, room, end) = match (policy.limit - cost).checked_sub(current) {
            Some(room) => (previous, room, start + policy.window),
            None => (current, policy.limit - cost, start + 2 * policy.window),
        };
        end + 1 - divide_rounding_up((room + 1) as u128 * policy.window as u128, fading)
    }

    fn describe(&self, policy: &Policy, now: Micros, cost: u64, _clock: Clock) -> Reasoning {
        let counts = self.at(policy, now);
        let (previous, current) = (count(counts.previous), count(counts.current));
        let to_come = counts.still_to_come(policy, now);
        let overlap = decimal(to_come.into(), policy.window);
        let estimate = decimal(counts.scaled_estimate(policy, now), policy.window);
        let rounding = if estimate.contains('.') { ", rounded down" } else { "" };
        let check = sum_against(self.estimate(policy, now), cost, policy.limit);
        Reasoning {
            state: format!("previous window {previous}, current {current}"),
            arithmetic: format!("{previous} × {overlap} + {current} = {estimate}{rounding}; {check}"),
            gauge: vec![
                counts.previous as f64 * to_come as f64 / policy.window as f64,
                counts.current as f64,
            ],
        }
    }
}
