//! One client's requests under a policy of rules. Other clients may share its rules' keys, so their
//! requests are replayed too.

use std::ops::ControlFlow;

use rayon::prelude::*;

use super::{Question, choice};
use crate::algorithm::{Limiter, Reasoning};
use crate::model::{Clock, Micros, Progress, Result};
use crate::replay::{Wanted, in_time_order};
use crate::rules::{
    Account, Accounts, Claim, KeyColumn, RuleId, RuleSet, Ruling, Selector, Tables, Terms, admit,
    enforce, is_charged, report,
};
use crate::scenario::{Scenario, Variant};
use crate::trace::{Request, Workload};

pub struct RuleExplanation {
    pub key: Vec<u8>,
    pub clock: Clock,
    /// How many requests the client has in all.
    pub total: usize,
    /// The index among them of the first that is shown.
    pub first: usize,
    pub requests: Vec<Request>,
    /// Each set of rules, with its variant's name and its verdict on each request that is shown.
    pub sets: Vec<(Option<String>, RuleSet, Vec<RuleVerdict>)>,
    pub choices: Vec<String>,
}

pub struct RuleVerdict {
    pub ruling: Ruling,
    pub checks: Vec<RuleCheck>,
    /// The exemption that kept every rule away, if one did.
    pub exemption: Option<String>,
}

/// What one rule made of a request.
pub struct RuleCheck {
    pub rule: RuleId,
    pub terms: Terms,
    pub key: Vec<u8>,
    pub cost: u64,
    pub standing: Standing,
    pub reasoning: Reasoning,
    /// When the ban ends, if the key is banned after this decision.
    pub banned_until: Option<Micros>,
    pub is_charged: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    HasRoom,
    LacksRoom,
    /// A ban had started before this request.
    Banned,
}

pub fn explain_rules(
    scenario: &Scenario,
    whole: &Workload,
    question: &Question,
    progress: &dyn Progress,
) -> Result<RuleExplanation> {
    let mut choices = Vec::new();
    if scenario
        .variants
        .iter()
        .any(|variant| variant.fleet.is_some())
    {
        choices
            .push("This is one limiter. For a fleet's decisions, give `run` --decisions.".into());
    }
    let holds_longer =
        |variant: &Variant| variant.upstream.is_some() && variant.book.concurrent_rule().is_some();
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
            (&earlier.book, &earlier.algorithms) != (&variant.book, &variant.algorithms)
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
            is_refused
                .extend((Some(decided.request.key) == client).then_some(decided.verdict.is_err()));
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
    let with_verdicts =
        |(name, set)| verdicts(workload, &set, shown_rows).map(|verdicts| (name, set, verdicts));
    Ok(RuleExplanation {
        key,
        clock: whole.facts.clock(),
        total: rows.len(),
        first: shown.start,
        requests: shown_rows.iter().map(|&row| columns.get(row)).collect(),
        sets: sets
            .into_par_iter()
            .map(with_verdicts)
            .collect::<Result<_>>()?,
        choices,
    })
}

/// Replays the trace up to the last of `rows`, and notes each rule's part in deciding those.
pub fn verdicts(workload: &Workload, set: &RuleSet, rows: &[usize]) -> Result<Vec<RuleVerdict>> {
    let columns = workload.in_memory()?.0;
    let selector = Selector::new(set, &workload.legend);
    let mut accounts = Tables::<Account>::for_rules(set.terms.len());
    let mut claims = Vec::new();
    let mut verdicts = Vec::new();
    for (row, &now) in columns.times.iter().enumerate() {
        let Some(&next_shown) = rows.get(verdicts.len()) else {
            break;
        };
        selector.select_row(&mut claims, columns, row);
        if row != next_shown {
            let _ = admit(&claims, &mut accounts, now);
            continue;
        }
        let check = |claim: &Claim| {
            let account = accounts.get(claim);
            RuleCheck {
                rule: claim.rule,
                terms: *claim.terms,
                key: selector.key_name(claim, &columns.names).into(),
                cost: claim.cost,
                standing: match (account.is_banned(now), account.has_room(claim, now)) {
                    (true, _) => Standing::Banned,
                    (false, true) => Standing::HasRoom,
                    (false, false) => Standing::LacksRoom,
                },
                reasoning: account.state.describe(
                    &claim.terms.policy,
                    now,
                    claim.cost,
                    workload.facts.clock(),
                ),
                banned_until: None,
                is_charged: false,
            }
        };
        let mut checks: Vec<RuleCheck> = claims.iter().map(check).collect();
        let enforced = enforce(&claims, &mut accounts, now);
        let is_dry_run = claims.iter().any(|claim| claim.terms.is_dry_run);
        let verdict = if is_dry_run {
            Ok(Micros::ZERO)
        } else {
            enforced
        };
        let mut rates = checks.iter().filter(|check| !check.terms.is_concurrent());
        let rates_have_room = rates.all(|check| check.standing == Standing::HasRoom);
        for (check, claim) in checks.iter_mut().zip(&claims) {
            let account = accounts.get(claim);
            check.banned_until = account.is_banned(now).then_some(account.banned_until);
            let has_passed = claim.terms.has_passed(enforced.is_ok(), rates_have_room);
            check.is_charged = is_charged(claim, has_passed, || account.is_banned(now));
        }
        verdicts.push(RuleVerdict {
            ruling: report(&claims, &mut accounts, now, verdict),
            checks,
            exemption: selector
                .exemption(columns.extras.profile(row))
                .map(|condition| condition.text.clone()),
        });
    }
    Ok(verdicts)
}
