//! The data from which the page's player steps through a client's requests. `page/player.js` and
//! `page/lanes.js` declare the same types.

use serde::Serialize;

use super::clients::name_among;
use super::short_key;
use super::verdict::{check_row, headline, reply_in_words, request_title, tightest_terms};
use crate::algorithm::{Algorithm, Reasoning};
use crate::fleet::Attempt;
use crate::model::text::{count, plural, printable};
use crate::model::time::approximate;
use crate::model::{Clock, Micros};
use crate::policy::Terms;
use crate::report::chart::palette::{colour_of, in_hex};
use crate::run::Series;
use crate::study::clients::Clients;
use crate::study::explain::{RuleVerdict, Standing};
use crate::study::story::{Moment, Reasons, ShownRequest, Story};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Player {
    has_other_clients: bool,
    lanes: Vec<Lane>,
    stories: Vec<StoryData>,
}

#[derive(Serialize)]
struct Lane {
    name: String,
    colour: String,
}

#[derive(Serialize)]
struct StoryData {
    key: String,
    total: usize,
    steps: Vec<RequestData>,
}

#[derive(Serialize)]
struct RequestData {
    index: usize,
    title: String,
    /// There is one for each lane.
    verdicts: Vec<MomentData>,
}

#[derive(Serialize)]
struct MomentData {
    #[serde(flatten)]
    verdict: Verdict,
    picture: Option<Picture>,
    /// The requests accepted and rejected so far.
    counts: [u64; 2],
}

/// A decision in words.
#[derive(Serialize)]
pub struct Verdict {
    pub accepted: bool,
    pub state: String,
    pub arithmetic: String,
    pub reply: String,
}

/// What the page needs to draw a limiter's state as a counter, a log or a bucket.
#[derive(Serialize)]
pub struct Picture {
    kind: &'static str,
    parts: Vec<f64>,
    capacity: u64,
}

pub fn data(clients: &Clients) -> serde_json::Value {
    let lanes = clients.lanes();
    let lane = |series: &&Series| Lane {
        name: name_among(&clients.all, series),
        colour: in_hex(colour_of(series.algorithm)),
    };
    let story = |story: &Story| StoryData {
        key: short_key(&story.key),
        total: story.total,
        steps: story
            .steps
            .iter()
            .map(|step| request_data(lanes, story, step, clients.clock))
            .collect(),
    };
    let player = Player {
        has_other_clients: clients.keys > 1,
        lanes: lanes.iter().map(lane).collect(),
        stories: clients.stories.iter().map(story).collect(),
    };
    serde_json::to_value(player).expect("the data holds only plain values")
}

fn request_data(
    lanes: &[&Series],
    story: &Story,
    step: &ShownRequest,
    clock: Clock,
) -> RequestData {
    let moment = |(series, moment): (&&Series, &Moment)| {
        let (verdict, picture) = match &moment.reasons {
            Reasons::Checked(verdict) => checked(series, verdict, story, step, clock),
            Reasons::Attempted(attempts) => (attempted(series, attempts, clock), None),
        };
        MomentData {
            verdict,
            picture,
            counts: [moment.accepted, moment.rejected],
        }
    };
    let request = &step.request;
    RequestData {
        index: step.index,
        title: request_title(step.index, story.total, request.time, request.cost, clock),
        verdicts: lanes.iter().zip(&step.moments).map(moment).collect(),
    }
}

pub fn picture(terms: &Terms, reasoning: &Reasoning) -> Picture {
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
    Picture {
        kind,
        parts,
        capacity: terms.capacity(),
    }
}

fn checked(
    series: &Series,
    verdict: &RuleVerdict,
    story: &Story,
    step: &ShownRequest,
    clock: Clock,
) -> (Verdict, Option<Picture>) {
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
        [only] if set.policy.is_plain() => (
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
    let in_words = Verdict {
        accepted: decision.accepted,
        state,
        arithmetic,
        reply: reply.map_or(String::new(), |reply| {
            format!("HTTP {}", reply.replace(", ", "\n"))
        }),
    };
    let shown = refusing.or(tightest);
    (
        in_words,
        shown.map(|check| picture(&check.terms, &check.reasoning)),
    )
}

fn attempted(series: &Series, attempts: &[Attempt], clock: Clock) -> Verdict {
    let line = |attempt: &Attempt| {
        let why = match attempt.ruling {
            None => "the store gave no answer".into(),
            Some(ruling) if ruling.tightest.is_none() => "no rule applies".into(),
            Some(ruling) => match (ruling.refusal, ruling.decision.retry_after_us) {
                (None, _) => format!("{} left", count(ruling.decision.remaining)),
                (Some(refusal), wait) => {
                    let wait = wait.map_or("ever".into(), |wait| approximate(Micros(wait)));
                    let under = if attempt.is_on_a_share {
                        "in its share of"
                    } else {
                        "under"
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
    Verdict {
        accepted: attempts.last().is_some_and(|last| last.accepted),
        state: attempts.iter().map(line).collect::<Vec<_>>().join("\n"),
        arithmetic: plural(attempts.len() as u64, "attempt"),
        reply: String::new(),
    }
}
