//! A list with an entry for each of some clients. There can be millions, so a list may be kept
//! partly on disk.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{self, BufRead, Read};
use std::ops::Range;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Overflow;
use crate::model::{Error, Result};
use crate::trace::disk_error;

/// How many entries from the top of a list are always kept in memory.
const ENTRIES_ON_TOP: usize = 100;

/// What a list says of one client. Entries must be ordered by their keys.
pub trait Entry: Clone + Ord + Serialize + DeserializeOwned {
    fn key(&self) -> &[u8];

    /// A list puts the heaviest entries first.
    fn weight(&self) -> u64;
}

/// Estimates an entry's size, allowing for the key's allocation and a half-empty vector.
fn bytes_in_memory(entry: &impl Entry) -> usize {
    2 * size_of_val(entry) + entry.key().len() + 16
}

fn write_entry(entry: &impl Entry, bytes: &mut Vec<u8>) {
    let packed = postcard::to_allocvec(entry).expect("an entry is plain data");
    bytes.extend((packed.len() as u32).to_le_bytes());
    bytes.extend(packed);
}

fn read_entry<T: Entry>(input: &mut impl Read) -> io::Result<T> {
    let mut length = [0; 4];
    input.read_exact(&mut length)?;
    let mut packed = vec![0; u32::from_le_bytes(length) as usize];
    input.read_exact(&mut packed)?;
    postcard::from_bytes(&packed).map_err(|cause| io::Error::other(cause.to_string()))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Order {
    /// The heaviest entries come first, and ties are ordered by key.
    Ranked,
    ByKey,
}

impl Order {
    /// Returns the value that entries are sorted by first. Their keys break ties.
    fn rank(self, entry: &impl Entry) -> Reverse<u64> {
        Reverse(if self == Self::Ranked {
            entry.weight()
        } else {
            0
        })
    }
}

/// Entries may be added in any order. After [`finish`](Self::finish), they are read back with the
/// heaviest first.
#[derive(Clone)]
pub struct ClientList<T> {
    order: Order,
    overflow: Overflow,
    /// Copies of a list share these entries.
    in_memory: Arc<Vec<T>>,
    bytes_in_memory: usize,
    /// The ranges of the overflow file that hold the other entries. Each range is sorted.
    on_disk: Vec<Range<u64>>,
    /// A failed write is kept here for `finish` to report, since the audit's hot loop cannot stop
    /// for it.
    failure: Option<Error>,
    count: u64,
    top: Vec<T>,
}

impl<T: Entry> ClientList<T> {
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
    pub fn empty_like<Other: Entry>(&self) -> ClientList<Other> {
        ClientList::new(&self.overflow)
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    /// Returns the first hundred entries, once the list is finished.
    pub fn top(&self) -> &[T] {
        &self.top
    }

    pub fn push(&mut self, entry: T) {
        self.count += 1;
        self.bytes_in_memory += bytes_in_memory(&entry);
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
            (order.rank(one), one.key()).cmp(&(order.rank(other), other.key()))
        });
    }

    #[cold]
    fn move_to_disk(&mut self) {
        self.sort_in_memory();
        let mut bytes = Vec::new();
        Arc::make_mut(&mut self.in_memory)
            .drain(..)
            .for_each(|entry| write_entry(&entry, &mut bytes));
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
            .take(ENTRIES_ON_TOP)
            .collect::<io::Result<_>>()
            .map_err(disk_error)?;
        Ok(())
    }

    /// Yields every key in order, by merging the entries in memory with each range on disk.
    pub fn iter(&self) -> impl Iterator<Item = io::Result<T>> {
        type Run<'a, T> = Box<dyn Iterator<Item = io::Result<T>> + 'a>;
        let mut runs: Vec<Run<T>> = vec![Box::new(self.in_memory.iter().cloned().map(Ok))];
        for stretch in &self.on_disk {
            let mut input = self.overflow.read(stretch.clone());
            runs.push(Box::new(std::iter::from_fn(move || {
                match input.fill_buf() {
                    Ok([]) => None,
                    _ => Some(read_entry(&mut input)),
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

    /// The weight of this client's entry, or 0 if it has none.
    pub fn weight_of(&self, key: &[u8]) -> Result<u64> {
        let mut entries = self.iter();
        let found = entries.find(|entry| entry.as_ref().map_or(true, |entry| entry.key() == key));
        let found = found.transpose().map_err(disk_error)?;
        Ok(found.map_or(0, |entry| entry.weight()))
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

    /// Visits each client of either list once, with its entry in this list and in the other.
    pub fn pair_up(&self, other: &Self, mut visit: impl FnMut([Option<T>; 2])) -> Result<()> {
        let sorted = [self.by_key()?, other.by_key()?];
        let mut entries = sorted.each_ref().map(Self::iter);
        let mut next = |side: usize| entries[side].next().transpose().map_err(disk_error);
        let mut heads = [next(0)?, next(1)?];
        while let Some(lowest) = heads.iter().flatten().map(T::key).min() {
            let has_it = |head: &Option<T>| head.as_ref().is_some_and(|head| head.key() == lowest);
            let sides = heads.each_ref().map(has_it);
            let mut pair = [None, None];
            for side in (0..2).filter(|&side| sides[side]) {
                pair[side] = std::mem::replace(&mut heads[side], next(side)?);
            }
            visit(pair);
        }
        Ok(())
    }
}
