//! Writes a policy as a configuration for HAProxy 2.6 or later.
//!
//! The usual way, to track a request and then deny it, counts refusals. Here every rule first reads
//! its table and works out a wait, and only a request with no wait is tracked.

use super::frontend::Frontend;
use super::obstacles::counters;
use super::rule::RuleWriter;
use crate::gateway::writing::{Blueprint, Order, Written};
use crate::model::Result;

pub fn write(order: &Order) -> Result<Written> {
    let blueprint = &Blueprint::of(order)?;
    // A lack of counters has been found as a clash already.
    let counters = counters(order.policy).unwrap_or(vec![0; blueprint.limits.len()]);
    let mut frontend = Frontend::default();
    frontend.request("set-var(txn.now) date(0,ms)", "");
    frontend.request("set-var(txn.wait) int(0)", "");
    frontend.line("acl refused var(txn.wait) -m int gt 0");
    if !blueprint.proxies.is_empty() {
        frontend.look_past(blueprint.proxies);
    }
    let not_exempt = if blueprint.exempt.is_empty() {
        ""
    } else {
        " !{ var(txn.exempt) -m found }"
    };
    for condition in &blueprint.exempt {
        frontend.comment(&format!("Exempt: {}", condition.text));
        let holds = order
            .obstacles
            .or_note(frontend.acl(condition))
            .unwrap_or_default();
        frontend.request("set-var(txn.exempt) bool(1)", &holds);
    }
    let mut tables = String::new();
    let mut charges = Frontend::default();
    let mut responses = Frontend::default();
    for (index, limit) in blueprint.limits.iter().enumerate() {
        let group = limit.rule.group.as_ref().and_then(|_| {
            blueprint
                .limits
                .iter()
                .position(|first| first.rule.group == limit.rule.group)
        });
        let writer = RuleWriter {
            limit,
            number: index + 1,
            counter: counters[index],
        };
        frontend.text += "\n";
        frontend.comment(&format!("{}: {}", limit.rule.name, limit.rule.describe()));
        order
            .obstacles
            .or_note(writer.choose(&mut frontend, not_exempt, group));
        tables += &writer.check_and_charge(&mut frontend, &mut charges);
        if limit.terms.settles {
            writer.charge_afterwards(&mut responses);
        }
    }
    frontend.text += "\n";
    frontend.comment("Every rule has been checked, so now they are charged.");
    frontend.text += &charges.text;
    let refusal = if order.choices.is_dry_run {
        "set-header X-RateLimit-Dry-Run refused"
    } else {
        "deny deny_status 429 content-type text/plain string \"Too many requests\\n\" hdr \
         Retry-After %[var(txn.wait),add(999),div(1000)]"
    };
    frontend.request(refusal, " refused");
    if !responses.text.is_empty() {
        frontend.text += "\n";
        frontend.comment("These rules are charged only when the response comes.");
        frontend.response("set-var(txn.now) date(0,ms)", "");
        frontend.text += &responses.text;
    }
    let (name, listen, upstream) = (order.name, order.choices.listen(), order.choices.upstream());
    let global = if order.choices.has_one_thread {
        "global\n    nbthread 1\n\n"
    } else {
        ""
    };
    let text = format!(
        "{global}defaults\n    mode http\n    timeout connect 5s\n    timeout client 60s\n    timeout \
         server 60s\n\n{tables}frontend {name}\n    bind {listen}\n    option forwardfor\n    \
         default_backend {name}-upstream\n{}\nbackend {name}-upstream\n    server upstream \
         {upstream}\n",
        frontend.text
    );
    Ok(blueprint.written(text, notes(order, blueprint)))
}

fn notes(order: &Order, blueprint: &Blueprint) -> Vec<String> {
    let uses_rates = blueprint
        .limits
        .iter()
        .any(|limit| !limit.terms.counts_by_algorithm());
    let is_sized = blueprint.limits[0].usage.is_some();
    let notes = [
        Some(
            "This runs as it is. For a configuration of your own, copy the tables, and the acl \
             and http-request lines.",
        ),
        order.policy.settled_rule().map(|_| {
            "Copy the http-response lines too. They count a response when its headers come from the \
             upstream, and never one that HAProxy makes itself, such as a 503."
        }),
        (!order.choices.has_one_thread).then_some(
            "A check and its charge are two steps. Requests of one key that different threads take \
             in the same instant can all pass, and be charged as one, so at worst N threads let N \
             times the limit through. --one-thread makes it exact.",
        ),
        uses_rates.then_some(
            "HAProxy's rate is a sliding counter whose windows start at a key's first request. \
             Its Retry-After is the longest wait that the rule can have.",
        ),
        Some(if is_sized {
            "Each table holds at least twice the keys that it met in the trace."
        } else {
            "Each table holds 100,000 keys. Give a trace to size them by its clients."
        }),
        order.choices.is_dry_run.then_some(
            "In this dry run, a request that would be refused goes on with the header \
             X-RateLimit-Dry-Run.",
        ),
    ];
    notes.into_iter().flatten().map(Into::into).collect()
}
