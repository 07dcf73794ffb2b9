//! The clients that were refused most, and the data from which the page's player tells their stories.

use serde_json::{Value, json};

use super::short_key;
use super::verdict::{check_row, headline, reply_in_words, request_title, tightest_terms};
use crate::algorithm::{Algorithm, Reasoning};
use crate::fleet::Attempt;
use crate::model::text::{count, plural, printable, shortened};
use crate::model::time::approximate;
use crate::model::{Clock, Micros};
use crate::report::Report;
use crate::report::chart::palette::{colour_of, in_hex};
use crate::report::document::{Block, Table};
use crate::rules::Terms;
use crate::run::Series;
use crate::study::clients::Clients;
use crate::study::explain::{RuleVerdict, Standing};
use crate::study::story::{Moment, Reasons, ShownRequest, Story};

/// With more series than this, the table gives only the fewest and the most rejections.
const MOST_COLUMNS: usize = 5;

/// The shortest name that tells a series from the others.
pub(super) fn name_among(all: &[&Series], series: &Series) -> String {
    let differs = |of: &dyn Fn(&Series) -> String| all.iter().any(|other| of(other) != of(series));
    let name = |series: &Series| printable(series.variant.name.as_deref().unwrap_or_default());
    let label = |series: &Series| series.set.book.label();
    let has_a_namesake = all
        .iter()
        .any(|other| name(other) == name(series) && label(other) != label(series));
    let parts = [
        Some(series.algorithm.to_string())
            .filter(|_| all.len() == 1 || differs(&|series| series.algorithm.to_string())),
        Some(name(series)).filter(|_| differs(&name)),
        has_a_namesake.then(|| label(series)),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

pub fn add_clients(report: &mut Report, clients: &Clients) {
    if clients.keys > 1 && !clients.listed.is_empty() {
        report.clients = vec![
            Block::Heading("Most throttled keys, and their rejections".into()),
            Block::Table(table(clients)),
            Block::AboutFile("All of them are in throttled.csv.".into()),
        ];
    }
    let lanes = clients.lanes();
    let lane = |series: &&Series| {
        json!({
            "name": name_among(&clients.all, series),
            "colour": in_hex(colour_of(series.algorithm)),
        })
    };
    let story = |story: &Story| {
        let steps = story
            .steps
            .iter()
            .map(|step| step_data(lanes, story, step, clients.clock));
        json!({
            "key": short_key(&story.key),
            "total": story.total,
            "steps": steps.collect::<Vec<_>>(),
        })
    };
    report.player = (!clients.stories.is_empty()).then(|| {
        json!({
            "hasOtherClients": clients.keys > 1,
            "lanes": lanes.iter().map(lane).collect::<Vec<_>>(),
            "stories": clients.stories.iter().map(story).collect::<Vec<_>>(),
        })
    });
}

fn table(clients: &Clients) -> Table {
    let is_one_policy = clients
        .all
        .iter()
        .all(|series| series.variant.name.is_none());
    let is_of_algorithms = clients.all.iter().enumerate().all(|(index, series)| {
        clients.all[..index]
            .iter()
            .all(|other| other.algorithm != series.algorithm)
    });
    let by_series: Vec<String> = match &clients.all[..] {
        [_] => vec!["rejected".into()],
        all if all.len() <= MOST_COLUMNS && is_one_policy && is_of_algorithms => {
            let heading = |series: &&Series| series.algorithm.name().replace('-', "-\n");
            all.iter().map(heading).collect()
        }
        _ => vec!["fewest\nrejected".into(), "most\nrejected".into()],
    };
    let is_in_brief = by_series[0].starts_with("fewest");
    let mut meanings = vec![
        "All the requests that the client sent.",
        "The most that it sent in one window, which is the limit that it would need.",
    ];
    meanings.push(match is_in_brief {
        true => "Its rejections in the result that refused it least. The next column is the other extreme.",
        false => "How many of its requests were rejected, as in any column after this.",
    });
    let headings = ["key", "first refusal", "offered", "peak\noffered"].map(String::from);
    let mut table = Table {
        meanings,
        ..Table::new(2, headings.into_iter().chain(by_series))
    };
    for client in &clients.listed {
        let (worst, each) = (&client.worst, client.rejected.iter().copied());
        let rejected: Vec<u64> = match is_in_brief {
            true => each.clone().min().into_iter().chain(each.max()).collect(),
            false => each.collect(),
        };
        let has_a_window = clients
            .all
            .iter()
            .all(|series| series.window_of_peaks().is_some());
        let peak = if has_a_window {
            count(worst.peak)
        } else {
            "-".into()
        };
        let figures = [count(worst.offered), peak]
            .into_iter()
            .chain(rejected.into_iter().map(count));
        let names = [
            shortened(&short_key(&worst.key), 24),
            clients.clock.show(worst.first_refusal),
        ];
        table.push(names.into_iter().chain(figures));
    }
    table
}

fn step_data(lanes: &[&Series], story: &Story, step: &ShownRequest, clock: Clock) -> Value {
    let verdict = |(series, moment): (&&Series, &Moment)| {
        let mut verdict = match &moment.reasons {
            Reasons::Checked(verdict) => checked(series, verdict, story, step, clock),
            Reasons::Attempted(attempts) => attempted(series, attempts, clock),
        };
        verdict["counts"] = json!([moment.accepted, moment.rejected]);
        verdict
    };
    json!({
        "index": step.index,
        "title": request_title(step.index, story.total, step.request.time, step.request.cost, clock),
        "verdicts": lanes.iter().zip(&step.moments).map(verdict).collect::<Vec<_>>(),
    })
}

/// What the page needs to draw a state as what it is.
pub fn picture(terms: &Terms, reasoning: &Reasoning) -> Value {
    let kind = match terms.algorithm {
        _ if !terms.counts_by_algorithm() => "counter",
        Algorithm::SlidingLog | Algorithm::SubWindow => "log",
        Algorithm::SlidingCounter => "windows",
        Algorithm::TokenBucket => "tokens",
        Algorithm::LeakyBucket | Algorithm::Gcra => "queue",
        Algorithm::FixedWindow | Algorithm::AnchoredWindow => "counter",
    };
    let parts: Vec<f64> = reasoning
        .gauge
        .iter()
        .map(|part| (part * 100.0).round() / 100.0)
        .collect();
    json!({ "kind": kind, "parts": parts, "capacity": terms.capacity() })
}

fn checked(
    series: &Series,
    verdict: &RuleVerdict,
    story: &Story,
    step: &ShownRequest,
    clock: Clock,
) -> Value {
    let (set, decision) = (&series.set, &verdict.ruling.decision);
    let refusing = verdict
        .checks
        .iter()
        .find(|check| check.standing != Standing::HasRoom);
    let tightest = verdict
        .checks
        .iter()
        .find(|check| Some(check.rule) == verdict.ruling.tightest);
    let (state, arithmetic) = match &verdict.checks[..] {
        [only] if set.book.is_plain() => (
            only.reasoning.state.clone(),
            only.reasoning.arithmetic.clone(),
        ),
        checks => {
            let line = |check| {
                let [name, standing, why] = check_row(set, check, verdict, &story.key, clock);
                format!("{}: {standing}; {why}", name.trim())
            };
            let lines: Vec<String> = checks.iter().take(8).map(line).collect();
            (lines.join("\n"), printable(headline(set, verdict)))
        }
    };
    let reply = tightest_terms(verdict)
        .map(|terms| reply_in_words(&terms.http(step.request.time, decision), decision));
    json!({
        "accepted": decision.accepted,
        "picture": refusing.or(tightest).map(|check| picture(&check.terms, &check.reasoning)),
        "state": state,
        "arithmetic": arithmetic,
        "reply": reply.map_or(String::new(), |reply| format!("HTTP {}", reply.replace(", ", "\n"))),
    })
}

fn attempted(series: &Series, attempts: &[Attempt], clock: Clock) -> Value {
    let line = |attempt: &Attempt| {
        let why = match attempt.ruling {
            None => "the store gave no answer".into(),
            Some(ruling) if ruling.tightest.is_none() => "no rule applies".into(),
            Some(ruling) => match (ruling.refusal, ruling.decision.retry_after_us) {
                (None, _) => format!("{} left", count(ruling.decision.remaining)),
                (Some(refusal), wait) => {
                    let wait = wait.map_or("ever".into(), |wait| approximate(Micros(wait)));
                    let under = match attempt.is_on_a_share {
                        true => "in its share of",
                        false => "under",
                    };
                    let rule = series.set.name_of(refusal.rule);
                    format!("no room {under} {rule} for {wait}")
                }
            },
        };
        let mark = if attempt.accepted { '✓' } else { '✗' };
        format!(
            "{mark} {}, gateway {}: {why}",
            clock.show(attempt.request.time),
            attempt.gateway + 1
        )
    };
    json!({
        "accepted": attempts.last().is_some_and(|last| last.accepted),
        "picture": null,
        "state": attempts.iter().map(line).collect::<Vec<_>>().join("\n"),
        "arithmetic": plural(attempts.len() as u64, "attempt"),
        "reply": "",
    })
}
