//! The Python program that chooses a request's rules and keys, and calls the policy's script.

use serde_json::{Value, json};

use crate::gateway::writing::{Check, Condition, Dialect, Order, require_known_on_arrival};
use crate::logs::Meaning;
use crate::model::Result;
use crate::policy as rules;
use crate::policy::{RuleCost, RuleId, RuleKey, RuleSet, WrittenRule};
use crate::trace::field::Filter;
use crate::trace::field::sum::Term;

const CALLER: &str = include_str!("caller.py");

/// The endings of the names of a rule's Redis keys: one for its state, and one for any ban.
pub fn suffixes(set: &RuleSet, rule: RuleId) -> Vec<String> {
    let terms = set.terms[usize::from(rule)];
    // Another algorithm could not read the state, so it gets other keys.
    let state = format!("{}:{}", set.name_of(rule), terms.algorithm);
    let ban = terms.ban.map(|_| format!("{state}:ban"));
    [state].into_iter().chain(ban).collect()
}

/// The policy goes in as JSON with no true, false or null, which Python reads as its own.
pub fn write(order: &Order) -> String {
    let set = order.set;
    let filters = order.fields.selection.filters.iter();
    let left_out = filters.filter_map(|(_, filter)| {
        order
            .obstacles
            .or_note(condition(order, &filter.opposite()))
    });
    let mut exempt = conditions(order, set.policy.exempt());
    exempt.extend(left_out);
    let mut lines = format!(
        "{{\n    \"name\": {},\n    \"exempt\": {},\n    \"rules\": [\n",
        json!(order.name),
        json!(exempt)
    );
    for (id, rule) in (0..).zip(set.policy.rules()) {
        lines += &format!(
            "        {},\n",
            rule_as_json(order, rule, suffixes(set, id))
        );
    }
    CALLER.replacen("Any] = {}", &format!("Any] = {lines}    ],\n}}"), 1)
}

fn rule_as_json(order: &Order, rule: &WrittenRule, suffixes: Vec<String>) -> Value {
    let recipe = if let RuleKey::Made(recipe, _) = &rule.key {
        Some(recipe)
    } else {
        None
    };
    json!({
        "name": rule.name,
        "where": conditions(order, &rule.conditions),
        "group": Vec::from_iter(&rule.group),
        "global": u8::from(rule.key == RuleKey::Global),
        "key": recipe.map_or(&[][..], |recipe| &recipe.fields),
        "prefix": recipe.and_then(|recipe| recipe.prefix).map_or(Vec::new(), |prefix| vec![prefix.v4, prefix.v6]),
        "cost": terms_of(&rule.cost),
        "settles": u8::from(rule.settles()),
        "reserve": terms_of(rule.reserve.as_ref().unwrap_or(&RuleCost::Fixed(0))),
        "count_if": count_if(order, rule),
        "suffixes": suffixes,
    })
}

/// Each term is a weight, and then a field unless it is a constant. A request's own cost has none.
fn terms_of(cost: &RuleCost) -> Vec<Value> {
    let term = |Term { weight, field }: &Term| match field {
        Some(field) => json!([weight, field]),
        None => json!([weight]),
    };
    match cost {
        RuleCost::Request => Vec::new(),
        RuleCost::Fixed(cost) => vec![json!([cost])],
        RuleCost::Sum(sum, _) => sum.terms.iter().map(term).collect(),
    }
}

/// These conditions are tried when the request ends, so they may be on the response.
fn count_if(order: &Order, rule: &WrittenRule) -> Vec<Value> {
    let translate = |written: &rules::Condition| {
        let translated = as_json(&written.filter);
        order
            .obstacles
            .or_note(translated.map_err(|error| error.at(&written.place)))
    };
    rule.count_if.iter().filter_map(translate).collect()
}

fn conditions(order: &Order, written: &[rules::Condition]) -> Vec<Value> {
    let translate = |written: &rules::Condition| {
        let translated = condition(order, &written.filter);
        order
            .obstacles
            .or_note(translated.map_err(|error| error.at(&written.place)))
    };
    written.iter().filter_map(translate).collect()
}

fn condition(order: &Order, filter: &Filter) -> Result<Value> {
    require_known_on_arrival(&filter.field, order.product)?;
    as_json(filter)
}

fn as_json(filter: &Filter) -> Result<Value> {
    let condition = Condition::of(filter, Meaning::Unknown)?;
    let (kind, values) = match &condition.check {
        Check::OneOf(values) => ("is", values.clone()),
        Check::Regex(_) => ("matches", condition.expressions(Dialect::PYTHON)?),
        Check::Networks(networks) => ("within", networks.iter().map(ToString::to_string).collect()),
    };
    Ok(json!([
        filter.field,
        u8::from(filter.negated),
        kind,
        values
    ]))
}
