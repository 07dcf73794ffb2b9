//! Each node, which is a gateway or a region, decides alone and tells the other nodes at
//! intervals what it has accepted. The cost of an accepted request is a charge.
//!
//! A key has one state that holds every exchanged charge, and a node's view is that state plus its
//! own charges since. Accepting a request therefore takes the same work however many nodes there
//! are. An exchange needs no event of its own, since it is applied when the key is next used.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::interface::{Characteristics, Enforcement, SharedState, StoreSetting};
use crate::fleet::events::Flight;
use crate::fleet::figures::FleetFigures;
use crate::fleet::reply::Reply;
use crate::fleet::world::World;
use crate::model::Micros;
use crate::model::time::{MICROSECOND, SECOND};
use crate::policy::{Account, Accounts, Change, Claim, RuleId, Tables};
use crate::replay::{Footprint, Lifetime};
use crate::trace::KeyId;

pub(super) static SYNCED: Characteristics = Characteristics {
    enforcement: Enforcement::Together,
    is_waited_for: false,
    is_exact: false,
    can_fail: true,
    decides_on_copies: true,
    takes_several_rules: true,
    usual_round_trip: Micros::ZERO,
    settings: &[StoreSetting::SyncInterval],
    copies_in_memory: |nodes| nodes,
    start: |world| Box::new(Synced::new(world)),
};

struct Synced {
    keys: Tables<SyncedKey>,
    /// For each node and shard, the time of the latest exchange that carries a batch between them.
    last_exchange: HashMap<(u32, usize), Micros>,
    slowest_round_trip: Micros,
}

impl<'a> SharedState<'a> for Synced {
    fn decide(&mut self, world: &mut World<'a>, flight: Flight, now: Micros) -> Option<Reply> {
        let gateway = world.gateway(flight);
        let stamp = gateway.clock(now);
        let node = gateway.node;
        for claim in &world.claims {
            SyncedKey::of(claim, &mut self.keys).catch_up(claim, now);
        }
        let mut view = NodeView {
            keys: &mut self.keys,
            node,
            changes: Vec::new(),
        };
        let reply = Reply::decide(&world.claims, &mut view, stamp, world.question);
        let changes = view.changes;
        if changes.is_empty() {
            return Some(reply);
        }
        let known_at = self.next_exchange(world, node, world.shard_key(flight), now);
        for claim in &world.claims {
            let Some(&(_, change)) = changes.iter().find(|(rule, _)| *rule == claim.rule) else {
                continue;
            };
            let synced = SyncedKey::of(claim, &mut self.keys);
            // The change is already in this node's view, and the others learn of it later.
            synced.unexchanged.push_back(Unexchanged {
                node,
                stamp,
                change,
                known_at,
            });
            let mut lifetime = synced.lifetime;
            world
                .footprint
                .changed(synced.view(node), &mut lifetime, claim, change, now, stamp);
            synced.lifetime = lifetime;
        }
        Some(reply)
    }

    fn finish(&self, footprint: &mut Footprint, _: &mut FleetFigures) {
        for key in self.keys.values() {
            footprint.close(&key.view(0).state, key.lifetime);
        }
    }
}

impl Synced {
    fn new(world: &World) -> Self {
        let round_trips = world.gateways.iter().map(|gateway| gateway.latency);
        Self {
            keys: world.new_tables(),
            last_exchange: HashMap::default(),
            slowest_round_trip: round_trips.max().unwrap_or_default(),
        }
    }

    /// Returns when the other nodes will learn of a charge made now. In each exchange a node sends
    /// one batch to a shard, which counts as one call.
    fn next_exchange(&mut self, world: &mut World, node: u32, key: KeyId, now: Micros) -> Micros {
        let start = world.columns.times[0];
        let interval = world.fleet.sync_interval.map_or(SECOND, |set| set.0);
        let shards = &mut world.shards;
        let tick_from = |time: Micros| start + (time - start).next_multiple_of(interval);
        let mut tick = tick_from(now + MICROSECOND);
        while let Some(outage) = shards.downtime(key, tick) {
            tick = tick_from(shards.stretch(outage).end);
        }
        let batch = (node, shards.of(key, tick));
        if self.last_exchange.insert(batch, tick) != Some(tick) {
            shards.count_call(key, tick);
        }
        let slowness = shards.outage(key, tick).and_then(|outage| outage.slow);
        tick + self.slowest_round_trip + slowness.unwrap_or_default().0
    }
}

struct SyncedKey {
    exchanged: Account,
    lifetime: Lifetime,
    unexchanged: VecDeque<Unexchanged>,
    /// The views of the nodes that have unexchanged charges. All other nodes see `exchanged`.
    views: HashMap<u32, Account>,
}

/// A charge or a ban that only its own node knows of so far.
#[derive(Clone, Copy)]
struct Unexchanged {
    node: u32,
    stamp: Micros,
    change: Change,
    /// The time by which every other node has heard of it.
    known_at: Micros,
}

impl Unexchanged {
    /// `claim` is any claim on the same rule and key.
    fn apply_to(self, account: &mut Account, claim: &Claim) {
        account.apply(claim, self.change, self.stamp);
    }
}

impl SyncedKey {
    fn of<'t>(claim: &Claim, all: &'t mut Tables<Self>) -> &'t mut Self {
        all.entry(claim, || Self {
            exchanged: Account::new(claim.terms),
            lifetime: Lifetime::default(),
            unexchanged: VecDeque::new(),
            views: HashMap::default(),
        })
    }

    fn catch_up(&mut self, claim: &Claim, now: Micros) {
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

    fn view(&self, node: u32) -> &Account {
        self.views.get(&node).unwrap_or(&self.exchanged)
    }

    fn own_view(&mut self, node: u32) -> &mut Account {
        self.views
            .entry(node)
            .or_insert_with(|| self.exchanged.clone())
    }
}

/// The accounts as one node sees them, and the changes that it has made to them.
struct NodeView<'a> {
    keys: &'a mut Tables<SyncedKey>,
    node: u32,
    changes: Vec<(RuleId, Change)>,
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
