//! Remembers what the routers made of a request, since most requests are much like an earlier one.

use std::sync::{Arc, Mutex};

use foldhash::HashMap;

use super::Mark;
use crate::trace::Name;

/// The threads that read a log share the memo. With many locks, they seldom wait for each other.
const SHARDS: usize = 64;
/// A shard starts afresh when it holds about this much, so the memo stays under 16 MiB.
const MOST_BYTES_IN_A_SHARD: usize = 256 * 1024;
const BYTES_OF_AN_ENTRY: usize = 64;

/// What the routers add to a request's extras. A key that is the client's own is left out.
#[derive(Default, PartialEq)]
pub(super) struct Routed {
    pub marks: Vec<Mark>,
    pub keys: Vec<(usize, Vec<u8>)>,
}

#[derive(Default)]
struct Shard {
    by_likeness: HashMap<Box<[u8]>, Arc<Routed>>,
    /// Many requests differ, but few of their results do, so equal neighbours share one.
    newest: Arc<Routed>,
    bytes: usize,
}

pub(super) struct Memo(Vec<Mutex<Shard>>);

impl Default for Memo {
    fn default() -> Self {
        Self(
            std::iter::repeat_with(Mutex::default)
                .take(SHARDS)
                .collect(),
        )
    }
}

impl Memo {
    fn shard(&self, likeness: &[u8]) -> std::sync::MutexGuard<'_, Shard> {
        let index = Name::alone(likeness).hash() as usize % SHARDS;
        self.0[index].lock().expect("no reader thread panics")
    }

    /// Gives `with` what was remembered. Returns `None` if nothing was.
    pub fn recall<T>(&self, likeness: &[u8], with: impl FnOnce(&Routed) -> T) -> Option<T> {
        let shard = self.shard(likeness);
        shard.by_likeness.get(likeness).map(|routed| with(routed))
    }

    pub fn remember(&self, likeness: &[u8], routed: Routed) {
        let shard = &mut *self.shard(likeness);
        if shard.bytes > MOST_BYTES_IN_A_SHARD {
            shard.by_likeness.clear();
            shard.bytes = 0;
        }
        if *shard.newest != routed {
            let keys = routed.keys.iter().map(|(_, key)| key.len());
            shard.bytes += BYTES_OF_AN_ENTRY + keys.sum::<usize>();
            shard.newest = Arc::new(routed);
        }
        shard.bytes += BYTES_OF_AN_ENTRY + likeness.len();
        shard
            .by_likeness
            .insert(likeness.into(), Arc::clone(&shard.newest));
    }
}
