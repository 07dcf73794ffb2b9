//! `[[rule]]` tables and `exempt`, in a policy file or in a scenario.

use std::cell::RefCell;
use std::path::Path;
use std::str::FromStr;

use super::document::{Table, read_text};
use crate::algorithm::Algorithm;
use crate::gateway::{self, Configuration, ConfigurationOptions, Deployment};
use crate::logs::OneOrMany;
use crate::model::parse::{amount, deserialize_from_text};
use crate::model::text::{count, path_name, printable, quoted};
use crate::model::time::{DAY, MILLISECOND};
use crate::model::{Error, Place, Quota, Result, Span, bad_input};
use crate::policy::{Condition, Policy, RuleCost, RuleKey, Scope, Stack, WrittenRule};
use crate::trace::extras::{KeyRecipe, Wants};
use crate::trace::field::{Filter, Test, address_range};

/// What `ratesim init --policy` writes.
pub const STARTER_POLICY: &str = include_str!("starter_policy.toml");
const LONGEST_NAME: usize = 64;
const RULE_KEYS: &[&str] = &[
    "name",
    "limit",
    "concurrent",
    "burst",
    "algorithm",
    "key",
    "scope",
    "prefix",
    "where",
    "cost",
    "reserve",
    "count_if",
    "group",
    "count_refused",
    "ban",
    "at_once",
    "sub_windows",
];

/// Reads a file of rules, or a gateway's own configuration.
pub fn read_policy(path: &Path, options: &ConfigurationOptions) -> Result<Policy> {
    let files = RefCell::new(Vec::new());
    let read = |path: &Path| {
        files.borrow_mut().push(path.to_owned());
        read_text(path, "move long lists of clients to a lookup table")
    };
    let text = read(path)?;
    let name = path_name(path);
    let configuration = Configuration {
        path,
        text: &text,
        read_text: &read,
        options,
    };
    let policy = gateway::read(&configuration).unwrap_or_else(|| {
        parse_policy(&name, &text).map_err(|error| {
            let of_a_gateway = gateway::refuse_unread(&name, &text);
            of_a_gateway
                .filter(|_| !text.contains("[[rule]]"))
                .unwrap_or(error)
        })
    })?;
    Ok(policy.read_from(files.into_inner()))
}

/// Reads a gateway's configuration in order to patch it.
pub fn read_deployment(path: &Path, options: &ConfigurationOptions) -> Result<Box<dyn Deployment>> {
    let read = |path: &Path| read_text(path, "move long lists of clients to a file of their own");
    let configuration = Configuration {
        path,
        text: &read(path)?,
        read_text: &read,
        options,
    };
    let is_other = || {
        bad_input!(
            "{} is not nginx's configuration, so it cannot be patched",
            path_name(path)
        )
    };
    gateway::deployment(&configuration).ok_or_else(is_other)?
}

/// Parses a policy file. `place` names it in messages and reports.
pub fn parse_policy(place: &str, text: &str) -> Result<Policy> {
    let top = Table::parse(place, text)?;
    top.check_format()?;
    if let Some(key) = ["traffic", "policy"].into_iter().find(|key| top.has(key)) {
        return Err(top.blame(
            key,
            bad_input!(
                "this is a scenario, and a policy file holds only `exempt` and [[rule]] tables: \
                 run it as the input, or copy its rules"
            ),
        ));
    }
    top.allow_only(&["format", "title", "description", "exempt", "rule"])?;
    policy_of(&top, place.into())
}

pub(super) fn policy_of(top: &Table, title: String) -> Result<Policy> {
    let tables = top.tables("rule")?;
    if tables.is_empty() {
        return Err(top.blame(
            "exempt",
            bad_input!("there is no rule: add a [[rule]] table, as `ratesim init --policy` shows"),
        ));
    }
    if let Some(extra) = tables.get(Policy::MOST_RULES) {
        return Err(extra.blame(
            "",
            bad_input!(
                "a policy has at most {} rules, and this has {}: to give many clients a few \
                 different limits, use a lookup table",
                count(Policy::MOST_RULES as u64),
                count(tables.len() as u64)
            ),
        ));
    }
    let mut rules: Vec<WrittenRule> = Vec::new();
    for table in &tables {
        let rule = rule(table)?;
        if rules.iter().any(|earlier| earlier.name == rule.name) {
            return Err(table.blame(
                "name",
                bad_input!(
                    "two rules are named {}: give each a name of its own",
                    quoted(&rule.name)
                ),
            ));
        }
        rules.push(rule);
    }
    let policy = Policy::new(title, rules, conditions(top, "exempt")?);
    // This finds a policy that is past the limits before any traffic is read.
    policy.add_to(&mut Wants::default())?;
    Ok(policy)
}

fn rule(table: &Table) -> Result<WrittenRule> {
    if table.has("exempt") {
        return Err(table.blame(
            "exempt",
            bad_input!(
                "`exempt` is for the whole policy: move it above the first table. To spare some \
                 requests this rule alone, give it a `where` with != or !in"
            ),
        ));
    }
    table.allow_only(RULE_KEYS)?;
    let name: String = table.require("name", "\"login\"")?;
    if !(1..=LONGEST_NAME).contains(&name.trim().chars().count()) || printable(name.trim()) != name
    {
        return Err(table.blame(
            "name",
            bad_input!(
                "a rule's name is 1 to {LONGEST_NAME} printable characters, with no space at \
                 either end"
            ),
        ));
    }
    let limit = match table.get("concurrent")? {
        Some(Amount(places)) => concurrent(table, name, places)?,
        None => WrittenRule {
            algorithm: table.get("algorithm")?,
            fixed_burst: table.get("burst")?.map(|Amount(burst)| burst),
            cost: cost(table, "cost")?.unwrap_or(RuleCost::Request),
            reserve: cost(table, "reserve")?,
            count_if: conditions(table, "count_if")?,
            counts_refused: table.get("count_refused")?.unwrap_or(false),
            ..WrittenRule::new(name, quota(table)?)
        },
    };
    let rule = WrittenRule {
        key: key(table)?,
        conditions: conditions(table, "where")?,
        group: table.get("group")?,
        ban: table.get("ban")?.map(|Span(ban)| ban),
        ..limit
    };
    if rule
        .ban
        .is_some_and(|ban| !(MILLISECOND..=366 * DAY).contains(&ban))
    {
        return Err(table.blame("ban", bad_input!("a ban must be from 1ms to 366d")));
    }
    if rule.counts_refused && rule.algorithm.is_none_or(Algorithm::has_burst) {
        return Err(table.blame(
            "count_refused",
            bad_input!(
                "only a window can count refusals: give this rule one, such as algorithm = \
                 \"sliding-log\""
            ),
        ));
    }
    Ok(rule)
}

fn concurrent(table: &Table, name: String, places: u64) -> Result<WrittenRule> {
    let of_a_rate = [
        "limit",
        "burst",
        "algorithm",
        "cost",
        "reserve",
        "count_if",
        "count_refused",
        "at_once",
        "sub_windows",
    ];
    if let Some(key) = of_a_rate.into_iter().find(|key| table.has(key)) {
        return Err(table.blame(
            key,
            bad_input!(
                "`{key}` is for a rate, and cannot go with `concurrent`: drop it, or move it to a \
                 [[rule]] of its own"
            ),
        ));
    }
    WrittenRule::concurrent(name, places).map_err(|error| table.blame("concurrent", error))
}

/// A whole number, which may be written as in a rate: `20`, or `"800k"`.
struct Amount(u64);

impl FromStr for Amount {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        amount(text)
            .map(Self)
            .ok_or_else(|| bad_input!("write a whole number, such as 20 or \"800k\""))
    }
}

/// A whole number or a sum, still as text.
struct CostText(String);

impl FromStr for CostText {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(Self(text.into()))
    }
}

deserialize_from_text!(Amount, CostText);

fn quota(table: &Table) -> Result<Quota> {
    let Stack(limits) = table.require("limit", "\"100/1m\"")?;
    let [(_, rate)] = limits[..] else {
        return Err(table.blame(
            "limit",
            bad_input!("a rule has one limit: write a [[rule]] for each"),
        ));
    };
    let mut quota = Quota::per(rate.amount, rate.per)?;
    type Setter = fn(Quota, u64) -> Result<Quota>;
    let settings: [(&str, Setter); 3] = [
        ("burst", Quota::with_burst),
        ("at_once", Quota::with_at_once),
        ("sub_windows", Quota::with_sub_windows),
    ];
    for (key, set) in settings {
        if let Some(Amount(value)) = table.get(key)? {
            quota = set(quota, value).map_err(|error| table.blame(key, error))?;
        }
    }
    Ok(quota)
}

fn key(table: &Table) -> Result<RuleKey> {
    let fields: Option<OneOrMany<String>> = table.get("key")?;
    let prefix = table.get("prefix")?;
    let scope: Scope = table.get("scope")?.unwrap_or_default();
    let problem = match (fields, prefix) {
        (None, None) => return Ok(scope.into()),
        _ if scope == Scope::Global => {
            "a global rule has one key for all requests: drop `key` and `prefix`, or `scope`"
        }
        (Some(OneOrMany(names)), _) if names.is_empty() || names.iter().any(String::is_empty) => {
            "`key` is empty: name a field, or leave it out for the trace's own key"
        }
        (fields, prefix) => {
            let recipe = KeyRecipe {
                fields: fields.unwrap_or_default().0,
                prefix,
            };
            return Ok(RuleKey::Made(recipe, table.place("key")));
        }
    };
    Err(table.place("key").blame(problem))
}

pub(super) fn cost(table: &Table, key: &str) -> Result<Option<RuleCost>> {
    let parse = |CostText(text)| RuleCost::parse(&text, table.place(key));
    table.get(key)?.map(parse).transpose()
}

pub(super) fn conditions(table: &Table, key: &str) -> Result<Vec<Condition>> {
    let each = table.each(key)?.into_iter();
    each.map(|(filter, place)| condition(filter, place))
        .collect()
}

pub(super) fn condition(filter: Filter, place: Place) -> Result<Condition> {
    match likely_slip(&filter) {
        Some(problem) => Err(place.blame(problem)),
        None => Ok(Condition::new(filter, place)),
    }
}

/// Finds a condition that is well formed, but would match nothing because it is written as in some
/// other language. A regular expression can still match such a value, if it is really meant.
fn likely_slip(filter: &Filter) -> Option<String> {
    let values = match &filter.test {
        Test::Equals(value) => std::slice::from_ref(value),
        Test::In(set) => &set.items[..],
        Test::Matches(_) => return None,
    };
    let field = printable(&filter.field);
    let not = if filter.negated { "!" } else { "" };
    let is_equality = matches!(filter.test, Test::Equals(_));
    values.iter().find_map(|value| {
        let value = printable(value);
        let unquoted = value.trim_matches(['"', '\'']);
        let is_joined = |joint: &&str| {
            value
                .split_once(joint)
                .is_some_and(|(_, rest)| rest.parse::<Filter>().is_ok())
        };
        let is_a_range = |item: &str| {
            value.contains(['/', ','])
                && address_range(item.trim()).is_ok_and(|range| range.is_some())
        };
        Some(
            if value.len() > 1 && value.starts_with(['"', '\'']) && value.ends_with(['"', '\'']) {
                format!("a value takes no quotes of its own: write {field}{not}={unquoted}")
            } else if [" and ", " AND ", "&&", " or ", " OR ", "||", ", "]
                .iter()
                .any(is_joined)
            {
                "this is several conditions: write them as a list, as in [\"path=/login\", \
                 \"method=POST\"]"
                    .into()
            } else if is_equality && value.split(',').all(is_a_range) {
                format!("= compares text: for addresses, write {field} {not}in {value}")
            } else if let Some(start) = value
                .strip_suffix('*')
                .filter(|start| start.starts_with('/'))
            {
                format!(
                    "* is no wildcard here: write {field}{not}~^{}",
                    regex::escape(start)
                )
            } else {
                return None;
            },
        )
    })
}
