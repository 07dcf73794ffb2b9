//! Classes of traffic, which are chosen after the replay, and who is worse off under a new policy.

use serde_json::{Value, json};

use crate::support::{Sandbox, column};

const BY_NETWORK: &str = "t.csv --key ip --scope global --limit 20/1m --algorithm sliding-log";

/// Three clients on the free plan send ten requests each, and then one who pays sends ten.
fn neighbours() -> Sandbox {
    let clients = [(1, "free"), (2, "free"), (3, "free"), (4, "paid")];
    let rows = clients.map(|(host, plan)| format!("{host}.5,192.0.2.{host},{plan},2\n").repeat(10));
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", format!("time,ip,plan,size\n{}", rows.concat()));
    sandbox
}

fn counts(requests: u64, rejected: u64, keys_throttled: u64) -> Value {
    json!({ "requests": requests, "rejected": rejected, "keys_throttled": keys_throttled })
}

#[test]
fn a_class_keeps_the_neighbours_that_a_filter_would_remove() {
    let sandbox = neighbours();
    let run = |flags: &str| sandbox.in_memory(&format!("{BY_NETWORK} {flags}"));
    let stopping = &run("--stop plan=free")["results"][0];
    assert_eq!(stopping["spared"], counts(10, 10, 1));
    assert_eq!(stopping["stopped"], counts(30, 10, 1));
    let overlapping = &run("--stop plan~. --spare ip=192.0.2.3 --spare plan=paid")["results"][0];
    assert_eq!(overlapping["spared"], counts(20, 20, 2));
    assert_eq!(overlapping["stopped"], counts(20, 0, 0));

    let filtered = run("--where plan=paid");
    assert_eq!(filtered["results"][0]["rejected_range"], json!([0, 10]));
    assert_eq!(filtered["doubts"][0]["settle_with"], "--spare CONDITION");
    let exempt = run("--where plan=paid --assume filtered=exempt");
    assert_eq!(exempt["doubts"], json!([]));
}

#[test]
fn by_gives_each_values_figures() {
    let sandbox = neighbours();
    let summary = sandbox.json(&format!(
        "run {BY_NETWORK} --cost size --by plan --backend memory --out o"
    ));
    let by = &summary["results"][0]["by"];
    assert_eq!([&by[0]["value"], &by[1]["value"]], ["free", "paid"]);
    for (field, expected) in [
        ("requests", [30, 10]),
        ("rejected", [20, 10]),
        ("keys_throttled", [2, 1]),
        ("accepted_cost", [20, 0]),
        ("rejected_cost", [40, 20]),
    ] {
        assert_eq!(column(by, field), expected, "{field}");
    }
    let rows = sandbox.rows("o/classes.csv");
    assert_eq!(
        [&rows[1]["value"], &rows[1]["rejected_cost"]],
        ["paid", "20"]
    );
    sandbox
        .run(&format!("run {BY_NETWORK} --by plann"))
        .failed(2, "plan");
}

#[test]
fn tune_and_sweep_count_only_what_is_spared() {
    let sandbox = neighbours();
    let limit = |flags: &str| {
        let tuned = sandbox.json(&format!(
            "tune t.csv --key ip --scope global --window 1m --algorithm sliding-log \
             --max-rejected 0 --no-files {flags}"
        ));
        column(&tuned["results"], "limit")[0]
    };
    assert_eq!(limit("--spare plan=paid"), 40);
    assert_eq!(limit("--stop plan=paid"), 30);
    let swept = sandbox.json(&format!(
        "sweep {BY_NETWORK} --vary limit=30,35,40 --spare plan=paid --backend memory --no-files"
    ));
    let points = swept["results"].as_array().unwrap().iter();
    let spared = points.map(|point| point["spared"].clone()).collect();
    assert_eq!(column(&spared, "rejected"), [10, 5, 0]);
}

/// Under the second policy, `heavy` goes from 1 refusal to 6, and `key` from none to 1.
fn comparison(key: &str) -> impl Fn(&str) -> crate::support::Ended + use<> {
    let sandbox = Sandbox::new();
    let rows = "0.5,heavy\n".repeat(11) + &format!("0.5,{key}\n").repeat(6);
    sandbox.write("t.csv", format!("time,key\n{rows}"));
    for (name, limit) in [("old", 10), ("new", 5)] {
        let rule = format!("name = '{name}'\nlimit = '{limit}/1m'\nalgorithm = 'sliding-log'");
        sandbox.write(&format!("{name}.toml"), format!("[[rule]]\n{rule}"));
    }
    move |flags| {
        sandbox.run(&format!(
            "run t.csv --policy old.toml --policy new.toml --backend memory --no-files {flags}"
        ))
    }
}

#[test]
fn a_client_that_was_refused_before_can_be_worse_off() {
    let compare = comparison("light");
    let change = &compare("--json").json()["changes"][0];
    assert_eq!([&change["worse"], &change["newly_throttled"]], [2, 1]);
    assert_eq!(
        change["worse_clients"][1],
        json!({ "key": "heavy", "offered": 11, "rejected_before": 1, "rejected_after": 6, "rule": "new" })
    );
    for (flags, code) in [
        ("--max-newly-throttled 1", 0),
        ("--max-worse 2", 0),
        ("--max-worse 1", 3),
        ("--max-worse 1 --stop key=heavy", 0),
        ("--max-newly-throttled 0 --spare key=heavy", 0),
    ] {
        assert_eq!(compare(flags).code, Some(code), "{flags}");
    }
}

#[test]
fn a_key_stays_text_in_markdown() {
    let markdown = comparison("@all|![x](http://e.test)<b>")("--markdown").done();
    let row = markdown.stdout.lines().rfind(|line| line.contains("all"));
    assert_eq!(
        row,
        Some(r"| @&#8288;all\|\!\[x\](http:&#8288;//e.test)\<b\> | new | 6 | 0 | 1 |")
    );
}
