//! `ratesim attack`.

use serde::Serialize;

use super::times;
use crate::model::text::{count, listed, shortened};
use crate::model::time::approximate;
use crate::model::{Clock, Micros, Quota};
use crate::policy::{Contender, Rule};
use crate::report::Report;
use crate::report::chart::palette::colour_of;
use crate::report::chart::{Chart, Unit};
use crate::report::document::{Block, Table};
use crate::report::plots::Comparison;
use crate::report::plots::bars::{Bars, bar_chart};
use crate::report::plots::time::Timelines;
use crate::report::sheet::Sheet;
use crate::run::Series;
use crate::study::attack::Attack;

#[derive(Serialize)]
struct AttackResult<'a> {
    results: &'a [Achieved],
}

#[derive(Serialize)]
struct Achieved {
    algorithm: Contender,
    #[serde(flatten)]
    quota: Quota,
    rule: String,
    peak_window: u64,
    bound: u64,
    /// The worst case of the rule under attack, if it were the only one.
    bound_alone: u64,
    /// The time from the first to the last request served in the worst window, under one limit.
    took_us: Option<Micros>,
    requests: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    in_flight: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_cost: Option<u64>,
    #[serde(skip)]
    target: Rule,
}

impl Achieved {
    fn of(attack: &Attack) -> Self {
        let series = &attack.series;
        let target = series.rule();
        Self {
            algorithm: series.algorithm,
            quota: target.quota,
            rule: series.set.policy.lead().name.clone(),
            peak_window: attack.peak(),
            bound: attack.bound,
            bound_alone: attack
                .volley
                .map_or(target.algorithm.bound(&target.quota), |_| attack.bound),
            took_us: series.episode.as_ref().map(|episode| episode.took),
            requests: series.audit.accepted,
            in_flight: attack.volley.map(|volley| volley.requests),
            max_cost: attack.volley.map(|volley| volley.cost),
            target,
        }
    }
}

pub fn attack<'a>(attacks: Vec<Attack>) -> Report<'a> {
    let results: Vec<Achieved> = attacks.iter().map(Achieved::of).collect();
    if let Some(volley) = attacks[0].volley {
        return charging_afterwards(&results, volley.cost);
    }
    let are_bundled = attacks.iter().any(Attack::is_bundled);
    let all: Vec<Series> = attacks.into_iter().map(|attack| attack.series).collect();
    let is_stacked = all[0].set.terms.len() > 1;
    let (label, span) = if is_stacked {
        (
            all[0].set.policy.label(),
            "each limit's window, with all the limits in force".into(),
        )
    } else {
        (
            results[0].quota.to_string(),
            format!("any {}", approximate(results[0].quota.window)),
        )
    };
    let mut report = Report {
        title: format!("The worst case at {label}"),
        ..Report::default()
    };
    report.intro.push(Block::Paragraph(format!(
        "The most that one client can be served in {span}."
    )));
    report
        .tables
        .push(Block::Table(table(&results, is_stacked)));
    report.findings = if is_stacked {
        findings_together(&results)
    } else {
        findings_alone(&results)
    };
    if are_bundled {
        report.warnings.push("the attack is so large that it was sent as fewer requests with larger costs; the totals are the same".into());
    }
    report.settings.push(("policy".into(), label));
    report.set_result(&AttackResult { results: &results });
    report
        .sheets
        .push(Sheet::of_objects("summary.csv", &results));
    report
        .charts
        .push(bars(&report.title, &results, is_stacked));
    if !is_stacked {
        let compared = Comparison {
            all: &all,
            weighted: are_bundled,
        };
        let timelines = Timelines {
            compared,
            clock: Clock::Relative,
            has_many_keys: false,
            window: None,
        };
        report.charts.extend(timelines.load());
    }
    report
}

fn charging_afterwards<'a>(results: &[Achieved], cost: u64) -> Report<'a> {
    let quota = results[0].quota;
    let mut report = Report {
        title: format!("The worst case of charging afterwards at {quota}"),
        ..Report::default()
    };
    report.intro.push(Block::Paragraph(format!(
        "The most that one client can be served in any {}, if a request costs up to {}.",
        approximate(quota.window),
        count(cost)
    )));
    let in_flight =
        |result: &Achieved| format!("{} in flight", count(result.in_flight.unwrap_or(0)));
    let mut table = Table::new(
        1,
        ["algorithm", "achieved", "times\nthe limit", "proven\nbound"],
    );
    for result in results {
        table.group(&format!("With {}", in_flight(result)));
        let Achieved {
            algorithm,
            peak_window,
            bound,
            ..
        } = *result;
        table.push([
            algorithm.to_string(),
            count(peak_window),
            times(peak_window, quota.limit),
            count(bound),
        ]);
    }
    report.tables.push(Block::Table(table));
    report.findings.push(format!(
        "Each request in flight adds up to {} that the limit has not seen, and twice that across a \
         window's edge. A limit on requests in flight or a reservation is what bounds it.",
        count(cost)
    ));
    report
        .settings
        .push(("policy".into(), format!("{quota}, reserve 0")));
    report.set_result(&AttackResult { results });
    report
        .sheets
        .push(Sheet::of_objects("summary.csv", results));
    let row = |result: &Achieved| {
        (
            format!("{}: {}", in_flight(result), result.algorithm),
            colour_of(result.algorithm),
        )
    };
    let ratios = results
        .iter()
        .map(|result| Some(result.peak_window as f64 / quota.limit as f64));
    let achieved = Bars::new("achieved", Unit::Times, "times the limit", ratios).against(1.0);
    let caption = "The most served in one window by an attacker who knows the algorithm. The dashed line is the limit.";
    let chart = Chart::new("attack", &report.title, caption);
    report.charts.push(bar_chart(
        chart,
        &Vec::from_iter(results.iter().map(row)),
        vec![achieved],
    ));
    report
}

fn table(results: &[Achieved], is_stacked: bool) -> Table {
    let more: &[&str] = if is_stacked {
        &["this limit\nalone"]
    } else {
        &["formula", "first to last\nrequest"]
    };
    let mut table = Table::new(
        1,
        [
            &["algorithm", "achieved", "times\nthe limit", "proven\nbound"],
            more,
        ]
        .concat(),
    );
    for result in results {
        let mut cells = vec![
            result.algorithm.to_string(),
            count(result.peak_window),
            times(result.peak_window, result.quota.limit),
            count(result.bound),
        ];
        if is_stacked {
            table.group(&format!(
                "In any {}, against {}",
                approximate(result.quota.window),
                result.rule
            ));
            cells.push(count(result.bound_alone));
        } else {
            cells.push(result.target.algorithm.info().bound_formula.into());
            cells.push(approximate(result.took_us.unwrap_or_default()));
        }
        table.push(cells);
    }
    table
}

fn bars(title: &str, results: &[Achieved], is_stacked: bool) -> Chart {
    let row = |result: &Achieved| {
        let rule = if is_stacked {
            format!("{}: ", shortened(&result.rule, 24))
        } else {
            String::new()
        };
        (
            format!("{rule}{}", result.algorithm),
            colour_of(result.algorithm),
        )
    };
    let rows: Vec<_> = results.iter().map(row).collect();
    let in_limits = |title, amount: fn(&Achieved) -> u64| {
        let ratio = |result: &Achieved| Some(amount(result) as f64 / result.quota.limit as f64);
        Bars::new(
            title,
            Unit::Times,
            "times the limit",
            results.iter().map(ratio),
        )
        .against(1.0)
    };
    let caption = "The most served in a limit's own window by an attacker who knows the algorithm. The dashed line is that limit.";
    let chart = Chart::new("attack", title, caption);
    let achieved = in_limits("achieved", |result| result.peak_window);
    if is_stacked {
        let alone = in_limits("against that limit alone", |result| result.bound_alone);
        return bar_chart(chart, &rows, vec![achieved, alone]).on_one_scale();
    }
    let took = results
        .iter()
        .map(|result| result.took_us.unwrap_or_default().0);
    let took = Bars::of_counts(
        "how long it took",
        Unit::Micros,
        "first to last request",
        took,
    );
    bar_chart(chart, &rows, vec![achieved, took])
}

fn findings_alone(results: &[Achieved]) -> Vec<String> {
    let is_over = |result: &Achieved| result.peak_window > result.quota.limit;
    let is_a_leak = |result: &Achieved| is_over(result) && !result.target.algorithm.has_burst();
    let is_sudden =
        |result: &Achieved| 10 * result.took_us.unwrap_or_default() < result.quota.window;
    let sentence = |holds: &dyn Fn(&Achieved) -> bool, claim: &str| {
        let names = listed(
            results
                .iter()
                .filter(|result| holds(result))
                .map(|result| result.target.algorithm.name()),
        );
        (!names.is_empty()).then(|| format!("{names}: {claim}."))
    };
    let sentences = [
        sentence(
            &|result| is_a_leak(result) && is_sudden(result),
            "the whole excess lands at once, across a window's edge",
        ),
        sentence(
            &|result| is_a_leak(result) && !is_sudden(result),
            "the excess takes most of a window",
        ),
        sentence(
            &|result| is_over(result) && !is_a_leak(result),
            "the excess is the intended burst, and then the refill",
        ),
        sentence(&|result| !is_over(result), "nothing gets past the limit"),
        sentence(
            &|result| result.peak_window < result.bound,
            "the bound is out of reach here, since requests come on whole microseconds",
        ),
    ];
    sentences.into_iter().flatten().collect()
}

fn findings_together(results: &[Achieved]) -> Vec<String> {
    let mut findings = Vec::new();
    if results
        .iter()
        .any(|result| result.peak_window < result.bound)
    {
        findings.push(
            "Where the attack falls short of the bound, the true worst case lies between the two."
                .into(),
        );
    }
    if results
        .iter()
        .any(|result| result.peak_window > result.bound_alone)
    {
        findings.push(
            "A limit can be passed by more than it would be alone: another limit's queue holds \
             requests back, and they are then served together."
                .into(),
        );
    }
    findings
}
