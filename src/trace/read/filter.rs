//! Tests on a row's fields, and patterns that give a line its fields.

use std::fmt;
use std::str::FromStr;

use regex::bytes::Regex;

use crate::model::parse::deserialize_from_text;
use crate::model::{Error, Result, bad_input};

fn compile(expression: &str) -> Result<Regex> {
    // Unicode mode is off unless the expression needs it, so that `.` and `\S` also match bytes
    // that are not UTF-8.
    let build = |unicode| {
        regex::bytes::RegexBuilder::new(expression)
            .unicode(unicode)
            .build()
    };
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
            return Err(bad_input!(
                "a pattern needs named groups, as in (?<time>\\S+) (?<key>\\S+)"
            ));
        }
        Ok(Self(regex))
    }
}

/// A test that a row must pass, written as `FIELD=VALUE`, `FIELD!=VALUE`, `FIELD~REGEX` or
/// `FIELD!~REGEX`.
#[derive(Debug, Clone)]
pub struct Filter {
    pub field: String,
    pub negated: bool,
    pub test: Test,
}

#[derive(Debug, Clone)]
pub enum Test {
    Equals(String),
    Matches(Regex),
}

impl Filter {
    pub fn keeps(&self, value: &[u8]) -> bool {
        self.negated
            != match &self.test {
                Test::Equals(wanted) => wanted.as_bytes() == value,
                Test::Matches(regex) => regex.is_match(value),
            }
    }
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let not = if self.negated { "!" } else { "" };
        match &self.test {
            Test::Equals(value) => write!(f, "{}{not}={value}", self.field),
            Test::Matches(regex) => write!(f, "{}{not}~{regex}", self.field),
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
                "write a filter as FIELD=VALUE, FIELD!=VALUE, FIELD~REGEX or FIELD!~REGEX. \
                 For a range, use an expression such as status~^[45]"
            ));
        };
        let test = match rest.strip_prefix("=~").or(rest.strip_prefix('~')) {
            Some(expression) => Test::Matches(compile(expression)?),
            None => Test::Equals(rest.strip_prefix("==").unwrap_or(&rest[1..]).trim().into()),
        };
        Ok(Self {
            field: field.trim_end_matches('!').trim().into(),
            negated: field.ends_with('!'),
            test,
        })
    }
}

deserialize_from_text!(Pattern, Filter);
