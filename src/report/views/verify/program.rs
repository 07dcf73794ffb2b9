//! `ratesim verify --command`.

use serde::Serialize;

use super::Match;
use crate::algorithm::Algorithm;
use crate::model::text::{count, listed, plural};
use crate::model::time::{MILLISECOND, approximate};
use crate::model::{Clock, Decision, Micros};
use crate::policy::Rule;
use crate::report::Report;
use crate::report::document::{Block, Table};
use crate::report::sheet::Sheet;
use crate::report::table::times;
use crate::verify::program::{
    CheckedRequest, Counterexample, Finding, Kind, OVERLOAD, Setup, TrialResult, Verdict,
};

const COUNTEREXAMPLE: &str = "counterexample.csv";
const MOST_ROWS: usize = 16;

#[derive(Serialize)]
struct ProgramResult<'a> {
    #[serde(flatten)]
    outcome: Match<Algorithm>,
    same_decisions: &'a [Algorithm],
    held_against: Rule,
    findings: &'a [Finding],
    costs: &'a [String],
    /// Each request's time, key and cost.
    counterexample: Option<Vec<(Micros, String, u64)>>,
    last_request: Option<WrongAnswer<'a>>,
    trials: &'a [TrialResult],
    seed: u64,
}

#[derive(Serialize)]
struct WrongAnswer<'a> {
    state: &'a str,
    arithmetic: &'a str,
    expected: Decision,
    accepted: bool,
    retry_after_us: Option<Micros>,
}

pub fn verify_program<'a>(verdict: &'a Verdict, setup: &Setup) -> Report<'a> {
    let algorithm = verdict.reference.algorithm;
    let quota = if algorithm.has_burst() {
        setup.quota.to_string()
    } else {
        setup.quota.rate().to_string()
    };
    let mut report = Report {
        title: match verdict.findings.first().map(|worst| worst.kind) {
            _ if !verdict.matches => format!("✗ The program differs from {algorithm} at {quota}"),
            None => format!("✓ The program is {algorithm} at {quota}"),
            Some(Kind::Rounding) => {
                format!("✓ Right, up to rounding: the program is {algorithm} at {quota}")
            }
            Some(_) => {
                format!("✓ Right, up to what you allow: the program is {algorithm} at {quota}")
            }
        },
        ..Report::default()
    };
    report.tables.push(Block::Table(trials(verdict)));
    let costs = costs(verdict);
    if let Some(counterexample) = &verdict.counterexample {
        report.details = shown(counterexample, verdict);
        report.sheets.push(sheet(counterexample));
    }
    report.conclusion = if verdict.findings.is_empty() {
        vec![Block::Paragraph(praise(verdict, setup))]
    } else {
        diagnosis(verdict, setup, &costs)
    };
    report.settings = vec![
        ("policy".into(), setup.quota.to_string()),
        ("seed".into(), setup.seed.to_string()),
    ];

    let steps = verdict.counterexample.as_ref().map(|found| &found.steps);
    let as_list = |CheckedRequest { request, .. }: &CheckedRequest| {
        (request.time, request.key_name(), request.cost)
    };
    report.set_result(&ProgramResult {
        outcome: Match {
            closest: verdict.closest,
            ..Match::new(verdict.matches, algorithm)
        },
        same_decisions: &verdict.alike,
        held_against: verdict.reference,
        findings: &verdict.findings,
        costs: &costs,
        counterexample: steps.map(|steps| steps.iter().map(as_list).collect()),
        last_request: steps
            .and_then(|steps| steps.last())
            .map(|step| WrongAnswer {
                state: &step.reasoning.state,
                arithmetic: &step.reasoning.arithmetic,
                expected: step.expected,
                accepted: step.answer.accepted,
                retry_after_us: step.answer.retry_after,
            }),
        trials: &verdict.trials,
        seed: setup.seed,
    });
    report
}

fn trials(verdict: &Verdict) -> Table {
    let expected = format!("{}\naccepts", verdict.reference.algorithm);
    Table::of(&verdict.trials)
        .text("trial", |trial| trial.name)
        .count("requests", |trial| trial.requests)
        .count(&expected, |trial| trial.expected_accepted)
        .count("the program\naccepts", |trial| trial.accepted)
        .count("decisions\nthat differ", |trial| trial.differing)
        .finish()
}

fn praise(verdict: &Verdict, setup: &Setup) -> String {
    let algorithm = verdict.reference.algorithm;
    let requests = verdict.trials.iter().map(|trial| trial.requests).sum();
    let mut text = format!(
        "All {} are those of {algorithm}",
        plural(requests, "decision")
    );
    text += match verdict.waits_given {
        0 => ". It gave no waits with its refusals, so none were checked.",
        _ => ", and so are the waits that came with its refusals.",
    };
    let others = verdict.alike.iter().filter(|&&other| other != algorithm);
    let others: Vec<String> = others.map(ToString::to_string).collect();
    if !others.is_empty() {
        text += &format!(" They are also those of {}.", listed(others));
    }
    if !setup.is_weighted {
        text += " Every cost was 1; --weighted tries others.";
    }
    text
}

fn diagnosis(verdict: &Verdict, setup: &Setup, costs: &[String]) -> Vec<Block> {
    let line = |Finding {
                    kind, name, text, ..
                }: &Finding| match kind {
        Kind::Fault => format!("A fault. {text}"),
        Kind::Convention => format!("Another convention, {name}. {text}"),
        Kind::Rounding => format!("Rounding, {name}. {text}"),
    };
    let mut lines: Vec<String> = verdict.findings.iter().map(line).collect();
    lines.extend_from_slice(costs);
    let counts_milliseconds = |finding: &Finding| finding.error == Some(MILLISECOND);
    if setup.tick < MILLISECOND && verdict.findings.iter().any(counts_milliseconds) {
        lines.push("If the program is meant to count milliseconds, give --clock ms.".into());
    }
    let names = Vec::from_iter(verdict.findings.iter().map(|finding| finding.name.as_str()));
    lines.extend(match verdict.findings[0].kind {
        Kind::Fault => None,
        _ if !verdict.matches => Some(format!(
            "If that is what you want, give --allow {}.",
            names.join(",")
        )),
        Kind::Rounding => Some("With --strict, the rounding of floats fails too.".into()),
        Kind::Convention => (verdict.waits_given > 0).then(|| "Its waits were not checked.".into()),
    });
    vec![
        Block::Heading("How it differs".into()),
        Block::Bullets(lines),
    ]
}

/// Says what the wrong decisions cost. Rounding costs nothing that is worth a sentence.
fn costs(verdict: &Verdict) -> Vec<String> {
    let is_rounding = |finding: &Finding| finding.kind == Kind::Rounding;
    if verdict.findings.iter().all(is_rounding) {
        return Vec::new();
    }
    let harm = &verdict.harm;
    let algorithm = verdict.reference.algorithm;
    let quota = verdict.reference.quota;
    let window = approximate(quota.window);
    let mut costs = Vec::new();
    if harm.peak > harm.expected_peak {
        costs.push(format!(
            "It lets {} the limit through: {} in {window}, where {algorithm} passed at most {}.",
            times(harm.peak, quota.limit),
            count(harm.peak),
            count(harm.expected_peak)
        ));
    } else if harm.wrongly_accepted > 0 {
        costs.push(format!(
            "It accepted {} that {algorithm} had no room for, but its worst {window} was no worse.",
            plural(harm.wrongly_accepted, "request")
        ));
    }
    // A slightly stricter convention also refuses clients who have room, but only by a moment or by
    // one request, so that is not reported.
    let is_harsh =
        |finding: &Finding| finding.kind == Kind::Fault || finding.name == "counts-refusals";
    if harm.wrongly_refused > 0 && verdict.findings.iter().any(is_harsh) {
        let refused = plural(harm.wrongly_refused, "request");
        costs.push(match harm.least_used_when_refused {
            Some(used) => format!(
                "It refuses a client who is under the limit. It refused {refused} that had room, \
                 one of them when the client had used {} of its {} in the last {window}.",
                count(used),
                count(quota.limit)
            ),
            None => format!("It refused {refused} that {algorithm} had room for."),
        });
    }
    let overload = verdict.trials.iter().find(|trial| trial.name == OVERLOAD);
    if let Some(trial) = overload.filter(|trial| trial.accepted != trial.expected_accepted) {
        costs.push(format!(
            "A client that sends steadily at twice the limit gets {} through, and should get {}.",
            plural(trial.accepted, "request"),
            count(trial.expected_accepted)
        ));
    }
    costs
}

fn shown(Counterexample { steps, clock }: &Counterexample, verdict: &Verdict) -> Vec<Block> {
    let (last, before) = steps.split_last().expect("one request is wrong");
    let algorithm = verdict.reference.algorithm.to_string();
    let mut table = Table::new(
        5,
        ["request", "", "state and check", &algorithm, "the program"],
    );
    let is_alike = |one: &CheckedRequest, other: &CheckedRequest| {
        one.request == other.request && one.answer == other.answer
    };
    let runs: Vec<&[CheckedRequest]> = before
        .chunk_by(is_alike)
        .chain([std::slice::from_ref(last)])
        .collect();
    let first_shown = runs.len().saturating_sub(MOST_ROWS);
    let mut sent: usize = runs[..first_shown].iter().map(|run| run.len()).sum();
    if sent > 0 {
        table.group(&format!(
            "({} before these are decided rightly)",
            count(sent as u64)
        ));
    }
    let has_several_keys = steps
        .iter()
        .any(|step| step.request.key != last.request.key);
    for run in &runs[first_shown..] {
        let numbers = match run.len() {
            1 => count(sent as u64 + 1),
            length => format!(
                "{}–{}",
                count(sent as u64 + 1),
                count((sent + length) as u64)
            ),
        };
        sent += run.len();
        let step = &run[run.len() - 1];
        let (expected, given) = answers(step, sent == steps.len());
        table.push([
            numbers,
            request_in_words(step, *clock, has_several_keys),
            format!("{}; {}", step.reasoning.state, step.reasoning.arithmetic),
            expected,
            given,
        ]);
    }
    let mut blocks = vec![
        Block::Heading(format!(
            "The difference in {}",
            plural(steps.len() as u64, "request")
        )),
        Block::Table(table),
    ];
    if runs.iter().any(|run| run.len() > 1) {
        blocks.push(Block::Note(
            "A row of several requests shows the check of the last of them.".into(),
        ));
    }
    blocks.push(Block::AboutFile(format!(
        "These requests are saved as the trace {COUNTEREXAMPLE}, which `ratesim explain` reads."
    )));
    blocks
}

fn request_in_words(
    CheckedRequest { request, .. }: &CheckedRequest,
    clock: Clock,
    with_key: bool,
) -> String {
    let mut words = format!("at {}", clock.show_briefly(request.time));
    if with_key {
        words += &format!(", key {}", request.key_name());
    }
    if request.cost != 1 {
        words += &format!(", cost {}", count(request.cost));
    }
    words
}

/// The expected answer and the program's. Waits are shown only where they are the difference.
fn answers(step: &CheckedRequest, is_wrong: bool) -> (String, String) {
    let shows_waits = is_wrong && step.expected.accepted == step.answer.accepted;
    let in_words = |accepted: bool, wait: Option<Micros>| match wait.filter(|_| shows_waits) {
        _ if accepted => "accepts".to_owned(),
        Some(wait) => format!("refuses, wait {} µs", count(wait.0)),
        None => "refuses".to_owned(),
    };
    let mark = if is_wrong { '✗' } else { '✓' };
    let given = in_words(step.answer.accepted, step.answer.retry_after);
    (
        in_words(
            step.expected.accepted,
            step.expected.retry_after_us.map(Micros),
        ),
        format!("{mark} {given}"),
    )
}

fn sheet(counterexample: &Counterexample) -> Sheet<'_> {
    Sheet::new(COUNTEREXAMPLE, |rows| {
        rows.header("time_us,key,cost,expected,answer")?;
        counterexample.steps.iter().try_for_each(|step| {
            rows.number(step.request.time.0)
                .text(step.request.key_name())
                .number(step.request.cost)
                .number(step.expected.accepted.into())
                .number(step.answer.accepted.into())
                .end()
        })
    })
}
