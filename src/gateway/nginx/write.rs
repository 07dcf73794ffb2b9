//! Writes a policy as one file for nginx's `http` block.
//!
//! nginx passes over a zone whose key is empty. So each condition becomes a variable that is 0 or
//! 1, and a last map gives a rule's key only if those variables spell the right digits.

use super::maps::{Maps, nginx_string};
use super::rate::NginxRate;
use super::zone_key;
use crate::gateway::writing::{
    Blueprint, Check, Condition, Limit, Order, Usage, Written, as_bytes, comment,
};
use crate::logs::Meaning;
use crate::model::text::{count, quoted, shortened};
use crate::model::time::SECOND;
use crate::model::{Quota, Result, bad_input};
use crate::policy::Terms;

/// nginx's buffer for a configuration holds 4,096 bytes.
const LONGEST_LINE: usize = 4000;

/// A variable that is 0 or 1, and the digit that it must have.
type Flag = (String, bool);

pub fn write(order: &Order) -> Result<Written> {
    if let Some(variables) = &order.fields.key_variables {
        zone_key::check(variables, &order.fields.selection)?;
    }
    let mut blueprint = Blueprint::of(order)?;
    let passes_keyless =
        order.policy.is_plain() && leave_keyless_unlimited(&mut blueprint.limits[0]);
    let blueprint = &blueprint;
    let mut maps = Maps::named(order.name);
    let mut not_exempt = Vec::new();
    for condition in &blueprint.exempt {
        maps.text += &comment(&format!("Exempt: {}", condition.text));
        let (variable, digit) = flag(&mut maps, condition);
        not_exempt.push((variable, !digit));
    }
    let mut groups: Vec<(&String, String)> = Vec::new();
    let mut waits = Vec::new();
    for (
        index,
        limit @ Limit {
            rule, name, terms, ..
        },
    ) in blueprint.limits.iter().enumerate()
    {
        let written = &order.policy.rules()[index];
        if !maps.text.is_empty() {
            maps.text += "
";
        }
        maps.text += &comment(&format!("{}: {}", rule.name, written.describe()));
        let mut flags = not_exempt.clone();
        let taken = groups
            .iter()
            .rfind(|(group, _)| Some(*group) == rule.group.as_ref())
            .map(|(_, taken)| taken.clone());
        flags.extend(taken.clone().map(|taken| (taken, false)));
        let key = key(&mut maps, limit, flags)
            .map_err(|error| error.at(format!("the rule {}", quoted(&rule.name))))?;
        let is_followed = |group: &&String| {
            blueprint.limits[index + 1..]
                .iter()
                .any(|later| later.rule.group.as_ref() == Some(group))
        };
        if let Some(group) = rule.group.as_ref().filter(is_followed) {
            let source = nginx_string(&format!(
                "{}{key}",
                taken.as_deref().map_or("0".into(), braced)
            ));
            groups.push((group, maps.add(&source, "1", &[("0", "0")])));
        }
        let zone = format!(
            "{} zone={name}:{}m",
            nginx_string(&key),
            megabytes(limit.usage)
        );
        if terms.is_concurrent() {
            let places = terms.quota.burst;
            maps.text += &format!("limit_conn_zone {zone};\nlimit_conn {name} {places};\n");
            continue;
        }
        let rate = NginxRate {
            a_minute: terms.quota.limit,
        };
        maps.text += &format!("limit_req_zone {zone} rate={rate};\n");
        maps.text += &format!("limit_req zone={name}{};\n", parameters(terms.quota));
        waits.push((terms.longest_wait(1).div_ceil(SECOND), key));
    }
    if order.sets_status && !waits.is_empty() {
        maps.text += "\n# nginx cannot tell a client its own wait, so it is told the longest that \
                      its rules can have.\n";
        let wait = longest_wait(&mut maps, waits);
        let header = maps.add("$limit_req_status", "", &[("REJECTED", &wait)]);
        maps.text += &format!("add_header Retry-After {header} always;\nlimit_req_status 429;\n");
    }
    if order.is_dry_run {
        maps.text += "limit_req_dry_run on;\n";
    }
    let has_places = order.policy.concurrent_rule().is_some();
    if has_places && order.sets_status {
        maps.text += "limit_conn_status 429;\n";
    }
    if has_places && order.is_dry_run {
        maps.text += "limit_conn_dry_run on;\n";
    }
    if let Some(line) = maps.text.lines().find(|line| line.len() > LONGEST_LINE) {
        return Err(bad_input!(
            "nginx reads no word of over 4 kB, and would need one in {}. Split a long expression, \
             or join many conditions into one with `in`",
            quoted(shortened(line.trim(), 60))
        ));
    }
    let mut notes = notes(order, blueprint);
    if maps.text.contains("\"~") {
        notes.push(
            "A map's regular expression resets $1, so use named captures in your locations.".into(),
        );
    }
    if passes_keyless {
        notes.push("nginx does not limit a request whose key is empty.".into());
    }
    Ok(Written {
        roundings: roundings(order, blueprint),
        passes_keyless,
        ..blueprint.written(maps.text, notes)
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

fn roundings(order: &Order, blueprint: &Blueprint) -> Vec<String> {
    let mut roundings = Vec::new();
    for (limit, written) in blueprint.limits.iter().zip(order.policy.rules()) {
        let rate = NginxRate {
            a_minute: limit.terms.quota.limit,
        };
        if !written.is_concurrent() && !rate.is_exactly(written.quota) {
            roundings.push(format!(
                "For {}, {}",
                quoted(&written.name),
                rate.describe_rounding(written.quota)
            ));
        }
    }
    roundings
}

fn notes(order: &Order, blueprint: &Blueprint) -> Vec<String> {
    let mut notes = vec![
        "Include this in the http block. A server or location with a limit_req, a limit_conn or an \
         add_header of its own inherits none of that kind, and a `return` is answered before any limit."
            .into(),
    ];
    let has = |test: fn(&Terms) -> bool| blueprint.limits.iter().any(|limit| test(&limit.terms));
    if has(Terms::is_concurrent) && has(|terms| terms.algorithm.queues()) {
        notes.push(
            "nginx checks limit_conn only after a request's wait in limit_req, so a waiting request \
             holds no place. It may refuse fewer than is predicted."
                .into(),
        );
    }
    for (Limit { terms, .. }, written) in blueprint.limits.iter().zip(order.policy.rules()) {
        let rate = NginxRate {
            a_minute: terms.quota.limit,
        };
        if !terms.is_concurrent() && rate.thousandths_a_second() > terms.quota.burst * 100_000 {
            notes.push(format!(
                "nginx's clock ticks in milliseconds, so {} accepts at most {} in each. At this rate \
                 a larger burst is safer.",
                quoted(&written.name),
                count(terms.quota.burst)
            ));
        }
    }
    let keys = blueprint
        .limits
        .iter()
        .filter_map(|limit| Some(limit.usage?.keys))
        .max();
    notes.push(match keys {
        Some(keys) => format!(
            "Each zone holds at least twice the keys that it met in the trace, which was up to {}.",
            count(keys)
        ),
        None => "Each zone holds about 80,000 short keys. Give a trace to size them by its \
                 clients."
            .into(),
    });
    notes
}

fn braced(variable: &str) -> String {
    format!("${{{}}}", &variable[1..])
}

fn flag(maps: &mut Maps, condition: &Condition) -> Flag {
    let source = maps.variable(&condition.part);
    let variable = if let Check::Networks(networks) = &condition.check {
        maps.add_geo(&source, networks)
    } else {
        // A map's plain strings ignore case, so even equality is written as an expression.
        let expressions = condition.check.expressions(as_bytes);
        let expressions: Vec<String> = expressions
            .iter()
            .map(|expression| format!("~{expression}"))
            .collect();
        let mut cases: Vec<(&str, &str)> = expressions
            .iter()
            .map(|expression| (expression.as_str(), "1"))
            .collect();
        if condition.holds_if_absent {
            cases.push(("", "1"));
        }
        maps.add(&source, "0", &cases)
    };
    (variable, !condition.is_negated)
}

/// Returns text that is the limit's key where the limit applies, and empty elsewhere.
fn key(maps: &mut Maps, limit: &Limit, mut flags: Vec<Flag>) -> Result<String> {
    for condition in &limit.conditions {
        flags.push(flag(maps, condition));
    }
    let parts = limit.key.iter().map(|part| maps.key_part(part));
    let parts: Vec<String> = parts.collect::<Result<_>>()?;
    let key = match &parts[..] {
        [] => "all".into(),
        [only] if limit.needs_its_key || !limit.key[0].may_be_absent() => only.clone(),
        // With a bar in it, the key is never empty.
        [only] => format!("{only}|"),
        several => several.join("|"),
    };
    if limit.needs_its_key && parts.len() > 1 {
        flags.push((maps.add(&parts.concat(), "1", &[("", "0")]), true));
    }
    if flags.is_empty() {
        return Ok(key);
    }
    let source: String = flags
        .iter()
        .map(|(variable, _)| variable.as_str())
        .collect();
    let digits: String = flags
        .iter()
        .map(|&(_, digit)| if digit { '1' } else { '0' })
        .collect();
    Ok(maps.add(&source, "", &[(&format!("~^{digits}$"), &key)]))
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

/// Returns text that holds the longest wait among the limits that apply. Each of `waits` is a limit's
/// longest, in seconds, with its key.
fn longest_wait(maps: &mut Maps, mut waits: Vec<(u64, String)>) -> String {
    waits.sort();
    let mut longest = waits[0].0.to_string();
    for (wait, key) in waits.iter().filter(|(wait, _)| *wait > waits[0].0) {
        longest = maps.add(&nginx_string(key), &wait.to_string(), &[("", &longest)]);
    }
    longest
}
