//! The state of a synced fleet. Each node, which is a gateway or a region, decides alone and tells
//! the others at intervals what it has accepted. The cost of an accepted request is a charge.
//!
//! A key has one state that holds every exchanged charge, and a node's view is that state plus its
//! own charges since. Accepting a request therefore takes the same work however many nodes there
//! are. An exchange needs no event of its own, since it is applied when the key is next used.

use std::collections::VecDeque;

use foldhash::HashMap;

use crate::model::Micros;
use crate::replay::Lifetime;
use crate::rules::{Account, Accounts, Change, Claim, RuleId, Tables};

pub(super) struct SyncedKey {
    exchanged: Account,
    pub lifetime: Lifetime,
    unexchanged: VecDeque<Unexchanged>,
    /// The views of the nodes that have unexchanged charges. All other nodes see `exchanged`.
    views: HashMap<u32, Account>,
}

/// A charge or a ban that only its own node knows of so far.
#[derive(Clone, Copy)]
pub(super) struct Unexchanged {
    pub node: u32,
    pub stamp: Micros,
    pub change: Change,
    pub cost: u64,
    /// The time by which every other node has heard of it.
    pub known_at: Micros,
}

impl Unexchanged {
    /// `claim` is any claim on the same rule and key.
    fn apply_to(self, account: &mut Account, claim: &Claim) {
        account.apply(
            &Claim {
                cost: self.cost,
                ..*claim
            },
            self.change,
            self.stamp,
        );
    }
}

impl SyncedKey {
    pub fn of<'t>(claim: &Claim, all: &'t mut Tables<Self>) -> &'t mut Self {
        all.entry(claim, || Self {
            exchanged: Account::new(claim.terms),
            lifetime: Lifetime::default(),
            unexchanged: VecDeque::new(),
            views: HashMap::default(),
        })
    }

    pub fn catch_up(&mut self, claim: &Claim, now: Micros) {
        let waiting = self.unexchanged.len();
        while let Some(known) = self
            .unexchanged
            .pop_front_if(|oldest| oldest.known_at <= now)
        {
            known.apply_to(&mut self.exchanged, claim);
        }
        if self.unexchanged.len() < waiting {
            self.views.clear();
            for index in 0..self.unexchanged.len() {
                let unknown = self.unexchanged[index];
                unknown.apply_to(self.own_view(unknown.node), claim);
            }
        }
    }

    pub fn view(&self, node: u32) -> &Account {
        self.views.get(&node).unwrap_or(&self.exchanged)
    }

    fn own_view(&mut self, node: u32) -> &mut Account {
        self.views
            .entry(node)
            .or_insert_with(|| self.exchanged.clone())
    }

    /// Queues a change for the next exchange. It must already be applied to its node's view.
    pub fn await_exchange(&mut self, change: Unexchanged) {
        self.unexchanged.push_back(change);
    }
}

/// The accounts as one node sees them, and the changes that it has made to them.
pub(super) struct NodeView<'a> {
    pub keys: &'a mut Tables<SyncedKey>,
    pub node: u32,
    pub changes: Vec<(RuleId, Change)>,
}

impl Accounts for NodeView<'_> {
    fn get(&mut self, claim: &Claim) -> &Account {
        SyncedKey::of(claim, self.keys).view(self.node)
    }

    fn change(&mut self, claim: &Claim, change: Change, now: Micros) -> Micros {
        self.changes.push((claim.rule, change));
        SyncedKey::of(claim, self.keys)
            .own_view(self.node)
            .apply(claim, change, now)
    }
}
