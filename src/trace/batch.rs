use super::Name;
use crate::model::Micros;

pub const MAX_KEY_BYTES: usize = 16 * 1024;

/// A few thousand requests that are waiting to be added to a trace. Any thread can fill a batch.
/// Its keys are hashed here, to take that work off the one thread that interns them.
#[derive(Default)]
pub struct Batch {
    pub(super) times: Vec<Micros>,
    /// This stays empty as long as every cost is 1.
    pub(super) costs: Vec<u64>,
    pub(super) hashes: Vec<u64>,
    key_ends: Vec<u32>,
    key_bytes: Vec<u8>,
}

impl Batch {
    #[inline(always)]
    pub fn push(&mut self, time: Micros, key: Name, cost: u64) {
        if cost != 1 || !self.costs.is_empty() {
            self.costs.resize(self.times.len(), 1);
            self.costs.push(cost);
        }
        self.times.push(time);
        key.append_to(&mut self.key_bytes);
        self.key_ends.push(self.key_bytes.len() as u32);
    }

    /// Hashes the keys. Call this once, after the last `push` and before the batch is appended.
    pub fn hash_keys(&mut self) {
        let mut hashes = std::mem::take(&mut self.hashes);
        hashes.extend((0..self.len()).map(|index| self.key(index).hash()));
        self.hashes = hashes;
    }

    #[inline(always)]
    pub(super) fn key(&self, index: usize) -> Name<'_> {
        let start = self
            .key_ends
            .get(index.wrapping_sub(1))
            .copied()
            .unwrap_or(0);
        Name::within(
            &self.key_bytes,
            start as usize..self.key_ends[index] as usize,
        )
    }

    pub fn len(&self) -> usize {
        self.times.len()
    }

    pub fn clear(&mut self) {
        self.times.clear();
        self.costs.clear();
        self.hashes.clear();
        self.key_ends.clear();
        self.key_bytes.clear();
    }
}
