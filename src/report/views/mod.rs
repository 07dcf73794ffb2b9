//! Each command's result as a report.

mod answer;
mod attack;
mod by_rule;
mod capacity;
mod changes;
mod classes;
mod clients;
mod doubts;
mod error_log;
mod explain;
mod export;
mod findings;
mod inspect;
mod list;
mod live;
mod player;
mod results;
mod rule_findings;
mod run;
mod run_result;
mod settled;
mod size;
mod suggest;
mod survey;
mod sweep;
mod tables;
#[cfg(test)]
mod tests;
mod tune;

mod upstream;
mod verdict;
mod verify;

pub use attack::attack;
pub use capacity::capacity;
pub use clients::add_clients;
pub use doubts::{add_checks, check_in_words, in_words as doubt_in_words};
pub use error_log::error_log;
pub use explain::explain;
pub use export::{add_patch, export};
pub use inspect::inspect;
pub use list::list;
pub use live::live;
pub use player::{Picture, Verdict, picture};
pub use run::whole_run;
pub use size::size;
pub use suggest::{FREE, Suggestion, suggest};
pub use survey::add_to_inspection;
pub use sweep::sweep;
pub use tune::{tune, tune_each};
pub use verdict::http_reply;
pub use verify::{verify_log, verify_program, verify_server};

use serde::Serialize;

use super::Report;
use super::document::Block;
use super::table::times;
use crate::model::Micros;
use crate::model::text::{count, printable, short_name};
use crate::run::{Loaded, already_limited};
use crate::scenario::Scenario;

/// The fields that open the result of every command that reads traffic.
#[derive(Serialize)]
struct About<'a> {
    name: &'a str,
    title: &'a str,
    seed: u64,
    trace: TraceFacts,
}

#[derive(Serialize)]
struct TraceFacts {
    requests: u64,
    keys: u64,
    skipped_rows: u64,
    filtered_rows: u64,
    other_lines: u64,
    total_cost: u64,
    start_us: Micros,
    end_us: Micros,
    tick_us: Micros,
}

/// Starts a report with the scenario's title and a description of its traffic.
fn about<'a>(scenario: &Scenario, loaded: &Loaded) -> Report<'a> {
    let mut report = about_statuses(scenario, loaded);
    report.warnings.extend(already_limited(&loaded.reading));
    report
}

/// The same, for a report that speaks of the log's own refusals itself.
fn about_statuses<'a>(scenario: &Scenario, loaded: &Loaded) -> Report<'a> {
    let facts = &loaded.workload.facts;
    let reading = &loaded.reading;
    let synthetic = || format!("synthetic; {}", loaded.extent());
    let mut report = Report {
        title: scenario.title.clone(),
        intro: Block::paragraphs(&scenario.description).collect(),
        settings: vec![
            (
                "traffic".into(),
                loaded.understood().unwrap_or_else(synthetic),
            ),
            ("seed".into(), scenario.seed.to_string()),
        ],
        warnings: loaded.warnings(),
        ..Report::default()
    };
    for variant in &scenario.variants {
        let routing = variant.policy.routing();
        let warnings = routing.iter().flat_map(|routing| &*routing.warnings);
        report.warnings.extend(warnings.cloned().map(Into::into));
    }
    // A sweep gives its settings other values, which may bring them into use.
    if scenario.sweep.is_none() {
        let idle = scenario.idle_settings();
        report.warnings.extend(idle.into_iter().map(Into::into));
    }
    report.set_result(&About {
        name: &scenario.name,
        title: &scenario.title,
        seed: scenario.seed,
        trace: TraceFacts {
            requests: facts.requests,
            keys: facts.keys,
            skipped_rows: reading.skipped,
            filtered_rows: reading.filtered,
            other_lines: reading.other_lines,
            total_cost: facts.total_cost,
            start_us: facts.start,
            end_us: facts.end,
            tick_us: facts.tick,
        },
    });
    report
}

/// Sums up the traffic, as in "Traffic: 200 requests, 1 key, over 2 s."
fn traffic_line(loaded: &Loaded) -> String {
    match loaded.reading.skipped {
        0 => format!("Traffic: {}.", loaded.extent()),
        skipped => format!(
            "Traffic: {}; bad rows skipped: {}.",
            loaded.extent(),
            count(skipped)
        ),
    }
}

fn short_key(key: &[u8]) -> String {
    short_name(key, 40)
}

/// Converts a key for JSON, which cannot hold arbitrary bytes. Only a key that is not UTF-8 is
/// escaped.
fn json_key(key: &[u8]) -> String {
    std::str::from_utf8(key).map_or_else(|_| printable(key), str::to_owned)
}
