//! What the user can say about a file, as flags or in a scenario's file source.

use jiff::tz::TimeZone;
use serde::de::{self, Deserialize, Deserializer, IntoDeserializer};

use super::address::{Hop, Prefix};
use super::dates::{Moment, TimeUnit, Zone};
use super::filter::{Filter, Pattern};
use super::formats::Format;
use super::pasted_format::PastedFormat;
use crate::model::{Micros, Result, bad_input};

#[derive(Debug, Clone, Default, serde::Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct ReadOptions {
    pub format: Option<Format>,
    pub delimiter: Option<char>,
    pub no_header: bool,
    pub pattern: Option<Pattern>,
    pub log_format: Option<PastedFormat>,
    /// One field, or the date and then the time.
    pub time: OneOrMany<String>,
    pub time_unit: Option<TimeUnit>,
    pub time_format: Option<String>,
    pub timezone: Option<Zone>,
    pub key: OneOrMany<String>,
    pub no_key: bool,
    pub forwarded: Option<Hop>,
    pub prefix: Option<Prefix>,
    /// Fields to add up.
    pub cost: OneOrMany<String>,
    #[serde(rename = "where")]
    pub filters: OneOrMany<Filter>,
    pub from: Option<Moment>,
    pub until: Option<Moment>,
    pub spread: bool,
    pub skip_bad_rows: bool,
    #[serde(skip)]
    pub key_flag: KeyFlag,
}

/// The flag that names the key's field under the running command, for messages.
#[derive(Debug, Clone, Copy)]
pub struct KeyFlag(pub &'static str);

impl Default for KeyFlag {
    fn default() -> Self {
        Self("--key")
    }
}

impl ReadOptions {
    /// Takes every setting that `flags` makes, and returns whether it makes any. Filters add up; the rest replace.
    pub fn override_with(&mut self, flags: &Self) -> bool {
        let mut any = flags.no_key || flags.filters.is_given();
        macro_rules! replace {
            ($is_set:ident: $($field:ident),+) => {$(
                if flags.$field.$is_set() {
                    self.$field = flags.$field.clone();
                    any = true;
                }
            )+};
        }
        replace!(is_some: format, delimiter, pattern, log_format, time_unit, time_format, timezone, forwarded, prefix, from, until);
        replace!(is_given: time, key, cost);
        if flags.no_key {
            (self.key, self.forwarded, self.prefix) = Default::default();
        }
        self.no_key = flags.no_key || (self.no_key && !flags.key.is_given());
        self.filters.0.extend(flags.filters.0.iter().cloned());
        self.no_header |= flags.no_header;
        self.spread |= flags.spread;
        self.skip_bad_rows |= flags.skip_bad_rows;
        self.key_flag = flags.key_flag;
        any || flags.no_header || flags.spread || flags.skip_bad_rows
    }

    pub fn is_given(&self) -> bool {
        Self::default().override_with(self)
    }

    pub fn check(&self) -> Result<()> {
        let clash =
            if self.no_key && (self.key.is_given() || self.forwarded.is_some() || self.prefix.is_some()) {
                &format!("--no-key cannot go with {}, --forwarded or --prefix", self.key_flag.0)
            } else if self.pattern.is_some() && (self.format.is_some() || self.delimiter.is_some()) {
                "--pattern cannot go with --format or --delimiter"
            } else if self.log_format.is_some()
                && (self.format.is_some() || self.delimiter.is_some() || self.pattern.is_some())
            {
                "--log-format cannot go with --format, --delimiter or --pattern"
            } else if self.time_unit.is_some() && self.time_format.is_some() {
                "--time-unit is for numbers and --time-format for dates: give one"
            } else if self.time.0.len() > 2 {
                "--time takes one field, or two: the date and then the time"
            } else if self
                .delimiter
                .is_some_and(|c| !c.is_ascii() || c.is_ascii_alphanumeric() || "\"\r\n".contains(c))
            {
                "--delimiter must be a tab, a space or ASCII punctuation other than a quote"
            } else {
                return self.time_range().map(drop);
            };
        Err(bad_input!("{clash}"))
    }

    pub fn zone(&self) -> TimeZone {
        self.timezone.as_ref().map_or(TimeZone::UTC, |zone| zone.rules.clone())
    }

    pub(super) fn time_range(&self) -> Result<std::ops::Range<Micros>> {
        let resolve =
            |moment: &Option<Moment>, open| moment.as_ref().map_or(Ok(open), |at| at.resolve(&self.zone()));
        let range = resolve(&self.from, 0)?..resolve(&self.until, Micros::MAX)?;
        if range.is_empty() { Err(bad_input!("--from must be before --until")) } else { Ok(range) }
    }
}

/// In TOML, one string or a list of them.
#[derive(Debug, Clone, PartialEq)]
pub struct OneOrMany<T>(pub Vec<T>);

impl<T> OneOrMany<T> {
    pub fn is_given(&self) -> bool {
        !self.0.is_empty()
    }
}

impl<T> Default for OneOrMany<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for OneOrMany<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Either<T>(std::marker::PhantomData<T>);
        impl<'de, T: Deserialize<'de>> de::Visitor<'de> for Either<T> {
            type Value = Vec<T>;
            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("text in quotes, or a list of such")
            }
            fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<T>, E> {
                T::deserialize(text.into_deserializer()).map(|one| vec![one])
            }
            fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Vec<T>, A::Error> {
                Vec::deserialize(de::value::SeqAccessDeserializer::new(items))
            }
        }
        input.deserialize_any(Either(std::marker::PhantomData)).map(Self)
    }
}
