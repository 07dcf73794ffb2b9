//! **Leaky bucket**: a queue of at most `B` that is served at a steady `L` per `W`.
//!
//! - *State:* when the queue will be empty. The waiting requests are its real cost in memory.
//! - *Guarantee:* it accepts exactly what the token bucket accepts, but serves it evenly. The price is
//!   delay: up to `(B − 1) × W / L`.
//! - *Worst case:* `L` in one window, never in a burst. A request is served whole, so weighted costs
//!   can pass `L`.
//!
//! Time is counted in ticks of `1/L` microsecond, so that serving one unit takes exactly `W` ticks.

use super::limiter::divide_rounding_up;
use super::reasoning::decimal;
use super::{Info, KeyState, Kind, Limiter, Reasoning};
use crate::model::text::count;
use crate::model::{Clock, Micros, Policy};

#[derive(Clone, Default)]
pub struct LeakyBucket {
    /// In ticks.
    free_at: u128,
}

impl KeyState for LeakyBucket {
    const INFO: Info = Info {
        name: "leaky-bucket",
        kind: Kind::Queue,
        bound: |policy| policy.limit,
        bound_formula: "L",
        key_bytes: 16,
        entry_bytes: 0,
        lua: include_str!("leaky_bucket.lua"),
        redis_layout: "a hash: when the queue is empty, in whole microseconds and a part of one",
    };
}

#[inline]
pub(super) fn ticks(policy: &Policy, time: Micros) -> u128 {
    time as u128 * policy.limit as u128
}

#[inline]
pub(super) fn ticks_to_serve(policy: &Policy, cost: u64) -> u128 {
    cost as u128 * policy.window as u128
}

#[inline]
pub(super) fn micros_rounded_up(policy: &Policy, ticks: u128) -> Micros {
    divide_rounding_up(ticks, policy.limit)
}

impl LeakyBucket {
    /// The ticks of work ahead of a request that comes now.
    #[inline]
    pub(super) fn backlog(&self, policy: &Policy, now: Micros) -> u128 {
        self.free_at.saturating_sub(ticks(policy, now))
    }
}

impl Limiter for LeakyBucket {
    fn remaining(&self, policy: &Policy, now: Micros) -> u64 {
        let room = ticks_to_serve(policy, policy.burst).saturating_sub(self.backlog(policy, now));
        (room / ticks_to_serve(policy, 1)) as u64
    }

    #[inline]
    fn allows(&self, policy: &Policy, now: Micros, cost: u64) -> bool {
        self.backlog(policy, now) + ticks_to_serve(policy, cost) <= ticks_to_serve(policy, policy.burst)
    }

    #[inline]
    fn charge(&mut self, policy: &Policy, now: Micros, cost: u64) -> Micros {
        let backlog = self.backlog(policy, now);
        self.free_at = ticks(policy, now) + backlog + ticks_to_serve(policy, cost);
        micros_rounded_up(policy, backlog)
    }

    #[inline]
    fn ready_at(&self, policy: &Policy, now: Micros, cost: u64) -> Micros {
        now + micros_rounded_up(
            policy,
            self.backlog(policy, now) - ticks_to_serve(policy, policy.burst - cost),
        )
    }

    fn describe(&self, policy: &Policy, now: Micros, cost: u64, clock: Clock) -> Reasoning {
        let backlog = self.backlog(policy, now);
        let queued = decimal(backlog, policy.window);
        let total = decimal(backlog + ticks_to_serve(policy, cost), policy.window);
        let free_at = clock.show_briefly(micros_rounded_up(policy, self.free_at));
        let verdict = if self.allows(policy, now, cost) { "within" } else { "over" };
        Reasoning {
            state: if backlog == 0 {
                "empty queue".into()
            } else {
                format!("{queued} queued, empty at {free_at}")
            },
            arithmetic: format!("{queued} + {} = {total}, {verdict} {}", count(cost), count(policy.burst)),
            gauge: vec![backlog as f64 / policy.window as f64],
        }
    }
}
