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
pub use self::harm::Harm;
pub use self::process::Program;
pub use self::quirk::Kind;
pub use self::trials::{OVERLOAD, Setup};

use self::counterexample::Search;
use self::imitation::Imitation;
use self::quirk::Quirk;
use self::request::{Exchange, expected};
use crate::algorithm::Algorithm;
use crate::model::parse::Words;
use crate::model::time::{MILLISECOND, approximate};
use crate::model::{Micros, Progress, Result};
use crate::policy::Rule;

/// One way in which the program departs from the algorithm.
#[derive(Serialize)]
pub struct Finding {
    pub kind: Kind,
    pub name: String,
    pub text: String,
    /// Whether the error is the one that a clock in whole milliseconds would make.
    #[serde(skip)]
    pub is_of_a_millisecond: bool,
}

#[derive(Serialize)]
pub struct TrialResult {
    pub name: &'static str,
    pub requests: u64,
    pub accepted: u64,
    pub expected_accepted: u64,
    /// The decisions that are not the reference algorithm's.
    pub differing: u64,
}

pub struct Verdict {
    /// The algorithms whose every decision the program made.
    pub alike: Vec<Algorithm>,
    pub closest: Algorithm,
    /// What the program is compared with: the algorithm that the user named, or else the closest.
    pub reference: Rule,
    /// The worst comes first. There are none if the program matches.
    pub findings: Vec<Finding>,
    pub harm: Harm,
    pub trials: Vec<TrialResult>,
    pub counterexample: Option<Counterexample>,
    /// How many refusals came with a wait.
    pub waits_given: u64,
}

impl Verdict {
    pub fn matches(&self) -> bool {
        self.findings.is_empty()
    }
}

pub fn verify(
    program: &Program,
    setup: Setup,
    named: Option<Algorithm>,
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
        Vec::from_iter(waits::judge_waits(reference, &exchanges, setup.tick))
    } else {
        findings_from(imitation, reference)
    };
    let mut counterexample = None;
    if !findings.is_empty() {
        let search = Search {
            program,
            rule: reference,
            tick: setup.tick,
            imitation,
            progress,
        };
        counterexample = search.run(&exchanges)?;
        if counterexample.is_none() {
            findings = vec![unrepeatable()];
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
        harm: Harm::of(reference, &exchanges),
        trials: results
            .map(|(trial, exchange)| result_of(trial.name, exchange, reference))
            .collect(),
        counterexample,
        waits_given: answers.filter_map(|answer| answer.retry_after).count() as u64,
    })
}

fn result_of(name: &'static str, exchange: &Exchange, reference: Rule) -> TrialResult {
    let mut result = TrialResult {
        name,
        requests: exchange.requests.len() as u64,
        accepted: exchange.accepted(),
        expected_accepted: 0,
        differing: 0,
    };
    for (decision, answer) in expected(reference, &exchange.requests).zip(&exchange.answers) {
        result.expected_accepted += u64::from(decision.accepted);
        result.differing += u64::from(decision.accepted != answer.accepted);
    }
    result
}

/// Puts into words how the imitation differs from the reference.
fn findings_from(imitation: Option<Imitation>, reference: Rule) -> Vec<Finding> {
    let finding = |kind, name: &str, text: String| Finding {
        kind,
        name: name.into(),
        text,
        is_of_a_millisecond: false,
    };
    let Some(imitation) = imitation else {
        let text = "The fault is not one that ratesim knows by name, so study the requests above.";
        return vec![finding(Kind::Fault, "unknown", text.into())];
    };
    let mut findings = Vec::new();
    let (meant, found) = (reference.algorithm, imitation.rule.algorithm);
    if found != meant {
        let text = match (meant, found) {
            (Algorithm::FixedWindow, Algorithm::AnchoredWindow) => {
                "Its window is anchored at the key's first request, and not on the clock. That is \
                 the algorithm anchored-window."
                    .into()
            }
            _ => format!("It follows {found}, and not {meant}."),
        };
        findings.push(finding(Kind::Convention, "other-algorithm", text));
    }
    for quirk in Quirk::all().filter(|&quirk| imitation.quirks.has(quirk)) {
        let (kind, text) = quirk.told();
        findings.push(Finding {
            is_of_a_millisecond: quirk == Quirk::MillisecondClock,
            ..finding(kind, &quirk.to_string(), text.into())
        });
    }
    if imitation.tolerance > Micros::ZERO {
        let text = format!(
            "Some answers would be right only up to {} earlier or later, which is what floating \
             point or a rounded interval does.",
            approximate(imitation.tolerance)
        );
        findings.push(Finding {
            is_of_a_millisecond: imitation.tolerance == MILLISECOND,
            ..finding(Kind::Rounding, "inexact-arithmetic", text)
        });
    }
    findings
}

fn unrepeatable() -> Finding {
    Finding {
        kind: Kind::Fault,
        name: "unrepeatable".into(),
        is_of_a_millisecond: false,
        text:
            "It answers the same requests differently from run to run. It must take the time from \
               each request and not from a real clock, and keep nothing between runs."
                .into(),
    }
}
