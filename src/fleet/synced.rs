//! Nodes that decide alone and exchange what they accepted every interval.
//!
//! A key has one state that holds every exchanged charge, and a node's view is that state plus its own
//! charges since. So an accept costs the same however many nodes there are, and an exchange needs no
//! event: it is caught up on when the key is next used.

use std::collections::VecDeque;

use foldhash::HashMap;

use crate::algorithm::KeyState;
use crate::backend::Lifetime;
use crate::model::{Micros, Policy};

#[derive(Clone, Default)]
pub(super) struct SyncedKey<State> {
    exchanged: State,
    pub lifetime: Lifetime,
    unexchanged: VecDeque<Charge>,
    /// Only for the nodes that have unexchanged charges.
    views: HashMap<u32, State>,
}

#[derive(Clone, Copy)]
pub(super) struct Charge {
    pub node: u32,
    pub stamp: Micros,
    pub cost: u64,
    /// When every other node has heard of it.
    pub known_at: Micros,
}

impl<State: KeyState> SyncedKey<State> {
    pub fn catch_up(&mut self, policy: &Policy, now: Micros) {
        let waiting = self.unexchanged.len();
        while let Some(charge) = self.unexchanged.pop_front_if(|charge| charge.known_at <= now) {
            self.exchanged.charge(policy, charge.stamp, charge.cost);
        }
        if self.unexchanged.len() < waiting {
            self.views.clear();
            for charge in std::mem::take(&mut self.unexchanged) {
                self.charge(policy, charge);
            }
        }
    }

    pub fn view(&self, node: u32) -> &State {
        self.views.get(&node).unwrap_or(&self.exchanged)
    }

    /// Returns the wait in the queue.
    pub fn charge(&mut self, policy: &Policy, charge: Charge) -> Micros {
        self.unexchanged.push_back(charge);
        self.views.entry(charge.node).or_insert_with(|| self.exchanged.clone()).charge(
            policy,
            charge.stamp,
            charge.cost,
        )
    }
}
