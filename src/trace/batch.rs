use super::Name;
use super::extras::PendingExtras;
use crate::model::Micros;

pub const MAX_KEY_BYTES: usize = 16 * 1024;

/// A few thousand requests that are waiting to be added to a trace. Any thread can fill a batch.
#[derive(Default)]
pub struct Batch {
    pub(super) times: Vec<Micros>,
    /// The times as a log wrote them. The list stays empty unless `times` differ from the logged
    /// times.
    pub logged_times: Vec<Micros>,
    /// This stays empty as long as every cost is 1.
    pub(super) costs: Vec<u64>,
    pub(super) keys: Names,
    pub extras: PendingExtras,
}

impl Batch {
    #[inline(always)]
    pub fn push(&mut self, time: Micros, key: Name, cost: u64) {
        if cost != 1 || !self.costs.is_empty() {
            self.costs.resize(self.times.len(), 1);
            self.costs.push(cost);
        }
        self.times.push(time);
        self.keys.push(key);
    }

    /// Hashes the keys, to take that work off the one thread that interns them. Call this once,
    /// after the last `push` and before the batch is appended.
    pub fn hash_keys(&mut self) {
        self.keys.hash();
        self.extras.hash_keys();
    }

    /// The times that a clock gave, before any duration was taken off.
    pub fn clock_readings(&self) -> &[Micros] {
        if self.logged_times.is_empty() {
            &self.times
        } else {
            &self.logged_times
        }
    }

    pub fn len(&self) -> usize {
        self.times.len()
    }

    pub fn clear(&mut self) {
        self.times.clear();
        self.logged_times.clear();
        self.costs.clear();
        self.keys.clear();
        self.extras.clear();
    }
}

/// Names that are waiting to be interned.
#[derive(Default)]
pub struct Names {
    pub hashes: Vec<u64>,
    ends: Vec<u32>,
    bytes: Vec<u8>,
}

impl Names {
    #[inline(always)]
    pub fn push(&mut self, name: Name) {
        name.append_to(&mut self.bytes);
        self.ends.push(self.bytes.len() as u32);
    }

    pub fn hash(&mut self) {
        let mut hashes = std::mem::take(&mut self.hashes);
        hashes.extend((0..self.ends.len()).map(|index| self.get(index).hash()));
        self.hashes = hashes;
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Name<'_> {
        let start = self.ends.get(index.wrapping_sub(1)).copied().unwrap_or(0);
        Name::within(&self.bytes, start as usize..self.ends[index] as usize)
    }

    pub fn clear(&mut self) {
        self.hashes.clear();
        self.ends.clear();
        self.bytes.clear();
    }
}
