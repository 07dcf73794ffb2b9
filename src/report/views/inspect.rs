//! `ratesim inspect`.

use serde::Serialize;

use super::error_log::add_limiting;
use super::results::Figures;
use super::{about, json_key, short_key, traffic_line};
use crate::audit::Timeline;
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
use crate::study::inspect::{Burstiness, HarmlessLimit, Inspection};
use crate::trace::Facts;

const PERCENTILES: [(&str, usize); 5] = [
    ("p50", 500),
    ("p90", 900),
    ("p99", 990),
    ("p99.9", 999),
    ("max", 1000),
];

#[derive(Serialize)]
struct InspectResult<'a> {
    window_us: Micros,
    smallest_limit: u64,
    results: &'a [HarmlessLimit],
    key_peaks: Figures<&'static str>,
    busiest_keys: Vec<BusyKeyResult>,
    burstiness: Burstiness,
    timeline: &'a Timeline,
}

#[derive(Serialize)]
struct BusyKeyResult {
    key: String,
    requests: u64,
    cost: u64,
    peak: u64,
}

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

    let busiest_keys = seen.busiest.iter().map(|busy| BusyKeyResult {
        key: json_key(&busy.key),
        requests: busy.requests,
        cost: busy.cost,
        peak: busy.peak,
    });
    let key_peaks = PERCENTILES.map(|(name, rank)| (name, Some(seen.peak_within(rank))));
    let result = InspectResult {
        window_us: window,
        smallest_limit: seen.peak_within(1000),
        results: &seen.harmless,
        key_peaks: Figures(key_peaks.into()),
        busiest_keys: busiest_keys.collect(),
        burstiness: seen.burstiness(),
        timeline: &seen.offered,
    };

    let peak = format!("peak {amount} {per_window}");
    let mut busiest = Table::of(&result.busiest_keys)
        .text("busiest keys", |row| short_key(row.key.as_bytes()))
        .count("requests", |row| row.requests)
        .figure("share of\nrequests", |row| {
            percent(row.requests, facts.requests)
        });
    if facts.weighted {
        busiest = busiest
            .count("cost", |row| row.cost)
            .figure("share of\ncost", |row| percent(row.cost, facts.total_cost));
    }
    let busiest = busiest.count(&peak, |row| row.peak);
    let mut peaks = Table::of(&[()]).text("over all keys", |()| format!("a key's {peak}"));
    for (name, value) in key_peaks {
        peaks = peaks.count(name, |()| value.unwrap_or(0));
    }
    let heading = format!("smallest limit on {amount} that refuses nobody");
    let harmless = Table::of(result.results)
        .text("algorithm", |row| row.algorithm)
        .figure(&heading, |row| match row.limit {
            Some(limit) => format!("{limit}/{}", Span(window)),
            None => "over 10^12".into(),
        });
    report.tables = [busiest.finish(), peaks.finish(), harmless.finish()]
        .map(Block::Table)
        .into();
    report.findings = findings(facts, seen, amount, window);
    report
        .sheets
        .push(Sheet::of_objects("busiest.csv", &result.busiest_keys));
    report.set_result(&result);
    add_limiting(&mut report, &loaded.reading.limiting);
    report.charts = charts(facts, seen, amount, &per_window);
    report
}

fn findings(facts: &Facts, seen: &Inspection, amount: &str, window: Micros) -> Vec<String> {
    let offered = &seen.offered;
    let burstiness = seen.burstiness();
    let highest = offered.bins.iter().copied().max().unwrap_or(0);
    let bins_before = offered.bins.iter().take_while(|&&bin| bin < highest);
    let when = offered.start + offered.width * bins_before.count() as u64;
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
            "An exact limiter refuses nobody at {}/{}; 99% of keys would need no more than {}. \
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
        Bars::counting(
            "in all",
            "requests",
            seen.busiest.iter().map(|key| key.requests),
        ),
        Bars::counting("peak", &label, seen.busiest.iter().map(|key| key.peak)),
    ];
    let busiest = Chart::new(
        "busiest-keys",
        "The busiest keys",
        "What each sent in all, and in its own busiest window.",
    );

    let ranks = [500, 750, 900, 950, 990, 999, 1000];
    let shares = ranks.map(|rank| (format!("{}% of keys", rank as f64 / 10.0), MUTED));
    let peaks = Bars::counting("", &label, ranks.map(|rank| seen.peak_within(rank)));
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
