//! Attempts that a central store decides: atomically, or with a read and a later write.

use super::Simulation;
use super::verdict::{CopyOnCharge, InPlace, Verdict};
use crate::algorithm::KeyState;
use crate::algorithm::naive_token_bucket::NaiveTokenBucket;
use crate::backend::Call;
use crate::fleet::config::{BucketClock, Sharing, TimeSource};
use crate::fleet::events::{Event, Flight, Step};
use crate::model::time::MAX_TIME;
use crate::model::{Micros, Result};
use crate::replay::Charge;
use crate::trace::{KeyId, Request};

impl<State: KeyState> Simulation<'_, '_, State> {
    pub(super) fn send_to_store(&mut self, flight: Flight, key: KeyId) {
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
        let Request { key, cost, .. } = self.request(flight);
        let gateway = self.gateways[usize::from(flight.gateway)];
        let stamp = match self.fleet.clock {
            TimeSource::Store => now.min(MAX_TIME),
            TimeSource::Gateway => gateway.clock(flight.arrived),
        };
        // The charge is dated at the arrival, like the instants at which memory is sampled.
        let charge = Charge {
            at: flight.arrived,
            stamp,
            cost,
        };
        let policy = self.policy;
        self.shards.count_call(key);
        let slot = self.central.slot(&self.shards, key, now);
        let mut to_write = None;
        let verdict = if self.fleet.store == Sharing::Racy {
            let mut read = CopyOnCharge {
                original: &slot.state,
                copy: None,
                policy,
            };
            let verdict = Verdict::reach(&mut read, stamp, cost, self.wants_decisions);
            to_write = read.copy;
            verdict
        } else {
            if self.fleet.token_bucket_clock == BucketClock::Naive
                && let Some(bucket) = NaiveTokenBucket::over(&mut slot.state)
            {
                bucket.refill(&policy, stamp);
            }
            let mut stored = InPlace {
                state: &mut slot.state,
                policy,
            };
            let verdict = Verdict::reach(&mut stored, stamp, cost, self.wants_decisions);
            if verdict.has_charged(cost) {
                self.footprint
                    .charged(&slot.state, &policy, &mut slot.lifetime, charge);
            }
            verdict
        };
        if let (Some(calls), Some(decision)) = (&mut self.observer.store_calls, verdict.decision) {
            calls.push(Call {
                at: flight.arrived,
                stamp,
                key,
                cost,
                decision,
            });
        }
        if flight.abandoned {
            return Ok(());
        }
        if let Some(charged) = to_write {
            let write = self
                .queue
                .schedule(now + gateway.latency, Step::Write, flight);
            self.writes.insert(write, (charged, charge));
        }
        self.conclude(flight, flight.answered, verdict)
    }

    /// A racy write replaces the whole state, and with it whatever was written since its read.
    pub(super) fn write(&mut self, event: Event) {
        let key = self.request(event.flight).key;
        let is_down = self
            .shards
            .outage(key, event.time)
            .is_some_and(|outage| outage.slow.is_none());
        if let Some((state, charge)) = self.writes.remove(&event.sequence).filter(|_| !is_down) {
            self.shards.count_call(key);
            let slot = self.central.slot(&self.shards, key, event.time);
            slot.state = state;
            self.footprint
                .charged(&slot.state, &self.policy, &mut slot.lifetime, charge);
        }
    }
}
