//! The parts that the results of several commands share. The order of the fields is the order of
//! the columns in a CSV file.

use serde::{Serialize, Serializer};

use super::json_key;
use crate::algorithm::Algorithm;
use crate::audit::Throttled;
use crate::backend::Backend;
use crate::figures::{Figure, RuleFigure, UpstreamFigure};
use crate::model::parse::Words;
use crate::model::{Clock, Micros, Quota};
use crate::policy::{Scope, Terms};
use crate::report::sheet::Sheet;
use crate::run::Series;

const KEYS_IN_JSON: usize = 10;

/// Figures that are each written as a field under their own name. `None` is written as null.
pub struct Figures<Name>(pub Vec<(Name, Option<u64>)>);

impl<Name: Serialize> Serialize for Figures<Name> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

/// The numbers of a limit on a rate. They are all null where there is no one such limit.
#[derive(Serialize)]
pub struct RateLimit {
    pub limit: Option<u64>,
    window_us: Option<Micros>,
    burst: Option<u64>,
    sub_windows: Option<u64>,
}

impl RateLimit {
    fn of(quota: Option<Quota>) -> Self {
        Self {
            limit: quota.map(|quota| quota.limit),
            window_us: quota.map(|quota| quota.window),
            burst: quota.map(|quota| quota.burst),
            sub_windows: quota.map(|quota| quota.sub_windows),
        }
    }
}

/// How a rule counts. A rule on requests in flight has only `concurrent`, its number of places.
#[derive(Serialize)]
pub struct TermsResult {
    pub algorithm: Option<Algorithm>,
    #[serde(flatten)]
    pub rate: RateLimit,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub concurrent: Option<u64>,
}

impl TermsResult {
    pub fn of(terms: &Terms) -> Self {
        let rule = (!terms.is_concurrent()).then(|| terms.rule());
        Self {
            algorithm: rule.map(|rule| rule.algorithm),
            rate: RateLimit::of(rule.map(|rule| rule.quota)),
            concurrent: terms.is_concurrent().then(|| terms.capacity()),
        }
    }
}

/// What identifies a series on one backend, and its figures.
#[derive(Serialize)]
pub struct SeriesResult<'a> {
    pub algorithm: &'static str,
    #[serde(flatten)]
    pub rate: RateLimit,
    backend: Backend,
    variant: Option<&'a str>,
    scope: Option<Scope>,
    /// A figure that was not measured is left out. The exceptions are the memory and the figures
    /// that need one limit, which are then null.
    #[serde(flatten)]
    figures: Figures<Figure>,
    memory_source: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    mismatches: Option<u64>,
    policy: String,
    /// A CSV file has no room for an object, so each of these is a field of its own.
    #[serde(flatten)]
    upstream_figures: Figures<String>,
    #[serde(flatten)]
    ranges: Ranges,
}

/// The least and the most that any reading of the inputs gives. There is no range where they agree.
#[derive(Serialize)]
pub struct Ranges {
    #[serde(skip_serializing_if = "Option::is_none")]
    rejected_range: Option<[u64; 2]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    keys_throttled_range: Option<[u64; 2]>,
}

impl Ranges {
    pub fn of(series: &Series) -> Self {
        Self {
            rejected_range: series.rejected().range(),
            keys_throttled_range: series.keys_throttled().range(),
        }
    }
}

impl<'a> SeriesResult<'a> {
    pub fn of(series: &'a Series, backend: Backend) -> Self {
        let store = series
            .on_store
            .as_ref()
            .filter(|_| backend != Backend::MEMORY);
        let figures = Figure::all()
            .map(|figure| (figure, series.figure_on(backend, figure)))
            .filter(|&(figure, value)| {
                value.is_some() || figure == Figure::MemoryBytes || figure.needs_one_limit()
            });
        let upstream_figures = series.upstream.iter().flat_map(|upstream| {
            UpstreamFigure::all()
                .map(move |name| (format!("upstream_{name}"), Some(name.of(upstream))))
        });
        Self {
            algorithm: series.algorithm.name(),
            rate: RateLimit::of(series.has_one_limit().then(|| series.rule().quota)),
            backend,
            variant: series.variant.name.as_deref(),
            scope: series.has_one_limit().then(|| series.variant.scope()),
            figures: Figures(figures.collect()),
            memory_source: if store.is_some() { "measured" } else { "model" },
            mismatches: store.map(|store| store.mismatches.count),
            policy: series.set.policy.label(),
            upstream_figures: Figures(upstream_figures.collect()),
            ranges: Ranges::of(series),
        }
    }
}

#[derive(Serialize)]
pub struct RuleResult<'a> {
    pub name: &'a str,
    #[serde(flatten)]
    pub figures: Figures<RuleFigure>,
    #[serde(flatten)]
    pub terms: TermsResult,
    #[serde(skip_serializing_if = "Option::is_none")]
    most_throttled: Option<Vec<ThrottledKey>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rejected_range: Option<[u64; 2]>,
}

impl<'a> RuleResult<'a> {
    /// Returns a result for each rule of the series' policy.
    pub fn all(series: &'a Series, backend: Backend) -> Vec<Self> {
        let of_rule = |(index, terms): (usize, &Terms)| {
            let figure = |name| (name, series.rule_figure(backend, index, name));
            let audit = series.rules_on(backend).get(index);
            Self {
                name: &series.set.policy.rules()[index].name,
                figures: Figures(
                    RuleFigure::all()
                        .filter(|name| terms.settles || !name.needs_settling())
                        .map(figure)
                        .collect(),
                ),
                terms: TermsResult::of(terms),
                most_throttled: audit
                    .map(|audit| ThrottledKey::top(audit.refused.top(), !terms.is_concurrent())),
                rejected_range: series.rejected_by(index).range(),
            }
        };
        series.set.terms.iter().enumerate().map(of_rule).collect()
    }
}

#[derive(Serialize)]
pub struct ThrottledKey {
    key: String,
    offered: u64,
    rejected: u64,
    peak: Option<u64>,
    first_refusal_us: Micros,
}

impl ThrottledKey {
    pub fn top(ranked: &[Throttled], has_a_window: bool) -> Vec<Self> {
        let entry = |client: &Throttled| Self {
            key: json_key(&client.key),
            offered: client.offered,
            rejected: client.rejected,
            peak: has_a_window.then_some(client.peak),
            first_refusal_us: client.first_refusal,
        };
        ranked.iter().take(KEYS_IN_JSON).map(entry).collect()
    }
}

pub fn throttled_sheet<'a>(all: Vec<&'a Series>, clock: Clock) -> Sheet<'a> {
    Sheet::new("throttled.csv", move |rows| {
        rows.header(
            "algorithm,variant,limit,window_us,burst,key,offered,rejected,peak,\
             first_refusal_us,first_refusal,policy",
        )?;
        for series in &all {
            let quota = series.quota();
            let only = series.has_one_limit().then_some(quota);
            let window = series.window_of_peaks();
            let label = series.set.policy.label();
            let variant = series.variant.name.as_deref().unwrap_or_default();
            for key in series.audit.throttled.iter() {
                let key = key?;
                rows.text(series.algorithm.name())
                    .text(variant)
                    .optional(only.map(|quota| quota.limit))
                    .optional(window.map(|window| window.0))
                    .optional(only.map(|quota| quota.burst));
                rows.text(&key.key)
                    .number(key.offered)
                    .number(key.rejected)
                    .optional(window.map(|_| key.peak))
                    .number(key.first_refusal.0)
                    .text(clock.show(key.first_refusal))
                    .text(&label)
                    .end()?;
            }
        }
        Ok(())
    })
}
