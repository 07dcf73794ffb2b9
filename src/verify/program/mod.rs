//! Tries a user's program on the virtual clock, and says which algorithm it is or how it differs.
//!
//! ```text
//! trials ─▶ the program's answers ─▶ an algorithm that gives them all?
//!                                 └▶ else an imitation with quirks ─▶ a shrunk counterexample
//! ```

mod answers;
mod counterexample;
mod diagnose;
mod exercise;
mod finding;
mod forgetting;
mod harm;
mod imitation;
mod process;
mod quirk;
mod request;
mod shrink;
#[cfg(test)]
mod tests;
mod trials;
mod waits;

use serde::Serialize;

pub use self::counterexample::{CheckedRequest, Counterexample};
pub use self::exercise::Language;
pub use self::finding::{Finding, Leniency};
pub use self::harm::Harm;
pub use self::process::Program;
pub use self::quirk::Kind;
pub use self::trials::{OVERLOAD, Setup};

use self::counterexample::Search;
use self::quirk::Quirk;
use self::request::{Exchange, expected};
use crate::algorithm::Algorithm;
use crate::model::text::plural;
use crate::model::{Progress, Result};
use crate::policy::Rule;

#[derive(Serialize)]
pub struct TrialResult {
    pub name: &'static str,
    pub requests: u64,
    pub accepted: u64,
    pub expected_accepted: u64,
    /// The decisions that the reference algorithm would not make after the program's earlier ones.
    pub differing: u64,
}

pub struct Verdict {
    /// The algorithms whose every decision the program made.
    pub alike: Vec<Algorithm>,
    pub closest: Algorithm,
    /// What the program is compared with: the algorithm that the user named, or else the closest.
    pub reference: Rule,
    /// The worst comes first. There are none if the program matches exactly.
    pub findings: Vec<Finding>,
    /// Whether all of them pass.
    pub matches: bool,
    pub harm: Harm,
    pub trials: Vec<TrialResult>,
    pub counterexample: Option<Counterexample>,
    /// How many refusals came with a wait.
    pub waits_given: u64,
}

pub fn verify(
    program: &Program,
    setup: Setup,
    named: Option<Algorithm>,
    leniency: &Leniency,
    progress: &dyn Progress,
) -> Result<Verdict> {
    let trials = trials::trials(setup)?;
    progress.stage("trying the program", trials.len() as u64);
    let mut exchanges = Vec::new();
    for trial in &trials {
        exchanges.push(program.ask(&trial.requests)?);
        progress.advance(1);
    }
    let exchanges: Vec<&Exchange> = exchanges.iter().collect();

    progress.stage("looking for the cause", 0);
    let quota = setup.quota;
    let mut ranked: Vec<(Rule, u64)> = Vec::new();
    for &algorithm in Algorithm::ALL {
        let rule = Rule { algorithm, quota };
        ranked.push((rule, Harm::of(rule, &exchanges).wrong_decisions()));
    }
    ranked.sort_by_key(|&(rule, wrong)| (wrong, Some(rule.algorithm) != named));
    let alike = ranked.iter().filter(|&&(_, wrong)| wrong == 0);
    let alike: Vec<Algorithm> = alike.map(|(rule, _)| rule.algorithm).collect();
    let mut rules: Vec<Rule> = ranked.iter().map(|&(rule, _)| rule).collect();
    let nearest = rules[0];
    // A quirk that fits every algorithm is attributed to the algorithm that the program is meant to
    // be.
    rules.sort_by_key(|rule| Some(rule.algorithm) != named);
    let imitation = diagnose::diagnose(&rules, &exchanges);
    let closest = imitation.map_or(nearest, |imitation| imitation.rule);
    let algorithm = named.unwrap_or(closest.algorithm);
    let reference = Rule { algorithm, quota };

    let mut findings = if alike.contains(&algorithm) {
        Vec::new()
    } else {
        Finding::all_of(imitation, reference)
    };
    // Under another convention, the right waits are other ones too.
    if findings
        .iter()
        .all(|finding| finding.kind == Kind::Rounding && leniency.passes(finding))
    {
        findings.extend(waits::judge_waits(reference, &exchanges, setup.tick));
    }
    let matches = findings.iter().all(|finding| leniency.passes(finding));
    let mut counterexample = None;
    if !matches {
        let search = Search {
            program,
            rule: reference,
            setup,
            imitation,
            progress,
        };
        let forgets = Quirk::ForgetsKeys.to_string();
        let mut failing = findings.iter().filter(|finding| !leniency.passes(finding));
        let are_only_waits_wrong = failing.all(|finding| finding.name == finding::WRONG_WAIT);
        if let Some(finding) = findings.iter_mut().find(|finding| finding.name == forgets) {
            let (others, requests) = forgetting::smallest_crowd(program, setup)?;
            finding.text += &format!(" Here it took {}.", plural(others as u64, "other key"));
            counterexample = search.shown_by(&requests)?;
        }
        if counterexample.is_none() {
            counterexample = search.run(&exchanges, are_only_waits_wrong)?;
        }
        if counterexample.is_none() {
            findings = vec![Finding::unrepeatable()];
        }
    }
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.kind));

    let results = trials.iter().zip(&exchanges);
    let answers = exchanges.iter().flat_map(|exchange| &exchange.answers);
    Ok(Verdict {
        alike,
        closest: closest.algorithm,
        reference,
        findings,
        matches,
        harm: Harm::of(reference, &exchanges),
        trials: results
            .map(|(trial, exchange)| result_of(trial.name, exchange, reference))
            .collect(),
        counterexample,
        waits_given: answers.filter_map(|answer| answer.retry_after).count() as u64,
    })
}

fn result_of(name: &'static str, exchange: &Exchange, reference: Rule) -> TrialResult {
    let accepted = expected(reference, &exchange.requests).filter(|decision| decision.accepted);
    TrialResult {
        name,
        requests: exchange.requests.len() as u64,
        accepted: exchange.accepted(),
        expected_accepted: accepted.count() as u64,
        differing: Harm::of(reference, &[exchange]).wrong_decisions(),
    }
}
