//! An attempt's way from its gateway to a reply: at once, through the store, or by the fallback.

use super::Simulation;
use crate::backend::{Call, OnFailure};
use crate::fleet::events::{Event, EventKind, Flight};
use crate::fleet::reply::Reply;
use crate::model::{Micros, Result};
use crate::policy::Ruling;
use crate::trace::Request;

impl Simulation<'_, '_> {
    pub(super) fn arrive(&mut self, mut flight: Flight) -> Result<()> {
        let Request { key, cost, .. } = self.world.request(flight);
        let now = flight.arrived;
        self.figures.attempts += 1;
        self.figures.attempt_rate.count(now);
        if let Some(behind) = &mut self.behind {
            behind.tally.offer(now);
        }
        if flight.number > 1 {
            self.figures.retry_rate.count(now);
            self.figures.retries.add(now, 1);
            self.figures.retried_cost.add(now, cost);
        }
        flight.gateway = self.balancer.choose(flight, key, self.world.gateways.len());
        if self.has_a_limiter {
            self.world.select(flight);
        }
        let reply = if self.world.claims.is_empty() {
            // The gateway sees for itself that no rule applies, and asks no one.
            Some(Reply {
                verdict: Ok(Micros::ZERO),
                ruling: Some(Ruling::UNLIMITED),
                stamp: now,
            })
        } else if self.world.fleet.store.is_waited_for() {
            self.send_to_store(flight);
            None
        } else {
            self.state.decide(&mut self.world, flight, now)
        };
        reply.map_or(Ok(()), |reply| self.conclude(flight, now, reply))
    }

    pub(super) fn send_to_store(&mut self, flight: Flight) {
        let world = &mut self.world;
        let key = world.shard_key(flight);
        self.state.prefetch(&world.claims);
        let round_trip = world.gateway(flight).latency + world.fleet.hop.0;
        let reaches = flight.arrived + round_trip / 2;
        let answered = flight.arrived + round_trip;
        let deadline = world
            .fleet
            .timeout
            // No client waits for a settlement, so it is lost only if the store is down.
            .filter(|_| flight.settlement.is_none())
            .map(|timeout| flight.arrived + timeout.0);
        // The slowness is `None` if the store is down.
        let slowness = world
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
            world
                .queue
                .schedule(reaches + slowness, EventKind::ReachStore, call);
        }
        if let Some(time) = given_up {
            world.queue.schedule(time, EventKind::GiveUpOnStore, flight);
        }
    }

    pub(super) fn reach_store(&mut self, flight: Flight, now: Micros) -> Result<()> {
        let world = &mut self.world;
        world.select(flight);
        world.shards.count_call(world.shard_key(flight), now);
        let Some(reply) = self.state.decide(world, flight, now) else {
            return Ok(());
        };
        if let Some(calls) = &mut self.observer.store_calls {
            calls.push(Call {
                at: flight.arrived,
                stamp: reply.stamp,
                row: flight.row,
                settlement: flight.settlement,
                ruling: reply.ruling.unwrap_or(Ruling::UNLIMITED),
            });
        }
        if flight.abandoned {
            return Ok(());
        }
        self.conclude(flight, flight.answered, reply)
    }

    pub(super) fn land_write(&mut self, event: Event) -> Result<()> {
        match self.state.write(&mut self.world, event) {
            Some((reply, answered)) => {
                self.world.select(event.flight);
                self.conclude(event.flight, answered, reply)
            }
            None => Ok(()),
        }
    }

    pub(super) fn fall_back(&mut self, mut flight: Flight, now: Micros) -> Result<()> {
        if flight.settlement.is_some() {
            return Ok(());
        }
        flight.abandoned = true;
        let world = &mut self.world;
        world.select(flight);
        let counted = self
            .fallback
            .as_mut()
            .and_then(|own| own.decide(world, flight, now));
        let is_refused = world.fleet.on_failure == OnFailure::Closed
            && world.claims.iter().any(|claim| claim.cost > 0);
        let unchecked = Reply {
            verdict: if is_refused {
                Err(None)
            } else {
                Ok(Micros::ZERO)
            },
            ruling: None,
            stamp: now,
        };
        self.conclude(flight, now, counted.unwrap_or(unchecked))
    }
}
