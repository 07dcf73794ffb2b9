//! What the charts draw adds up to the tables.

use std::path::PathBuf;

use crate::backend::{STORES, Servers};
use crate::model::Silent;
use crate::report::chart::palette::OFFERED;
use crate::report::chart::{Chart, Mark, Panel};
use crate::run::{Run, StoreChoice, StoreUse, load, run};
use crate::scenario::{Input, Scenario};
use crate::trace::Budget;

fn charts_of(scenario: &Scenario) -> (Run, Vec<Chart>) {
    let loaded = load(scenario, Budget::default(), &Silent).unwrap();
    let in_memory = StoreChoice {
        kind: STORES[0],
        usage: StoreUse::Never,
        servers: Servers::default(),
    };
    let result = run(scenario, &loaded, &in_memory, None, &Silent).unwrap();
    let charts = super::run::run(scenario, &loaded, &result, None).charts;
    (result, charts)
}

fn built_in(name: &str) -> Scenario {
    match Input::open(&[PathBuf::from(name)]).unwrap() {
        Input::Scenario(scenario) => *scenario,
        Input::Traces(_) => panic!("{name} is not built in"),
    }
}

fn named<'a>(charts: &'a [Chart], name: &str) -> &'a [Panel] {
    &charts
        .iter()
        .find(|chart| chart.name == name)
        .unwrap()
        .panels
}

/// The requests that a panel's grey or coloured steps stand for, by the bin that its axis names.
fn drawn(panel: &Panel, is_grey: bool) -> u64 {
    let bin = panel.y.label.rsplit_once(" per ").unwrap().1;
    let bin = bin.replace(' ', "").replace("min", "m").replace('µ', "u");
    let width = bin.parse::<crate::model::Span>().unwrap().0.as_f64();
    let mut area = 0.0;
    for mark in &panel.marks {
        if let Mark::Area { outline, colour } = mark
            && (*colour == OFFERED) == is_grey
        {
            assert!(outline.iter().all(|point| point.0 <= panel.x.max + width));
            area += outline
                .windows(2)
                .map(|ends| (ends[1].0 - ends[0].0) * ends[0].1)
                .sum::<f64>();
        }
    }
    (area / width).round() as u64
}

#[test]
fn a_timeline_draws_every_attempt_and_every_accepted_request() {
    for name in [
        "boundary",
        "bursty",
        "poisson",
        "retry-storm",
        "fail-open",
        "replay",
    ] {
        let (run, charts) = charts_of(&built_in(name));
        let panels = named(&charts, "timeline");
        let sorted = |mut counts: Vec<(u64, u64)>| {
            counts.sort_unstable();
            counts
        };
        let in_table = run.series.iter().map(|series| {
            let attempts = series
                .fleet
                .as_ref()
                .map_or(series.offered_cost, |fleet| fleet.attempts);
            (
                attempts,
                series.figure(crate::figures::Figure::AcceptedCost),
            )
        });
        let in_chart = panels
            .iter()
            .map(|panel| (drawn(panel, true), drawn(panel, false)));
        assert_eq!(
            sorted(in_chart.collect()),
            sorted(in_table.collect()),
            "{name}"
        );
    }
}

#[test]
fn the_herd_has_every_retry_and_the_upstream_every_completed_request() {
    let (run, charts) = charts_of(&built_in("retry-storm"));
    for (panel, series) in named(&charts, "retries").iter().zip(&run.series) {
        assert_eq!(
            drawn(panel, false),
            series.fleet.as_ref().unwrap().attempts - series.requests
        );
    }
    let (run, charts) = charts_of(&built_in("overload"));
    for (row, series) in named(&charts, "upstream")
        .chunks(3)
        .skip(1)
        .zip(&run.series)
    {
        assert_eq!(
            drawn(&row[0], false),
            series.upstream.as_ref().unwrap().completed
        );
    }
}

#[test]
fn a_weeks_overview_shows_its_few_rejections() {
    let text = "policy.limit = '20/1m'\n[[traffic]]\ntype = 'poisson'\nrate = '20/1m'\nduration = \
                '7d'\nkeys = { type = 'uniform', count = 50 }\n[[traffic]]\ntype = 'times'\ntimes = \
                ['50h']\neach = 70";
    let (run, charts) = charts_of(&Scenario::from_text("week", text).unwrap());
    for (row, series) in named(&charts, "overview").chunks(2).zip(&run.series) {
        assert!(row[0].y.label.contains("refused"));
        assert_eq!((drawn(&row[0], false), series.audit.rejected), (50, 50));
    }
}
