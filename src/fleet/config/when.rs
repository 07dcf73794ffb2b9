//! The time at which something happens to a fleet.

use jiff::tz::TimeZone;

use crate::logs::Moment;
use crate::model::parse::deserialize_from_text;
use crate::model::text::quoted;
use crate::model::time::FIRST_DATE;
use crate::model::{Error, Micros, Result, Span, bad_input};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum When {
    /// An offset from time 0, or from the first request if the trace has dates.
    After(Micros),
    At(Micros),
}

impl When {
    pub fn is_dated(self) -> bool {
        matches!(self, Self::At(_))
    }

    pub fn time(self, origin: Micros) -> Micros {
        match self {
            Self::After(offset) => origin + offset,
            Self::At(time) => time,
        }
    }
}

impl std::str::FromStr for When {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        let as_date = || {
            text.parse::<Moment>()
                .and_then(|moment| moment.resolve(&TimeZone::UTC))
        };
        match text.parse() {
            Ok(Span(offset)) => Ok(Self::After(offset)),
            Err(_) => as_date()
                .ok()
                .filter(|&time| time >= FIRST_DATE)
                .map(Self::At)
                .ok_or_else(|| {
                    bad_input!(
                        "{} is not a time: write a duration such as 20s, or 2026-03-04T14:00:00Z",
                        quoted(text)
                    )
                }),
        }
    }
}

deserialize_from_text!(When);
