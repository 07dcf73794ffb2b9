//! Cuts a stream into blocks of whole records, which threads can parse independently.

use std::io::Read;

use super::input::Input;
use crate::logs::format::layout::FileLayout;
use crate::logs::format::sub_samples;
use crate::model::{Error, Result, bad_input, failed};

/// The longest record allowed. This also stops a quote that is never closed from swallowing the
/// file.
pub const MAX_RECORD_BYTES: usize = 1 << 20;
/// A block is small enough to stay in a core's cache between reading and parsing.
const BLOCK_BYTES: usize = 128 * 1024;

pub const TOO_LONG: &str =
    "the line is longer than the limit of 1 MiB. Check for a quote that is never closed";
pub const LONG_LINE_PROBLEM: &str =
    "the line is longer than the limit of 1 MiB. Check that the file is text";

/// The marker that replaces a line that is over the limit.
pub const LONG_LINE: &[u8] = b"\x1a(a line over the limit)";

pub struct Blocks<'a> {
    input: Input<'a>,
    pub origin: Origin,
    /// Bytes that have been read but not yet handed out in a block.
    pending: Vec<u8>,
    ended: bool,
    /// Whether to read on after a line that is over the limit. Such a line may never end, so by
    /// default reading stops.
    skips_long_lines: bool,
    /// How many lines precede the next block to be collected, for line numbers in messages.
    pub lines_before: u64,
}

/// What a stream is called in messages.
#[derive(Clone)]
pub struct Origin {
    pub name: String,
    pub counts_entries: bool,
}

impl Origin {
    pub fn place(&self, lines_before: u64) -> String {
        let separator = if self.counts_entries { ", entry " } else { ":" };
        format!("{}{separator}{}", self.name, lines_before + 1)
    }
}

pub enum Next {
    Block,
    TooLong,
    End,
}

/// Counts line breaks, whether they are LF, CRLF or CR.
pub fn count_lines(bytes: &[u8]) -> u64 {
    let lone_returns =
        memchr::memchr_iter(b'\r', bytes).filter(|&at| bytes.get(at + 1) != Some(&b'\n'));
    (memchr::memchr_iter(b'\n', bytes).count() + lone_returns.count()) as u64
}

fn last_line_start(bytes: &[u8]) -> usize {
    memchr::memrchr2(b'\n', b'\r', bytes).map_or(0, |line_break| line_break + 1)
}

impl<'a> Blocks<'a> {
    pub fn new(input: Input<'a>, origin: Origin, skips_long_lines: bool) -> Self {
        Self {
            input,
            origin,
            skips_long_lines,
            pending: Vec::new(),
            ended: false,
            lines_before: 0,
        }
    }

    /// The next mebibyte or so of whole lines, to recognise the format by. `None` if only blanks
    /// are left.
    pub fn sample(&mut self) -> Result<Option<&[u8]>> {
        let mut pending = std::mem::take(&mut self.pending);
        loop {
            self.fill(&mut pending, MAX_RECORD_BYTES)?;
            let whole_lines = last_line_start(&pending);
            if self.ended || !pending[..whole_lines].trim_ascii().is_empty() {
                break;
            }
            self.lines_before += count_lines(&pending[..whole_lines]);
            pending.drain(..whole_lines);
        }
        self.pending = pending;
        let end = if self.ended {
            self.pending.len()
        } else {
            last_line_start(&self.pending)
        };
        let sample = &self.pending[..end];
        if !self.skips_long_lines && sample.trim_ascii() == LONG_LINE {
            return Err(bad_input!(
                "{}: {LONG_LINE_PROBLEM}",
                self.origin.place(self.lines_before)
            ));
        }
        Ok(Some(sample).filter(|sample| !sample.trim_ascii().is_empty()))
    }

    pub fn skip(&mut self, bytes: usize) {
        self.lines_before += count_lines(&self.pending[..bytes]);
        self.pending.drain(..bytes);
    }

    pub fn next(&mut self, layout: &FileLayout, block: &mut Vec<u8>) -> Result<Next> {
        block.clear();
        block.append(&mut self.pending);
        let mut wanted = BLOCK_BYTES;
        let cut = loop {
            self.fill(block, wanted)?;
            if let Some(end) = layout.section_end(block, self.ended) {
                break end;
            }
            match layout.last_record_end(block) {
                _ if self.ended => break block.len(),
                Some(end) => break sub_samples::end_between_samples(layout, block, end),
                None if block.len() > MAX_RECORD_BYTES => return Ok(Next::TooLong),
                None => wanted = block.len() + BLOCK_BYTES,
            }
        };
        self.pending.extend_from_slice(&block[cut..]);
        block.truncate(cut);
        Ok(if cut == 0 { Next::End } else { Next::Block })
    }

    /// Reads until the buffer has this length, and then on to the end of its last line if that is
    /// long.
    fn fill(&mut self, buffer: &mut Vec<u8>, length: usize) -> Result<()> {
        loop {
            self.read_up_to(buffer, length)?;
            let start = last_line_start(buffer);
            if buffer.len() - start <= BLOCK_BYTES / 2 {
                return Ok(());
            }
            self.finish_long_line(buffer, start)?;
            if self.ended || buffer.len() >= length {
                return Ok(());
            }
        }
    }

    /// Reads to the end of the line at `start`, and puts [`LONG_LINE`] in its place if it is over
    /// the limit.
    fn finish_long_line(&mut self, buffer: &mut Vec<u8>, start: usize) -> Result<()> {
        let mut searched = start;
        let mut is_too_long = false;
        let end = loop {
            if let Some(offset) = memchr::memchr2(b'\n', b'\r', &buffer[searched..]) {
                break searched + offset;
            }
            if buffer.len() - start > MAX_RECORD_BYTES {
                is_too_long = true;
                buffer.truncate(start);
                self.ended |= !self.skips_long_lines;
            }
            searched = buffer.len();
            if self.ended {
                break searched;
            }
            self.read_up_to(buffer, searched + BLOCK_BYTES / 2)?;
        };
        if is_too_long || end - start > MAX_RECORD_BYTES {
            buffer.splice(start..end, LONG_LINE.iter().copied());
        }
        Ok(())
    }

    fn read_up_to(&mut self, buffer: &mut Vec<u8>, length: usize) -> Result<()> {
        let wanted = length.saturating_sub(buffer.len());
        if !self.ended && wanted > 0 {
            buffer.reserve(wanted);
            let read = self.input.by_ref().take(wanted as u64).read_to_end(buffer);
            self.ended = read.map_err(|cause| read_error(&self.origin.name, &cause))? < wanted;
        }
        Ok(())
    }
}

pub fn read_error(name: &str, cause: &std::io::Error) -> Error {
    if let Some(error) = cause
        .get_ref()
        .and_then(|inner| inner.downcast_ref::<Error>())
    {
        return error.clone().at(name);
    }
    match cause.raw_os_error() {
        Some(_) => failed!("cannot read {name}: {cause}"),
        None => {
            bad_input!(
                "{name}: the compressed data is cut off or damaged ({cause}). Copy the file \
                 again"
            )
        }
    }
}
