//! A policy's condition, in terms that a server has.

use super::hosts;
use crate::logs::{Lookup, Meaning};
use crate::model::text::quoted;
use crate::model::{Result, bad_input};
use crate::trace::field::networks::{parse_network, without_holes};
use crate::trace::field::{Filter, Test, address_range};

/// Servers limit the length of a line, so a long list becomes several expressions.
const LONGEST_EXPRESSION: usize = 1000;
const MOST_LISTED: usize = 20_000;

pub struct Condition {
    pub text: String,
    pub part: Meaning,
    pub check: Check,
    /// Whether the check holds for a request that lacks the part.
    pub holds_if_absent: bool,
    pub is_negated: bool,
}

#[derive(Clone)]
pub enum Check {
    OneOf(Vec<String>),
    Regex(String),
    Networks(Vec<String>),
}

impl Condition {
    pub fn of(filter: &Filter, part: Meaning) -> Result<Self> {
        let check = match &filter.test {
            Test::Equals(value) => Check::of_values(vec![value.clone()], &part),
            Test::In(set) if !set.has_addresses() => Check::OneOf(set.items.clone()),
            Test::In(set) if are_networks(&set.items) => Check::Networks(set.items.clone()),
            Test::In(_) => {
                return Err(bad_input!(
                    "{} mixes addresses with other values: write two conditions",
                    quoted(filter.to_string())
                ));
            }
            Test::Matches(regex) => {
                check_portable(regex.as_str(), filter)?;
                Check::Regex(regex.as_str().into())
            }
        };
        // A log writes `\x22` where the request had a quote.
        if matches!(&check, Check::OneOf(values) if values.iter().any(|value| value.contains(r"\x")))
        {
            return Err(bad_input!(
                "{} has log escapes, which a server never sees: match the text around them",
                quoted(filter.to_string())
            ));
        }
        if part == Meaning::Host {
            hosts::require_bare(&check, &filter.to_string())?;
        }
        Ok(Self {
            text: filter.to_string(),
            part,
            check,
            holds_if_absent: filter.test.holds_if_absent(),
            is_negated: filter.negated,
        })
    }

    /// A condition on a column of a lookup table becomes a list of the rows that it singles out.
    /// `part` holds what the table's matched column does.
    pub fn of_lookup(
        filter: &Filter,
        table: &Lookup,
        column: usize,
        part: Meaning,
    ) -> Result<Self> {
        let keeps_unlisted = filter.keeps(b"");
        let rows = |are_like_the_unlisted: bool| {
            let rows = table.column(column);
            rows.filter(move |(_, value)| {
                (filter.keeps(value) == keeps_unlisted) == are_like_the_unlisted
            })
            .map(|(id, _)| String::from_utf8_lossy(id).into_owned())
        };
        let mut ids: Vec<String> = rows(false).collect();
        let has_ranges = table.has_ranges() && !ids.is_empty();
        if has_ranges {
            if !are_networks(&ids) {
                return Err(bad_input!(
                    "{} mixes ranges of addresses with other values: make two tables",
                    table.file
                ));
            }
            // A narrower row wins over the range that holds it.
            let mut holes: Vec<_> = rows(true).filter_map(|id| parse_network(&id)).collect();
            holes.sort_unstable();
            let networks = ids.iter().filter_map(|id| parse_network(id));
            ids = networks
                .flat_map(|network| without_holes(network, &holes))
                .map(|network| network.to_string())
                .collect();
        }
        if ids.len() > MOST_LISTED {
            return Err(bad_input!(
                "{} holds for over 20,000 rows of {}, which is too many to write out: have a \
                 header carry the field",
                quoted(filter.to_string()),
                table.file
            ));
        }
        let text = format!("{filter}, by {}", table.file);
        let holds_if_absent = ids.iter().any(|id| id == "-");
        let check = if has_ranges {
            Check::Networks(ids)
        } else {
            Check::of_values(ids, &part)
        };
        if part == Meaning::Host {
            hosts::require_bare(&check, &text)?;
        }
        Ok(Self {
            text,
            holds_if_absent,
            check,
            part,
            is_negated: keeps_unlisted,
        })
    }
}

fn are_networks(values: &[String]) -> bool {
    values
        .iter()
        .all(|value| address_range(value).is_ok_and(|range| range.is_some()))
}

impl Check {
    fn of_values(values: Vec<String>, part: &Meaning) -> Self {
        if *part == Meaning::Address && !values.is_empty() && are_networks(&values) {
            Self::Networks(values)
        } else {
            Self::OneOf(values)
        }
    }

    /// Regular expressions, of which one must match. A list of networks has none. `escape` writes a
    /// character that is not plain ASCII.
    pub fn expressions(&self, escape: fn(char) -> String) -> Vec<String> {
        let values = match self {
            Self::Regex(expression) => return vec![expression.clone()],
            Self::Networks(_) => return Vec::new(),
            Self::OneOf(values) => values,
        };
        let mut lists: Vec<String> = Vec::new();
        for value in values {
            let plain = |character| match character {
                ' '..='~' => character.to_string(),
                _ => escape(character),
            };
            let literal: String = regex::escape(value).chars().map(plain).collect();
            match lists
                .last_mut()
                .filter(|list| list.len() + literal.len() < LONGEST_EXPRESSION)
            {
                Some(list) => list.extend(["|", &literal]),
                None => lists.push(literal),
            }
        }
        let anchored = |list: String| {
            if values.len() == 1 {
                format!("^{list}$")
            } else {
                format!("^(?:{list})$")
            }
        };
        lists.into_iter().map(anchored).collect()
    }
}

/// Writes a character for PCRE, which matches bytes.
pub fn as_bytes(character: char) -> String {
    character
        .to_string()
        .bytes()
        .map(|byte| format!("\\x{byte:02x}"))
        .collect()
}

/// Fails unless other engines read the filter's expression as ratesim does.
fn check_portable(expression: &str, filter: &Filter) -> Result<()> {
    let differs_in_pcre = [
        "\\p", "\\P", "\\u", "\\U", "\\<", "\\>", "\\b{", "&&", "--", "~~", "(?<", "(?P",
    ];
    let is_rusts_own = matches!(filter.test, Test::Matches(_))
        && differs_in_pcre.iter().any(|mark| expression.contains(mark));
    // A log writes `\x22` where the request had a quote.
    let is_about_an_escape = expression.contains(r"\\x");
    if is_rusts_own
        || is_about_an_escape
        || !expression.bytes().all(|byte| (b' '..=b'~').contains(&byte))
    {
        return Err(bad_input!(
            "a server would not read {} as ratesim does: keep to ASCII, with no named groups, set \
             operations or log escapes",
            quoted(filter.to_string())
        ));
    }
    Ok(())
}
