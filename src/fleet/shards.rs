//! The store's shards: which keys each one holds, how busy it is, and when it is down.

use super::config::{Fleet, Outage};
use super::sharding::Directory;
use crate::backend::ShardLoad;
use crate::model::Micros;
use crate::trace::{KeyId, KeyTable};

/// Where the keys are during one period in which the number of shards does not change.
struct Layout {
    from: Micros,
    of_key: Vec<u16>,
    /// Each shard's server. A shard that is removed and added again is a new server, and empty.
    servers: Vec<u16>,
}

pub(super) struct Shards<'a> {
    layouts: Vec<Layout>,
    /// Each shard's calls over the whole run, and the keys that it holds at the end.
    pub load: Vec<ShardLoad>,
    /// The keys whose shard changes at least once.
    pub keys_moved: u64,
    outages: &'a [Outage],
    /// The time that outages count from.
    origin: Micros,
}

impl<'a> Shards<'a> {
    pub fn new(fleet: &'a Fleet, names: &KeyTable, origin: Micros) -> Self {
        let layouts = lay_out(fleet, names, origin);
        let mut load = vec![ShardLoad::default(); fleet.most_shards()];
        let mut keys_moved = 0;
        // The empty name stands for the requests that lack the key.
        for key in (0..names.len()).filter(|&key| !names.name(key as KeyId).is_empty()) {
            let last = layouts[layouts.len() - 1].of_key[key];
            load[usize::from(last)].keys += 1;
            keys_moved += u64::from(layouts.iter().any(|layout| layout.of_key[key] != last));
        }
        Self {
            layouts,
            load,
            keys_moved,
            outages: &fleet.outages,
            origin,
        }
    }

    #[inline]
    fn layout(&self, time: Micros) -> &Layout {
        let latest = self.layouts[1..].iter().rfind(|layout| layout.from <= time);
        latest.unwrap_or(&self.layouts[0])
    }

    #[inline]
    pub fn of(&self, key: KeyId, time: Micros) -> usize {
        self.layout(time).of_key[key as usize].into()
    }

    pub fn server_of(&self, key: KeyId, time: Micros) -> u16 {
        self.layout(time).servers[self.of(key, time)]
    }

    /// The times at which the number of shards changes.
    pub fn changes(&self) -> Vec<Micros> {
        self.layouts[1..].iter().map(|layout| layout.from).collect()
    }

    #[inline]
    pub fn count_call(&mut self, key: KeyId, time: Micros) {
        let shard = self.of(key, time);
        self.load[shard].calls += 1;
    }

    #[inline]
    pub fn outage(&self, key: KeyId, time: Micros) -> Option<&'a Outage> {
        self.outages
            .iter()
            .find(|outage| self.stretch(outage).contains(&time) && outage.hits(self.of(key, time)))
    }

    /// Returns the outage if the key's shard gives no answer at all at this time.
    pub fn downtime(&self, key: KeyId, time: Micros) -> Option<&'a Outage> {
        self.outage(key, time)
            .filter(|outage| outage.slow.is_none())
    }

    pub fn stretch(&self, outage: &Outage) -> std::ops::Range<Micros> {
        outage.stretch(self.origin)
    }
}

fn lay_out(fleet: &Fleet, names: &KeyTable, origin: Micros) -> Vec<Layout> {
    let mut new_servers = 0..;
    let mut servers: Vec<u16> = Vec::new();
    let mut layout = |from, shards, directory: &Directory| {
        servers.truncate(shards);
        servers.extend(new_servers.by_ref().take(shards - servers.len()));
        let shard_of = |key| match shards {
            1 => 0,
            _ => directory.shard_of(names.name(key)),
        };
        Layout {
            from,
            of_key: (0..names.len() as KeyId).map(shard_of).collect(),
            servers: servers.clone(),
        }
    };
    let mut directory = fleet.first_directory();
    let mut layouts = vec![layout(Micros::ZERO, fleet.shard_count(), &directory)];
    for reshard in &fleet.reshards {
        directory = directory.resized(reshard.shards);
        layouts.push(layout(reshard.at.time(origin), reshard.shards, &directory));
    }
    layouts
}
