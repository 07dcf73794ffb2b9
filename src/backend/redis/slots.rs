//! Redis Cluster's rule for placing a key, which the fleet's model shares.

use percent_encoding::{AsciiSet, CONTROLS, percent_encode};

pub const SLOTS: usize = 16384;

/// A user's key as it stands between the braces of a Redis key. With its own braces escaped, the
/// whole of it decides the slot and no part of it can steer that.
pub fn hash_tag(key: &[u8]) -> String {
    const ESCAPED: &AsciiSet = &CONTROLS.add(b'{').add(b'}').add(b'%').add(b' ');
    percent_encode(key, ESCAPED).to_string()
}

pub fn slot_of(key: &[u8]) -> usize {
    usize::from(crc16::State::<crc16::XMODEM>::calculate(
        hash_tag(key).as_bytes(),
    )) % SLOTS
}

/// Slots are dealt in equal, unbroken ranges.
pub fn shard_of_slot(slot: usize, shards: usize) -> usize {
    slot * shards / SLOTS
}
