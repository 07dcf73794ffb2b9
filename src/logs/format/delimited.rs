//! Splits delimited text into records and cells. The `csv` crate is used only to check this parser,
//! because a block must be cut at a record's end without parsing it, and because people put spaces
//! before a quoted cell.

use std::borrow::Cow;

use memchr::{memchr, memrchr2};
use wide::u8x32;

/// A record whose opening quote has no closing one.
#[derive(Debug)]
pub struct UnclosedQuote;

#[inline]
fn is_padding(byte: u8, delimiter: u8) -> bool {
    byte != delimiter && matches!(byte, b' ' | b'\t')
}

/// The positions of the delimiters and line breaks from some place on. Cells are short, so one
/// comparison of 32 bytes often finds all of a row's.
pub struct CellEnds<'a> {
    bytes: &'a [u8],
    delimiter: u8,
    /// `unseen` is the offset of the next 32 bytes to scan. `found` has a bit for each cell end in
    /// the previous 32 that has not been returned yet.
    unseen: usize,
    found: u32,
}

impl<'a> CellEnds<'a> {
    #[inline(always)]
    pub fn from(bytes: &'a [u8], start: usize, delimiter: u8) -> Self {
        Self {
            bytes,
            delimiter,
            unseen: start,
            found: 0,
        }
    }

    /// Returns the position of the next cell end, or the input's length if there are no more.
    #[inline(always)]
    pub fn next(&mut self) -> usize {
        while self.found == 0 {
            let Some(rest @ [_, ..]) = self.bytes.get(self.unseen..) else {
                return self.bytes.len();
            };
            self.found = match rest.first_chunk() {
                Some(&chunk) => ends_in(chunk, self.delimiter),
                None => ends_in_last_bytes(rest, self.delimiter),
            };
            self.unseen += 32;
        }
        let end = self.unseen + self.found.trailing_zeros() as usize - 32;
        self.found &= self.found - 1;
        end
    }
}

/// Returns a bit for each byte that ends a cell.
#[inline(always)]
fn ends_in(chunk: [u8; 32], delimiter: u8) -> u32 {
    let equal_to = |byte| u8x32::new(chunk).simd_eq(u8x32::splat(byte));
    (equal_to(delimiter) | equal_to(b'\n') | equal_to(b'\r')).to_bitmask()
}

#[cold]
#[inline(never)]
fn ends_in_last_bytes(bytes: &[u8], delimiter: u8) -> u32 {
    let padded = std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(b'x'));
    ends_in(padded, delimiter)
}

#[inline(always)]
fn cell_end(bytes: &[u8], at: usize, delimiter: u8) -> usize {
    CellEnds::from(bytes, at, delimiter).next()
}

/// The position of the quote that closes the quote at `opening`. A doubled quote closes nothing.
fn closing_quote(bytes: &[u8], opening: usize) -> Option<usize> {
    let mut at = opening + 1;
    loop {
        at += memchr(b'"', &bytes[at..])?;
        if bytes.get(at + 1) != Some(&b'"') {
            return Some(at);
        }
        at += 2;
    }
}

/// A quoted cell's value and where the cell ends. Text after the closing quote is kept.
fn quoted_cell(
    bytes: &[u8],
    opening: usize,
    delimiter: u8,
) -> Result<(Cow<'_, [u8]>, usize), UnclosedQuote> {
    let closing = closing_quote(bytes, opening).ok_or(UnclosedQuote)?;
    let end = cell_end(bytes, closing + 1, delimiter);
    let inside = &bytes[opening + 1..closing];
    let after = bytes[closing + 1..end].trim_ascii_end();
    if after.is_empty() && !inside.contains(&b'"') {
        return Ok((inside.into(), end));
    }
    let mut second_of_pair = true;
    let mut value = inside.to_vec();
    value.retain(|&byte| {
        second_of_pair ^= byte == b'"';
        byte != b'"' || second_of_pair
    });
    value.extend_from_slice(after);
    Ok((value.into(), end))
}

/// Hands each cell of the record at `start` to `cell`, with its column. Returns where the next
/// record starts.
#[inline(always)]
pub fn split_record<'a>(
    bytes: &'a [u8],
    start: usize,
    delimiter: u8,
    mut cell: impl FnMut(usize, Cow<'a, [u8]>),
) -> Result<usize, UnclosedQuote> {
    let mut at = start;
    let mut column = 0;
    loop {
        while bytes
            .get(at)
            .is_some_and(|&byte| is_padding(byte, delimiter))
        {
            at += 1;
        }
        let (value, end) = if bytes.get(at) == Some(&b'"') {
            quoted_cell(bytes, at, delimiter)?
        } else {
            let end = cell_end(bytes, at, delimiter);
            (bytes[at..end].trim_ascii_end().into(), end)
        };
        cell(column, value);
        match bytes.get(end) {
            Some(&byte) if byte == delimiter => (at, column) = (end + 1, column + 1),
            Some(b'\r') if bytes.get(end + 1) == Some(&b'\n') => return Ok(end + 2),
            Some(_) => return Ok(end + 1),
            None => return Ok(end),
        }
    }
}

/// Returns the offset just past the last line break. A final CR is ignored, since its LF may be yet
/// to come.
pub fn last_line_end(bytes: &[u8]) -> Option<usize> {
    memrchr2(b'\n', b'\r', bytes.strip_suffix(b"\r").unwrap_or(bytes)).map(|at| at + 1)
}

/// Returns the offset just past the last line break outside quotes. `bytes` must begin with a
/// record.
pub fn last_record_end(bytes: &[u8], delimiter: u8) -> Option<usize> {
    let mut unquoted_from = 0;
    let mut at = 0;
    let mut end = None;
    while let Some(offset) = memchr(b'"', &bytes[at..]) {
        let quote = at + offset;
        let before = bytes[..quote]
            .iter()
            .rev()
            .find(|&&byte| !is_padding(byte, delimiter));
        at = quote + 1;
        if before.is_none_or(|&byte| byte == delimiter || byte == b'\n' || byte == b'\r') {
            let line_break = memrchr2(b'\n', b'\r', &bytes[unquoted_from..quote]);
            end = line_break.map(|offset| unquoted_from + offset + 1).or(end);
            let Some(closing) = closing_quote(bytes, quote) else {
                return end;
            };
            unquoted_from = closing + 1;
            at = closing + 1;
        }
    }
    last_line_end(&bytes[unquoted_from..])
        .map(|offset| unquoted_from + offset)
        .or(end)
}

/// The lines that are not blank, without the spaces around them.
pub fn lines(sample: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    sample
        .split(|&byte| byte == b'\n' || byte == b'\r')
        .map(<[u8]>::trim_ascii)
        .filter(|line| !line.is_empty())
}
