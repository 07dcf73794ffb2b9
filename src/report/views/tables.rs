//! A run's tables.

use super::{short_key, times};
use crate::audit::Throttled;
use crate::model::Clock;
use crate::model::text::{bytes, count, percent, significant};
use crate::model::time::approximate;
use crate::report::document::{Block, Table};
use crate::report::plots::Comparison;
use crate::run::Series;
use crate::scenario::Figure;

const MOST_SHARDS: usize = 16;

/// A row for each series that `cells` has one for, under its variant's name.
fn by_series(
    compared: Comparison,
    headers: &[&str],
    cells: impl Fn(&Series) -> Option<Vec<String>>,
) -> Option<Block> {
    let by_variant = compared.has_groups() && compared.has_one_algorithm();
    let first = if by_variant { compared.all[0].algorithm.name() } else { "algorithm" };
    let mut table = Table::new(1, [first].iter().chain(headers));
    for (series, cells) in compared.all.iter().filter_map(|series| Some((series, cells(series)?))) {
        if compared.has_groups() && !by_variant {
            table.group(&compared.group(&series.variant));
        }
        let name = if by_variant { compared.group(&series.variant) } else { series.algorithm.to_string() };
        table.push([name].into_iter().chain(cells));
    }
    (!table.rows.is_empty()).then_some(Block::Table(table))
}

pub fn longest_wait(series: &Series) -> String {
    if series.algorithm.queues() { approximate(series.audit.max_delay) } else { "-".into() }
}

pub fn comparison(compared: Comparison) -> Option<Block> {
    let mut headers =
        vec!["accepted", "rejected", "worst\nwindow", "leaked", "wrongly\nrejected", "keys\nthrottled"];
    let has_queue = compared.all.iter().any(|series| series.algorithm.queues());
    let store_header = Series::store_among(compared.all).map(|kind| format!("{}\nmemory", kind.product));
    headers.extend(["queue\np99", "queue\ndepth"].into_iter().filter(|_| has_queue));
    headers.extend(["state\nmodel"].into_iter().chain(store_header.as_deref()));
    by_series(compared, &headers, |series| {
        let (audit, figure) = (&series.audit, |figure| series.figure(figure));
        let mut cells = vec![count(audit.accepted), count(audit.rejected)];
        cells.push(format!("{} {}", count(audit.worst.peak), times(audit.worst.peak, series.policy().limit)));
        cells.extend([audit.leaked, audit.wrongly_rejected, audit.keys_throttled].map(count));
        let queue = [approximate(figure(Figure::P99Delay)), count(audit.queue_depth)];
        cells.extend(
            queue
                .into_iter()
                .filter(|_| has_queue)
                .map(|cell| if series.algorithm.queues() { cell } else { "-".into() }),
        );
        cells.push(bytes(figure(Figure::MemoryBytes)));
        cells.extend(store_header.as_ref().map(|_| match &series.on_store {
            Some(store) if store.mismatches.count > 0 => {
                format!("{} differ ✗", count(store.mismatches.count))
            }
            Some(store) => format!("{} ✓", store.memory_bytes().map_or("missing".into(), bytes)),
            None => "-".into(),
        }));
        Some(cells)
    })
}

pub fn fleet(compared: Comparison) -> Option<Block> {
    let fleets = || compared.all.iter().filter_map(|series| series.fleet.as_ref());
    let has_failures =
        fleets().any(|fleet| fleet.policy_accepted + fleet.policy_rejected > 0 || !fleet.outages.is_empty());
    let mut headers =
        vec!["added latency\np50", "added latency\np99", "store calls\na request", "reached\nthe app"];
    headers.extend(["no answer:\naccepted", "no answer:\nrejected"].into_iter().filter(|_| has_failures));
    by_series(compared, &headers, |series| {
        let (fleet, requests) = (series.fleet.as_ref()?, series.audit.requests());
        let mut cells: Vec<String> =
            [Figure::P50Latency, Figure::P99Latency].map(|figure| approximate(series.figure(figure))).into();
        cells.extend([
            significant(fleet.store_calls as f64 / requests as f64),
            count(fleet.reached_application),
        ]);
        cells.extend(
            [fleet.policy_accepted, fleet.policy_rejected].into_iter().filter(|_| has_failures).map(count),
        );
        Some(cells)
    })
}

pub fn retries(compared: Comparison) -> Option<Block> {
    compared
        .all
        .iter()
        .find(|series| series.variant.fleet.as_ref().is_some_and(|fleet| fleet.retry.is_some()))?;
    let headers = [
        "succeeded\nin the end",
        "to success\np50",
        "to success\np99",
        "attempts\na request",
        "peak\nattempts/s",
        "peak\nretries/s",
    ];
    by_series(compared, &headers, |series| {
        let (fleet, requests) = (series.fleet.as_ref()?, series.audit.requests());
        let mut cells = vec![percent(series.audit.accepted, requests)];
        cells.extend(
            [Figure::P50TimeToSuccess, Figure::P99TimeToSuccess]
                .map(|figure| approximate(series.figure(figure))),
        );
        cells.push(significant(fleet.attempts as f64 / requests as f64));
        cells.extend(
            [Figure::PeakAttemptRate, Figure::PeakRetryRate].map(|figure| count(series.figure(figure))),
        );
        Some(cells)
    })
}

/// The busiest shards of the first series that has several, and each series' measured memory on them.
pub fn shards(compared: Comparison) -> Vec<Block> {
    let Some((first, shards)) = compared.all.iter().find_map(|series| Some((series, series.shards()?)))
    else {
        return Vec::new();
    };
    let is_measured = |series: &&Series| {
        series.variant == first.variant
            && series.shards().is_some_and(|shards| shards[0].memory_bytes.is_some())
    };
    let measured: Vec<&Series> = compared.all.iter().filter(is_measured).collect();
    let memory_headers = measured.iter().map(|series| format!("{}\nmemory", series.algorithm));
    let mut table = Table::new(
        1,
        ["shard", "keys", "calls", "share"].map(String::from).into_iter().chain(memory_headers),
    );
    let (mut order, total): (Vec<usize>, u64) =
        ((0..shards.len()).collect(), shards.iter().map(|shard| shard.calls).sum());
    order.sort_by_key(|&index| std::cmp::Reverse(shards[index].calls));
    for &index in order.iter().take(MOST_SHARDS) {
        let (shard, memory_of) = (&shards[index], |series: &&Series| series.shards()?[index].memory_bytes);
        let cells =
            [count(index as u64 + 1), count(shard.keys), count(shard.calls), percent(shard.calls, total)];
        table.push(
            cells
                .into_iter()
                .chain(measured.iter().map(|series| memory_of(series).map_or("missing".into(), bytes))),
        );
    }
    let variant =
        if compared.has_groups() { format!(" of {}", compared.group(&first.variant)) } else { String::new() };
    vec![Block::Heading(format!("Shards{variant}, busiest first")), Block::Table(table)]
}

pub fn throttled<'a>(
    lists: impl ExactSizeIterator<Item = (String, &'a [Throttled])>,
    clock: Clock,
) -> Vec<Block> {
    let shown = if lists.len() <= 8 { 3 } else { 1 };
    let mut table = Table::new(2, ["", "key", "offered", "rejected", "peak\noffered", "first refusal"]);
    for (name, ranked) in lists {
        for (rank, key) in ranked.iter().take(shown).enumerate() {
            let (name, first) =
                (if rank == 0 { name.clone() } else { String::new() }, clock.show(key.first_refusal));
            let figures = [key.offered, key.rejected, key.peak].map(count);
            table.push([name, short_key(&key.key)].into_iter().chain(figures).chain([first]));
        }
    }
    match table.rows.is_empty() {
        true => Vec::new(),
        false => {
            vec![
                Block::Heading("Most throttled keys".into()),
                Block::Table(table),
                Block::AboutFile("All of them are in throttled.csv.".into()),
            ]
        }
    }
}
