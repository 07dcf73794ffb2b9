//! Writes a policy as a dynamic configuration for Traefik 3.
//!
//! A request takes one router, and each router has buckets of its own. So each rule becomes routers
//! that outrank the user's own, and no two rules may apply to one request. A request that no rule
//! applies to is left to the user's routers.

use serde_json::json;

use super::counting::{longest_hold, memory};
use super::matcher::{EVERY_REQUEST, from_one_of, limited_by};
use crate::gateway::writing::{
    Blueprint, Condition, KeyPart, Limit, Order, Written, comment, header_name,
};
use crate::logs::Meaning;
use crate::model::text::quoted;
use crate::model::time::approximate;
use crate::model::{Quota, Result, bad_input};

/// Requests that are to share one bucket are all given this header with one value.
const CONSTANT_HEADER: &str = "X-Ratesim-Key";
/// An ordinary router's priority is the length of its rule.
const LEAST_PRIORITY: usize = 1_000_000_000;
/// Of two exports, the rule with more conditions takes a request that both apply to.
const PRIORITY_OF_A_CONDITION: usize = 100_000;

/// Some of a rule's requests, which find their key in one way.
struct Lane {
    /// What its name has after the rule's.
    suffix: &'static str,
    matcher: Option<String>,
    /// It is `None` if the requests share one bucket.
    source: Option<String>,
}

pub fn write(order: &Order) -> Result<Written> {
    let blueprint = &Blueprint::of(order)?;
    let matchers = |conditions: &[Condition], are_exemptions| -> Vec<String> {
        let each = |condition| limited_by(condition, are_exemptions, !blueprint.proxies.is_empty());
        conditions
            .iter()
            .filter_map(|condition| order.obstacles.or_note(each(condition)))
            .collect()
    };
    let not_exempt = matchers(&blueprint.exempt, true);
    let service = order.choices.service.as_deref().unwrap_or(order.name);
    let router = |name: &str, rule: &str, priority: usize, middlewares: &[String]| {
        // A router takes either plain requests or those with TLS.
        let with = |suffix: &str, priority: usize, more: &str| {
            format!(
                "    {name}{suffix}:\n      rule: {}\n      priority: {priority}\n      middlewares: \
                 {}\n      service: {}\n{more}",
                json!(rule),
                json!(middlewares),
                json!(service)
            )
        };
        with("", priority, "") + &with("-tls", priority + 1, "      tls: {}\n")
    };
    let (mut routers, mut middlewares) = (Vec::new(), Vec::new());
    let mut priority = LEAST_PRIORITY;
    // The last rule is written first, so that each earlier one can outrank it.
    for limit in blueprint.limits.iter().rev() {
        priority = priority.max(LEAST_PRIORITY + limit.conditions.len() * PRIORITY_OF_A_CONDITION);
        let conditions = [matchers(&limit.conditions, false), not_exempt.clone()].concat();
        let lanes = lanes(limit, blueprint).map_err(|error| limit.blame(error));
        for lane in order.obstacles.or_note(lanes).into_iter().flatten().rev() {
            let name = format!("{}{}", limit.name, lane.suffix);
            let mut rule =
                Vec::from_iter(conditions.iter().chain(&lane.matcher).map(String::as_str));
            rule.extend(rule.is_empty().then_some(EVERY_REQUEST));
            let mut chain = Vec::from_iter(lane.source.is_none().then(|| format!("{name}-key")));
            chain.push(name.clone());
            chain.extend_from_slice(&order.choices.middlewares);
            routers.push(router(&name, &rule.join(" && "), priority, &chain));
            middlewares.push(rate_limit(&name, limit.terms.quota, lane.source));
            priority += 2;
        }
        routers.push(format!(
            "    {}",
            comment(&format!("{}: {}", limit.rule.name, limit.rule.describe()))
        ));
    }
    let [routers, middlewares] =
        [routers, middlewares].map(|texts| String::from_iter(texts.into_iter().rev()));
    let mut text = format!("http:\n  routers:\n{routers}");
    let mut services = String::new();
    if order.choices.service.is_none() {
        text += &format!("    {}", comment("Any router of your own outranks these."));
        text += &router(
            &format!("{service}-others"),
            EVERY_REQUEST,
            1,
            &order.choices.middlewares,
        );
        let url = json!(format!("http://{}", order.choices.upstream()));
        services = format!(
            "  services:\n    {service}:\n      loadBalancer:\n        servers:\n          - url: {url}\n"
        );
    }
    text += &format!("  middlewares:\n{middlewares}{services}");
    Ok(Written {
        steps: steps(order, blueprint),
        ..blueprint.written(text, notes(blueprint))
    })
}

/// The earlier lane takes a request that both match.
fn lanes(limit: &Limit, blueprint: &Blueprint) -> Result<Vec<Lane>> {
    let lane = |suffix, matcher, source| Lane {
        suffix,
        matcher,
        source,
    };
    let part = match &limit.key[..] {
        [] => return Ok(vec![lane("", None, None)]),
        [KeyPart { part, prefix: None }] => part,
        _ => &Meaning::Unknown,
    };
    let by_peer = lane("", None, Some("ipStrategy: { depth: 0 }".into()));
    match part {
        Meaning::Address if blueprint.proxies.is_empty() => Ok(vec![by_peer]),
        Meaning::Address => {
            let matcher = format!(
                "{} && HeaderRegexp(`x-forwarded-for`, `.`)",
                from_one_of(blueprint.proxies)
            );
            let proxies = Vec::from_iter(blueprint.proxies.iter().map(ToString::to_string));
            let source = format!("ipStrategy: {{ excludedIPs: {} }}", json!(proxies));
            Ok(vec![
                lane("-forwarded", Some(matcher), Some(source)),
                by_peer,
            ])
        }
        Meaning::Header(name) => {
            let name = header_name(name);
            let has_it = format!("HeaderRegexp(`{name}`, `[^-]|..`)");
            let mut lanes = vec![lane(
                "",
                Some(has_it),
                Some(format!("requestHeaderName: {name}")),
            )];
            lanes.extend((!limit.needs_its_key).then(|| lane("-keyless", None, None)));
            Ok(lanes)
        }
        _ => Err(bad_input!(
            "Traefik cannot make this key. The closest choice is the whole address, or one header"
        )),
    }
}

fn rate_limit(
    name: &str,
    Quota {
        limit,
        window,
        burst,
        ..
    }: Quota,
    source: Option<String>,
) -> String {
    let mut text = String::new();
    if source.is_none() {
        text = format!(
            "    {name}-key:\n      headers:\n        customRequestHeaders:\n          {CONSTANT_HEADER}: all\n"
        );
    }
    let source = source.unwrap_or(format!("requestHeaderName: {CONSTANT_HEADER}"));
    format!(
        "{text}    {name}:\n      rateLimit:\n        average: {limit}\n        period: {window}us\n        \
         burst: {burst}\n        sourceCriterion:\n          {source}\n"
    )
}

fn steps(order: &Order, blueprint: &Blueprint) -> Vec<String> {
    let mut steps = vec!["Save this as a .yml file for Traefik's file provider.".to_owned()];
    if order.choices.service.is_none() {
        steps.push(format!(
            "Each request that a rule applies to is taken from your own routers, and sent to {}. \
             --service and --middleware give it your own service and checks, and --where host=NAME \
             keeps the rules to one site.",
            order.choices.upstream()
        ));
    }
    if !blueprint.proxies.is_empty() {
        let proxies = Vec::from_iter(blueprint.proxies.iter().map(ToString::to_string)).join(",");
        steps.push(format!(
            "Give each entry point forwardedHeaders.trustedIPs={proxies} in the static configuration. \
             Otherwise Traefik drops the forwarded-for list, and a proxy's clients share one bucket."
        ));
    }
    steps
}

fn notes(blueprint: &Blueprint) -> Vec<String> {
    let mut notes = vec![
        "Traefik counts a key's requests with and without TLS apart, and remembers at most 65,536 keys \
         for each. Requests that come together for a new key can each be given a bucket."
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
