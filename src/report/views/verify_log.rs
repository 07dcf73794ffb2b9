//! `ratesim verify LOG`.

use std::collections::HashMap;
use std::hash::Hash;

use serde_json::{Value, json};

use super::{about, json_key, short_key, traffic_line};
use crate::audit::{Grid, Timeline};
use crate::model::text::{count, percent, plural, shortened};
use crate::model::time::{MICROSECOND, approximate, round_step};
use crate::model::{Micros, Result};
use crate::report::Report;
use crate::report::document::{Block, Table};
use crate::report::plots::verify::log_chart;
use crate::report::sheet::Sheet;
use crate::run::Loaded;
use crate::scenario::Scenario;
use crate::trace::{Columns, Facts};
use crate::verify::Contradiction;
use crate::verify::log::{Comparison, Difference, Gateways, StatusField, Verdict};

const MOST_ROWS: usize = 5;
const MOST_IN_JSON: usize = 100;
const SERVED: &str = "served, but\npredicted refused";
const REFUSED: &str = "refused, but\npredicted served";

pub fn verify_log<'a>(
    scenario: &Scenario,
    loaded: &'a Loaded,
    field: &StatusField,
    verdict: &'a Verdict,
) -> Result<Report<'a>> {
    let facts = &loaded.workload.facts;
    let columns = loaded.workload.in_memory()?.0;
    let closest = verdict.closest();
    let policy = closest.set.book.label();
    let mut report = about(scenario, loaded);
    report.title = match (verdict.matches(), closest.beyond_timing()) {
        (true, _) if closest.differing() == 0 => format!("✓ The log follows {policy}"),
        (true, _) => format!("✓ The log follows {policy}, as far as its times can show"),
        (false, 0) => {
            format!("? The log's times are too rough to tell whether it follows {policy}")
        }
        (false, _) => format!("✗ The log departs from {policy}"),
    };
    report.intro = vec![Block::Paragraph(format!(
        "{} It has {} with status {}.",
        traffic_line(loaded),
        plural(verdict.logged.refusals, "request"),
        field.refusals
    ))];
    report.tables.push(Block::Table(summary(verdict)));
    if verdict.logged.without_status > 0 {
        let requests = plural(verdict.logged.without_status, "request");
        report
            .warnings
            .push(format!("{requests} had no HTTP status, and count as served").into());
    }
    report.conclusion = vec![Block::Bullets(conclusion(verdict, field, facts, columns))];
    report.settings.push(("policy".into(), policy));

    let result = |comparison: &Comparison| {
        json!({
            "algorithm": comparison.set.contender,
            "predicted_refused": comparison.predicted_refusals,
            "differing": comparison.differing(),
            "wrongly_served": comparison.wrongly_served(),
            "wrongly_refused": comparison.wrongly_refused(),
            "beyond_timing": comparison.beyond_timing(),
        })
    };
    report.set("matches", verdict.matches());
    report.set(
        "algorithm",
        verdict.matches().then_some(closest.set.contender),
    );
    report.set("closest", closest.set.contender);
    report.set("differing", closest.differing());
    report.set("beyond_timing", closest.beyond_timing());
    report.set("logged_refused", verdict.logged.refusals);
    let gateways = match verdict.gateways {
        Some(Gateways::About(gateways)) => Some(gateways),
        Some(Gateways::AtLeast(_)) | None => None,
    };
    report.set("gateways", gateways);
    report.set(
        "results",
        verdict.comparisons.iter().map(result).collect::<Vec<_>>(),
    );
    add_places(&mut report, closest, facts, columns);
    add_chart(&mut report, verdict, facts, columns);
    report.sheets.push(sheet(closest, facts, columns));
    Ok(report)
}

fn summary(verdict: &Verdict) -> Table {
    let headers = [
        "algorithm",
        "predicted\nrefusals",
        SERVED,
        REFUSED,
        "differing",
        "beyond\ntiming",
    ];
    let mut table = Table::new(1, headers);
    for comparison in &verdict.comparisons {
        let figures = [
            comparison.predicted_refusals,
            comparison.wrongly_served(),
            comparison.wrongly_refused(),
            comparison.differing(),
            comparison.beyond_timing(),
        ];
        table.push(
            [comparison.set.contender.to_string()]
                .into_iter()
                .chain(figures.map(count)),
        );
    }
    table
}

fn conclusion(
    verdict: &Verdict,
    field: &StatusField,
    facts: &Facts,
    columns: &Columns,
) -> Vec<String> {
    let closest = verdict.closest();
    let under = closest
        .set
        .contender
        .algorithm()
        .map(|algorithm| format!(" under {algorithm}"));
    let under = under.unwrap_or_default();
    let differing = closest.differing();
    if differing == 0 {
        let mut lines = vec![format!("Every status is the one predicted{under}.")];
        let untested = "No request reached the limit, so this log cannot show that there is one.";
        lines.extend((verdict.logged.refusals == 0).then(|| untested.into()));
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
            "{} had status {status}, which nginx gives to refusals unless told otherwise. If that \
             is what they are, give --refusal-status {status}.",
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
        .map(|terms| 2 * terms.policy.window)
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
            "Those beyond timing are all refusals near the start of the log. Requests from before \
             it may have caused them."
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

/// The differences of one rule, client or period.
struct Share<T> {
    of: T,
    served: u64,
    refused: u64,
}

/// Groups the differences, the largest group first.
fn shares<T: Hash + Ord + Copy>(
    differences: &[Difference],
    group: impl Fn(&Difference) -> T,
) -> Vec<Share<T>> {
    let mut counts: HashMap<T, [u64; 2]> = HashMap::new();
    for difference in differences {
        counts.entry(group(difference)).or_default()[usize::from(difference.was_refused)] += 1;
    }
    let mut shares: Vec<_> = counts
        .into_iter()
        .map(|(of, [served, refused])| Share {
            of,
            served,
            refused,
        })
        .collect();
    shares.sort_by_key(|share| (std::cmp::Reverse(share.served + share.refused), share.of));
    shares
}

/// Adds a table and a JSON list of the largest shares. `name` gives each one's text for both.
fn add_shares<T>(
    report: &mut Report,
    noun: &str,
    json_field: [&str; 2],
    shares: &[Share<T>],
    name: impl Fn(&T) -> (String, Value),
) {
    let [list, field] = json_field;
    let entry = |share: &Share<T>| json!({ field: name(&share.of).1, "wrongly_served": share.served, "wrongly_refused": share.refused });
    report.set(
        list,
        shares
            .iter()
            .take(MOST_IN_JSON)
            .map(entry)
            .collect::<Vec<_>>(),
    );
    if shares.is_empty() {
        return;
    }
    let heading = match shares.len() > MOST_ROWS {
        true => format!(
            "{noun} (the worst {MOST_ROWS} of {})",
            count(shares.len() as u64)
        ),
        false => noun.into(),
    };
    let mut table = Table::new(1, [&heading, SERVED, REFUSED]);
    for share in shares.iter().take(MOST_ROWS) {
        table.push([name(&share.of).0, count(share.served), count(share.refused)]);
    }
    report.details.push(Block::Table(table));
}

/// Shows where the differences are: by rule, by client and by time.
fn add_places(report: &mut Report, closest: &Comparison, facts: &Facts, columns: &Columns) {
    let Comparison {
        set, differences, ..
    } = closest;
    if !set.book.is_unnamed() {
        let by_rule = shares(differences, |difference| difference.rule);
        add_shares(report, "rule", ["by_rule", "rule"], &by_rule, |rule| {
            let name = rule.map(|rule| set.name_of(rule));
            (shortened(name.unwrap_or("(none applies)"), 40), json!(name))
        });
    }
    let by_client = shares(differences, |difference| {
        columns.names.name(columns.keys[difference.row])
    });
    add_shares(report, "client", ["by_client", "key"], &by_client, |key| {
        (short_key(key), json!(json_key(key)))
    });
    let period = round_step((facts.end - facts.start) / 24).max(facts.tick);
    let by_time = shares(differences, |difference| {
        columns.times[difference.row] / period * period
    });
    let noun = format!("the {} from", approximate(period));
    add_shares(report, &noun, ["by_time", "start_us"], &by_time, |&start| {
        (facts.clock().show(start), json!(start))
    });
    report.set("period_us", period);
    if !differences.is_empty() {
        report.details.push(Block::AboutFile(
            "Each such request is listed in differences.csv.".into(),
        ));
    }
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
        rows.header(&["time_us", "when", "key", "logged", "predicted", "rule"])?;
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
