//! `explain`, `tune`, `sweep` and `attack` under a policy of rules.

use serde_json::json;

use crate::support::{Sandbox, column};

fn policy(client_limit: u64) -> String {
    format!(
        "[[rule]]\nname = 'all'\nscope = 'global'\nlimit = '30/1s'\nalgorithm = 'token-bucket'\n\
         [[rule]]\nname = 'client'\nlimit = '{client_limit}/10s'\n"
    )
}

fn with_traffic() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "s.toml",
        crate::support::traffic("1/1s", 2000, 20)
            .replace("1000/s", "25/s")
            .replace("2000ms", "2m"),
    );
    sandbox.run("generate s.toml --out t.csv").done();
    sandbox.write("p.toml", policy(10));
    sandbox
}

fn rejected_at(sandbox: &Sandbox, client_limit: u64, algorithm: &str) -> u64 {
    sandbox.write("q.toml", policy(client_limit));
    column(
        &sandbox.in_memory(&format!("t.csv --policy q.toml --algorithm {algorithm}"))["results"],
        "rejected",
    )[0]
}

#[test]
fn tune_finds_the_edge_of_one_rule_with_the_others_in_force() {
    let sandbox = with_traffic();
    let tuned =
        sandbox.json("tune t.csv --policy p.toml --rule client --max-rejected 10% --no-files");
    let allowed = tuned["trace"]["requests"].as_u64().unwrap() / 10;
    assert_eq!(tuned["results"].as_array().unwrap().len(), 5);
    for result in tuned["results"].as_array().unwrap() {
        let limit = result["limit"].as_u64().unwrap();
        let algorithm = result["algorithm"].as_str().unwrap();
        assert_eq!(result["rejected"], rejected_at(&sandbox, limit, algorithm));
        assert!(
            result["rejected"].as_u64() <= Some(allowed)
                && rejected_at(&sandbox, limit - 1, algorithm) > allowed
        );
    }
    let pinned = sandbox.json("tune t.csv --policy p.toml --rule all --max-rejected 1% --no-files");
    assert_eq!(pinned["unmet"], json!(["token-bucket"]));
    assert!(
        pinned["recommendation"]["reasons"]
            .to_string()
            .contains("the other rules reject")
    );
}

#[test]
fn a_sweep_moves_one_rule_and_agrees_with_single_runs() {
    let sandbox = with_traffic();
    let swept = sandbox.json("sweep t.csv --policy p.toml --rule client --vary limit=5,40,900 --algorithm sliding-log --out o");
    assert_eq!(
        column(&swept["results"], "rejected"),
        [5, 40, 900].map(|limit| rejected_at(&sandbox, limit, "sliding-log"))
    );
    assert_eq!(column(&swept["results"][1]["rules"], "limit"), [30, 40]);
}

#[test]
fn explain_gives_each_rules_arithmetic_with_other_clients_counted() {
    let sandbox = Sandbox::new();
    sandbox
        .write("p.toml", policy(10).replace("30/1s", "2/1s"))
        .write("t.csv", "time,key\n0,a\n0,a\n0,b\n");
    let explained = sandbox.json("explain t.csv --policy p.toml --algorithm fixed-window");
    let decision = &explained["steps"][0]["decisions"][0];
    assert_eq!([&explained["key"], &decision["refused_by"]], ["b", "all"]);
    let of_each = |field: &str| [0, 1].map(|rule| decision["rules"][rule][field].clone());
    assert_eq!(
        of_each("arithmetic"),
        ["0 tokens, short of 1", "0 + 1 = 1, within 10"]
    );
    assert_eq!(of_each("charged"), [false, false]);
    assert_eq!(decision["http"]["retry_after"], 1);
}

#[test]
fn an_attack_on_stacked_limits_starts_early_enough_and_its_trace_replays() {
    let sandbox = Sandbox::new();
    let flags =
        "--limit 10/1s+1000/1h --algorithm fixed-window,sliding-log,token-bucket,anchored-window";
    let attacked = sandbox.json(&format!("attack {flags} --save-trace t.csv --no-files"));
    let peaks = column(&attacked["results"], "peak_window");
    assert_eq!(peaks, [20, 10, 19, 19, 2000, 1000, 1999, 1999]);
    let replayed = sandbox.in_memory(&format!(
        "t.csv {flags} --where 'key=fixed-window on 1000/1h'"
    ));
    assert_eq!(replayed["results"][0]["rejected"], 0);
    assert_eq!(replayed["results"][0]["rules"][1]["peak_window"], 2000);

    // A tight limit on each second keeps the hour's from being used twice.
    let tight = sandbox.json("attack --limit 1/1s+3000/1h --algorithm fixed-window --no-files");
    assert_eq!(column(&tight["results"], "peak_window"), [2, 3601]);
    assert_eq!(column(&tight["results"], "bound"), [2, 3601]);
}

#[test]
fn the_starter_policy_runs_and_a_missed_expectation_names_its_rule() {
    let sandbox = Sandbox::new();
    sandbox.run("init --policy").done();
    let summary = sandbox.in_memory("files/formats/combined.log --policy policy.toml");
    assert_eq!(summary["results"][0]["rules"].as_array().unwrap().len(), 3);

    let lesson = sandbox
        .run("init --from requests-and-tokens -")
        .done()
        .stdout;
    let missed = sandbox
        .write(
            "s.toml",
            lesson.replace("peak_window = 60 ", "peak_window = 61 "),
        )
        .run("run s.toml");
    assert!(
        missed.code == Some(3)
            && missed
                .stderr
                .contains("peak_window of the rule \"requests\" is 60"),
        "{missed:?}"
    );
}

#[test]
fn a_sweep_says_when_its_rule_matches_nothing() {
    let sandbox = Sandbox::new();
    sandbox
        .write("t.csv", "time,ip,path\n0,a,/\n0,a,/\n")
        .write(
            "p.toml",
            "[[rule]]\nname = 'login'\nwhere = 'path=/login'\nlimit = '1/1s'",
        );
    let swept = sandbox.json("sweep t.csv --policy p.toml --vary limit=1,2 --no-files");
    assert_eq!(
        swept["warnings"][0],
        "no request matches \"login\": `ratesim run` says why"
    );
}
