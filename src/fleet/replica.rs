//! A replica that gateways read, and that repeats each of the primary's changes a fixed time later.

use std::collections::VecDeque;

use crate::model::Micros;
use crate::replay::{Slot, Slots};
use crate::rules::{Change, Claim, Tables};

pub(super) struct Replica<'a> {
    pub slots: Tables<Slot>,
    lag: Micros,
    /// The changes that the primary has made and the replica has not, oldest first.
    backlog: VecDeque<Pending<'a>>,
}

struct Pending<'a> {
    due: Micros,
    claim: Claim<'a>,
    change: Change,
    /// The clock's reading that the primary used, so that the replica comes to the same state.
    stamp: Micros,
}

impl<'a> Replica<'a> {
    pub fn new(lag: Micros, rules: usize) -> Self {
        Self {
            slots: Tables::for_rules(rules),
            lag,
            backlog: VecDeque::new(),
        }
    }

    /// Takes note of a change that the primary made at `now`.
    pub fn follow(&mut self, claim: Claim<'a>, change: Change, stamp: Micros, now: Micros) {
        self.backlog.push_back(Pending {
            due: now + self.lag,
            claim,
            change,
            stamp,
        });
    }

    /// Makes the changes that have arrived by `now`. Call it before the replica is read.
    pub fn catch_up(&mut self, now: Micros) {
        while let Some(arrived) = self.backlog.pop_front_if(|oldest| oldest.due <= now) {
            let account = &mut self.slots.slot(&arrived.claim).account;
            account.apply(&arrived.claim, arrived.change, arrived.stamp);
        }
    }
}
