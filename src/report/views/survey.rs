//! A log's routes and suspects, for `inspect` and `suggest`.

use serde::Serialize;

use super::{json_key, short_key};
use crate::model::text::{count, listed, percent, plural, printable, shortened};
use crate::report::Report;
use crate::report::document::{Block, Table};
use crate::report::sheet::Sheet;
use crate::study::survey::{Findings, Heavy, Portrait, RouteOfAKey, Suspect};

const MOST_ROUTES: usize = 12;
const MOST_HEAVY: usize = 6;
const MOST_KEYS_IN_JSON: usize = 100;

#[derive(Serialize)]
struct SurveyResult<'a> {
    routes: &'a [RouteResult],
    suspects: Vec<SuspectResult>,
    heavy: Vec<HeavyResult>,
}

#[derive(Serialize)]
struct RouteResult {
    route: String,
    requests: u64,
    clients: u64,
    failures: u64,
    of_suspects: u64,
}

#[derive(Serialize)]
struct SuspectResult {
    name: String,
    kind: &'static str,
    keys: Vec<String>,
    key_count: usize,
    route: String,
    requests: u64,
    evidence: String,
}

#[derive(Serialize)]
struct HeavyResult {
    key: String,
    route: String,
    requests: u64,
    reason: String,
}

fn short_route(route: &[u8]) -> String {
    shortened(&printable(route), 44)
}

/// As in "198.51.100.7 and 11 more".
pub fn name_of(suspect: &Suspect) -> String {
    match suspect.names.len() - 1 {
        0 => short_key(&suspect.names[0]),
        more => format!(
            "{} and {} more",
            short_key(&suspect.names[0]),
            count(more as u64)
        ),
    }
}

/// As in "198.51.100.7 and 11 more on /login".
pub fn name_and_route(suspect: &Suspect, found: &Findings) -> String {
    match found.route(suspect.route) {
        [] => name_of(suspect),
        route => format!("{} on {}", name_of(suspect), short_route(route)),
    }
}

fn evidence(suspect: &Suspect, found: &Findings, requests: u64) -> String {
    let subject = if suspect.names.len() > 1 {
        "The first"
    } else {
        "It"
    };
    format!(
        "{}: {}, {} of all. {subject} {}.",
        name_and_route(suspect, found),
        plural(suspect.requests, "request"),
        percent(suspect.requests, requests),
        suspect.evidence
    )
}

/// The suspects, and the heavy traffic that is not one.
pub fn who_stands_out(found: &Findings, requests: u64) -> Vec<Block> {
    let mut blocks = if found.suspects.is_empty() {
        vec![Block::Paragraph(
            "No client stands out as a suspect.".into(),
        )]
    } else {
        let each = found
            .suspects
            .iter()
            .map(|suspect| evidence(suspect, found, requests));
        vec![
            Block::Heading("Suspects".into()),
            Block::Bullets(each.collect()),
        ]
    };
    let excused = |heavy: &Heavy| {
        format!(
            "{} ({}) {}.",
            short_key(&heavy.name),
            plural(heavy.requests, "request"),
            heavy.excuse
        )
    };
    let mut heavy = Vec::from_iter(found.heavy.iter().take(MOST_HEAVY).map(excused));
    if found.heavy.len() > MOST_HEAVY {
        heavy.push(format!(
            "There are {} more.",
            count((found.heavy.len() - MOST_HEAVY) as u64)
        ));
    }
    if !heavy.is_empty() {
        blocks.extend([
            Block::Heading("Heavy, and no suspects".into()),
            Block::Bullets(heavy),
        ]);
    }
    blocks
}

/// Adds the routes' file and the JSON, and returns the table of routes.
pub fn add_survey(report: &mut Report, found: &Findings, requests: u64) -> Vec<Block> {
    let routes = Vec::from_iter(found.busiest_routes().into_iter().map(|used| RouteResult {
        route: json_key(&used.route),
        requests: used.requests,
        clients: used.clients,
        failures: used.failures,
        of_suspects: used.of_suspects,
    }));
    let suspect = |suspect: &Suspect| SuspectResult {
        name: name_of(suspect),
        kind: suspect.evidence.kind(),
        keys: suspect
            .names
            .iter()
            .take(MOST_KEYS_IN_JSON)
            .map(|name| json_key(name))
            .collect(),
        key_count: suspect.names.len(),
        route: json_key(found.route(suspect.route)),
        requests: suspect.requests,
        evidence: evidence(suspect, found, requests),
    };
    let heavy = |heavy: &Heavy| HeavyResult {
        key: json_key(&heavy.name),
        route: json_key(found.route(heavy.route)),
        requests: heavy.requests,
        reason: heavy.excuse.to_string(),
    };
    report.set_result(&SurveyResult {
        routes: &routes[..routes.len().min(MOST_KEYS_IN_JSON)],
        suspects: found.suspects.iter().map(suspect).collect(),
        heavy: found.heavy.iter().map(heavy).collect(),
    });
    let keys = found
        .keys
        .iter()
        .map(|(noun, keys)| format!("{noun} ({})", count(*keys)));
    let keys = Block::Note(format!("The log offers these keys: {}.", listed(keys)));
    if routes.is_empty() {
        return vec![keys];
    }
    report.sheets.push(Sheet::of_objects("routes.csv", &routes));
    let table = Table::of(&routes[..routes.len().min(MOST_ROUTES)])
        .text("busiest routes", |row| short_route(row.route.as_bytes()))
        .count("requests", |row| row.requests)
        .figure("share", |row| percent(row.requests, requests))
        .count("clients", |row| row.clients)
        .figure("failed", |row| percent(row.failures, row.requests))
        .figure("from\nsuspects", |row| {
            percent(row.of_suspects, row.requests)
        });
    vec![Block::Table(table.finish()), keys]
}

#[derive(Serialize)]
struct ClientResult {
    client: PortraitResult,
}

#[derive(Serialize)]
struct PortraitResult {
    key: String,
    requests: u64,
    routes: Vec<RouteOfAKeyResult>,
}

#[derive(Serialize)]
struct RouteOfAKeyResult {
    route: String,
    requests: u64,
    statuses: std::collections::BTreeMap<u16, u64>,
}

/// Adds one key's routes and statuses, beside the share that each route has of all requests.
fn add_portrait(report: &mut Report, portrait: &Portrait, found: &Findings, requests: u64) {
    let statuses = |row: &RouteOfAKey| {
        let each = row
            .statuses
            .iter()
            .take(3)
            .map(|(status, times)| format!("{status}: {}", percent(*times, row.requests)));
        Vec::from_iter(each).join(", ")
    };
    let of_everyone = |row: &RouteOfAKey| {
        found
            .routes
            .iter()
            .find(|used| used.route == row.route)
            .map_or(0, |used| used.requests)
    };
    let table = Table::of(&portrait.routes[..portrait.routes.len().min(MOST_ROUTES)])
        .text("route", |row| {
            if row.route.is_empty() {
                "-".into()
            } else {
                short_route(&row.route)
            }
        })
        .text("statuses", statuses)
        .count("requests", |row| row.requests)
        .figure("share of\nits own", |row| {
            percent(row.requests, portrait.requests)
        })
        .figure("share of\nthe others'", |row| {
            percent(
                of_everyone(row) - row.requests,
                requests - portrait.requests,
            )
        });
    let heading = format!(
        "What {} sent: {}",
        short_key(&portrait.key),
        plural(portrait.requests, "request")
    );
    report
        .conclusion
        .extend([Block::Heading(heading), Block::Table(table.finish())]);
    let route = |row: &RouteOfAKey| RouteOfAKeyResult {
        route: json_key(&row.route),
        requests: row.requests,
        statuses: row.statuses.iter().copied().collect(),
    };
    let client = PortraitResult {
        key: json_key(&portrait.key),
        requests: portrait.requests,
        routes: portrait.routes.iter().map(route).collect(),
    };
    report.set_result(&ClientResult { client });
}

/// Adds all of a survey to the report of `inspect`.
pub fn add_to_inspection(
    report: &mut Report,
    found: &Findings,
    portrait: Option<&Portrait>,
    requests: u64,
) {
    let routes = add_survey(report, found, requests);
    report
        .tables
        .extend(routes.into_iter().chain(who_stands_out(found, requests)));
    if let Some(portrait) = portrait {
        add_portrait(report, portrait, found, requests);
    }
}
