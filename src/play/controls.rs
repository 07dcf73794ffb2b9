//! The settings of a lesson that the page can change. Most are flags of `run`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::algorithm::Algorithm;
use crate::model::parse::{self, Words};
use crate::model::text::{count, quoted, shell_word};
use crate::model::{Result, Span, bad_input};
use crate::policy::{Policy, WrittenRule};
use crate::scenario::{Overrides, Scenario, Variant};

/// Comes before a rule's name, in the name of the control for its limit.
const RULE: &str = "rule ";
const MOST_GATEWAYS: u64 = 100;

#[derive(Clone, Serialize)]
pub struct Control {
    name: String,
    value: String,
    unit: String,
    /// The values to choose from. Without any, the value is typed.
    options: &'static [&'static str],
}

/// Each control that has been changed, with its text.
#[derive(Deserialize)]
pub struct Settings(BTreeMap<String, String>);

impl Control {
    /// A setting in which the variants differ is what the lesson compares, so it has no control.
    pub fn all_of(scenario: &Scenario) -> Vec<Self> {
        let mut controls = Self::of_variant(&scenario.variants[0]);
        let all = Vec::from_iter(scenario.variants.iter().map(Self::of_variant));
        for control in all
            .iter()
            .flatten()
            .filter(|one| one.name.starts_with(RULE))
        {
            if controls.iter().all(|known| known.name != control.name) {
                controls.push(control.clone());
            }
        }
        controls.retain(|control| {
            all.iter().all(|of_variant| {
                match of_variant.iter().find(|one| one.name == control.name) {
                    Some(one) => (&one.value, &one.unit) == (&control.value, &control.unit),
                    None => control.name.starts_with(RULE),
                }
            })
        });
        controls.push(Self::typed("seed", scenario.seed));
        controls
    }

    fn of_variant(variant: &Variant) -> Vec<Self> {
        let policy = &variant.policy;
        let mut controls = Self::of_limits(policy);
        if policy.is_plain() && variant.algorithms.iter().any(|one| one.has_burst()) {
            controls.push(Self::typed("burst", variant.quota().burst));
        }
        if !policy.is_all_pinned() {
            let names = Vec::from_iter(variant.algorithms.iter().map(|one| one.name()));
            controls.push(Self {
                options: Algorithm::WORDS,
                ..Self::typed("algorithm", names.join(","))
            });
        }
        if let Some(fleet) = variant.fleet.as_ref().filter(|one| !one.is_only_retries()) {
            controls.extend(fleet.gateways.map(|number| Self::typed("gateways", number)));
            controls.extend(fleet.latency.map(|time| Self::typed("latency", time)));
        }
        if let Some(upstream) = variant.upstream {
            controls.push(Self::typed("workers", upstream.workers));
            controls.extend(upstream.queue.map(|room| Self::typed("queue", room)));
            controls.extend(upstream.timeout.map(|time| Self::typed("timeout", time)));
        }
        controls
    }

    fn of_limits(policy: &Policy) -> Vec<Self> {
        let rules = policy.rules().iter();
        if policy.is_unnamed() {
            let rates = Vec::from_iter(rules.map(|rule| rule.quota.rate().to_string()));
            return vec![Self::typed("limit", rates.join("+"))];
        }
        let of_rule = |rule: &WrittenRule| Self {
            unit: unit_of(rule),
            ..Self::typed(&format!("{RULE}{}", rule.name), rule.quota.limit)
        };
        rules.map(of_rule).collect()
    }

    fn typed(name: &str, value: impl ToString) -> Self {
        Self {
            name: name.into(),
            value: value.to_string(),
            unit: String::new(),
            options: &[],
        }
    }
}

/// What follows a rule's limit, as in "per 60s".
pub fn unit_of(rule: &WrittenRule) -> String {
    if rule.is_concurrent() {
        "in flight".into()
    } else {
        format!("per {}", Span(rule.quota.window))
    }
}

fn amount(text: &str) -> Result<u64> {
    parse::amount(text).ok_or_else(|| bad_input!("{} is not a whole number", quoted(text)))
}

impl Settings {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn applied_to(&self, written: &Scenario) -> Result<Scenario> {
        let mut scenario = written.clone();
        let mut overrides = Overrides::default();
        for (name, text) in &self.0 {
            set(name, text.trim(), &mut scenario, &mut overrides)
                .map_err(|error| error.at(quoted(name)))?;
        }
        overrides.apply_to(&mut scenario)?;
        Ok(scenario)
    }

    pub fn command(&self, lesson: &str) -> Option<String> {
        let flag = |(name, text): (&String, &String)| {
            (!name.starts_with(RULE)).then(|| format!(" --{name} {}", shell_word(text.trim())))
        };
        let flags: Option<String> = self.0.iter().map(flag).collect();
        Some(format!("ratesim run {}{}", shell_word(lesson), flags?))
    }
}

fn set(name: &str, text: &str, scenario: &mut Scenario, flags: &mut Overrides) -> Result<()> {
    match name {
        "limit" => flags.limits = vec![text.parse()?],
        "burst" => flags.bursts = vec![amount(text)?],
        "algorithm" => flags.algorithms = text.split(',').map(str::parse).collect::<Result<_>>()?,
        "seed" => flags.seed = Some(amount(text)?),
        "gateways" if amount(text)? > MOST_GATEWAYS => {
            return Err(bad_input!("the most is {} here", count(MOST_GATEWAYS)));
        }
        "gateways" => flags.gateways = Some(amount(text)? as usize),
        "latency" => flags.latency = Some(text.parse()?),
        "workers" => flags.workers = Some(amount(text)?),
        "queue" => flags.queue = Some(amount(text)?),
        "timeout" => flags.timeout = Some(text.parse()?),
        _ => move_rule(name, amount(text)?, scenario)?,
    }
    Ok(())
}

fn move_rule(control: &str, limit: u64, scenario: &mut Scenario) -> Result<()> {
    let is_named = |rule: &WrittenRule| control.strip_prefix(RULE) == Some(&rule.name);
    let mut is_found = false;
    for Variant { policy, .. } in &mut scenario.variants {
        if let Some(rule) = policy.rules().iter().position(is_named) {
            policy.move_limit(rule, limit)?;
            is_found = true;
        }
    }
    if !is_found {
        return Err(bad_input!("this lesson has no such setting"));
    }
    scenario.set_aside_what_it_claims();
    Ok(())
}
