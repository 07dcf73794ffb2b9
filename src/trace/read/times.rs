//! Timestamps in cells: numbers in a unit, or dates.

use jiff::civil::{DateTime, Time};
use jiff::fmt::{strtime, temporal::Pieces};
use jiff::tz::{Offset, TimeZone};

use super::ReadOptions;
use super::fields::unit_in_name;
use super::numbers::{self, Flaw};
use crate::model::parse::word_enum;
use crate::model::text::quoted;
use crate::model::time::{FIRST_DATE, MAX_TIME};
use crate::model::{Micros, Result, Span, bad_input};

word_enum! {
    pub enum TimeUnit {
        Seconds = "s",
        Milliseconds = "ms",
        Microseconds = "us",
        Nanoseconds = "ns",
    }
}

impl TimeUnit {
    /// The power of ten that makes microseconds of it.
    #[inline]
    fn shift(self) -> i32 {
        6 - 3 * self as i32
    }

    /// The unit in which a number is a date from 1973 on; seconds if it is too small for that.
    fn by_size(number: u64) -> Self {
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
];
const DAY_FIRST: &[&str] = &["%d/%m/%Y %H:%M:%S%.f", "%d/%m/%Y %I:%M:%S%.f %p"];
const MONTH_FIRST: &[&str] = &["%m/%d/%Y %H:%M:%S%.f", "%m/%d/%Y %I:%M:%S%.f %p"];

/// A date and time as written, with its offset if it has one.
type Written = (DateTime, Option<Offset>);

fn in_format(cell: &[u8], format: &str) -> Option<Written> {
    let (parts, length) = strtime::BrokenDownTime::parse_prefix(format, cell).ok()?;
    let offset = match cell[length..].trim_ascii() {
        b"" => None,
        b"Z" | b"UTC" | b"GMT" => Some(Offset::UTC),
        zone => strtime::parse(if zone.contains(&b':') { "%:z" } else { "%z" }, zone).ok()?.offset(),
    };
    Some((parts.to_datetime().ok()?, offset))
}

fn rfc_3339(cell: &[u8]) -> Option<Written> {
    let pieces = Pieces::parse(cell).ok()?;
    Some((pieces.date().to_datetime(pieces.time()?), pieces.to_numeric_offset()))
}

fn in_any_of(cell: &[u8], formats: &[&str]) -> Option<Written> {
    formats.iter().find_map(|format| in_format(cell, format))
}

fn unambiguous_date(cell: &[u8]) -> Option<Written> {
    // A log's own format begins "17/", and trying the other first would cost as much as reading it.
    let rfc_3339 = if cell.get(2) == Some(&b'/') { None } else { rfc_3339(cell) };
    rfc_3339.or_else(|| in_any_of(cell, DATE_FORMATS))
}

fn in_users_format(cell: &[u8], format: &str) -> Option<Written> {
    let parts = strtime::parse(format, cell).ok()?;
    if let Some(instant) = parts.timestamp() {
        return Some((Offset::UTC.to_datetime(instant), Some(Offset::UTC)));
    }
    if parts.year().is_none() && parts.month().is_none() && parts.day().is_none() {
        return Some((jiff::civil::date(1970, 1, 1).to_datetime(parts.to_time().ok()?), Some(Offset::UTC)));
    }
    Some((parts.to_datetime().ok()?, parts.offset()))
}

fn instant((civil, offset): Written, zone: &TimeZone) -> Result<Micros, &'static str> {
    let instant = match offset {
        Some(offset) => offset.to_timestamp(civil).map_err(|_| OUT_OF_RANGE)?,
        None => zone.to_ambiguous_timestamp(civil).unambiguous().map_err(|_| {
            "happens twice or never in this time zone, as the clocks change. Give --timezone as an offset, such as +01:00"
        })?,
    };
    instant.as_microsecond().try_into().ok().filter(|&time| time <= MAX_TIME).ok_or(OUT_OF_RANGE)
}

const OUT_OF_RANGE: &str = "is not between 1970 and 2200. Check the value, and --time-unit or --time-format";

/// A spreadsheet's date of this century, saved as a number: days since 1900, with a long fraction.
fn could_be_a_day_number(cell: &[u8]) -> bool {
    matches!(numbers::scaled(cell, 6, true), Ok((36_526_000_000..73_051_000_000, false)))
}

pub fn looks_like_time(cell: &[u8]) -> bool {
    numbers::scaled(cell, 0, true).is_ok()
        || unambiguous_date(cell).or_else(|| in_any_of(cell, &[DAY_FIRST, MONTH_FIRST].concat())).is_some()
}

/// A time that the user gives as a bound: a number, a duration from zero, a date, or a date and time.
pub fn parse_moment(text: &str, zone: &TimeZone) -> Option<Micros> {
    let cell = text.as_bytes();
    if let Ok((number, _)) = numbers::scaled(cell, 0, false) {
        return Some(numbers::scaled(cell, TimeUnit::by_size(number).shift(), false).ok()?.0);
    }
    let midnight = || Some((Pieces::parse(cell).ok()?.date().to_datetime(Time::midnight()), None));
    match unambiguous_date(cell).or_else(midnight) {
        Some(written) => instant(written, zone).ok(),
        None => text.parse().ok().map(|Span(offset)| offset),
    }
}

/// How one file's times are read.
pub struct TimeReader {
    style: Style,
    zone: TimeZone,
    pub description: String,
}

enum Style {
    /// `earliest` catches a row in another unit, where the unit was told from the size.
    Number {
        unit: TimeUnit,
        earliest: Micros,
        decimal_commas: bool,
    },
    Date,
    Slashed(&'static [&'static str]),
    Given(String),
}

impl TimeReader {
    /// Works out the style from the column's name and its first values.
    pub fn new(name: &str, values: &[Vec<u8>], decimal_commas: bool, options: &ReadOptions) -> Result<Self> {
        let zone_name = options.timezone.as_ref().map_or("UTC", |zone| &zone.name);
        let dated = |style, what: &str, written: Option<Written>| {
            let zone = if written.is_some_and(|(_, offset)| offset.is_none()) {
                format!(" in {zone_name}")
            } else {
                String::new()
            };
            Ok(Self { style, zone: options.zone(), description: format!("{what}{zone}") })
        };
        if let Some(format) = &options.time_format {
            let written = values.iter().find_map(|value| in_users_format(value, format));
            return dated(Style::Given(format.clone()), &format!("dates as {}", quoted(format)), written);
        }
        let number = |value: &Vec<u8>| Some(numbers::scaled(value, 0, true).ok()?.0);
        let mut sizes: Vec<u64> = values.iter().filter_map(number).collect();
        let rounded = values.iter().filter(|value| numbers::scaled(value, 0, true) == Err(Flaw::Rounded));
        if 2 * (sizes.len() + rounded.count()) >= values.len() {
            sizes.sort_unstable();
            let by_size = TimeUnit::by_size(sizes.get(sizes.len() / 2).copied().unwrap_or(0));
            let (unit, why, earliest) = match (options.time_unit, unit_in_name(name)) {
                (Some(unit), _) => (unit, "", 0),
                (_, Some(unit)) => (unit, ", by its name", 0),
                _ if by_size == TimeUnit::Seconds
                    && values.iter().take(2).any(|value| could_be_a_day_number(value)) =>
                {
                    (TimeUnit::Seconds, " (if they are a spreadsheet's day numbers, save them as dates)", 0)
                }
                _ if by_size == TimeUnit::Seconds => (by_size, "", 0),
                _ => (by_size, ", by their size", FIRST_DATE),
            };
            let word = ["seconds", "milliseconds", "microseconds", "nanoseconds"][unit as usize];
            let style = Style::Number { unit, earliest, decimal_commas };
            return Ok(Self { style, zone: options.zone(), description: format!("{word}{why}") });
        }
        let first_in = |formats| values.iter().find_map(|value| in_any_of(value, formats));
        let read_by = |formats| values.iter().filter(|value| in_any_of(value, formats).is_some()).count();
        match (
            values.iter().find_map(|value| unambiguous_date(value)),
            read_by(DAY_FIRST),
            read_by(MONTH_FIRST),
        ) {
            (written @ Some(_), ..) | (written, 0, 0) => dated(Style::Date, "dates", written),
            (_, day, month) if day > month => {
                dated(Style::Slashed(DAY_FIRST), "dates, day first,", first_in(DAY_FIRST))
            }
            (_, day, month) if day < month => {
                dated(Style::Slashed(MONTH_FIRST), "dates, month first,", first_in(MONTH_FIRST))
            }
            _ => {
                let form = usize::from(values[0].to_ascii_uppercase().ends_with(b"M"));
                Err(bad_input!(
                    "the date {} is ambiguous. Give --time-format '{}' if the day is first, or '{}' if the month is",
                    quoted(&values[0]),
                    DAY_FIRST[form],
                    MONTH_FIRST[form]
                ))
            }
        }
    }

    /// Whether reading takes long enough that a repeat of the last value is worth looking for.
    #[inline]
    pub fn reads_dates(&self) -> bool {
        !matches!(self.style, Style::Number { .. })
    }

    /// The time in a cell that is only digits and a point, if nothing is wrong with it.
    #[inline(always)]
    pub fn read_plain(&self, cell: &[u8]) -> Option<Micros> {
        let Style::Number { unit, earliest, .. } = self.style else { return None };
        let time = match unit {
            TimeUnit::Nanoseconds => numbers::plain(cell, 0)? / 1000,
            _ => numbers::plain(cell, unit.shift() as u32)?,
        };
        (earliest..=MAX_TIME).contains(&time).then_some(time)
    }

    /// The time in a cell, or what is wrong with it and the fix.
    #[inline(always)]
    pub fn read(&self, cell: &[u8]) -> Result<Micros, &'static str> {
        let Style::Number { unit, earliest, decimal_commas } = self.style else {
            return self.read_date(cell);
        };
        match numbers::scaled(cell, unit.shift(), decimal_commas) {
            Ok((time, _)) if (earliest..=MAX_TIME).contains(&time) => Ok(time),
            Ok((..=MAX_TIME, _)) => {
                Err("is too small to be in the unit of the other rows. Mend it, or give --time-unit")
            }
            Ok(_) | Err(Flaw::TooLarge | Flaw::Negative) => Err(OUT_OF_RANGE),
            Err(Flaw::NotANumber) => {
                Err("is not a number like the other times. Write only digits, with a point for decimals")
            }
            Err(Flaw::AmbiguousMark) => {
                Err("has a comma that may mark thousands or decimals. Use a decimal point")
            }
            Err(Flaw::Rounded) => {
                Err("has lost digits to a spreadsheet's rounding. Save the column as whole numbers")
            }
        }
    }

    fn read_date(&self, cell: &[u8]) -> Result<Micros, &'static str> {
        let written = match &self.style {
            Style::Given(format) => in_users_format(cell, format).ok_or("does not match --time-format. Check the format")?,
            Style::Slashed(formats) => in_any_of(cell, formats).ok_or("is not a date like the others. Mend it")?,
            _ => unambiguous_date(cell).ok_or(
                "is not a date and time in a known form. Give --time-format, such as '%d/%m/%Y %H:%M', or --time twice \
                 for a date column and a time column",
            )?,
        };
        instant(written, &self.zone)
    }
}
