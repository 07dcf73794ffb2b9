//! Attempts on a store that has only compare-and-swap, as Memcached has.
//!
//! A gateway reads an account, decides, and writes it back. The store takes the write only if no one
//! has written since the read. Otherwise the gateway starts again, so no update is lost.

use foldhash::HashMap;

use super::Simulation;
use super::answer::Answer;
use crate::fleet::config::TimeSource;
use crate::fleet::events::{Event, Flight, Step};
use crate::fleet::racy::Write;
use crate::model::time::MAX_TIME;
use crate::model::{Micros, Result};
use crate::replay::{Slot, Slots};
use crate::rules::RuleId;
use crate::trace::KeyId;

/// After this many new starts, a gateway does what it does when the store gives no answer.
const MOST_RESTARTS: u8 = 20;

#[derive(Default)]
pub(super) struct Swaps<'a> {
    /// How many times each account has been written.
    versions: HashMap<(RuleId, KeyId), u64>,
    /// The writes on their way to the store, by their event's sequence number.
    pending: HashMap<u64, Swap<'a>>,
}

struct Swap<'a> {
    write: Write<'a>,
    version_read: u64,
    stamp: Micros,
    /// The answer that holds if the store takes the write.
    answer: Answer,
}

impl Simulation<'_, '_> {
    pub(super) fn read_to_swap(&mut self, flight: Flight, now: Micros) -> Result<()> {
        self.select(flight);
        let gateway = self.gateways[usize::from(flight.gateway)];
        let stamp = match self.fleet.clock {
            TimeSource::Store => now.min(MAX_TIME),
            TimeSource::Gateway => gateway.clock(flight.answered - gateway.latency),
        };
        self.shards.count_call(self.shard_key(flight), now);
        let (answer, mut writes) = self.decide_on_copies(stamp);
        let Some(write) = writes.pop() else {
            return self.conclude(flight, flight.answered, answer);
        };
        let account = (write.claim.rule, write.claim.key);
        let swap = Swap {
            write,
            version_read: *self.swaps.versions.entry(account).or_default(),
            stamp,
            answer,
        };
        let event = self
            .queue
            .schedule(now + gateway.latency, Step::Write, flight);
        self.swaps.pending.insert(event, swap);
        Ok(())
    }

    pub(super) fn swap(&mut self, event: Event) -> Result<()> {
        let Event { flight, time, .. } = event;
        let swap = self.swaps.pending.remove(&event.sequence);
        let Swap {
            write,
            version_read,
            stamp,
            answer,
        } = swap.expect("each write is scheduled once");
        self.shards.count_call(self.shard_key(flight), time);
        let round_trip = self.gateways[usize::from(flight.gateway)].latency;
        let answered = flight.answered + round_trip;
        let Write {
            claim,
            change,
            account: written,
        } = write;
        let version = self
            .swaps
            .versions
            .entry((claim.rule, claim.key))
            .or_default();
        if *version == version_read {
            *version += 1;
            let Slot { account, lifetime } = self.central.slots.slot(&claim);
            *account = written;
            self.footprint
                .changed(account, lifetime, &claim, change, flight.arrived, stamp);
            return self.conclude(flight, answered, answer);
        }
        if flight.restarts == MOST_RESTARTS {
            self.queue.schedule(answered, Step::GiveUpOnStore, flight);
            return Ok(());
        }
        self.figures.cas_retries += 1;
        let again = Flight {
            restarts: flight.restarts + 1,
            answered: answered + round_trip,
            ..flight
        };
        self.queue
            .schedule(time + round_trip, Step::AskStore, again);
        Ok(())
    }
}
