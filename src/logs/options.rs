//! What the user can say about a file, as flags or in a scenario's file source.

use jiff::tz::TimeZone;
use serde::de::{self, Deserialize, Deserializer, IntoDeserializer};

use super::fields::lookup::LookupFile;
use super::format::known::Format;
use super::format::pasted_format::PastedFormat;
use super::format::pattern::Pattern;
use super::option_list::with_reading_options;
use super::times::dates::{Moment, TimeUnit, Zone};
use crate::model::{Micros, Result, bad_input, message};
use crate::option_name::OptionName;
use crate::trace::field::TrustedProxies;
use crate::trace::field::address::{Hop, Prefix};
use crate::trace::field::filter::Filter;

/// Gives an option's stored type. A `Vec` becomes `OneOrMany`, so that a scenario may write a
/// single value in place of a list.
macro_rules! option_type {
    (Vec<$value:ty>) => { OneOrMany<$value> };
    ($other:ty) => { $other };
}

macro_rules! declare_options {
    ($(
        $(#[$help:meta])+
        $field:ident $(as $name:literal)?: $kind:ident $(<$value:ty>)? $(= $value_name:literal)?,
    )+) => {
        #[derive(Debug, Clone, Default, serde::Deserialize)]
        #[serde(deny_unknown_fields, default)]
        pub struct ReadOptions {
            $(
                $(#[serde(rename = $name)])?
                pub $field: option_type!($kind $(<$value>)?),
            )+
        }

        impl ReadOptions {
            pub fn is_given(&self) -> bool {
                $(Given::is_given(&self.$field))||+
            }

            fn replace_those_given(&mut self, other: &Self) {
                $(if Given::is_given(&other.$field) {
                    self.$field.clone_from(&other.$field);
                })+
            }
        }
    };
}

with_reading_options!(declare_options);

/// A value that tells whether the user gave it.
trait Given {
    fn is_given(&self) -> bool;
}

impl Given for bool {
    fn is_given(&self) -> bool {
        *self
    }
}

impl<T> Given for Option<T> {
    fn is_given(&self) -> bool {
        self.is_some()
    }
}

impl<T> Given for OneOrMany<T> {
    fn is_given(&self) -> bool {
        OneOrMany::is_given(self)
    }
}

impl ReadOptions {
    /// Takes every option that `later` gives. Filters add up, and the rest replace.
    pub fn override_with(&mut self, later: &Self) {
        let filters = [&self.filters.0[..], &later.filters.0[..]].concat();
        self.replace_those_given(later);
        self.filters = OneOrMany(filters);
        self.time_is_end &= !later.time_is_start;
        self.time_is_start &= !later.time_is_end;
        // Having no key and naming one exclude each other, and the later choice wins.
        if later.no_key {
            self.key = OneOrMany::default();
            self.forwarded = None;
            self.prefix = None;
        } else if later.key.is_given() {
            self.no_key = false;
        }
    }

    pub fn check(&self) -> Result<()> {
        let clash = if self.no_key
            && (self.key.is_given() || self.forwarded.is_some() || self.prefix.is_some())
        {
            message![
                OptionName::NoKey,
                " cannot go with ",
                OptionName::Key,
                ", ",
                OptionName::Forwarded,
                " or ",
                OptionName::Prefix
            ]
        } else if self.pattern.is_some() && (self.format.is_some() || self.delimiter.is_some()) {
            message![
                OptionName::Pattern,
                " cannot go with ",
                OptionName::Format,
                " or ",
                OptionName::Delimiter
            ]
        } else if self.log_format.is_some()
            && (self.format.is_some() || self.delimiter.is_some() || self.pattern.is_some())
        {
            message![
                OptionName::LogFormat,
                " cannot go with ",
                OptionName::Format,
                ", ",
                OptionName::Delimiter,
                " or ",
                OptionName::Pattern
            ]
        } else if self.time_unit.is_some() && self.time_format.is_some() {
            message![
                OptionName::TimeUnit,
                " is for numbers and ",
                OptionName::TimeFormat,
                " for dates: give one"
            ]
        } else if self.time_is_end && self.time_is_start {
            message![
                OptionName::TimeIsEnd,
                " cannot go with ",
                OptionName::TimeIsStart
            ]
        } else if self.time.0.len() > 2 {
            message![
                OptionName::Time,
                " takes one field, or two: the date and then the time"
            ]
        } else if self
            .delimiter
            .is_some_and(|c| !c.is_ascii() || c.is_ascii_alphanumeric() || "\"\r\n".contains(c))
        {
            message![
                OptionName::Delimiter,
                " must be a tab, a space or ASCII punctuation other than a quote"
            ]
        } else {
            return self.time_range().map(drop);
        };
        Err(bad_input!([clash]))
    }

    pub(super) fn says_the_format(&self) -> bool {
        self.format.is_some()
            || self.log_format.is_some()
            || self.pattern.is_some()
            || self.delimiter.is_some()
            || self.no_header
    }

    pub fn zone(&self) -> TimeZone {
        self.timezone
            .as_ref()
            .map_or(TimeZone::UTC, |zone| zone.rules.clone())
    }

    pub(super) fn time_range(&self) -> Result<std::ops::Range<Micros>> {
        let resolve = |moment: &Option<Moment>, open| {
            moment
                .as_ref()
                .map_or(Ok(open), |at| at.resolve(&self.zone()))
        };
        let range = resolve(&self.from, Micros::ZERO)?..resolve(&self.until, Micros::MAX)?;
        if range.is_empty() {
            Err(bad_input!([
                OptionName::From,
                " must be before ",
                OptionName::Until
            ]))
        } else {
            Ok(range)
        }
    }
}

/// A list that TOML may give either as one string or as an array of strings.
#[derive(Debug, Clone, PartialEq)]
pub struct OneOrMany<T>(pub Vec<T>);

impl<T> OneOrMany<T> {
    pub fn is_given(&self) -> bool {
        !self.0.is_empty()
    }
}

impl<T> From<Vec<T>> for OneOrMany<T> {
    fn from(values: Vec<T>) -> Self {
        Self(values)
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
                f.write_str("text in quotes, or a list of such texts")
            }
            fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<T>, E> {
                T::deserialize(text.into_deserializer()).map(|one| vec![one])
            }
            fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Vec<T>, A::Error> {
                Vec::deserialize(de::value::SeqAccessDeserializer::new(items))
            }
        }
        input
            .deserialize_any(Either(std::marker::PhantomData))
            .map(Self)
    }
}
