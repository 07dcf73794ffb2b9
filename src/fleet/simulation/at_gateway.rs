//! Attempts that a gateway decides itself: alone, between exchanges, or because the store gave no
//! answer.

use super::Simulation;
use super::answer::Answer;
use super::own_slots::OwnSlots;
use crate::algorithm::Algorithm;
use crate::backend::OnFailure;
use crate::fleet::events::Flight;
use crate::fleet::synced::{NodeView, SyncedKey, Unexchanged};
use crate::model::time::{MICROSECOND, SECOND};
use crate::model::{Micros, Result};
use crate::replay::Ledger;
use crate::rules::{Claim, Terms};
use crate::trace::KeyId;

impl Simulation<'_, '_> {
    pub(super) fn fall_back(&mut self, flight: Flight, now: Micros) -> Result<()> {
        self.select(flight);
        let unchecked = |verdict| Answer {
            verdict,
            ruling: None,
            stamp: now,
            is_fallback: true,
        };
        let has_a_cost = self.claims.iter().any(|claim| claim.cost > 0);
        let answer = match self.fleet.on_failure {
            OnFailure::Closed if has_a_cost => unchecked(Err(None)),
            OnFailure::Open | OnFailure::Closed => unchecked(Ok(Micros::ZERO)),
            OnFailure::Local => self.decide_alone(flight, now),
            OnFailure::Split => self.decide_on_a_share(flight, now),
        };
        self.conclude(
            flight,
            now,
            Answer {
                is_fallback: true,
                ..answer
            },
        )
    }

    pub(super) fn decide_alone(&mut self, flight: Flight, now: Micros) -> Answer {
        let claims = std::mem::take(&mut self.claims);
        let answer = self.decide_from_own_slots(&claims, flight, now);
        self.claims = claims;
        answer
    }

    /// Decides under the gateway's own part of each limit.
    pub(super) fn decide_on_a_share(&mut self, flight: Flight, now: Micros) -> Answer {
        let share = |&Claim { terms, .. }: &Claim| {
            let policy = terms
                .policy
                .share(flight.gateway.into(), self.gateways.len());
            // With more gateways than the limit, some have no share at all. A window can count to
            // 0, but a bucket cannot refill at that rate.
            let algorithm = if policy.limit == 0 {
                Algorithm::FixedWindow
            } else {
                terms.algorithm
            };
            Terms {
                algorithm,
                policy,
                counting: if policy.limit > 0 {
                    terms.counting
                } else {
                    crate::rules::Counting::ByAlgorithm
                },
                ..*terms
            }
        };
        let shares: Vec<Terms> = self.claims.iter().map(share).collect();
        let claims: Vec<Claim> = self
            .claims
            .iter()
            .zip(&shares)
            .map(|(&claim, terms)| Claim { terms, ..claim })
            .collect();
        self.decide_from_own_slots(&claims, flight, now)
    }

    fn decide_from_own_slots(&mut self, claims: &[Claim], flight: Flight, now: Micros) -> Answer {
        let gateway = flight.gateway;
        let stamp = self.gateways[usize::from(gateway)].clock(now);
        let mut ledger = Ledger {
            slots: &mut OwnSlots {
                of_all: &mut self.local,
                machine: gateway,
            },
            footprint: Some(&mut self.footprint),
            at: now,
        };
        Answer::reach(claims, &mut ledger, stamp, self.wants_decisions)
    }

    pub(super) fn decide_synced(&mut self, flight: Flight, now: Micros) -> Answer {
        let gateway = self.gateways[usize::from(flight.gateway)];
        let stamp = gateway.clock(now);
        let node = gateway.node;
        for claim in &self.claims {
            SyncedKey::of(claim, &mut self.synced).catch_up(claim, now);
        }
        let mut view = NodeView {
            keys: &mut self.synced,
            node,
            changes: Vec::new(),
        };
        let answer = Answer::reach(&self.claims, &mut view, stamp, self.wants_decisions);
        let changes = view.changes;
        if changes.is_empty() {
            return answer;
        }
        let known_at = self.next_exchange(node, self.shard_key(flight), now);
        for claim in &self.claims {
            let Some(&(_, change)) = changes.iter().find(|(rule, _)| *rule == claim.rule) else {
                continue;
            };
            let synced = SyncedKey::of(claim, &mut self.synced);
            synced.await_exchange(Unexchanged {
                node,
                stamp,
                change,
                cost: claim.cost,
                known_at,
            });
            let mut lifetime = synced.lifetime;
            self.footprint
                .changed(synced.view(node), &mut lifetime, claim, change, now, stamp);
            synced.lifetime = lifetime;
        }
        answer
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
        if self
            .last_exchange
            .insert((node, self.shards.of(key, tick)), tick)
            != Some(tick)
        {
            self.shards.count_call(key, tick);
        }
        let slowness = self
            .shards
            .outage(key, tick)
            .and_then(|outage| outage.slow)
            .unwrap_or_default();
        tick + self.slowest_round_trip + slowness.0
    }
}
