//! A table that gives a trace more fields, such as each client's plan.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::blocks::{count_lines, read_error};
use super::delimited::{UnclosedQuote, split_record};
use super::names::same_name;
use super::source::Source;
use crate::model::text::{count, printable, quoted};
use crate::model::{Result, Silent, bad_input};
use crate::trace::{KeyId, KeyTable, MAX_KEY_BYTES};

const MAX_ROWS: u64 = 5_000_000;
const MAX_COLUMNS: usize = 64;
const MAX_BYTES: u64 = 512 << 20;

/// The path of a table, which is read when it is first needed.
#[derive(Clone, serde::Deserialize)]
#[serde(from = "String")]
pub struct LookupFile {
    pub path: PathBuf,
    table: OnceLock<Result<Arc<Lookup>>>,
}

impl From<String> for LookupFile {
    fn from(path: String) -> Self {
        Self {
            path: path.into(),
            table: OnceLock::new(),
        }
    }
}

impl std::fmt::Debug for LookupFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.path.fmt(f)
    }
}

impl LookupFile {
    pub fn table(&self) -> Result<Arc<Lookup>> {
        self.table
            .get_or_init(|| Lookup::load(&self.path).map(Arc::new))
            .clone()
    }
}

pub struct Lookup {
    pub file: String,
    /// The field of the trace whose values the first column holds.
    pub by: String,
    /// The names of the other columns.
    pub fields: Vec<String>,
    ids: KeyTable,
    /// The cells of those other columns, row by row, as numbers in `texts`.
    cells: Vec<KeyId>,
    texts: KeyTable,
}

fn read_bytes(source: &Source) -> Result<Vec<u8>> {
    let file = source.name();
    let too_large = || bad_input!("{file} is over 512 MiB: keep only the rows and columns in use");
    if source.size()? > MAX_BYTES {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    let mut input = source.open(&Silent)?.take(MAX_BYTES + 1);
    input
        .read_to_end(&mut bytes)
        .map_err(|cause| read_error(&file, &cause))?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(too_large());
    }
    if count_lines(&bytes) > MAX_ROWS + 1 {
        return Err(bad_input!(
            "{file} has over {} rows: keep only the clients that are in the trace",
            count(MAX_ROWS)
        ));
    }
    Ok(bytes)
}

impl Lookup {
    fn load(path: &Path) -> Result<Self> {
        let source = Source::File(path.into());
        let bytes = read_bytes(&source)?;
        let delimiter = bytes.iter().find(|byte| b",;\t|".contains(byte));
        let delimiter = delimiter.copied().unwrap_or(b',');
        let mut lookup = Self {
            file: source.name(),
            by: String::new(),
            fields: Vec::new(),
            ids: KeyTable::default(),
            cells: Vec::new(),
            texts: KeyTable::default(),
        };
        let mut row = Vec::new();
        let mut start = 0;
        while start < bytes.len() {
            let place = || format!("{}:{}", source.name(), count_lines(&bytes[..start]) + 1);
            row.clear();
            let end = split_record(&bytes, start, delimiter, |_, cell| row.push(cell)).map_err(
                |UnclosedQuote| {
                    bad_input!("a quote is opened here and never closed. Close it, or remove it")
                        .at(place())
                },
            )?;
            while row.pop_if(|cell| cell.is_empty()).is_some() {}
            let added = match &row[..] {
                [] => Ok(()),
                [only] if only.starts_with(b"sep=") && lookup.fields.is_empty() => Ok(()),
                header if lookup.fields.is_empty() => lookup.take_header(header),
                cells => lookup.add_row(cells),
            };
            added.map_err(|error| error.at(place()))?;
            start = end;
        }
        if lookup.ids.len() == 0 {
            return Err(bad_input!(
                "{} has no rows: write a header such as ip,plan, and a row for each client",
                lookup.file
            ));
        }
        Ok(lookup)
    }

    fn take_header(&mut self, cells: &[impl AsRef<[u8]>]) -> Result<()> {
        let mut names: Vec<String> = cells.iter().map(printable).collect();
        if !(2..=MAX_COLUMNS).contains(&names.len()) {
            return Err(bad_input!(
                "a lookup table needs a header of 2 to {MAX_COLUMNS} columns: a field of the trace \
                 and then the new fields, as in ip,plan"
            ));
        }
        for (index, name) in names
            .iter()
            .enumerate()
            .filter(|(_, name)| !name.is_empty())
        {
            if names[..index]
                .iter()
                .any(|earlier| same_name(earlier, name))
            {
                return Err(bad_input!(
                    "two columns are named {}: rename one",
                    quoted(name)
                ));
            }
        }
        self.by = names.remove(0);
        self.fields = names;
        Ok(())
    }

    fn add_row(&mut self, row: &[impl AsRef<[u8]>]) -> Result<()> {
        let width = self.fields.len();
        if row.len() > width + 1 {
            return Err(bad_input!(
                "{} cells where the header has {}. Quote any cell that holds the delimiter",
                row.len(),
                width + 1
            ));
        }
        if row.iter().any(|cell| cell.as_ref().len() > MAX_KEY_BYTES) {
            return Err(bad_input!("a cell is longer than 16 KiB: shorten it"));
        }
        let id = row[0].as_ref();
        if id.is_empty() {
            return Err(bad_input!(
                "{} is empty: fill it in, or remove the row",
                quoted(&self.by)
            ));
        }
        let new_row = self.cells.len();
        for column in 1..=width {
            let text = row.get(column).map_or(&[][..], AsRef::as_ref);
            self.cells.push(self.texts.intern(text));
        }
        let first_row = self.ids.intern(id) as usize * width;
        if first_row < new_row {
            let repeated = self.cells.split_off(new_row);
            if self.cells[first_row..][..width] != repeated {
                return Err(bad_input!(
                    "{} is listed above with other values: keep one row",
                    quoted(id)
                ));
            }
        }
        Ok(())
    }

    /// Finds two values of one column that differ only in case, as in a table that is kept by hand.
    /// A condition would match only one of them.
    pub fn two_spellings(&self) -> Option<[&[u8]; 2]> {
        // A column with more values than this holds names or tokens, in which case may matter.
        const MOST_VALUES: usize = 50;
        let width = self.fields.len();
        (0..width).find_map(|column| {
            let mut seen: Vec<KeyId> = Vec::new();
            for &text in self.cells[column..].iter().step_by(width) {
                if !seen.contains(&text) {
                    seen.push(text);
                }
                if seen.len() > MOST_VALUES {
                    return None;
                }
            }
            let values: Vec<&[u8]> = seen.iter().map(|&text| self.texts.name(text)).collect();
            values.iter().enumerate().find_map(|(index, &value)| {
                let twin = values[..index]
                    .iter()
                    .find(|earlier| earlier.eq_ignore_ascii_case(value))?;
                Some([*twin, value])
            })
        })
    }

    /// Returns the new fields' values for a request, or `None` if the table does not list it.
    pub fn values_for<'a>(&'a self, id: &[u8]) -> Option<impl Iterator<Item = &'a [u8]> + use<'a>> {
        let width = self.fields.len();
        let row = &self.cells[self.ids.find(id)? as usize * width..][..width];
        Some(row.iter().map(|&text| self.texts.name(text)))
    }

    /// Yields each row's first cell, and its cell in the column with this place in `fields`.
    pub fn column(&self, column: usize) -> impl Iterator<Item = (&[u8], &[u8])> {
        let cells = self.cells.iter().skip(column).step_by(self.fields.len());
        (0..)
            .zip(cells)
            .map(|(id, &text)| (self.ids.name(id), self.texts.name(text)))
    }
}
