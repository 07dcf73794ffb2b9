//! A file's fields, and how its records split into the cells that are in use.

use std::borrow::Cow;
use std::ops::Range;

use memchr::memchr2;
use regex::bytes::{CaptureLocations, Regex};

use super::access_log::{FirstExtra, Records};
use super::known::LogFormat;
use super::template::{Extent, Template};
use super::w3c::Directives;
use super::{access_log, delimited, json, other_lines};
use crate::logs::times::dates::{TimeUnit, Zone};
use crate::model::text::quoted;
use crate::model::{Message, message};
use crate::option_name::OptionName;

/// JSON that uses data as member names can have any number of paths, so only this many become
/// fields.
pub const MOST_JSON_FIELDS: usize = 5000;

const SEVERAL_RECORDS: &str = "holds more than one record. Put each on a line of its own";

pub struct FileLayout {
    pub syntax: Syntax,
    pub fields: Vec<String>,
    /// The known log format that the file is in, if any.
    pub format: Option<&'static LogFormat>,
    pub description: String,
    /// Where the rows begin in the sample.
    pub rows_start: usize,
    /// The zone that the file states for its times.
    pub zone: Option<Zone>,
    /// The `strftime` pattern of the times, if the log's format gives one.
    pub time_format: Option<String>,
    /// The unit that a row under the header gives for its times.
    pub time_unit: Option<TimeUnit>,
    /// Whether a pasted format says that its time is the request's end.
    pub time_is_end: Option<bool>,
    /// The column after the user agent that holds nginx's `$request_time`, in a combined log.
    pub request_time_column: Option<usize>,
    /// What the first field after the user agent holds, in a combined log.
    pub first_extra: FirstExtra,
    /// Whether the log's only path is the one after any redirect.
    pub has_only_final_paths: bool,
    /// The fields that the log leaves empty when there is no value. A dash in such a field was
    /// really sent by a client.
    pub left_empty: Vec<usize>,
}

pub enum Syntax {
    Delimited {
        delimiter: u8,
        header: Vec<u8>,
    },
    JsonLines,
    Combined,
    /// Lines are split by a template. For a known format only the first `sure_after` fields must
    /// fit; without that number, the whole line must.
    Template {
        template: Template,
        sure_after: Option<usize>,
    },
    W3c(Directives),
    Pattern(Regex),
}

/// The fields in use, and one record's values for them.
pub struct Cells<'a> {
    pub values: Vec<Option<Cow<'a, [u8]>>>,
    /// `columns` maps a slot in `values` to its column, and `slots` maps a column back to its slot.
    columns: Vec<usize>,
    slots: Vec<Option<usize>>,
    json_path: Vec<u8>,
    places: Vec<Range<usize>>,
    captures: Option<CaptureLocations>,
}

impl<'a> Cells<'a> {
    /// Columns from this number on are not split from a row, but filled in afterwards.
    pub const OUTSIDE_THE_FILE: usize = 1 << 30;

    pub fn of(columns: &[usize]) -> Self {
        let in_the_file = columns
            .iter()
            .filter(|&&column| column < Self::OUTSIDE_THE_FILE);
        let width = in_the_file.max().map_or(0, |last| last + 1);
        let slots = (0..width)
            .map(|column| columns.iter().position(|&used| used == column))
            .collect();
        Self {
            values: vec![None; columns.len()],
            columns: columns.to_vec(),
            slots,
            json_path: Vec::new(),
            places: Vec::new(),
            captures: None,
        }
    }

    /// Fills the cells from the line, and returns whether it fits the template.
    fn take_from(&mut self, template: &Template, extent: Extent, line: &'a [u8]) -> bool {
        let mut places = std::mem::take(&mut self.places);
        let fits = template.split(line, extent, &mut places);
        for (column, place) in places.iter().cloned().enumerate().filter(|_| fits) {
            self.set(column, &line[place]);
        }
        self.places = places;
        fits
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
    /// A row whose line ends early, so that a field that it lacks may only have been cut off.
    CutOff,
    /// An empty row or a comment.
    Blank,
    Bad(Message),
    /// Nothing after this record can be trusted, so it cannot be skipped as a bad row.
    Fatal(&'static str),
}

impl FileLayout {
    pub fn new(syntax: Syntax, fields: Vec<String>, description: &str) -> Self {
        Self {
            syntax,
            fields,
            format: None,
            description: description.into(),
            rows_start: 0,
            zone: None,
            time_format: None,
            time_unit: None,
            time_is_end: None,
            request_time_column: None,
            first_extra: FirstExtra::Other,
            has_only_final_paths: false,
            left_empty: Vec::new(),
        }
    }

    /// Returns the delimiter between cells, or `None` if the file is not a table.
    pub fn delimiter(&self) -> Option<u8> {
        if let Syntax::Delimited { delimiter, .. } = self.syntax {
            Some(delimiter)
        } else {
            None
        }
    }

    /// Whether the file is a server's log, and not a table or JSON of the user's own.
    pub fn is_access_log(&self) -> bool {
        self.format.is_some() || matches!(self.syntax, Syntax::Template { .. })
    }

    pub fn dash_means_absent(&self, column: usize) -> bool {
        self.delimiter().is_none()
            && column < Cells::OUTSIDE_THE_FILE
            && !self.left_empty.contains(&column)
    }

    /// Semicolons are what spreadsheets write where the comma is the decimal mark.
    pub fn has_decimal_commas(&self) -> bool {
        matches!(
            self.syntax,
            Syntax::Delimited {
                delimiter: b';',
                ..
            }
        )
    }

    /// Whether a record is the header again, as in files joined with `cat`.
    pub fn is_header(&self, record: &[u8]) -> bool {
        matches!(&self.syntax, Syntax::Delimited { header, .. } if header == record.trim_ascii())
    }

    pub fn last_record_end(&self, block: &[u8]) -> Option<usize> {
        match self.syntax {
            Syntax::Delimited { delimiter, .. } => delimited::last_record_end(block, delimiter),
            _ => delimited::last_line_end(block),
        }
    }

    /// Finds where in `block` this layout stops applying. Only a W3C log can change its layout
    /// part-way.
    pub fn section_end(&self, block: &[u8], is_last: bool) -> Option<usize> {
        let Syntax::W3c(directives) = &self.syntax else {
            return None;
        };
        directives.change_in(block, is_last)
    }

    /// Splits the record at `start` into `cells`. Returns where the next record starts.
    #[inline(always)]
    pub fn split<'a>(
        &self,
        block: &'a [u8],
        start: usize,
        cells: &mut Cells<'a>,
    ) -> (usize, Record) {
        cells.values.iter_mut().for_each(|value| *value = None);
        let Syntax::Delimited { delimiter, .. } = self.syntax else {
            let end =
                memchr2(b'\n', b'\r', &block[start..]).map_or(block.len(), |length| start + length);
            return (
                block.len().min(end + 1),
                self.split_line(block[start..end].trim_ascii(), cells),
            );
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
        Record::Bad(message![
            "{cells} cells where the header has {header}. Quote any cell that holds the \
             delimiter"
        ])
    }

    fn split_line<'a>(&self, line: &'a [u8], cells: &mut Cells<'a>) -> Record {
        let split = match &self.syntax {
            _ if line.is_empty() => Ok(Record::Blank),
            Syntax::W3c(_) | Syntax::Delimited { .. } => self.split_w3c(line, cells),
            Syntax::Combined => split_combined(line, cells),
            Syntax::Template {
                template,
                sure_after,
            } => split_by_template(template, *sure_after, line, cells),
            Syntax::JsonLines => match self.split_json(line, cells) {
                Ok(()) => Ok(Record::Row),
                Err(json::Flaw::CutOff) if json::ends_with_another_object(line) => {
                    Err(SEVERAL_RECORDS.into())
                }
                Err(json::Flaw::CutOff) => Ok(Record::CutOff),
                Err(json::Flaw::Malformed) => Err("is not one JSON object. Mend the line".into()),
                Err(json::Flaw::TooDeep) => {
                    Err("is nested deeper than the limit of 128. Flatten it".into())
                }
            },
            Syntax::Pattern(regex) => split_by_pattern(regex, line, cells),
        };
        split.unwrap_or_else(|problem| Record::Bad(message![quoted(line), " ", problem]))
    }

    fn split_w3c<'a>(&self, line: &'a [u8], cells: &mut Cells<'a>) -> Result<Record, Message> {
        if line[0] == b'#' {
            return Ok(Record::Blank);
        }
        let declared = self.fields.len();
        let mut has_too_many = false;
        let mut set = |column, value: &'a [u8]| {
            has_too_many |= column == declared;
            cells.set(column, value);
        };
        if line.contains(&b'\t') {
            for (column, value) in line.split(|&byte| byte == b'\t').enumerate() {
                set(column, value);
            }
        } else if other_lines::is_a_known_message(line) {
            // A server's message can begin with a date and a time, as a row does.
            return Err("is a server's message".into());
        } else {
            access_log::split_words(line, 0..declared + 1, access_log::Lists::HaveNoSpaces, set);
        }
        if has_too_many {
            return Err(message![
                "has more than the {declared} fields that #Fields names. Mend the line"
            ]);
        }
        Ok(Record::Row)
    }

    fn split_json<'a>(&self, line: &'a [u8], cells: &mut Cells<'a>) -> Result<(), json::Flaw> {
        let Cells {
            values,
            columns,
            json_path,
            ..
        } = cells;
        json::walk(line, json_path, |path, text| {
            if let Some(slot) = columns.iter().position(|&column| {
                self.fields
                    .get(column)
                    .is_some_and(|name| name.as_bytes() == path)
            }) {
                values[slot] = json::text_of(text);
            }
        })
    }
}

fn split_combined<'a>(line: &'a [u8], cells: &mut Cells<'a>) -> Result<Record, Message> {
    let width = cells.slots.len();
    match access_log::split_combined(line, width, |column, value| cells.set(column, value)) {
        Some(Records::One) => Ok(Record::Row),
        Some(Records::Several) => Err(SEVERAL_RECORDS.into()),
        None => Err(message![
            "is not in Common Log Format. Mend the line, or for another layout give ",
            OptionName::LogFormat
        ]),
    }
}

/// A known format is read only as far as the fields in use, which is quicker and tolerates versions
/// with other trailing fields.
fn split_by_template<'a>(
    template: &Template,
    sure_after: Option<usize>,
    line: &'a [u8],
    cells: &mut Cells<'a>,
) -> Result<Record, Message> {
    let fits = match sure_after {
        None => cells.take_from(template, Extent::Whole, line),
        Some(sure_after) => (sure_after..=cells.slots.len().max(sure_after))
            .rev()
            .any(|fields| {
                let ends_in_use = fields == sure_after || cells.slots[fields - 1].is_some();
                ends_in_use && cells.take_from(template, Extent::First(fields), line)
            }),
    };
    let record = if fits {
        Record::Row
    } else if !other_lines::is_a_known_message(line)
        && cells.take_from(template, Extent::CutOff, line)
    {
        Record::CutOff
    } else {
        return Err("is not in the format of the other lines. Mend the line".into());
    };
    if template.has_another_record(
        line,
        &cells.places,
        sure_after.map_or(Extent::Whole, Extent::First),
    ) {
        return Err(SEVERAL_RECORDS.into());
    }
    Ok(record)
}

fn split_by_pattern<'a>(
    regex: &Regex,
    line: &'a [u8],
    cells: &mut Cells<'a>,
) -> Result<Record, Message> {
    let groups = cells
        .captures
        .get_or_insert_with(|| regex.capture_locations());
    if regex.captures_read(groups, line).is_none() {
        return Err("does not match the pattern. Widen the pattern".into());
    }
    for (value, &group) in cells.values.iter_mut().zip(&cells.columns) {
        *value = groups
            .get(group)
            .map(|(start, end)| line[start..end].into());
    }
    Ok(Record::Row)
}
