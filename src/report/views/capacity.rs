//! `ratesim tune --max-p99`.

use serde::Serialize;

use super::answer::conditions;
use super::results::SeriesResult;
use super::upstream::cell;
use super::{about, traffic_line};
use crate::backend::Backend;
use crate::figures::UpstreamFigure::{self, Completed, Dropped, P99Latency, TimedOut};
use crate::model::text::{count, percent, quoted};
use crate::model::{Micros, Span};
use crate::report::Report;
use crate::report::chart::palette::INK;
use crate::report::chart::{Axis, Chart, Unit};
use crate::report::document::{Block, Table};
use crate::report::plots::curves::{Curve, curve_panel, highest, legend};
use crate::report::sheet::Sheet;
use crate::run::{Loaded, Series};
use crate::scenario::Scenario;
use crate::study::capacity::{Capacity, HighestLimit, Question};
use crate::upstream::UpstreamFigures;

const SHOWN: [UpstreamFigure; 4] = [Completed, Dropped, TimedOut, P99Latency];

#[derive(Serialize)]
struct CapacityResult<'a> {
    target: Target,
    needs_a_limit: bool,
    unlimited: Unlimited<'a>,
    results: Vec<LimitResult<'a>>,
}

#[derive(Serialize)]
struct Target {
    max_p99_us: Micros,
}

#[derive(Serialize)]
struct Unlimited<'a> {
    upstream: &'a UpstreamFigures,
}

#[derive(Serialize)]
#[serde(untagged)]
enum LimitResult<'a> {
    Found {
        #[serde(flatten)]
        figures: Box<SeriesResult<'a>>,
        upstream: &'a UpstreamFigures,
    },
    NotFound {
        algorithm: &'a str,
        limit: Option<u64>,
    },
}

impl<'a> LimitResult<'a> {
    fn of(question: &Question, answer: &'a HighestLimit) -> Self {
        let algorithm = name_of(question, answer);
        let Some(series) = &answer.found else {
            return Self::NotFound {
                algorithm,
                limit: None,
            };
        };
        // These two describe the rule that the search moved, even if the policy has others.
        let mut figures = Box::new(SeriesResult::of(series, Backend::MEMORY));
        figures.algorithm = algorithm;
        figures.rate.limit = Some(series.quota().limit);
        Self::Found {
            figures,
            upstream: upstream_of(series),
        }
    }
}

fn upstream_of(series: &Series) -> &UpstreamFigures {
    series
        .upstream
        .as_ref()
        .expect("the question has an upstream")
}

fn name_of(question: &Question, answer: &HighestLimit) -> &'static str {
    if question.variant.policy.lead().is_concurrent() {
        "concurrent"
    } else {
        answer.algorithm.name()
    }
}

fn limit_of(series: &Series) -> String {
    let lead = series.set.policy.lead();
    if lead.is_concurrent() {
        lead.limit()
    } else {
        lead.quota.to_string()
    }
}

pub fn capacity<'a>(
    scenario: &Scenario,
    loaded: &Loaded,
    question: &Question,
    capacity: &Capacity,
) -> Report<'a> {
    let mut report = about(scenario, loaded);
    let unlimited = upstream_of(&capacity.unlimited);
    let policy = &question.variant.policy;
    let mut whose = String::new();
    if let Some(name) = policy.name_of_lead() {
        whose = format!(" of the rule {}", quoted(name));
    } else if !question.variant.scope().mixes_clients() {
        whose += " for each client";
    }
    whose += &conditions(
        question.variant.scope().mixes_clients(),
        question.variant.fleet.as_ref(),
        &loaded.reading,
    );
    report.intro.extend([
        Block::Heading(format!(
            "The highest limit{whose} that was found to keep a p99 latency of {}",
            Span(question.p99)
        )),
        Block::Paragraph(format!(
            "{} Upstream: {}.",
            traffic_line(loaded),
            unlimited.upstream
        )),
    ]);
    let note = format!(
        "A dropped request counts as late, and a refused one does not count. The search came down \
         in steps of {}, or of 1 where that is more.",
        percent((capacity.step * 1e6) as u64, 1_000_000)
    );
    report.tables = vec![Block::Table(table(question, capacity)), Block::Note(note)];
    report.findings = findings(question, capacity);
    let answers = capacity.answers.iter();
    let results: Vec<_> = answers
        .map(|answer| LimitResult::of(question, answer))
        .collect();
    report
        .sheets
        .push(Sheet::of_objects("summary.csv", &results));
    report.set_result(&CapacityResult {
        target: Target {
            max_p99_us: question.p99,
        },
        needs_a_limit: !results.is_empty(),
        unlimited: Unlimited {
            upstream: unlimited,
        },
        results,
    });
    report.charts.extend(chart(question, capacity));
    report
}

fn table(question: &Question, capacity: &Capacity) -> Table {
    let headings = ["algorithm", "limit", "rejected", "keys\nthrottled"];
    let mut table = Table::new(
        2,
        headings
            .into_iter()
            .chain(SHOWN.map(UpstreamFigure::heading)),
    );
    let row = |name: String, limit: String, series: &Series| {
        let rejected = percent(series.audit.rejected, series.requests);
        let cells = SHOWN.map(|figure| cell(upstream_of(series), figure));
        [
            [name, limit, rejected, count(series.audit.keys_throttled)],
            cells,
        ]
        .concat()
    };
    table.push(row(String::new(), "no limit".into(), &capacity.unlimited));
    for answer in &capacity.answers {
        let name = name_of(question, answer).to_owned();
        table.push(match &answer.found {
            Some(series) => row(name, limit_of(series), series),
            None => [vec![name, "none will do".into()], vec!["-".into(); 6]].concat(),
        });
    }
    table
}

fn findings(question: &Question, capacity: &Capacity) -> Vec<String> {
    if capacity.answers.is_empty() {
        return vec![
            "The upstream meets the target with no limit, so this traffic cannot show the highest \
             limit."
                .into(),
        ];
    }
    let found = capacity
        .answers
        .iter()
        .filter_map(|answer| Some((answer, answer.found.as_ref()?)));
    let best = found
        .rev()
        .max_by_key(|(_, series)| upstream_of(series).completed);
    let Some((answer, series)) = best else {
        let finding = "None of the limits tried meets the target. The slowest requests may take \
                       longer than the target by themselves, or even the lowest limit may let too \
                       many in at once.";
        return vec![finding.into()];
    };
    let mut findings = vec![format!(
        "{} at {} completes the most while it meets the target: {} of requests.",
        name_of(question, answer),
        limit_of(series),
        percent(upstream_of(series).completed, series.requests)
    )];
    let is_an_unmet_queue =
        |answer: &HighestLimit| answer.found.is_none() && answer.algorithm.queues();
    if capacity.answers.iter().any(is_an_unmet_queue) {
        findings.push(
            "The wait in the leaky bucket's own queue is part of the latency. A smaller --burst \
             shortens it."
                .into(),
        );
    }
    findings
}

fn chart(question: &Question, capacity: &Capacity) -> Option<Chart> {
    let drawn = || {
        capacity
            .answers
            .iter()
            .filter(|answer| !answer.curve.is_empty())
    };
    let curves = |height: fn(&Series) -> f64| -> Vec<Curve> {
        let point = |series: &Series| (series.quota().limit as f64, height(series));
        drawn()
            .map(|answer| Curve::new(answer.curve[0].algorithm, answer.curve.iter().map(point)))
            .collect()
    };
    let latency = curves(|series| upstream_of(series).p99_latency.as_f64().max(1.0));
    let completed =
        curves(|series| 100.0 * upstream_of(series).completed as f64 / series.requests as f64);
    let points = || latency.iter().flat_map(|curve| &curve.points);
    points().next()?;
    let label = if question.variant.policy.lead().is_concurrent() {
        "requests in flight".into()
    } else {
        format!("limit per {}", Span(question.window))
    };
    let x = Axis::fitting(points().map(|point| point.0), Unit::Count, label);
    let heights = points().map(|point| point.1).chain([question.p99.as_f64()]);
    let y = Axis::fitting(heights, Unit::Micros, "p99");
    let mut left = curve_panel("latency", x.clone(), y, &latency);
    left.level(question.p99.as_f64(), INK);
    let y = Axis::up_to(highest(&completed), Unit::Percent, "share of requests");
    let caption =
        "The dashed line is the target. The latency is that of the requests that were not dropped.";
    let chart = Chart {
        legend: legend(latency.iter().map(|curve| curve.algorithm)),
        ..Chart::new("capacity", "What the upstream can take", caption)
    };
    Some(chart.with_panels(2, vec![left, curve_panel("completed", x, y, &completed)]))
}
