//! A file's fields, and how its records split into the cells that are in use.

use std::borrow::Cow;

use memchr::{memchr2, memmem};
use regex::bytes::{CaptureLocations, Regex};

use super::{access_log, delimited, json};

pub const W3C_FIELDS: &[u8] = b"#Fields:";

pub struct Layout {
    pub syntax: Syntax,
    pub fields: Vec<String>,
    pub description: String,
    /// Where the rows begin in the sample.
    pub rows_start: usize,
}

pub enum Syntax {
    Delimited { delimiter: u8, header: Vec<u8> },
    JsonLines,
    Combined,
    Alb,
    W3c { directive: Vec<u8> },
    Pattern(Regex),
}

/// The fields in use, and one record's values for them.
pub struct Cells<'a> {
    pub values: Vec<Option<Cow<'a, [u8]>>>,
    /// The column of each value, and the other way round.
    columns: Vec<usize>,
    slots: Vec<Option<usize>>,
    json_path: Vec<u8>,
    captures: Option<CaptureLocations>,
}

impl<'a> Cells<'a> {
    pub fn of(columns: &[usize]) -> Self {
        let width = columns.iter().max().map_or(0, |last| last + 1);
        let slots = (0..width).map(|column| columns.iter().position(|&used| used == column)).collect();
        Self {
            values: vec![None; columns.len()],
            columns: columns.to_vec(),
            slots,
            json_path: Vec::new(),
            captures: None,
        }
    }

    #[inline(always)]
    fn set(&mut self, column: usize, value: impl Into<Cow<'a, [u8]>>) {
        if let Some(&Some(slot)) = self.slots.get(column) {
            self.values[slot] = Some(value.into());
        }
    }
}

pub enum Record {
    Row,
    /// An empty row or a comment.
    Blank,
    Bad(String),
    /// Nothing after it can be trusted, so it cannot be skipped.
    Fatal(&'static str),
}

pub fn lines(sample: &[u8]) -> impl Iterator<Item = &[u8]> {
    sample
        .split(|&byte| byte == b'\n' || byte == b'\r')
        .map(<[u8]>::trim_ascii)
        .filter(|line| !line.is_empty())
}

impl Layout {
    /// `None` if it is not a table.
    pub fn delimiter(&self) -> Option<u8> {
        if let Syntax::Delimited { delimiter, .. } = self.syntax { Some(delimiter) } else { None }
    }

    /// Whether the fields are those of a known kind of access log, or may be, as in JSON.
    pub fn may_be_access_log(&self) -> bool {
        !matches!(self.syntax, Syntax::Delimited { .. } | Syntax::Pattern(_))
    }

    pub fn is_always_access_log(&self) -> bool {
        matches!(self.syntax, Syntax::Combined | Syntax::Alb | Syntax::W3c { .. })
    }

    /// Semicolons are what spreadsheets write where the comma is the decimal mark.
    pub fn has_decimal_commas(&self) -> bool {
        matches!(self.syntax, Syntax::Delimited { delimiter: b';', .. })
    }

    /// Whether a record is the header again, as in files joined with `cat`.
    pub fn is_header(&self, record: &[u8]) -> bool {
        let record = record.trim_ascii();
        let record = record.strip_prefix("\u{feff}".as_bytes()).unwrap_or(record);
        matches!(&self.syntax, Syntax::Delimited { header, .. } if header == record)
    }

    pub fn last_record_end(&self, block: &[u8]) -> Option<usize> {
        match self.syntax {
            Syntax::Delimited { delimiter, .. } => delimited::last_record_end(block, delimiter),
            _ => delimited::last_line_end(block),
        }
    }

    /// Where a W3C log declares other fields than these, if it does in `block`.
    pub fn section_end(&self, block: &[u8], is_last: bool) -> Option<usize> {
        let Syntax::W3c { directive } = &self.syntax else { return None };
        let whole_lines = if is_last { block } else { &block[..delimited::last_line_end(block)?] };
        memmem::find_iter(whole_lines, W3C_FIELDS).find(|&at| {
            let starts_line = at == 0 || matches!(block[at - 1], b'\n' | b'\r');
            starts_line && lines(&whole_lines[at..]).next() != Some(directive)
        })
    }

    /// Splits the record at `start` into `cells`. Returns where the next one starts.
    #[inline(always)]
    pub fn split<'a>(&self, block: &'a [u8], start: usize, cells: &mut Cells<'a>) -> (usize, Record) {
        cells.values.iter_mut().for_each(|value| *value = None);
        let Syntax::Delimited { delimiter, .. } = self.syntax else {
            let end = memchr2(b'\n', b'\r', &block[start..]).map_or(block.len(), |length| start + length);
            return (block.len().min(end + 1), self.split_line(block[start..end].trim_ascii(), cells));
        };
        let mut filled = 0;
        let end = delimited::split_record(block, start, delimiter, |column, value| {
            filled = if value.is_empty() { filled } else { column + 1 };
            cells.set(column, value);
        });
        match end {
            Err(delimited::UnclosedQuote) => (
                block.len(),
                Record::Fatal("a quote is opened here and never closed. Close it, or remove it"),
            ),
            Ok(end) if filled == 0 => (end, Record::Blank),
            Ok(end) if filled > self.fields.len() => (end, self.too_many_cells(filled)),
            Ok(end) => (end, Record::Row),
        }
    }

    #[cold]
    fn too_many_cells(&self, cells: usize) -> Record {
        let header = self.fields.len();
        Record::Bad(format!(
            "{cells} cells where the header has {header}. Quote any cell that holds the delimiter"
        ))
    }

    fn split_line<'a>(&self, line: &'a [u8], cells: &mut Cells<'a>) -> Record {
        let width = cells.slots.len();
        let problem = match &self.syntax {
            _ if line.is_empty() => return Record::Blank,
            Syntax::W3c { .. } if line[0] == b'#' => return Record::Blank,
            Syntax::W3c { .. } if line.contains(&b'\t') => {
                (0..width)
                    .zip(line.split(|&byte| byte == b'\t'))
                    .for_each(|(column, value)| cells.set(column, value));
                None
            }
            Syntax::Alb | Syntax::W3c { .. } | Syntax::Delimited { .. } => {
                access_log::split_words(line, 0..width, |column, value| cells.set(column, value));
                None
            }
            Syntax::Combined => {
                access_log::split_combined(line, width, |column, value| cells.set(column, value))
                    .is_none()
                    .then_some("is not in Common Log Format. For another layout give --pattern")
            }
            Syntax::JsonLines => self.split_json(line, cells),
            Syntax::Pattern(regex) => {
                let groups = cells.captures.get_or_insert_with(|| regex.capture_locations());
                let matched = regex.captures_read(groups, line).is_some();
                for (value, &group) in cells.values.iter_mut().zip(&cells.columns).filter(|_| matched) {
                    *value = groups.get(group).map(|(start, end)| line[start..end].into());
                }
                (!matched).then_some("does not match the pattern. Widen the pattern")
            }
        };
        problem.map_or(Record::Row, |problem| {
            Record::Bad(format!("{} {problem}", crate::model::text::quoted(line)))
        })
    }

    fn split_json<'a>(&self, line: &'a [u8], cells: &mut Cells<'a>) -> Option<&'static str> {
        let Cells { values, columns, json_path, .. } = cells;
        let walked = json::walk(line, json_path, |path, text| {
            if let Some(slot) = columns.iter().position(|&column| self.fields[column].as_bytes() == path) {
                values[slot] = json::text_of(text);
            }
        });
        match walked {
            Ok(()) | Err(json::Flaw::CutOff) => None,
            Err(json::Flaw::Malformed) => Some("is not one JSON object. Mend the line"),
            Err(json::Flaw::TooDeep) => Some("is nested deeper than the limit of 128. Flatten it"),
        }
    }
}
