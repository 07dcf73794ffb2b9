//! A table that gives a trace more fields, such as each client's plan.

use std::io::Read;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use super::selection::Meaning;
use crate::logs::envelope::unwrap;
use crate::logs::format::layout::{Cells, FileLayout, Record};
use crate::logs::format::recognise::recognise_lookup;
use crate::logs::source::blocks::{MAX_RECORD_BYTES, Origin, count_lines, read_error};
use crate::logs::source::input::Source;
use crate::model::text::{count, quoted};
use crate::model::{Result, Silent, bad_input};
use crate::trace::field::address;
use crate::trace::field::names::{is_key_name, same_name};
use crate::trace::field::networks::{Networks, address_range, parse_network};
use crate::trace::field::part::Part;
use crate::trace::{KeyId, KeyTable, MAX_KEY_BYTES};

const MAX_ROWS: u64 = 5_000_000;
const MAX_COLUMNS: usize = 64;
const MAX_BYTES: u64 = 512 << 20;

/// The path of a table, which is read when it is first needed.
#[derive(Clone, serde::Deserialize)]
#[serde(from = "String")]
pub struct LookupFile {
    pub path: PathBuf,
    /// The text is kept because it may come from a pipe, and each file of a trace may match the
    /// table by another column.
    text: OnceLock<Result<Arc<Text>>>,
    last_table: Arc<Mutex<Option<Arc<Lookup>>>>,
}

impl From<String> for LookupFile {
    fn from(path: String) -> Self {
        Self {
            path: path.into(),
            text: OnceLock::new(),
            last_table: Arc::default(),
        }
    }
}

impl std::fmt::Debug for LookupFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.path.fmt(f)
    }
}

impl LookupFile {
    /// The table, matched by the first of its columns that is a field of the trace.
    pub fn matched_by(&self, is_a_field: &dyn Fn(&str) -> bool) -> Result<Arc<Lookup>> {
        let text = self
            .text
            .get_or_init(|| Text::read(&Source::File(self.path.clone())).map(Arc::new))
            .clone()?;
        let sample = &text.bytes[..text.bytes.len().min(MAX_RECORD_BYTES)];
        let layout =
            recognise_lookup(sample, is_a_field).map_err(|error| error.at(&text.origin.name))?;
        let by = layout
            .fields
            .iter()
            .position(|name| is_a_field(name))
            .unwrap_or(0);
        let mut last_table = self.last_table.lock().expect("no reader panics");
        match &*last_table {
            Some(table) if table.by == layout.fields[by] => Ok(Arc::clone(table)),
            _ => Ok(Arc::clone(
                last_table.insert(Arc::new(Lookup::parse(&text, &layout, by)?)),
            )),
        }
    }

    /// The table, matched by the column that the trace last used. With no trace, a column with a
    /// usual name is matched.
    pub fn table(&self) -> Result<Arc<Lookup>> {
        let last_table = self.last_table.lock().expect("no reader panics").clone();
        let is_usual = |name: &str| is_key_name(name) || Meaning::of_name(name) != Meaning::Unknown;
        last_table.map_or_else(|| self.matched_by(&is_usual), Ok)
    }
}

struct Text {
    origin: Origin,
    bytes: Vec<u8>,
}

impl Text {
    fn read(source: &Source) -> Result<Self> {
        let name = source.name();
        let too_large =
            || bad_input!("{name} is over 512 MiB: keep only the rows and columns in use");
        if source.size()? > MAX_BYTES {
            return Err(too_large());
        }
        let unreadable = |cause| read_error(&name, &cause);
        let unwrapped = unwrap::document(source.open(&Silent)?).map_err(unreadable)?;
        let mut bytes = Vec::new();
        unwrapped
            .records
            .take(MAX_BYTES + 1)
            .read_to_end(&mut bytes)
            .map_err(unreadable)?;
        if bytes.len() as u64 > MAX_BYTES {
            return Err(too_large());
        }
        if count_lines(&bytes) > MAX_ROWS + 1 {
            return Err(bad_input!(
                "{name} has over {} rows: keep only the clients that are in the trace",
                count(MAX_ROWS)
            ));
        }
        let origin = Origin {
            name,
            counts_entries: unwrapped.counts_entries,
        };
        Ok(Self { origin, bytes })
    }

    fn place(&self, offset: usize) -> String {
        self.origin.place(count_lines(&self.bytes[..offset]))
    }
}

pub struct Lookup {
    pub file: String,
    /// The name of the column that is matched with a field of the trace.
    pub by: String,
    /// The names of the other columns.
    pub fields: Vec<String>,
    /// The cells of the matched column. Each cell's id is the index of its row.
    ids: KeyTable,
    /// The rows whose id is a range of addresses.
    ranges: Networks<KeyId>,
    /// The cells of the other columns, row by row, as numbers in `texts`.
    cells: Vec<KeyId>,
    texts: KeyTable,
}

fn check_header(names: &[String]) -> Result<()> {
    if !(2..=MAX_COLUMNS).contains(&names.len()) {
        return Err(bad_input!(
            "a lookup table needs a header of 2 to {MAX_COLUMNS} columns: a field of the trace and \
             the new fields, as in ip,plan"
        ));
    }
    for (index, name) in names.iter().enumerate() {
        if !name.is_empty()
            && names[..index]
                .iter()
                .any(|earlier| same_name(earlier, name))
        {
            return Err(bad_input!(
                "two columns are named {}: rename one",
                quoted(name)
            ));
        }
    }
    Ok(())
}

impl Lookup {
    fn parse(text: &Text, layout: &FileLayout, by: usize) -> Result<Self> {
        let mut fields = layout.fields.clone();
        while fields.pop_if(|name| name.is_empty()).is_some() {}
        check_header(&fields).map_err(|error| {
            error.at(text.place(text.bytes[..layout.rows_start].trim_ascii_end().len()))
        })?;
        let mut columns = vec![by];
        columns.extend((0..fields.len()).filter(|&column| column != by));
        let mut lookup = Self {
            file: text.origin.name.clone(),
            by: fields.remove(by),
            fields,
            ids: KeyTable::default(),
            ranges: Networks::default(),
            cells: Vec::new(),
            texts: KeyTable::default(),
        };
        let part = Part::by_name(&lookup.by);
        let mut cells = Cells::of(&columns);
        let mut start = layout.rows_start;
        while start < text.bytes.len() {
            let (end, record) = layout.split(&text.bytes, start, &mut cells);
            let added = match record {
                _ if layout.is_header(&text.bytes[start..end]) => Ok(()),
                Record::Blank => Ok(()),
                Record::Row => lookup.add_row(&cells, part),
                Record::CutOff => Err(bad_input!("the line is cut off: mend it")),
                Record::Bad(problem) => Err(bad_input!([problem])),
                Record::Fatal(problem) => Err(bad_input!("{problem}")),
            };
            added.map_err(|error| error.at(text.place(start)))?;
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

    /// The first of `cells` is the row's id, of which `part` counts.
    fn add_row(&mut self, cells: &Cells, part: Part) -> Result<()> {
        let mut row = cells
            .values
            .iter()
            .map(|cell| cell.as_deref().unwrap_or_default());
        if row.clone().any(|cell| cell.len() > MAX_KEY_BYTES) {
            return Err(bad_input!("a cell is longer than 16 KiB: shorten it"));
        }
        let written = row.next().unwrap_or_default();
        if written.is_empty() {
            return Err(bad_input!(
                "{} is empty: fill it in, or remove the row",
                quoted(&self.by)
            ));
        }
        if part == Part::Address
            && written.contains(&b',')
            && address::hop(written, address::Hop::First).is_some()
        {
            return Err(bad_input!(
                "{} lists several addresses: give each address a row",
                quoted(written)
            ));
        }
        let id = part.of(written);
        let id_text = String::from_utf8_lossy(&id);
        let network = if part == Part::Address {
            address_range(&id_text)?
        } else {
            parse_network(&id_text).filter(|_| id.contains(&b'/'))
        };
        let new_row = self.cells.len();
        self.cells.extend(row.map(|cell| self.texts.intern(cell)));
        let number = match network {
            Some(address) if address.prefix_len() == address.max_prefix_len() => {
                self.ids.intern(address.addr().to_string().as_bytes())
            }
            Some(range) => {
                let number = self.ids.intern(range.to_string().as_bytes());
                self.ranges.insert(range, number);
                number
            }
            None => self.ids.intern(&id),
        };
        let width = self.fields.len();
        let first_row = number as usize * width;
        if first_row < new_row {
            let repeated = self.cells.split_off(new_row);
            if self.cells[first_row..][..width] != repeated {
                return Err(bad_input!(
                    "{} is listed above with other values: keep one row",
                    quoted(written)
                ));
            }
        }
        Ok(())
    }

    pub fn has_ranges(&self) -> bool {
        !self.ranges.is_empty()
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
        let in_a_range = || {
            let address = self.has_ranges().then(|| address::parse(id))??;
            self.ranges.narrowest(address).copied()
        };
        let row = &self.cells[self.ids.find(id).or_else(in_a_range)? as usize * width..][..width];
        Some(row.iter().map(|&text| self.texts.name(text)))
    }

    /// Yields each row's id, and its cell in the column with this place in `fields`.
    pub fn column(&self, column: usize) -> impl Iterator<Item = (&[u8], &[u8])> {
        let cells = self.cells.iter().skip(column).step_by(self.fields.len());
        (0..)
            .zip(cells)
            .map(|(id, &text)| (self.ids.name(id), self.texts.name(text)))
    }
}
