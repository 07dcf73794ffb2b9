//! A format that the user gives as a regular expression.

use std::str::FromStr;

use regex::bytes::Regex;

use crate::model::parse::deserialize_from_text;
use crate::model::{Error, Result, bad_input};
use crate::trace::field::filter::compile;

/// A regular expression whose named groups are a line's fields.
#[derive(Debug, Clone)]
pub struct Pattern(pub Regex);

impl FromStr for Pattern {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        let regex = compile(text)?;
        if regex.capture_names().flatten().next().is_none() {
            return Err(bad_input!(
                "a pattern needs named groups, as in (?<time>\\S+) (?<key>\\S+)"
            ));
        }
        Ok(Self(regex))
    }
}

deserialize_from_text!(Pattern);
