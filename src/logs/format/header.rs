//! Finds a delimited file's delimiter and header, below any title.

use super::delimited::split_record;
use crate::logs::options::ReadOptions;
use crate::logs::source::input::IF_NOT_TEXT;
use crate::logs::times::dates::{TimeUnit, looks_like_time};
use crate::logs::times::names::{is_time_name, unit_in_cell};
use crate::model::text::{printable, quoted};
use crate::model::{Result, bad_input};
use crate::option_name::OptionName;
use crate::trace::field::names::{folded, is_key_name, same_name};

const DELIMITERS: [u8; 4] = [b',', b'\t', b';', b'|'];
/// How far down a header may be, not counting empty rows.
const ROWS_SEARCHED: usize = 50;

pub struct Header {
    pub delimiter: u8,
    pub names: Vec<String>,
    /// How many rows of text, such as a title, stand above the header.
    pub titles: usize,
    /// Where the header ends, and where the rows begin, which is later if a row of units comes
    /// between.
    pub end: usize,
    pub rows_start: usize,
    pub time_unit: Option<TimeUnit>,
}

struct Row {
    cells: Vec<String>,
    span: std::ops::Range<usize>,
}

impl Row {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    /// Returns `Some` for a row of units such as `ms,,tokens`, with the time's unit if it names
    /// one. A row with a key and no time is data, not units.
    fn time_unit(&self, time_column: usize, names: &[String]) -> Option<Option<TimeUnit>> {
        let time = self.cells.get(time_column)?;
        let others = || {
            self.cells
                .iter()
                .zip(names)
                .filter(|(cell, _)| *cell != time && !folded(cell).is_empty())
        };
        let has_a_number = others().any(|(cell, _)| cell.starts_with(|c: char| c.is_ascii_digit()));
        let has_a_key = others().any(|(_, name)| is_key_name(name));
        let lacks_a_time = folded(time).is_empty();
        unit_in_cell(time).filter(|_| {
            !(has_a_number
                || lacks_a_time && (has_a_key || !names.iter().any(|name| is_key_name(name))))
        })
    }
}

fn first_rows(sample: &[u8], delimiter: u8) -> Vec<Row> {
    let mut rows = Vec::new();
    let mut at = 0;
    while at < sample.len() && rows.len() < ROWS_SEARCHED {
        let mut cells = Vec::new();
        let Ok(end) = split_record(sample, at, delimiter, |_, cell| {
            cells.push(printable(cell.trim_ascii()))
        }) else {
            break;
        };
        rows.extend(
            Some(Row {
                cells,
                span: at..end,
            })
            .filter(|row| row.filled() > 0),
        );
        at = end;
    }
    rows
}

/// Splits the first rows by each candidate delimiter.
fn candidate_tables(sample: &[u8], delimiter: Option<u8>) -> Vec<(u8, Vec<Row>)> {
    let candidates = delimiter.map_or(DELIMITERS.to_vec(), |given| vec![given]);
    candidates
        .into_iter()
        .map(|each| (each, first_rows(sample, each)))
        .collect()
}

fn header_at(delimiter: u8, rows: &[Row], index: usize) -> Header {
    let end = rows[index].span.end;
    Header {
        delimiter,
        names: rows[index].cells.clone(),
        titles: index,
        end,
        rows_start: end,
        time_unit: None,
    }
}

/// Looks for the first row that has one of the names sought, which is the surest sign of a header.
/// Returns the delimiter, the rows and the header's place among them.
fn row_naming<'a>(
    tables: &'a [(u8, Vec<Row>)],
    is_sought: &dyn Fn(&str) -> bool,
) -> Option<(u8, &'a [Row], usize)> {
    let named = tables.iter().flat_map(|(delimiter, rows)| {
        let is_a_header = |&index: &usize| {
            let mut cells = rows[index].cells.iter();
            cells.clone().any(|cell| is_sought(cell)) && !cells.any(|cell| is_epoch_or_date(cell))
        };
        (0..rows.len())
            .filter(is_a_header)
            .map(|index| (*delimiter, &rows[..], index))
    });
    named.min_by_key(|&(_, rows, index)| {
        (
            rows[index].filled() < 2,
            rows[index].span.start,
            std::cmp::Reverse(rows[index].filled()),
        )
    })
}

/// Finds the header of a lookup table, which names a field of the trace.
pub fn naming_a_field(sample: &[u8], is_a_field: &dyn Fn(&str) -> bool) -> Result<Header> {
    let tables = candidate_tables(sample, None);
    let (delimiter, rows, index) =
        row_naming(&tables, is_a_field).map_or_else(|| first_of_the_usual_shape(&tables), Ok)?;
    Ok(header_at(delimiter, rows, index))
}

fn naming_the_time(tables: &[(u8, Vec<Row>)], options: &ReadOptions) -> Option<Header> {
    let names_time = |cell: &str| match options.time.0.first() {
        Some(given) => same_name(cell, given),
        None => is_time_name(cell),
    };
    let (delimiter, rows, index) =
        row_naming(tables, &names_time).filter(|_| !options.no_header)?;
    let mut header = header_at(delimiter, rows, index);
    let time_column = header.names.iter().position(|name| names_time(name))?;
    if let Some(below) = rows.get(index + 1)
        && let Some(unit) = below.time_unit(time_column, &header.names)
    {
        header.time_unit = unit;
        header.rows_start = below.span.end;
    }
    Some(header)
}

/// Whether the sample is a table with a header that names the time column.
pub fn names_the_time(sample: &[u8], options: &ReadOptions) -> bool {
    naming_the_time(&candidate_tables(sample, None), options).is_some()
}

/// Chooses the delimiter that cuts the most rows into the same number of cells, and the first of
/// those rows.
fn first_of_the_usual_shape(tables: &[(u8, Vec<Row>)]) -> Result<(u8, &[Row], usize)> {
    let shapes = tables.iter().rev().flat_map(|(delimiter, rows)| {
        let alike = |row: &Row| {
            rows.iter()
                .filter(|other| other.cells.len() == row.cells.len())
                .count()
        };
        (0..rows.len()).rev().map(move |index| {
            (
                (rows[index].filled() > 1, alike(&rows[index])),
                *delimiter,
                rows,
                index,
            )
        })
    });
    let Some((_, delimiter, rows, index)) = shapes.max_by_key(|shape| shape.0) else {
        return Err(bad_input!(
            "no row can be read: it is empty, or its first quote is never closed"
        ));
    };
    Ok((delimiter, rows, index))
}

pub fn find(sample: &[u8], delimiter: Option<u8>, options: &ReadOptions) -> Result<Header> {
    let tables = candidate_tables(sample, delimiter);
    if let Some(header) = naming_the_time(&tables, options) {
        return Ok(header);
    }

    let (delimiter, rows, index) = first_of_the_usual_shape(&tables)?;
    let first = &rows[index];
    if options.no_header {
        let names = (1..=first.cells.len())
            .map(|number| number.to_string())
            .collect();
        return Ok(Header {
            delimiter,
            names,
            titles: 0,
            end: 0,
            rows_start: 0,
            time_unit: None,
        });
    }
    let line = quoted(sample[first.span.clone()].trim_ascii());
    if first
        .cells
        .iter()
        .any(|cell| looks_like_time(cell.as_bytes()))
    {
        return Err(bad_input!([
            "no header: the first row, {line}, looks like data. Add a header such as \
             time,key, or give ",
            OptionName::NoHeader,
            " and the columns by number, as in ",
            OptionName::Time.set_to(1),
            " ",
            OptionName::Key.set_to(2),
            ". {IF_NOT_TEXT}"
        ]));
    }
    if first.cells.len() == 1 && first.cells[0].contains(' ') {
        return Err(bad_input!([
            "the format of {line} is not recognised. Give ",
            OptionName::LogFormat,
            ", ",
            OptionName::Delimiter,
            " or ",
            OptionName::Pattern,
            ". {IF_NOT_TEXT}"
        ]));
    }
    Ok(header_at(delimiter, rows, index))
}

/// Whether a cell holds a time. A header never holds a time, so this check keeps a row of data that
/// contains the word "time" from being mistaken for the header.
fn is_epoch_or_date(cell: &str) -> bool {
    (cell.len() > 4 || cell.contains('.')) && looks_like_time(cell.as_bytes())
}
