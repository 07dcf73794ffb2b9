//! `ratesim live`. Only what holds at any speed is asserted.

use crate::redis::ALGORITHMS;
use crate::support::server::Server;
use crate::support::{Sandbox, column, names_in};

#[test]
fn a_script_accepts_exactly_its_capacity_and_read_then_write_overshoots() {
    let summary = Sandbox::new().json(&format!(
        "live race --limit 500/1s --gateways 16 --algorithm {ALGORITHMS} --no-files"
    ));
    let accepted = column(&summary["race"], "accepted");
    assert_eq!(accepted[..8], [500; 8]);
    assert!(accepted[8] > 500);
}

#[test]
fn the_cost_is_measured_on_a_cluster_and_accounts_for_every_request() {
    let flags = "--rate 500/s --duration 400ms --algorithm gcra --backend redis-cluster --no-files";
    let cost = &Sandbox::new().json(&format!("live cost {flags}"))["cost"];
    assert_eq!(
        column(cost, "decisions")[0] + column(cost, "unsent")[0],
        200
    );
    let latencies =
        ["p50_latency_us", "p99_latency_us", "p999_latency_us"].map(|field| column(cost, field)[0]);
    assert!(latencies[0] > 0 && latencies.is_sorted() && column(cost, "estimated_shards")[0] > 0);
}

#[test]
fn the_users_server_is_left_empty_and_is_never_put_through_an_outage() {
    let server = Server::start("");
    let sandbox = Sandbox::new();
    let flags = format!(
        "--algorithm token-bucket --requests 300 --no-files --redis-url {}",
        server.url("")
    );
    let summary = sandbox.json(&format!("live {flags}"));
    assert!(
        summary["race"].is_array() && summary["cost"].is_array() && summary["outage"].is_null()
    );
    assert!(server.keys().is_empty());
    sandbox
        .run(&format!("live outage {flags}"))
        .failed(2, "only on a private one");
}

#[test]
fn an_outage_is_decided_by_the_policy_and_then_recovers() {
    for (flags, by_policy, never) in [
        (
            "--fault freeze --on-failure open",
            "policy_accepted",
            "policy_rejected",
        ),
        (
            "--fault kill --on-failure closed",
            "policy_rejected",
            "policy_accepted",
        ),
    ] {
        let sandbox = Sandbox::new();
        let summary = sandbox.json(&format!(
            "live outage {flags} --rate 100/s --duration 6s --timeout 500ms --no-files"
        ));
        let phases = ["before", "during", "after"].map(|phase| &summary["outage"][phase]);
        let phases = serde_json::json!(phases);
        let all = ["accepted", "rejected", by_policy]
            .into_iter()
            .flat_map(|field| column(&phases, field));
        assert_eq!(
            (all.sum::<u64>(), column(&phases, never)),
            (600, vec![0; 3])
        );
        assert!(
            column(&phases, by_policy)[1] > 0 && summary["outage"]["recovery_us"].is_u64(),
            "{summary}"
        );
        assert!(names_in(&sandbox.temporary).is_empty());
    }
}

#[test]
fn in_an_outage_each_gateway_can_apply_the_limit_or_its_share_alone() {
    for (fallback, accepted) in [("local", 4 * 8), ("split", 8)] {
        let flags =
            "--limit 8/1d --gateways 4 --rate 100/s --duration 3s --timeout 100ms --fault kill";
        let outage = &Sandbox::new().json(&format!(
            "live outage {flags} --on-failure {fallback} --no-files"
        ))["outage"];
        let phases = serde_json::json!([outage["before"], outage["during"], outage["after"]]);
        assert_eq!(
            column(&phases, "policy_accepted").iter().sum::<u64>(),
            accepted,
            "{outage}"
        );
    }
}

#[test]
fn a_flag_of_an_experiment_that_will_not_run_is_refused() {
    for (flags, words) in [
        ("race --load 5", "--load is for the cost"),
        (
            "race --duration 1s",
            "--duration is for the cost or the outage",
        ),
        ("race --burst 5", "--burst is for the cost or the outage"),
        ("cost --fault freeze", "--fault is for the outage"),
        (
            "--backend memcached --timeout 9ms",
            "the outage runs only on Redis",
        ),
        (
            "outage --requests 5",
            "--requests is for the race or the cost",
        ),
        (
            "outage --algorithm gcra,sliding-log",
            "give one --algorithm",
        ),
    ] {
        Sandbox::new()
            .run(&format!("live {flags}"))
            .failed(2, words);
    }
}

#[test]
fn shards_follow_from_the_processor_time_that_the_server_counts() {
    let server = Server::start("");
    let spent_us = || {
        let info: String = server.ask("INFO cpu");
        let fields = info.lines().filter_map(|line| line.split_once(':'));
        let own = fields.filter(|(name, _)| ["used_cpu_sys", "used_cpu_user"].contains(name));
        own.map(|(_, seconds)| seconds.parse::<f64>().unwrap() * 1e6)
            .sum::<f64>()
    };
    let flags = "--algorithm gcra --requests 3000 --duration 1m --load 7000000 --no-files";
    let run = || {
        let arguments = format!("live cost {flags} --redis-url {}", server.url(""));
        Sandbox::new().json(&arguments)["cost"].take()
    };
    let before = spent_us();
    let cost = run();
    let used = column(&cost, "server_cpu_us")[0];
    assert!(used > 0 && used as f64 <= spent_us() - before);
    // At 70% busy, 7,000,000 a second need 10 shards for each microsecond that a decision takes.
    assert_eq!(
        column(&cost, "estimated_shards"),
        [(10 * used).div_ceil(3000)]
    );

    server.ask::<()>("ACL SETUSER default -info");
    assert!(run()[0]["estimated_shards"].is_null());
}
