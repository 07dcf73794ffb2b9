//! `ratesim tune`.

use serde_json::json;

use super::answer::{conditions, refusals, small_table};
use super::results::{Object, each_rule, most_throttled, object, rule_fields, throttled_sheet};
use super::tune_charts::{curves_chart, frontier_chart, limits_chart};
use super::{about, json_key, short_key, tables, traffic_line};
use crate::algorithm::Algorithm;
use crate::backend::Backend;
use crate::figures::Figure;
use crate::model::text::{bytes, count, listed, percent, plural, printable, quoted, shell_word};
use crate::model::time::MINUTE;
use crate::model::time::{DAY, HOUR, approximate, utc};
use crate::model::{Clock, Policy, Result, Span};
use crate::report::Report;
use crate::report::document::{Block, Table};
use crate::report::sheet::Sheet;
use crate::rules::{Rule, Rulebook};
use crate::run::Loaded;
use crate::scenario::Scenario;
use crate::study::Given;
use crate::study::tune::{Drivers, Edge, Period, Question, TunedLimit, Tuning};
use crate::trace::read::Reading;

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
    let mut target = format!(
        "Target: {}, with a window of {}.",
        question.target,
        Span(question.window())
    );
    let book = &question.setup.book;
    if !book.is_unnamed() {
        let lead = book.lead();
        target += &format!(
            " The rule {} moves from {}, and the target counts every rule's refusals.",
            quoted(&lead.name),
            lead.policy
        );
        let mut others = book.rules().iter().filter(|rule| rule.name != lead.name);
        if others.any(|rule| rule.algorithm.is_none()) {
            target += " The other rules that name no algorithm follow this one's.";
        }
        report.set("rule", &lead.name);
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
    report
        .settings
        .push(("target".into(), question.target.to_string()));
    report.intro.push(Block::Paragraph(format!(
        "{} {target}",
        traffic_line(loaded)
    )));
    if let (Some(drivers), Some(recommended)) = (&tuning.drivers, tuning.recommendation.rule) {
        lead_with_drivers(&mut report, question, tuning, drivers, recommended);
    }
    report.tables.push(Block::Table(answers(tuning)));
    if !tuning.answers.is_empty() {
        report.tables.push(Block::Note(format!(
            "Each {} is the lowest found that meets the target. The next one down does not.",
            question.given.sought_name()
        )));

        report
            .tables
            .push(Block::Table(margins(question, tuning, clock)));
    }
    if !tuning.spread.is_empty() {
        let tick = approximate(loaded.workload.facts.tick);
        report.tables.push(Block::Heading(format!(
            "The timestamps are multiples of {tick}. With each tick's requests spread over it:"
        )));
        report
            .tables
            .push(Block::Table(edges(&tuning.spread, tuning)));
    }
    if !tuning.frontier.is_empty() {
        report.tables.extend([
            Block::Heading("The rate that each burst needs".into()),
            Block::Table(edges(&tuning.frontier, tuning)),
        ]);
    }
    conclude(&mut report, question, tuning, &loaded.reading, export);
    let all: Vec<_> = tuning.answers.iter().map(|answer| &answer.series).collect();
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

    let results: Vec<Object> = tuning.answers.iter().map(answer_fields).collect();
    let list = |edges: &[Edge]| edges.iter().map(edge_fields).collect::<Vec<_>>();
    report.set("results", &results);
    report.set("drivers", tuning.drivers.as_ref().map(driver_fields));
    report.set("unmet", &tuning.unmet);
    report.set("spread_results", list(&tuning.spread));
    report.set("frontier", list(&tuning.frontier));
    report
        .sheets
        .push(Sheet::of_objects("summary.csv", results));
    report.sheets.push(throttled_sheet(
        tuning.answers.iter().map(|answer| &answer.series).collect(),
        clock,
    ));
    report.sheets.extend(
        (!tuning.frontier.is_empty())
            .then(|| Sheet::of_objects("frontier.csv", list(&tuning.frontier))),
    );
    report.charts = [
        frontier_chart(question, tuning),
        limits_chart(question, tuning),
        curves_chart(question, tuning),
    ]
    .into_iter()
    .flatten()
    .collect();
    report
}

/// The setting to use, with all that it holds for.
fn advice(question: &Question, Rule { algorithm, policy }: Rule, reading: &Reading) -> String {
    let setup = &question.setup;
    let mut advice = if question.given.seeks_burst() {
        format!(
            "{algorithm} with a burst of {} at {}",
            count(policy.burst),
            policy.rate()
        )
    } else {
        format!("{algorithm} at {policy}")
    };
    if !setup.book.is_unnamed() {
        advice += &format!(" for the rule {}", quoted(&setup.book.lead().name));
    }
    advice += &conditions(setup.scope().mixes_clients(), setup.fleet.as_ref(), reading);
    match &question.excluded[..] {
        [] => {}
        few @ ([_] | [_, _] | [_, _, _]) => {
            advice += &format!(
                ", leaving out {}",
                listed(few.iter().map(|key| short_key(key)))
            )
        }
        many => advice += &format!(", leaving out {}", plural(many.len() as u64, "client")),
    }
    advice
}

fn names(drivers: &Drivers) -> String {
    listed(drivers.keys.iter().map(|key| short_key(key)))
}

fn lead_with_drivers(
    report: &mut Report,
    question: &Question,
    tuning: &Tuning,
    drivers: &Drivers,
    recommended: Rule,
) {
    let (drive, them) = if drivers.keys.len() == 1 {
        ("drives", "it")
    } else {
        ("drive", "them")
    };
    let clients = plural(drivers.keys.len() as u64, "client");
    let exclusions = drivers
        .keys
        .iter()
        .map(|key| format!("--exclude {}", shell_word(printable(key))));
    let story = format!(
        "{} sent {} of the requests. With {them}, {} needs a {} of {}; everyone else needs only \
         {}. To leave {them} out of every figure, give {}.",
        names(drivers),
        percent(drivers.requests, tuning.requests),
        recommended.algorithm,
        question.given.sought_name(),
        sought(question, &recommended.policy),
        sought(question, &drivers.rule.policy),
        exclusions.collect::<Vec<_>>().join(" ")
    );
    let name = question.given.sought_name();
    let headers = [
        "algorithm".into(),
        format!("{name}\nwith {them}"),
        format!("{name}\nwithout {them}"),
        "others' share\nrejected".into(),
    ];
    let mut table = Table::new(1, headers);
    for edge in &drivers.edges {
        let answer = tuning
            .answers
            .iter()
            .find(|answer| answer.series.rule().algorithm == edge.shape.algorithm);
        let [with, without] = [
            answer.map(|answer| answer.series.policy()),
            edge.rule().map(|rule| rule.policy),
        ]
        .map(|policy| policy.map_or("none".into(), |policy| sought(question, &policy)));
        let share = edge.found.map_or("-".into(), |(_, harm)| {
            percent(harm.rejected, drivers.other_requests)
        });
        table.push([edge.shape.algorithm.to_string(), with, without, share]);
    }
    report.intro.extend([
        Block::Heading(format!("{clients} {drive} the answer")),
        Block::Paragraph(story),
        Block::Table(table),
    ]);
    report
        .tables
        .push(Block::Heading(format!("With {them} in the traffic")));
}

fn driver_fields(drivers: &Drivers) -> Object {
    object(json!({
        "keys": drivers.keys.iter().map(|key| json_key(key)).collect::<Vec<_>>(),
        "requests": drivers.requests,
        "results": drivers.edges.iter().map(edge_fields).collect::<Vec<_>>(),
        "recommendation": rule_fields(drivers.rule),
    }))
}

fn answers(tuning: &Tuning) -> Table {
    let headers = [
        "algorithm",
        "limit",
        "burst",
        "rejected",
        "share",
        "keys\nthrottled",
        "worst\nwindow",
        "proven\nworst",
        "longest\nwait",
        "state\nmodel",
    ];
    let mut table = Table::new(1, headers);
    for TunedLimit { series, harm, .. } in &tuning.answers {
        let algorithm = series.rule().algorithm;
        let policy = series.policy();
        table.push([
            algorithm.to_string(),
            policy.rate().to_string(),
            if algorithm.has_burst() {
                count(policy.burst)
            } else {
                "-".into()
            },
            count(harm.rejected),
            percent(harm.rejected, tuning.requests),
            count(harm.keys),
            count(series.audit.worst.peak),
            series.bound().map_or("-".into(), count),
            tables::longest_wait(series),
            bytes(series.figure(Figure::MemoryBytes)),
        ]);
    }
    tuning
        .unmet
        .iter()
        .for_each(|algorithm| table.push([algorithm.to_string(), "none".into()]));
    table
}

fn edges(edges: &[Edge], tuning: &Tuning) -> Table {
    let mut table = Table::new(
        1,
        [
            "algorithm",
            "burst",
            "limit",
            "rejected",
            "share",
            "keys\nthrottled",
        ],
    );
    for Edge { shape, found } in edges {
        let burst = shape
            .given
            .burst()
            .or(found.map(|(policy, _)| policy.burst))
            .filter(|_| shape.algorithm.has_burst());
        let figures = found.map_or(vec!["none".into()], |(policy, harm)| {
            vec![
                policy.rate().to_string(),
                count(harm.rejected),
                percent(harm.rejected, tuning.requests),
                count(harm.keys),
            ]
        });
        table.push(
            [shape.algorithm.to_string(), burst.map_or("-".into(), count)]
                .into_iter()
                .chain(figures),
        );
    }
    table
}

/// Formats whichever of the policy's burst and rate the search was looking for.
fn sought(question: &Question, policy: &Policy) -> String {
    if question.given.seeks_burst() {
        count(policy.burst)
    } else {
        policy.rate().to_string()
    }
}

fn margins(question: &Question, tuning: &Tuning, clock: Clock) -> Table {
    let length = tuning
        .answers
        .iter()
        .find_map(|answer| Some(answer.worst_period.as_ref()?.length));
    let (name, format) = match length {
        Some(DAY) => ("day", "%Y-%m-%d"),
        Some(HOUR) => ("hour", "%Y-%m-%d %H:%M UTC"),
        _ => ("minute", "%Y-%m-%d %H:%M UTC"),
    };
    let worst = format!("worst {name}");
    let roomy = format!(
        "{} with\n{} headroom",
        question.given.sought_name(),
        question.headroom
    );
    let mut table = Table::new(
        2,
        [
            "algorithm",
            &worst,
            "rejected\nin it",
            "share\nof it",
            &roomy,
            "share\nrejected",
        ],
    );
    for TunedLimit {
        series,
        worst_period,
        with_headroom: (policy, harm),
        ..
    } in &tuning.answers
    {
        let period = worst_period.as_ref().map_or(
            ["-", "0", "-"].map(String::from),
            |&Period {
                 start,
                 offered,
                 rejected,
                 ..
             }| {
                let when = if clock == Clock::Dated {
                    utc(start, format)
                } else {
                    format!("from {}", clock.show(start))
                };
                [when, count(rejected), percent(rejected, offered)]
            },
        );
        let roomy = [
            sought(question, policy),
            percent(harm.rejected, tuning.requests),
        ];
        table.push(
            [series.rule().algorithm.to_string()]
                .into_iter()
                .chain(period)
                .chain(roomy),
        );
    }
    table
}

/// The command that exports the rule for the same key and filter. `None` if nothing can be exported
/// for this fleet.
fn export_command(
    question: &Question,
    Rule { algorithm, policy }: Rule,
    traffic: &[String],
) -> Option<String> {
    let platform = question.platform.name;
    let mut command = format!(
        "ratesim export --for {platform} --algorithm {algorithm} --limit {}",
        policy.rate()
    );
    if algorithm.has_burst() {
        command += &format!(" --burst {}", policy.burst);
    }
    if algorithm == Algorithm::SubWindow {
        command += &format!(" --sub-windows {}", policy.sub_windows);
    }
    if question.setup.scope().mixes_clients() {
        command += &format!(" --scope {}", question.setup.scope());
    }
    if let Some(fleet) = &question.setup.fleet {
        command += &format!(
            " --gateways {} --store {} --routing {}",
            fleet.gateway_count(),
            fleet.store,
            fleet.routing
        );
    }
    Some(
        [command]
            .into_iter()
            .chain(traffic.iter().map(shell_word))
            .collect::<Vec<_>>()
            .join(" "),
    )
}

/// The lines to put into the tuned rule.
fn as_settings(book: &Rulebook, Rule { algorithm, policy }: Rule) -> String {
    let name = &book.lead().name;
    if book.routing().is_some() {
        let a_minute = policy.rate().count_in(MINUTE);
        let burst = (policy.burst > 1).then(|| format!(", and at most burst={}", policy.burst - 1));
        return format!(
            "# For the zone {}: rate={a_minute}r/m{}",
            quoted(name),
            burst.unwrap_or_default()
        );
    }
    let mut lines = format!(
        "# In the rule {}:\nlimit = \"{}\"\nalgorithm = \"{algorithm}\"",
        quoted(name),
        policy.rate()
    );
    if algorithm.has_burst() {
        lines += &format!("\nburst = {}", policy.burst);
    }
    lines
}

fn conclude(
    report: &mut Report,
    question: &Question,
    tuning: &Tuning,
    reading: &Reading,
    export: Result<Vec<String>>,
) {
    let chosen = tuning.recommendation.rule;
    let reasons = &tuning.recommendation.reasons;
    report.conclusion.push(Block::Heading(match chosen {
        Some(rule) => {
            let without = tuning
                .drivers
                .as_ref()
                .map(|drivers| format!(", or {} without {}", drivers.rule.policy, names(drivers)));
            format!(
                "Recommendation: {}{}",
                advice(question, rule, reading),
                without.unwrap_or_default()
            )
        }
        None => "No setting meets all that was asked".into(),
    }));
    report.conclusion.push(Block::Bullets(reasons.clone()));
    report
        .conclusion
        .extend(chosen.and_then(|rule| match export {
            _ if !question.setup.book.is_unnamed() => {
                Some(Block::Code(as_settings(&question.setup.book, rule)))
            }
            Ok(traffic) => export_command(question, rule, &traffic).map(Block::Code),
            Err(obstacle) => Some(Block::Paragraph(format!(
                "`ratesim export` cannot write this as it is: {obstacle}."
            ))),
        }));
    let mut fields = chosen.map_or_else(|| object(json!({ "algorithm": null })), rule_fields);
    fields.insert("reasons".into(), json!(reasons));
    report.set("recommendation", fields);
}

fn answer_fields(
    TunedLimit {
        series,
        harm,
        excluded_rejected,
        worst_period,
        with_headroom,
    }: &TunedLimit,
) -> Object {
    let mut fields = rule_fields(series.rule());
    let period = worst_period.as_ref().map(|Period { start, length, offered, rejected }| {
        json!({ "start_us": start, "length_us": length, "offered": offered, "rejected": rejected })
    });
    fields.extend(object(json!({
        "rejected": harm.rejected,
        "keys_throttled": harm.keys,
        "excluded_rejected": excluded_rejected,
        "peak_window": series.audit.worst.peak,
        "bound": series.bound(),
        "max_delay_us": series.audit.max_delay,
        "memory_bytes": series.figure(Figure::MemoryBytes),
        "headroom_limit": with_headroom.0.limit,
        "headroom_burst": with_headroom.0.burst,
        "headroom_rejected": with_headroom.1.rejected,
        "worst_period": period,
        "most_throttled": most_throttled(series.audit.throttled.top(), true), })));
    if !series.set.book.is_unnamed() {
        fields.insert("rules".into(), json!(each_rule(series, Backend::MEMORY)));
    }
    fields
}

fn edge_fields(Edge { shape, found }: &Edge) -> Object {
    let (policy, harm): (Option<Policy>, _) = found.unzip();
    object(json!({
        "algorithm": shape.algorithm,
        "limit": policy.map(|policy| policy.limit),
        "burst": policy.map(|policy| policy.burst).or(shape.given.burst()),
        "rejected": harm.map(|harm| harm.rejected),
        "keys_throttled": harm.map(|harm| harm.keys),
    }))
}
