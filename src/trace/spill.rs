//! A trace too large for the budget, kept in a temporary file and read back a set of keys at a
//! time.
//!
//! The file has no name from the start, so nothing is left behind however the process ends. The
//! input is written in chunks. Within a chunk, requests are grouped by key, and keys are sorted
//! into buckets by a hash, so any range of buckets can be read as one range of each section.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use rayon::prelude::*;

use super::extras::Extras;
use super::grouped::as_times;
use super::{Budget, Columns, Facts, Grouped, KeyId, KeyTable, Name, Workload};
use crate::model::text::{bytes, count, quoted};
use crate::model::{Error, Micros, Result, bad_input, failed};
use crate::option_name::OptionName;

const BUCKETS: usize = 1024;
const WORD: u64 = 8;

pub(super) struct Spill {
    file: File,
    length: u64,
    chunks: Vec<Chunk>,
}

/// Where a chunk's sections are in the file.
struct Chunk {
    /// The file offset of each bucket's list of keys, followed by the end of the last list. Each
    /// key is stored as its number of rows, the length of its name, and the name.
    directories: Vec<u64>,
    /// The number of rows before each bucket, followed by the total number of rows.
    rows_before: Vec<u32>,
    times: u64,
    costs: Option<u64>,
    /// The offset of each column of the extras, or `None` for a column of zeros.
    extras: Vec<Option<u64>>,
    /// The offset of a second copy of the times, which is sorted for `every_nth_time`.
    sorted_times: u64,
}

/// A chunk's keys in file order, each with its number of rows.
type Listing = Vec<(KeyId, u32)>;

fn bucket_of(name: &[u8]) -> usize {
    // The key table does not use these bits of the hash, so the keys of one
    // bucket still spread evenly over a table.
    (Name::alone(name).hash() >> 30) as usize % BUCKETS
}

pub fn disk_error(cause: io::Error) -> Error {
    let folder = std::env::temp_dir();
    failed!([
        format!(
            "cannot use a temporary file in {}: {cause}. Free some space, set TMPDIR, or raise ",
            folder.display()
        ),
        OptionName::MaxMemory
    ])
}

impl Spill {
    pub fn create() -> Result<Self> {
        Ok(Self {
            file: tempfile::tempfile().map_err(disk_error)?,
            length: 0,
            chunks: Vec::new(),
        })
    }

    pub fn write(&mut self, mut columns: Columns) -> Result<()> {
        let grouped = Grouped::of(&columns);
        columns.times.par_sort_unstable();
        self.write_chunk(&grouped, &columns.times)
            .map_err(disk_error)
    }

    fn write_chunk(&mut self, grouped: &Grouped, sorted_times: &[Micros]) -> io::Result<()> {
        let mut buckets = vec![Vec::new(); BUCKETS];
        grouped
            .keys()
            .filter(|&key| !grouped.places(key).is_empty())
            .for_each(|key| buckets[bucket_of(grouped.names.name(key))].push(key));
        let mut out = BufWriter::with_capacity(1 << 16, &self.file);
        let mut directories = vec![self.length];
        let mut rows_before = vec![0];
        let mut rows = 0;
        for bucket in &buckets {
            for &key in bucket {
                let name = grouped.names.name(key);
                let key_rows = grouped.places(key).len() as u32;
                out.write_all(&key_rows.to_le_bytes())?;
                out.write_all(&(name.len() as u16).to_le_bytes())?;
                out.write_all(name)?;
                self.length += 6 + name.len() as u64;
                rows += key_rows;
            }
            directories.push(self.length);
            rows_before.push(rows);
        }
        let mut write_column = |words: &mut dyn Iterator<Item = u64>| {
            let start = self.length;
            for word in words {
                out.write_all(&word.to_le_bytes())?;
                self.length += WORD;
            }
            io::Result::Ok(start)
        };
        let places = || buckets.iter().flatten().map(|&key| grouped.places(key));
        let times = write_column(
            &mut places()
                .flat_map(|places| &grouped.times[places])
                .map(|time| time.0),
        )?;
        let costs = grouped
            .costs
            .as_ref()
            .map(|costs| write_column(&mut places().flat_map(|places| &costs[places]).copied()));
        let mut extras = Vec::new();
        for column in &grouped.extras.columns {
            let mut words = places().flatten().map(|place| column[place].into());
            extras.push(
                (!column.is_empty())
                    .then(|| write_column(&mut words))
                    .transpose()?,
            );
        }
        let sorted_times = write_column(&mut sorted_times.iter().map(|time| time.0))?;
        self.chunks.push(Chunk {
            directories,
            rows_before,
            times,
            costs: costs.transpose()?,
            extras,
            sorted_times,
        });
        out.flush()
    }

    /// Reads the keys in `buckets`. Returns their names, their numbers of rows, and each chunk's
    /// listing of them.
    fn read_keys(&self, buckets: &Range<usize>) -> Result<(KeyTable, Vec<u64>, Vec<Listing>)> {
        let mut names = KeyTable::default();
        let mut totals = Vec::new();
        let mut listings = Vec::new();
        for chunk in &self.chunks {
            let start = chunk.directories[buckets.start];
            let end = chunk.directories[buckets.end];
            let mut directory = vec![0; (end - start) as usize];
            self.file
                .read_exact_at(&mut directory, start)
                .map_err(disk_error)?;
            let mut rest = &directory[..];
            let mut listing = Listing::new();
            while let Some((&[a, b, c, d, low, high], tail)) = rest.split_first_chunk() {
                let (name, tail) = tail.split_at(u16::from_le_bytes([low, high]).into());
                let key = names.intern(name);
                let rows = u32::from_le_bytes([a, b, c, d]);
                totals.resize(names.len(), 0);
                totals[key as usize] += u64::from(rows);
                listing.push((key, rows));
                rest = tail;
            }
            listings.push(listing);
        }
        Ok((names, totals, listings))
    }

    /// Counts the keys into `facts`, and packs the buckets into parts that each fit the budget.
    pub fn plan_parts(&self, facts: &mut Facts, budget: Budget) -> Result<Vec<Range<usize>>> {
        let mut parts = vec![Range::default()];
        let mut filled = (0, 0);
        for bucket in 0..BUCKETS {
            let (names, totals, _) = self.read_keys(&(bucket..bucket + 1))?;
            (0..)
                .zip(&totals)
                .for_each(|(key, &rows)| facts.count_key(names.name(key), rows));
            let rows = totals.iter().sum();
            let needed =
                budget.needed(rows, facts.weighted, names.len() as u64, names.name_bytes());
            if needed > budget.bytes || rows >= u64::from(u32::MAX / 2) {
                let (largest, key) = totals.iter().copied().zip(0..).max().unwrap_or_default();
                return Err(bad_input!([
                    format!(
                        "the trace is split by key, and the part that holds {} ({} requests) \
                         needs {}, over the budget of {}: raise ",
                        quoted(names.name(key)),
                        count(largest),
                        bytes(needed),
                        bytes(budget.bytes)
                    ),
                    OptionName::MaxMemory,
                    ", or leave that key out with ",
                    OptionName::Where
                ]));
            }
            filled = (filled.0 + rows, filled.1 + needed);
            match parts.last_mut() {
                Some(part) if budget.admits(filled.0, filled.1) => part.end = bucket + 1,
                _ => {
                    parts.push(bucket..bucket + 1);
                    filled = (rows, needed);
                }
            }
        }
        Ok(parts)
    }

    /// Loads only the bucket that would hold this key, which is the least that can be loaded.
    pub fn load_near(&self, name: &[u8], weighted: bool) -> Result<Grouped> {
        self.load(bucket_of(name)..bucket_of(name) + 1, weighted)
    }

    pub fn load(&self, buckets: Range<usize>, weighted: bool) -> Result<Grouped> {
        let (names, totals, listings) = self.read_keys(&buckets)?;
        let mut starts = vec![0];
        totals
            .iter()
            .for_each(|&rows| starts.push(starts[starts.len() - 1] + rows as u32));
        // `usual` is the value of every row in a chunk that does not have the column.
        let read_column = |section: &dyn Fn(&Chunk) -> Option<u64>, usual: u64| {
            let mut column = vec![usual; starts[totals.len()] as usize];
            let mut next = starts.clone();
            for (chunk, listing) in self.chunks.iter().zip(&listings) {
                let rows = chunk.rows_before[buckets.start]..chunk.rows_before[buckets.end];
                let mut words = section(chunk).map(|start| Words::new(&self.file, start, rows));
                for &(key, rows) in listing {
                    let place = next[key as usize] as usize;
                    next[key as usize] += rows;
                    let Some(words) = &mut words else { continue };
                    for value in &mut column[place..place + rows as usize] {
                        *value = words.next()?.unwrap_or_default();
                    }
                }
            }
            Result::<_>::Ok(column)
        };
        let times = as_times(read_column(&|chunk| Some(chunk.times), 0)?);
        let costs = weighted
            .then(|| read_column(&|chunk| chunk.costs, 1))
            .transpose()?;
        let mut extras = Extras::default();
        for index in 0..self
            .chunks
            .iter()
            .map(|chunk| chunk.extras.len())
            .max()
            .unwrap_or(0)
        {
            let section = |chunk: &Chunk| chunk.extras.get(index).copied().flatten();
            let is_stored = self.chunks.iter().any(|chunk| section(chunk).is_some());
            let words = if is_stored {
                read_column(&section, 0)?
            } else {
                Vec::new()
            };
            extras
                .columns
                .push(words.iter().map(|&word| word as u32).collect());
        }
        let mut grouped = Grouped {
            names: Arc::new(names),
            starts,
            times,
            costs,
            extras,
        };
        grouped.sort_each_key();
        Ok(grouped)
    }

    /// Returns the first time and every `step`th after it, as if the whole trace were sorted.
    pub fn every_nth_time(&self, step: usize) -> Result<Vec<Micros>> {
        let sorted = |chunk: &Chunk| {
            Words::new(
                &self.file,
                chunk.sorted_times,
                0..chunk.rows_before[BUCKETS],
            )
        };
        let mut runs: Vec<Words> = self.chunks.iter().map(sorted).collect();
        let mut heads = BinaryHeap::new();
        for (index, run) in runs.iter_mut().enumerate() {
            heads.extend(run.next()?.map(|time| Reverse((time, index))));
        }
        let mut picked = Vec::new();
        let mut until_next = 0;
        while let Some(mut head) = heads.peek_mut() {
            let Reverse((time, index)) = *head;
            if until_next == 0 {
                picked.push(Micros(time));
                until_next = step;
            }
            until_next -= 1;
            match runs[index].next()? {
                Some(time) => *head = Reverse((time, index)),
                None => drop(PeekMut::pop(head)),
            }
        }
        Ok(picked)
    }
}

/// Splits a trace by key once more, after its stretches have been given more extras.
pub struct Regrouper<'a> {
    spill: Spill,
    trace: &'a Workload,
}

impl<'a> Regrouper<'a> {
    pub fn new(trace: &'a Workload) -> Result<Self> {
        Spill::create().map(|spill| Self { spill, trace })
    }

    pub fn add(&mut self, stretch: &Columns) -> Result<()> {
        self.spill
            .write_chunk(&Grouped::of(stretch), &[])
            .map_err(disk_error)
    }

    pub fn for_each_part(self, mut visit: impl FnMut(&Grouped)) -> Result<()> {
        for part in self.trace.parts() {
            visit(&self.spill.load(part.clone(), self.trace.facts.weighted)?);
        }
        Ok(())
    }
}

/// Reads a range of a column. It keeps its own position, so that many readers can share the file.
struct Words<'a> {
    file: &'a File,
    unread: Range<u64>,
    buffer: Vec<[u8; WORD as usize]>,
    next: usize,
}

impl<'a> Words<'a> {
    fn new(file: &'a File, column: u64, rows: Range<u32>) -> Self {
        let unread = column + u64::from(rows.start) * WORD..column + u64::from(rows.end) * WORD;
        Self {
            file,
            unread,
            buffer: Vec::new(),
            next: 0,
        }
    }

    #[inline]
    fn next(&mut self) -> Result<Option<u64>> {
        if self.next == self.buffer.len() {
            let words = ((self.unread.end - self.unread.start) / WORD).min(4096);
            self.buffer.resize(words as usize, [0; _]);
            self.file
                .read_exact_at(self.buffer.as_flattened_mut(), self.unread.start)
                .map_err(disk_error)?;
            self.unread.start += words * WORD;
            self.next = 0;
        }
        let word = self.buffer.get(self.next).copied().map(u64::from_le_bytes);
        self.next += usize::from(word.is_some());
        Ok(word)
    }
}
