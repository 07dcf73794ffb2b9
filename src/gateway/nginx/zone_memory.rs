//! How many keys fit in a `limit_req` zone. nginx cuts the zone into pages, and each page into slots
//! whose size is a power of two.

use crate::policy::Room;

const PAGE: u64 = 4096;
/// What the allocator keeps about itself, and about each page.
const HEADER: u64 = 704;
const PAGE_HEADER: u64 = 24;
/// What is kept beside each key.
const NODE: u64 = 80;

fn slot_for(key_length: usize) -> u64 {
    let size = NODE + key_length as u64;
    if size <= PAGE / 2 {
        size.next_power_of_two()
    } else {
        size.next_multiple_of(PAGE)
    }
}

/// The zone's name takes a page, and the root of its tree takes a slot.
pub fn room_in(size: u64) -> Room {
    let pages = size.saturating_sub(HEADER) / (PAGE + PAGE_HEADER);
    Room {
        bytes: (pages.saturating_sub(1) * PAGE).saturating_sub(slot_for(0)),
        bytes_for_a_key: slot_for,
    }
}
