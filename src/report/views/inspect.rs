//! `ratesim inspect`.

use serde_json::json;

use super::results::{Object, object};
use super::{about, json_key, short_key, traffic_line};
use crate::model::text::{compact, count, percent, quoted, significant};
use crate::model::time::{SECOND, approximate};
use crate::model::{Micros, Span};
use crate::report::Report;
use crate::report::chart::palette::MUTED;
use crate::report::chart::{Axis, Chart, Panel, Unit};
use crate::report::document::{Block, Table};
use crate::report::plots::bars::{Bars, bar_chart};
use crate::report::plots::steps::Steps;
use crate::report::plots::time::COLUMNS;
use crate::report::sheet::Sheet;
use crate::run::Loaded;
use crate::scenario::Scenario;
use crate::study::inspect::{BusyKey, Inspection};
use crate::trace::Facts;

const PERCENTILES: [(&str, usize); 5] = [
    ("p50", 500),
    ("p90", 900),
    ("p99", 990),
    ("p99.9", 999),
    ("max", 1000),
];

pub fn inspect<'a>(
    scenario: &Scenario,
    loaded: &Loaded,
    window: Micros,
    seen: &'a Inspection,
) -> Report<'a> {
    let mut report = about(scenario, loaded);
    let facts = &loaded.workload.facts;
    let amount = if facts.weighted { "cost" } else { "requests" };
    let per_window = format!("per {}", approximate(window));
    report.title = format!("The traffic of {}", scenario.title);
    report.intro.push(Block::Paragraph(traffic_line(loaded)));

    let peak = format!("peak {amount} {per_window}");
    let mut headers = vec!["busiest keys", "requests", "share of\nrequests"];
    if facts.weighted {
        headers.extend(["cost", "share of\ncost"]);
    }
    let mut busiest = Table::new(1, headers.into_iter().chain([peak.as_str()]));
    for key in &seen.busiest {
        let mut cells = vec![
            short_key(&key.key),
            count(key.requests),
            percent(key.requests, facts.requests),
        ];
        if facts.weighted {
            cells.extend([count(key.cost), percent(key.cost, facts.total_cost)]);
        }
        cells.push(count(key.peak));
        busiest.push(cells);
    }
    let mut peaks = Table::new(
        1,
        ["over all keys"]
            .into_iter()
            .chain(PERCENTILES.map(|(name, _)| name)),
    );
    peaks.push(
        [format!("a key's {peak}")]
            .into_iter()
            .chain(PERCENTILES.map(|(_, rank)| count(seen.peak_within(rank)))),
    );
    let mut harmless = Table::new(
        1,
        [
            "algorithm",
            &format!("smallest limit on {amount} that refuses nobody"),
        ],
    );
    for (algorithm, limit) in &seen.harmless {
        harmless.push([
            algorithm.to_string(),
            limit.map_or("over 10^12".into(), |limit| {
                format!("{limit}/{}", Span(window))
            }),
        ]);
    }
    report.tables = [busiest, peaks, harmless].map(Block::Table).into();
    report.findings = findings(facts, seen, amount, window);

    let key_fields = |BusyKey {
                          key,
                          requests,
                          cost,
                          peak,
                      }: &BusyKey| {
        object(json!({ "key": json_key(key), "requests": requests, "cost": cost, "peak": peak }))
    };
    let keys: Vec<Object> = seen.busiest.iter().map(key_fields).collect();
    let burstiness = seen.burstiness();
    let results = seen
        .harmless
        .iter()
        .map(|(algorithm, limit)| json!({ "algorithm": algorithm, "limit": limit }));
    report.set("window_us", window);
    report.set("smallest_limit", seen.peak_within(1000));
    report.set("results", results.collect::<Vec<_>>());
    report.set(
        "key_peaks",
        Object::from_iter(
            PERCENTILES.map(|(name, rank)| (name.into(), json!(seen.peak_within(rank)))),
        ),
    );
    report.set("busiest_keys", &keys);
    report.set(
        "burstiness",
        json!({ "peak_to_mean": burstiness.peak_to_mean, "dispersion": burstiness.dispersion }),
    );
    report.set(
        "timeline",
        json!({ "start_us": seen.offered.start, "bin_us": seen.offered.width, "bins": seen.offered.bins }),
    );
    report.sheets.push(Sheet::of_objects("busiest.csv", keys));
    report.charts = charts(facts, seen, amount, &per_window);
    report
}

fn findings(facts: &Facts, seen: &Inspection, amount: &str, window: Micros) -> Vec<String> {
    let offered = &seen.offered;
    let burstiness = seen.burstiness();
    let highest = offered.bins.iter().copied().max().unwrap_or(0);
    let when = offered.start
        + offered.width
            * offered
                .bins
                .iter()
                .take_while(|&&bin| bin < highest)
                .count() as u64;
    let mean =
        facts.total_cost as f64 * SECOND.as_f64() / (facts.end - facts.start + facts.tick).as_f64();
    vec![
        format!(
            "The mean rate of {amount} is {} a second. Counted in bins of {}, the highest is \
             {}, from {}.",
            compact(mean),
            approximate(offered.width),
            count(highest),
            facts.clock().show(when)
        ),
        format!(
            "Burstiness: that peak is {}× the mean, and the variance is {}× the mean, where \
             Poisson arrivals at cost 1 give 1×.",
            significant(burstiness.peak_to_mean),
            significant(burstiness.dispersion)
        ),
        format!(
            "An exact limiter refuses nobody at {}/{}; 99% of keys would be content with {}. \
             The busiest key, {}, sent {} of the requests.",
            seen.peak_within(1000),
            Span(window),
            count(seen.peak_within(990)),
            quoted(&facts.busiest_key),
            percent(facts.busiest_requests, facts.requests)
        ),
        format!(
            "The timestamps have a resolution of {}.",
            approximate(facts.tick)
        ),
    ]
}

fn charts(facts: &Facts, seen: &Inspection, amount: &str, per_window: &str) -> Vec<Chart> {
    let shown = seen.grid.start..seen.grid.end;
    let steps = Steps::of(&seen.offered, &shown, COLUMNS);
    let y = Axis::up_to(
        steps.highest() as f64,
        Unit::Count,
        format!("{amount} per {}", approximate(seen.offered.width)),
    );
    let panel = Panel {
        marks: steps.above(0, MUTED),
        ..Panel::new("", Axis::time(shown.start, shown.end, facts.clock()), y)
    };
    let rate = Chart::new(
        "rate",
        "Rate over time",
        "All keys together. Where bins are joined, the highest is shown.",
    );

    let label = format!("{amount} {per_window}");
    let rows: Vec<_> = seen
        .busiest
        .iter()
        .map(|key| (short_key(&key.key), MUTED))
        .collect();
    let figures = vec![
        Bars::of_counts(
            "in all",
            Unit::Count,
            "requests",
            seen.busiest.iter().map(|key| key.requests),
        ),
        Bars::of_counts(
            "peak",
            Unit::Count,
            &label,
            seen.busiest.iter().map(|key| key.peak),
        ),
    ];
    let busiest = Chart::new(
        "busiest-keys",
        "The busiest keys",
        "What each sent in all, and in its own busiest window.",
    );

    let ranks = [500, 750, 900, 950, 990, 999, 1000];
    let shares = ranks.map(|rank| (format!("{}% of keys", rank as f64 / 10.0), MUTED));
    let peaks = Bars::of_counts(
        "",
        Unit::Count,
        &label,
        ranks.map(|rank| seen.peak_within(rank)),
    );
    let needs = Chart::new(
        "key-peaks",
        "The limit that keys need",
        "Each share of the keys never offered more than this in any one window.",
    );
    vec![
        rate.with_panels(1, vec![panel]),
        bar_chart(needs, &shares, vec![peaks]),
        bar_chart(busiest, &rows, figures),
    ]
}
