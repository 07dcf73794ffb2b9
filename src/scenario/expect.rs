//! What a scenario expects of its figures.

use std::ops::RangeInclusive;

use serde::Deserialize;

use crate::figures::Figure;
use crate::model::text::count;
use crate::rules::Contender;

#[derive(Debug, Clone, PartialEq)]
pub struct Expectation {
    pub algorithm: Contender,
    pub figure: Figure,
    pub range: RangeInclusive<u64>,
}

impl Expectation {
    pub fn wanted(&self) -> String {
        match (*self.range.start(), *self.range.end()) {
            (min, max) if min == max => count(min),
            (min, u64::MAX) => format!("at least {}", count(min)),
            (0, max) => format!("at most {}", count(max)),
            (min, max) => format!("from {} to {}", count(min), count(max)),
        }
    }
}

#[derive(Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "write a whole number, a range such as [90, 110], or { min = 90 } or { max = 110 }"
)]
pub enum Bounds {
    Exact(u64),
    Pair([u64; 2]),
    AtLeast { min: u64, max: Option<u64> },
    AtMost { max: u64 },
}

impl Bounds {
    pub fn range(self) -> RangeInclusive<u64> {
        match self {
            Self::Exact(value) => value..=value,
            Self::Pair([min, max]) => min..=max,
            Self::AtLeast { min, max } => min..=max.unwrap_or(u64::MAX),
            Self::AtMost { max } => 0..=max,
        }
    }
}
