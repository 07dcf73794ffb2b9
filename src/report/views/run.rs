//! `ratesim run`.

use serde_json::json;

use super::changes::add_changes;
use super::findings::findings;
use super::results::{in_full, object, throttled_sheet};
use super::rule_findings::rule_findings;
use super::{about, answer, by_rule, tables, traffic_line, upstream};
use crate::audit::Grid;
use crate::model::text::{count, listed, plural};
use crate::report::Report;
use crate::report::chart::Chart;
use crate::report::document::Block;
use crate::report::plots::Comparison;
use crate::report::plots::time::Timelines;
use crate::report::plots::upstream::upstream_chart;
use crate::report::sheet::Sheet;
use crate::run::{Loaded, OnStore, Recording, Run, Series};
use crate::scenario::{LeadChart, Scenario, Variant};
use crate::trace::Facts;

const PEAK_RATES: &str = "A peak is the count in the busiest 100 ms, times ten.";

/// Builds the report. `recording` is needed only for the chart of a very short trace.
pub fn run<'a>(
    scenario: &Scenario,
    loaded: &Loaded,
    run: &'a Run,
    recording: Option<Recording>,
) -> Report<'a> {
    let mut report = about(scenario, loaded);
    let facts = &loaded.workload.facts;
    let compared = Comparison {
        all: &run.series,
        weighted: facts.weighted,
    };
    report.warnings.extend(run.warnings.iter().cloned());
    for variant in &scenario.variants {
        report.settings.push((
            variant.name.clone().unwrap_or("policy".into()),
            setup(variant),
        ));
        let book = &variant.book;
        let exemptions = book
            .exempt()
            .iter()
            .map(|condition| ("exempt".into(), condition.text.clone()));
        let rules = book
            .rules()
            .iter()
            .map(|rule| (format!("rule {}", rule.name), rule.describe()));
        report
            .settings
            .extend(exemptions.chain(rules).filter(|_| !book.is_plain()));
    }
    report
        .settings
        .extend(run.server.clone().map(|server| ("server".into(), server)));
    report.intro.extend(
        scenario
            .lesson
            .iter()
            .map(|lesson| Block::Heading(lesson.question.clone())),
    );
    let first = &scenario.variants[0];
    let is_uniform = scenario
        .variants
        .iter()
        .all(|variant| setup(variant) == setup(first));
    let policy = match compared.all.iter().all(|series| {
        series.set.book.label() == first.book.label()
            && series.set.book.rules()[0].name == first.book.rules()[0].name
    }) {
        true if is_uniform => format!(" Policy: {}.", setup(first)),
        true => format!(" Policy: {}.", first.book.label()),
        false => String::new(),
    };
    report
        .intro
        .push(Block::Paragraph(traffic_line(loaded) + &policy));

    let has_rules = scenario.has_rules();
    let offered = run.flow(&run.offered, facts);
    let rates = if has_rules {
        by_rule::rate_columns(run, facts)
    } else {
        Vec::new()
    };
    report.tables.extend(tables::comparison(compared, rates));
    report
        .tables
        .extend(has_rules.then(|| by_rule::offered_note(offered, compared)));
    report.tables.extend(agreement(run));
    let protections = compared.protections(&run.unprotected);
    report.tables.extend(upstream::table(&protections));
    report.tables.extend(
        tables::fleet(compared)
            .into_iter()
            .chain(
                tables::retries(compared)
                    .into_iter()
                    .flat_map(|table| [table, Block::Note(PEAK_RATES.into())]),
            )
            .chain(tables::resharding(compared))
            .chain(tables::shards(compared)),
    );
    if has_rules {
        add_rules(&mut report, run, compared, facts);
    } else {
        report.findings = findings(compared, facts.clock());
    }
    report
        .findings
        .splice(..0, upstream::findings(&protections, facts.requests));
    upstream::set_unprotected(&mut report, &run.unprotected);
    add_changes(&mut report, &run.series, &run.changes);
    add_lesson(&mut report, scenario, run);
    let result = |series: &Series, backend| {
        let mut fields = in_full(series, backend);
        fields.insert(
            "served_rate".into(),
            json!(by_rule::served(run, series, backend, facts)),
        );
        fields
    };

    let results: Vec<_> = run
        .series
        .iter()
        .flat_map(|series| {
            series
                .backends()
                .map(move |backend| result(series, backend))
        })
        .collect();
    report.set("server", &run.server);
    report.set("offered_rate", offered);
    report.set("results", &results);
    report.set(
        "expectations",
        json!({ "checked": run.expectations_checked, "missed": run.expectations_missed }),
    );
    report
        .sheets
        .push(Sheet::of_objects("summary.csv", results));
    report
        .sheets
        .push(throttled_sheet(run.series.iter().collect(), facts.clock()));
    report.charts = charts(scenario, loaded, run, recording.as_ref());
    report
        .charts
        .splice(..0, upstream_chart(&protections, run.grid, facts.clock()));
    report.answer = answer::of_run(scenario, run, compared, loaded);
    report
}

fn add_rules<'a>(report: &mut Report<'a>, run: &'a Run, compared: Comparison, facts: &Facts) {
    report.has_tables_by_rule = true;
    report.tables.extend(by_rule::tables(compared));
    report
        .sheets
        .extend(by_rule::sheets(&run.series, facts.clock()));
    let mut findings: Vec<(String, Vec<String>)> = Vec::new();
    for (group, coverage) in compared.groups().zip(&run.coverage) {
        for sentence in coverage
            .iter()
            .flat_map(|coverage| rule_findings(group, coverage))
        {
            let policy = compared.group(&group[0].variant);
            match findings.iter_mut().find(|(known, _)| *known == sentence) {
                Some((_, policies)) => policies.push(policy),
                None => findings.push((sentence, vec![policy])),
            }
        }
    }
    let is_of_all = |policies: &[String]| policies.len() == run.coverage.len();
    let finding = |(sentence, policies): (String, Vec<String>)| {
        if is_of_all(&policies) {
            sentence
        } else {
            format!("{}: {sentence}", listed(policies))
        }
    };
    report.findings = findings.into_iter().map(finding).collect();
    let mut dry_runs = Vec::new();
    for (series, dry_run) in run.series.iter().zip(&run.dry_runs) {
        let Some(dry_run) = dry_run else { continue };
        let policy = series.set.book.label();
        report.findings.insert(
            dry_runs.len(),
            format!(
                "Of the {} under a dry run in {policy}, it would have refused {}, from {}, and \
                 delayed {}.",
                plural(dry_run.requests, "request"),
                count(dry_run.would_reject),
                plural(dry_run.would_throttle, "client"),
                count(dry_run.would_delay)
            ),
        );
        let mut fields = object(json!({ "policy": policy }));
        fields.extend(object(json!(dry_run)));
        dry_runs.push(fields);
    }
    report.set("dry_runs", dry_runs);
    report.set("findings", report.findings.clone());
}

/// Describes a variant's limiter, as in "100/60s for each key".
fn setup(variant: &Variant) -> String {
    let limit = match variant.book.is_plain() {
        true => format!("{} {}", variant.policy(), variant.scope().describe()),
        false => variant.book.label(),
    };
    let fleet = variant
        .fleet
        .as_ref()
        .map(|fleet| format!(", on {}", fleet.summary()));
    limit + &fleet.unwrap_or_default()
}

fn agreement(run: &Run) -> Option<Block> {
    let on_store = || run.series.iter().flat_map(|series| &series.on_store);
    let server = run.server.as_ref()?;
    let calls = plural(on_store().map(OnStore::calls).sum(), "decision");
    Some(Block::Note(
        match on_store().map(|store| store.mismatches.count).sum() {
            0 => format!("✓ Agreed with memory in every field of {calls}: {server}."),
            differing => format!(
                "✗ Differed from memory in {} of {calls}: {server}.",
                count(differing)
            ),
        },
    ))
}

fn add_lesson(report: &mut Report, scenario: &Scenario, run: &Run) {
    if let Some(lesson) = &scenario.lesson {
        let mut lesson = lesson.clone();
        if !run.expectations_missed.is_empty() && lesson.answer.take().is_some() {
            report.warnings.push(
                "an expectation is missed, so the lesson's written answer may no longer be true, \
                 and is left out"
                    .into(),
            );
        }
        report.lesson_answer = lesson_part("Answer", lesson.answer.as_deref());
        report.next_steps = lesson_part("Try next", lesson.next.as_deref());
        report.set("lesson", lesson);
    }
    if run.expectations_checked > 0 {
        let checked = run.expectations_checked as u64;
        let missed = run.expectations_missed.len() as u64;
        let mark = if missed == 0 { '✓' } else { '✗' };
        report.tables.push(Block::Note(format!(
            "{mark} Expectations met: {} of {checked}.",
            checked - missed
        )));
    }
}

/// A line that is a command is kept whole, so that it can be copied.
fn lesson_part(heading: &str, text: Option<&str>) -> Vec<Block> {
    let Some(text) = text else { return Vec::new() };
    let lines = text.lines().map(str::trim);
    let (commands, prose): (Vec<_>, Vec<_>) = lines.partition(|line| line.starts_with("ratesim "));
    let mut blocks = vec![Block::Heading(heading.into())];
    blocks.extend(Block::paragraphs(&prose.join("\n")));
    if !commands.is_empty() {
        blocks.push(Block::Code(commands.join("\n")));
    }
    blocks
}

fn charts(
    scenario: &Scenario,
    loaded: &Loaded,
    run: &Run,
    recording: Option<&Recording>,
) -> Vec<Chart> {
    let facts = &loaded.workload.facts;
    let compared = Comparison {
        all: &run.series,
        weighted: facts.weighted,
    };
    let timelines = Timelines {
        compared,
        clock: facts.clock(),
        has_many_keys: facts.keys > 1,
        window: None,
    };
    let asked_for = |name| {
        scenario.lesson.as_ref().is_some_and(|lesson| {
            lesson.chart.as_ref().map(LeadChart::name).as_deref() == Some(name)
        })
    };

    let clients = run
        .most_throttled
        .as_ref()
        .filter(|_| facts.keys > 1)
        .map(|top| compared.clients(top));
    let costs = facts.weighted.then(|| compared.costs());
    let memory = Some(compared.memory(run.server.as_deref()));
    // The other charts hold what was served against one limit.
    if scenario.has_rules() {
        let readable = Grid::covering(facts, scenario.shortest_window()).width;
        let mut offered = run.offered.clone();
        offered.widen_to(readable.next_multiple_of(offered.width));
        let charts = [
            compared.rules(),
            timelines.flow(run.grid, &offered),
            timelines.retries(run.grid),
            clients,
            memory,
            compared.queue_delay(),
            compared.resharding(),
            compared.shards(),
            costs,
        ];
        return charts.into_iter().flatten().collect();
    }
    let charts = [
        timelines.overview(&scenario.title, run.grid, &run.offered),
        recording.and_then(|recording| timelines.requests(recording, run.grid)),
        compared.resharding(),
        compared.fleet(),
        timelines.retries(run.grid),
        timelines.flow(run.grid, &run.offered),
        timelines.flow_zoom(),
        timelines.load(),
        timelines.load_zoom(),
        Some(compared.counts()),
        Some(compared.burst_profile()),
        memory,
        compared.queue_delay(),
        compared.shards(),
        clients,
        costs,
        asked_for("accuracy").then(|| compared.accuracy()),
    ];
    charts.into_iter().flatten().collect()
}
