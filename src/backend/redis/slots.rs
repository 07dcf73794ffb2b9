//! Redis Cluster's rule for placing a key, which the fleet's model shares.

use percent_encoding::{AsciiSet, CONTROLS, percent_encode};

pub const SLOTS: usize = 16384;

/// Escapes a user's key to stand between the braces of a Redis key. Its own braces are escaped, so
/// the whole key decides the slot.
pub fn hash_tag(key: &[u8]) -> String {
    const ESCAPED: &AsciiSet = &CONTROLS.add(b'{').add(b'}').add(b'%').add(b' ');
    percent_encode(key, ESCAPED).to_string()
}

pub fn slot_of(key: &[u8]) -> usize {
    usize::from(crc16::State::<crc16::XMODEM>::calculate(
        hash_tag(key).as_bytes(),
    )) % SLOTS
}

/// Gives each shard an equal, contiguous range of slots.
pub fn shard_of_slot(slot: usize, shards: usize) -> usize {
    slot * shards / SLOTS
}
