//! The central store: its shards, its outages, and what a failover loses.

use foldhash::HashMap;

use super::config::{Fleet, Outage};
use crate::backend::ShardLoad;
use crate::backend::redis::{shard_of_slot, slot_of};
use crate::model::Micros;
use crate::replay::Slot;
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
            load[shard].keys += 1;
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

pub(super) struct CentralStore<'a, State> {
    pub slots: Vec<Slot<State>>,
    /// The failovers still to come. Each has the old states that its lagging replica will restore.
    failovers: Vec<(&'a Outage, HashMap<KeyId, State>)>,
}

impl<'a, State: Clone + Default> CentralStore<'a, State> {
    pub fn new(fleet: &'a Fleet, keys: usize) -> Self {
        let failovers = fleet.outages.iter().filter(|outage| outage.lose.is_some());
        Self {
            slots: vec![Slot::default(); keys],
            failovers: failovers
                .map(|outage| (outage, HashMap::default()))
                .collect(),
        }
    }

    /// Returns the key's slot to read or write, after applying any failover that is due by `now`.
    #[inline]
    pub fn slot(&mut self, shards: &Shards, key: KeyId, now: Micros) -> &mut Slot<State> {
        if !self.failovers.is_empty() {
            self.replicate(shards, key, now);
        }
        &mut self.slots[key as usize]
    }

    fn replicate(&mut self, shards: &Shards, key: KeyId, now: Micros) {
        self.failovers.retain_mut(|(outage, replica)| {
            let has_happened = shards.stretch(outage).start <= now;
            if has_happened {
                replica
                    .drain()
                    .for_each(|(key, state)| self.slots[key as usize].state = state);
            }
            !has_happened
        });
        for (outage, replica) in &mut self.failovers {
            if now + outage.lose.unwrap_or_default().0 >= shards.stretch(outage).start
                && outage.hits(shards.of(key))
            {
                replica
                    .entry(key)
                    .or_insert_with(|| self.slots[key as usize].state.clone());
            }
        }
    }
}
