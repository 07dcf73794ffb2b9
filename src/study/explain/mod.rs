//! Goes through one key's requests, with the arithmetic of each decision.

mod by_rule;
mod choice;

pub use by_rule::{RuleCheck, RuleExplanation, RuleVerdict, Standing, explain_rules, verdicts};

use crate::model::{Progress, Result};
use crate::rules::{Rule, select};
use crate::run::Recording;
use crate::scenario::{Scenario, Variant};
use crate::trace::Workload;

pub struct Question {
    pub key: Option<Vec<u8>>,
    pub at: Option<String>,
    /// The number of the request to explain among the key's own, counted from 1.
    pub request: Option<usize>,
    pub count: usize,
}

pub struct Explanation {
    pub recording: Recording,
    /// Sentences that explain each choice made on the user's behalf, such as the key or the
    /// stretch.
    pub choices: Vec<String>,
}

/// Explains bare limits.
pub fn explain(
    scenario: &Scenario,
    workload: &Workload,
    question: &Question,
    progress: &dyn Progress,
) -> Result<Explanation> {
    let mut choices = Vec::new();
    let scope = scenario.variants[0].scope();
    let variants: Vec<Variant> = scenario
        .variants
        .iter()
        .filter(|variant| variant.scope() == scope)
        .map(|variant| Variant {
            fleet: None,
            upstream: None,
            ..variant.clone()
        })
        .collect();
    if scenario
        .variants
        .iter()
        .any(|variant| variant.fleet.is_some() || variant.scope() != scope)
    {
        choices.push(format!(
            "This is one limiter with the {scope} scope. For a fleet's decisions, give `run` \
             --decisions."
        ));
    }
    let rules = Rule::distinct(
        variants
            .iter()
            .flat_map(Variant::sets)
            .map(|set| set.lead()),
    );
    let seen = select(workload, scope)?.traffic;
    let key = choice::key(
        question,
        &variants,
        workload,
        &seen.facts,
        &mut choices,
        progress,
    )?;
    let history = seen
        .history_of(&key)?
        .ok_or_else(|| choice::no_such_key(&key, &seen.facts))?;
    let requests = history.requests();
    let first_refusal = |from| Recording::first_refusal(requests, &rules, from);
    let shown = choice::stretch(
        question,
        scenario,
        &seen.facts,
        &history.times,
        first_refusal,
        &mut choices,
    )?;
    Ok(Explanation {
        recording: Recording::of(&key, requests, rules, shown, seen.facts.clock()),
        choices,
    })
}
