//! `ratesim verify LOG`.

use std::collections::HashMap;
use std::hash::Hash;

use serde::Serialize;

use super::Match;
use crate::audit::{Grid, Timeline};
use crate::model::text::{count, percent, plural, shortened};
use crate::model::time::{MICROSECOND, approximate, round_step};
use crate::model::{Micros, Result};
use crate::policy::Contender;
use crate::report::Report;
use crate::report::document::{Block, Table};
use crate::report::plots::verify::log_chart;
use crate::report::sheet::Sheet;
use crate::report::views::answer::under;
use crate::report::views::doubts::{add_doubts, as_likeliest};
use crate::report::views::{about_statuses, json_key, short_key, traffic_line};
use crate::run::{Judgement, Loaded};
use crate::scenario::Scenario;
use crate::trace::{Columns, Facts};
use crate::verify::Contradiction;
use crate::verify::log::{Comparison, Difference, Gateways, Judged, StatusField, Verdict};

const MOST_ROWS: usize = 5;
const MOST_IN_JSON: usize = 100;
const SERVED: &str = "served, but\npredicted refused";
const REFUSED: &str = "refused, but\npredicted served";

#[derive(Serialize)]
struct LogResult<'a> {
    #[serde(flatten)]
    outcome: Match<Contender>,
    judgement: Judgement,
    differing: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    differing_range: Option<[u64; 2]>,
    beyond_timing: u64,
    logged_refused: u64,
    gateways: Option<u64>,
    results: Vec<AlgorithmResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    by_rule: Option<&'a [Share<'a>]>,
    by_client: &'a [Share<'a>],
    by_time: &'a [Share<'a>],
    period_us: Micros,
}

#[derive(Serialize)]
struct AlgorithmResult {
    algorithm: Contender,
    predicted_refused: u64,
    differing: u64,
    wrongly_served: u64,
    wrongly_refused: u64,
    beyond_timing: u64,
}

/// The differences of one rule, client or period.
#[derive(Serialize)]
struct Share<'a> {
    #[serde(flatten)]
    place: Place<'a>,
    wrongly_served: u64,
    wrongly_refused: u64,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Place<'a> {
    Rule(Option<&'a str>),
    Key(String),
    StartUs(Micros),
}

pub fn verify_log<'a>(
    scenario: &Scenario,
    loaded: &'a Loaded,
    field: &StatusField,
    judged: &'a Judged,
) -> Result<Report<'a>> {
    let verdict = &judged.likeliest;
    let facts = &loaded.workload.facts;
    let columns = loaded.workload.in_memory()?.0;
    let closest = verdict.closest();
    let policy = closest.set.policy.label();
    let mut report = about_statuses(scenario, loaded);
    report.title = match judged.judgement {
        Judgement::Holds if closest.differing() == 0 => format!("✓ The log follows {policy}"),
        Judgement::Holds => format!("✓ The log follows {policy}, as far as its times can show"),
        Judgement::Open if !verdict.matches() && closest.beyond_timing() == 0 => {
            format!("? The log's times are too rough to tell whether it follows {policy}")
        }
        Judgement::Open => format!("? Whether the log follows {policy} could not be judged"),
        Judgement::Fails => format!("✗ The log departs from {policy}"),
    };
    add_doubts(&mut report, &judged.doubts);
    report.intro = vec![Block::Paragraph(format!(
        "{} It has {} with status {}.",
        traffic_line(loaded),
        plural(verdict.logged.refusals, "request"),
        field.refusals
    ))];

    if verdict.logged.without_status > 0 {
        let requests = plural(verdict.logged.without_status, "request");
        report
            .warnings
            .push(format!("{requests} had no HTTP status, and count as served").into());
    }
    let mut sentences = conclusion(verdict, field, facts, columns);
    if !judged.doubts.is_empty() {
        sentences[0] = as_likeliest(&sentences[0]);
    }
    if let Some([least, most]) = judged.differing.range() {
        let (least, most) = (count(least), count(most));
        sentences.push(format!(
            "Under other readings, from {least} to {most} statuses differ."
        ));
    }
    report.conclusion = vec![Block::Bullets(sentences)];
    report.settings.push(("policy".into(), policy));

    let Comparison {
        set, differences, ..
    } = closest;
    let period = round_step((facts.end - facts.start) / 24).max(facts.tick);
    let by_rule = (!set.policy.is_unnamed()).then(|| {
        let place = |rule: Option<_>| Place::Rule(rule.map(|rule| set.name_of(rule)));
        shares(differences, |difference| difference.rule, place)
    });
    let key_of = |difference: &Difference| columns.names.name(columns.keys[difference.row]);
    let by_client = shares(differences, key_of, |key| Place::Key(json_key(key)));
    let start_of = |difference: &Difference| columns.times[difference.row] / period * period;
    let by_time = shares(differences, start_of, Place::StartUs);
    let results = verdict
        .comparisons
        .iter()
        .map(|comparison| AlgorithmResult {
            algorithm: comparison.set.contender,
            predicted_refused: comparison.predicted_refusals,
            differing: comparison.differing(),
            wrongly_served: comparison.wrongly_served(),
            wrongly_refused: comparison.wrongly_refused(),
            beyond_timing: comparison.beyond_timing(),
        });
    let result = LogResult {
        outcome: Match::new(judged.judgement == Judgement::Holds, set.contender),
        judgement: judged.judgement,
        differing_range: judged.differing.range(),
        differing: closest.differing(),
        beyond_timing: closest.beyond_timing(),
        logged_refused: verdict.logged.refusals,
        gateways: match verdict.gateways {
            Some(Gateways::About(gateways)) => Some(gateways),
            Some(Gateways::AtLeast(_)) | None => None,
        },
        results: results.collect(),
        by_rule: by_rule.as_deref().map(|all| first(all, MOST_IN_JSON)),
        by_client: first(&by_client, MOST_IN_JSON),
        by_time: first(&by_time, MOST_IN_JSON),
        period_us: period,
    };
    report.tables.push(Block::Table(summary(&result.results)));
    if !differences.is_empty() {
        let table = |noun: &str, shares: &[Share]| table_of_shares(noun, shares, facts);
        report
            .details
            .extend(by_rule.as_deref().map(|all| table("rule", all)));
        report.details.extend([
            table("client", &by_client),
            table(&format!("the {} from", approximate(period)), &by_time),
            Block::AboutFile("Each such request is listed in differences.csv.".into()),
        ]);
    }
    report.set_result(&result);
    add_chart(&mut report, verdict, facts, columns);
    report.sheets.push(sheet(closest, facts, columns));
    Ok(report)
}

fn summary(results: &[AlgorithmResult]) -> Table {
    Table::of(results)
        .text("algorithm", |row| row.algorithm)
        .count("predicted\nrefusals", |row| row.predicted_refused)
        .count(SERVED, |row| row.wrongly_served)
        .count(REFUSED, |row| row.wrongly_refused)
        .count("differing", |row| row.differing)
        .count("beyond\ntiming", |row| row.beyond_timing)
        .finish()
}

fn conclusion(
    verdict: &Verdict,
    field: &StatusField,
    facts: &Facts,
    columns: &Columns,
) -> Vec<String> {
    let closest = verdict.closest();
    let under = under(closest.set.contender);
    let differing = closest.differing();
    if differing == 0 {
        let mut lines = vec![format!("Every status is the one predicted{under}.")];
        let untested = "No request reached the limit, so this log cannot show that there is one.";
        if verdict.logged.refusals == 0 {
            lines.push(untested.into());
        }
        return lines;
    }
    let mut lines = vec![
        format!(
            "{} of the {} ({}) did not get the status predicted{under}.",
            count(differing),
            plural(facts.requests, "request"),
            percent(differing, facts.requests)
        ),
        about_timing(verdict, facts),
    ];
    lines.extend(verdict.gateways.map(|gateways| match gateways {
        Gateways::About(count) => format!(
            "The gateway let through about {count} times the limit. This looks like {count} \
             gateways counting alone, unless the limit itself is set that high."
        ),
        Gateways::AtLeast(count) => format!(
            "It takes {count} times the limit to serve all of this, as {count} or more gateways \
             counting alone would."
        ),
    }));
    if let Some(status) = field
        .refusals
        .suspect()
        .filter(|_| verdict.logged.suspects > 0)
    {
        lines.push(format!(
            "{} had status {status}, which nginx gives to refusals unless told otherwise. If they \
             are refusals, give --refusal-status {status}.",
            plural(verdict.logged.suspects, "request")
        ));
    } else if verdict.logged.refusals == 0 {
        lines.push(format!(
            "Nothing has status {}. The limiter may be off or in a dry run, or it may refuse with \
             another status, which --refusal-status names.",
            field.refusals
        ));
    }
    let memory = closest
        .set
        .terms
        .iter()
        .map(|terms| 2 * terms.quota.window)
        .max();
    let early = facts.start + memory.unwrap_or_default();
    let is_early_refusal = |&(row, kind): &(usize, Contradiction)| {
        kind == Contradiction::Refused && columns.times[row] < early
    };
    if closest.beyond_timing() > 0
        && early < facts.end
        && closest.contradictions.iter().all(is_early_refusal)
    {
        lines.push(
            "The differences that timing cannot explain are all refusals near the start of the \
             log. Requests from before the log began may have caused them."
                .into(),
        );
    }
    lines
}

fn about_timing(verdict: &Verdict, facts: &Facts) -> String {
    let closest = verdict.closest();
    let causes = [
        (facts.tick > MICROSECOND).then(|| format!("are rounded to {}", approximate(facts.tick))),
        (verdict.allowance.lag > Micros::ZERO).then(|| {
            format!(
                "may have been written up to {} after arrival (--lag)",
                approximate(verdict.allowance.lag)
            )
        }),
    ];
    let causes: Vec<String> = causes.into_iter().flatten().collect();
    if causes.is_empty() {
        return "The log's times are exact, so only the order within an instant is in doubt."
            .into();
    }
    let reach = match closest.beyond_timing() {
        0 if verdict.matches() => "That could explain all of the difference.".into(),
        0 => {
            "That could explain all of the difference; --allow-timing lets such a log pass.".into()
        }
        beyond if beyond == closest.differing() => "That explains none of the difference.".into(),
        beyond => format!(
            "That could explain at most {} of the {}. No timing explains the other {}.",
            count(closest.differing() - beyond),
            count(closest.differing()),
            count(beyond)
        ),
    };
    format!("The log's times {}. {reach}", causes.join(", and "))
}

fn first<T>(all: &[T], most: usize) -> &[T] {
    &all[..all.len().min(most)]
}

/// Groups the differences, the largest group first.
fn shares<'a, T: Hash + Ord + Copy>(
    differences: &[Difference],
    group_of: impl Fn(&Difference) -> T,
    place_of: impl Fn(T) -> Place<'a>,
) -> Vec<Share<'a>> {
    let mut counts: HashMap<T, [u64; 2]> = HashMap::new();
    for difference in differences {
        counts.entry(group_of(difference)).or_default()[usize::from(difference.was_refused)] += 1;
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|&(group, [served, refused])| (std::cmp::Reverse(served + refused), group));
    let share = |(group, [wrongly_served, wrongly_refused]): (T, [u64; 2])| Share {
        place: place_of(group),
        wrongly_served,
        wrongly_refused,
    };
    counts.into_iter().map(share).collect()
}

fn table_of_shares(noun: &str, shares: &[Share], facts: &Facts) -> Block {
    let mut heading = noun.to_owned();
    if shares.len() > MOST_ROWS {
        heading += &format!(" (the worst {MOST_ROWS} of {})", count(shares.len() as u64));
    }
    let table = Table::of(first(shares, MOST_ROWS))
        .text(&heading, |share| match &share.place {
            Place::Rule(name) => shortened(name.unwrap_or("(none applies)"), 40),
            Place::Key(key) => short_key(key.as_bytes()),
            Place::StartUs(start) => facts.clock().show(*start),
        })
        .count(SERVED, |share| share.wrongly_served)
        .count(REFUSED, |share| share.wrongly_refused);
    Block::Table(table.finish())
}

fn add_chart(report: &mut Report, verdict: &Verdict, facts: &Facts, columns: &Columns) {
    let width = round_step((facts.end - facts.start) / 150).max(facts.tick);
    let grid = Grid {
        start: facts.start / width * width,
        end: facts.end / width * width + width,
        width,
    };
    let [mut logged, mut served, mut refused] = [(); 3].map(|()| Timeline::new(grid));
    let times = columns.times.iter().zip(&verdict.logged.is_refused);
    times.for_each(|(&time, &is_refused)| logged.add(time, is_refused.into()));
    for Difference {
        row, was_refused, ..
    } in &verdict.closest().differences
    {
        let timeline = if *was_refused {
            &mut refused
        } else {
            &mut served
        };
        timeline.add(columns.times[*row], 1);
    }
    report.charts.push(log_chart(
        [&logged, &served, &refused],
        grid.end,
        &approximate(width),
        facts.clock(),
    ));
}

fn sheet<'a>(closest: &'a Comparison, facts: &'a Facts, columns: &'a Columns) -> Sheet<'a> {
    Sheet::new("differences.csv", move |rows| {
        rows.header("time_us,when,key,logged,predicted,rule")?;
        for difference in &closest.differences {
            let request = columns.get(difference.row);
            let outcome = |is_refused| if is_refused { "refused" } else { "served" };
            rows.number(request.time.0)
                .text(facts.clock().show(request.time))
                .text(columns.names.name(request.key))
                .text(outcome(difference.was_refused))
                .text(outcome(!difference.was_refused))
                .text(difference.rule.map_or("", |rule| closest.set.name_of(rule)))
                .end()?;
        }
        Ok(())
    })
}
