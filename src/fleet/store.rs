//! The central store: its shards, its outages, and what a failover loses.

use foldhash::HashMap;

use super::config::{Fleet, Outage};
use crate::backend::ShardLoad;
use crate::backend::redis::{shard_of_slot, slot_of};
use crate::model::Micros;
use crate::replay::{Slot, Slots};
use crate::rules::{Account, Claim, RuleId, Tables};
use crate::trace::{KeyId, KeyTable};

pub(super) struct Shards<'a> {
    of_key: Vec<u16>,
    pub load: Vec<ShardLoad>,
    outages: &'a [Outage],
    /// The time that outages count from.
    origin: Micros,
}

impl<'a> Shards<'a> {
    pub fn new(fleet: &'a Fleet, names: &KeyTable, origin: Micros) -> Self {
        let mut load = vec![ShardLoad::default(); fleet.shard_count()];
        let place = |key| {
            let shard = if load.len() > 1 {
                shard_of_slot(slot_of(names.name(key)), load.len())
            } else {
                0
            };
            // The empty name stands for the requests that lack the key.
            load[shard].keys += u64::from(!names.name(key).is_empty());
            shard as u16
        };
        Self {
            of_key: (0..names.len() as KeyId).map(place).collect(),
            load,
            outages: &fleet.outages,
            origin,
        }
    }

    #[inline]
    pub fn of(&self, key: KeyId) -> usize {
        self.of_key[key as usize].into()
    }

    #[inline]
    pub fn count_call(&mut self, key: KeyId) {
        let shard = self.of(key);
        self.load[shard].calls += 1;
    }

    #[inline]
    pub fn outage(&self, key: KeyId, time: Micros) -> Option<&'a Outage> {
        self.outages
            .iter()
            .find(|outage| self.stretch(outage).contains(&time) && outage.hits(self.of(key)))
    }

    pub fn stretch(&self, outage: &Outage) -> std::ops::Range<Micros> {
        outage.stretch(self.origin)
    }
}

/// The accounts that a lagging replica holds, for each that has been used since it fell behind.
type Standby<'a> = HashMap<(RuleId, KeyId), (Claim<'a>, Account)>;

pub(super) struct CentralStore<'a> {
    pub slots: Tables<Slot>,
    /// The failovers still to come, each with what it will restore.
    failovers: Vec<(&'a Outage, Standby<'a>)>,
}

impl<'a> CentralStore<'a> {
    pub fn new(fleet: &'a Fleet, rules: usize) -> Self {
        let failovers = fleet.outages.iter().filter(|outage| outage.lose.is_some());
        Self {
            slots: Tables::for_rules(rules),
            failovers: failovers
                .map(|outage| (outage, Standby::default()))
                .collect(),
        }
    }

    /// Applies any failover that is due by `now`. Call it before the claims' accounts are read or
    /// written. They are on the shard of `shard_key`.
    #[inline]
    pub fn prepare(
        &mut self,
        shards: &Shards,
        shard_key: KeyId,
        claims: &[Claim<'a>],
        now: Micros,
    ) {
        if !self.failovers.is_empty() {
            self.replicate(shards, shard_key, claims, now);
        }
    }

    fn replicate(&mut self, shards: &Shards, shard_key: KeyId, claims: &[Claim<'a>], now: Micros) {
        self.failovers.retain_mut(|(outage, replica)| {
            let has_happened = shards.stretch(outage).start <= now;
            if has_happened {
                for (claim, account) in std::mem::take(replica).into_values() {
                    self.slots.slot(&claim).account = account;
                }
            }
            !has_happened
        });
        for (outage, replica) in &mut self.failovers {
            let lags = now + outage.lose.unwrap_or_default().0 >= shards.stretch(outage).start;
            for claim in claims
                .iter()
                .filter(|_| lags && outage.hits(shards.of(shard_key)))
            {
                let held = replica.entry((claim.rule, claim.key));
                held.or_insert_with(|| (*claim, self.slots.slot(claim).account.clone()));
            }
        }
    }
}
