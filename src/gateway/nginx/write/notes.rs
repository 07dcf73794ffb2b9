//! What the user should know of an export to nginx.

use crate::gateway::nginx::rate::NginxRate;
use crate::gateway::writing::{Blueprint, Limit, Order};
use crate::model::text::{count, quoted};
use crate::policy::Terms;

pub fn roundings(order: &Order, blueprint: &Blueprint) -> Vec<String> {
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

pub fn notes(order: &Order, blueprint: &Blueprint) -> Vec<String> {
    let mut notes = Vec::new();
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
