//! Goes through one client's requests, with the arithmetic of each decision. Other clients may
//! share its rules' keys, so their requests are replayed too.

mod choice;
mod verdicts;

use std::ops::ControlFlow;

use rayon::prelude::*;

pub use self::verdicts::{RuleCheck, RuleVerdict, Settles, Standing, verdicts};
use crate::model::{Clock, Progress, Result};
use crate::policy::{KeyColumn, RuleSet, Scope, Selector};
use crate::replay::{Wanted, in_time_order};
use crate::scenario::{Scenario, Variant};
use crate::trace::{Request, Workload};

pub struct Question {
    pub key: Option<Vec<u8>>,
    pub at: Option<String>,
    /// The number of the request to explain among the key's own, counted from 1.
    pub request: Option<usize>,
    pub count: usize,
}

pub struct Explanation {
    pub key: Vec<u8>,
    pub clock: Clock,
    /// How many requests the client has in all.
    pub total: usize,
    /// The index among them of the first that is shown.
    pub first: usize,
    pub requests: Vec<Request>,
    pub lanes: Vec<Lane>,
    /// Sentences on each choice that was made for the user, such as the key or the stretch.
    pub choices: Vec<String>,
}

/// A set of rules, and its verdict on each request that is shown.
pub struct Lane {
    pub variant: Option<String>,
    pub set: RuleSet,
    pub verdicts: Vec<RuleVerdict>,
}

pub fn explain(
    scenario: &Scenario,
    whole: &Workload,
    question: &Question,
    progress: &dyn Progress,
) -> Result<Explanation> {
    let mut choices = Vec::new();
    if scenario
        .variants
        .iter()
        .any(|variant| variant.fleet.is_some())
    {
        choices
            .push("This is one limiter. For a fleet's decisions, give `run` --decisions.".into());
    }
    let holds_longer = |variant: &Variant| {
        let policy = &variant.policy;
        variant.upstream.is_some() && policy.concurrent_rule().or(policy.settled_rule()).is_some()
    };
    if scenario.variants.iter().any(holds_longer) {
        choices.push(
            "The upstream is left out, so no request is in flight while it waits for a worker. For \
             the decisions with it, give `run` --decisions."
                .into(),
        );
    }
    let mut variants: Vec<Variant> = Vec::new();
    for variant in &scenario.variants {
        let is_new = |earlier: &Variant| {
            (&earlier.policy, &earlier.algorithms) != (&variant.policy, &variant.algorithms)
        };
        if variants.iter().all(is_new) {
            variants.push(Variant {
                fleet: None,
                upstream: None,
                ..variant.clone()
            });
        }
    }
    let named_sets = variants
        .iter()
        .flat_map(|variant| variant.sets().map(|set| (variant.name.clone(), set)));
    let sets: Vec<(Option<String>, RuleSet)> = named_sets.collect();

    // Under one limit for everyone, the story is that of all the requests.
    let is_global = sets
        .iter()
        .all(|(_, set)| set.plain_scope() == Some(Scope::Global));
    let whole = if is_global {
        whole.under_one_key()?
    } else {
        whole
    };
    let key = choice::key(
        question,
        &variants,
        whole,
        &whole.facts,
        &mut choices,
        progress,
    )?;
    let own = whole
        .only(&key)?
        .ok_or_else(|| choice::no_such_key(&key, &whole.facts))?;
    let is_by_client = |(_, set): &(_, RuleSet)| {
        Selector::new(set, &whole.legend).shared_column() == Some(KeyColumn::Clients)
    };
    let workload = if sets.iter().all(is_by_client) {
        &own
    } else {
        whole
    };
    let columns = workload.in_memory()?.0;
    let client = columns.names.find(&key);
    let rows: Vec<usize> = (0..columns.len())
        .filter(|&row| Some(columns.keys[row]) == client)
        .collect();

    let refusals = |(_, set): &(_, RuleSet)| {
        let mut is_refused = Vec::new();
        in_time_order(workload, set, Wanted::default(), |decided| {
            if Some(decided.request.key) == client {
                is_refused.push(decided.verdict.is_err());
            }
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(is_refused)
    };
    let refusals: Vec<Vec<bool>> = sets.par_iter().map(refusals).collect::<Result<_>>()?;
    let first_refusal = |from| {
        (from..rows.len()).find(|&index| refusals.iter().any(|is_refused| is_refused[index]))
    };
    let times = &own.in_memory()?.0.times;
    let shown = choice::stretch(
        question,
        scenario,
        &whole.facts,
        times,
        first_refusal,
        &mut choices,
    )?;

    let shown_rows = &rows[shown.clone()];
    let with_verdicts = |(variant, set)| {
        verdicts(workload, &set, shown_rows).map(|verdicts| Lane {
            variant,
            set,
            verdicts,
        })
    };
    Ok(Explanation {
        key,
        clock: whole.facts.clock(),
        total: rows.len(),
        first: shown.start,
        requests: shown_rows.iter().map(|&row| columns.get(row)).collect(),
        lanes: sets
            .into_par_iter()
            .map(with_verdicts)
            .collect::<Result<_>>()?,
        choices,
    })
}
