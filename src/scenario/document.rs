//! TOML tables that remember their lines, so that an error can name one even after tables are
//! merged.

use std::io::Read;
use std::ops::Range;
use std::path::Path;
use std::rc::Rc;

use serde::de::{DeserializeOwned, IntoDeserializer};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::logs::decoded;
use crate::model::text::{did_you_mean, path_name, printable, quoted, shortened};
use crate::model::{Error, Place, Result, bad_input};

#[derive(Clone)]
pub struct Table<'a> {
    file: &'a str,
    text: &'a str,
    /// The offset at which each line of the text starts.
    line_starts: Rc<[usize]>,
    span: Range<usize>,
    entries: DeTable<'a>,
}

/// Reads a TOML file's text. `if_too_large` says how to make it smaller.
pub fn read_text(path: &Path, if_too_large: &str) -> Result<String> {
    const MAX_FILE_BYTES: u64 = 8 << 20;
    let place = path_name(path);
    let mut text = String::new();
    std::fs::File::open(path)
        .and_then(|file| {
            decoded(file)
                .take(MAX_FILE_BYTES + 1)
                .read_to_string(&mut text)
        })
        .map_err(|cause| match cause.kind() {
            std::io::ErrorKind::NotFound => {
                bad_input!("cannot read {place}: {cause}. Check the path")
            }
            _ => bad_input!("cannot read {place}: {cause}. Check the path, and save it as UTF-8"),
        })?;
    if text.len() as u64 > MAX_FILE_BYTES {
        return Err(bad_input!("{place} is over 8 MiB: {if_too_large}"));
    }
    Ok(text)
}

impl<'a> Table<'a> {
    pub fn check_format(&self) -> Result<()> {
        const FORMAT: u64 = 1;
        match self.get::<u64>("format")? {
            None | Some(FORMAT) => Ok(()),
            Some(format) => Err(self.blame(
                "format",
                bad_input!("this ratesim reads format {FORMAT}, not {format}: upgrade ratesim"),
            )),
        }
    }

    pub fn parse(file: &'a str, text: &'a str) -> Result<Self> {
        let after_breaks = text.match_indices('\n').map(|(offset, _)| offset + 1);
        let empty = Self {
            file,
            text,
            line_starts: [0].into_iter().chain(after_breaks).collect(),
            span: 0..0,
            entries: DeTable::new(),
        };
        let entries = DeTable::parse(text)
            .map_err(|error| empty.toml_error(&error))?
            .into_inner();
        Ok(Self { entries, ..empty })
    }

    fn place_at(&self, offset: usize) -> Place {
        const MOST_BYTES_READ: usize = 2000;
        let number = self.line_starts.partition_point(|&start| start <= offset);
        let onwards = &self.text[self.line_starts[number - 1]..];
        let line = onwards[..onwards.floor_char_boundary(MOST_BYTES_READ)]
            .lines()
            .next();
        Place {
            name: format!("{}:{number}", self.file),
            line: shortened(&printable(line.unwrap_or_default().trim()), 90),
        }
    }

    /// The line of `key`, or the table's own line if it has no such key.
    pub fn place(&self, key: &str) -> Place {
        self.place_at(
            self.entries
                .get(key)
                .map_or(self.span.clone(), Spanned::span)
                .start,
        )
    }

    fn toml_error(&self, error: &toml::de::Error) -> Error {
        let message = shortened(&printable(error.message()), 600);
        let in_plain_words = [
            ("unknown field", "unknown key"),
            ("missing field", "add the missing key"),
            ("expected usize", "expected a whole number from 0"),
            ("expected u64", "expected a whole number from 0"),
            ("expected u8", "expected a whole number from 1 to 100"),
            ("expected a nonzero u32", "expected a whole number from 1"),
            ("expected f64", "expected a number"),
        ];
        let message = in_plain_words
            .iter()
            .fold(message, |text, (from, to)| text.replace(from, to));
        self.place_at(error.span().map_or(self.span.start, |span| span.start))
            .blame(message)
    }

    /// Names the line of `key` in the error, or the table's own line if it has no such key.
    pub fn blame(&self, key: &str, error: Error) -> Error {
        self.place(key).blame(error.into_message())
    }

    pub fn has(&self, key: &str) -> bool {
        self.entries.contains_key(key)
    }

    pub fn keys(&self) -> Vec<String> {
        let mut keys: Vec<_> = self.entries.keys().collect();
        keys.sort_by_key(|key| key.span().start);
        keys.into_iter()
            .map(|key| key.get_ref().to_string())
            .collect()
    }

    pub fn allow_only(&self, known: &[&str]) -> Result<()> {
        match self
            .keys()
            .into_iter()
            .find(|key| !known.contains(&key.as_str()))
        {
            Some(key) => {
                let problem = bad_input!(
                    "unknown key {}{}: use one of {}",
                    quoted(&key),
                    did_you_mean(&key, known),
                    known.join(", ")
                );
                Err(self.blame(&key, problem))
            }
            None => Ok(()),
        }
    }

    fn convert<T: DeserializeOwned>(&self, value: Spanned<DeValue<'a>>) -> Result<T> {
        T::deserialize(value.into_deserializer()).map_err(|error| self.toml_error(&error))
    }

    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        self.entries
            .get(key)
            .map(|value| self.convert(value.clone()))
            .transpose()
    }

    /// Reads a value or a list of values, each with its own line.
    pub fn each<T: DeserializeOwned>(&self, key: &str) -> Result<Vec<(T, Place)>> {
        let with_place = |value: &Spanned<DeValue<'a>>| {
            Ok((
                self.convert(value.clone())?,
                self.place_at(value.span().start),
            ))
        };
        self.items(key).iter().map(with_place).collect()
    }

    /// The items of a list. Any other value counts as a list of one.
    fn items(&self, key: &str) -> &[Spanned<DeValue<'a>>] {
        let Some(value) = self.entries.get(key) else {
            return &[];
        };
        value
            .get_ref()
            .as_array()
            .map_or(std::slice::from_ref(value), |list| list)
    }

    pub fn require<T: DeserializeOwned>(&self, key: &str, example: &str) -> Result<T> {
        self.get(key)?
            .ok_or_else(|| self.blame(key, bad_input!("`{key}` is missing: add {key} = {example}")))
    }

    /// Deserializes the table without the keys in `others`, which the caller reads separately.
    pub fn read_without<T: DeserializeOwned>(&self, others: &[&str]) -> Result<T> {
        let entries = self.without(others).entries;
        self.convert(Spanned::new(self.span.clone(), DeValue::Table(entries)))
    }

    pub fn is_table(&self, key: &str) -> bool {
        self.entries
            .get(key)
            .is_some_and(|value| value.get_ref().is_table())
    }

    fn child(&self, value: &Spanned<DeValue<'a>>) -> Option<Self> {
        let entries = value.get_ref().as_table()?.clone();
        Some(Self {
            file: self.file,
            text: self.text,
            line_starts: Rc::clone(&self.line_starts),
            span: value.span(),
            entries,
        })
    }

    pub fn table(&self, key: &str) -> Result<Option<Self>> {
        let misfit = || self.blame(key, bad_input!("`{key}` must be one table: write [{key}]"));
        self.entries
            .get(key)
            .map(|value| self.child(value).ok_or_else(misfit))
            .transpose()
    }

    /// The `[[key]]` tables. A single `[key]` counts as a list of one.
    pub fn tables(&self, key: &str) -> Result<Vec<Self>> {
        let tables: Option<Vec<Self>> = self
            .items(key)
            .iter()
            .map(|value| self.child(value))
            .collect();
        tables.ok_or_else(|| self.blame(key, bad_input!("`{key}` must be tables: write [[{key}]]")))
    }

    /// This table as if it did not have these keys.
    pub fn without(&self, keys: &[&str]) -> Self {
        let mut rest = self.clone();
        keys.iter().for_each(|&key| drop(rest.entries.remove(key)));
        rest
    }

    /// This table as if the one under `key` did not have these keys.
    pub fn without_inside(&self, key: &str, keys: &[&str]) -> Self {
        let mut rest = self.clone();
        if let Some(DeValue::Table(inner)) = rest.entries.get_mut(key).map(Spanned::get_mut) {
            keys.iter().for_each(|&key| drop(inner.remove(key)));
        }
        rest
    }

    /// A table at the same place, with no keys.
    pub fn emptied(&self) -> Self {
        Self {
            entries: DeTable::new(),
            ..self.clone()
        }
    }

    /// This table with `other`'s keys laid over it. Tables merge, and anything else is replaced.
    pub fn overlaid_with(&self, other: &Self) -> Self {
        let mut merged = Self {
            span: other.span.clone(),
            ..self.clone()
        };
        for (key, value) in &other.entries {
            let below = self.entries.get(key).and_then(|below| self.child(below));
            let value = match below.zip(other.child(value)) {
                Some((below, above)) => Spanned::new(
                    value.span(),
                    DeValue::Table(below.overlaid_with(&above).entries),
                ),
                None => value.clone(),
            };
            merged.entries.insert(key.clone(), value);
        }
        merged
    }
}
