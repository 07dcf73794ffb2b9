//! The periods in which the store is down or slow.

use std::ops::Range;

use serde::Deserialize;

use super::Fleet;
use super::when::When;
use crate::fleet::sharing::{Sharing, StoreSetting};
use crate::model::{Micros, Result, Span, bad_input};

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Outage {
    from: When,
    until: When,
    /// The shard that fails, counted from 1. Without this setting, all shards fail.
    pub shard: Option<usize>,
    /// If set, the store still answers, but this much later than usual.
    pub slow: Option<Span>,
    /// If set, a replica takes over that lacks the writes made in this span before the outage.
    pub lose: Option<Span>,
}

impl Outage {
    /// Returns when the outage starts and ends. `origin` is the time that offsets count from.
    pub fn stretch(&self, origin: Micros) -> Range<Micros> {
        self.from.time(origin)..self.until.time(origin)
    }

    pub fn hits(&self, shard: usize) -> bool {
        self.shard.is_none_or(|only| only == shard + 1)
    }

    /// The stretch, together with the span before it whose writes a failover loses.
    fn stretch_with_losses(&self) -> Range<Micros> {
        let Range { start, end } = self.stretch(Micros::ZERO);
        start.saturating_sub(self.lose.unwrap_or_default().0)..end
    }

    fn overlaps(&self, other: &Self) -> bool {
        let own = self.stretch_with_losses();
        let others = other.stretch_with_losses();
        let shares_a_shard = other.shard.is_none_or(|shard| self.hits(shard - 1));
        shares_a_shard && others.start < own.end && own.start < others.end
    }
}

impl Fleet {
    pub(super) fn has_a_failover(&self) -> bool {
        self.outages.iter().any(|outage| outage.lose.is_some())
    }

    pub(super) fn check_outages(&self) -> Result<()> {
        let mut ends = self
            .outages
            .iter()
            .flat_map(|outage| [outage.from, outage.until]);
        if ends.clone().any(When::is_dated) && !ends.all(When::is_dated) {
            return Err(bad_input!(
                "the outages mix dates and durations: write them all one way"
            ));
        }
        for (index, outage) in self.outages.iter().enumerate() {
            let Range { start, end } = outage.stretch(Micros::ZERO);
            let store = self.store;
            let shards = self.most_shards();
            let problem = if store.counts_alone() {
                format!(
                    "the {store} store has nothing that can fail: use {}, or set outage = []",
                    Sharing::all_that(Sharing::can_fail)
                )
            } else if start > end || (start == end && outage.lose.is_none()) {
                "`until` must be after `from`".into()
            } else if outage
                .shard
                .is_some_and(|shard| !(1..=shards).contains(&shard))
            {
                format!("`shard` must be from 1 to {shards}, the number of shards")
            } else if outage.lose.is_some() && outage.slow.is_some() {
                "`lose` is a failover, and cannot go with `slow`: drop one of them".into()
            } else if outage.lose.is_some() && !store.takes(StoreSetting::Failover) {
                format!(
                    "`lose` is a failover, which the {store} store does not have: use {}",
                    Sharing::all_that_take(StoreSetting::Failover)
                )
            } else if self.outages[..index]
                .iter()
                .any(|earlier| outage.overlaps(earlier))
            {
                "it overlaps an earlier outage of the same shard: join the two".into()
            } else {
                continue;
            };
            return Err(bad_input!("outage {}: {problem}", index + 1));
        }
        Ok(())
    }
}
