//! Makes the pieces of configuration that enforce a policy.
//!
//! nginx passes over a zone whose key is empty. So each condition becomes a variable that is 0 or
//! 1, and a last map gives a rule's key only if those variables spell the right digits.

use super::maps::{Maps, nginx_string};
use super::notes::{notes, roundings};
use super::variables::{PACKED_ADDRESS, Variables, plain_variable};
use super::zone_key;
use crate::gateway::nginx::rate::NginxRate;
use crate::gateway::writing::{Blueprint, Condition, Limit, Order, Usage, Written};
use crate::logs::Meaning;
use crate::model::text::{quoted, shortened};
use crate::model::time::SECOND;
use crate::model::{Quota, Result, bad_input};

/// nginx's buffer for a configuration holds 4,096 bytes.
const LONGEST_LINE: usize = 4000;
/// The smallest of nginx's usual hash sizes has room for a map's string of this length.
const LONGEST_PLAIN_MATCH: usize = 14;
/// No part of a key but the path can hold this, so different parts never make the same key.
const BETWEEN_PARTS: &str = "\n:";

/// A variable that is 0 or 1, and the digit that it must have.
type Flag = (String, char);

/// When nginx works the keys out.
#[derive(Clone, Copy, PartialEq)]
pub enum Moment {
    /// The limiter does, after the request has been rewritten and has found its location.
    AtTheLimiter,
    /// A `set` at the start of each server does.
    Early { must_keep_groups: bool },
}

pub struct Pieces {
    /// The lines that find the client behind proxies, for the `http` block.
    pub real_ip: Vec<String>,
    /// The maps and the zones, for the `http` block.
    pub definitions: String,
    /// The `limit_req` and `limit_conn` lines.
    pub limits: Vec<String>,
    /// The `set` that works the keys out early, if that can matter.
    pub early: Option<String>,
    /// The `add_header` for `Retry-After`.
    pub retry_after: Option<String>,
    /// The name of each rule's zone.
    pub zones: Vec<String>,
    /// Each variable that is in use, with the trace's field for it.
    pub fields: Vec<(String, String)>,
    /// All but the text.
    pub written: Written,
}

pub fn pieces(order: &Order, moment: Moment) -> Result<Pieces> {
    if let Some(variables) = &order.fields.key_variables {
        zone_key::check(variables, &order.fields.selection)?;
    }
    let mut blueprint = Blueprint::of(order)?;
    let passes_keyless =
        order.policy.is_plain() && leave_keyless_unlimited(&mut blueprint.limits[0]);
    let mut writer = Writer {
        order,
        variables: Variables {
            maps: Maps::named(order.name),
            are_early: moment != Moment::AtTheLimiter,
        },
    };
    let keys = writer.keys(&blueprint);
    let maps = &writer.variables.maps;
    let mut made: String = keys.iter().filter(|key| maps.has(key)).cloned().collect();
    let keeps_groups = maps.has_expressions
        && moment
            != Moment::Early {
                must_keep_groups: false,
            };
    let mut before_a_key = String::new();
    if keeps_groups {
        made = writer.variables.keeping_the_groups(&made);
        if moment == Moment::AtTheLimiter {
            before_a_key = braced(&made);
        }
    }
    let mut maps = writer.variables.maps;
    let retry_after =
        (!order.choices.omits_status).then(|| retry_after(&mut maps, &blueprint, &keys));
    let mut definitions = maps.text + "\n";
    for (limit, key) in blueprint.limits.iter().zip(&keys) {
        definitions += &zone(limit, &format!("{before_a_key}{key}"));
    }
    if let Some(line) = definitions.lines().find(|line| line.len() > LONGEST_LINE) {
        order.obstacles.note(bad_input!(
            "nginx reads no word of over 4 kB, and would need one in {}. Split a long expression, \
             or join many conditions into one with `in`",
            quoted(shortened(line.trim(), 60))
        ));
    }
    let mut notes = notes(order, &blueprint);
    notes.extend(
        passes_keyless.then(|| "nginx does not limit a request whose key is empty.".into()),
    );
    let with_its_variable =
        |(part, field): &(Meaning, String)| Some((plain_variable(part)?, field.clone()));
    Ok(Pieces {
        real_ip: real_ip(&blueprint),
        definitions: definitions.trim_start().into(),
        limits: blueprint.limits.iter().map(limit_line).collect(),
        early: (moment != Moment::AtTheLimiter && !made.is_empty())
            .then(|| format!("set ${}_early {};", order.name, nginx_string(&made))),
        retry_after: retry_after.flatten(),
        zones: blueprint
            .limits
            .iter()
            .map(|limit| limit.name.clone())
            .collect(),
        fields: blueprint
            .found
            .fields
            .iter()
            .filter_map(with_its_variable)
            .collect(),
        written: Written {
            roundings: roundings(order, &blueprint),
            passes_keyless,
            ..blueprint.written(String::new(), notes)
        },
    })
}

/// A lone limit is written as nginx's users write one, so a request that lacks its key passes.
/// Returns whether a request can lack it.
fn leave_keyless_unlimited(limit: &mut Limit) -> bool {
    limit.needs_its_key = match &limit.key[..] {
        [only] if let Meaning::Variables(variables) = &only.part => {
            zone_key::may_be_empty(variables)
        }
        [only] => only.may_be_absent(),
        _ => false,
    };
    limit.needs_its_key
}

fn braced(variable: &str) -> String {
    format!("${{{}}}", &variable[1..])
}

struct Writer<'a> {
    order: &'a Order<'a>,
    variables: Variables<'a>,
}

impl Writer<'_> {
    /// For each limit, text that is its key where it applies, and empty elsewhere.
    fn keys(&mut self, blueprint: &Blueprint) -> Vec<String> {
        let not_exempt = self.not_exempt(&blueprint.exempt);
        let mut keys: Vec<String> = Vec::new();
        for (limit, written) in blueprint.limits.iter().zip(self.order.policy.rules()) {
            let maps = &mut self.variables.maps;
            maps.heading(&format!("{}: {}", written.name, written.describe()));
            let purpose = &limit.name[self.order.name.len()..];
            let mut flags = Vec::from_iter(not_exempt.clone());
            let is_a_tier = |(earlier, _): &(&Limit, &String)| {
                limit.rule.group.is_some() && earlier.rule.group == limit.rule.group
            };
            let earlier_tiers = blueprint.limits.iter().zip(&keys).filter(is_a_tier);
            let taken = String::from_iter(earlier_tiers.map(|(_, key)| key.as_str()));
            if !taken.is_empty() {
                flags.push((
                    maps.map(&format!("{purpose} is next"), &taken, "0", &[("", "1")]),
                    '1',
                ));
            }
            flags.extend(self.flags(&limit.conditions, '1'));
            let key = self
                .key(limit, purpose, flags)
                .map_err(|error| limit.blame(error));
            keys.push(self.order.obstacles.or_note(key).unwrap_or_default());
        }
        keys
    }

    fn flags(&mut self, conditions: &[Condition], digit: char) -> Vec<Flag> {
        let flag = |condition| self.order.obstacles.or_note(self.variables.flag(condition));
        conditions
            .iter()
            .filter_map(flag)
            .map(|variable| (variable, digit))
            .collect()
    }

    fn not_exempt(&mut self, exempt: &[Condition]) -> Option<Flag> {
        let mut flags = Vec::new();
        for condition in exempt {
            self.variables
                .maps
                .heading(&format!("Exempt: {}", condition.text));
            flags.extend(self.flags(std::slice::from_ref(condition), '0'));
        }
        if flags.len() > 1 {
            return Some((self.only_if("exempt", &flags, ["1", "0"]), '0'));
        }
        flags.pop()
    }

    /// Returns a variable that is `then` if every flag has its digit.
    fn only_if(&mut self, purpose: &str, flags: &[Flag], [otherwise, then]: [&str; 2]) -> String {
        let (source, mut digits): (String, String) = flags.iter().cloned().unzip();
        if digits.len() > LONGEST_PLAIN_MATCH {
            digits = format!("~^{digits}$");
        }
        self.variables
            .maps
            .map(purpose, &source, otherwise, &[(&digits, then)])
    }

    fn key(&mut self, limit: &Limit, purpose: &str, mut flags: Vec<Flag>) -> Result<String> {
        let parts = limit
            .key
            .iter()
            .map(|part| self.variables.key_part(part, limit.key.len() == 1));
        let parts: Vec<String> = parts.collect::<Result<_>>()?;
        let key = match &parts[..] {
            [] => "all".into(),
            [only] if limit.needs_its_key || !limit.key[0].may_be_absent() => only.clone(),
            // With a bar in it, the key is never empty.
            [only] => format!("{only}|"),
            several => several.join(BETWEEN_PARTS),
        };
        let maps = &mut self.variables.maps;
        if limit.needs_its_key && parts.len() > 1 {
            flags.push((
                maps.map(
                    &format!("{purpose} has a key"),
                    &parts.concat(),
                    "1",
                    &[("", "0")],
                ),
                '1',
            ));
        }
        let purpose = &format!("{purpose} key");
        if !flags.is_empty() {
            return Ok(self.only_if(purpose, &flags, ["", &key]));
        }
        // A map keeps its first value, and keeps a key apart from the text after it.
        let needs_no_map = key == PACKED_ADDRESS
            || maps.has(&key)
            || !self.variables.are_early
                && !maps.has_expressions
                && limit.rule.group.is_none()
                && self.order.policy.rules().len() == 1;
        Ok(if needs_no_map {
            key
        } else {
            maps.map(purpose, "", &key, &[])
        })
    }
}

fn real_ip(blueprint: &Blueprint) -> Vec<String> {
    let trusted = blueprint.proxies.iter();
    let mut lines = Vec::from_iter(trusted.map(|network| format!("set_real_ip_from {network};")));
    if !lines.is_empty() {
        lines
            .extend(["real_ip_header X-Forwarded-For;", "real_ip_recursive on;"].map(String::from));
    }
    lines
}

fn zone(
    Limit {
        name, terms, usage, ..
    }: &Limit,
    key: &str,
) -> String {
    let zone = format!("{} zone={name}:{}m", nginx_string(key), megabytes(*usage));
    if terms.is_concurrent() {
        return format!("limit_conn_zone {zone};\n");
    }
    let a_minute = terms.quota.limit;
    format!("limit_req_zone {zone} rate={};\n", NginxRate { a_minute })
}

fn limit_line(Limit { name, terms, .. }: &Limit) -> String {
    if terms.is_concurrent() {
        format!("limit_conn {name} {};", terms.quota.burst)
    } else {
        format!("limit_req zone={name}{};", parameters(terms.quota))
    }
}

fn parameters(Quota { burst, at_once, .. }: Quota) -> String {
    // nginx admits its burst and one more, and refuses a burst or a delay of 0.
    match (burst - 1, at_once - 1) {
        (0, _) => String::new(),
        (burst, 0) => format!(" burst={burst}"),
        (burst, delay) if delay < burst => format!(" burst={burst} delay={delay}"),
        (burst, _) => format!(" burst={burst} nodelay"),
    }
}

/// A key takes 80 bytes and its own length, rounded up to a power of two.
fn megabytes(usage: Option<Usage>) -> u64 {
    usage.map_or(10, |Usage { keys, longest_key }| {
        let bytes = 2 * keys * (longest_key as u64 + 80).next_power_of_two();
        (bytes + bytes / 32).div_ceil(1 << 20).max(1)
    })
}

/// Returns the line that adds the header, unless no limit is on a rate.
fn retry_after(maps: &mut Maps, blueprint: &Blueprint, keys: &[String]) -> Option<String> {
    let rates = blueprint
        .limits
        .iter()
        .zip(keys)
        .filter(|(limit, _)| !limit.terms.is_concurrent());
    let mut waits = Vec::from_iter(
        rates.map(|(limit, key)| (limit.terms.longest_wait(1).div_ceil(SECOND), key)),
    );
    waits.sort();
    let shortest = waits.first()?.0;
    maps.heading("nginx cannot tell a client its own wait, so it is told the longest that its rules can have.");
    let mut longest = shortest.to_string();
    for (wait, key) in waits.iter().filter(|(wait, _)| *wait > shortest) {
        longest = maps.map(
            &format!("wait up to {wait}"),
            key,
            &wait.to_string(),
            &[("", &longest)],
        );
    }
    let header = maps.map(
        "retry after",
        "$limit_req_status",
        "",
        &[("REJECTED", &longest)],
    );
    Some(format!("add_header Retry-After {header} always;"))
}
