//! The ways in which an instant is written: a number in a unit, or a date in a zone.

use std::str::FromStr;

use jiff::civil::{DateTime, Time};
use jiff::fmt::{strtime, temporal::Pieces};
use jiff::tz::{Offset, TimeZone};

use crate::logs::fields::numbers;
use crate::model::parse::{deserialize_from_text, word_enum};
use crate::model::text::quoted;
use crate::model::time::MAX_TIME;
use crate::model::{Error, Message, Micros, Result, Span, bad_input, message};
use crate::option_name::OptionName;

word_enum! {
    pub enum TimeUnit {
        Seconds = "s",
        Milliseconds = "ms",
        Microseconds = "us",
        Nanoseconds = "ns",
    }
}

impl TimeUnit {
    /// The power of ten that converts this unit to microseconds.
    #[inline]
    pub fn shift(self) -> i32 {
        6 - 3 * self as i32
    }

    /// Guesses the unit as the one that makes the number a date from 1973 on. Smaller numbers are
    /// taken as seconds.
    pub fn by_size(number: u64) -> Self {
        match number.checked_ilog10().unwrap_or(0) {
            ..11 => Self::Seconds,
            11..14 => Self::Milliseconds,
            14..17 => Self::Microseconds,
            _ => Self::Nanoseconds,
        }
    }
}

/// Dates that can be read only one way, besides RFC 3339.
const DATE_FORMATS: &[&str] = &[
    "%d/%b/%Y:%H:%M:%S%.f",
    "%Y-%m-%d %H:%M:%S%.f",
    "%Y/%m/%d %H:%M:%S%.f",
    "%d.%m.%Y %H:%M:%S%.f",
    "%a, %d %b %Y %H:%M:%S%.f",
    "%a %b %d %H:%M:%S%.f %Y",
    "%d %b %Y %H:%M:%S%.f",
    "%d %B %Y %H:%M:%S%.f",
    "%d-%b-%Y %H:%M:%S%.f",
    "%b %d, %Y %H:%M:%S%.f",
    "%B %d, %Y %H:%M:%S%.f",
    "%b %d, %Y @ %H:%M:%S%.f",
];
pub const DAY_FIRST: &[&str] = &["%d/%m/%Y %H:%M:%S%.f", "%d/%m/%Y %I:%M:%S%.f %p"];
pub const MONTH_FIRST: &[&str] = &["%m/%d/%Y %H:%M:%S%.f", "%m/%d/%Y %I:%M:%S%.f %p"];

/// A date and time as written, with its offset if it has one.
pub type Written = (DateTime, Option<Offset>);

fn in_format(cell: &[u8], format: &str) -> Option<Written> {
    let (parts, length) = strtime::BrokenDownTime::parse_prefix(format, cell).ok()?;
    let offset = match cell[length..].trim_ascii() {
        b"" => None,
        b"Z" | b"UTC" | b"GMT" => Some(Offset::UTC),
        zone => strtime::parse(if zone.contains(&b':') { "%:z" } else { "%z" }, zone)
            .ok()?
            .offset(),
    };
    Some((parts.to_datetime().ok()?, offset))
}

fn rfc_3339(cell: &[u8]) -> Option<Written> {
    let pieces = Pieces::parse(cell).ok()?;
    Some((
        pieces.date().to_datetime(pieces.time()?),
        pieces.to_numeric_offset(),
    ))
}

pub fn in_any_of(cell: &[u8], formats: &[&str]) -> Option<Written> {
    formats.iter().find_map(|format| in_format(cell, format))
}

pub fn unambiguous_date(cell: &[u8]) -> Option<Written> {
    // An access log's date begins like "17/". Trying RFC 3339 on it first would cost as much as
    // parsing it.
    let rfc_3339 = if cell.get(2) == Some(&b'/') {
        None
    } else {
        rfc_3339(cell)
    };
    rfc_3339.or_else(|| in_any_of(cell, DATE_FORMATS))
}

pub fn in_users_format(cell: &[u8], format: &str) -> Option<Written> {
    let parts = strtime::parse(format, cell).ok()?;
    if let Some(instant) = parts.timestamp() {
        return Some((Offset::UTC.to_datetime(instant), Some(Offset::UTC)));
    }
    if parts.year().is_none() && parts.month().is_none() && parts.day().is_none() {
        return Some((
            jiff::civil::date(1970, 1, 1).to_datetime(parts.to_time().ok()?),
            Some(Offset::UTC),
        ));
    }
    Some((parts.to_datetime().ok()?, parts.offset()))
}

pub fn instant((civil, offset): Written, zone: &TimeZone) -> Result<Micros, Message> {
    let instant = match offset {
        Some(offset) => offset.to_timestamp(civil).map_err(|_| out_of_range())?,
        None => zone
            .to_ambiguous_timestamp(civil)
            .unambiguous()
            .map_err(|_| {
                message![
                    "happens twice or never in this time zone, as the clocks change. Give ",
                    OptionName::Timezone,
                    " as an offset, such as +01:00"
                ]
            })?,
    };
    instant
        .as_microsecond()
        .try_into()
        .ok()
        .map(Micros)
        .filter(|&time| time <= MAX_TIME)
        .ok_or_else(out_of_range)
}

#[cold]
pub fn out_of_range() -> Message {
    message![
        "is not between 1970 and 2200. Check the value, and ",
        OptionName::TimeUnit,
        " or ",
        OptionName::TimeFormat
    ]
}

/// Whether a cell could be a spreadsheet's date of this century, saved as days since 1900 with a
/// long fraction.
pub fn could_be_a_day_number(cell: &[u8]) -> bool {
    matches!(
        numbers::scaled(cell, 6, true),
        Ok((36_526_000_000..73_051_000_000, false))
    )
}

/// Whether two texts have their digits, letters and punctuation in the same places, as two times of
/// one log do.
pub fn is_shaped_like(one: &[u8], other: &[u8]) -> bool {
    let shape = |byte: &u8| match byte {
        b'0'..=b'9' => b'0',
        b'a'..=b'z' | b'A'..=b'Z' => b'a',
        punctuation => *punctuation,
    };
    one.iter().map(shape).eq(other.iter().map(shape))
}

pub fn looks_like_time(cell: &[u8]) -> bool {
    numbers::scaled(cell, 0, true).is_ok()
        || unambiguous_date(cell)
            .or_else(|| in_any_of(cell, &[DAY_FIRST, MONTH_FIRST].concat()))
            .is_some()
}

/// A time that the user gives as a bound: a number, a duration from zero, a date, or a date and
/// time.
fn parse_moment(text: &str, zone: &TimeZone) -> Option<Micros> {
    let cell = text.as_bytes();
    if let Ok((number, _)) = numbers::scaled(cell, 0, false) {
        return Some(Micros(
            numbers::scaled(cell, TimeUnit::by_size(number).shift(), false)
                .ok()?
                .0,
        ));
    }
    let midnight = || {
        Some((
            Pieces::parse(cell)
                .ok()?
                .date()
                .to_datetime(Time::midnight()),
            None,
        ))
    };
    match unambiguous_date(cell).or_else(midnight) {
        Some(written) => instant(written, zone).ok(),
        None => text.parse().ok().map(|Span(offset)| offset),
    }
}

#[derive(Debug, Clone)]
pub struct Zone {
    pub name: String,
    pub rules: TimeZone,
}

impl FromStr for Zone {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        let offset = |format| jiff::fmt::strtime::parse(format, text).ok()?.offset();
        let fixed: Option<Offset> = offset("%:z").or_else(|| offset("%z"));
        match fixed
            .map(TimeZone::fixed)
            .or_else(|| TimeZone::get(text).ok())
        {
            Some(rules) => Ok(Self {
                name: text.into(),
                rules,
            }),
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

deserialize_from_text!(Zone, Moment);
