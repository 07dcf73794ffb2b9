//! TOML tables that remember their lines, so that an error can name one even after tables are
//! merged.

use std::ops::Range;

use serde::de::{DeserializeOwned, IntoDeserializer};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::model::text::{did_you_mean, printable, quoted, shortened};
use crate::model::{Error, Message, Result, bad_input};

#[derive(Clone)]
pub struct Table<'a> {
    file: &'a str,
    text: &'a str,
    span: Range<usize>,
    entries: DeTable<'a>,
}

impl<'a> Table<'a> {
    pub fn parse(file: &'a str, text: &'a str) -> Result<Self> {
        let empty = Self {
            file,
            text,
            span: 0..0,
            entries: DeTable::new(),
        };
        let entries = DeTable::parse(text)
            .map_err(|error| empty.toml_error(&error))?
            .into_inner();
        Ok(Self { entries, ..empty })
    }

    fn error_at(&self, offset: usize, problem: impl Into<Message>) -> Error {
        let before = self.text.as_bytes().get(..offset).unwrap_or_default();
        let number = before.iter().filter(|&&byte| byte == b'\n').count();
        let line = shortened(
            &printable(self.text.lines().nth(number).unwrap_or_default().trim()),
            90,
        );
        let shown = if line.is_empty() {
            line
        } else {
            format!("\n    {line}")
        };
        bad_input!([problem.into(), shown]).at(format!("{}:{}", self.file, number + 1))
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
        self.error_at(
            error.span().map_or(self.span.start, |span| span.start),
            message,
        )
    }

    /// Names the line of `key` in the error, or the table's own line if it has no such key.
    pub fn blame(&self, key: &str, error: Error) -> Error {
        let span = self
            .entries
            .get(key)
            .map_or(self.span.clone(), Spanned::span);
        self.error_at(span.start, error.into_message())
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

    pub fn require<T: DeserializeOwned>(&self, key: &str, example: &str) -> Result<T> {
        self.get(key)?
            .ok_or_else(|| self.blame(key, bad_input!("`{key}` is missing: add {key} = {example}")))
    }

    /// Deserializes the table without the keys in `others`, which the caller reads separately.
    pub fn read_without<T: DeserializeOwned>(&self, others: &[&str]) -> Result<T> {
        let mut entries = self.entries.clone();
        others.iter().for_each(|&key| drop(entries.remove(key)));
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
        let Some(value) = self.entries.get(key) else {
            return Ok(Vec::new());
        };
        let values = value
            .get_ref()
            .as_array()
            .map_or(std::slice::from_ref(value), |list| list);
        let tables: Option<Vec<Self>> = values.iter().map(|value| self.child(value)).collect();
        tables.ok_or_else(|| self.blame(key, bad_input!("`{key}` must be tables: write [[{key}]]")))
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
