//! `ratesim attack`.

use serde_json::json;

use super::findings::names;
use super::results::{Object, object, rule_fields};
use super::times;
use crate::figures::Figure;
use crate::model::text::count;
use crate::model::time::approximate;
use crate::model::{Clock, Micros};
use crate::report::Report;
use crate::report::chart::{Chart, Unit};
use crate::report::document::{Block, Table};
use crate::report::plots::Comparison;
use crate::report::plots::bars::{Bars, bar_chart};
use crate::report::plots::time::Timelines;
use crate::report::sheet::Sheet;
use crate::run::Series;
use crate::study::attack::Attacks;

/// The time from the first to the last request served in the worst window.
fn took(series: &Series) -> u64 {
    series
        .episode
        .as_ref()
        .map_or(Micros::ZERO.0, |episode| episode.took.0)
}

pub fn attack<'a>(attacks: &Attacks) -> Report<'a> {
    let all = &attacks.series[..];
    let policy = attacks.series[0].policy();
    let mut report = Report {
        title: format!("The worst case at {policy}"),
        ..Report::default()
    };
    report.intro.push(Block::Paragraph(format!(
        "The most that one client can be served in any {}.",
        approximate(policy.window)
    )));
    let mut table = Table::new(
        1,
        [
            "algorithm",
            "achieved",
            "times\nthe limit",
            "proven\nbound",
            "formula",
            "first to last\nrequest",
        ],
    );
    let mut results: Vec<Object> = Vec::new();
    for series in all {
        let algorithm = series.rule().algorithm;
        let peak = series.audit.worst.peak;
        let bound = series.rule().algorithm.bound(&policy);
        let formula = algorithm.info().bound_formula;
        table.push([
            algorithm.to_string(),
            count(peak),
            times(peak, policy.limit),
            count(bound),
            formula.into(),
            approximate(Micros(took(series))),
        ]);
        let figures = json!({ "peak_window": peak, "bound": bound, "took_us": took(series), "requests": series.audit.accepted });
        results.push(
            rule_fields(series.rule())
                .into_iter()
                .chain(object(figures))
                .collect(),
        );
    }
    report.tables.push(Block::Table(table));
    report.findings = findings(all);
    if attacks.are_bundled() {
        report.warnings.push(
            "so many requests were sent as fewer with larger costs; the totals are the same".into(),
        );
    }
    report.settings.push(("policy".into(), policy.to_string()));
    report.set("results", &results);
    report
        .sheets
        .push(Sheet::of_objects("summary.csv", results));

    let compared = Comparison {
        all,
        weighted: attacks.are_bundled(),
    };
    let figures = vec![
        compared
            .bars(
                "achieved",
                Unit::Count,
                compared.amount(),
                Figure::PeakWindow,
            )
            .against(policy.limit as f64),
        Bars::of_counts(
            "how long it took",
            Unit::Micros,
            "first to last request",
            all.iter().map(took),
        ),
    ];
    let caption = "The most served in one window by an attacker who knows the algorithm. The dashed \
         line is the limit.";
    report.charts.push(bar_chart(
        Chart::new("attack", &report.title, caption),
        &compared.rows(),
        figures,
    ));
    report.charts.extend(
        Timelines {
            compared,
            clock: Clock::Relative,
            has_many_keys: false,
            window: None,
        }
        .load(),
    );
    report
}

fn findings(all: &[Series]) -> Vec<String> {
    let policy = all[0].policy();

    let sentence = |test: &dyn Fn(&Series) -> bool, claim: &str| {
        Some(format!(
            "{}: {claim}.",
            names(all.iter().filter(|series| test(series)))?
        ))
    };
    let is_sudden = |series: &Series| took(series) * 10 < policy.window.0;
    let sentences = [
        sentence(
            &|series| {
                series.is_over_limit() && is_sudden(series) && !series.rule().algorithm.has_burst()
            },
            "the whole excess lands at once, across a window's edge",
        ),
        sentence(
            &|series| {
                series.is_over_limit() && !is_sudden(series) && !series.rule().algorithm.has_burst()
            },
            "the excess takes most of a window",
        ),
        sentence(
            &|series| series.is_over_limit() && series.rule().algorithm.has_burst(),
            "the excess is the intended burst, and then the refill",
        ),
        sentence(
            &|series| !series.is_over_limit(),
            "nothing gets past the limit",
        ),
        sentence(
            &|series| series.audit.worst.peak < series.rule().algorithm.bound(&policy),
            "the bound is out of reach here, since requests come on whole microseconds",
        ),
    ];
    sentences.into_iter().flatten().collect()
}
