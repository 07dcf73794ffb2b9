//! The result of `ratesim tune`, which its tables, JSON and CSV files all read.

use serde::Serialize;

use crate::algorithm::Algorithm;
use crate::backend::Backend;
use crate::figures::Figure;
use crate::model::{Micros, Quota};
use crate::policy::Rule;
use crate::report::views::classes::ClassResults;
use crate::report::views::json_key;
use crate::report::views::results::{Ranges, RuleResult, ThrottledKey};
use crate::study::tune::{Edge, Period, Question, TunedLimit, Tuning, Unseen};

#[derive(Serialize)]
pub struct TuneResult<'a> {
    /// The name of the rule that was tuned, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    rule: Option<&'a str>,
    recommendation: Recommendation<'a>,
    pub results: Vec<LimitResult<'a>>,
    drivers: Option<DriversResult>,
    pub unmet: &'a [Algorithm],
    pub spread_results: Vec<EdgeResult>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub likeliest_results: Vec<EdgeResult>,
    pub frontier: Vec<EdgeResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    later_part: Option<&'a Unseen>,
}

#[derive(Serialize)]
struct Recommendation<'a> {
    algorithm: Option<Algorithm>,
    #[serde(flatten)]
    quota: Option<Quota>,
    reasons: &'a [String],
}

#[derive(Serialize)]
pub struct LimitResult<'a> {
    pub algorithm: Algorithm,
    #[serde(flatten)]
    pub quota: Quota,
    pub rejected: u64,
    pub keys_throttled: u64,
    excluded_rejected: u64,
    pub peak_window: u64,
    pub bound: Option<u64>,
    max_delay_us: Micros,
    pub memory_bytes: u64,
    headroom_limit: u64,
    headroom_burst: u64,
    pub headroom_rejected: u64,
    pub worst_period: Option<&'a Period>,
    most_throttled: Vec<ThrottledKey>,
    rules: Vec<RuleResult<'a>>,
    #[serde(flatten)]
    ranges: Ranges,
    #[serde(flatten)]
    classes: ClassResults,
    #[serde(skip)]
    pub tuned: &'a TunedLimit,
}

#[derive(Serialize)]
struct DriversResult {
    keys: Vec<String>,
    requests: u64,
    results: Vec<EdgeResult>,
    recommendation: Rule,
}

/// The lowest limit that meets the target. The figures are null if no limit does.
#[derive(Serialize)]
pub struct EdgeResult {
    pub algorithm: Algorithm,
    pub limit: Option<u64>,
    pub burst: Option<u64>,
    pub rejected: Option<u64>,
    pub keys_throttled: Option<u64>,
}

impl<'a> TuneResult<'a> {
    pub fn of(question: &'a Question, tuning: &'a Tuning) -> Self {
        let policy = &question.setup.policy;
        let recommended = tuning.recommendation.rule;
        let edges = |edges: &[Edge]| edges.iter().map(EdgeResult::of).collect();
        Self {
            rule: policy.name_of_lead(),
            recommendation: Recommendation {
                algorithm: recommended.map(|rule| rule.algorithm),
                quota: recommended.map(|rule| rule.quota),
                reasons: &tuning.recommendation.reasons,
            },
            results: tuning
                .answers
                .iter()
                .map(|tuned| LimitResult::of(question, tuned))
                .collect(),
            drivers: tuning.drivers.as_ref().map(|drivers| DriversResult {
                keys: drivers.keys.iter().map(|key| json_key(key)).collect(),
                requests: drivers.requests,
                results: edges(&drivers.edges),
                recommendation: drivers.rule,
            }),
            unmet: &tuning.unmet,
            later_part: tuning.unseen.as_ref(),
            spread_results: edges(&tuning.spread),
            likeliest_results: edges(&tuning.likeliest),
            frontier: edges(&tuning.frontier),
        }
    }
}

impl<'a> LimitResult<'a> {
    fn of(question: &Question, tuned: &'a TunedLimit) -> Self {
        let series = &tuned.series;
        let Rule { algorithm, quota } = series.rule();
        let (roomier, roomier_harm) = tuned.with_headroom;
        Self {
            algorithm,
            quota,
            rejected: series.audit.rejected,
            keys_throttled: series.audit.keys_throttled,
            excluded_rejected: tuned.excluded_rejected,
            peak_window: series.audit.worst.peak,
            bound: series.bound(),
            max_delay_us: series.audit.max_delay,
            memory_bytes: series.figure(Figure::MemoryBytes),
            headroom_limit: roomier.limit,
            headroom_burst: roomier.burst,
            headroom_rejected: roomier_harm.rejected,
            worst_period: tuned.worst_period.as_ref(),
            most_throttled: ThrottledKey::top(series.audit.throttled.top(), true),
            rules: RuleResult::all(series, Backend::MEMORY),
            ranges: Ranges::of(series),
            classes: ClassResults::of(series, &question.setup.classes),
            tuned,
        }
    }
}

impl EdgeResult {
    fn of(Edge { shape, found }: &Edge) -> Self {
        let (quota, harm) = found.unzip();
        Self {
            algorithm: shape.algorithm,
            limit: quota.map(|quota| quota.limit),
            burst: quota.map(|quota| quota.burst).or(shape.given.burst()),
            rejected: harm.map(|harm| harm.rejected),
            keys_throttled: harm.map(|harm| harm.keys),
        }
    }
}
