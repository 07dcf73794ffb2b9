//! The settings that change the number of shards during a run.

use serde::Deserialize;

use super::Fleet;
use super::check::MAX_SHARDS;
use super::when::When;
use crate::fleet::sharding::{Directory, Sharding};
use crate::fleet::sharing::StoreSetting;
use crate::model::{Micros, Result, bad_input};

/// Memcached's clients give each server this many points on their ring, which is called ketama.
const DEFAULT_VIRTUAL_NODES: usize = 160;
const MAX_VIRTUAL_NODES: usize = 1000;
const MAX_RESHARDS: usize = 10;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reshard {
    pub at: When,
    /// The number of shards from then on.
    pub shards: usize,
}

impl Fleet {
    /// The number of shards at the start, and after each change.
    pub fn shard_counts(&self) -> impl Iterator<Item = usize> {
        let later = self.reshards.iter().map(|reshard| reshard.shards);
        [self.shard_count()].into_iter().chain(later)
    }

    pub fn most_shards(&self) -> usize {
        self.shard_counts().fold(1, usize::max)
    }

    /// Whether some keys move without their state. Redis migrates a slot's keys along with it.
    pub fn leaves_state_behind(&self) -> bool {
        !self.reshards.is_empty() && self.sharding != Sharding::Slots
    }

    pub(in crate::fleet) fn first_directory(&self) -> Directory {
        let virtual_nodes = self.virtual_nodes.unwrap_or(DEFAULT_VIRTUAL_NODES);
        Directory::new(self.sharding, self.shard_count(), virtual_nodes)
    }

    pub(super) fn check_sharding(&self) -> Result<()> {
        let changes = !self.reshards.is_empty();
        let is_in_order = |[earlier, later]: &[Reshard; 2]| {
            earlier.at.is_dated() == later.at.is_dated()
                && earlier.at.time(Micros::ZERO) < later.at.time(Micros::ZERO)
        };
        let problem = if self.virtual_nodes.is_some() && self.sharding != Sharding::Ring {
            "only a ring has `virtual_nodes`: set sharding = \"ring\", or drop `virtual_nodes`"
        } else if self
            .virtual_nodes
            .is_some_and(|nodes| !(1..=MAX_VIRTUAL_NODES).contains(&nodes))
        {
            "`virtual_nodes` must be from 1 to 1,000"
        } else if self.reshards.len() > MAX_RESHARDS {
            "`reshard` can have up to 10 entries: use fewer"
        } else if self
            .shard_counts()
            .any(|shards| !(1..=MAX_SHARDS).contains(&shards))
        {
            "a `reshard` must leave from 1 to 1,000 shards"
        } else if !self.reshards.array_windows().all(is_in_order) {
            "each `reshard` must come after the one before: write them in order, and all as dates \
             or all as durations"
        } else if changes && !self.store.takes(StoreSetting::Reshard) {
            "`reshard` needs the shared store: use that store, or set reshard = []"
        } else if changes && self.has_a_failover() {
            "`reshard` cannot go with an outage that has `lose`: drop one of them"
        } else {
            return Ok(());
        };
        Err(bad_input!("{problem}"))
    }
}
