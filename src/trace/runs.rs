//! A trace too large for the budget, kept in a temporary file and read back in time order.
//!
//! The file holds *runs*, each in time order, and a reader merges them. A log is nearly in order, so
//! its runs hardly overlap, and the reader seldom holds more than one block of one run.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use super::extras::cell;
use super::{Columns, KeyTable, disk_error};
use crate::model::{Micros, Result};
use crate::system::interrupt;

const ROWS_IN_A_BLOCK: usize = 1024;

pub(super) struct Runs {
    file: File,
    length: u64,
    runs: Vec<Run>,
}

/// Each row is its time, its cost if the run has costs, its extras, and its key's length and name.
struct Run {
    has_costs: bool,
    /// The columns of the extras that are not all 0.
    extras: Vec<usize>,
    first_time: Micros,
    blocks: Vec<Range<u64>>,
}

impl Runs {
    pub fn create() -> Result<Self> {
        Ok(Self {
            file: tempfile::tempfile().map_err(disk_error)?,
            length: 0,
            runs: Vec::new(),
        })
    }

    /// Adds requests that are in time order. Of two at one instant, that of an earlier run is first.
    pub fn write(&mut self, columns: &Columns) -> Result<()> {
        let Some(&first_time) = columns.times.first() else {
            return Ok(());
        };
        let all_extras = &columns.extras.columns;
        let mut run = Run {
            has_costs: columns.costs.is_some(),
            extras: Vec::from_iter((0..all_extras.len()).filter(|&at| !all_extras[at].is_empty())),
            first_time,
            blocks: Vec::new(),
        };
        let mut block = Vec::new();
        for first in (0..columns.len()).step_by(ROWS_IN_A_BLOCK) {
            block.clear();
            for row in first..columns.len().min(first + ROWS_IN_A_BLOCK) {
                let request = columns.get(row);
                block.extend(request.time.0.to_le_bytes());
                if run.has_costs {
                    block.extend(request.cost.to_le_bytes());
                }
                for &column in &run.extras {
                    block.extend(cell(&all_extras[column], row).to_le_bytes());
                }
                let name = columns.names.name(request.key);
                block.extend((name.len() as u16).to_le_bytes());
                block.extend(name);
            }
            self.file.write_all(&block).map_err(disk_error)?;
            run.blocks
                .push(self.length..self.length + block.len() as u64);
            self.length += block.len() as u64;
        }
        self.runs.push(run);
        Ok(())
    }

    /// `rows` is how many requests a stretch has.
    pub fn stretches(&self, rows: usize, is_weighted: bool) -> Stretches<'_> {
        let heads = self.runs.iter().enumerate();
        Stretches {
            runs: self,
            heads: heads
                .map(|(index, run)| Reverse((run.first_time, index)))
                .collect(),
            cursors: vec![Cursor::default(); self.runs.len()],
            rows,
            is_weighted,
            ends_between_instants: false,
        }
    }
}

/// The place in a run that has been read up to.
#[derive(Clone, Default)]
struct Cursor {
    blocks_read: usize,
    block: Vec<u8>,
    place: usize,
}

impl Cursor {
    #[inline]
    fn take<const LENGTH: usize>(&mut self) -> [u8; LENGTH] {
        let bytes = *self.block[self.place..]
            .first_chunk()
            .expect("a block has whole rows");
        self.place += LENGTH;
        bytes
    }

    /// Returns the time of the run's next row, which is left to be taken.
    #[inline]
    fn next_time(&mut self, run: &Run, file: &File) -> Result<Option<Micros>> {
        if self.place == self.block.len() {
            let Some(bytes) = run.blocks.get(self.blocks_read) else {
                *self = Self::default();
                return Ok(None);
            };
            self.block.resize((bytes.end - bytes.start) as usize, 0);
            file.read_exact_at(&mut self.block, bytes.start)
                .map_err(disk_error)?;
            self.blocks_read += 1;
            self.place = 0;
        }
        let time = self.block[self.place..].first_chunk();
        Ok(time.map(|&bytes| Micros(u64::from_le_bytes(bytes))))
    }
}

/// Reads a trace in time order, one *stretch* of requests after another.
pub struct Stretches<'a> {
    runs: &'a Runs,
    /// The time of each run's next row, and the run's index.
    heads: BinaryHeap<Reverse<(Micros, usize)>>,
    cursors: Vec<Cursor>,
    rows: usize,
    is_weighted: bool,
    /// Whether a stretch goes on until the time changes.
    pub(super) ends_between_instants: bool,
}

impl Stretches<'_> {
    /// Each stretch numbers its clients anew. Those in `names` keep the ids that they have there.
    pub fn next(&mut self, mut names: KeyTable) -> Result<Option<Columns>> {
        interrupt::check()?;
        let mut stretch = Columns {
            costs: self.is_weighted.then(Vec::new),
            ..Columns::default()
        };
        while let Some(mut head) = self.heads.peek_mut() {
            let Reverse((time, index)) = *head;
            let row = stretch.len();
            let goes_on = self.ends_between_instants && stretch.times.last() == Some(&time);
            if row >= self.rows && !goes_on {
                break;
            }
            let (run, cursor) = (&self.runs.runs[index], &mut self.cursors[index]);
            if cursor.blocks_read == 0 {
                cursor.next_time(run, &self.runs.file)?;
            }
            stretch
                .times
                .push(Micros(u64::from_le_bytes(cursor.take())));
            let cost = if run.has_costs {
                u64::from_le_bytes(cursor.take())
            } else {
                1
            };
            if let Some(costs) = &mut stretch.costs {
                costs.push(cost);
            }
            for &column in &run.extras {
                stretch
                    .extras
                    .set(column, row, u32::from_le_bytes(cursor.take()));
            }
            let length = usize::from(u16::from_le_bytes(cursor.take()));
            stretch
                .keys
                .push(names.intern(&cursor.block[cursor.place..][..length]));
            cursor.place += length;
            match cursor.next_time(run, &self.runs.file)? {
                Some(next) => *head = Reverse((next, index)),
                None => drop(PeekMut::pop(head)),
            }
        }
        stretch.names = Arc::new(names);
        Ok((stretch.len() > 0).then_some(stretch))
    }
}
