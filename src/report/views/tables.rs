//! A run's tables.

use super::times;
use crate::figures::{Column, Figure, Shown, TableName, Unit, When};
use crate::model::Micros;
use crate::model::text::{bytes, count, percent, significant};
use crate::model::time::approximate;
use crate::report::document::{Block, Table};
use crate::report::plots::Comparison;
use crate::run::Series;

const MOST_SHARDS: usize = 16;

/// A column of a table that has a row for each series.
pub struct SeriesColumn<'a> {
    pub heading: String,
    pub meaning: &'static str,
    pub cell: Box<dyn Fn(&Series) -> String + 'a>,
}

fn figure_cell(series: &Series, figure: Figure, column: Column) -> String {
    if column.when == When::AnyQueues && !series.set.queues() {
        return "-".into();
    }
    let value = series.figure(figure);
    let requests = series.requests;
    match (column.shown, figure.definition().unit) {
        (Shown::InItsUnit, Unit::Count) => count(value),
        (Shown::InItsUnit, Unit::Time) => approximate(Micros(value)),
        (Shown::InItsUnit, Unit::Bytes) => bytes(value),
        (Shown::WithTimesTheLimit, _) => {
            format!("{} {}", count(value), times(value, series.policy().limit))
        }
        (Shown::PerRequest, _) => significant(value as f64 / requests as f64),
        (Shown::AsShareOfRequests, _) => percent(value, requests),
    }
}

/// Returns the columns that the figures declare for `table`, except those that do not apply to any
/// of these series.
fn figure_columns(all: &[Series], table: TableName) -> Vec<SeriesColumn<'static>> {
    // What is judged against a limit stands in the table by rule, if there is one.
    let is_worth_room = |when| match when {
        When::Always => true,
        When::AnyQueues => all.iter().any(|series| series.set.queues()),
        When::AnyCasRetried => all
            .iter()
            .any(|series| series.figure(Figure::CasRetries) > 0),
        When::AnyStoreFailed => all.iter().flat_map(|series| &series.fleet).any(|fleet| {
            fleet.policy_accepted + fleet.policy_rejected > 0 || !fleet.outages.is_empty()
        }),
    };
    Figure::columns_of(table)
        .into_iter()
        .filter(|(_, column)| is_worth_room(column.when))
        .filter(|(figure, _)| {
            !figure.needs_one_limit() || all.iter().all(|series| series.set.book.is_plain())
        })
        .map(|(figure, column)| SeriesColumn {
            heading: column.heading.into(),
            meaning: figure.definition().meaning,
            cell: Box::new(move |series| figure_cell(series, figure, column)),
        })
        .collect()
}

/// Builds a table with a row for each series that passes `has_row`, labelled by its variant where
/// there are several.
fn by_series(
    compared: Comparison,
    columns: &[SeriesColumn],
    has_row: fn(&Series) -> bool,
) -> Option<Block> {
    let by_variant = compared.has_groups() && compared.has_one_algorithm();
    let first = if by_variant {
        compared.all[0].algorithm.name()
    } else {
        "algorithm"
    };
    let headings = columns.iter().map(|column| column.heading.as_str());
    let mut table = Table::new(1, [first].into_iter().chain(headings));
    table.meanings = columns.iter().map(|column| column.meaning).collect();
    for series in compared.all.iter().filter(|series| has_row(series)) {
        if compared.has_groups() && !by_variant {
            table.group(&compared.group(&series.variant));
        }
        let name = if by_variant {
            compared.group(&series.variant)
        } else {
            series.algorithm.to_string()
        };
        table.push(
            [name]
                .into_iter()
                .chain(columns.iter().map(|column| (column.cell)(series))),
        );
    }
    (!table.rows.is_empty()).then_some(Block::Table(table))
}

pub fn longest_wait(series: &Series) -> String {
    if series.set.queues() {
        approximate(series.audit.max_delay)
    } else {
        "-".into()
    }
}

/// The main table. `more` columns stand after the figures.
pub fn comparison(compared: Comparison, more: Vec<SeriesColumn>) -> Option<Block> {
    let mut columns = figure_columns(compared.all, TableName::Comparison);
    columns.extend(more);
    columns.extend(Series::store_among(compared.all).map(|kind| SeriesColumn {
        heading: format!("{}\nmemory", kind.product),
        meaning: "What the real server says that the same keys take. A tick means that it made \
                  the same decisions.",
        cell: Box::new(|series| match &series.on_store {
            Some(store) if store.mismatches.count > 0 => {
                format!("{} differ ✗", count(store.mismatches.count))
            }
            Some(store) => format!("{} ✓", store.memory_bytes().map_or("missing".into(), bytes)),
            None => "-".into(),
        }),
    }));
    let mut block = by_series(compared, &columns, |_| true)?;
    let worst_window = Figure::PeakWindow.definition().meaning;
    if let Block::Table(table) = &mut block {
        table.paired_column = columns
            .iter()
            .position(|column| column.meaning == worst_window)
            .map(|figure| figure + 1);
    }
    Some(block)
}

pub fn fleet(compared: Comparison) -> Option<Block> {
    // A fleet that is there only for its clients' retries has nothing to show here.
    let mut fleets = compared.all.iter().flat_map(|series| &series.variant.fleet);
    fleets.find(|fleet| !fleet.is_only_retries())?;
    let columns = figure_columns(compared.all, TableName::Fleet);
    by_series(compared, &columns, |series| series.fleet.is_some())
}

pub fn retries(compared: Comparison) -> Option<Block> {
    let mut fleets = compared.all.iter().flat_map(|series| &series.variant.fleet);
    if !fleets.any(|fleet| fleet.retry.is_some()) {
        return None;
    }
    let columns = figure_columns(compared.all, TableName::Retries);
    by_series(compared, &columns, |series| series.fleet.is_some())
}

pub fn resharding(compared: Comparison) -> Option<Block> {
    let column = |heading: &str, meaning, cell: fn(&Series) -> Option<String>| SeriesColumn {
        heading: heading.into(),
        meaning,
        cell: Box::new(move |series| cell(series).unwrap_or_default()),
    };
    let meaning = |figure: Figure| figure.definition().meaning;
    let columns = [
        column(
            "shards",
            "The number of shards at the start, and after each change.",
            |series| {
                let counts = series.variant.fleet.as_ref()?.shard_counts();
                Some(
                    counts
                        .map(|shards| count(shards as u64))
                        .collect::<Vec<_>>()
                        .join(" → "),
                )
            },
        ),
        column("keys\nmoved", meaning(Figure::KeysMoved), |series| {
            Some(count(series.resharded()?.keys_moved))
        }),
        column(
            "share\nmoved",
            "The keys that moved, as a share of all keys.",
            |series| {
                series
                    .resharded()
                    .map(|change| percent(change.keys_moved, change.keys))
            },
        ),
        column(
            "fullest\nshard",
            "The keys on the fullest shard at the end, against an even share.",
            |series| {
                series
                    .imbalance()
                    .map(|(fullest, even)| times(fullest, even))
            },
        ),
        column(
            "extra\naccepted",
            meaning(Figure::ExtraAccepted),
            |series| Some(count(series.resharded()?.extra_accepted)),
        ),
    ];
    by_series(compared, &columns, |series| series.resharded().is_some())
}

/// The busiest shards of the first series that has several, and each series' measured memory on
/// them.
pub fn shards(compared: Comparison) -> Vec<Block> {
    let Some((first, shards)) = compared
        .all
        .iter()
        .find_map(|series| Some((series, series.shards()?)))
    else {
        return Vec::new();
    };
    let is_measured = |series: &&Series| {
        series.variant == first.variant
            && series
                .shards()
                .is_some_and(|shards| shards[0].memory_bytes.is_some())
    };
    let measured: Vec<&Series> = compared.all.iter().filter(is_measured).collect();
    let memory_headers = measured
        .iter()
        .map(|series| format!("{}\nmemory", series.algorithm));
    let mut table = Table::new(
        1,
        ["shard", "keys", "calls", "share"]
            .map(String::from)
            .into_iter()
            .chain(memory_headers),
    );
    let mut order: Vec<usize> = (0..shards.len()).collect();
    let total: u64 = shards.iter().map(|shard| shard.calls).sum();
    order.sort_by_key(|&index| std::cmp::Reverse(shards[index].calls));
    for &index in order.iter().take(MOST_SHARDS) {
        let shard = &shards[index];
        let memory_of = |series: &&Series| series.shards()?[index].memory_bytes;
        let cells = [
            count(index as u64 + 1),
            count(shard.keys),
            count(shard.calls),
            percent(shard.calls, total),
        ];
        table.push(
            cells.into_iter().chain(
                measured
                    .iter()
                    .map(|series| memory_of(series).map_or("missing".into(), bytes)),
            ),
        );
    }
    let variant = if compared.has_groups() {
        format!(" of {}", compared.group(&first.variant))
    } else {
        String::new()
    };
    vec![
        Block::Heading(format!("Shards{variant}, busiest first")),
        Block::Table(table),
    ]
}
