//! A policy's condition, in terms that a server has.

use ipnet::IpNet;

use super::expression::Dialect;
use super::received::require_a_bare_host;
use crate::logs::{Lookup, Meaning};
use crate::model::text::quoted;
use crate::model::{Result, bad_input};
use crate::trace::field::networks::{parse_network, without_holes};
use crate::trace::field::{Filter, Test};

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
    /// None of them holds another.
    Networks(Vec<IpNet>),
}

impl Condition {
    pub fn of(filter: &Filter, part: Meaning) -> Result<Self> {
        let check = match &filter.test {
            Test::Equals(value) => Check::of_values(vec![value.clone()], &part),
            Test::In(set) if !set.has_addresses() => Check::OneOf(set.items.clone()),
            Test::In(set) => Check::of_networks(&set.items).ok_or_else(|| {
                bad_input!(
                    "{} mixes addresses with other values: write two conditions",
                    quoted(filter.to_string())
                )
            })?,
            Test::Matches(regex) => Check::Regex(regex.as_str().into()),
        };
        // A log writes `\x22` where the request had a quote.
        let has_log_escapes = match &check {
            Check::OneOf(values) => values.iter().any(|value| value.contains(r"\x")),
            Check::Regex(expression) => expression.contains(r"\\x"),
            Check::Networks(_) => false,
        };
        if has_log_escapes {
            return Err(bad_input!(
                "{} has log escapes, which a server never sees: match the text around them",
                quoted(filter.to_string())
            ));
        }
        if part == Meaning::Host {
            require_a_bare_host(&check, &filter.to_string())?;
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
            if Check::of_networks(&ids).is_none() {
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
        let networks = Check::of_networks(&ids).filter(|_| has_ranges);
        let check = networks.unwrap_or_else(|| Check::of_values(ids, &part));
        if part == Meaning::Host {
            require_a_bare_host(&check, &text)?;
        }
        Ok(Self {
            text,
            holds_if_absent,
            check,
            part,
            is_negated: keeps_unlisted,
        })
    }

    /// Regular expressions, of which one must match. A list of networks has none.
    pub fn expressions(&self, dialect: Dialect) -> Result<Vec<String>> {
        let unfit = |what| {
            bad_input!(
                "a server would not read {} as ratesim does, since it has {what}. The closest choice \
                 is a simpler expression",
                quoted(&self.text)
            )
        };
        let values = match &self.check {
            Check::Regex(own) => return Ok(vec![dialect.expression(own).map_err(unfit)?]),
            Check::Networks(_) => return Ok(Vec::new()),
            Check::OneOf(values) => values,
        };
        let mut lists: Vec<String> = Vec::new();
        for value in values {
            let literal = dialect.literal(value.as_bytes()).map_err(unfit)?;
            let has_room = |list: &&mut String| list.len() + literal.len() < LONGEST_EXPRESSION;
            match lists.last_mut().filter(has_room) {
                Some(list) => list.extend(["|", &literal]),
                None => lists.push(literal),
            }
        }
        let anchored = |list: String| match values.len() {
            1 => format!("^{list}{}", dialect.end),
            _ => format!("^(?:{list}){}", dialect.end),
        };
        Ok(lists.into_iter().map(anchored).collect())
    }

    /// PCRE, with the usual `$` for any part that cannot hold a newline.
    pub fn pcre(&self) -> Dialect {
        match self.part {
            Meaning::Path | Meaning::User | Meaning::Variables(_) => Dialect::PCRE,
            _ => Dialect {
                end: "$",
                ..Dialect::PCRE
            },
        }
    }
}

impl Check {
    fn of_values(values: Vec<String>, part: &Meaning) -> Self {
        let is_of_addresses = *part == Meaning::Address && !values.is_empty();
        let networks = Self::of_networks(&values).filter(|_| is_of_addresses);
        networks.unwrap_or(Self::OneOf(values))
    }

    /// Returns `None` if some value is no network.
    fn of_networks(values: &[String]) -> Option<Self> {
        let networks: Option<Vec<IpNet>> =
            values.iter().map(|value| parse_network(value)).collect();
        let mut networks = networks?;
        networks.sort_unstable();
        networks.dedup_by(|later, earlier| earlier.contains(&*later));
        Some(Self::Networks(networks))
    }
}
