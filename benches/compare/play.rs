//! How long `ratesim play` takes to answer when a limit is moved, on a million requests.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;
use std::time::Instant;

use serde_json::{Value, json};

use crate::header;
use crate::inputs::{Inputs, LIMIT};
use crate::process::{once, ratesim, spread};

/// `page` is the address that was printed, without its scheme.
fn ask(page: &str, question: &str, body: &Value) -> Value {
    let (host, folder) = page.split_once('/').unwrap();
    let (body, mut reply) = (body.to_string(), String::new());
    let mut stream = TcpStream::connect(host).unwrap();
    let head = format!(
        "Host: {host}\r\nConnection: close\r\nContent-Length: {}",
        body.len()
    );
    stream
        .write_all(
            format!("POST /{folder}api/{question} HTTP/1.1\r\n{head}\r\n\r\n{body}").as_bytes(),
        )
        .unwrap();
    stream.read_to_string(&mut reply).unwrap();
    reply.split_once("\r\n\r\n").unwrap().1.parse().unwrap()
}

pub fn updates(inputs: &Inputs) {
    let trace = inputs.generated(2500, 400, 100_000);
    let policy = inputs.path("client-and-ceiling.toml");
    let rules = format!(
        "rule = [{{ name = 'client', limit = '{LIMIT}' }}, {{ name = 'all', scope = 'global', limit = '1500/1s' }}]"
    );
    std::fs::write(&policy, rules).unwrap();
    header(&["policy", "an update", "range", "a whole `run` takes"]);
    for (name, flags) in [
        ("one limit", ["--limit", LIMIT]),
        ("three stacked limits", ["--limit", "100/60s+10/1s+2000/1h"]),
        (
            "a client and a global rule",
            ["--policy", policy.to_str().unwrap()],
        ),
    ] {
        let mut command = ratesim("play", &trace, "");
        let mut server = command
            .args(flags)
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut url = String::new();
        BufReader::new(server.stdout.take().unwrap())
            .read_line(&mut url)
            .unwrap();
        let page = url.trim().trim_start_matches("http://");
        let rules = ask(page, "start", &json!({}))["recorded"]["rules"].take();
        let mut limits: Vec<Value> = rules
            .as_array()
            .unwrap()
            .iter()
            .map(|rule| rule["limit"].clone())
            .collect();
        let mut update = |limit: u64| {
            limits[0] = limit.into();
            let started = Instant::now();
            ask(
                page,
                "recorded",
                &json!({ "algorithm": "sliding-log", "limits": limits }),
            );
            started.elapsed().as_secs_f64() * 1000.0
        };
        // The page asks about the policy as given when it opens.
        update(100);
        let [lowest, median, highest] = spread((1..=21).map(|step| update(10 * step)));
        server.kill().and_then(|()| server.wait()).unwrap();
        let run = once(
            ratesim(
                "run",
                &trace,
                "--algorithm sliding-log --backend memory --no-files",
            )
            .args(flags),
        );
        let ratio = run.seconds * 1000.0 / median;
        println!(
            "| {name} | {median:.0} ms | {lowest:.0} to {highest:.0} ms | {ratio:.1}× as long |"
        );
    }
}
