//! `ratesim tune --max-p99`.

use serde_json::json;

use super::answer::conditions;
use super::results::{figures, object, upstream_fields};
use super::upstream::cell;
use super::{about, traffic_line};
use crate::backend::Backend;
use crate::figures::UpstreamFigure::{self, Completed, Dropped, P99Latency, TimedOut};
use crate::model::Span;
use crate::model::text::{count, percent, quoted};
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

fn upstream_of(series: &Series) -> &UpstreamFigures {
    series
        .upstream
        .as_ref()
        .expect("the question has an upstream")
}

fn name_of(question: &Question, answer: &HighestLimit) -> String {
    match question.variant.book.lead().is_concurrent() {
        true => "concurrent".into(),
        false => answer.algorithm.to_string(),
    }
}

fn limit_of(series: &Series) -> String {
    let lead = series.set.book.lead();
    if lead.is_concurrent() {
        lead.limit()
    } else {
        lead.policy.to_string()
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
    let book = &question.variant.book;
    let mut whose = String::new();
    if !book.is_unnamed() {
        whose = format!(" of the rule {}", quoted(&book.lead().name));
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
    report.tables.extend([
        Block::Table(table(question, capacity)),
        Block::Note(format!("A dropped request counts as late, and a refused one does not count. The search came down in steps of {}, or of 1 where that is more.", percent((capacity.step * 1e6) as u64, 1_000_000))),
    ]);
    report.findings = findings(question, capacity);
    let result = |answer: &HighestLimit| {
        let mut fields = object(json!({ "algorithm": name_of(question, answer), "limit": null }));
        if let Some(series) = &answer.found {
            fields.extend(figures(series, Backend::MEMORY));
            fields.extend(object(json!({
                "algorithm": name_of(question, answer),
                "limit": series.policy().limit,
                "upstream": upstream_fields(upstream_of(series)),
            })));
        }
        fields
    };
    let results: Vec<_> = capacity.answers.iter().map(result).collect();
    report.set("target", json!({ "max_p99_us": question.p99 }));
    report.set("needs_a_limit", !results.is_empty());
    report.set(
        "unlimited",
        json!({ "upstream": upstream_fields(unlimited) }),
    );
    report.set("results", &results);
    report
        .sheets
        .push(Sheet::of_objects("summary.csv", results));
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
        let name = name_of(question, answer);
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
            "The upstream meets the target with no limit, so this traffic shows no highest one."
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
    let mut findings = vec![best.map_or_else(
        || {
            "None of the limits tried meets the target. The slowest requests may take longer than \
 that by themselves, or even the lowest limit may let too many in at once."
                .into()
        },
        |(answer, series)| {
            format!(
                "{} at {} completes the most while it meets the target: {} of requests.",
                name_of(question, answer),
                limit_of(series),
                percent(upstream_of(series).completed, series.requests)
            )
        },
    )];
    let is_an_unmet_queue =
        |answer: &HighestLimit| answer.found.is_none() && answer.algorithm.queues();
    if best.is_some() && capacity.answers.iter().any(is_an_unmet_queue) {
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
        let point = |series: &Series| (series.policy().limit as f64, height(series));
        drawn()
            .map(|answer| Curve::new(answer.curve[0].algorithm, answer.curve.iter().map(point)))
            .collect()
    };
    let latency = curves(|series| upstream_of(series).p99_latency.as_f64().max(1.0));
    let completed =
        curves(|series| 100.0 * upstream_of(series).completed as f64 / series.requests as f64);
    let points = || latency.iter().flat_map(|curve| &curve.points);
    points().next()?;
    let label = match question.variant.book.lead().is_concurrent() {
        true => "requests in flight".into(),
        false => format!("limit per {}", Span(question.window)),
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
