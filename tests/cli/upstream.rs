//! The server behind the limiter, on small timelines and against queueing theory.

use serde_json::{Value, json};

use crate::support::{Sandbox, mismatches};

const NO_LIMIT: &str = "limit = '1000000/1s'\nalgorithm = 'gcra'";

/// Runs 400,000 Poisson requests, 100 a second, with exponential durations.
fn markovian(mean: &str, rule: &str, flags: &str) -> Value {
    let sandbox = Sandbox::new();
    sandbox.write(
        "s.toml",
        format!(
            "[[rule]]\nname = 'r'\n{rule}\n[[traffic]]\ntype = 'poisson'\nrate = '100/s'\nduration = \
             '4000s'\ntakes = {{ type = 'exponential', mean = '{mean}' }}"
        ),
    );
    sandbox.in_memory(&format!("s.toml {flags}"))["results"][0].clone()
}

#[track_caller]
fn assert_near(found: f64, expected: f64) {
    assert!(
        (found / expected - 1.0).abs() < 0.04,
        "{found}, not {expected}"
    );
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

/// The share of requests that find every one of `servers` busy under this load, in erlangs.
fn erlang_b(servers: u32, load: f64) -> f64 {
    (1..=servers).fold(1.0, |blocked, n| {
        load * blocked / (f64::from(n) + load * blocked)
    })
}

#[test]
fn workers_with_no_queue_and_a_concurrent_rule_both_lose_what_erlang_b_says() {
    for (servers, mean, load) in [(1, "10ms", 1.0), (5, "30ms", 3.0), (10, "120ms", 12.0)] {
        let upstream = markovian(mean, NO_LIMIT, &format!("--workers {servers} --queue 0"));
        let lost = number(&upstream["upstream"]["dropped"]);
        assert_near(
            lost / number(&upstream["accepted"]),
            erlang_b(servers, load),
        );
        assert_eq!(
            number(&markovian(mean, &format!("concurrent = {servers}"), "")["rejected"]),
            lost
        );
    }
}

#[test]
fn one_worker_has_the_wait_and_the_latency_of_m_m_1() {
    // 100 come in a second and 200 can be served, so the latency is exponential with a mean of 10 ms.
    let result = markovian("5ms", NO_LIMIT, "--workers 1 --timeout 20ms");
    let figure = |name: &str| number(&result["upstream"][name]);
    assert_near(figure("mean_wait_us"), 5_000.0);
    assert_near(figure("p99_latency_us"), 10_000.0 * 100f64.ln());
    assert_near(
        figure("timed_out") / number(&result["accepted"]),
        (-2f64).exp(),
    );
}

#[test]
fn a_request_is_in_flight_while_it_waits_for_a_worker() {
    // So one worker behind four places is M/M/1/4, which at a load of 1 loses a fifth.
    let placed = markovian("10ms", "concurrent = 4", "--workers 1");
    let queued = markovian("10ms", NO_LIMIT, "--workers 1 --queue 3");
    assert_eq!(placed["rejected"], queued["upstream"]["dropped"]);
    assert_eq!(
        placed["upstream"]["mean_wait_us"],
        queued["upstream"]["mean_wait_us"]
    );
    assert_near(
        number(&placed["rejected"]) / number(&queued["accepted"]),
        0.2,
    );
}

fn on_timeline(rows: &str, scenario: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let rows: String = rows.split(' ').map(|row| format!("a,{row}\n")).collect();
    sandbox.write("t.csv", format!("key,time,duration\n{rows}"));
    sandbox.write(
        "s.toml",
        format!("{scenario}\n[[traffic]]\ntype = 'file'\npath = 't.csv'"),
    );
    sandbox
}

#[test]
fn each_request_completes_times_out_or_is_dropped_and_redis_agrees() {
    // The second waits 2 s and ends just in time. The third finds no place. The fourth takes the one
    // that the second leaves at that instant, and ends 1 µs late.
    let sandbox = on_timeline(
        "0,2 0,1 1,1 2,2.000001",
        "policy = { limit = '9/1s', algorithms = 'gcra' }",
    );
    let summary =
        sandbox.json("run s.toml --workers 1 --queue 1 --timeout 3s --backend redis --out out");
    let expected = json!({
        "completed": 2, "dropped": 1, "timed_out": 1, "mean_wait_us": 1_000_000, "p99_latency_us": 3_000_001,
    });
    assert_eq!(mismatches(&summary["results"]), [0]);
    for run in [
        &summary["results"][0],
        &summary["results"][1],
        &summary["no_limiter"][0],
    ] {
        assert_eq!(run["upstream"], expected);
    }
    assert_eq!(sandbox.rows("out/summary.csv")[0]["upstream_dropped"], "1");
    assert!(sandbox.path("out/upstream.svg").exists());
}

#[test]
fn the_wait_in_the_limiter_is_latency_but_no_wait_for_a_worker() {
    let sandbox = on_timeline(
        "0,1 0,1 0,1",
        "policy = { limit = '1/1s', burst = 3, algorithms = 'leaky-bucket' }",
    );
    let summary = sandbox.in_memory("s.toml --workers 1");
    let figures =
        |run: &Value| ["mean_wait_us", "p99_latency_us"].map(|name| number(&run["upstream"][name]));
    assert_eq!(figures(&summary["results"][0]), [0.0, 3e6]);
    assert_eq!(figures(&summary["no_limiter"][0]), [1e6, 3e6]);
}

#[test]
fn a_dropped_request_gives_its_place_back_at_once() {
    let sandbox = on_timeline("0,5 1,5 2,5", "rule = [{ name = 'busy', concurrent = 2 }]");
    let result = &sandbox.in_memory("s.toml --workers 1 --queue 0")["results"][0];
    assert_eq!(
        (&result["rejected"], &result["upstream"]["dropped"]),
        (&json!(0), &json!(2))
    );
}

#[test]
fn a_request_that_is_sent_again_after_a_timeout_is_audited_each_time() {
    let scenario = "policy = { limit = '2/1m', algorithms = 'sliding-log' }\nupstream = { workers = 9, \
                    timeout = '1s' }\nfleet.retry = { strategy = 'immediate', attempts = 4 }";
    let sandbox = on_timeline("0,5", scenario);
    let summary = sandbox.in_memory("s.toml --decisions d.csv");
    let times: Vec<_> = sandbox
        .rows("d.csv")
        .iter()
        .map(|row| row["time_us"].clone())
        .collect();
    assert_eq!(times, ["0", "1000000", "2000000", "2000000"]);
    let result = &summary["results"][0];
    let names = [
        "accepted",
        "rejected",
        "peak_window",
        "wrongly_rejected",
        "attempts",
        "succeeded",
    ];
    assert_eq!(
        names.map(|name| number(&result[name])),
        [2.0, 1.0, 2.0, 0.0, 4.0, 0.0]
    );
    assert_eq!(summary["no_limiter"][0]["upstream"]["timed_out"], 4);
}

#[test]
fn tune_finds_the_highest_limit_that_meets_the_p99() {
    // Of ten requests at once that take a second each, three can end within 3 s.
    let rows = ["0,1"; 10].join(" ");
    for policy in [
        "policy.limit = '1/1m'",
        "rule = [{ name = 'busy', concurrent = 1 }]",
    ] {
        let sandbox = on_timeline(&rows, policy);
        let tune =
            |flags: &str| sandbox.json(&format!("tune s.toml --no-files --workers 1 {flags}"));
        assert_eq!(tune("--max-p99 3s")["results"][0]["limit"], 3);
        assert_eq!(tune("--max-p99 3s --queue 1")["results"][0]["limit"], 2);
        assert_eq!(tune("--max-p99 999ms")["results"][0]["limit"], Value::Null);
        assert_eq!(tune("--max-p99 10s")["needs_a_limit"], false);
    }
}

#[test]
fn tune_finds_a_narrow_range_of_limits_between_two_that_fail() {
    // Each request takes 100 ms. Past 10 a second they pile up at the worker, and at 9 the last in
    // the bucket's queue waits too long.
    let rows: Vec<String> = (0..2000).map(|index| format!("{index}e-2,0.1")).collect();
    let sandbox = on_timeline(
        &rows.join(" "),
        "policy = { limit = '1/1s', burst = 5, algorithms = 'leaky-bucket' }",
    );
    let found = sandbox.json("tune s.toml --no-files --workers 1 --max-p99 510ms");
    assert_eq!(found["results"][0]["limit"], 10);
}

#[test]
fn an_upstream_that_makes_no_sense_is_refused() {
    let sandbox = on_timeline("0,1", "rule = [{ name = 'busy', concurrent = 2 }]");
    for (arguments, words) in [
        ("run s.toml --workers 0", "from 1 to 1,000,000 workers"),
        ("run s.toml --queue 5", "--workers"),
        ("run s.toml --workers 1 --timeout 0s", "over 0"),
        (
            "run s.toml --workers 1 --store synced",
            "needs the local, split or shared store",
        ),
        (
            "run s.toml --workers 1 --backend redis",
            "cannot repeat a concurrent rule in front of",
        ),
        ("tune s.toml --max-p99 1s", "--workers"),
        (
            "tune s.toml --workers 1 --max-rejected 1%",
            "only on --max-p99",
        ),
    ] {
        sandbox.run(arguments).failed(2, words);
    }
}
