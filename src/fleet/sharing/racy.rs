//! A gateway reads the accounts from the store, decides, and writes them back a round trip later.
//! Other gateways read the same counts in between, and the last write wins.

use foldhash::HashMap;

use super::copies::{Write, decide_on_copies};
use super::failover::CentralStore;
use super::interface::{Characteristics, Enforcement, SharedState, StoreSetting};
use crate::fleet::events::{Event, EventKind, Flight};
use crate::fleet::figures::FleetFigures;
use crate::fleet::reply::Reply;
use crate::fleet::world::World;
use crate::model::Micros;
use crate::model::time::MILLISECOND;
use crate::policy::Claim;
use crate::replay::Footprint;

pub(super) static RACY: Characteristics = Characteristics {
    enforcement: Enforcement::Together,
    is_waited_for: true,
    is_exact: false,
    can_fail: true,
    decides_on_copies: true,
    takes_several_rules: true,
    usual_round_trip: MILLISECOND,
    settings: &[StoreSetting::Failover],
    copies_in_memory: |_| 1,
    start: |world| {
        Box::new(Racy {
            central: CentralStore::new(world),
            pending: HashMap::default(),
        })
    },
};

struct Racy<'a> {
    central: CentralStore<'a>,
    /// The writes on their way to the store, by their event's sequence number, each with the
    /// reading of the clock by which it was decided.
    pending: HashMap<u64, (Vec<Write<'a>>, Micros)>,
}

impl<'a> SharedState<'a> for Racy<'a> {
    fn decide(&mut self, world: &mut World<'a>, flight: Flight, now: Micros) -> Option<Reply> {
        let key = world.shard_key(flight);
        let stamp = world.stamp_at_store(flight, flight.arrived, now);
        self.central.prepare(&world.shards, key, &world.claims, now);
        let (reply, writes) = decide_on_copies(&mut self.central.slots, world, stamp);
        if !writes.is_empty() && !flight.abandoned {
            let lands = now + world.gateway(flight).latency;
            let event = world.queue.schedule(lands, EventKind::Write, flight);
            self.pending.insert(event, (writes, stamp));
        }
        Some(reply)
    }

    fn write(&mut self, world: &mut World<'a>, event: Event) -> Option<(Reply, Micros)> {
        let Event { flight, time, .. } = event;
        let pending = self.pending.remove(&event.sequence);
        let (writes, stamp) = pending.expect("each write is scheduled once");
        let key = world.shard_key(flight);
        if world.shards.downtime(key, time).is_none() {
            world.shards.count_call(key, time);
            for write in writes {
                self.central
                    .prepare(&world.shards, key, &[write.claim], time);
                write.overwrite(
                    &mut self.central.slots,
                    &mut world.footprint,
                    flight.arrived,
                    stamp,
                );
            }
        }
        None
    }

    fn prefetch(&self, claims: &[Claim]) {
        for claim in claims {
            self.central.slots.prefetch(claim.rule, claim.key);
        }
    }

    fn finish(&self, footprint: &mut Footprint, _: &mut FleetFigures) {
        for slot in self.central.slots.values() {
            slot.close(footprint);
        }
    }
}
