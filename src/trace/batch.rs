use super::keys::hash_key;
use crate::model::Micros;

pub const MAX_KEY_BYTES: usize = 16 * 1024;

/// A few thousand requests on their way into a trace. Any thread can fill one; keys are hashed here so
/// that the one thread that interns them does not have to.
#[derive(Default)]
pub struct Batch {
    pub(super) times: Vec<Micros>,
    /// Empty while every cost is 1.
    pub(super) costs: Vec<u64>,
    pub(super) hashes: Vec<u64>,
    key_ends: Vec<u32>,
    key_bytes: Vec<u8>,
}

impl Batch {
    #[inline]
    pub fn push(&mut self, time: Micros, key: &[u8], cost: u64) {
        if cost != 1 || !self.costs.is_empty() {
            self.costs.resize(self.times.len(), 1);
            self.costs.push(cost);
        }
        self.times.push(time);
        self.hashes.push(hash_key(key));
        self.key_bytes.extend_from_slice(key);
        self.key_ends.push(self.key_bytes.len() as u32);
    }

    #[inline]
    pub(super) fn key(&self, index: usize) -> &[u8] {
        let start = index.checked_sub(1).map_or(0, |before| self.key_ends[before]);
        &self.key_bytes[start as usize..self.key_ends[index] as usize]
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
