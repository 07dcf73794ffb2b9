//! A store that has only compare-and-swap, as Memcached has.
//!
//! A gateway reads an account, decides, and writes it back. The store takes the write only if no
//! one has written since the read. Otherwise the gateway starts again, so no update is lost.

use foldhash::HashMap;

use super::copies::{Write, decide_on_copies};
use super::interface::{Characteristics, Enforcement, SharedState};
use crate::fleet::events::{Event, EventKind, Flight};
use crate::fleet::figures::FleetFigures;
use crate::fleet::reply::Reply;
use crate::fleet::world::World;
use crate::model::Micros;
use crate::model::time::MILLISECOND;
use crate::policy::{Claim, RuleId, Tables};
use crate::replay::{Footprint, Slot};
use crate::trace::KeyId;

pub(super) static CAS: Characteristics = Characteristics {
    enforcement: Enforcement::Together,
    is_waited_for: true,
    is_exact: false,
    can_fail: false,
    decides_on_copies: true,
    takes_several_rules: false,
    usual_round_trip: MILLISECOND,
    settings: &[],
    copies_in_memory: |_| 1,
    start: |world| {
        Box::new(CompareAndSwap {
            slots: world.new_tables(),
            versions: HashMap::default(),
            pending: HashMap::default(),
            restarts: 0,
        })
    },
};

/// After this many restarts, a gateway gives up on the store and follows `on_failure`.
const MOST_RESTARTS: u8 = 20;

struct CompareAndSwap<'a> {
    slots: Tables<Slot>,
    /// How many times each account has been written.
    versions: HashMap<(RuleId, KeyId), u64>,
    /// The writes on their way to the store, by their event's sequence number.
    pending: HashMap<u64, Swap<'a>>,
    restarts: u64,
}

struct Swap<'a> {
    write: Write<'a>,
    version_read: u64,
    stamp: Micros,
    /// The reply that holds if the store takes the write.
    reply: Reply,
}

impl<'a> SharedState<'a> for CompareAndSwap<'a> {
    fn decide(&mut self, world: &mut World<'a>, flight: Flight, now: Micros) -> Option<Reply> {
        let round_trip = world.gateway(flight).latency;
        let stamp = world.stamp_at_store(flight, flight.answered - round_trip, now);
        let (reply, mut writes) = decide_on_copies(&mut self.slots, world, stamp);
        let Some(write) = writes.pop() else {
            return Some(reply);
        };
        let account = (write.claim.rule, write.claim.key);
        let swap = Swap {
            write,
            version_read: *self.versions.entry(account).or_default(),
            stamp,
            reply,
        };
        let event = world
            .queue
            .schedule(now + round_trip, EventKind::Write, flight);
        self.pending.insert(event, swap);
        None
    }

    fn write(&mut self, world: &mut World<'a>, event: Event) -> Option<(Reply, Micros)> {
        let Event { flight, time, .. } = event;
        let swap = self.pending.remove(&event.sequence);
        let Swap {
            write,
            version_read,
            stamp,
            reply,
        } = swap.expect("each write is scheduled once");
        world.shards.count_call(world.shard_key(flight), time);
        let round_trip = world.gateway(flight).latency;
        let answered = flight.answered + round_trip;
        let account = (write.claim.rule, write.claim.key);
        let version = self.versions.entry(account).or_default();
        if *version == version_read {
            *version += 1;
            write.overwrite(&mut self.slots, &mut world.footprint, flight.arrived, stamp);
            return Some((reply, answered));
        }
        if flight.restarts == MOST_RESTARTS {
            world
                .queue
                .schedule(answered, EventKind::GiveUpOnStore, flight);
            return None;
        }
        self.restarts += 1;
        let again = Flight {
            restarts: flight.restarts + 1,
            answered: answered + round_trip,
            ..flight
        };
        world
            .queue
            .schedule(time + round_trip, EventKind::ReachStore, again);
        None
    }

    fn prefetch(&self, claims: &[Claim]) {
        for claim in claims {
            self.slots.prefetch(claim.rule, claim.key);
        }
    }

    fn finish(&self, footprint: &mut Footprint, figures: &mut FleetFigures) {
        figures.cas_retries = self.restarts;
        for slot in self.slots.values() {
            slot.close(footprint);
        }
    }
}
