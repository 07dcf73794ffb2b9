//! Policies of several rules, in `run` and in the script that it proves on Redis.

use serde_json::{Value, json};

use crate::support::server::Server;
use crate::support::{Sandbox, column, mismatches};

/// Runs a policy on memory and Redis, and returns the summary and memory's rows of some columns.
fn decided(policy: &str, trace: &str, columns: &[&str]) -> (Value, Vec<String>) {
    let sandbox = Sandbox::new();
    sandbox.write("p.toml", policy).write("t.csv", trace);
    let summary = sandbox
        .json("run t.csv --key ip --policy p.toml --backend redis --no-files --decisions d.csv");
    assert_eq!(mismatches(&summary["results"]), [0]);
    let rows = sandbox.rows("d.csv").into_iter();
    let cells = |row: std::collections::HashMap<String, String>| {
        columns
            .iter()
            .map(|&name| row[name].clone())
            .collect::<Vec<_>>()
            .join(",")
    };
    (
        summary,
        rows.filter(|row| row["backend"] == "memory")
            .map(cells)
            .collect(),
    )
}

fn log_rule(settings: &str) -> String {
    format!(
        "[[rule]]\nalgorithm = 'sliding-log'\n{}\n",
        settings.replace("; ", "\n")
    )
}

#[test]
fn a_refusal_charges_no_rule_and_the_reply_is_about_the_tightest() {
    let policy =
        log_rule("name = 'second'; limit = '2/1s'") + &log_rule("name = 'ten'; limit = '3/10s'");
    let trace = "time,ip\n0,a\n0,a\n0,a\n1,a\n1,a\n";
    let (summary, rows) = decided(
        &policy,
        trace,
        &[
            "refused_by",
            "tightest_rule",
            "remaining",
            "retry_after_us",
            "reset_us",
        ],
    );
    assert_eq!(
        rows,
        [
            ",second,1,0,1000000",
            ",second,0,0,1000000",
            "second,second,0,1000000,1000000",
            ",ten,0,0,10000000",
            "ten,ten,0,9000000,10000000"
        ]
    );
    let result = &summary["results"][0];
    assert_eq!(result["algorithm"], "as-written");
    assert!(
        ["peak_window", "leaked", "wrongly_rejected"]
            .iter()
            .all(|name| result.get(name) == Some(&Value::Null))
    );
    assert_eq!(column(&result["rules"], "peak_window"), [2, 3]);
}

#[test]
fn a_ban_starts_whichever_rule_is_named_and_is_not_extended() {
    let policy = log_rule("name = 'first'; limit = '1/1s'")
        + &log_rule(
            "name = 'login'; where = 'path=/login'; limit = '1/2s'; ban = '10s'; cost = 'n'",
        );
    let trace = "time,ip,path,n\n0,a,/login,1\n0,a,/login,1\n5,a,/login,0\n6,a,/,\n9.999999,a,/login,1\n10,a,/login,1\n";
    let (_, rows) = decided(&policy, trace, &["refused_by", "retry_after_us"]);
    assert_eq!(
        rows,
        [
            ",0",
            "first,10000000",
            "login,5000000",
            ",0",
            "login,1",
            ",0"
        ]
    );
}

#[test]
fn counted_refusals_keep_a_client_out_and_a_queue_may_serve_some_at_once() {
    let strict = log_rule("name = 'strict'; limit = '2/10s'; count_refused = true");
    let (_, rows) = decided(
        &strict,
        "time,ip\n0,a\n0,a\n6,a\n7,a\n12,a\n17,a\n",
        &["accepted"],
    );
    assert_eq!(rows, ["true", "true", "false", "false", "false", "true"]);

    let queue =
        "[[rule]]\nname = 'q'\nlimit = '3/1s'\nburst = 4\nat_once = 2\nalgorithm = 'leaky-bucket'";
    let (_, rows) = decided(
        queue,
        &format!("time,ip\n{}", "0,a\n".repeat(4)),
        &["delay_us"],
    );
    assert_eq!(rows, ["0", "0", "333334", "666667"]);
}

#[test]
fn tiers_exemptions_and_missing_keys_choose_the_rules_and_are_reported() {
    let policy = "exempt = ['ip in 10.0.0.0/8', 'plan=staff']\n".to_owned()
        + &log_rule(
            "name = 'pro'; group = 'plan'; where = 'plan=pro'; key = 'account'; limit = '2/1m'",
        )
        + &log_rule("name = 'free'; group = 'plan'; key = 'account'; limit = '1/1m'")
        + &log_rule("name = 'net'; where = 'ip !in 2001:db8::/32'; prefix = 24; limit = '9/1m'")
        + &log_rule("name = 'typo'; where = 'plan=por'; limit = '1/1m'");
    let rows = [
        "10.1.1.1,x,",
        "192.0.2.1,x,pro",
        "192.0.2.2,x,pro",
        "192.0.2.3,x,pro",
        "192.0.2.1,y,",
        "192.0.2.1,y,free",
        "2001:db8::1,-,pro",
    ];
    let trace =
        "time,ip,account,plan\n".to_owned() + &rows.map(|row| format!("0,{row}\n")).concat();
    let (summary, rows) = decided(&policy, &trace, &["refused_by", "remaining"]);
    assert_eq!(rows, [",", ",1", ",0", "pro,0", ",0", "free,0", ","]);
    let rules = &summary["results"][0]["rules"];
    assert_eq!(column(rules, "applied"), [3, 2, 5, 0]);
    assert_eq!(column(rules, "peak_window"), [2, 1, 3, 0]);
    assert_eq!(rules[0]["most_throttled"][0]["key"], "x");
    assert_eq!(
        summary["results"][0]["most_throttled"][0]["key"],
        "192.0.2.1"
    );
    assert_eq!(
        summary["findings"],
        json!([
            "The rule \"typo\" matched nothing: plan=por holds for no request (p.toml:24).",
            "The exemption plan=staff matched nothing (p.toml:1).",
            "The rule \"net\" refused nothing that another rule would not have refused.",
            "1 request (14.3%) had an exemption and 1 request (14.3%) met no rule, and so no limit.",
            "1 request had no account, so the rule \"pro\" did not apply.",
            "1 request had no account, so the rule \"free\" did not apply.",
        ])
    );
}

#[test]
fn a_lookup_table_gives_the_same_fields_however_it_was_saved() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "time,ip\n0,a\n0,a\n0,b\n0,b\n0,c\n0,c\n");
    sandbox.write(
        "p.toml",
        log_rule("name = 'unpaid'; where = 'plan!=pro'; limit = '1/1m'"),
    );
    let utf16: Vec<u8> = "\u{feff}ip\tplan\r\na\tpro\r\nb\tfree"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let forms: [&[u8]; 4] = [
        b"ip,plan\na,pro\nb,free\n",
        b"\xef\xbb\xbfsep=;\r\nIP; Plan;\r\n\r\n\"a\"; pro ;\r\nb;free\r\na;pro",
        b"ip,note,plan\na,\"x,\ny\",pro\nb\n",
        &utf16,
    ];
    for form in forms {
        let summary = sandbox
            .write("plans.csv", form)
            .in_memory("t.csv --policy p.toml --lookup plans.csv");
        assert_eq!(column(&summary["results"][0]["rules"], "applied"), [4]);
        let paying =
            sandbox.in_memory("t.csv --limit 1/1m --lookup plans.csv --where 'plan in pro,team'");
        assert_eq!(paying["trace"]["requests"], 2);
    }
    sandbox.write("plans.csv", "ip,plan\na,pro\nb,Pro\n");
    let summary = sandbox.in_memory("t.csv --policy p.toml --lookup plans.csv");
    assert!(summary["warnings"].to_string().contains("spell them alike"));
}

#[test]
fn comparing_two_policies_names_the_clients_and_gates_a_job() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "t.csv",
        "time,ip,path\n0,a,/\n0,a,/\n0,a,/\n0,b,/login\n0,b,/login\n0,c,/\n",
    );
    sandbox.write("old.toml", log_rule("name = 'all'; limit = '2/1m'"));
    sandbox.write(
        "new.toml",
        log_rule("name = 'login'; where = 'path=/login'; limit = '1/1m'"),
    );
    let compare = |flags: &str| {
        sandbox.run(&format!(
            "run t.csv --backend memory --policy old.toml {flags}"
        ))
    };
    let within = compare("--policy new.toml --max-newly-throttled 1 --out o").done();
    assert!(within.stdout.contains("1 client worse off, 1 better off"));
    let changes = sandbox.rows("o/changes.csv");
    let changes: Vec<_> = changes
        .iter()
        .map(|row| (&*row["change"], &*row["key"]))
        .collect();
    assert_eq!(changes, [("newly throttled", "b"), ("newly free", "a")]);

    let over = compare("--policy new.toml --max-newly-throttled 0");
    assert!(
        over.code == Some(3) && over.stderr.contains("leaves 1 client newly throttled"),
        "{over:?}"
    );
    compare("--policy old.toml --max-newly-throttled 0").done();
    compare("--max-newly-throttled 0").failed(2, "compares two policies");

    // A policy that is pinned is held against each algorithm of one that is not.
    sandbox.write("any.toml", "[[rule]]\nname = 'one'\nlimit = '1/1m'");
    let mixed = compare("--policy any.toml --json --no-files").json();
    assert_eq!(column(&mixed["changes"], "newly_throttled"), [1; 5]);
}

const TRAFFIC: &str = "[[traffic]]\ntype = 'poisson'\nrate = '500/s'\nduration = '2m'\n\
    keys = { type = 'zipf', count = 3000, exponent = 0.6 }\nclient_fields.plan = { free = 3, pro = 1 }\n\
    fields = { path = ['/', '/login'], tokens = { type = 'uniform', min = 0, max = 9 } }\n";

fn on_the_clients_key() -> String {
    "exempt = 'tokens=9'\n[[rule]]\nname = 'free'\nwhere = 'plan=free'\nlimit = '4/10s'\n\
     [[rule]]\nname = 'tokens'\nkey = 'key'\ncost = 'tokens'\nlimit = '30/10s'\n"
        .to_owned()
        + &log_rule("name = 'login'; where = 'path=/login'; limit = '2/5s'; ban = '7s'")
}

#[test]
fn generated_fields_read_back_and_a_client_keeps_its_own() {
    let sandbox = Sandbox::new();
    sandbox.write("p.toml", on_the_clients_key());
    sandbox.write("s.toml", format!("policy.file = 'p.toml'\n{TRAFFIC}"));
    sandbox.run("generate s.toml --out t.csv").done();
    let results = sandbox.in_memory("s.toml")["results"].clone();
    assert_eq!(
        results,
        sandbox.in_memory("t.csv --policy p.toml")["results"]
    );
    assert!(
        column(&results[0]["rules"], "rejected")
            .iter()
            .all(|&rejected| rejected > 100)
    );

    let mut plans = std::collections::HashMap::new();
    for row in sandbox.rows("t.csv") {
        assert_eq!(
            *plans
                .entry(row["key"].clone())
                .or_insert(row["plan"].clone()),
            row["plan"]
        );
    }
    let paying = plans.values().filter(|plan| *plan == "pro").count();
    assert!((650..850).contains(&paying), "{paying}");
}

#[test]
fn rules_that_share_a_key_give_the_same_bytes_under_any_budget_and_tune_says_why_others_cannot() {
    let sandbox = Sandbox::new();
    sandbox.write("p.toml", on_the_clients_key());
    sandbox.write("s.toml", format!("policy.file = 'p.toml'\n{TRAFFIC}"));
    sandbox.run("generate s.toml --out t.csv").done();
    sandbox
        .shell("(head -1 t.csv; tail -n +2 t.csv | sort -r) > late.csv")
        .done();
    for command in [
        "run late.csv --backend memory --no-files",
        "run t.csv --spread --backend memory --no-files",
        "explain t.csv",
        "tune t.csv --rule free --max-rejected 45% --algorithm gcra --no-files",
    ] {
        let with = |flags: &str| sandbox.json(&format!("{command} --policy p.toml {flags}"));
        assert_eq!(with("--max-memory 2MB"), with("--threads 1"), "{command}");
    }
    for (rule, words) in [
        ("scope = 'global'", "a global limit needs the whole trace"),
        ("key = 'path'", "whose key differs from the trace"),
    ] {
        sandbox.write(
            "p.toml",
            on_the_clients_key() + &log_rule(&format!("name = 'x'; limit = '9/1s'; {rule}")),
        );
        sandbox
            .run("tune t.csv --policy p.toml --rule x --max-rejected 9% --max-memory 2MB")
            .failed(2, words);
    }
}

#[test]
fn a_cluster_takes_rules_that_share_a_key_and_names_those_that_do_not() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "s.toml",
        on_the_clients_key() + &TRAFFIC.replace("2m", "8s"),
    );
    let summary = sandbox.json("run s.toml --backend redis-cluster --no-files");
    assert_eq!(mismatches(&summary["results"]), [0; 5]);
    assert_eq!(
        summary["results"][0]["rules"],
        summary["results"][1]["rules"]
    );
    sandbox
        .run("run noisy-neighbour --backend redis-cluster")
        .failed(2, "the rules \"pro\" and \"ceiling\" have different keys");
}

#[test]
fn a_fleet_applies_every_rule_and_its_store_is_proved_on_redis() {
    let sandbox = Sandbox::new();
    let rules = log_rule("name = 'each'; limit = '3/1m'")
        + &log_rule("name = 'all'; scope = 'global'; limit = '10/1m'");
    let traffic = "[[traffic]]\ntype = 'steady'\nrate = '10/s'\nduration = '30s'\nkeys = { type = 'cycle', count = 7 }\n";
    sandbox.write("s.toml", format!("{rules}{traffic}"));
    let accepted = |flags: &str| {
        sandbox.in_memory(&format!("s.toml --gateways 2 {flags}"))["results"][0]["accepted"].clone()
    };
    assert_eq!(
        [
            accepted(""),
            accepted("--store local"),
            accepted("--store split")
        ],
        [10, 20, 10]
    );

    let fleet = "[fleet]\ngateways = 3\nlatency = '30ms'\nskew = '50ms'\nretry = { strategy = 'retry-after' }\n";
    sandbox.write("s.toml", format!("{rules}{traffic}{fleet}"));
    let results = &sandbox.json("run s.toml --backend redis --no-files")["results"];
    assert_eq!(mismatches(results), [0]);
    assert_eq!(
        results[0]["rejected"],
        column(&results[0]["rules"], "rejected").iter().sum::<u64>()
    );
    sandbox.write("s.toml", format!("{rules}{traffic}{fleet}shards = 2"));
    sandbox.run("run s.toml").failed(2, "have different keys");

    let global = sandbox.in_memory(
        "bursty --limit 10/1m --scope global --algorithm sliding-log --gateways 4 --store local",
    );
    assert_eq!(global["results"][0]["peak_window"], 40);
}

#[test]
fn the_printed_script_runs_on_the_servers_clock_and_checks_its_arguments() {
    let sandbox = Sandbox::new();
    let name = "it's ]] \\ \"é\"";
    sandbox.write(
        "p.toml",
        log_rule(&format!("name = {name:?}; limit = '1/1m'; ban = '1h'"))
            + "[[rule]]\nname = 'all'\nlimit = '5/1m'",
    );
    sandbox
        .run("script --policy p.toml")
        .failed(2, "name an algorithm");
    let script = sandbox.run("script gcra --policy p.toml").done().stdout;
    let server = Server::start("");
    let mut connection = redis::Client::open(server.url(""))
        .unwrap()
        .get_connection()
        .unwrap();
    type Reply = (u8, u64, u64, Option<u64>, u64, String, u64, Vec<String>);
    let mut call = |keys: &[&str], rules: &[&str]| {
        let mut command = redis::cmd("EVAL");
        command
            .arg(&script)
            .arg(keys.len())
            .arg(keys)
            .arg(&["", ""])
            .arg(rules)
            .query::<Reply>(&mut connection)
    };
    for (keys, rules, words) in [
        (&["a"][..], &["nope", "1"][..], "no rule is named nope"),
        (&["a"], &[name, "1"], "need 2 keys"),
        (&["a", "b"], &["all", "1", "all", "1"], "given twice"),
        (&["a"], &["all"], "ARGV[4] must be"),
    ] {
        assert!(
            call(keys, rules).unwrap_err().to_string().contains(words),
            "{words}"
        );
    }
    assert_eq!(server.keys(), [""; 0]);

    let mut both = || call(&["all", "own", "ban"], &["all", "1", name, "1"]).unwrap();
    assert_eq!(
        both(),
        (1, 0, 0, Some(0), 60_000_000, name.into(), 1, vec![])
    );
    assert_eq!(
        both(),
        (
            0,
            0,
            0,
            Some(3_600_000_000),
            3_600_000_000,
            name.into(),
            1,
            vec![name.into()]
        )
    );
    for (key, seconds) in [("all", 1..=13), ("own", 40..=61), ("ban", 3500..=3601)] {
        assert!(
            seconds.contains(&server.ask::<i64>(&format!("TTL {key}"))),
            "{key}"
        );
    }
}

#[test]
fn one_limit_never_meets_the_word_rule() {
    let sandbox = Sandbox::new();
    for command in [
        "run boundary --out o",
        "explain walkthrough",
        "attack --limit 5/1s",
        "tune poisson --max-rejected 1%",
    ] {
        let ended = sandbox.run(command).done();
        assert!(
            !(ended.stdout + &ended.stderr).contains("rule"),
            "{command}"
        );
    }
    assert!(!sandbox.read("o/report.html").contains("rule"));
}

#[test]
fn a_rules_name_stays_text_in_the_page_and_the_sheets() {
    let sandbox = Sandbox::new();
    sandbox
        .write("t.csv", "time,key\n0,a\n0,a\n")
        .write("p.toml", log_rule("name = '=1+<b>'; limit = '1/1m'"));
    sandbox
        .run("run t.csv --policy p.toml --out o --decisions d.csv")
        .done();
    assert!(!sandbox.read("o/report.html").contains("+<b>"));
    assert_eq!(sandbox.rows("d.csv")[1]["refused_by"], "'=1+<b>");
    for sheet in ["o/rules.csv", "o/refused-by-rule.csv"] {
        assert_eq!(sandbox.rows(sheet)[0]["rule"], "'=1+<b>");
    }
}
