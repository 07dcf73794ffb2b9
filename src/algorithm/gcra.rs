//! **GCRA**, the generic cell rate algorithm: the token bucket's decisions from one stored time.
//!
//! - *State:* the theoretical arrival time, when the next request would be due if all had come at
//!   exactly `L` per `W`. A request may run at most a burst ahead of that schedule.
//! - *Guarantee* and *worst case:* the token bucket's, `B + L − 1` in one window.
//!
//! The schedule is the leaky bucket's, to the tick. The one difference is that nobody waits for it.

use super::leaky_bucket::{LeakyBucket, micros_rounded_up, ticks_to_serve};
use super::{Info, KeyState, Kind, Limiter, Reasoning};
use crate::model::time::seconds;
use crate::model::{Clock, Micros, Policy};

#[derive(Clone, Default)]
pub struct Gcra {
    schedule: LeakyBucket,
}

impl KeyState for Gcra {
    const INFO: Info = Info {
        name: "gcra",
        kind: Kind::Bucket,
        bound: |policy| policy.burst + policy.limit - 1,
        bound_formula: "B+L-1",
        key_bytes: 16,
        entry_bytes: 0,
        lua: include_str!("gcra.lua"),
        redis_layout: "a string: the theoretical arrival time",
    };
}

impl Limiter for Gcra {
    fn remaining(&self, policy: &Policy, now: Micros) -> u64 {
        self.schedule.remaining(policy, now)
    }

    #[inline]
    fn allows(&self, policy: &Policy, now: Micros, cost: u64) -> bool {
        self.schedule.allows(policy, now, cost)
    }

    #[inline]
    fn charge(&mut self, policy: &Policy, now: Micros, cost: u64) -> Micros {
        self.schedule.charge(policy, now, cost);
        0
    }

    #[inline]
    fn ready_at(&self, policy: &Policy, now: Micros, cost: u64) -> Micros {
        self.schedule.ready_at(policy, now, cost)
    }

    fn describe(&self, policy: &Policy, now: Micros, cost: u64, clock: Clock) -> Reasoning {
        let ahead = self.schedule.backlog(policy, now);
        let [lead, step, tolerance] =
            [ahead, ticks_to_serve(policy, cost), ticks_to_serve(policy, policy.burst)]
                .map(|ticks| seconds(micros_rounded_up(policy, ticks)));
        let verdict = if self.allows(policy, now, cost) { "within" } else { "over" };
        Reasoning {
            state: format!("next due at {}", clock.show_briefly(now + micros_rounded_up(policy, ahead))),
            arithmetic: format!("{lead} s ahead + {step} s, {verdict} {tolerance} s"),
            gauge: vec![ahead as f64 / policy.window as f64],
        }
    }
}
