//! The table of the clients that were refused most.

use super::player;
use crate::model::text::{count, printable};
use crate::report::Report;
use crate::report::document::{Block, Table};
use crate::run::Series;
use crate::study::clients::Clients;

/// With more series than this, the table gives only the fewest and the most rejections.
const MOST_COLUMNS: usize = 5;

/// The shortest name that tells a series from the others.
pub(super) fn name_among(all: &[&Series], series: &Series) -> String {
    let needs_algorithm =
        all.len() == 1 || all.iter().any(|other| other.algorithm != series.algorithm);
    let algorithm = needs_algorithm.then(|| series.algorithm.to_string());
    let policy = Some(policy_among(all, series)).filter(|name| !name.is_empty());
    Vec::from_iter(algorithm.into_iter().chain(policy)).join(", ")
}

/// The part of that name which is about the variant. It is empty if there is only one.
pub(super) fn policy_among(all: &[&Series], series: &Series) -> String {
    let name = |series: &Series| printable(series.variant.name.as_deref().unwrap_or_default());
    let label = |series: &Series| series.set.policy.label();
    let has_a_namesake = all
        .iter()
        .any(|other| name(other) == name(series) && label(other) != label(series));
    let parts = [
        Some(name(series)).filter(|own| all.iter().any(|other| name(other) != *own)),
        has_a_namesake.then(|| label(series)),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

pub fn add_clients(report: &mut Report, clients: &Clients) {
    if clients.keys > 1 && !clients.listed.is_empty() {
        report.clients = vec![
            Block::Heading("Most throttled keys, and their rejections".into()),
            Block::Table(table(clients)),
            Block::AboutFile("All of them are in throttled.csv.".into()),
        ];
    }
    if !clients.stories.is_empty() {
        report.player = Some(player::data(clients));
    }
}

fn table(clients: &Clients) -> Table {
    let is_one_policy = clients
        .all
        .iter()
        .all(|series| series.variant.name.is_none());
    let is_of_algorithms = clients.all.iter().enumerate().all(|(index, series)| {
        clients.all[..index]
            .iter()
            .all(|other| other.algorithm != series.algorithm)
    });
    let has_a_window = clients
        .all
        .iter()
        .all(|series| series.window_of_peaks().is_some());
    let mut table = Table::of(&clients.listed)
        .key("key", 24, |row| &row.worst.key)
        .text("first refusal", |row| {
            clients.clock.show(row.worst.first_refusal)
        })
        .count("offered", |row| row.worst.offered)
        .figure("peak\noffered", |row| {
            if has_a_window {
                count(row.worst.peak)
            } else {
                "-".into()
            }
        });
    let mut of_rejections = "How many of its requests were rejected. Any later columns give the same for other algorithms.";
    if clients.all.len() == 1 {
        table = table.count("rejected", |row| row.rejected[0]);
    } else if clients.all.len() <= MOST_COLUMNS && is_one_policy && is_of_algorithms {
        for (index, series) in clients.all.iter().enumerate() {
            let heading = series.algorithm.to_string().replace('-', "-\n");
            table = table.count(&heading, |row| row.rejected[index]);
        }
    } else {
        of_rejections = "Its rejections in the result that refused it least. The next column is \
                         for the result that refused it most.";
        table = table
            .count("fewest\nrejected", |row| {
                row.rejected.iter().copied().min().unwrap_or(0)
            })
            .count("most\nrejected", |row| {
                row.rejected.iter().copied().max().unwrap_or(0)
            });
    }
    Table {
        meanings: vec![
            "All the requests that the client sent.",
            "The most that it sent in one window, which is the limit that it would need.",
            of_rejections,
        ],
        ..table.finish()
    }
}
