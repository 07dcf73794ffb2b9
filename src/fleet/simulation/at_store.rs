//! Attempts that a central store decides: atomically, with a read and a later write, or from a
//! replica.

use super::Simulation;
use super::answer::Answer;
use super::own_slots::OwnSlots;
use crate::algorithm::naive_token_bucket::NaiveTokenBucket;
use crate::backend::Call;
use crate::fleet::config::{BucketClock, Sharing, TimeSource};
use crate::fleet::events::{Event, Flight, Step};
use crate::fleet::racy::{Read, Write};
use crate::model::time::MAX_TIME;
use crate::model::{Micros, Result};
use crate::replay::{Ledger, Slot, Slots};
use crate::rules::{Accounts, Claim};

/// A check and its charge, with nothing in between.
struct AtomicCall<'a> {
    claims: &'a [Claim<'a>],
    stamp: Micros,
    clock: BucketClock,
    wants_ruling: bool,
}

impl AtomicCall<'_> {
    #[inline(always)]
    fn decide(self, mut ledger: Ledger<impl Slots>) -> Answer {
        if self.clock == BucketClock::Naive {
            for claim in self.claims {
                let state = &mut ledger.slots.slot(claim).account.state;
                if let Some(bucket) = NaiveTokenBucket::over(state) {
                    bucket.refill(&claim.terms.policy, self.stamp);
                }
            }
        }
        Answer::reach(self.claims, &mut ledger, self.stamp, self.wants_ruling)
    }
}

impl<'a> Simulation<'a, '_> {
    pub(super) fn send_to_store(&mut self, flight: Flight) {
        let key = self.shard_key(flight);
        self.claims
            .iter()
            .for_each(|claim| self.central.slots.prefetch(claim.rule, claim.key));
        let round_trip = self.gateways[usize::from(flight.gateway)].latency + self.fleet.hop.0;
        let reaches = flight.arrived + round_trip / 2;
        let answered = flight.arrived + round_trip;
        let deadline = self.fleet.timeout.map(|timeout| flight.arrived + timeout.0);
        let slowness = self
            .shards
            .outage(key, reaches)
            .map_or(Some(Micros::ZERO), |outage| outage.slow.map(|slow| slow.0));
        // With no timeout, the gateway learns that the store is down after one round trip, when the
        // connection is refused.
        let given_up = match slowness {
            Some(slowness) => deadline.filter(|&deadline| deadline < answered + slowness),
            None => deadline.or(Some(answered)),
        };
        if let Some(slowness) = slowness {
            let call = Flight {
                answered: answered + slowness,
                abandoned: given_up.is_some(),
                ..flight
            };
            self.queue
                .schedule(reaches + slowness, Step::AskStore, call);
        }
        if let Some(time) = given_up {
            self.queue.schedule(time, Step::GiveUpOnStore, flight);
        }
    }

    pub(super) fn ask_store(&mut self, flight: Flight, now: Micros) -> Result<()> {
        self.select(flight);
        let key = self.shard_key(flight);
        let gateway = self.gateways[usize::from(flight.gateway)];
        let stamp = match self.fleet.clock {
            TimeSource::Store => now.min(MAX_TIME),
            TimeSource::Gateway => gateway.clock(flight.arrived),
        };
        self.shards.count_call(key, now);
        self.central.prepare(&self.shards, key, &self.claims, now);
        let (answer, writes) = match self.fleet.store {
            Sharing::Racy => self.decide_on_copies(stamp),
            Sharing::Replicated => (self.decide_on_replica(flight, stamp, now), Vec::new()),
            _ => (self.decide_atomically(flight, stamp, now), Vec::new()),
        };
        if let (Some(calls), Some(ruling)) = (&mut self.observer.store_calls, answer.ruling) {
            calls.push(Call {
                at: flight.arrived,
                stamp,
                row: flight.row,
                ruling,
            });
        }
        if flight.abandoned {
            return Ok(());
        }
        if !writes.is_empty() {
            let write = self
                .queue
                .schedule(now + gateway.latency, Step::Write, flight);
            self.writes.insert(write, (writes, stamp));
        }
        self.conclude(flight, flight.answered, answer)
    }

    fn decide_atomically(&mut self, flight: Flight, stamp: Micros, now: Micros) -> Answer {
        let call = AtomicCall {
            claims: &self.claims,
            stamp,
            clock: self.fleet.token_bucket_clock,
            wants_ruling: self.wants_decisions,
        };
        let key = self.shard_key(flight);
        // Memory is counted from the arrival, like the instants at which it is sampled.
        let (footprint, at) = (Some(&mut self.footprint), flight.arrived);
        match &mut self.on_servers {
            None => call.decide(Ledger {
                slots: &mut self.central.slots,
                footprint,
                at,
            }),
            Some(of_all) => {
                let machine = self.shards.server_of(key, now);
                call.decide(Ledger {
                    slots: &mut OwnSlots { of_all, machine },
                    footprint,
                    at,
                })
            }
        }
    }

    /// Decides on the accounts that gateways read, and returns the changes without making them.
    pub(super) fn decide_on_copies(&mut self, stamp: Micros) -> (Answer, Vec<Write<'a>>) {
        let mut read = Read {
            stored: match self.fleet.store {
                Sharing::Replicated => &mut self.replica.slots,
                _ => &mut self.central.slots,
            },
            terms: &self.selector.set.terms,
            writes: Vec::new(),
        };
        let answer = Answer::reach(&self.claims, &mut read, stamp, self.wants_decisions);
        (answer, read.writes)
    }

    /// The primary adds each charge to what it holds, room or not. So no charge is lost, as it is
    /// in a race, but each is seen late.
    fn decide_on_replica(&mut self, flight: Flight, stamp: Micros, now: Micros) -> Answer {
        self.replica.catch_up(now);
        let (answer, writes) = self.decide_on_copies(stamp);
        if !writes.is_empty() {
            self.shards.count_call(self.shard_key(flight), now);
        }
        let mut primary = Ledger {
            slots: &mut self.central.slots,
            footprint: Some(&mut self.footprint),
            at: flight.arrived,
        };
        for Write { claim, change, .. } in writes {
            primary.change(&claim, change, stamp);
            self.replica.follow(claim, change, stamp, now);
        }
        answer
    }

    /// A racy write replaces the whole account, and with it whatever was written since its read.
    pub(super) fn write(&mut self, event: Event) {
        let key = self.shard_key(event.flight);
        let is_down = self
            .shards
            .outage(key, event.time)
            .is_some_and(|outage| outage.slow.is_none());
        let Some((writes, stamp)) = self.writes.remove(&event.sequence).filter(|_| !is_down) else {
            return;
        };
        self.shards.count_call(key, event.time);
        for Write {
            claim,
            change,
            account: written,
        } in writes
        {
            self.central
                .prepare(&self.shards, key, &[claim], event.time);
            let Slot { account, lifetime } = self.central.slots.slot(&claim);
            *account = written;
            self.footprint.changed(
                account,
                lifetime,
                &claim,
                change,
                event.flight.arrived,
                stamp,
            );
        }
    }
}
