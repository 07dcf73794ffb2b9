//! Gateways read a replica, which repeats each of the primary's changes a fixed time later.
//!
//! The primary adds each charge to its account, whether or not there is room. So no charge is lost,
//! as charges are in a race, but the gateways see each charge late.

use std::collections::VecDeque;

use super::copies::{Write, decide_on_copies};
use super::interface::{Characteristics, Enforcement, SharedState, StoreSetting};
use crate::fleet::events::Flight;
use crate::fleet::figures::FleetFigures;
use crate::fleet::reply::Reply;
use crate::fleet::world::World;
use crate::model::Micros;
use crate::policy::{Accounts, Change, Claim, Tables};
use crate::replay::{Footprint, Ledger, Slot, Slots};

pub(super) static REPLICATED: Characteristics = Characteristics {
    enforcement: Enforcement::Together,
    is_waited_for: true,
    is_exact: false,
    can_fail: true,
    decides_on_copies: true,
    takes_several_rules: true,
    usual_round_trip: Micros::ZERO,
    settings: &[StoreSetting::ReplicaLag],
    copies_in_memory: |_| 2,
    start: |world| {
        Box::new(Replicated {
            primary: world.new_tables(),
            replica: world.new_tables(),
            backlog: VecDeque::new(),
        })
    },
};

struct Replicated<'a> {
    primary: Tables<Slot>,
    replica: Tables<Slot>,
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

impl<'a> SharedState<'a> for Replicated<'a> {
    fn decide(&mut self, world: &mut World<'a>, flight: Flight, now: Micros) -> Option<Reply> {
        while let Some(arrived) = self.backlog.pop_front_if(|oldest| oldest.due <= now) {
            let account = &mut self.replica.slot(&arrived.claim).account;
            account.apply(&arrived.claim, arrived.change, arrived.stamp);
        }
        let stamp = world.stamp_at_store(flight, flight.arrived, now);
        let (reply, writes) = decide_on_copies(&mut self.replica, world, stamp);
        if !writes.is_empty() {
            world.shards.count_call(world.shard_key(flight), now);
        }
        let mut primary = Ledger {
            slots: &mut self.primary,
            footprint: Some(&mut world.footprint),
            at: flight.arrived,
        };
        let due = now + world.fleet.lag_of_replica();
        for Write { claim, change, .. } in writes {
            primary.change(&claim, change, stamp);
            self.backlog.push_back(Pending {
                due,
                claim,
                change,
                stamp,
            });
        }
        Some(reply)
    }

    fn prefetch(&self, claims: &[Claim]) {
        for claim in claims {
            self.primary.prefetch(claim.rule, claim.key);
        }
    }

    fn finish(&self, footprint: &mut Footprint, _: &mut FleetFigures) {
        for slot in self.primary.values() {
            slot.close(footprint);
        }
    }
}
