//! Writes a policy as the text of a policy file.

use std::fmt::Write;

use crate::model::text::printable;
use crate::model::{DEFAULT_SUB_WINDOWS, Span};
use crate::policy::{Condition, Policy, RuleCost, RuleKey, WrittenRule};

fn string(text: impl ToString) -> String {
    // TOML takes JSON's strings, apart from a bare delete character.
    serde_json::Value::from(text.to_string())
        .to_string()
        .replace('\x7f', "\\u007f")
}

fn comment(text: &str) -> String {
    let options = textwrap::Options::new(100)
        .initial_indent("# ")
        .subsequent_indent("# ")
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .word_separator(textwrap::WordSeparator::AsciiSpace);
    textwrap::fill(&printable(text), options) + "\n"
}

fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> Option<String> {
    let items = Vec::from_iter(items.into_iter().map(string));
    match &items[..] {
        [] => None,
        [only] => Some(only.clone()),
        several => Some(format!("[{}]", several.join(", "))),
    }
}

fn conditions(all: &[Condition]) -> Option<String> {
    list(all.iter().map(|condition| &condition.filter))
}

fn cost(cost: &RuleCost) -> Option<String> {
    match cost {
        RuleCost::Request => None,
        RuleCost::Fixed(cost) => Some(cost.to_string()),
        RuleCost::Sum(sum, _) => Some(string(sum)),
    }
}

/// The settings that say which requests a rule is for, and by which key.
fn selection(rule: &WrittenRule) -> Vec<(&'static str, Option<String>)> {
    let recipe = match &rule.key {
        RuleKey::Made(recipe, _) => Some(recipe),
        _ => None,
    };
    let prefix = recipe.and_then(|recipe| recipe.prefix);
    vec![
        ("name", Some(string(&rule.name))),
        ("group", rule.group.as_ref().map(string)),
        ("where", conditions(&rule.conditions)),
        (
            "scope",
            (rule.key == RuleKey::Global).then(|| string("global")),
        ),
        ("key", recipe.and_then(|recipe| list(&recipe.fields))),
        (
            "prefix",
            prefix.map(|prefix| string(format!("{},{}", prefix.v4, prefix.v6))),
        ),
    ]
}

/// The settings that say how a rule counts. Those that have their usual values are `None`.
fn counting(rule: &WrittenRule) -> Vec<(&'static str, Option<String>)> {
    let quota = rule.quota;
    if rule.is_concurrent() {
        return vec![("concurrent", Some(quota.burst.to_string()))];
    }
    let unless = |usual: u64, value: u64| (value != usual).then(|| value.to_string());
    vec![
        ("limit", Some(string(quota.rate()))),
        ("algorithm", rule.algorithm.map(string)),
        ("burst", unless(quota.limit, quota.burst)),
        ("at_once", unless(1, quota.at_once)),
        (
            "sub_windows",
            unless(DEFAULT_SUB_WINDOWS, quota.sub_windows),
        ),
        ("cost", cost(&rule.cost)),
        ("reserve", rule.reserve.as_ref().and_then(cost)),
        ("count_if", conditions(&rule.count_if)),
        ("count_refused", rule.counts_refused.then(|| "true".into())),
    ]
}

/// `remark` gives the comment that stands above the rule at a place in the policy.
pub fn policy_text(
    heading: &str,
    policy: &Policy,
    remark: impl Fn(usize) -> Option<String>,
) -> String {
    let mut text = comment(heading) + "format = 1\n";
    if let Some(exempt) = conditions(policy.exempt()) {
        let _ = writeln!(text, "exempt = {exempt}");
    }
    for (place, rule) in policy.rules().iter().enumerate() {
        text += "\n";
        text.extend(remark(place).map(|remark| comment(&remark)));
        text += "[[rule]]\n";
        let ban = ("ban", rule.ban.map(|ban| string(Span(ban))));
        for (name, value) in [selection(rule), counting(rule), vec![ban]].concat() {
            text.extend(value.map(|value| format!("{name} = {value}\n")));
        }
    }
    text
}
