//! CSV files of results, safe to open in a spreadsheet.

use std::fmt::Display;
use std::io::{self, Write};

use serde::Serialize;
use serde_json::{Map, Value};

type Fill<'a> = Box<dyn Fn(&mut Rows<&mut dyn Write>) -> io::Result<()> + Sync + 'a>;

pub(super) fn fields_of(result: &impl Serialize) -> Map<String, Value> {
    match serde_json::to_value(result) {
        Ok(Value::Object(fields)) => fields,
        _ => unreachable!("a result is a struct of plain values"),
    }
}

fn with_ranges_apart(mut fields: Map<String, Value>) -> Map<String, Value> {
    let mut ends = Vec::new();
    for (field, value) in &fields {
        if let Some((figure, [least, most])) = field
            .strip_suffix("_range")
            .zip(value.as_array().map(Vec::as_slice))
        {
            ends.push((format!("{figure}_least"), least.clone()));
            ends.push((format!("{figure}_most"), most.clone()));
        }
    }
    fields.extend(ends);
    fields
}

/// A CSV file whose rows are worked out only if it is written.
pub struct Sheet<'a> {
    pub name: &'static str,
    fill: Fill<'a>,
}

impl<'a> Sheet<'a> {
    pub fn new(
        name: &'static str,
        fill: impl Fn(&mut Rows<&mut dyn Write>) -> io::Result<()> + Sync + 'a,
    ) -> Self {
        Self {
            name,
            fill: Box::new(fill),
        }
    }

    /// Makes a sheet with a row for each result, and a column for each of its fields that is not a
    /// list or an object. A range gets two, such as `rejected_least` and `rejected_most`.
    pub fn of_objects(name: &'static str, results: impl IntoIterator<Item: Serialize>) -> Self {
        let objects: Vec<_> = results
            .into_iter()
            .map(|result| with_ranges_apart(fields_of(&result)))
            .collect();
        Self::new(name, move |rows| {
            let mut columns: Vec<&str> = Vec::new();
            for (field, value) in objects.iter().flatten() {
                if !value.is_array() && !value.is_object() && !columns.contains(&field.as_str()) {
                    columns.push(field);
                }
            }
            rows.row.extend(&columns);
            rows.end()?;
            for object in &objects {
                for &column in &columns {
                    match object.get(column) {
                        Some(Value::String(text)) => rows.text(text),
                        value => rows.optional(value.filter(|value| !value.is_null())),
                    };
                }
                rows.end()?;
            }
            Ok(())
        })
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut rows = Rows::new(out);
        (self.fill)(&mut rows)?;
        rows.finish().map(drop)
    }
}

/// Builds each row a cell at a time.
pub struct Rows<W: Write> {
    csv: csv::Writer<W>,
    row: csv::ByteRecord,
    cell: Vec<u8>,
}

impl<W: Write> Rows<W> {
    pub fn new(out: W) -> Self {
        Self {
            csv: csv::Writer::from_writer(out),
            row: csv::ByteRecord::new(),
            cell: Vec::new(),
        }
    }

    /// `columns` holds the names with commas between them, as the file will.
    pub fn header(&mut self, columns: &str) -> io::Result<()> {
        self.row.extend(columns.split(','));
        self.end()
    }

    /// Adds a cell of text from the user. Text that a spreadsheet would run as a formula gets a
    /// leading apostrophe.
    pub fn text(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        let text = text.as_ref();
        match (text, text.trim_ascii_start()) {
            ([b'\t' | b'\r', ..], _) | (_, [b'=' | b'+' | b'-' | b'@', ..]) => {
                self.row.push_field(&[b"'", text].concat())
            }
            _ => self.row.push_field(text),
        }
        self
    }

    pub fn number(&mut self, number: u64) -> &mut Self {
        self.row
            .push_field(itoa::Buffer::new().format(number).as_bytes());
        self
    }

    pub fn optional(&mut self, value: Option<impl Display>) -> &mut Self {
        self.cell.clear();
        if let Some(value) = value {
            write!(self.cell, "{value}").expect("a Vec takes any write");
        }
        self.row.push_field(&self.cell);
        self
    }

    pub fn end(&mut self) -> io::Result<()> {
        let written = self.csv.write_byte_record(&self.row);
        self.row.clear();
        written.map_err(crate::trace::io_error)
    }

    pub fn finish(self) -> io::Result<W> {
        self.csv
            .into_inner()
            .map_err(csv::IntoInnerError::into_error)
    }
}
