//! The result of `ratesim run`, as the JSON and `summary.csv` give it.

use serde::Serialize;

use super::changes::ChangeResult;
use super::classes::ClassResults;
use super::results::{RuleResult, SeriesResult, ThrottledKey};
use super::{by_rule, json_key};
use crate::audit::SpanPeak;
use crate::backend::{Backend, ShardLoad};
use crate::model::Micros;
use crate::run::{DryRun, Flow, Run, Series};
use crate::scenario::{Lesson, Scenario};
use crate::trace::Facts;
use crate::upstream::UpstreamFigures;

#[derive(Serialize)]
pub struct RunResult<'a> {
    server: Option<&'a str>,
    pub offered_rate: Flow,
    pub results: Vec<FullResult<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    no_limiter: Vec<NoLimiter<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<ChangeResult<'a>>,
    /// How many refusals the log has of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    logged_refused: Option<u64>,
    pub dry_runs: Vec<DryRunResult<'a>>,
    pub findings: Vec<String>,
    /// The lesson has no answer here if an expectation was missed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lesson: Option<Lesson>,
    expectations: Expectations<'a>,
}

/// A series' figures, with the details that a study leaves out.
#[derive(Serialize)]
pub struct FullResult<'a> {
    #[serde(flatten)]
    figures: SeriesResult<'a>,
    worst_key: Option<String>,
    worst_window_start_us: Option<Micros>,
    burst_profile: Option<&'a [SpanPeak]>,
    most_throttled: Vec<ThrottledKey>,
    rules: Vec<RuleResult<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    upstream: Option<&'a UpstreamFigures>,
    #[serde(skip_serializing_if = "Option::is_none")]
    shards: Option<&'a [ShardLoad]>,
    served_rate: Option<Flow>,
    #[serde(flatten)]
    classes: ClassResults,
}

#[derive(Serialize)]
struct NoLimiter<'a> {
    variant: Option<&'a str>,
    upstream: &'a UpstreamFigures,
}

#[derive(Serialize)]
pub struct DryRunResult<'a> {
    pub policy: String,
    #[serde(flatten)]
    pub counts: &'a DryRun,
}

#[derive(Serialize)]
struct Expectations<'a> {
    checked: usize,
    missed: &'a [String],
}

impl<'a> RunResult<'a> {
    /// The caller adds the findings, once it has put them into words.
    pub fn of(scenario: &Scenario, run: &'a Run, facts: &Facts) -> Self {
        let results = run.series.iter().flat_map(|series| {
            series
                .backends()
                .map(move |backend| FullResult::of(scenario, run, series, backend, facts))
        });
        let no_limiter = run.unprotected.iter().map(|run| NoLimiter {
            variant: run.variant.name.as_deref(),
            upstream: &run.figures,
        });
        let changes = run
            .changes
            .iter()
            .map(|change| ChangeResult::of(&run.series, change));
        let dry_runs = run
            .series
            .iter()
            .zip(&run.dry_runs)
            .filter_map(|(series, counts)| {
                Some(DryRunResult {
                    policy: series.set.policy.label(),
                    counts: counts.as_ref()?,
                })
            });
        let mut lesson = scenario.lesson.clone();
        if let Some(lesson) = &mut lesson
            && !run.expectations_missed.is_empty()
        {
            lesson.answer = None;
        }
        Self {
            server: run.server.as_deref(),
            offered_rate: run.flow(&run.offered, facts),
            results: results.collect(),
            no_limiter: no_limiter.collect(),
            changes: changes.collect(),
            logged_refused: run.logged_refusals.as_ref().map(|logged| logged.requests),
            dry_runs: dry_runs.collect(),
            findings: Vec::new(),
            lesson,
            expectations: Expectations {
                checked: run.expectations_checked,
                missed: &run.expectations_missed,
            },
        }
    }
}

impl<'a> FullResult<'a> {
    fn of(
        scenario: &Scenario,
        run: &Run,
        series: &'a Series,
        backend: Backend,
        facts: &Facts,
    ) -> Self {
        let audit = series.audit_on(backend);
        let against_the_limit = series.has_one_limit().then_some(audit);
        Self {
            figures: SeriesResult::of(series, backend),
            worst_key: against_the_limit.map(|audit| json_key(&audit.worst.key)),
            worst_window_start_us: against_the_limit.map(|audit| audit.worst.start),
            burst_profile: against_the_limit.map(|audit| &audit.burst_profile[..]),
            most_throttled: ThrottledKey::top(
                audit.throttled.top(),
                series.window_of_peaks().is_some(),
            ),
            rules: RuleResult::all(series, backend),
            upstream: series.upstream.as_ref(),
            shards: match backend {
                Backend::MEMORY => series.fleet.as_ref().map(|fleet| &fleet.shards[..]),
                _ => series.on_store.as_ref().map(|store| &store.shards[..]),
            },
            served_rate: by_rule::served(run, series, backend, facts),
            classes: ClassResults::of(series, &scenario.classes),
        }
    }
}
