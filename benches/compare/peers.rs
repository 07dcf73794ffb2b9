//! Other programs that read an access log, on the same log. Each is run only if it is on the PATH.

use std::path::Path;
use std::process::Command;

use crate::header;
use crate::inputs::Inputs;
use crate::process::{Taken, median_of_each};
use crate::site::{bare_limit, shop};

/// Counts what a fixed window of 100 a minute would refuse.
fn duckdb(log: &Path) -> Command {
    let query = format!(
        "SELECT coalesce(sum(requests - 100), 0) FROM (
           SELECT count(*) AS requests
           FROM read_csv('{}', delim = ' ', header = false, all_varchar = true)
           GROUP BY column0, epoch(strptime(column3, '[%d/%b/%Y:%H:%M:%S'))::BIGINT // 60
         ) WHERE requests > 100",
        log.display()
    );
    let mut command = Command::new("duckdb");
    command.args(["-csv", "-noheader", "-c", &query]);
    command
}

fn goaccess(log: &Path) -> Command {
    let mut command = Command::new("goaccess");
    command
        .arg(log)
        .args(["--log-format=COMBINED", "--no-progress", "--output=json"]);
    command
}

fn assert_same_refusals(duckdb: &Taken, ours: &Taken) {
    let summary: serde_json::Value = serde_json::from_str(&ours.stdout).unwrap();
    assert_eq!(
        summary["results"][0]["rejected"].to_string(),
        duckdb.stdout.trim()
    );
}

pub fn on_one_log(inputs: &Inputs) {
    let log = &shop(inputs);
    header(&["peer", "takes", "ratesim", "ratesim is faster by"]);
    for (name, peer) in [
        ("DuckDB, one fixed window", duckdb(log)),
        ("GoAccess, its own report", goaccess(log)),
    ] {
        let program = peer.get_program().to_owned();
        if Command::new(&program).arg("--version").output().is_err() {
            println!("| {name} | not installed | | |");
            continue;
        }
        let [theirs, ours] = median_of_each([peer, bare_limit(log)]);
        if program == "duckdb" {
            assert_same_refusals(&theirs, &ours);
        }
        println!(
            "| {name} | {theirs} | {ours} | {} |",
            ours.lead_over(&theirs)
        );
    }
}
