//! A run's tables.

use super::times;
use crate::figures::{Column, Figure, Shown, TableName, Unit, When};
use crate::model::Micros;
use crate::model::text::{bytes, count, percent, significant};
use crate::model::time::approximate;
use crate::report::document::{Block, Table};
use crate::report::plots::Comparison;
use crate::report::table::{Cell, Row};
use crate::run::Series;

const MOST_SHARDS: usize = 16;

/// A column of a table that has a row for each series.
pub struct SeriesColumn<'a> {
    pub heading: String,
    pub meaning: &'static str,
    pub cell: Box<dyn Fn(&Series) -> Cell + 'a>,
}

impl<'a> SeriesColumn<'a> {
    pub fn new<C: Into<Cell>>(
        heading: &str,
        meaning: &'static str,
        cell: impl Fn(&Series) -> C + 'a,
    ) -> Self {
        Self {
            heading: heading.into(),
            meaning,
            cell: Box::new(move |series| cell(series).into()),
        }
    }
}

fn figure_cell(series: &Series, figure: Figure, column: Column) -> Cell {
    if column.when == When::AnyQueues && !series.set.queues() {
        return Cell::Text("-".into());
    }
    match (figure, column.shown) {
        (Figure::Rejected, Shown::InItsUnit) => return series.rejected().to_string().into(),
        (Figure::KeysThrottled, _) => return series.keys_throttled().to_string().into(),
        _ => {}
    }
    let value = series.figure(figure);
    let requests = series.requests;
    Cell::Text(match (column.shown, figure.definition().unit) {
        (Shown::InItsUnit, Unit::Count) => count(value),
        (Shown::InItsUnit, Unit::Time) => approximate(Micros(value)),
        (Shown::InItsUnit, Unit::Bytes) => bytes(value),
        (Shown::AsTimesTheLimit, _) => times(value, series.quota().limit),
        (Shown::PerRequest, _) => significant(value as f64 / requests as f64),
        (Shown::AsShareOfRequests, _) => percent(value, requests),
    })
}

/// Returns the columns that the figures declare for `table`, except those that do not apply to any
/// of these series.
fn figure_columns(all: &[Series], table: TableName) -> Vec<SeriesColumn<'static>> {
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
        // With several rules, the table by rule has the figures that need one limit.
        .filter(|(figure, _)| {
            !figure.needs_one_limit() || all.iter().all(|series| series.set.policy.is_plain())
        })
        .map(|(figure, column)| {
            let cell = move |series: &Series| figure_cell(series, figure, column);
            let meaning = match column.shown {
                Shown::AsTimesTheLimit => "The same, as a multiple of the limit.",
                _ => figure.definition().meaning,
            };
            SeriesColumn::new(column.heading, meaning, cell)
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
    let first = match compared.all[0].algorithm.algorithm() {
        None if compared.has_one_algorithm() => "policy",
        Some(algorithm) if by_variant => algorithm.name(),
        _ => "algorithm",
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
        let mut cells = vec![Cell::Text(name)];
        cells.extend(columns.iter().map(|column| (column.cell)(series)));
        table.rows.push(Row::Cells(cells));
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
    if let Some(kind) = Series::store_among(compared.all) {
        let heading = format!("{}\nmemory", kind.product);
        let meaning = "The memory that the real server reports for the same keys. A tick means \
                       that the server made the same decisions.";
        columns.push(SeriesColumn::new(&heading, meaning, memory_on_store));
    }
    by_series(compared, &columns, |_| true)
}

/// Says what the main table's own terms mean, for a policy of one limit.
pub fn terms() -> Block {
    Block::Note(
        "Worst window: the most that one key was served in any stretch as long as the window. \
         Leaked: served past the limit. Wrongly rejected: refused under it. State model: the \
         algorithm's own bytes."
            .into(),
    )
}

fn memory_on_store(series: &Series) -> String {
    match &series.on_store {
        Some(store) if store.mismatches.count > 0 => {
            format!("{} differ ✗", count(store.mismatches.count))
        }
        Some(store) => format!("{} ✓", store.memory_bytes().map_or("missing".into(), bytes)),
        None => "-".into(),
    }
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
    let column = |heading, meaning, cell: fn(&Series) -> Option<String>| {
        SeriesColumn::new(heading, meaning, move |series| {
            cell(series).unwrap_or_default()
        })
    };
    let meaning = |figure: Figure| figure.definition().meaning;
    let columns = [
        column(
            "shards",
            "The number of shards at the start, and after each change.",
            |series| {
                let counts = series.variant.fleet.as_ref()?.shard_counts();
                let counts: Vec<String> = counts.map(|shards| count(shards as u64)).collect();
                Some(counts.join(" → "))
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

    let total: u64 = shards.iter().map(|shard| shard.calls).sum();
    let mut busiest: Vec<usize> = (0..shards.len()).collect();
    busiest.sort_by_key(|&index| std::cmp::Reverse(shards[index].calls));
    busiest.truncate(MOST_SHARDS);
    let mut table = Table::of(&busiest)
        .text("shard", |&index| count(index as u64 + 1))
        .count("keys", |&index| shards[index].keys)
        .count("calls", |&index| shards[index].calls)
        .figure("share", |&index| percent(shards[index].calls, total));
    for series in compared.all.iter().filter(is_measured) {
        table = table.figure(&format!("{}\nmemory", series.algorithm), |&index| {
            let memory = series.shards().and_then(|all| all[index].memory_bytes);
            memory.map_or("missing".into(), bytes)
        });
    }
    let variant = if compared.has_groups() {
        format!(" of {}", compared.group(&first.variant))
    } else {
        String::new()
    };
    vec![
        Block::Heading(format!("Shards{variant}, busiest first")),
        Block::Table(table.finish()),
    ]
}
