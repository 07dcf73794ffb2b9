//! Lists of throttled keys, which are those that had a request refused. There can be millions, so a
//! list may be kept partly on disk.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{self, BufRead, Read};
use std::ops::Range;
use std::sync::Arc;

use super::{Overflow, peak};
use crate::model::{Error, Micros, Result};
use crate::trace::{Grouped, disk_error};

/// How many keys from the top of a list are always kept in memory.
const KEYS_ON_TOP: usize = 100;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Throttled {
    pub key: Box<[u8]>,
    pub offered: u64,
    pub rejected: u64,
    /// The most cost that the key sent in one window, which is the limit that it would need.
    pub peak: u64,
    pub first_refusal: Micros,
}

impl Throttled {
    /// Estimates the entry's size, allowing for the key's allocation and a half-empty vector.
    fn bytes_in_memory(&self) -> usize {
        2 * size_of::<Self>() + self.key.len() + 16
    }

    fn write_to(&self, bytes: &mut Vec<u8>) {
        for number in [
            self.offered,
            self.rejected,
            self.peak,
            self.first_refusal.0,
            self.key.len() as u64,
        ] {
            bytes.extend(number.to_le_bytes());
        }
        bytes.extend(&self.key);
    }

    fn read_from(input: &mut impl Read) -> io::Result<Self> {
        let mut numbers = [[0; 8]; 5];
        input.read_exact(numbers.as_flattened_mut())?;
        let [offered, rejected, peak, first_refusal, key_length] = numbers.map(u64::from_le_bytes);
        let mut key = vec![0; key_length as usize];
        input.read_exact(&mut key)?;
        Ok(Self {
            key: key.into(),
            offered,
            rejected,
            peak,
            first_refusal: Micros(first_refusal),
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Order {
    /// The keys with the most rejections come first, and ties are ordered by key.
    Ranked,
    ByKey,
}

impl Order {
    /// Returns the value that entries are sorted by first. Their keys break ties.
    fn rank(self, entry: &Throttled) -> Reverse<u64> {
        Reverse(if self == Self::Ranked {
            entry.rejected
        } else {
            0
        })
    }
}

/// A list of throttled keys. They may be added in any order. After [`finish`](Self::finish), they
/// are read back with the most rejections first.
#[derive(Clone)]
pub struct ThrottledList {
    order: Order,
    overflow: Overflow,
    /// Copies of a list share these entries.
    in_memory: Arc<Vec<Throttled>>,
    bytes_in_memory: usize,
    /// The ranges of the overflow file that hold the other entries. Each range is sorted.
    on_disk: Vec<Range<u64>>,
    /// A failed write is kept here for `finish` to report, since the audit's hot loop cannot stop
    /// for it.
    failure: Option<Error>,
    count: u64,
    top: Vec<Throttled>,
}

impl ThrottledList {
    pub fn new(overflow: &Overflow) -> Self {
        Self {
            order: Order::Ranked,
            overflow: overflow.clone(),
            in_memory: Arc::default(),
            bytes_in_memory: 0,
            on_disk: Vec::new(),
            failure: None,
            count: 0,
            top: Vec::new(),
        }
    }

    /// Makes an empty list that shares this one's overflow file.
    pub fn empty_like(&self) -> Self {
        Self::new(&self.overflow)
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    /// Returns the first hundred keys, once the list is finished.
    pub fn top(&self) -> &[Throttled] {
        &self.top
    }

    pub fn push(&mut self, entry: Throttled) {
        self.count += 1;
        self.bytes_in_memory += entry.bytes_in_memory();
        Arc::make_mut(&mut self.in_memory).push(entry);
        if self.bytes_in_memory > self.overflow.bytes_in_memory {
            self.move_to_disk();
        }
    }

    /// Adds the other list's keys. Both lists must share one overflow file.
    pub fn append(&mut self, other: Self) {
        self.count += other.count - other.in_memory.len() as u64;
        self.on_disk.extend(other.on_disk);
        self.failure = self.failure.take().or(other.failure);
        Arc::unwrap_or_clone(other.in_memory)
            .into_iter()
            .for_each(|entry| self.push(entry));
    }

    fn sort_in_memory(&mut self) {
        let order = self.order;
        Arc::make_mut(&mut self.in_memory).sort_unstable_by(|one, other| {
            (order.rank(one), &one.key).cmp(&(order.rank(other), &other.key))
        });
    }

    #[cold]
    fn move_to_disk(&mut self) {
        self.sort_in_memory();
        let mut bytes = Vec::new();
        Arc::make_mut(&mut self.in_memory)
            .drain(..)
            .for_each(|entry| entry.write_to(&mut bytes));
        self.bytes_in_memory = 0;
        match self.overflow.append(&bytes) {
            Ok(stretch) => self.on_disk.push(stretch),
            Err(cause) => self.failure = Some(disk_error(cause)),
        }
    }

    pub fn finish(&mut self) -> Result<()> {
        self.failure.take().map_or(Ok(()), Err)?;
        self.sort_in_memory();
        self.top = self
            .iter()
            .take(KEYS_ON_TOP)
            .collect::<io::Result<_>>()
            .map_err(disk_error)?;
        Ok(())
    }

    /// Yields every key in order, by merging the entries in memory with each range on disk.
    pub fn iter(&self) -> impl Iterator<Item = io::Result<Throttled>> {
        type Run<'a> = Box<dyn Iterator<Item = io::Result<Throttled>> + 'a>;
        let mut runs: Vec<Run> = vec![Box::new(self.in_memory.iter().cloned().map(Ok))];
        for stretch in &self.on_disk {
            let mut input = self.overflow.read(stretch.clone());
            runs.push(Box::new(std::iter::from_fn(move || {
                match input.fill_buf() {
                    Ok([]) => None,
                    _ => Some(Throttled::read_from(&mut input)),
                }
            })));
        }
        let mut heads = BinaryHeap::new();
        let mut without_a_head: Vec<usize> = (0..runs.len()).collect();
        std::iter::from_fn(move || {
            while let Some(run) = without_a_head.pop() {
                match runs[run].next() {
                    Some(Ok(entry)) => heads.push(Reverse((self.order.rank(&entry), entry, run))),
                    Some(Err(cause)) => return Some(Err(cause)),
                    None => {}
                }
            }
            let Reverse((_, entry, run)) = heads.pop()?;
            without_a_head.push(run);
            Some(Ok(entry))
        })
    }

    /// How many of this key's requests were refused.
    pub fn rejections_of(&self, key: &[u8]) -> Result<u64> {
        let found = self
            .iter()
            .find(|entry| entry.as_ref().map_or(true, |entry| *entry.key == *key));
        Ok(found
            .transpose()
            .map_err(disk_error)?
            .map_or(0, |entry| entry.rejected))
    }

    fn by_key(&self) -> Result<Self> {
        let mut list = Self {
            order: Order::ByKey,
            ..self.empty_like()
        };
        for entry in self.iter() {
            list.push(entry.map_err(disk_error)?);
        }
        list.finish().map(|()| list)
    }

    /// Returns the keys that are only in this list, and those that are only in the other.
    pub fn differences(&self, other: &Self) -> Result<[Self; 2]> {
        let sorted = [self.by_key()?, other.by_key()?];
        let mut entries = sorted.each_ref().map(Self::iter);
        let mut next = |side: usize| entries[side].next().transpose().map_err(disk_error);
        let mut heads = [next(0)?, next(1)?];
        let mut only = [self.empty_like(), other.empty_like()];
        loop {
            let side = match &heads {
                [None, None] => break,
                [Some(ours), Some(theirs)] if ours.key == theirs.key => {
                    heads = [next(0)?, next(1)?];
                    continue;
                }
                [Some(ours), Some(theirs)] => usize::from(theirs.key < ours.key),
                [ours, _] => usize::from(ours.is_none()),
            };
            if let Some(entry) = std::mem::replace(&mut heads[side], next(side)?) {
                only[side].push(entry);
            }
        }
        only.iter_mut().try_for_each(Self::finish)?;
        Ok(only)
    }
}

/// Finds the clients that were refused by a global limit, which does not tell them apart. `refused`
/// is given a request's index in `clients`, and says whether that request was refused.
pub fn throttled_clients(
    clients: &Grouped,
    window: Micros,
    refused: impl Fn(usize) -> bool,
) -> impl Iterator<Item = Throttled> {
    let tally = move |key| {
        let requests = clients.requests(key);
        let places = clients.places(key);
        let mut refusals = requests
            .times
            .iter()
            .zip(places)
            .filter(|&(_, place)| refused(place));
        let (&first_refusal, _) = refusals.next()?;
        Some(Throttled {
            key: clients.names.name(key).into(),
            offered: requests.len() as u64,
            rejected: 1 + refusals.count() as u64,
            peak: peak(requests, window),
            first_refusal,
        })
    };
    clients.keys().filter_map(tally)
}
