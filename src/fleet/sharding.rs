//! Three ways to say which shard holds a key. They differ in how many keys move when a shard is
//! added: from 4 shards to 5, modulo moves 4 keys in 5, and the other two move only the new
//! shard's 1 in 5.

use crate::backend::redis::{SLOTS, shard_of_slot, slot_of};
use crate::model::parse::word_enum;
use crate::model::random::{scramble, stable_hash};

word_enum! {
    #[derive(Default)]
    pub enum Sharding {
        #[default]
        Slots = "slots",
        Modulo = "modulo",
        Ring = "ring",
    }
}

/// Finds a key's shard. Shards are numbered from 0.
pub(super) enum Directory {
    /// The shard is the remainder of the key's hash, divided by the number of shards.
    Modulo { shards: usize },
    /// Each shard has points on a circle of hashes, and a key goes to the next point after its own
    /// hash. More points for each shard even out the arcs between them.
    Ring {
        points: Vec<(u64, u16)>,
        virtual_nodes: usize,
    },
    /// A key is always in the same slot, and a table says which shard owns each slot.
    Slots { owners: Vec<u16> },
}

impl Directory {
    pub fn new(sharding: Sharding, shards: usize, virtual_nodes: usize) -> Self {
        match sharding {
            Sharding::Modulo => Self::Modulo { shards },
            Sharding::Ring => Self::ring(shards, virtual_nodes),
            Sharding::Slots => Self::Slots {
                owners: (0..SLOTS)
                    .map(|slot| shard_of_slot(slot, shards) as u16)
                    .collect(),
            },
        }
    }

    /// A shard's points depend on its own number alone, so they stay when other shards come or go.
    fn ring(shards: usize, virtual_nodes: usize) -> Self {
        let mut points = Vec::new();
        for shard in 0..shards as u16 {
            let name = stable_hash(format!("shard {shard}").as_bytes());
            points.extend((0..virtual_nodes as u64).map(|node| (scramble(name, node), shard)));
        }
        points.sort_unstable();
        Self::Ring {
            points,
            virtual_nodes,
        }
    }

    /// The directory after shards are added, or the highest-numbered ones removed.
    pub fn resized(self, shards: usize) -> Self {
        match self {
            Self::Modulo { .. } => Self::Modulo { shards },
            Self::Ring { virtual_nodes, .. } => Self::ring(shards, virtual_nodes),
            Self::Slots { owners } => Self::Slots {
                owners: rebalanced(owners, shards),
            },
        }
    }

    pub fn shard_of(&self, key: &[u8]) -> u16 {
        match self {
            Self::Modulo { shards } => (stable_hash(key) % *shards as u64) as u16,
            Self::Ring { points, .. } => {
                let hash = stable_hash(key);
                let next = points.partition_point(|&(point, _)| point < hash);
                points[next % points.len()].1
            }
            Self::Slots { owners } => owners[slot_of(key)],
        }
    }
}

/// Gives each shard an even share of the slots. A shard keeps its own up to that share, so few
/// move.
fn rebalanced(mut owners: Vec<u16>, shards: usize) -> Vec<u16> {
    let share = |shard| SLOTS / shards + usize::from(shard < SLOTS % shards);
    let mut room: Vec<usize> = (0..shards).map(share).collect();
    let mut spare = Vec::new();
    for (slot, &owner) in owners.iter().enumerate() {
        match room.get_mut(usize::from(owner)) {
            Some(left) if *left > 0 => *left -= 1,
            _ => spare.push(slot),
        }
    }
    let takers = (0..)
        .zip(room)
        .flat_map(|(shard, left)| std::iter::repeat_n(shard, left));
    for (slot, taker) in spare.into_iter().zip(takers) {
        owners[slot] = taker;
    }
    owners
}
