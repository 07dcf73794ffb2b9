//! Tests on a row's fields.

use std::fmt;
use std::str::FromStr;

use regex::bytes::Regex;

use super::part::Part;
use super::value_set::ValueSet;
use super::{address, path};
use crate::model::parse::deserialize_from_text;
use crate::model::text::{did_you_mean, printable};
use crate::model::{Error, Result, bad_input};

pub fn compile(expression: &str) -> Result<Regex> {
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

/// A test that a row must pass, written as `FIELD=VALUE`, `FIELD~REGEX` or `FIELD in A,B`. A `!`
/// before the operator turns it round.
#[derive(Debug, Clone)]
pub struct Filter {
    pub field: String,
    pub negated: bool,
    pub test: Test,
    /// The operator and the value as they were written, without any `!`.
    written: String,
}

#[derive(Debug, Clone)]
pub enum Test {
    Equals(String),
    Matches(Regex),
    In(ValueSet),
}

impl Test {
    pub fn holds_for(&self, value: &[u8]) -> bool {
        match self {
            Self::Equals(wanted) => wanted.as_bytes() == value,
            Self::Matches(regex) => regex.is_match(value),
            Self::In(set) => set.contains(value),
        }
    }

    /// The text that a value must begin with, if the test asks for nothing else, as `^/api/` does.
    pub fn only_beginning(&self) -> Option<&str> {
        let Self::Matches(regex) = self else {
            return None;
        };
        let is_plain = |text: &&str| !text.contains(regex_syntax::is_meta_character);
        regex.as_str().strip_prefix('^').filter(is_plain)
    }

    /// Whether the test holds for a request that lacks the field. Logs write a missing field as
    /// nothing or as a dash, so a test for either value matches a missing field.
    pub fn holds_if_absent(&self) -> bool {
        let holds_for = |text: &str| self.holds_for(text.as_bytes());
        let matches_any_character =
            matches!(self, Self::Matches(_)) && ["a", "A", "0"].into_iter().any(holds_for);
        holds_for("") || holds_for("-") && !matches_any_character
    }
}

impl Filter {
    pub fn matching(field: &str, expression: &str) -> Result<Self> {
        Self::new(field, false, "~", expression)
    }

    /// The filter that keeps one value, written so that a policy file reads it back the same.
    pub fn exactly(field: &str, value: &[u8]) -> Result<Self> {
        let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.:@/".contains(byte);
        if value.iter().all(is_plain) {
            return Self::new(field, false, "=", &String::from_utf8_lossy(value));
        }
        let escaped = |&byte: &u8| match byte {
            b' ' | b'/' => char::from(byte).to_string(),
            _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
            _ => format!("\\x{byte:02X}"),
        };
        Self::matching(
            field,
            &format!("^{}$", String::from_iter(value.iter().map(escaped))),
        )
    }

    /// A path or an address is spelled as the trace's are, so that any spelling matches.
    fn new(field: &str, negated: bool, operator: &str, value: &str) -> Result<Self> {
        let part = Part::by_name(field);
        let respelled = |text: &str| {
            let usual = match part {
                Part::Path => path::respelled(text.as_bytes()),
                Part::Address => address::canonical(text.as_bytes()),
                _ => return text.to_owned(),
            };
            String::from_utf8_lossy(&usual).into_owned()
        };
        let test = match operator {
            "=" => Test::Equals(respelled(value)),
            "~" if part == Part::Path => Test::Matches(compile(&with_escapes_as_bytes(value))?),
            "~" => Test::Matches(compile(value)?),
            _ => Test::In(ValueSet::new(
                value
                    .split(',')
                    .map(|item| respelled(item.trim()))
                    .collect(),
            )?),
        };
        Ok(Self {
            field: field.into(),
            negated,
            test,
            written: format!("{operator}{value}"),
        })
    }

    /// The filter that keeps the rows that this one drops.
    pub fn opposite(&self) -> Self {
        Self {
            negated: !self.negated,
            ..self.clone()
        }
    }

    pub fn keeps_if_absent(&self) -> bool {
        self.negated != self.test.holds_if_absent()
    }

    pub fn keeps(&self, value: &[u8]) -> bool {
        self.negated != self.test.holds_for(value)
    }
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let not = if self.negated { "!" } else { "" };
        let space = if matches!(self.test, Test::In(_)) {
            " "
        } else {
            ""
        };
        write!(f, "{}{space}{not}{}", self.field, self.written)
    }
}

/// A path is matched after it is decoded, so `%20` in an expression stands for a space.
fn with_escapes_as_bytes(expression: &str) -> String {
    let escape = regex::Regex::new("%([[:xdigit:]]{2})").expect("it is a sound expression");
    escape.replace_all(expression, r"\x$1").into_owned()
}

/// Splits `FIELD in A,B` or `FIELD !in A,B` into the field, whether it is negated, and the list.
fn split_at_in(text: &str) -> Option<(&str, bool, &str)> {
    let operators = [(" in ", false), (" !in ", true)];
    let (field, negated, list) = operators
        .into_iter()
        .filter_map(|(operator, negated)| {
            let (field, list) = text.split_once(operator)?;
            Some((field.trim(), negated, list))
        })
        .min_by_key(|(field, ..)| field.len())?;
    // A column may have the word in its name, as in `time in ms=5`.
    let is_in_a_name = list
        .split_once(['=', '~'])
        .is_some_and(|(rest_of_name, _)| !rest_of_name.contains(['/', ',']));
    (!field.is_empty() && !field.contains(['=', '~']) && !is_in_a_name)
        .then_some((field, negated, list))
}

impl FromStr for Filter {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if let Some((field, negated, list)) = split_at_in(text) {
            if let Some(field) = field.strip_suffix(" not") {
                return Err(bad_input!(
                    "write \"not in\" as !in: {} !in …",
                    printable(field)
                ));
            }
            let items: Vec<&str> = list.split(',').map(str::trim).collect();
            return Self::new(field, negated, "in ", &items.join(","));
        }
        let Some((field, rest)) = text
            .find(['=', '~'])
            .filter(|&at| at > 0 && !text[..at].ends_with(['<', '>']))
            .map(|at| text.split_at(at))
        else {
            return Err(bad_input!(
                "write a filter as FIELD=VALUE, FIELD!=VALUE, FIELD~REGEX, FIELD!~REGEX, FIELD in \
                 A,B or FIELD !in A,B{}. For a range of numbers, use an expression such as \
                 status~^[45]",
                did_you_mean(
                    text.split_whitespace().nth(1).unwrap_or(text),
                    ["in", "!in"]
                )
            ));
        };
        let negated = field.ends_with('!');
        let field = field.trim_end_matches('!').trim();
        match rest.strip_prefix("=~").or(rest.strip_prefix('~')) {
            Some(expression) => Self::new(field, negated, "~", expression),
            None => Self::new(
                field,
                negated,
                "=",
                rest.strip_prefix("==").unwrap_or(&rest[1..]).trim(),
            ),
        }
    }
}

deserialize_from_text!(Filter);
