//! The page's first screen: what happened, in a sentence and a small table.

use super::changes::names_of;
use super::clients::{name_among, policy_among};
use super::{short_key, times};
use crate::figures::{Figure, UpstreamFigure};
use crate::fleet::Fleet;
use crate::logs::{Reading, Selection};
use crate::model::text::{count, listed, percent, plural, printable};
use crate::policy::{Classes, Contender};
use crate::report::document::{Block, FirstScreen, Table};
use crate::report::plots::Comparison;
use crate::run::{Change, Loaded, Run, Series};
use crate::scenario::Scenario;
use crate::study::Given;

/// Two policies under five algorithms must fit.
const MOST_ROWS: usize = 10;
const MOST_NAMED: usize = 3;

/// Names the first few clients, each with its refusals.
fn who<'a>(clients: impl Iterator<Item = (&'a [u8], u64)>) -> String {
    let named = |(key, rejected)| format!("{} ({})", short_key(key), count(rejected));
    listed(clients.take(MOST_NAMED).map(named))
}

/// As in "refuses 409 of 1,342 requests (30.5%), from 1 of 67 clients. Most refused: …".
pub fn refusals(series: &Series, keys: u64) -> String {
    let audit = &series.audit;
    let requests = plural(series.requests, "request");
    if series.rejected().most == 0 {
        return format!("refuses none of {requests}.");
    }
    let share = percent(audit.rejected, series.requests);
    let how_many = format!("refuses {} of {requests} ({share})", series.rejected());
    match keys {
        _ if keys == 1 || audit.rejected == 0 => format!("{how_many}."),
        _ => format!(
            "{how_many}, from {} of {}. Most refused: {}.",
            series.keys_throttled(),
            plural(keys, "client"),
            who(audit
                .throttled
                .top()
                .iter()
                .map(|client| (&client.key[..], client.rejected)))
        ),
    }
}

/// Says whom and where a limit applies to, as in " for all clients together, at each of 3
/// gateways". It is empty for a limit on each client of one limiter that sees every request.
pub fn conditions(is_global: bool, fleet: Option<&Fleet>, reading: &Reading) -> String {
    let mut parts = Vec::new();
    if is_global {
        parts.push("for all clients together".into());
    }
    if let Some(fleet) = fleet.filter(|fleet| fleet.gateway_count() > 1) {
        let gateways = count(fleet.gateway_count() as u64);
        parts.push(if fleet.store.applies_whole_limit_alone() {
            format!("at each of {gateways} gateways")
        } else {
            format!("across {gateways} gateways with the {} store", fleet.store)
        });
    }
    if let Some(filters) = reading
        .selections
        .first()
        .and_then(Selection::describe_filters)
    {
        parts.push(format!("where {}", printable(filters)));
    }
    if parts.is_empty() {
        String::new()
    } else {
        format!(" {}", parts.join(", "))
    }
}

fn conditions_of(series: &Series, reading: &Reading) -> String {
    conditions(
        series.has_one_global_limit(),
        series.variant.fleet.as_ref(),
        reading,
    )
}

/// As in " under gcra". It is empty if every rule names its own algorithm.
pub fn under(contender: Contender) -> String {
    let algorithm = contender.algorithm();
    algorithm.map_or(String::new(), |algorithm| format!(" under {algorithm}"))
}

fn of_a_change(
    all: &[Series],
    change: &Change,
    classes: &Classes,
    keys: u64,
    reading: &Reading,
) -> String {
    let (from, to) = (&all[change.from], &all[change.to]);
    let [old, new] = names_of(from, to);
    let hurt = &change.shifts.newly_throttled;
    let top = hurt
        .top()
        .iter()
        .map(|client| (&client.key[..], client.after));
    let names = match hurt.count() {
        0 => String::new(),
        few if few <= MOST_NAMED as u64 => format!(", namely {}", who(top)),
        _ => format!(", above all {}", who(top)),
    };
    let already = change.estimate(|counts| counts.worse - counts.newly_throttled);
    let others = match already.most {
        0 => String::new(),
        _ => format!(
            " It also refuses more of {} throttled already.",
            already.with_noun("client")
        ),
    };
    let whose = if classes.has_conditions() {
        "Of the traffic to spare, going"
    } else {
        "Going"
    };
    format!(
        "{whose} from {old} to {new}{} newly throttles {}{names}, and frees {}.{others} The new one \
         refuses {} of {} from {} of {}; the old one refused {}.",
        conditions_of(to, reading) + &under(to.algorithm),
        change
            .estimate(|counts| counts.newly_throttled)
            .with_noun("client"),
        change.estimate(|counts| counts.newly_free),
        to.rejected(),
        plural(to.requests, "request"),
        to.keys_throttled(),
        plural(keys, "client"),
        from.rejected()
    )
}

/// The result that the first sentence is about: the new side of the worst change, or else the one
/// that refuses most.
pub fn headline(run: &Run) -> &Series {
    let strictest = run
        .series
        .iter()
        .rev()
        .max_by_key(|series| series.audit.rejected);
    run.worst_change()
        .map_or(strictest, |change| run.series.get(change.to))
        .expect("a run has a series")
}

fn of_a_policy(all: &[Series], strictest: &Series, keys: u64, reading: &Reading) -> Option<String> {
    let loosest = all.iter().min_by_key(|series| series.audit.rejected)?;
    let name = |series: &Series| match &series.variant.name {
        Some(_) => series.full_label() + &conditions_of(series, reading),
        None => format!(
            "{}{}{}",
            series.set.policy.label(),
            conditions_of(series, reading),
            under(series.algorithm)
        ),
    };
    let others = match all.len() {
        1 => String::new(),
        _ if all.iter().all(|series| series.rejected().most == 0) => {
            " Nor do the others refuse any.".into()
        }
        _ if loosest.audit.rejected == strictest.audit.rejected => {
            " The others refuse as many.".into()
        }
        _ if loosest.has_one_limit() && loosest.audit.leaked > 0 => format!(
            " But {} lets {} the limit through, and refuses {}.",
            loosest.full_label(),
            times(loosest.audit.worst.peak, loosest.quota().limit),
            loosest.rejected()
        ),
        _ => format!(
            " The fewest refusals are {}, under {}.",
            loosest.rejected(),
            loosest.full_label()
        ),
    };
    Some(format!(
        "{} {}{others}",
        name(strictest),
        refusals(strictest, keys)
    ))
}

/// A few figures of each series. `search` says what a search was given, if one set their limits.
pub fn small_table(all: &[&Series], keys: u64, search: Option<Given>) -> Table {
    let limits = search.is_some();
    let seeks_burst = search.is_some_and(Given::seeks_burst);
    let has_a_burst = |series: &&Series| series.quota().burst != series.quota().limit;
    type Cell = fn(&Series) -> String;
    let of_figure = |figure: Figure| figure.definition().meaning;
    let has_an_upstream = all.iter().all(|series| series.upstream.is_some());
    let columns: [(bool, &str, &str, Cell); 7] = [
        (
            limits,
            "limit",
            if seeks_burst {
                "The rate that was given."
            } else {
                "The lowest found that meets the target."
            },
            |series| series.set.policy.lead().limit(),
        ),
        (
            seeks_burst || limits && all.iter().any(has_a_burst),
            "burst",
            if seeks_burst {
                "The lowest found that meets the target."
            } else {
                "The size of the bucket."
            },
            |series| {
                if series.rule().algorithm.has_burst() {
                    count(series.quota().burst)
                } else {
                    "-".into()
                }
            },
        ),
        (!limits, "accepted", of_figure(Figure::Accepted), |series| {
            count(series.audit.accepted)
        }),
        (true, "rejected", of_figure(Figure::Rejected), |series| {
            series.rejected().to_string()
        }),
        (
            keys > 1 && !has_an_upstream,
            "clients throttled",
            of_figure(Figure::KeysThrottled),
            |series| series.keys_throttled().to_string(),
        ),
        (
            !limits && !has_an_upstream && all.iter().all(|series| series.has_one_limit()),
            "worst window",
            if all.iter().any(|series| series.has_one_global_limit()) {
                "The most that was served against one limit in any stretch as long as the window, \
                 as a multiple of the limit. A global limit counts all clients together."
            } else {
                "The most that one client was served in any stretch as long as the window, as a \
                 multiple of the limit."
            },
            |series| times(series.audit.worst.peak, series.quota().limit),
        ),
        (
            has_an_upstream,
            "completed",
            UpstreamFigure::Completed.meaning(),
            |series| {
                series
                    .upstream
                    .as_ref()
                    .map_or("-".into(), |upstream| count(upstream.completed))
            },
        ),
    ];
    let shown = || columns.iter().filter(|column| column.0);
    let mut table = Table::new(1, [""].into_iter().chain(shown().map(|column| column.1)));
    table.meanings = shown().map(|column| column.2).collect();
    let policies = all
        .chunk_by(|one, other| one.variant == other.variant)
        .count();
    let is_by_policy = !limits && 1 < policies && policies < all.len();
    for series in all {
        if is_by_policy {
            table.group(&policy_among(all, series));
        }
        let name = if limits || is_by_policy {
            series.algorithm.to_string()
        } else {
            name_among(all, series)
        };
        table.push(
            [name]
                .into_iter()
                .chain(shown().map(|column| column.3(series))),
        );
    }
    table
}

pub fn of_run(
    scenario: &Scenario,
    run: &Run,
    compared: Comparison,
    loaded: &Loaded,
) -> FirstScreen {
    let (facts, reading) = (&loaded.workload.facts, &loaded.reading);
    let written = scenario
        .lesson
        .as_ref()
        .and_then(|lesson| lesson.answer.as_deref());
    let sentences = match (
        written.filter(|_| run.expectations_missed.is_empty()),
        run.worst_change(),
    ) {
        (Some(text), _) => Block::paragraphs(text).collect(),
        (None, Some(change)) => vec![Block::Paragraph(of_a_change(
            compared.all,
            change,
            &scenario.classes,
            facts.keys,
            reading,
        ))],
        (None, None) => Vec::from_iter(
            of_a_policy(compared.all, headline(run), facts.keys, reading).map(Block::Paragraph),
        ),
    };
    let shown = rows_of_the_answer(run);
    let mut table = small_table(&shown, facts.keys, None);
    if shown.len() < run.series.len() {
        table.push([format!("and {} more", run.series.len() - shown.len())]);
    }
    FirstScreen {
        sentences,
        table: Some(table),
    }
}

/// Where not all the results fit, those of the policies that the sentence names are kept.
fn rows_of_the_answer(run: &Run) -> Vec<&Series> {
    let from = run.worst_change().map(|change| &run.series[change.from]);
    let named = Vec::from_iter(from.into_iter().chain([headline(run)]));
    let mut rows: Vec<(usize, &Series)> = run.series.iter().enumerate().collect();
    rows.sort_by_key(|&(_, series)| {
        let is_named = named.iter().any(|&one| std::ptr::eq(one, series));
        let shares_a_policy = named.iter().any(|one| one.variant == series.variant);
        (!is_named, !shares_a_policy)
    });
    rows.truncate(MOST_ROWS);
    rows.sort_by_key(|&(index, _)| index);
    rows.into_iter().map(|(_, series)| series).collect()
}
