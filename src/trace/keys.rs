//! Interns keys: each name gets a small number, in order of first appearance.
//!
//! With a million keys, a lookup's time goes almost wholly to two cache misses. This table is
//! custom so that a batch can prefetch the memory for later keys while it works on earlier ones.

use super::Name;
use super::batch::Names;
use crate::model::prefetch;

pub type KeyId = u32;

const OFFSET_BITS: u32 = 40;
const OFFSET_MASK: u64 = (1 << OFFSET_BITS) - 1;
/// The size of a record's header: 4 bytes for the key's id, and 2 for the length of its name. The
/// name follows the header.
const HEADER: usize = 6;
/// Above this many keys the table outgrows the caches, and fetching ahead pays.
const CACHED_KEYS: usize = 8192;

#[derive(Clone)]
pub struct KeyTable {
    /// Each slot holds the top bits of a key's hash, and the offset of its record in the low
    /// `OFFSET_BITS` bits. A free slot is 0.
    slots: Vec<u64>,
    records: Vec<u8>,
    offsets: Vec<u64>,
}

impl Default for KeyTable {
    fn default() -> Self {
        // An unused first record keeps offset 0 free to mean an empty slot.
        Self {
            slots: vec![0; 16],
            records: vec![0; HEADER],
            offsets: Vec::new(),
        }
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

    #[inline]
    pub fn intern(&mut self, name: &[u8]) -> KeyId {
        let name = Name::alone(name);
        self.intern_hashed(name, name.hash())
    }

    /// Forgets every name, but keeps the memory.
    pub(super) fn clear(&mut self) {
        self.slots.fill(0);
        self.records.truncate(HEADER);
        self.offsets.clear();
    }

    /// Returns a table without the names in `left_out`, and a list that maps each old id to its new
    /// id.
    pub(super) fn without(&self, left_out: &[Vec<u8>]) -> (Self, Vec<Option<KeyId>>) {
        let left_out: Vec<KeyId> = left_out.iter().filter_map(|name| self.find(name)).collect();
        let mut others = Self::default();
        let new_id = |key| (!left_out.contains(&key)).then(|| others.intern(self.name(key)));
        let new_ids = (0..self.len() as KeyId).map(new_id).collect();
        (others, new_ids)
    }

    pub(super) fn name_bytes(&self) -> u64 {
        self.records.len() as u64
    }

    pub(super) fn intern_all(&mut self, names: &Names, ids: &mut Vec<KeyId>) {
        const AHEAD: usize = 12;
        let hashes = &names.hashes[..];
        ids.extend(hashes.iter().enumerate().map(|(row, &hash)| {
            if let Some(&later) = hashes
                .get(row + 2 * AHEAD)
                .filter(|_| self.len() > CACHED_KEYS)
            {
                let slot_of = |hash: u64| &self.slots[hash as usize & (self.slots.len() - 1)];
                prefetch(slot_of(later));
                let offset = (slot_of(hashes[row + AHEAD]) & OFFSET_MASK) as usize;
                // A record may lie across two cache lines.
                [offset, offset + 24]
                    .iter()
                    .filter_map(|&at| self.records.get(at))
                    .for_each(prefetch);
            }
            self.intern_hashed(names.get(row), hash)
        }));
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

    /// Returns the key's id, or else the index of the free slot where it belongs.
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
        self.probe(name, hash)
            .unwrap_or_else(|free| self.insert(name.bytes(), hash, free))
    }

    #[inline(never)]
    fn insert(&mut self, name: &[u8], hash: u64, free: usize) -> KeyId {
        let id = self.len() as KeyId;
        let offset = self.records.len() as u64;
        self.slots[free] = hash & !OFFSET_MASK | offset;
        self.offsets.push(offset);
        self.records.extend_from_slice(&id.to_le_bytes());
        self.records
            .extend_from_slice(&(name.len() as u16).to_le_bytes());
        self.records.extend_from_slice(name);
        // The table is kept at most a third full, since a key that a collision has moved from its
        // first slot is not prefetched.
        if self.len() * 3 > self.slots.len() {
            self.grow();
        }
        id
    }

    fn grow(&mut self) {
        let mut slots = vec![0; self.slots.len() * 2];
        let mask = slots.len() - 1;
        for offsets in self.offsets.chunks(64) {
            let mut hashes = [0; 64];
            for (hash, &offset) in hashes.iter_mut().zip(offsets) {
                *hash = self.record(offset).1.hash();
                prefetch(&slots[*hash as usize & mask]);
            }
            for (hash, offset) in hashes.into_iter().zip(offsets) {
                let mut index = hash as usize & mask;
                while slots[index] != 0 {
                    index = (index + 1) & mask;
                }
                slots[index] = hash & !OFFSET_MASK | offset;
            }
        }
        self.slots = slots;
    }
}
