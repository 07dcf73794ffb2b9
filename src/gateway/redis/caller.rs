//! The Python program that chooses a request's rules and keys, and calls the policy's script.

use serde_json::{Value, json};

use crate::gateway::writing::{Check, Condition, Dialect, Order, require_known_on_arrival};
use crate::logs::Meaning;
use crate::model::Result;
use crate::policy as rules;
use crate::policy::{RuleCost, RuleId, RuleKey, RuleSet, WrittenRule};
use crate::trace::field::Filter;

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
        "cost": match &rule.cost {
            RuleCost::Request => json!([]),
            RuleCost::Fixed(cost) => json!([cost]),
            RuleCost::Fields(terms, _) => json!(terms),
        },
        "suffixes": suffixes,
    })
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
