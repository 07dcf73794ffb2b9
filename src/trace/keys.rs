//! Key names to small numbers, in order of first appearance.
//!
//! With a million keys a lookup is two cache misses, and little else matters. The table is written here
//! so that a batch can start all its misses at once and wait for them together.

use super::{Batch, Name};

pub type KeyId = u32;

const OFFSET_BITS: u32 = 40;
const OFFSET_MASK: u64 = (1 << OFFSET_BITS) - 1;
/// A record is the id in 4 bytes, the length in 2, then the name.
const HEADER: usize = 6;
/// Above this many keys the table outgrows the caches, and touching ahead pays.
const CACHED_KEYS: usize = 8192;

#[derive(Clone)]
pub struct KeyTable {
    /// The top of a key's hash above the offset of its record; 0 if free.
    slots: Vec<u64>,
    records: Vec<u8>,
    offsets: Vec<u64>,
}

impl Default for KeyTable {
    fn default() -> Self {
        // An unused first record keeps offset 0 free to mean an empty slot.
        Self { slots: vec![0; 16], records: vec![0; HEADER], offsets: Vec::new() }
    }
}

impl KeyTable {
    pub fn len(&self) -> usize {
        self.offsets.len()
    }

    pub fn name(&self, key: KeyId) -> &[u8] {
        self.record(self.offsets[key as usize]).1.bytes()
    }

    pub fn find(&self, name: &[u8]) -> Option<KeyId> {
        self.probe(Name::alone(name), Name::alone(name).hash()).ok()
    }

    pub fn intern(&mut self, name: &[u8]) -> KeyId {
        self.intern_hashed(Name::alone(name), Name::alone(name).hash())
    }

    pub(super) fn name_bytes(&self) -> u64 {
        self.records.len() as u64
    }

    pub(super) fn intern_batch(&mut self, batch: &Batch, ids: &mut Vec<KeyId>) {
        const STRIDE: usize = 128;
        for (stride, hashes) in batch.hashes.chunks(STRIDE).enumerate() {
            if self.len() > CACHED_KEYS {
                let mut slots = [0; STRIDE];
                for (slot, &hash) in slots.iter_mut().zip(hashes) {
                    *slot = self.slots[hash as usize & (self.slots.len() - 1)];
                }
                let first_bytes = slots.iter().map(|slot| self.records[(slot & OFFSET_MASK) as usize]);
                std::hint::black_box(first_bytes.fold(0, u8::wrapping_add));
            }
            let rows = stride * STRIDE..;
            ids.extend(hashes.iter().zip(rows).map(|(&hash, row)| self.intern_hashed(batch.key(row), hash)));
        }
    }

    #[inline(always)]
    fn record(&self, offset: u64) -> (KeyId, Name<'_>) {
        let (header, rest) = self.records[offset as usize..].split_at(HEADER);
        let length = u16::from_le_bytes([header[4], header[5]]);
        (
            KeyId::from_le_bytes([header[0], header[1], header[2], header[3]]),
            Name::within(rest, 0..length.into()),
        )
    }

    /// The key's id, or else the free slot where it belongs.
    #[inline(always)]
    fn probe(&self, name: Name, hash: u64) -> Result<KeyId, usize> {
        let mask = self.slots.len() - 1;
        let mut index = hash as usize & mask;
        loop {
            let slot = self.slots[index];
            if slot == 0 {
                return Err(index);
            }
            if (slot ^ hash) >> OFFSET_BITS == 0 {
                let (id, stored) = self.record(slot & OFFSET_MASK);
                if stored.equals(name) {
                    return Ok(id);
                }
            }
            index = (index + 1) & mask;
        }
    }

    #[inline(always)]
    fn intern_hashed(&mut self, name: Name, hash: u64) -> KeyId {
        self.probe(name, hash).unwrap_or_else(|free| self.insert(name.bytes(), hash, free))
    }

    #[inline(never)]
    fn insert(&mut self, name: &[u8], hash: u64, free: usize) -> KeyId {
        let (id, offset) = (self.len() as KeyId, self.records.len() as u64);
        self.slots[free] = hash & !OFFSET_MASK | offset;
        self.offsets.push(offset);
        self.records.extend_from_slice(&id.to_le_bytes());
        self.records.extend_from_slice(&(name.len() as u16).to_le_bytes());
        self.records.extend_from_slice(name);
        if self.len() * 2 > self.slots.len() {
            self.grow();
        }
        id
    }

    fn grow(&mut self) {
        let mut slots = vec![0; self.slots.len() * 2];
        let mask = slots.len() - 1;
        for &offset in &self.offsets {
            let hash = self.record(offset).1.hash();
            let mut index = hash as usize & mask;
            while slots[index] != 0 {
                index = (index + 1) & mask;
            }
            slots[index] = hash & !OFFSET_MASK | offset;
        }
        self.slots = slots;
    }
}
