//! A store's slots, and the writes to them that a failover loses.

use foldhash::HashMap;

use crate::fleet::config::Outage;
use crate::fleet::shards::Shards;
use crate::fleet::world::World;
use crate::model::Micros;
use crate::policy::{Account, Claim, RuleId, Tables};
use crate::replay::{Slot, Slots};
use crate::trace::KeyId;

/// A standby replica's old copy of each account that has been used since the replica fell behind.
type Standby<'a> = HashMap<(RuleId, KeyId), (Claim<'a>, Account)>;

pub(super) struct CentralStore<'a> {
    pub slots: Tables<Slot>,
    /// The failovers still to come, each with what it will restore.
    failovers: Vec<(&'a Outage, Standby<'a>)>,
}

impl<'a> CentralStore<'a> {
    pub fn new(world: &World<'a>) -> Self {
        let failovers = world
            .fleet
            .outages
            .iter()
            .filter(|outage| outage.lose.is_some());
        Self {
            slots: world.new_tables(),
            failovers: failovers
                .map(|outage| (outage, Standby::default()))
                .collect(),
        }
    }

    /// Applies any failover that is due by `now`. Call it before the claims' accounts are read or
    /// written. Those accounts are on the shard of `shard_key`.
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
                .filter(|_| lags && outage.hits(shards.of(shard_key, now)))
            {
                let held = replica.entry((claim.rule, claim.key));
                held.or_insert_with(|| (*claim, self.slots.slot(claim).account.clone()));
            }
        }
    }
}
