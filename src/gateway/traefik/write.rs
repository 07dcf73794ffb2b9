//! Writes a policy as a dynamic configuration for Traefik 3.
//!
//! A request takes one router, and each router has buckets of its own. So each rule becomes a
//! router, and no two rules may apply to one request.

use serde_json::json;

use super::counting::{longest_hold, memory};
use crate::gateway::writing::{
    Blueprint, Check, Condition, KeyPart, Limit, Order, Written, comment, header_name,
};
use crate::logs::Meaning;
use crate::model::text::quoted;
use crate::model::time::approximate;
use crate::model::{Quota, Result, bad_input};
use crate::trace::field::Hop;

const EVERY_REQUEST: &str = "PathPrefix(`/`)";
const METHODS: [&str; 9] = [
    "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE", "CONNECT",
];
/// For a global rule, every request is given this header with one value.
const CONSTANT_HEADER: &str = "X-Ratesim-Key";

pub fn write(order: &Order) -> Result<Written> {
    let blueprint = &Blueprint::of(order)?;
    let name = &order.name;
    let mut routers = String::new();
    let mut priority = blueprint.limits.len() + 2;
    let mut add_router = |own: &str, rule: &str, middlewares: &[String]| {
        routers += &format!(
            "    {own}:\n      rule: {}\n      priority: {priority}\n      middlewares: {}\n      \
             service: {name}\n",
            json!(rule),
            json!(middlewares)
        );
        priority -= 1;
    };
    let exempt: Vec<String> = blueprint
        .exempt
        .iter()
        .map(matcher)
        .collect::<Result<_>>()?;
    if !exempt.is_empty() {
        add_router(&format!("{name}-exempt"), &exempt.join(" || "), &[]);
    }
    let mut middlewares = String::new();
    for limit in &blueprint.limits {
        let in_the_rule =
            |error: crate::Error| error.at(format!("the rule {}", quoted(&limit.rule.name)));
        let mut chain = vec![limit.name.clone()];
        middlewares += &format!(
            "    {}",
            comment(&format!("{}: {}", limit.rule.name, limit.rule.describe()))
        );
        middlewares += &rate_limit(limit).map_err(in_the_rule)?;
        if limit.key.is_empty() {
            chain.insert(0, format!("{}-key", limit.name));
            middlewares += &format!(
                "    {}:\n      headers:\n        customRequestHeaders:\n          \
                 {CONSTANT_HEADER}: all\n",
                chain[0]
            );
        }
        add_router(&limit.name, &rule_of(limit).map_err(in_the_rule)?, &chain);
    }
    add_router(&format!("{name}-others"), EVERY_REQUEST, &[]);
    let text = format!(
        "http:\n  routers:\n{routers}  middlewares:\n{middlewares}  services:\n    {name}:\n      \
         loadBalancer:\n        servers:\n          - url: {}\n",
        json!(format!("http://{}", order.upstream))
    );
    Ok(blueprint.written(text, notes(blueprint)))
}

fn notes(blueprint: &Blueprint) -> Vec<String> {
    let mut notes = vec![
        "Save this as a .yml file for Traefik's file provider. To use a service of your own, name \
         it in each router."
            .into(),
        "Traefik matches the decoded and cleaned path, and remembers at most 65,536 keys for each \
         rule. Requests that come together for a new key can each be given a bucket."
            .into(),
    ];
    for Limit {
        rule, terms, usage, ..
    } in &blueprint.limits
    {
        let quota = &terms.quota;
        let mut note = format!(
            "Under {}, a request waits up to {} for a token",
            quoted(&rule.name),
            approximate(longest_hold(quota))
        );
        if memory(quota) < quota.rate().time_of(quota.burst) {
            note += &format!(
                ", and a client that rests for {} is forgotten and gets its whole burst back",
                approximate(memory(quota))
            );
        }
        if usage.is_some_and(|usage| usage.keys > 65_536) {
            note +=
                ". The trace has more keys than Traefik remembers, which the prediction leaves out";
        }
        notes.push(note + ".");
    }
    notes
}

fn rate_limit(
    Limit {
        name, terms, key, ..
    }: &Limit,
) -> Result<String> {
    let source = match &key[..] {
        [] => format!("requestHeaderName: {CONSTANT_HEADER}"),
        [
            KeyPart {
                part,
                hop,
                prefix: None,
            },
        ] if *part == Meaning::Address || *hop == Some(Hop::Last) => {
            format!("ipStrategy: {{ depth: {} }}", u8::from(hop.is_some()))
        }
        [
            KeyPart {
                part: Meaning::Header(name),
                hop: None,
                ..
            },
        ] => format!("requestHeaderName: {}", header_name(name)),
        [
            KeyPart {
                part: Meaning::Host,
                ..
            },
        ] => "requestHost: true".into(),
        _ => {
            return Err(bad_input!(
                "Traefik cannot make this key. The closest choice is one of the whole address, the last \
                 forwarded address, a header or the host"
            ));
        }
    };
    let Quota {
        limit,
        window,
        burst,
        ..
    } = terms.quota;
    Ok(format!(
        "    {name}:\n      rateLimit:\n        average: {limit}\n        period: \
             {window}us\n        burst: {burst}\n        sourceCriterion:\n          {source}\n"
    ))
}

fn rule_of(limit: &Limit) -> Result<String> {
    let mut matchers: Vec<String> = limit
        .conditions
        .iter()
        .map(matcher)
        .collect::<Result<_>>()?;
    if let (
        true,
        [
            KeyPart {
                part: Meaning::Header(name),
                ..
            },
        ],
    ) = (limit.needs_its_key, &limit.key[..])
    {
        matchers.push(format!("HeaderRegexp(`{}`, `.`)", header_name(name)));
    }
    Ok(if matchers.is_empty() {
        EVERY_REQUEST.into()
    } else {
        matchers.join(" && ")
    })
}

/// Traefik decodes a path before it matches it, but its versions differ on the reserved characters.
/// Its expressions also match characters, where an escape stands for a byte.
fn require_no_escapes(condition: &Condition) -> Result<()> {
    const RESERVED: &[u8] = b":/?#[]@!$&'()*+,;=%";
    let is_doubtful = |after_percent: &str| {
        let byte = after_percent
            .get(..2)
            .and_then(|digits| u8::from_str_radix(digits, 16).ok());
        let is_an_expression = matches!(condition.check, Check::Regex(_));
        is_an_expression
            || condition.part == Meaning::PathAsSent
            || byte.is_none_or(|byte| RESERVED.contains(&byte))
    };
    if condition.text.split('%').skip(1).any(is_doubtful) {
        return Err(bad_input!(
            "Traefik decodes a path, so it cannot test the escapes in {}. The closest choice is to match \
             the part before them",
            quoted(&condition.text)
        ));
    }
    Ok(())
}

fn matcher(condition: &Condition) -> Result<String> {
    if matches!(condition.part, Meaning::Path | Meaning::PathAsSent) {
        require_no_escapes(condition)?;
    }
    let check = &condition.check;
    let expressions = check.expressions(|character| format!("\\x{{{:x}}}", u32::from(character)));
    let with_each = |start: &str| -> Vec<String> {
        let call = |expression: &String| format!("{start}`{}`)", expression.replace('`', r"\x60"));
        expressions.iter().map(call).collect()
    };
    let with_absence = |start: String| {
        let absent = condition.holds_if_absent.then(|| format!("!{start}`.`)"));
        with_each(&start).into_iter().chain(absent).collect()
    };
    let is_matched = |method: &&&str| {
        let matches = |expression: &String| {
            regex::Regex::new(expression).is_ok_and(|regex| regex.is_match(method))
        };
        expressions.iter().any(matches)
    };
    let mut any: Vec<String> = match (&condition.part, &condition.check) {
        (Meaning::Address, Check::Networks(networks)) => networks
            .iter()
            .map(|network| format!("ClientIP(`{network}`)"))
            .collect(),
        (Meaning::Method, _) => METHODS
            .iter()
            .filter(is_matched)
            .map(|method| format!("Method(`{method}`)"))
            .collect(),
        (Meaning::Path | Meaning::PathAsSent, _) => with_each("PathRegexp("),
        (Meaning::Host, Check::OneOf(_) | Check::Regex(_)) => with_each("HostRegexp("),
        (Meaning::Header(name), Check::OneOf(_) | Check::Regex(_)) => {
            with_absence(format!("HeaderRegexp(`{}`, ", header_name(name)))
        }
        (Meaning::Argument(name), Check::OneOf(_) | Check::Regex(_)) => {
            with_absence(format!("QueryRegexp(`{name}`, "))
        }
        _ => {
            return Err(bad_input!(
                "Traefik cannot test {}. The closest choice is a test of the path, the method, the host, \
                 a header or the client's network",
                quoted(&condition.text)
            ));
        }
    };
    if any.is_empty() {
        any.push(format!("!{EVERY_REQUEST}"));
    }
    let not = if condition.is_negated { "!" } else { "" };
    Ok(match &any[..] {
        [only] if !only.starts_with('!') => format!("{not}{only}"),
        _ => format!("{not}({})", any.join(" || ")),
    })
}
