//! What the user can say about a file, as flags or in a scenario's file source.

use std::str::FromStr;

use jiff::tz::{Offset, TimeZone};
use regex::bytes::Regex;
use serde::de::{self, Deserialize, Deserializer, IntoDeserializer};

use super::TimeUnit;
use super::times::parse_moment;
use crate::model::parse::{deserialize_from_text, word_enum};
use crate::model::text::quoted;
use crate::model::{Error, Micros, Result, bad_input};

#[derive(Debug, Clone, Default, serde::Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct ReadOptions {
    pub format: Option<Format>,
    pub delimiter: Option<char>,
    pub no_header: bool,
    pub pattern: Option<Pattern>,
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
        replace!(is_some: format, delimiter, pattern, time_unit, time_format, timezone, forwarded, prefix, from, until);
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

word_enum! {
    pub enum Format {
        Csv = "csv",
        Tsv = "tsv",
        JsonLines = "jsonl",
        Common = "common",
        Combined = "combined",
        W3c = "w3c",
        Alb = "alb",
    }
}

word_enum! {
    /// Which address of a forwarded-for list to take.
    pub enum Hop {
        First = "first",
        Last = "last",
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

fn compile(expression: &str) -> Result<Regex> {
    // Not Unicode by default, so that `.` and `\S` also match bytes that are not UTF-8.
    let build = |unicode| regex::bytes::RegexBuilder::new(expression).unicode(unicode).build();
    build(!expression.is_ascii() || expression.contains("\\p"))
        .map_err(|error| bad_input!("not a regular expression: {error}"))
}

/// A regular expression whose named groups are a line's fields.
#[derive(Debug, Clone)]
pub struct Pattern(pub(super) Regex);

impl FromStr for Pattern {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        let regex = compile(text)?;
        if regex.capture_names().flatten().next().is_none() {
            return Err(bad_input!("a pattern needs named groups, as in (?<time>\\S+) (?<key>\\S+)"));
        }
        Ok(Self(regex))
    }
}

/// `FIELD=VALUE`, `FIELD!=VALUE`, `FIELD~REGEX` or `FIELD!~REGEX`.
#[derive(Debug, Clone)]
pub struct Filter {
    pub(super) field: String,
    negated: bool,
    test: Test,
}

#[derive(Debug, Clone)]
enum Test {
    Equals(String),
    Matches(Regex),
}

impl Filter {
    pub(super) fn keeps(&self, value: &[u8]) -> bool {
        self.negated
            != match &self.test {
                Test::Equals(wanted) => wanted.as_bytes() == value,
                Test::Matches(regex) => regex.is_match(value),
            }
    }
}

impl FromStr for Filter {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        let Some((field, rest)) = text
            .find(['=', '~'])
            .filter(|&at| at > 0 && !text[..at].ends_with(['<', '>']))
            .map(|at| text.split_at(at))
        else {
            return Err(bad_input!(
                "write a filter as FIELD=VALUE, FIELD!=VALUE, FIELD~REGEX or FIELD!~REGEX. For a range, use an \
                 expression such as status~^[45]"
            ));
        };
        let test = match rest.strip_prefix("=~").or(rest.strip_prefix('~')) {
            Some(expression) => Test::Matches(compile(expression)?),
            None => Test::Equals(rest.strip_prefix("==").unwrap_or(&rest[1..]).trim().into()),
        };
        Ok(Self { field: field.trim_end_matches('!').trim().into(), negated: field.ends_with('!'), test })
    }
}

/// How many leading bits of an address make its key.
#[derive(Debug, Clone, Copy)]
pub struct Prefix {
    pub(super) v4: u32,
    pub(super) v6: u32,
}

impl FromStr for Prefix {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        let bits: Vec<_> = text.split(',').map(|part| part.trim().trim_start_matches('/').parse()).collect();
        match bits[..] {
            [Ok(v4 @ 0..=32)] => Ok(Self { v4, v6: 128 }),
            [Ok(v6 @ 33..=128)] => Ok(Self { v4: 32, v6 }),
            [Ok(v4 @ 0..=32), Ok(v6 @ 0..=128)] => Ok(Self { v4, v6 }),
            _ => Err(bad_input!("write a prefix as 24 for IPv4, 64 for IPv6, or 24,64 for both")),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Zone {
    pub(super) name: String,
    rules: TimeZone,
}

impl FromStr for Zone {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        let offset = |format| jiff::fmt::strtime::parse(format, text).ok()?.offset();
        let fixed: Option<Offset> = offset("%:z").or_else(|| offset("%z"));
        match fixed.map(TimeZone::fixed).or_else(|| TimeZone::get(text).ok()) {
            Some(rules) => Ok(Self { name: text.into(), rules }),
            None => Err(bad_input!(
                "{} is not a time zone: write one such as Europe/Berlin or +02:00",
                quoted(text)
            )),
        }
    }
}

/// An instant as the user wrote it. Its meaning can depend on the time zone, which is known later.
#[derive(Debug, Clone)]
pub struct Moment(String);

impl Moment {
    pub fn resolve(&self, zone: &TimeZone) -> Result<Micros> {
        parse_moment(&self.0, zone).ok_or_else(|| {
            bad_input!(
                "{} is not a time: write one such as 2026-03-04T14:00:00Z, or seconds",
                quoted(&self.0)
            )
        })
    }
}

impl FromStr for Moment {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        let moment = Self(text.trim().into());
        moment.resolve(&TimeZone::UTC).map(|_| moment)
    }
}

deserialize_from_text!(Pattern, Filter, Prefix, Zone, Moment);
