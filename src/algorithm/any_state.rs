//! `AnyState` holds the state of an algorithm that is chosen at run time, and passes each call on
//! to it.

use super::{AnyState, Entry, HasInfo, Info, Limiter, Reasoning};
use crate::model::{Clock, Micros, Policy};

impl HasInfo for AnyState {
    fn info(&self) -> &'static Info {
        self.inner().info()
    }
}

impl Limiter for AnyState {
    fn remaining(&self, policy: &Policy, now: Micros) -> u64 {
        self.inner().remaining(policy, now)
    }

    fn allows(&self, policy: &Policy, now: Micros, cost: u64) -> bool {
        self.inner().allows(policy, now, cost)
    }

    fn charge(&mut self, policy: &Policy, now: Micros, cost: u64) -> Micros {
        self.inner_mut().charge(policy, now, cost)
    }

    fn ready_at(&self, policy: &Policy, now: Micros, cost: u64) -> Micros {
        self.inner().ready_at(policy, now, cost)
    }

    fn describe(&self, policy: &Policy, now: Micros, cost: u64, clock: Clock) -> Reasoning {
        self.inner().describe(policy, now, cost, clock)
    }

    fn newest_entry(&self) -> Option<Entry> {
        self.inner().newest_entry()
    }
}
