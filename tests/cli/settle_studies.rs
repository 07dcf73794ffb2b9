//! `attack`, `explain`, `sweep` and `tune --each`, on rules that settle.

use serde_json::json;

use crate::support::{Sandbox, column};

#[test]
fn the_attack_on_charging_afterwards_grows_with_the_requests_in_flight() {
    let sandbox = Sandbox::new();
    let flags = "--limit 100/10s --reserve 0 --algorithm sliding-log,fixed-window,token-bucket";
    let result = sandbox.json(&format!(
        "attack {flags} --in-flight 1,7 --max-cost 30 --save-trace a.csv --no-files"
    ));
    let peaks = column(&result["results"], "peak_window");
    assert_eq!(peaks, [129, 258, 228, 309, 618, 408]);
    assert_eq!(peaks, column(&result["results"], "bound"));
    let replayed = sandbox.in_memory(&format!(
        "a.csv {flags} --where 'key=fixed-window with 7 in flight'"
    ));
    assert_eq!(replayed["results"][1]["peak_window"], 618);
    sandbox
        .run("attack --limit 9/1s --in-flight 3")
        .failed(2, "--reserve 0");
    sandbox
        .run("attack --limit 9/1s --reserve 3")
        .failed(2, "makes a reservation");
}

#[test]
fn explain_and_sweep_settle_too() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "t.csv",
        "time,key,cost,duration\n0,a,70,2\n1,a,70,2\n3,a,1,0\n",
    );
    let flags = "t.csv --limit 100/1m --reserve 0 --algorithm sliding-log";
    let steps = &sandbox.json(&format!("explain {flags} --request 1 --count 3"))["steps"];
    let rule = |step: usize| &steps[step]["decisions"][0]["rules"][0];
    assert_eq!(
        rule(1)["settles"],
        json!({ "at_us": 3_000_000, "reserved": 0, "final_cost": 70 })
    );
    assert_eq!(rule(2)["arithmetic"], "140 + 1 = 141, over 100");
    let swept = sandbox.json(&format!("sweep {flags} --vary limit=140,141 --no-files"));
    assert_eq!(column(&swept["results"], "rejected"), [1, 0]);
    sandbox
        .run("verify --limit 5/1s --count-if status=401 --command true")
        .failed(2, "cannot take 5/1s, counts if status=401");
}

/// Three teams send 2, 5 and 9 requests at once every minute, at 100 tokens each.
fn teams() -> Sandbox {
    let mut rows = String::from("time,key,team,tokens,duration\n");
    for minute in 0..10 {
        for (team, requests) in [("small", 2), ("\"a, \"\"b\"\"\"", 5), ("large", 9)] {
            rows += &format!("{}.5,{team},{team},100,0\n", 60 * minute).repeat(requests);
        }
    }
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", rows);
    sandbox
}

#[test]
fn tune_each_prints_a_policy_that_does_what_it_says() {
    let sandbox = teams();
    let tune = "tune t.csv --cost tokens --reserve 0 --algorithm sliding-log --max-rejected 0% --each team --no-files";
    assert_eq!(
        column(&sandbox.json(tune)["each"], "limit"),
        [401, 801, 101]
    );
    let policy = sandbox.run(tune).done().stdout;
    assert!(
        policy.contains("name = \"team-others\"\ngroup = \"team\"\nlimit = \"401/60s\""),
        "{policy}"
    );
    let rejected = |policy: &str| {
        let result = sandbox
            .write("p.toml", policy)
            .in_memory("t.csv --cost tokens --policy p.toml");
        column(&result["results"][0]["rules"], "rejected")
    };
    assert_eq!(rejected(&policy), [0; 4]);
    assert_eq!(
        rejected(&policy.replace("01/60s", "00/60s")),
        [10, 10, 10, 0]
    );
    sandbox
        .shell("cat t.csv | ratesim tune - --max-rejected 1% --each team")
        .failed(2, "save it as a file");
}

#[test]
fn tune_each_explains_a_target_that_other_rules_put_out_of_reach() {
    let sandbox = teams();
    sandbox.write(
        "p.toml",
        "[[rule]]\nname = 'requests'\nlimit = '6/1m'\nalgorithm = 'sliding-log'\n\
         [[rule]]\nname = 'tokens'\nlimit = '1k/1m'\ncost = 'tokens'\nalgorithm = 'sliding-log'",
    );
    let tune = "tune t.csv --policy p.toml --rule tokens --max-rejected 1% --each team --no-files";
    let each = &sandbox.json(tune)["each"];
    assert_eq!(column(each, "limit"), [500, 600, 200]);
    assert_eq!(column(each, "rejected_by_other_rules"), [0, 30, 0]);
    assert_eq!(each[1]["meets_target"], false);
    let said = sandbox.run(tune).done().stderr;
    assert!(
        said.contains("The target is missed for large (33.3%)"),
        "{said}"
    );
}
