//! One store checks and charges each attempt in a single step, as a Redis script does.

use super::failover::CentralStore;
use super::interface::{Characteristics, Enforcement, SharedState, StoreSetting};
use super::own_slots::{OwnSlots, SlotsByMachine};
use crate::algorithm::naive_token_bucket::NaiveTokenBucket;
use crate::fleet::config::BucketClock;
use crate::fleet::events::Flight;
use crate::fleet::figures::FleetFigures;
use crate::fleet::reply::Reply;
use crate::fleet::world::World;
use crate::model::Micros;
use crate::policy::Claim;
use crate::replay::{Footprint, Ledger, Slot, Slots};

pub(super) static SHARED: Characteristics = Characteristics {
    enforcement: Enforcement::Together,
    is_waited_for: true,
    is_exact: true,
    can_fail: true,
    decides_on_copies: false,
    takes_several_rules: true,
    usual_round_trip: Micros::ZERO,
    settings: &[
        StoreSetting::Failover,
        StoreSetting::Reshard,
        StoreSetting::NaiveClock,
    ],
    copies_in_memory: |_| 1,
    start: |world| {
        Box::new(Shared {
            central: CentralStore::new(world),
            on_servers: SlotsByMachine::default(),
        })
    },
};

struct Shared<'a> {
    central: CentralStore<'a>,
    /// These stand in for the central slots if a key that moves leaves its state behind.
    on_servers: SlotsByMachine,
}

#[inline(always)]
fn decide_on(slots: &mut impl Slots, world: &mut World, flight: Flight, stamp: Micros) -> Reply {
    if world.fleet.token_bucket_clock == BucketClock::Naive {
        for claim in &world.claims {
            if let Some(bucket) = NaiveTokenBucket::over(&mut slots.slot(claim).account.state) {
                bucket.refill(&claim.terms.quota, stamp);
            }
        }
    }
    let mut ledger = Ledger {
        slots,
        footprint: Some(&mut world.footprint),
        // Memory is counted from the arrival, like the instants at which it is sampled.
        at: flight.arrived,
    };
    Reply::decide(&world.claims, &mut ledger, stamp, world.question)
}

impl<'a> SharedState<'a> for Shared<'a> {
    fn decide(&mut self, world: &mut World<'a>, flight: Flight, now: Micros) -> Option<Reply> {
        let key = world.shard_key(flight);
        let stamp = world.stamp_at_store(flight, flight.arrived, now);
        if world.leaves_state_behind {
            let mut slots = OwnSlots {
                of_all: &mut self.on_servers,
                machine: world.shards.server_of(key, now),
            };
            return Some(decide_on(&mut slots, world, flight, stamp));
        }
        self.central.prepare(&world.shards, key, &world.claims, now);
        Some(decide_on(&mut self.central.slots, world, flight, stamp))
    }

    fn only_slot(&mut self, claim: &Claim, _: u16) -> Option<&mut Slot> {
        Some(self.central.slots.slot(claim))
    }

    fn prefetch(&self, claims: &[Claim]) {
        for claim in claims {
            self.central.slots.prefetch(claim.rule, claim.key);
        }
    }

    fn finish(&self, footprint: &mut Footprint, _: &mut FleetFigures) {
        for slot in self.central.slots.values().chain(self.on_servers.values()) {
            slot.close(footprint);
        }
    }
}
