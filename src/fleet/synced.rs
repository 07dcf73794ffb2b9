//! The state of a synced fleet. Each node, which is a gateway or a region, decides alone and tells
//! the others at intervals what it has accepted. The cost of an accepted request is a charge.
//!
//! A key has one state that holds every exchanged charge, and a node's view is that state plus its
//! own charges since. Accepting a request therefore takes the same work however many nodes there
//! are. An exchange needs no event of its own, since it is applied when the key is next used.

use std::collections::VecDeque;

use foldhash::HashMap;

use crate::algorithm::KeyState;
use crate::model::{Micros, Policy};
use crate::replay::{Applying, Lifetime};

#[derive(Clone, Default)]
pub(super) struct SyncedKey<State> {
    exchanged: State,
    pub lifetime: Lifetime,
    unexchanged: VecDeque<Unexchanged>,
    /// The views of the nodes that have unexchanged charges. All other nodes see `exchanged`.
    views: HashMap<u32, State>,
}

/// A charge that only its own node knows of so far.
#[derive(Clone, Copy)]
pub(super) struct Unexchanged {
    pub node: u32,
    pub stamp: Micros,
    pub cost: u64,
    /// The time by which every other node has heard of it.
    pub known_at: Micros,
}

impl<State: KeyState> SyncedKey<State> {
    pub fn catch_up(&mut self, policy: &Policy, now: Micros) {
        let waiting = self.unexchanged.len();
        while let Some(charge) = self
            .unexchanged
            .pop_front_if(|charge| charge.known_at <= now)
        {
            self.exchanged.charge(policy, charge.stamp, charge.cost);
        }
        if self.unexchanged.len() < waiting {
            self.views.clear();
            for index in 0..self.unexchanged.len() {
                let charge = self.unexchanged[index];
                self.own_view(charge.node)
                    .charge(policy, charge.stamp, charge.cost);
            }
        }
    }

    pub fn view(&self, node: u32) -> &State {
        self.views.get(&node).unwrap_or(&self.exchanged)
    }

    fn own_view(&mut self, node: u32) -> &mut State {
        self.views
            .entry(node)
            .or_insert_with(|| self.exchanged.clone())
    }

    /// Queues a charge for the next exchange. It must already be applied to its node's view.
    pub fn await_exchange(&mut self, charge: Unexchanged) {
        self.unexchanged.push_back(charge);
    }
}

/// A key as one node sees it.
pub(super) struct NodeView<'a, State> {
    pub key: &'a mut SyncedKey<State>,
    pub node: u32,
    pub policy: Policy,
}

impl<State: KeyState> Applying for NodeView<'_, State> {
    type State = State;

    fn rule_count(&self) -> usize {
        1
    }

    fn policy(&self, _: usize) -> Policy {
        self.policy
    }

    fn state(&self, _: usize) -> &State {
        self.key.view(self.node)
    }

    fn state_mut(&mut self, _: usize) -> &mut State {
        self.key.own_view(self.node)
    }
}
