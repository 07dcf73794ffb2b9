//! `inspect`, `tune`, `sweep`, `attack` and `explain`, each held against `run`.

use serde_json::Value;

use crate::support::{Sandbox, column};

fn rerun(sandbox: &Sandbox, input: &str, result: &Value, less: u64) -> Value {
    let limit = result["limit"].as_u64().unwrap() - less;
    let algorithm = &result["algorithm"];
    sandbox.in_memory(&format!(
        "{input} --limit {limit}/60s --algorithm {algorithm}"
    ))["results"][0]
        .take()
}

#[test]
fn inspect_finds_the_smallest_limit_that_refuses_nobody() {
    let sandbox = Sandbox::new();
    let seen = sandbox.json("inspect replay --no-files");
    assert_eq!(seen["smallest_limit"], seen["results"][1]["limit"]);
    for result in seen["results"].as_array().unwrap() {
        assert_eq!(
            [0, 1].map(|less| rerun(&sandbox, "replay", result, less)["rejected"] == 0),
            [true, false]
        );
    }
}

#[test]
fn run_confirms_a_tuned_limit_and_fails_it_at_one_less() {
    let sandbox = Sandbox::new();
    let tuned = sandbox.json("tune poisson --max-rejected 1% --need hard-cap --no-files");
    let allowed = tuned["trace"]["requests"].as_u64().unwrap() / 100;
    for result in tuned["results"].as_array().unwrap() {
        let [at, below] = [0, 1].map(|less| {
            rerun(&sandbox, "poisson", result, less)["rejected"]
                .as_u64()
                .unwrap()
        });
        assert!(
            result["rejected"] == at && at <= allowed && below > allowed,
            "{result}"
        );
        assert!(
            result["headroom_limit"].as_u64() > result["limit"].as_u64()
                && result["worst_period"].is_object()
        );
    }
    assert_eq!(tuned["recommendation"]["algorithm"], "sliding-log");
}

#[test]
fn tune_leaves_out_an_abuser_and_keeps_to_nginxs_rates() {
    let sandbox = Sandbox::new();
    let limits = |flags| {
        column(
            &sandbox.json(&format!("tune abuser --max-rejected 0 --no-files {flags}"))["results"],
            "limit",
        )
    };
    assert!(limits("")[0] > 100 * limits("--exclude scraper")[0]);
    let without = sandbox.json("tune abuser --max-rejected 5% --exclude scraper --no-files");
    let trace = sandbox.run("generate abuser").done().stdout;
    sandbox.write("t.csv", trace);
    let filtered = sandbox.json(
        "tune t.csv --max-rejected 5% --where key!=scraper --algorithm token-bucket --no-files",
    );
    for figure in ["limit", "rejected", "peak_window", "max_delay_us"] {
        assert_eq!(
            column(&without["results"], figure),
            column(&filtered["results"], figure),
            "{figure}"
        );
    }
    assert!(
        column(&without["results"], "excluded_rejected")
            .iter()
            .all(|&rejected| rejected > 0)
    );
    for limit in limits("--exclude scraper --for nginx") {
        assert_eq!(
            sandbox.json(&format!("export --for nginx --limit {limit}/60s"))["exact"],
            true
        );
    }
    assert_eq!(
        sandbox.json("export --for nginx --limit 1/60s")["exact"],
        false
    );
}

#[test]
fn export_predicts_at_nginxs_own_rate_and_prints_only_the_configuration() {
    let sandbox = Sandbox::new();
    // nginx's 1r/m is one per 62.5 s, so it refuses every other request of a client that waits 61
    // s.
    sandbox.write("t.csv", "time,key\n0,a\n61,a\n122,a\n183,a\n");
    let ended = sandbox
        .run("export --for nginx --limit 1/1m t.csv --out out")
        .done();
    assert!(
        ended.stdout.lines().all(|line| line.is_empty()
            || line.starts_with('#')
            || line.ends_with([';', '{', '}']))
    );
    assert!(ended.stderr.contains("as nginx counts it") && ended.stderr.contains("as written"));
    let rejected: Vec<_> = sandbox
        .rows("out/summary.csv")
        .iter()
        .map(|row| row["rejected"].clone())
        .collect();
    assert_eq!(rejected, ["2", "0"]);
    assert!(
        sandbox
            .read("out/timeline.svg")
            .contains("as written: 4 accepted")
    );
    assert!(sandbox.read("out/report.html").contains("rate=1r/m;"));

    sandbox.run("export --for nginx --limit 1/1m").done();
    assert!(
        !sandbox.path("ratesim-out").exists(),
        "without traffic there is nothing to chart"
    );
}

#[test]
fn a_global_limit_is_exported_as_one() {
    let sandbox = Sandbox::new();
    for input in ["replay --no-key", "replay --scope global"] {
        let tuned = sandbox
            .run(&format!(
                "tune {input} --max-rejected 1% --for nginx --no-files"
            ))
            .done()
            .stdout;
        let suggested = tuned.lines().last().unwrap();
        assert!(
            sandbox
                .shell(suggested)
                .done()
                .stdout
                .contains("limit_req_zone all "),
            "{suggested}"
        );
        assert!(
            sandbox
                .run(&format!("export --for redis {input}"))
                .done()
                .stdout
                .contains("token-bucket:all ")
        );
    }
}

#[test]
fn tune_says_when_no_limit_will_do_and_tries_coarse_times_spread() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "t.csv",
        format!(
            "time,key\n{}",
            (0..300)
                .map(|index| format!("{},a\n", index / 3))
                .collect::<String>()
        ),
    );
    let tuned = sandbox.json(
        "tune t.csv --window 1s --max-rejected 5% --burst 1 --algorithm token-bucket --frontier --no-files",
    );
    assert!(tuned["unmet"][0] == "token-bucket" && tuned["recommendation"]["algorithm"].is_null());
    assert!(tuned["spread_results"][0]["limit"].is_u64());
    assert_eq!(
        (
            &tuned["frontier"][2]["burst"],
            &tuned["frontier"][2]["limit"]
        ),
        (&5.into(), &3.into())
    );
}

#[test]
fn each_point_of_a_sweep_is_that_run() {
    let sandbox = Sandbox::new();
    for (sweep, run) in [
        ("--vary limit=10,50", "--limit 50/60s"),
        ("--vary burst=1,7", "--burst 7"),
        ("--vary window=1s,90s", "--limit 100/90s"),
        (
            "--vary gateways=1,3 --store local",
            "--gateways 3 --store local",
        ),
        ("--vary load=1 --seeds 2", "--seed 2"),
    ] {
        sandbox
            .run(&format!("sweep poisson {sweep} --out out"))
            .done();
        let rows = sandbox.rows("out/sweep.csv");
        let expected = sandbox.in_memory(&format!("poisson {run}"));
        for field in [
            "rejected",
            "peak_window",
            "leaked",
            "wrongly_rejected",
            "max_delay_us",
        ] {
            let found: Vec<u64> = rows[5..]
                .iter()
                .map(|row| row[field].parse().unwrap())
                .collect();
            assert_eq!(
                found,
                column(&expected["results"], field),
                "{sweep}: {field}"
            );
        }
    }
}

#[test]
fn a_sweeps_report_lists_the_keys_that_its_starting_policy_throttles() {
    let sandbox = Sandbox::new();
    sandbox
        .run("sweep replay --vary limit=5,50 --out swept")
        .done();
    sandbox.run("run replay --backend memory --out ran").done();
    let keys = sandbox.rows("swept/throttled.csv");
    assert!(!keys.is_empty() && keys == sandbox.rows("ran/throttled.csv"));
    assert!(
        sandbox
            .read("swept/report.html")
            .contains("Most throttled keys")
    );
}

#[test]
fn a_saved_attack_reaches_the_bound_on_redis_too() {
    let sandbox = Sandbox::new();
    let attacks = sandbox.json("attack --limit 100/60s --burst 30 --save-trace t.csv --no-files");
    assert_eq!(
        column(&attacks["results"], "bound"),
        [200, 100, 200, 129, 100]
    );
    let replayed = sandbox.json("run t.csv --limit 100/60s --burst 30 --backend redis --no-files");
    assert_eq!(
        column(&replayed["results"], "peak_window"),
        [200, 200, 100, 100, 200, 200, 129, 129, 100, 100]
    );
}

#[test]
fn a_buckets_sudden_excess_is_put_down_to_its_burst() {
    let attack = "attack --limit 1/1s --burst 50 --algorithm fixed-window,token-bucket --no-files";
    let text = Sandbox::new().run(attack).done().stdout;
    assert!(
        text.contains("- fixed-window: the whole excess lands at once"),
        "{text}"
    );
    assert!(
        text.contains("- token-bucket: the excess is the intended burst"),
        "{text}"
    );
}

#[test]
fn explains_errors_name_its_own_flag_and_leave_the_users_words_alone() {
    let sandbox = Sandbox::new();
    sandbox.write("by--key.csv", "time,shop\n1,acme\n");
    sandbox.write("two.csv", "time,user,ip\n1,acme,192.0.2.1\n");
    sandbox.write(
        "s.toml",
        "policy.limit = '1/1s'\n[[traffic]]\ntype = 'file'\npath = 'two.csv'\n",
    );
    let ended = sandbox
        .run("explain by--key.csv --limit 1/1s")
        .failed(2, "Name it with --key-field,");
    assert!(ended.stderr.contains("by--key.csv"), "{}", ended.stderr);
    sandbox
        .run("explain s.toml")
        .failed(2, "the key column. Choose one with `key`, as in `key = ");
    sandbox
        .run("run s.toml")
        .failed(2, "the key column. Choose one with `key`, as in `key = ");
    sandbox
        .run("run s.toml --spread")
        .failed(2, "the key column. Choose one with --key,");
    sandbox
        .run("explain s.toml --spread")
        .failed(2, "the key column. Choose one with --key-field,");
    sandbox.write("long.csv", format!("time,key\n1,{}\n", "k".repeat(20_000)));
    for input in ["long.csv", "two.csv --key-field user --prefix 24"] {
        sandbox
            .run(&format!("explain {input} --limit 1/1s"))
            .failed(2, "Check --key-field.");
    }
}

#[test]
fn explain_replays_the_history_before_what_it_shows() {
    let sandbox = Sandbox::new();
    let rows = [("14:02:10", 80), ("14:03:17", 20), ("14:03:18", 30)];
    let rows = rows.map(|(time, count)| {
        format!("2026-03-04T{time}Z,acme\n2026-03-04T{time}Z,other\n").repeat(count)
    });
    sandbox.write("t.csv", format!("time,key\n{}", rows.concat()));
    let explain = |flags| {
        format!(
            "explain t.csv --limit 100/60s --algorithm sliding-counter --key acme --count 1 {flags}"
        )
    };
    let text = sandbox.run(&explain("--request 101")).done().stdout;
    assert!(
        text.contains("80 × 0.70 + 20 = 76") && text.contains("--request 102"),
        "{text}"
    );
    let step = &sandbox.json(&explain("--at 14:03"))["steps"][0];
    assert_eq!(
        (&step["request"], &step["decisions"][0]["http"]["status"]),
        (&125.into(), &429.into())
    );
}

#[test]
fn every_command_counts_clients_under_a_global_limit() {
    let sandbox = Sandbox::new();
    for target in ["--max-rejected 20%", "--max-throttled-keys 50%"] {
        let tuned = sandbox.json(&format!("tune replay --scope global {target} --no-files"));
        for result in tuned["results"].as_array().unwrap() {
            let run = rerun(&sandbox, "replay --scope global", result, 0);
            assert!(run["keys_throttled"].as_u64() > Some(1), "{run}");
            assert_eq!(result["keys_throttled"], run["keys_throttled"]);
            let policy = format!(
                "--limit {}/60s --algorithm {}",
                result["limit"], result["algorithm"]
            );
            let exported = sandbox.json(&format!(
                "export replay --for redis --scope global {policy} --no-files"
            ));
            assert_eq!(
                exported["predicted"]["keys_throttled"],
                run["keys_throttled"]
            );
            assert_eq!(
                exported["trace"]["keys"],
                sandbox.in_memory("replay")["trace"]["keys"]
            );
        }
    }
}

#[test]
fn run_confirms_a_limit_that_is_tuned_for_several_gateways() {
    let sandbox = Sandbox::new();
    let tune =
        |flags: &str| sandbox.json(&format!("tune replay --max-rejected 2% --no-files {flags}"));
    for fleet in [
        "--gateways 4 --store local",
        "--gateways 3 --store split --routing random",
    ] {
        let tuned = tune(fleet);
        let allowed = tuned["trace"]["requests"].as_u64().unwrap() / 50;
        for result in tuned["results"].as_array().unwrap() {
            let [at, below] =
                [0, 1].map(|less| rerun(&sandbox, &format!("replay {fleet}"), result, less));
            assert_eq!(
                (&result["rejected"], &result["peak_window"]),
                (&at["rejected"], &at["peak_window"])
            );
            assert!(
                at["rejected"].as_u64() <= Some(allowed)
                    && below["rejected"].as_u64() > Some(allowed)
            );
            assert!(
                result["bound"].is_null() || result["bound"].as_u64() >= at["peak_window"].as_u64()
            );
        }
    }
    let limit = |flags| column(&tune(flags)["results"], "limit")[0];
    assert!(limit("--for nginx --gateways 4") < limit("--for nginx"));
}

#[test]
fn tune_holds_a_rate_and_finds_the_smallest_burst() {
    let sandbox = Sandbox::new();
    let tuned = sandbox.json("tune replay --limit 6/60s --max-rejected 2% --no-files");
    let allowed = tuned["trace"]["requests"].as_u64().unwrap() / 50;
    assert_eq!(column(&tuned["results"], "limit"), [6, 6]);
    let burst = column(&tuned["results"], "burst")[0];
    let rejected = [burst, burst - 1].map(|burst| {
        let run = sandbox.in_memory(&format!(
            "replay --limit 6/60s --burst {burst} --algorithm token-bucket"
        ));
        column(&run["results"], "rejected")[0]
    });
    assert!(
        rejected[0] <= allowed && rejected[1] > allowed,
        "{rejected:?} at {burst}"
    );
    let impatient =
        sandbox.json("tune replay --limit 6/60s --max-rejected 2% --max-delay 1s --no-files");
    assert_eq!(impatient["unmet"], serde_json::json!(["leaky-bucket"]));
}

#[test]
fn tune_names_the_few_clients_that_drive_its_answer_and_gives_both_answers() {
    let sandbox = Sandbox::new();
    sandbox.link("access.log", "docs/examples/access.log");
    let tune = |flags: &str| sandbox.json(&format!("tune {flags} --max-rejected 1% --no-files"));
    let all = tune("access.log");
    let without = tune("access.log --exclude 203.0.113.9");
    assert_eq!(all["drivers"]["keys"], serde_json::json!(["203.0.113.9"]));
    assert_eq!(
        column(&all["drivers"]["results"], "limit"),
        column(&without["results"], "limit")
    );
    assert_eq!(
        (
            &all["recommendation"]["limit"],
            &all["drivers"]["recommendation"]["limit"]
        ),
        (&233.into(), &22.into())
    );
    assert!(without["drivers"].is_null());

    // A second, milder scraper shows only once the first is gone.
    let burst = |key: &str, requests| format!("30,{key}\n").repeat(requests);
    let visitors: String = (0..40)
        .map(|number| burst(&format!("user-{number}"), 5))
        .collect();
    sandbox.write(
        "t.csv",
        format!(
            "time,key\n{visitors}{}{}",
            burst("fast", 5000),
            burst("slow", 200)
        ),
    );
    assert_eq!(
        tune("t.csv")["drivers"]["keys"],
        serde_json::json!(["fast", "slow"])
    );
    assert_eq!(tune("t.csv --scope global")["drivers"]["keys"][0], "fast");
}

#[test]
fn a_warning_under_explain_names_explains_own_flag() {
    let sandbox = Sandbox::new();
    let rows: String = (0..40)
        .map(|row| format!("{row},request-{row}\n"))
        .collect();
    sandbox.write("ids.csv", format!("time,key\n{rows}"));
    let ended = sandbox.run("explain ids.csv --limit 1/1s");
    assert!(
        ended.stderr.contains("field with --key-field"),
        "{}",
        ended.stderr
    );
}

#[test]
fn a_queue_is_sized_from_the_longest_wait() {
    let sandbox = Sandbox::new();
    let steady: String = (0..600).map(|second| format!("{second},a\n")).collect();
    sandbox.write(
        "t.csv",
        format!("time,key\n{steady}{}", "600,a\n".repeat(60)),
    );
    let flags =
        "--window 1m --max-rejected 10% --max-delay 10s --algorithm leaky-bucket --no-files";
    let found = &sandbox.json(&format!("tune t.csv {flags}"))["results"][0];
    let figure = |name: &str| found[name].as_u64().unwrap();
    assert!(
        figure("limit") <= 60 && figure("max_delay_us") <= 10_000_000,
        "{found}"
    );
    assert_eq!(figure("burst"), figure("limit") / 6 + 1);
}

#[test]
fn the_lowest_limit_is_found_where_a_higher_one_refuses_more() {
    // From 16 on, the large cost gets in and shuts out the small ones, until all fit at 25.
    let sandbox = Sandbox::new();
    sandbox.write(
        "t.csv",
        format!("time,key,cost\n0,a,16\n{}", "1,a,1\n".repeat(9)),
    );
    let tuned = sandbox
        .json("tune t.csv --window 1m --max-rejected 10% --algorithm fixed-window --no-files");
    assert_eq!(tuned["results"][0]["limit"], 9);
}
