//! Policies on an access log: about two million lines of the made-up shop that the tests use.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::header;
use crate::inputs::{Inputs, LIMIT, lines_of};
use crate::process::{Taken, median_of_each, once, ratesim};

const FOUR_RULES: &str = "
rule = [
  { name = 'client', limit = '100/1m', algorithm = 'token-bucket' },
  { name = 'goods', where = 'path~^/goods/', prefix = '24,64', limit = '1000/1h', algorithm = 'sliding-counter' },
  { name = 'user', key = 'user', limit = '60/1m', algorithm = 'sliding-log' },
  { name = 'all', scope = 'global', limit = '600/1m', algorithm = 'fixed-window' },
]";

const ORDINARY: &str = r#"
geo $is_ours { default 0; 192.0.2.0/24 1; }
map $is_ours $client { 0 $binary_remote_addr; 1 ""; }
limit_req_zone $client zone=pages:10m rate=60r/m;
limit_req_zone $client zone=search:10m rate=10r/m;
limit_req_zone $server_name zone=pay:1m rate=20r/m;
server {
  server_name shop.example;
  limit_req zone=pages burst=40 nodelay;
  location / { proxy_pass http://shop; }
  location = /health { return 200; }
  location = /find { limit_req zone=search burst=10 nodelay; proxy_pass http://shop; }
  location = /pay { limit_req zone=pay burst=20; limit_req zone=pages burst=40; proxy_pass http://shop; }
  location /goods/ { proxy_pass http://shop; }
  location ~ ^/goods/[^/]+/stock$ { limit_req zone=pages burst=80 nodelay; proxy_pass http://shop; }
  location ~* \.(jpg|png|css)$ { limit_req zone=pages burst=200 nodelay; proxy_pass http://shop; }
  location /receipts/ { limit_req zone=search burst=10 nodelay; proxy_pass http://shop; }
  location /trade/ { proxy_pass http://shop; }
}"#;

const LOG_FORMAT: &str = r#"$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent "$http_referer" "$http_user_agent" $host $request_length $ssl_protocol $request_id"#;

pub fn shop(inputs: &Inputs) -> PathBuf {
    inputs.made("shop.log", |path| {
        let program = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files/shop.py");
        once(
            Command::new("python3")
                .arg(program)
                .arg(inputs.path("shop"))
                .args(["1", "38"]),
        );
        fs::rename(inputs.path("shop/access.log"), path).unwrap();
    })
}

/// The same clients and times, but only as many different requests as a small site has.
fn with_repeating_targets(inputs: &Inputs) -> PathBuf {
    let source = shop(inputs);
    let halves = || {
        lines_of(&source).map(|mut start| {
            let request = start.split_off(start.find('"').unwrap());
            (start, request)
        })
    };
    let requests = Vec::from_iter(halves().take(10_000).map(|(_, request)| request));
    let lines = halves()
        .zip(requests.iter().cycle())
        .map(|((start, _), request)| start + request);
    inputs.of_lines("repeating.log", lines)
}

fn written(inputs: &Inputs, name: &str, text: &str) -> PathBuf {
    fs::write(inputs.path(name), text).unwrap();
    inputs.path(name)
}

fn run(log: &Path, flags: &str) -> Command {
    ratesim(
        "run",
        log,
        &format!("--backend memory --json --no-files {flags}"),
    )
}

pub fn bare_limit(log: &Path) -> Command {
    run(log, &format!("--limit {LIMIT}"))
}

fn with_policy(log: &Path, policy: PathBuf) -> Command {
    let mut command = run(log, "--policy");
    command.arg(policy);
    command
}

/// A server with this many locations of one kind, of which only the last few meet any request.
fn with_locations(inputs: &Inputs, count: usize, modifier: &str) -> PathBuf {
    let idle = (5..count).map(|number| format!("section{number}/"));
    let location = |path: String| {
        format!(
            "location {modifier}/{path} {{ limit_req zone=pages burst=40 nodelay; proxy_pass http://shop; }}\n"
        )
    };
    let busy = ["goods/", "pictures/", "find", "pay", "trade/"].map(String::from);
    let locations = String::from_iter(idle.chain(busy).map(location));
    let text = format!(
        "limit_req_zone $binary_remote_addr zone=pages:10m rate=60r/m;\nserver {{\n{locations}}}"
    );
    written(
        inputs,
        &format!("{count}-locations-{}.conf", modifier.len()),
        &text,
    )
}

fn print_pair(name: &str, taken: &Taken, against: &str, other: &Taken) {
    println!(
        "| {name} | {taken} | {against} | {} |",
        other.lead_over(taken)
    );
}

pub fn policies(inputs: &Inputs) {
    let log = &shop(inputs);
    header(&["run", "takes", "against", "ratio"]);
    let [bare, four, ordinary, suggest] = median_of_each([
        bare_limit(log),
        with_policy(log, written(inputs, "four.toml", FOUR_RULES)),
        with_policy(log, written(inputs, "ordinary.conf", ORDINARY)),
        ratesim("suggest", log, "--json --no-files"),
    ]);
    println!("| one limit, five algorithms | {bare} | | |");
    print_pair(
        "four pinned rules with different keys",
        &four,
        "one limit",
        &bare,
    );
    print_pair("an ordinary nginx.conf", &ordinary, "one limit", &bare);
    print_pair("`suggest`", &suggest, "one limit", &bare);
    let repeating = &with_repeating_targets(inputs);
    let [bare, ordinary] = median_of_each([
        bare_limit(repeating),
        with_policy(repeating, inputs.path("ordinary.conf")),
    ]);
    print_pair(
        "the same nginx.conf, where targets repeat",
        &ordinary,
        "one limit",
        &bare,
    );
    for (kind, modifier, log) in [
        ("prefix locations", "", log),
        (
            "regular expressions, where targets repeat",
            "~ ^",
            repeating,
        ),
    ] {
        let [few, many] = median_of_each(
            [5, 5000].map(|count| with_policy(log, with_locations(inputs, count, modifier))),
        );
        print_pair(&format!("5,000 {kind}"), &many, "5 of them", &few);
    }

    let more = " shop.example 412 TLSv1.3 7f3a9c1e77b04c0d";
    let longer = inputs.of_lines("longer.log", lines_of(log).map(|line| line + more));
    let mut pasted = bare_limit(&longer);
    pasted.args(["--log-format", LOG_FORMAT]);
    let [combined, pasted] = median_of_each([bare_limit(&longer), pasted]);
    print_pair(
        "a pasted `log_format` with four more fields",
        &pasted,
        "the same log as combined",
        &combined,
    );
}
