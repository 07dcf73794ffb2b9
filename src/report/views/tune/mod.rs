//! `ratesim tune`.

mod advice;
mod charts;
mod each;
mod result;

use self::advice::{advice, conclusion, lead_with_drivers};
use self::charts::{curves_chart, frontier_chart, limits_chart};
pub use self::each::tune_each;
use self::result::{EdgeResult, LimitResult, TuneResult};
use super::answer::{refusals, small_table};
use super::classes::add_classes;
use super::doubts::add_doubts;
use super::results::throttled_sheet;
use super::tables::longest_wait;
use super::{about, traffic_line};
use crate::algorithm::Algorithm;
use crate::model::text::{bytes, count, percent, plural, quoted};
use crate::model::time::{DAY, HOUR, approximate, utc};
use crate::model::{Clock, Quota, Rate, Result, Span};
use crate::report::Report;
use crate::report::document::{Block, Table};
use crate::report::sheet::Sheet;
use crate::run::Loaded;
use crate::scenario::Scenario;
use crate::study::Given;
use crate::study::tune::{Question, Tuning};

/// Builds the report. `export` holds the arguments that chose the traffic, for the suggested export
/// command to repeat, or else the reason why the recommendation cannot be exported as it is.
pub fn tune<'a>(
    scenario: &Scenario,
    loaded: &Loaded,
    question: &Question,
    tuning: &'a Tuning,
    export: Result<Vec<String>>,
) -> Report<'a> {
    let mut report = about(scenario, loaded);
    let clock = loaded.workload.facts.clock();
    report.title = format!("Limits for {}", scenario.title);
    let result = TuneResult::of(question, tuning);
    report
        .settings
        .push(("target".into(), question.target.to_string()));
    let intro = format!(
        "{} {}",
        traffic_line(loaded),
        describe_target(question, tuning)
    );
    report.intro.push(Block::Paragraph(intro));
    if let (Some(drivers), Some(recommended)) = (&tuning.drivers, tuning.recommendation.rule) {
        lead_with_drivers(&mut report, question, tuning, drivers, recommended);
    }
    let tables = &mut report.tables;
    tables.push(limits(&result, tuning.requests));
    if !result.results.is_empty() {
        tables.push(Block::Note(format!(
            "Each {} is the lowest found that meets the target. The next one down does not.",
            question.given.sought_name()
        )));
        tables.push(margins(question, &result.results, tuning.requests, clock));
    }
    if let Some((unseen, rule)) = tuning.unseen.as_ref().zip(tuning.recommendation.rule) {
        let facts = &loaded.workload.facts;
        tables.push(Block::Paragraph(format!(
            "On the first {} alone, {} would need a {} of {}. That rejects {} of the {} that follow.",
            approximate(unseen.from - facts.start),
            rule.algorithm,
            question.given.sought_name(),
            sought(question, &unseen.quota),
            percent(unseen.rejected, unseen.requests),
            plural(unseen.requests, "request")
        )));
    }
    if !result.likeliest_results.is_empty() {
        let heading =
            "Those meet the target under every reading of the inputs. Under the likeliest alone:";
        tables.push(Block::Heading(heading.into()));
        tables.push(edges(question, &result.likeliest_results, tuning.requests));
    }
    if !result.spread_results.is_empty() {
        let tick = approximate(loaded.workload.facts.tick);
        tables.push(Block::Heading(format!(
            "The timestamps are multiples of {tick}. With each tick's requests spread over it:"
        )));
        tables.push(edges(question, &result.spread_results, tuning.requests));
    }
    if !result.frontier.is_empty() {
        tables.push(Block::Heading("The rate that each burst needs".into()));
        tables.push(edges(question, &result.frontier, tuning.requests));
        report
            .sheets
            .push(Sheet::of_objects("frontier.csv", &result.frontier));
    }
    report.conclusion = conclusion(question, tuning, &loaded.reading, export);
    let all: Vec<_> = tuning.answers.iter().map(|answer| &answer.series).collect();
    add_doubts(&mut report, &tuning.doubts);
    add_classes(
        &mut report,
        &all,
        &question.setup.classes,
        loaded.workload.facts.weighted,
    );
    let recommended = all
        .iter()
        .find(|series| Some(series.rule()) == tuning.recommendation.rule);
    if let Some(series) = recommended {
        let sentence = format!(
            "For {}, use {}. It {}",
            question.target,
            advice(question, series.rule(), &loaded.reading),
            refusals(series, tuning.keys)
        );
        report.answer.sentences.push(Block::Paragraph(sentence));
        report.answer.table = Some(small_table(&all, tuning.keys, Some(question.given)));
    }

    report.sheets.extend([
        Sheet::of_objects("summary.csv", &result.results),
        throttled_sheet(all, clock),
    ]);
    report.charts.extend(frontier_chart(question, tuning));
    report.charts.extend(limits_chart(question, tuning));
    report.charts.extend(curves_chart(question, tuning));
    report.set_result(&result);
    report
}

fn describe_target(question: &Question, tuning: &Tuning) -> String {
    let mut target = format!(
        "Target: {}, with a window of {}.",
        question.target,
        Span(question.window())
    );
    let policy = &question.setup.policy;
    if let Some(name) = policy.name_of_lead() {
        let lead = policy.lead();
        target += &format!(
            " The rule {} moves from {}, and the target counts every rule's refusals.",
            quoted(name),
            lead.quota
        );
        let mut others = policy.rules().iter().filter(|rule| rule.name != lead.name);
        if others.any(|rule| rule.algorithm.is_none()) {
            target += " The other rules that name no algorithm follow this one's.";
        }
    }
    if question.setup.classes.has_conditions() {
        let requests = plural(tuning.requests, "request");
        target +=
            &format!(" It counts only the {requests} to spare, and so do the limits' tables.");
    }
    if !question.excluded.is_empty() {
        target += &format!(
            " It leaves out {}, and so do the counts below.",
            plural(question.excluded.len() as u64, "key")
        );
    }
    if question.setup.scope().mixes_clients() {
        target += " The limit is on all keys together.";
    }
    if let Some(fleet) = &question.setup.fleet {
        let whose = if fleet.store.applies_whole_limit_alone() {
            "Each gateway applies the limit alone"
        } else {
            "The limit is for all the gateways together"
        };
        target += &format!(" {whose}: {}.", fleet.summary());
    }
    if let Given::Limit(limit) = question.given {
        target += &format!(" The rate is held at {limit}/{}.", Span(question.window()));
    } else if tuning.step > 1 {
        target += &format!(
            " Limits go in steps of {}, which {} can express exactly.",
            count(tuning.step),
            question.platform.product()
        );
    }
    target
}

fn burst_cell(algorithm: Algorithm, burst: Option<u64>) -> String {
    burst
        .filter(|_| algorithm.has_burst())
        .map_or("-".into(), count)
}

fn limits(result: &TuneResult, requests: u64) -> Block {
    let mut table = Table::of(&result.results)
        .text("algorithm", |row| row.algorithm)
        .figure("limit", |row| row.quota.rate().to_string())
        .figure("burst", |row| {
            burst_cell(row.algorithm, Some(row.quota.burst))
        })
        .figure("rejected", |row| row.tuned.rejected().to_string())
        .figure("share", |row| percent(row.tuned.harm.rejected, requests))
        .figure("keys\nthrottled", |row| {
            row.tuned.keys_throttled().to_string()
        })
        .count("worst\nwindow", |row| row.peak_window)
        .figure("proven\nworst", |row| row.bound.map_or("-".into(), count))
        .figure("longest\nwait", |row| longest_wait(&row.tuned.series))
        .figure("state\nmodel", |row| bytes(row.memory_bytes))
        .finish();
    for algorithm in result.unmet {
        table.push([algorithm.to_string(), "none".into()]);
    }
    Block::Table(table)
}

fn edges(question: &Question, edges: &[EdgeResult], requests: u64) -> Block {
    let per = question.window();
    let rate = |amount| Rate { amount, per }.to_string();
    let share = |rejected| percent(rejected, requests);
    let table = Table::of(edges)
        .text("algorithm", |row| row.algorithm)
        .figure("burst", |row| burst_cell(row.algorithm, row.burst))
        .figure("limit", |row| row.limit.map_or("none".into(), rate))
        .figure("rejected", |row| row.rejected.map_or("".into(), count))
        .figure("share", |row| row.rejected.map_or("".into(), share))
        .figure("keys\nthrottled", |row| {
            row.keys_throttled.map_or("".into(), count)
        });
    Block::Table(table.finish())
}

/// Formats whichever of the policy's burst and rate the search was looking for.
fn sought(question: &Question, quota: &Quota) -> String {
    if question.given.seeks_burst() {
        count(quota.burst)
    } else {
        quota.rate().to_string()
    }
}

/// Shows each limit's worst period, and what the limit would reject with headroom.
fn margins(question: &Question, limits: &[LimitResult], requests: u64, clock: Clock) -> Block {
    let (name, format) = match limits.iter().find_map(|row| Some(row.worst_period?.length)) {
        Some(DAY) => ("day", "%Y-%m-%d"),
        Some(HOUR) => ("hour", "%Y-%m-%d %H:%M UTC"),
        _ => ("minute", "%Y-%m-%d %H:%M UTC"),
    };
    let roomy = format!(
        "{} with\n{} headroom",
        question.given.sought_name(),
        question.headroom
    );
    let table = Table::of(limits)
        .text("algorithm", |row| row.algorithm)
        .text(&format!("worst {name}"), |row| match row.worst_period {
            None => "-".into(),
            Some(period) if clock == Clock::Dated => utc(period.start, format),
            Some(period) => format!("from {}", clock.show(period.start)),
        })
        .count("rejected\nin it", |row| {
            row.worst_period.map_or(0, |period| period.rejected)
        })
        .figure("share\nof it", |row| match row.worst_period {
            None => "-".into(),
            Some(period) => percent(period.rejected, period.offered),
        })
        .figure(&roomy, |row| sought(question, &row.tuned.with_headroom.0))
        .figure("share\nrejected", |row| {
            percent(row.headroom_rejected, requests)
        });
    Block::Table(table.finish())
}
