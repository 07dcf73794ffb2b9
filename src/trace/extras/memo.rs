//! Remembers what the routers made of a request, since most requests are much like an earlier one.

use super::Mark;
use crate::trace::{KeyTable, MAX_KEY_BYTES};

/// A memo starts afresh when it holds about this much. Each thread that reads has one.
const MOST_BYTES: usize = 4 << 20;
/// How many of the latest results a new one is compared with.
const RESULTS_COMPARED: usize = 16;

/// What the routers add to a request's extras. A key that is the client's own is left out.
#[derive(Default, PartialEq)]
pub(super) struct Routed {
    pub marks: Vec<Mark>,
    pub keys: Vec<(usize, Vec<u8>)>,
}

#[derive(Default)]
pub(super) struct Memo {
    likenesses: KeyTable,
    /// For each likeness, the place of its result. Many requests differ, but few results do.
    places: Vec<u32>,
    results: Vec<Routed>,
    bytes: usize,
}

impl Memo {
    #[inline]
    pub fn recall(&self, likeness: &[u8]) -> Option<&Routed> {
        let place = self.places[self.likenesses.find(likeness)? as usize];
        Some(&self.results[place as usize])
    }

    /// The likeness must be a new one.
    pub fn remember(&mut self, likeness: &[u8], routed: Routed) {
        if likeness.len() > MAX_KEY_BYTES {
            return;
        }
        if self.bytes > MOST_BYTES {
            *self = Self::default();
        }
        let mut latest = (0..self.results.len()).rev().take(RESULTS_COMPARED);
        let known = latest.find(|&place| self.results[place] == routed);
        self.places.push(known.unwrap_or(self.results.len()) as u32);
        self.likenesses.intern(likeness);
        self.bytes += likeness.len() + 40;
        if known.is_none() {
            self.bytes += routed.keys.iter().map(|(_, key)| key.len()).sum::<usize>() + 160;
            self.results.push(routed);
        }
    }
}
