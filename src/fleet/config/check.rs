//! Refuses settings that are out of range, or that cannot go together.

use super::{BucketClock, Fleet, Placement, Retry, TimeSource};
use crate::algorithm::Algorithm;
use crate::fleet::sharing::{Sharing, StoreSetting};
use crate::model::text::quoted;
use crate::model::time::DAY;
use crate::model::{Micros, Result, Span, bad_input};

const MAX_GATEWAYS: usize = 10_000;
pub(super) const MAX_SHARDS: usize = 1000;

impl Fleet {
    pub fn check(&self, algorithms: &[Algorithm]) -> Result<()> {
        self.check_sizes()?;
        self.check_sharding()?;
        self.check_outages()?;
        self.retry.as_ref().map_or(Ok(()), Retry::check)?;
        let store = self.store;
        let has_a_hop = self.hop.0 > Micros::ZERO;
        let has_a_naive_clock = self.token_bucket_clock == BucketClock::Naive;
        let clash = if store.takes(StoreSetting::SyncInterval)
            && self.sync_interval == Some(Span(Micros::ZERO))
        {
            "`sync_interval` must be longer than 0; for no lag at all, use the shared store".into()
        } else if self.replica_lag.is_some() && !store.takes(StoreSetting::ReplicaLag) {
            format!(
                "the {store} store has no replica to lag: use {}, or drop `replica_lag`",
                Sharing::all_that_take(StoreSetting::ReplicaLag)
            )
        } else if store.is_waited_for()
            && !store.can_fail()
            && (self.timeout.is_some() || !self.outages.is_empty() || has_a_hop)
        {
            format!(
                "the {store} store takes no `timeout`, `outage` or `hop`: drop them, or use {}",
                Sharing::all_that(|other| other.is_waited_for() && other.can_fail())
            )
        } else if self.placement == Placement::Service && !store.is_waited_for() {
            format!(
                "a limiter service cannot go with the {store} store: use {}",
                Sharing::all_that(Sharing::is_waited_for)
            )
        } else if self.clock == TimeSource::Store && !store.is_waited_for() {
            format!(
                "clock = \"store\" cannot go with the {store} store, which decides at the gateway"
            )
        } else if has_a_hop && self.placement != Placement::Service {
            "`hop` is the round trip to a limiter service: set placement = \"service\", or drop \
             `hop`"
                .into()
        } else if has_a_naive_clock && !algorithms.contains(&Algorithm::TokenBucket) {
            "the naive clock is an option of token-bucket, which is not among the algorithms".into()
        } else if has_a_naive_clock && !store.takes(StoreSetting::NaiveClock) {
            format!(
                "the naive clock cannot go with the {store} store: use {}",
                Sharing::all_that_take(StoreSetting::NaiveClock)
            )
        } else {
            return Ok(());
        };
        Err(bad_input!("{clash}"))
    }

    fn check_sizes(&self) -> Result<()> {
        let gateways = self.gateway_count();
        if !(1..=MAX_GATEWAYS).contains(&gateways) {
            return Err(bad_input!(
                "gateways must be from 1 to 10,000, not {gateways}"
            ));
        }
        if let Some(empty) = self
            .regions
            .iter()
            .find(|region| !(1..=MAX_GATEWAYS).contains(&region.gateways))
        {
            return Err(bad_input!(
                "region {} must have from 1 to 10,000 gateways",
                quoted(&empty.name)
            ));
        }
        let in_regions: usize = self.regions.iter().map(|region| region.gateways).sum();
        if in_regions > 0 && in_regions != gateways {
            return Err(bad_input!(
                "the regions have {in_regions} gateways, not {gateways}: set the number in \
                 the regions only"
            ));
        }
        if !(1..=MAX_SHARDS).contains(&self.shard_count()) {
            return Err(bad_input!(
                "shards must be from 1 to 1,000, not {}",
                self.shard_count()
            ));
        }
        if self.skew.0.len() > gateways {
            return Err(bad_input!(
                "`skew` lists {} clocks for {gateways} gateways",
                self.skew.0.len()
            ));
        }
        let waits = [self.latency, Some(self.hop), self.timeout, self.replica_lag];
        let waits = waits
            .into_iter()
            .chain(self.regions.iter().map(|region| region.latency))
            .chain(self.outages.iter().map(|outage| outage.slow));
        let skews = self.skew.0.iter().map(|skew| Micros(skew.0.unsigned_abs()));
        if waits
            .flatten()
            .map(|wait| wait.0)
            .chain(skews)
            .any(|size| size > DAY)
        {
            return Err(bad_input!(
                "a latency, hop, timeout, lag, slowness or skew is at most 1d"
            ));
        }
        Ok(())
    }
}
