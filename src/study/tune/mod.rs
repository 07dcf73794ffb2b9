//! For each algorithm, the limit that just meets a target, and what it would have done.

mod answer;
mod drivers;
pub mod each;
mod periods;
mod question;
mod recommend;
mod unseen;

pub use answer::{Edge, TunedLimit};
pub use drivers::Drivers;
pub use periods::Period;
pub use question::{Need, Question, can_express};
pub use unseen::Unseen;

use self::recommend::{Recommendation, recommend};
use super::Harm;
use super::search::{Given, Searcher, Shape};
use crate::algorithm::Algorithm;
use crate::model::text::{percent, plural, quoted};
use crate::model::{Progress, Result, bad_input};
use crate::option_name::OptionName;
use crate::policy::{Coverage, Rule};
use crate::run::{Doubt, OpenPoints, OtherTrace, Scales, Series, TraceDoubt};
use crate::trace::Workload;

pub struct Tuning {
    /// The spared requests that remain once excluded keys are removed.
    pub requests: u64,
    /// This counts the clients of every class.
    pub keys: u64,
    /// The search tries only multiples of this step.
    pub step: u64,
    pub answers: Vec<TunedLimit>,
    /// The algorithms for which no limit meets the target.
    pub unmet: Vec<Algorithm>,
    /// The answers when coarse timestamps are spread over their tick. This is empty if the times
    /// are fine enough.
    pub spread: Vec<Edge>,
    /// The answers under the likeliest reading of the inputs alone. This is empty unless another
    /// reading has raised an answer.
    pub likeliest: Vec<Edge>,
    pub doubts: Vec<Doubt>,
    /// For each bucket, the limit that each burst needs.
    pub frontier: Vec<Edge>,
    /// The harm that each algorithm does at limits around its answer, for the charts.
    pub curves: Vec<(Rule, Harm)>,
    pub recommendation: Recommendation,
    pub drivers: Option<Drivers>,
    pub unseen: Option<Unseen>,
}

pub fn tune(
    workload: &Workload,
    open: &OpenPoints,
    question: &Question,
    progress: &dyn Progress,
) -> Result<Tuning> {
    if workload.facts.weighted && !can_express(question.platform, Algorithm::TokenBucket, true) {
        return Err(bad_input!([
            question.platform.product(),
            " counts requests, not costs: drop the cost column, or ",
            OptionName::For
        ]));
    }
    let whole = workload;
    let rest = without_excluded(whole, &question.excluded)?;
    let workload = rest.as_ref().unwrap_or(whole);
    let policy = &question.setup.policy;
    let is_idle = |coverage: &Coverage| coverage.unmatched[policy.lead_index()].is_some();
    if Coverage::under_each_leaning(policy, workload)?
        .iter()
        .all(is_idle)
    {
        return Err(bad_input!(
            "the rule {} matches no request, so any limit would do: `ratesim run` says why",
            quoted(&policy.lead().name)
        ));
    }
    let open = &open.leaving_out(&question.excluded, whole)?;
    let other_traces = other_traces(question, open, workload)?;
    let searcher = Searcher::under_every_reading(workload, &question.setup, &other_traces)?;
    let edges = answer::edges(question, &searcher, &question.shapes(), progress)?;
    let mut answers = answer::answers(question, &searcher, &edges, progress)?;
    if rest.is_some() {
        let rules: Vec<Rule> = answers.iter().map(|answer| answer.series.rule()).collect();
        for (answer, with_them) in answers
            .iter_mut()
            .zip(Searcher::new(whole, &question.setup)?.harm(&rules)?)
        {
            answer.excluded_rejected = with_them.rejected.saturating_sub(answer.harm.rejected);
        }
    }
    let unmet: Vec<Algorithm> = edges
        .iter()
        .filter(|edge| edge.found.is_none())
        .map(|edge| edge.shape.algorithm)
        .collect();

    let scales = Scales {
        workload,
        open,
        classes: &question.setup.classes,
        seed: question.setup.seed,
    };
    let weigh = |all: &mut [Series]| {
        let weighed = scales.weigh_with(other_traces.iter().cloned().map(Ok), all, &[])?;
        Result::<_>::Ok(weighed.doubts)
    };
    let mut doubts = Vec::new();
    for answer in &mut answers {
        Doubt::merge_into(
            &mut doubts,
            weigh(std::slice::from_mut(&mut answer.series))?,
        );
    }
    let edges_on = |workload| {
        let searcher = Searcher::new(workload, &question.setup)?;
        answer::edges(question, &searcher, &question.shapes(), progress)
    };
    let mut likeliest = Vec::new();
    if searcher.has_other_readings() {
        likeliest = edges_on(workload)?;
        let lower = likeliest
            .iter()
            .zip(&edges)
            .filter(|(alone, edge)| alone.rule() != edge.rule());
        let lower: Vec<Rule> = lower.filter_map(|(alone, _)| alone.rule()).collect();
        if lower.is_empty() {
            likeliest.clear();
        } else {
            // The doubts that raised an answer may change nothing at the raised limit.
            Doubt::merge_into(
                &mut doubts,
                weigh(&mut searcher.measure(&lower, progress)?)?,
            );
        }
    }
    let is_coarse = !unmet.is_empty()
        || answers
            .iter()
            .any(|answer| scales.is_coarse_for(&answer.series));
    let scattered = other_traces
        .iter()
        .find(|other| other.doubts == [TraceDoubt::CoarseTimes]);
    let spread = match scattered.filter(|_| is_coarse) {
        Some(scattered) => edges_on(&scattered.workload)?,
        None => Vec::new(),
    };
    let mut recommendation = recommend(question, &answers, &unmet, &spread, searcher.requests);
    if let Some(algorithm) = recommendation
        .rule
        .map(|rule| rule.algorithm)
        .or(unmet.first().copied())
        .filter(|_| policy.rules().len() > 1)
    {
        let others = searcher.with_no_limit(algorithm)?.audit;
        recommendation.reasons.push(format!(
            "With no limit from {}, the other rules reject {} ({}) from {}.",
            quoted(&policy.lead().name),
            plural(others.rejected, "request"),
            percent(others.rejected, workload.facts.requests),
            plural(others.keys_throttled, "key")
        ));
    }
    let drivers = match recommendation.rule {
        // A user who names classes has said already whom the limit is for.
        Some(rule) if !question.setup.classes.has_conditions() => {
            drivers::find(&searcher, open, question, rule, progress)?
        }
        _ => None,
    };
    let unseen = recommendation
        .rule
        .map(|rule| unseen::try_on_the_later_part(&searcher, question, rule, progress));
    Ok(Tuning {
        unseen: unseen.transpose()?.flatten(),
        requests: searcher.requests,
        keys: workload.facts.keys,
        step: question.step(),
        frontier: if question.wants_frontier {
            frontier(question, &searcher, progress)?
        } else {
            Vec::new()
        },
        curves: if question.wants_curves {
            curves(question, &searcher, &answers)?
        } else {
            Vec::new()
        },
        recommendation,
        drivers,
        answers,
        unmet,
        spread,
        likeliest,
        doubts,
    })
}

fn other_traces(
    question: &Question,
    open: &OpenPoints,
    workload: &Workload,
) -> Result<Vec<OtherTrace>> {
    let times_may_matter = question.may_need_a_finer_clock_than(workload.facts.tick);
    open.other_traces(workload, times_may_matter).collect()
}

/// Returns the traffic without the excluded keys, or `None` if there are none to remove.
fn without_excluded(workload: &Workload, excluded: &[Vec<u8>]) -> Result<Option<Workload>> {
    for key in excluded {
        if workload.history_of(key)?.is_none() {
            return Err(bad_input!([
                OptionName::Exclude,
                format!(
                    " {}: no such key. `ratesim inspect` lists the busiest",
                    quoted(key)
                )
            ]));
        }
    }
    let nobody_left = || {
        bad_input!([
            OptionName::Exclude,
            " leaves no key to tune for: exclude fewer"
        ])
    };
    (!excluded.is_empty())
        .then(|| workload.without(excluded)?.ok_or_else(nobody_left))
        .transpose()
}

/// Finds the limit needed at bursts of 1, 2, 5, 10 and so on, up to the largest that a key could
/// use.
fn frontier(
    question: &Question,
    searcher: &Searcher,
    progress: &dyn Progress,
) -> Result<Vec<Edge>> {
    let bursts = (0..12).flat_map(|power| [1, 2, 5].map(|digit| digit * 10u64.pow(power)));
    let highest_reach = searcher.highest_reach()?.max(1);
    let bursts: Vec<u64> = bursts
        .take_while(|&burst| burst < 3 * highest_reach)
        .collect();
    // Without a target for the delay, every bucket has the same frontier.
    let buckets = question
        .algorithms
        .iter()
        .copied()
        .filter(|algorithm| algorithm.has_burst())
        .enumerate();
    let distinct = buckets.filter(|&(index, algorithm)| {
        index == 0 || (algorithm.queues() && question.target.delay.is_some())
    });
    let shapes: Vec<Shape> = distinct
        .flat_map(|(_, algorithm)| {
            bursts.iter().map(move |&burst| Shape {
                algorithm,
                given: Given::Burst(burst),
            })
        })
        .collect();
    answer::edges(question, searcher, &shapes, progress)
}

fn curves(
    question: &Question,
    searcher: &Searcher,
    answers: &[TunedLimit],
) -> Result<Vec<(Rule, Harm)>> {
    let found = || {
        answers
            .iter()
            .map(|answer| question.given.sought_in(&answer.series.quota()))
    };
    let low = found().min().unwrap_or(1) as f64 / 2.0;
    let high = found().max().unwrap_or(1) as f64 * 1.5;
    let between =
        (0..=8).map(|index| (low * (high / low).powf(f64::from(index) / 8.0)).ceil() as u64);
    let mut limits: Vec<u64> = between.chain(found()).collect();
    limits.sort_unstable();
    limits.dedup();
    let rules: Vec<Rule> = (question.shapes().into_iter())
        .flat_map(|shape| {
            limits
                .iter()
                .filter_map(move |&limit| searcher.rule(shape, limit))
        })
        .collect();
    Ok(rules.iter().copied().zip(searcher.harm(&rules)?).collect())
}
