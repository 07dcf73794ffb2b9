//! `verify LOG`.

use serde_json::json;

use crate::support::nginx::Nginx;
use crate::support::{Sandbox, column, traffic, wait_until};

/// Writes `log.csv` as a token bucket under these flags would have, with times cut to `tick`
/// microseconds.
fn write_log(sandbox: &Sandbox, flags: &str, tick: u64) {
    sandbox
        .write("s.toml", traffic("40/2s", 30_000, 12))
        .in_memory(&format!(
            "s.toml --algorithm token-bucket {flags} --decisions d.csv"
        ));
    let mut log = "time_us,key,status\n".to_owned();
    for row in sandbox.rows("d.csv") {
        let time: u64 = row["time_us"].parse().unwrap();
        log += &format!(
            "{},{},{}\n",
            time - time % tick,
            row["key"],
            row["http_status"]
        );
    }
    sandbox.write("log.csv", log);
}

#[test]
fn an_exact_log_matches_its_own_algorithm_and_no_other() {
    let sandbox = Sandbox::new();
    write_log(&sandbox, "", 1);
    let report = sandbox.verdict("log.csv --limit 40/2s --no-files");
    assert!(report["algorithm"] == "token-bucket" && report["differing"] == 0);
    let other = sandbox.verdict("log.csv --limit 40/2s --algorithm sliding-log --lag 0 --no-files");
    assert!(other["algorithm"].is_null() && other["beyond_timing"].as_u64() > Some(0));
}

#[test]
fn timing_explains_a_right_log_with_whole_seconds_and_not_a_wrong_one() {
    let sandbox = Sandbox::new();
    let flags = "log.csv --limit 40/2s --algorithm token-bucket --no-files";
    write_log(&sandbox, "", 1_000_000);
    let report = sandbox.verdict(flags);
    assert!(
        report["judgement"] == "open"
            && report["beyond_timing"] == 0
            && report["gateways"].is_null()
    );
    assert_eq!(
        sandbox.verdict(&format!("{flags} --allow-timing"))["matches"],
        true
    );
    write_log(&sandbox, "--limit 50/2s", 1_000_000);
    assert_eq!(
        sandbox.verdict(&format!("{flags} --allow-timing"))["matches"],
        false
    );
}

#[test]
fn gateways_that_count_alone_are_recognised() {
    let sandbox = Sandbox::new();
    for (fleet, gateways) in [
        ("--gateways 2 --store local", json!(2)),
        ("--gateways 5 --store local --routing random", json!(5)),
        ("--limit 60/2s", json!(null)),
    ] {
        write_log(&sandbox, fleet, 1_000_000);
        let report = sandbox.verdict("log.csv --limit 40/2s --algorithm token-bucket --no-files");
        assert_eq!(report["gateways"], gateways, "{fleet}");
    }
}

#[test]
fn differences_are_placed_by_rule_client_and_time() {
    let sandbox = Sandbox::new();
    let log = "time,key,path,code\n0,a,/login,200\n1,a,/login,200\n2,a,/login,200\n50,b,/,200\n51,\
               b,/,429\n52,=c,/health,429\n";
    let policy = "exempt = ['path=/health']\n[[rule]]\nname = 'login'\nwhere = \
                  ['path=/login']\nlimit = '1/1m'\n[[rule]]\nname = 'all'\nlimit = '9/1m'\n";
    sandbox.write("log.csv", log).write("p.toml", policy);
    let report = sandbox.verdict("log.csv --policy p.toml --status-field code --out out");
    assert!(
        report["differing"] == 4 && report["beyond_timing"] == 4,
        "{report:#}"
    );
    let share = |field: &str, of, served, refused| json!({ field: of, "wrongly_served": served, "wrongly_refused": refused });
    assert_eq!(
        report["by_rule"],
        json!([
            share("rule", json!("login"), 2, 0),
            share("rule", json!(null), 0, 1),
            share("rule", json!("all"), 0, 1)
        ])
    );
    assert_eq!(report["by_client"][0], share("key", json!("a"), 2, 0));
    assert_eq!(column(&report["by_time"], "start_us"), [0, 50_000_000]);
    let listed: Vec<String> = sandbox
        .rows("out/differences.csv")
        .iter()
        .map(|row| row["key"].clone())
        .collect();
    assert_eq!(listed, ["a", "a", "b", "'=c"]);
}

#[test]
fn a_log_without_statuses_is_refused_and_one_with_503_gets_a_hint() {
    let sandbox = Sandbox::new();
    sandbox
        .write("none.csv", "time,key\n0,a\n")
        .write("words.csv", "time,key,status\n0,a,ok\n")
        .write("503.csv", "time,key,status\n0,a,200\n0,a,503\n");
    sandbox
        .run("verify none.csv --limit 1/1m")
        .failed(2, "--status-field");
    sandbox
        .run("verify words.csv --limit 1/1m")
        .failed(2, "no request has an HTTP status");
    assert!(
        sandbox
            .run("verify 503.csv --limit 1/1m")
            .stdout
            .contains("--refusal-status 503")
    );
    assert_eq!(
        sandbox.verdict("503.csv --limit 1/1m --refusal-status 503")["differing"],
        0
    );
}

#[test]
#[ignore = "needs nginx: tests/run.sh --all"]
fn the_log_of_real_nginx_is_within_timing_of_its_own_limit_only() {
    let sandbox = Sandbox::new();
    let zone = "limit_req_zone $binary_remote_addr zone=a:1m rate=1r/s;";
    let nginx = Nginx::start(
        &sandbox,
        zone,
        "limit_req zone=a burst=19 nodelay; limit_req_status 429;",
    );
    let policy = "--limit 1/1s --burst 20 --algorithm token-bucket --no-files";
    let sent = sandbox.verdict(&format!(
        "--url {} {policy} --allow-untested",
        nginx.url("/page")
    ))["requests"]
        .clone();
    wait_until("all is logged", || {
        sent == sandbox.read("access.log").lines().count()
    });
    let verify = |policy: &str| sandbox.verdict(&format!("access.log {policy} --allow-timing"));
    assert_eq!(verify(policy)["matches"], true);
    assert_eq!(verify(&policy.replace("20", "5"))["matches"], false);
}
