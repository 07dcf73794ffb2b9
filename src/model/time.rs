//! Time is whole microseconds: instants from the Unix epoch, and the spans between them.

use std::fmt;
use std::str::FromStr;

use super::parse::{deserialize_from_text, scaled_decimal};
use super::text::{quoted, significant};
use super::{Error, Micros, Result, bad_input};

pub const MICROSECOND: Micros = Micros(1);
pub const MILLISECOND: Micros = MICROSECOND.times(1000);
pub const SECOND: Micros = MILLISECOND.times(1000);
pub const MINUTE: Micros = SECOND.times(60);
pub const HOUR: Micros = MINUTE.times(60);
pub const DAY: Micros = HOUR.times(24);
/// 2200-01-01T00:00Z. Up to here a Lua double holds every time that a script works out.
pub const MAX_TIME: Micros = SECOND.times(7_258_118_400);
/// The longest that one request may take.
pub const MAX_DURATION: Micros = SECOND.times(1_000_000);
/// March 1973. A later time is read as a date, and an earlier time as an offset from a start.
pub const FIRST_DATE: Micros = SECOND.times(100_000_000);

/// A duration that reads and prints exactly, with its unit: `60s`, `1.5m`, `1h30m`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span(pub Micros);

fn unit_named(name: &str) -> Option<Micros> {
    Some(match name {
        "us" | "µs" => MICROSECOND,
        "ms" => MILLISECOND,
        "s" | "sec" | "second" | "seconds" => SECOND,
        "m" | "min" | "minute" | "minutes" => MINUTE,
        "h" | "hr" | "hour" | "hours" => HOUR,
        "d" | "day" | "days" => DAY,
        _ => return None,
    })
}

impl FromStr for Span {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        let malformed = || {
            let text = quoted(text);
            bad_input!(
                "{text} is not a duration: write a number and a unit (us, ms, s, m, h, d), \
                 such as 60s"
            )
        };
        let in_number = |c: char| c.is_ascii_digit() || c == '.';
        let mut rest = text.trim();
        let mut total = 0u64;
        if rest == "0" {
            return Ok(Self(Micros::ZERO));
        }
        loop {
            let (number, tail) = rest.split_at(rest.find(|c| !in_number(c)).ok_or_else(malformed)?);
            let (unit, tail) = tail.split_at(tail.find(in_number).unwrap_or(tail.len()));
            let part = unit_named(unit.trim()).and_then(|unit| scaled_decimal(number, unit.0));
            total = total.saturating_add(part.ok_or_else(malformed)?);
            if total > MAX_TIME.0 {
                return Err(bad_input!(
                    "{} is too long: a duration is at most 230 years",
                    quoted(text)
                ));
            }
            if tail.is_empty() {
                return Ok(Self(Micros(total)));
            }
            rest = tail;
        }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Limits are spoken of as "per 60 s", so minutes begin above that.
        let units = [
            (DAY, DAY, "d"),
            (HOUR, HOUR, "h"),
            (MINUTE, 3 * MINUTE, "m"),
            (SECOND, Micros::ZERO, "s"),
        ];
        match units
            .into_iter()
            .find(|&(unit, least, _)| self.0 >= least && self.0.is_multiple_of(unit))
        {
            Some((unit, _, name)) => write!(f, "{}{name}", self.0 / unit),
            None if self.0 > SECOND => write!(f, "{}s", seconds(self.0)),
            None if self.0.is_multiple_of(MILLISECOND) => write!(f, "{}ms", self.0 / MILLISECOND),
            None => write!(f, "{}us", self.0),
        }
    }
}

deserialize_from_text!(Span);

/// Exact decimal seconds, without trailing zeros.
pub fn seconds(time: Micros) -> String {
    format!("{}{}", time / SECOND, fraction(time))
}

fn fraction(time: Micros) -> String {
    format!(".{:06}", time % SECOND)
        .trim_end_matches('0')
        .trim_end_matches('.')
        .to_owned()
}

/// The unit in which a span of this size reads best.
pub fn unit_for(span: Micros) -> (Micros, &'static str) {
    let units = [
        (3 * DAY, DAY, "d"),
        (3 * HOUR, HOUR, "h"),
        (10 * MINUTE, MINUTE, "min"),
        (SECOND, SECOND, "s"),
    ];
    match units.into_iter().find(|&(least, ..)| span >= least) {
        Some((_, unit, name)) => (unit, name),
        None if span >= MILLISECOND => (MILLISECOND, "ms"),
        None => (MICROSECOND, "µs"),
    }
}

/// A duration to three digits, for people: `1.5 s`, `59.4 s`, `3.2 h`.
pub fn approximate(span: Micros) -> String {
    // 999.9 ms rounds to 1 s, not to 1,000 ms.
    let (unit, name) = unit_for(span + span / 1999);
    if span == Micros::ZERO {
        "0".into()
    } else {
        format!("{} {name}", significant(span.as_f64() / unit.as_f64()))
    }
}

/// The shortest step of at least `span` that a person would mark on a time axis.
pub fn round_step(span: Micros) -> Micros {
    let decimal = |unit: Micros, powers: u32| {
        (0..powers).flat_map(move |power| [1, 2, 5].map(|digit| digit * 10u64.pow(power) * unit))
    };
    let clock_face = [SECOND, MINUTE]
        .into_iter()
        .flat_map(|unit| [1, 2, 5, 10, 20, 30].map(|n| n * unit));
    let hours = [1, 2, 3, 6, 12].map(|n| n * HOUR);
    decimal(MICROSECOND, 6)
        .chain(clock_face)
        .chain(hours)
        .chain(decimal(DAY, 7))
        .find(|&step| step >= span)
        .unwrap_or(span)
}

/// How a trace's instants are shown: as UTC dates, or as seconds from its own zero.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Clock {
    Dated,
    Relative,
}

impl Clock {
    pub fn starting_at(start: Micros) -> Self {
        if start >= FIRST_DATE {
            Self::Dated
        } else {
            Self::Relative
        }
    }

    pub fn show(self, time: Micros) -> String {
        match self {
            Self::Dated => format!("{}{}Z", utc(time, "%Y-%m-%dT%H:%M:%S"), fraction(time)),
            Self::Relative => format!("{} s", seconds(time)),
        }
    }

    /// Without the date, where that has been given already.
    pub fn show_briefly(self, time: Micros) -> String {
        match self {
            Self::Dated => format!("{}{}", utc(time, "%H:%M:%S"), fraction(time)),
            Self::Relative => self.show(time),
        }
    }
}

pub fn utc(time: Micros, format: &str) -> String {
    let instant = jiff::Timestamp::from_microsecond(time.0 as i64).unwrap_or(jiff::Timestamp::MAX);
    instant.strftime(format).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_read_exactly_and_print_back() {
        for (text, micros, printed) in [
            ("1m", MINUTE, "60s"),
            ("1h30m", 90 * MINUTE, "90m"),
            ("0.1s", Micros(100_000), "100ms"),
            ("1.0000019 s", Micros(1_000_001), "1.000001s"),
            ("250us", Micros(250), "250us"),
            ("2 days", 2 * DAY, "2d"),
        ] {
            assert_eq!(text.parse::<Span>().unwrap(), Span(micros), "{text}");
            assert_eq!(Span(micros).to_string(), printed);
        }
        for text in [
            "",
            "60",
            "s",
            "1x",
            "-1s",
            "1..2s",
            "1s2",
            "99999999999999999999999d",
        ] {
            assert!(text.parse::<Span>().is_err(), "{text}");
        }
    }
}
