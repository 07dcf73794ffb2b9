//! The fast path for the commonest row: a numeric time and a key, in cells with no quotes or
//! padding. Any other row is left to the general reader, which gives the same result for plain
//! rows.

use std::borrow::Cow;
use std::ops::Range;

use crate::logs::fields::numbers;
use crate::logs::format::delimited::CellEnds;
use crate::logs::times::reader::TimeReader;
use crate::model::time::MAX_DURATION;
use crate::model::{MAX_AMOUNT, Message, Micros};
use crate::trace::extras::{Extractor, Fields, Wants};
use crate::trace::field::part::Part;
use crate::trace::{Batch, MAX_KEY_BYTES, Name};

const MOST_COLUMNS: usize = 8;

pub struct PlainRow<'a> {
    pub delimiter: u8,
    pub width: usize,
    /// `time`, `key` and `cost` are column numbers, counted from 0.
    pub time: usize,
    pub key: usize,
    pub cost: Option<usize>,
    pub key_is_an_address: bool,
    pub range: Range<Micros>,
    pub wanted: Option<PlainWanted<'a>>,
}

pub struct PlainWanted<'a> {
    pub extractor: &'a Extractor,
    /// Each wanted field's column, and its part of that column.
    pub fields: Vec<(usize, Part)>,
    /// The column of durations, and how many places its point moves to make microseconds.
    pub duration: Option<(usize, u32)>,
}

struct PlainFields<'a> {
    fields: &'a [(usize, Part)],
    duration: Option<(usize, u32)>,
    block: &'a [u8],
    cells: &'a [Range<usize>],
}

impl Fields for PlainFields<'_> {
    #[inline(always)]
    fn text(&self, field: usize) -> &[u8] {
        let (column, _) = self.fields[field];
        self.block[self.cells[column].clone()].trim_ascii_end()
    }

    #[inline(always)]
    fn value(&self, field: usize, _: &Wants) -> Cow<'_, [u8]> {
        let (_, part) = self.fields[field];
        part.of(self.text(field))
    }

    fn given(&self, field: usize) -> Option<Cow<'_, [u8]>> {
        let (_, part) = self.fields[field];
        Some(part.of(self.text(field)))
    }

    /// The error has no words, since the general reader then reads the row again.
    #[inline(always)]
    fn amount(&self, field: usize, _: &Wants) -> Result<u64, Message> {
        let amount = numbers::plain(self.text(field), 0);
        amount
            .filter(|&amount| amount <= MAX_AMOUNT)
            .ok_or_else(Message::default)
    }

    #[inline(always)]
    fn duration(&self, _: usize) -> Result<Micros, Message> {
        let Some((column, shift)) = self.duration else {
            return Ok(Micros::ZERO);
        };
        let duration = numbers::plain(&self.block[self.cells[column].clone()], shift).map(Micros);
        duration
            .filter(|&duration| duration <= MAX_DURATION)
            .ok_or_else(Message::default)
    }
}

impl PlainRow<'_> {
    /// Adds plain rows to the batch from `start` on. Returns the offset of the first row that needs
    /// the general reader.
    #[inline(never)]
    pub fn take_all(
        &self,
        block: &[u8],
        start: usize,
        times: &TimeReader,
        batch: &mut Batch,
    ) -> usize {
        let mut cells = [const { 0..0 }; MOST_COLUMNS];
        match self.width {
            // With the width known, the compiler unrolls the loop over a row's cells.
            2 => self.take_rows(block, start, &mut cells[..2], times, batch),
            ..=MOST_COLUMNS => self.take_rows(block, start, &mut cells[..self.width], times, batch),
            _ => start,
        }
    }

    #[inline(always)]
    fn take_rows(
        &self,
        block: &[u8],
        mut start: usize,
        cells: &mut [Range<usize>],
        times: &TimeReader,
        batch: &mut Batch,
    ) -> usize {
        while let Some(next) = self.take(block, start, cells, times, batch) {
            start = next;
        }
        start
    }

    #[inline(always)]
    fn take(
        &self,
        block: &[u8],
        start: usize,
        cells: &mut [Range<usize>],
        times: &TimeReader,
        batch: &mut Batch,
    ) -> Option<usize> {
        let mut ends = CellEnds::from(block, start, self.delimiter);
        let mut at = start;
        let width = cells.len();
        for (column, cell) in cells.iter_mut().enumerate() {
            let end = ends.next();
            let is_last = *block.get(end)? != self.delimiter;
            let may_be_padded_or_quoted = block[at] <= b'"' && end > at;
            if may_be_padded_or_quoted || is_last != (column + 1 == width) {
                return None;
            }
            *cell = at..end;
            at = end + 1;
        }
        let time = cells[self.time].clone();
        let key = cells[self.key].clone();
        let time = times
            .read_plain(&block[time])
            .filter(|time| self.range.contains(time))?;
        let cost = self.cost.map_or(Some(1), |cost| {
            numbers::plain(&block[cells[cost].clone()], 0)
        })?;
        let key = Name::within(block, key);
        // Such keys are left to the general reader, which trims padding and counts keys that are a
        // dash.
        let is_plain_key = key.bytes().last().is_some_and(|&last| last > b'-');
        if !is_plain_key || at - start > MAX_KEY_BYTES || cost > MAX_AMOUNT {
            return None;
        }
        let address;
        let key = if self.key_is_an_address {
            address = Part::Address.of(key.bytes());
            Name::alone(&address)
        } else {
            key
        };
        if let Some(PlainWanted {
            extractor,
            fields,
            duration,
        }) = &self.wanted
        {
            let fields = PlainFields {
                fields,
                duration: *duration,
                block,
                cells,
            };
            extractor
                .extract(&fields, key.bytes(), &mut batch.extras)
                .ok()?;
        }
        batch.push(time, key, cost);
        Some(if block[at - 1] == b'\r' && block.get(at) == Some(&b'\n') {
            at + 1
        } else {
            at
        })
    }
}
