//! What each rule of a policy saw and refused, and the total rate before and after.

use serde::Serialize;

use super::results::{Figures, RateLimit, RuleResult};
use super::tables::SeriesColumn;
use super::times;
use crate::algorithm::Algorithm;
use crate::backend::Backend;
use crate::figures::RuleFigure;
use crate::model::Clock;
use crate::model::text::{count, plural, short_name, shortened, significant};
use crate::model::time::{SECOND, approximate};
use crate::report::document::{Block, Table};
use crate::report::plots::Comparison;
use crate::report::sheet::Sheet;
use crate::run::{Flow, Run, Series};
use crate::trace::Facts;

const MOST_ROWS: usize = 20;

fn figure(series: &Series, rule: usize, figure: RuleFigure) -> String {
    // A global rule has one key, so what matters is how many clients it refused.
    if figure == RuleFigure::KeysThrottled
        && series.set.policy.rules()[rule].scope().mixes_clients()
    {
        return count(series.rules[rule].refused.count());
    }
    if figure == RuleFigure::Rejected {
        return series.rejected_by(rule).to_string();
    }
    series
        .rule_figure(Backend::MEMORY, rule, figure)
        .map_or("-".into(), count)
}

fn name_and_limit(series: &Series, rule: usize) -> [String; 2] {
    let rule = &series.set.policy.rules()[rule];
    [shortened(&rule.name, 20), rule.limit()]
}

fn worst_window(series: &Series, rule: usize) -> String {
    let peak = series.rule_figure(Backend::MEMORY, rule, RuleFigure::PeakWindow);
    peak.map_or("-".into(), |peak| {
        times(peak, series.set.terms[rule].quota.limit)
    })
}

/// Names the key that the rule refused most in any of the series.
fn most_refused(group: &[Series], rule: usize) -> String {
    let tops = group
        .iter()
        .rev()
        .filter_map(|series| series.rules[rule].refused.top().first());
    let top = tops.max_by_key(|key| key.rejected);
    top.map_or("-".into(), |top| short_name(&top.key, 20))
}

/// Adds a row for each rule. A policy that is all of one algorithm has room for every figure.
fn add_figures(table: &mut Table, series: &Series) {
    for rule in series.busiest_rules(MOST_ROWS) {
        let counts = [
            RuleFigure::Applied,
            RuleFigure::Rejected,
            RuleFigure::RefusedAlone,
            RuleFigure::KeysThrottled,
        ]
        .map(|name| figure(series, rule, name));
        let mut cells = name_and_limit(series, rule).to_vec();
        cells.push(most_refused(std::slice::from_ref(series), rule));
        cells.extend(counts);
        cells.extend([
            worst_window(series, rule),
            figure(series, rule, RuleFigure::Leaked),
        ]);
        table.push(cells);
    }
}

fn figures_table() -> Table {
    use RuleFigure::{Applied, KeysThrottled, Leaked, PeakWindow, RefusedAlone, Rejected};
    let headers = [
        "rule",
        "limit",
        "key most\nrefused",
        "applied",
        "rejected",
        "by it\nalone",
        "keys\nthrottled",
        "worst\nwindow",
        "leaked",
    ];
    let figures = [
        Applied,
        Rejected,
        RefusedAlone,
        KeysThrottled,
        PeakWindow,
        Leaked,
    ];
    Table {
        meanings: figures.map(RuleFigure::meaning).into(),
        ..Table::new(3, headers)
    }
}

/// With several algorithms, each has a column: first of refusals, and then of worst windows.
fn table_of_algorithms(group: &[Series], is_brief: bool) -> Table {
    let algorithms = group
        .iter()
        .map(|series| series.algorithm.to_string().replace('-', "-\n"));
    let headers = ["rule", "limit", "key most\nrefused", "applied"].map(String::from);
    let mut table = Table::new(3, headers.into_iter().chain(algorithms));
    let rules = group[0].busiest_rules(MOST_ROWS);
    for &rule in &rules {
        let mut cells = name_and_limit(&group[0], rule).to_vec();
        cells.extend([
            most_refused(group, rule),
            figure(&group[0], rule, RuleFigure::Applied),
        ]);
        cells.extend(
            group
                .iter()
                .map(|series| figure(series, rule, RuleFigure::Rejected)),
        );
        table.push(cells);
    }
    for &rule in rules.iter().filter(|_| !is_brief) {
        table.group("The worst window, in times the limit");
        let mut cells = name_and_limit(&group[0], rule).to_vec();
        cells.resize(4, String::new());
        cells.extend(group.iter().map(|series| worst_window(series, rule)));
        table.push(cells);
    }
    table
}

/// The tables by rule. Where policies are compared, they are kept short.
pub fn tables(compared: Comparison) -> Vec<Block> {
    let with_rules = || {
        compared
            .groups()
            .filter(|group| !group[0].set.policy.is_plain() && !group[0].set.policy.is_unnamed())
    };
    let mut blocks = Vec::new();
    let mut figures = figures_table();
    for group in with_rules() {
        let name = compared.group(&group[0].variant);
        if let [only] = group {
            if compared.has_groups() {
                figures.group(&name);
            }
            add_figures(&mut figures, only);
            continue;
        }
        let of_whom = if compared.has_groups() {
            format!(" of {name}")
        } else {
            String::new()
        };
        blocks.push(Block::Heading(format!(
            "Requests refused by each rule{of_whom}"
        )));
        blocks.push(Block::Table(table_of_algorithms(
            group,
            compared.has_groups(),
        )));
    }
    if !figures.rows.is_empty() {
        blocks.extend([Block::Heading("Each rule".into()), Block::Table(figures)]);
    }
    let most = with_rules()
        .map(|group| group[0].rules.len())
        .max()
        .unwrap_or(0);
    if most > MOST_ROWS {
        blocks.push(Block::Note(format!(
            "These are the {MOST_ROWS} that refused most, of {}.",
            plural(most as u64, "rule")
        )));
    }
    if blocks.is_empty() {
        return blocks;
    }
    blocks.push(Block::AboutFile(
        "Every rule's figures are in rules.csv, and whom it refused in refused-by-rule.csv.".into(),
    ));
    blocks
}

pub fn served(run: &Run, series: &Series, backend: Backend, facts: &Facts) -> Option<Flow> {
    Some(run.flow(series.audit_on(backend).served.as_ref()?, facts))
}

/// The main table's columns for the total rate served.
pub fn rate_columns<'a>(run: &'a Run, facts: &'a Facts) -> Vec<SeriesColumn<'a>> {
    let column = |heading, meaning, rate: fn(Flow) -> f64| {
        SeriesColumn::new(heading, meaning, move |series| {
            served(run, series, Backend::MEMORY, facts)
                .map_or("-".into(), |flow| significant(rate(flow)))
        })
    };
    vec![
        column(
            "served/s\nmean",
            "What was served in a second, of all keys together, on average.",
            |flow| flow.mean_per_second,
        ),
        column(
            "served/s\npeak",
            "What was served in a second, of all keys together, in the busiest stretch.",
            |flow| flow.peak_per_second,
        ),
    ]
}

/// Gives the rate before any limit, for comparison with the rates in the table.
pub fn offered_note(offered: Flow, compared: Comparison) -> Block {
    let stretch = match offered.peak_span_us {
        SECOND => "second".into(),
        span => approximate(span),
    };
    let what = if compared.weighted { "a cost of " } else { "" };
    Block::Note(format!(
        "Before any limit, the traffic was {what}{}/s on average, and {}/s in its busiest \
         {stretch}.",
        significant(offered.mean_per_second),
        significant(offered.peak_per_second)
    ))
}

/// A row of `rules.csv`, where `algorithm` is the series' and `rule_algorithm` is the rule's own.
#[derive(Serialize)]
struct RuleRow<'a> {
    algorithm: &'a str,
    variant: Option<&'a str>,
    policy: String,
    rule: &'a str,
    #[serde(flatten)]
    figures: Figures<RuleFigure>,
    rule_algorithm: Option<Algorithm>,
    #[serde(flatten)]
    rate: RateLimit,
    #[serde(skip_serializing_if = "Option::is_none")]
    concurrent: Option<u64>,
}

pub fn sheets(all: &[Series], clock: Clock) -> [Sheet<'_>; 2] {
    let rows = all.iter().flat_map(|series| {
        let rules = RuleResult::all(series, Backend::MEMORY);
        rules.into_iter().map(move |rule| RuleRow {
            algorithm: series.algorithm.name(),
            variant: series.variant.name.as_deref(),
            policy: series.set.policy.label(),
            rule: rule.name,
            figures: rule.figures,
            rule_algorithm: rule.terms.algorithm,
            rate: rule.terms.rate,
            concurrent: rule.terms.concurrent,
        })
    });
    let refused = Sheet::new("refused-by-rule.csv", move |rows| {
        rows.header(
            "algorithm,variant,policy,rule,key,offered,rejected,peak,first_refusal_us,\
             first_refusal",
        )?;
        for series in all {
            let variant = series.variant.name.as_deref().unwrap_or_default();
            let policy = series.set.policy.label();
            for (id, rule) in (0..).zip(&series.rules) {
                let has_a_window = !series.set.terms[usize::from(id)].is_concurrent();
                for key in rule.refused.iter() {
                    let key = key?;
                    rows.text(series.algorithm.name())
                        .text(variant)
                        .text(&policy)
                        .text(series.set.name_of(id));
                    rows.text(&key.key)
                        .number(key.offered)
                        .number(key.rejected)
                        .optional(has_a_window.then_some(key.peak));
                    rows.number(key.first_refusal.0)
                        .text(clock.show(key.first_refusal))
                        .end()?;
                }
            }
        }
        Ok(())
    });
    [Sheet::of_objects("rules.csv", rows), refused]
}
