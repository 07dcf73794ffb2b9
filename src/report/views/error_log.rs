//! Whom nginx really limited, by its error log.

use std::cmp::Reverse;

use serde::Serialize;

use super::{json_key, short_key};
use crate::logs::{Action, Limiting};
use crate::model::text::{count, plural};
use crate::report::Report;
use crate::report::document::{Block, Table};
use crate::report::sheet::Sheet;
use crate::scenario::Scenario;

const CLIENTS_AT_A_GLANCE: usize = 10;
const MOST_CLIENTS_LISTED: usize = 100;

#[derive(Serialize)]
struct ErrorLogResult<'a> {
    limited: Limited<'a>,
}

#[derive(Serialize)]
struct Limited<'a> {
    refused: u64,
    zones: &'a [ZoneResult],
    clients: &'a [ClientResult],
}

#[derive(Serialize)]
struct ZoneResult {
    zone: String,
    action: Action,
    requests: u64,
    clients: u64,
}

#[derive(Serialize)]
struct ClientResult {
    key: String,
    zone: String,
    action: Action,
    requests: u64,
}

pub fn error_log<'a>(scenario: &Scenario, limiting: &Limiting) -> Report<'a> {
    let mut report = Report {
        title: format!("Whom nginx limited, by {}", scenario.title),
        ..Report::default()
    };
    add_limiting(&mut report, limiting);
    report
}

pub(super) fn add_limiting(report: &mut Report, limiting: &Limiting) {
    let Some([first, last]) = &limiting.times else {
        return;
    };
    let (mut zones, mut clients) = (Vec::new(), Vec::new());
    for (&(ref zone, action), lines) in &limiting.lines {
        zones.push(ZoneResult {
            zone: json_key(zone),
            action,
            requests: lines.values().sum(),
            clients: lines.len() as u64,
        });
        clients.extend(lines.iter().map(|(client, &requests)| ClientResult {
            key: json_key(client),
            zone: json_key(zone),
            action,
            requests,
        }));
    }
    zones.sort_by_key(|zone| (zone.action, Reverse(zone.requests)));
    clients.sort_by_key(|client| (client.action, Reverse(client.requests)));
    let refusals = zones.iter().filter(|zone| zone.action == Action::Refused);
    let refused = refusals.map(|zone| zone.requests).sum();
    let listed = &clients[..clients.len().min(MOST_CLIENTS_LISTED)];

    let by_zone = Table::of(&zones)
        .text("zone", |row| short_key(row.zone.as_bytes()))
        .text("action", |row| row.action)
        .count("requests", |row| row.requests)
        .count("clients", |row| row.clients);
    let by_client = Table::of(listed)
        .text("client", |row| short_key(row.key.as_bytes()))
        .text("zone", |row| short_key(row.zone.as_bytes()))
        .text("action", |row| row.action)
        .count("requests", |row| row.requests);
    report.conclusion.extend([
        Block::Heading(format!("By its error log, nginx refused {} from {first} to {last}", plural(refused, "request"))),
        Block::Table(by_zone.finish()),
        Block::Table(Table {
            most_at_a_glance: Some(CLIENTS_AT_A_GLANCE),
            ..by_client.finish()
        }),
        Block::Note("nginx logs a delay at a lower level than a refusal, so its error_log may leave delays out.".into()),
        Block::AboutFile(format!("All {} rows are in limited.csv.", count(clients.len() as u64))),
    ]);
    report
        .sheets
        .push(Sheet::of_objects("limited.csv", &clients));
    report.set_result(&ErrorLogResult {
        limited: Limited {
            refused,
            zones: &zones,
            clients: listed,
        },
    });
}
