//! `ratesim size`, held against real servers.

use serde_json::json;

use crate::support::server::Server;
use crate::support::{Sandbox, column};

const INTERVIEW: &str = "size --no-files --users 100M --rate 1M/s --limit 100/1m";

#[test]
fn each_step_follows_from_the_assumptions() {
    let flags = "--backend memory --algorithm fixed-window,token-bucket";
    let sized = Sandbox::new().json(&format!("{INTERVIEW} {flags}"));
    assert_eq!(
        column(&sized["results"], "live_keys"),
        [61_000_000, 1_600_000]
    );
    assert_eq!(column(&sized["results"], "shards"), [41, 41]);

    let assumed = "--key-life 1h --key-length 40 --replicas 2 --shard-memory 1GB --shard-rate 200k \
                   --utilisation 50% --call-bytes 100";
    let sized = Sandbox::new().json(&format!("{INTERVIEW} {flags} {assumed}"));
    let expected = json!({
        "algorithm": "fixed-window", "key_life_us": 3_600_000_000u64, "live_keys": 100_000_000,
        "entries_per_key": 1, "bytes_per_key": 200, "memory_bytes": 20_000_000_000u64,
        "memory_with_replicas_bytes": 60_000_000_000u64, "calls_per_second": 1_000_000,
        "network_bytes_per_second": 100_000_000, "shards_for_memory": 40, "shards_for_load": 10,
        "shards": 40, "servers": 120,
    });
    assert_eq!(sized["results"][0], expected);
}

#[test]
fn without_redis_it_says_so_and_its_recorded_figures_are_near() {
    let sandbox = Sandbox::new();
    let all = "fixed-window,sliding-log,sliding-counter,token-bucket,leaky-bucket,gcra,anchored-window,sub-window";
    for limit in ["100/1m", "500/1m"] {
        let arguments = format!(
            "size --no-files --users 1000 --rate 1M/s --limit {limit} --algorithm {all} --json"
        );
        let without = sandbox
            .command(&arguments)
            .env("PATH", "")
            .output()
            .unwrap();
        assert!(String::from_utf8_lossy(&without.stderr).contains("recorded figures"));
        let recorded: serde_json::Value = serde_json::from_slice(&without.stdout).unwrap();
        let measured = sandbox.json(&arguments.replace(" --json", ""));
        assert!(recorded["measured_on"].is_null() && measured["measured_on"].is_string());
        let [recorded, measured] =
            [recorded, measured].map(|sized| column(&sized["results"], "bytes_per_key"));
        // Later versions of Redis take up to a third less.
        let is_near = |(recorded, measured): (&u64, &u64)| {
            (0.6..1.15).contains(&(*measured as f64 / *recorded as f64))
        };
        assert!(
            recorded.iter().zip(&measured).all(is_near),
            "{recorded:?} {measured:?}"
        );
    }
}

#[test]
#[ignore = "fills a server with a million keys: tests/run.sh --all"]
fn a_server_with_a_million_keys_grows_by_what_was_worked_out() {
    let sandbox = Sandbox::new();
    let sized = sandbox
        .json("size --no-files --users 1M --rate 1M/s --limit 100/1m --algorithm fixed-window");
    let script = sandbox.run("script fixed-window").done().stdout;
    let server = Server::start("");
    let mut link = redis::Client::open(server.socket_url())
        .unwrap()
        .get_connection()
        .unwrap();
    let sha: String = redis::cmd("SCRIPT")
        .arg("LOAD")
        .arg(script)
        .query(&mut link)
        .unwrap();
    let used = || {
        server
            .ask::<redis::InfoDict>("INFO memory")
            .get::<f64>("used_memory")
            .unwrap()
    };
    let before = used();
    for thousand in 0..1000 {
        let mut calls = redis::pipe();
        for user in 0..1000 {
            let key = format!("rate-limit:user:{:016}", 1000 * thousand + user);
            let arguments = ["100", "60000000", "", "", "", "3600000"];
            calls
                .cmd("EVALSHA")
                .arg(&sha)
                .arg(1)
                .arg(key)
                .arg(&arguments)
                .ignore();
        }
        calls.exec(&mut link).unwrap();
    }
    let ratio = sized["results"][0]["memory_bytes"].as_f64().unwrap() / (used() - before);
    eprintln!("worked out against real: {ratio:.3}");
    assert!((0.95..1.05).contains(&ratio), "{ratio}");
}

#[test]
fn assumptions_that_cannot_hold_are_refused() {
    let sandbox = Sandbox::new();
    for (flags, words) in [
        ("--utilisation 0%", "needs room"),
        ("--shard-memory 16", "with its unit"),
        ("--shard-rate 0", "at least 1"),
        ("--key-life 1ms", "give at least 600 ms"),
        (
            "--shard-rate 1 --utilisation 0.1%",
            "more shards would not help",
        ),
    ] {
        sandbox
            .run(&format!("{INTERVIEW} {flags}"))
            .failed(2, words);
    }
}
