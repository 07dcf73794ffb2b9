//! `ratesim run`.

use super::changes::add_changes;
use super::classes::add_classes;
use super::clients::add_clients;
use super::doubts::{add_doubts, as_likeliest};
use super::findings::findings;
use super::results::throttled_sheet;
use super::rule_findings::rule_findings;
use super::run_result::{DryRunResult, RunResult};
use super::sweep::add_sweep;
use super::{about_statuses, answer, by_rule, settled, tables, traffic_line, upstream};
use crate::audit::Grid;
use crate::model::Result;
use crate::model::text::{alternatives, count, listed, plural, quoted};
use crate::policy::Coverage;
use crate::report::Report;
use crate::report::chart::Chart;
use crate::report::document::Block;
use crate::report::plots::Comparison;
use crate::report::plots::time::Timelines;
use crate::report::plots::upstream::upstream_chart;
use crate::report::sheet::Sheet;
use crate::run::{Estimate, Loaded, OnStore, Recording, Run, Series};
use crate::scenario::{LeadChart, Lesson, Scenario, Variant};
use crate::study::whole_run::WholeRun;
use crate::trace::Facts;

const PEAK_RATES: &str = "A peak is the count in the busiest 100 ms, times ten.";

/// The report of a run with its studies. It leads with the chart that a lesson names.
pub fn whole_run<'a>(
    scenario: &Scenario,
    loaded: &Loaded,
    whole: &'a WholeRun,
    is_drawn: bool,
) -> Result<Report<'a>> {
    let (clients, recording) = whole.close_ups(scenario, loaded, is_drawn)?;
    let mut report = run(scenario, loaded, &whole.run, recording);
    add_clients(&mut report, &clients);
    if let Some(swept) = &whole.swept {
        add_sweep(&mut report, scenario, swept);
    }
    let Some(name) = scenario.lead_chart().map(LeadChart::name) else {
        return Ok(report);
    };
    let is_as_written = scenario.lesson.iter().any(|lesson| lesson.answer.is_some());
    if !report.lead_with(&name) && is_drawn && is_as_written {
        let warning = format!(
            "this run has no chart named {}, which the lesson leads with",
            quoted(name)
        );
        report.warnings.push(warning.into());
    }
    Ok(report)
}

/// Builds the report. `recording` is needed only for the chart of a very short trace.
pub fn run<'a>(
    scenario: &Scenario,
    loaded: &Loaded,
    run: &'a Run,
    recording: Option<Recording>,
) -> Report<'a> {
    let mut report = about_statuses(scenario, loaded);
    let facts = &loaded.workload.facts;
    let compared = Comparison {
        all: &run.series,
        weighted: facts.weighted,
    };
    let mut result = RunResult::of(scenario, run, facts);
    report.warnings.extend(run.warnings.iter().cloned());
    add_setting(&mut report, scenario, loaded, run);

    let has_rules = !scenario.is_plain();
    let tables = &mut report.tables;
    if has_rules {
        tables.extend(tables::comparison(
            compared,
            by_rule::rate_columns(run, facts),
        ));
        tables.push(by_rule::offered_note(result.offered_rate, compared));
    } else {
        tables.extend(tables::comparison(compared, Vec::new()));
        tables.push(tables::terms());
    }
    tables.extend(agreement(run));
    tables.extend(against_the_log(run));
    let protections = compared.protections(&run.unprotected);
    tables.extend(upstream::table(&protections));
    tables.extend(tables::fleet(compared));
    if let Some(retries) = tables::retries(compared) {
        tables.extend([retries, Block::Note(PEAK_RATES.into())]);
    }
    tables.extend(tables::resharding(compared));
    tables.extend(tables::shards(compared));

    report.findings = upstream::findings(&protections, facts.requests);
    if has_rules {
        report.has_tables_by_rule = true;
        report.tables.extend(by_rule::tables(compared));
        report.tables.extend(settled::table(compared));
        result
            .findings
            .extend(result.dry_runs.iter().map(dry_run_finding));
        result.findings.extend(findings_by_policy(run, compared));
    } else {
        result.findings = findings(compared, facts.clock());
    }
    report.findings.extend_from_slice(&result.findings);
    add_doubts(&mut report, &run.doubts);
    if !run.doubts.is_empty() {
        result
            .findings
            .iter_mut()
            .for_each(|finding| *finding = as_likeliest(finding));
    }
    let faults = faults(run, compared);
    report.findings.splice(..0, faults.clone());
    result.findings.splice(..0, faults);
    let all: Vec<&Series> = run.series.iter().collect();
    add_classes(&mut report, &all, &scenario.classes, facts.weighted);
    if scenario.names_its_rules() || has_rules {
        report
            .sheets
            .extend(by_rule::sheets(&run.series, facts.clock()));
    }
    add_changes(&mut report, run);
    if let (Some(written), Some(kept)) = (&scenario.lesson, &result.lesson) {
        add_lesson(&mut report, written, kept);
    }
    report.tables.extend(expectations(run));

    report.sheets.extend([
        Sheet::of_objects("summary.csv", &result.results),
        throttled_sheet(all, facts.clock()),
    ]);
    report
        .charts
        .extend(upstream_chart(&protections, run.grid, facts.clock()));
    report
        .charts
        .extend(charts(scenario, compared, facts, run, recording.as_ref()));
    report.answer = answer::of_run(scenario, run, compared, loaded);
    report.set_result(&result);
    report
}

/// Says what was run: the question, the traffic, and each variant's policy.
fn add_setting(report: &mut Report, scenario: &Scenario, loaded: &Loaded, run: &Run) {
    let settings = &mut report.settings;
    for variant in &scenario.variants {
        settings.push((
            variant.name.clone().unwrap_or("policy".into()),
            setup(variant),
        ));
        for condition in variant.policy.exempt() {
            settings.push(("exempt".into(), condition.text.clone()));
        }
        for rule in variant
            .policy
            .rules()
            .iter()
            .filter(|_| !variant.policy.is_unnamed())
        {
            settings.push((format!("rule {}", rule.name), rule.describe()));
        }
    }
    settings.extend(run.server.clone().map(|server| ("server".into(), server)));
    if let Some(lesson) = &scenario.lesson {
        report.intro.push(Block::Heading(lesson.question.clone()));
    }
    let first = &scenario.variants[0];
    let has_one_setup = scenario
        .variants
        .iter()
        .all(|variant| setup(variant) == setup(first));
    let has_one_policy = run.series.iter().all(|series| {
        series.set.policy.label() == first.policy.label()
            && series.set.policy.rules()[0].name == first.policy.rules()[0].name
    });
    let mut line = traffic_line(loaded);
    if has_one_policy && has_one_setup {
        line += &format!(" Policy: {}.", setup(first));
    } else if has_one_policy {
        line += &format!(" Policy: {}.", first.policy.label());
    }
    report.intro.push(Block::Paragraph(line));
}

/// Gives each finding about rules once. It names its policies, unless it is true of them all.
fn findings_by_policy(run: &Run, compared: Comparison) -> Vec<String> {
    let mut findings: Vec<(String, Vec<String>)> = Vec::new();
    for (group, coverage) in compared.groups().zip(&run.coverage) {
        let mut sentences = rule_findings(group, &coverage[0]);
        // A doubt that changes no figure is not mentioned, so nothing may be said that rests on it.
        for other in coverage.iter().skip(1).filter(|_| run.doubts.is_empty()) {
            let under_another_leaning = rule_findings(group, other);
            sentences.retain(|sentence| under_another_leaning.contains(sentence));
        }
        for sentence in settled::findings(group).into_iter().chain(sentences) {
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
    findings.into_iter().map(finding).collect()
}

/// The mistakes in a gateway's configuration that keep a limit from applying.
fn faults(run: &Run, compared: Comparison) -> Vec<String> {
    let mut sentences = Vec::new();
    for (group, coverages) in compared.groups().zip(&run.coverage) {
        let routing = group[0].set.policy.routing();
        for (rule, fault) in routing
            .into_iter()
            .flat_map(|routing| routing.faults.iter())
        {
            let is_idle = |coverage: &Coverage| coverage.unmatched[usize::from(*rule)].is_some();
            let is_in_use = routing.is_some_and(|routing| routing.uses_of(*rule).next().is_some());
            let effect = if is_in_use && coverages.iter().all(is_idle) {
                " So it never applies."
            } else {
                ""
            };
            sentences.push(format!("{fault}{effect}"));
        }
    }
    sentences.dedup();
    sentences
}

/// Holds the first policy's prediction against the refusals that the log has of its own.
fn against_the_log(run: &Run) -> Option<Block> {
    let logged = run.logged_refusals.as_ref()?;
    let first = &run.series[0];
    let of_the_first = run
        .series
        .iter()
        .filter(|series| series.variant == first.variant);
    let by_algorithm = Estimate::of(of_the_first.map(|series| series.audit.rejected));
    let predicted = match by_algorithm.range() {
        Some([least, most]) => format!("{} to {}, by algorithm", count(least), count(most)),
        None => first.rejected().to_string(),
    };
    Some(Block::Note(format!(
        "The log has {} of its own (status {}), where {} predicts {predicted}.",
        plural(logged.requests, "refusal"),
        alternatives(&logged.statuses),
        first.set.policy.label()
    )))
}

fn dry_run_finding(DryRunResult { policy, counts }: &DryRunResult) -> String {
    format!(
        "Of the {} under a dry run in {policy}, the limits would have refused {}, from {}, and \
         delayed {}.",
        plural(counts.requests, "request"),
        count(counts.would_reject),
        plural(counts.would_throttle, "client"),
        count(counts.would_delay)
    )
}

/// Describes a variant's limiter, as in "100/60s for each key".
fn setup(variant: &Variant) -> String {
    let limit = if variant.policy.is_plain() {
        format!("{} {}", variant.quota(), variant.scope().describe())
    } else if variant.policy.is_unnamed() {
        format!("{}, {}", variant.policy.label(), variant.scope().describe())
    } else {
        variant.policy.label()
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
    let settles = run
        .series
        .iter()
        .any(|series| series.set.policy.settled_rule().is_some());
    let calls = plural(
        on_store().map(OnStore::calls).sum(),
        if settles { "call" } else { "decision" },
    );
    Some(Block::Note(
        match on_store().map(|store| store.mismatches.count).sum() {
            0 => format!("✓ {server} agreed with the simulation in every field of {calls}."),
            differing => format!(
                "✗ {server} differed from the simulation in {} of {calls}.",
                count(differing)
            ),
        },
    ))
}

fn add_lesson(report: &mut Report, written: &Lesson, kept: &Lesson) {
    if kept.answer != written.answer {
        let warning = "an expectation is missed, so the lesson's written answer may no longer be \
                       true, and is left out";
        report.warnings.push(warning.into());
    }
    report.lesson_answer = lesson_part("Answer", kept.answer.as_deref());
    report.next_steps = lesson_part("Try next", kept.next.as_deref());
}

fn expectations(run: &Run) -> Option<Block> {
    let checked = run.expectations_checked;
    let met = checked - run.expectations_missed.len();
    let mark = if met == checked { '✓' } else { '✗' };
    (checked > 0).then(|| Block::Note(format!("{mark} Expectations met: {met} of {checked}.")))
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
    compared: Comparison,
    facts: &Facts,
    run: &Run,
    recording: Option<&Recording>,
) -> Vec<Chart> {
    let timelines = Timelines {
        compared,
        clock: facts.clock(),
        has_many_keys: facts.keys > 1,
        window: None,
    };
    let asked_for = |name| {
        scenario
            .lead_chart()
            .is_some_and(|chart| chart.name() == name)
    };

    let clients = run
        .most_throttled
        .as_ref()
        .filter(|_| facts.keys > 1)
        .map(|top| compared.clients(top));
    let costs = facts.weighted.then(|| compared.costs());
    let memory = Some(compared.memory(run.server.as_deref()));
    // The other charts compare what was served with one limit, which a policy of rules lacks.
    if !scenario.is_plain() {
        let readable = Grid::covering(facts, scenario.shortest_window()).width;
        let mut offered = run.offered.clone();
        offered.widen_to(readable.next_multiple_of(offered.width));
        let charts = [
            timelines.held_and_used(),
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
        timelines.overview(
            &scenario.title,
            run.grid,
            &run.offered,
            answer::headline(run),
        ),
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
