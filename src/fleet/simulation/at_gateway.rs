//! Attempts that a gateway decides itself: alone, between exchanges, or because the store gave no
//! answer.

use super::Simulation;
use super::verdict::{InPlace, Verdict};
use crate::algorithm::KeyState;
use crate::fleet::config::OnFailure;
use crate::fleet::events::Flight;
use crate::fleet::synced::{NodeView, Unexchanged};
use crate::model::time::{MICROSECOND, SECOND};
use crate::model::{Decision, Micros, Policy, Result};
use crate::replay::Charge;
use crate::trace::{KeyId, Request};

impl<State: KeyState> Simulation<'_, '_, State> {
    pub(super) fn fall_back(&mut self, flight: Flight, now: Micros) -> Result<()> {
        let unchecked = |admitted| Verdict {
            admitted,
            decision: None,
            is_fallback: true,
        };
        let verdict = match self.fleet.on_failure {
            OnFailure::Closed if self.request(flight).cost > 0 => unchecked(None),
            OnFailure::Open | OnFailure::Closed => unchecked(Some(Micros::ZERO)),
            OnFailure::Local => self.decide_alone(flight, now, self.policy),
            OnFailure::Split => self.decide_alone(flight, now, self.share_of_policy(flight)),
        };
        self.conclude(
            flight,
            now,
            Verdict {
                is_fallback: true,
                ..verdict
            },
        )
    }

    pub(super) fn share_of_policy(&self, flight: Flight) -> Policy {
        self.policy
            .share(flight.gateway.into(), self.gateways.len())
    }

    pub(super) fn decide_alone(&mut self, flight: Flight, now: Micros, policy: Policy) -> Verdict {
        let Request { key, cost, .. } = self.request(flight);
        // With more gateways than the limit, some have no share at all.
        if policy.limit == 0 {
            let admitted = (cost == 0).then_some(Micros::ZERO);
            let decision = Decision {
                accepted: cost == 0,
                delay_us: 0,
                remaining: 0,
                retry_after_us: admitted.map(|wait| wait.0),
                reset_us: 0,
            };
            return Verdict {
                admitted,
                decision: Some(decision),
                is_fallback: false,
            };
        }
        let stamp = self.gateways[usize::from(flight.gateway)].clock(now);
        let slot = self.local.entry((flight.gateway, key)).or_default();
        let verdict = Verdict::reach(
            &mut InPlace {
                state: &mut slot.state,
                policy,
            },
            stamp,
            cost,
            self.wants_decisions,
        );
        if verdict.has_charged(cost) {
            self.footprint.charged(
                &slot.state,
                &policy,
                &mut slot.lifetime,
                Charge {
                    at: now,
                    stamp,
                    cost,
                },
            );
        }
        verdict
    }

    pub(super) fn decide_synced(&mut self, flight: Flight, now: Micros) -> Verdict {
        let Request { key, cost, .. } = self.request(flight);
        let gateway = self.gateways[usize::from(flight.gateway)];
        let stamp = gateway.clock(now);
        let node = gateway.node;
        let policy = self.policy;
        let synced = &mut self.synced[key as usize];
        synced.catch_up(&policy, now);
        let verdict = Verdict::reach(
            &mut NodeView {
                key: synced,
                node,
                policy,
            },
            stamp,
            cost,
            self.wants_decisions,
        );
        if verdict.has_charged(cost) {
            let known_at = self.next_exchange(node, key, now);
            let synced = &mut self.synced[key as usize];
            synced.await_exchange(Unexchanged {
                node,
                stamp,
                cost,
                known_at,
            });
            let mut lifetime = synced.lifetime;
            self.footprint.charged(
                synced.view(node),
                &policy,
                &mut lifetime,
                Charge {
                    at: now,
                    stamp,
                    cost,
                },
            );
            synced.lifetime = lifetime;
        }
        verdict
    }

    /// Returns when the other nodes will learn of a charge made now. In each exchange a node sends
    /// one batch to a shard, which counts as one call.
    fn next_exchange(&mut self, node: u32, key: KeyId, now: Micros) -> Micros {
        let start = self.columns.times[0];
        let interval = self
            .fleet
            .sync_interval
            .map_or(SECOND, |interval| interval.0);
        let tick_from = |time: Micros| start + (time - start).next_multiple_of(interval);
        let mut tick = tick_from(now + MICROSECOND);
        while let Some(outage) = self
            .shards
            .outage(key, tick)
            .filter(|outage| outage.slow.is_none())
        {
            tick = tick_from(self.shards.stretch(outage).end);
        }
        if self.last_exchange.insert((node, self.shards.of(key)), tick) != Some(tick) {
            self.shards.count_call(key);
        }
        let slowness = self
            .shards
            .outage(key, tick)
            .and_then(|outage| outage.slow)
            .unwrap_or_default();
        tick + self.slowest_round_trip + slowness.0
    }
}
