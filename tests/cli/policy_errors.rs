//! Mistakes in a policy, and policies at and past the limits.

use crate::support::{Sandbox, column};

const TRACE: &str = "time,ip,path,plan,tokens\n0,192.0.2.1,/login,pro,5\n1,alice,/,free,\n";
const RULE: &str = "[[rule]]\nname = 'login'\nlimit = '5/1m'\n";

#[test]
fn a_mistake_in_a_rule_is_named_with_its_line_and_its_fix() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", TRACE);
    for (line, words) in [
        ("wher = 'path=/'", "did you mean \"where\"?"),
        ("where = 'pth=/login'", "did you mean \"path\"?"),
        ("key = 'plna'", "did you mean \"plan\"?"),
        ("cost = 'tokens+tokns'", "did you mean \"tokens\"?"),
        ("algorithm = 'sliding-lgo'", "did you mean \"sliding-log\"?"),
        ("where = 'plan inn pro,team'", "did you mean \"in\"?"),
        ("where = 'plan not in pro'", "plan !in"),
        ("where = 'plan in [pro, team]'", "no brackets"),
        ("where = 'plan=\"pro\"'", "write plan=pro"),
        ("where = 'plan=pro and path=/'", "several conditions"),
        ("where = 'ip=10.0.0.0/8'", "write ip in 10.0.0.0/8"),
        ("where = 'ip in 10.0.0.0/33'", "not an address or a range"),
        ("where = 'path=/api/*'", "write path~^/api/"),
        ("where = 'path~('", "not a regular expression"),
        ("exempt = 'path=/'", "move it above"),
        ("count_refused = true", "only a window can count refusals"),
        ("ban = '0s'", "from 1ms to 366d"),
        ("cost = -1", "a whole number"),
        ("at_once = 0", "from 1 to 10^12"),
        ("key = []", "`key` is empty"),
    ] {
        sandbox.write("p.toml", format!("{RULE}{line}"));
        let ended = sandbox.run("run t.csv --policy p.toml").failed(2, words);
        assert!(
            ended.stderr.contains("p.toml:4") && ended.stderr.contains(line),
            "{ended:?}"
        );
    }
}

#[test]
fn a_mistake_around_the_rules_is_named() {
    let sandbox = Sandbox::new();
    let traffic =
        "[[traffic]]\ntype = 'steady'\nrate = '1/s'\nduration = '9s'\nfields.path = '/'\n";
    let two = format!("{RULE}[[rule]]\nname = 'all'\nlimit = '9/1m'\n");
    sandbox.write("t.csv", TRACE);
    for (text, command, words) in [
        (
            RULE.repeat(2),
            "run t.csv --policy p.toml",
            "p.toml:5: two rules are named",
        ),
        (
            String::new(),
            "run t.csv --policy p.toml",
            "there is no rule",
        ),
        (RULE.into(), "run p.toml", "give this file with --policy"),
        (
            RULE.into(),
            "run t.csv --policy p.toml --limit 1/1s",
            "cannot be used with",
        ),
        (
            RULE.into(),
            "run t.csv --limit 1/1s+9/1m --burst 3",
            "a burst belongs to one limit",
        ),
        (
            RULE.into(),
            "run t.csv --policy p.toml --decisions p.toml",
            "p.toml",
        ),
        (
            format!("{RULE}cost = 'tokens'"),
            "run t.csv --policy p.toml",
            "t.csv:3: \"\" in column \"tokens\"",
        ),
        (
            format!("{RULE}prefix = 24"),
            "run t.csv --policy p.toml",
            "t.csv:3: \"alice\" is not an IP address",
        ),
        (
            format!("{RULE}where = 'path=/login'"),
            "attack --policy p.toml",
            "applies to only some requests",
        ),
        (
            format!("{RULE}where = 'path=/x'"),
            "tune t.csv --policy p.toml --max-rejected 1%",
            "matches no request",
        ),
        (
            two.clone(),
            "tune t.csv --policy p.toml --max-rejected 1%",
            "name it with --rule",
        ),
        (
            two.clone(),
            "tune t.csv --policy p.toml --max-rejected 1% --rule logn",
            "did you mean \"login\"?",
        ),
        (
            two.clone(),
            "sweep t.csv --policy p.toml --vary limit=1,2",
            "name it with --rule",
        ),
        (
            format!("{RULE}where = 'pth=/'\n{traffic}"),
            "run p.toml",
            "p.toml:4: the traffic has no field \"pth\" (did you mean \"path\"?)",
        ),
        (
            format!("{RULE}{traffic}[expect]\nsliding-log.rules.logn.rejected = 1"),
            "run p.toml",
            "p.toml:10: no rule is named \"logn\" (did",
        ),
        (
            format!("{two}{traffic}[expect]\nsliding-log.leaked = 0"),
            "run p.toml",
            "several rules have no one leaked",
        ),
        (
            format!("policy.limit = '1/1s'\n{RULE}{traffic}"),
            "run p.toml",
            "cannot go with [[rule]] tables",
        ),
        (
            format!("{RULE}{traffic}fields.plan = {{ free = 0 }}"),
            "run p.toml",
            "p.toml:9: give at least one value",
        ),
    ] {
        sandbox.write("p.toml", &text).run(command).failed(2, words);
        assert_eq!(sandbox.read("p.toml"), text);
    }
}

#[test]
fn a_mistake_in_a_lookup_table_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", TRACE);
    for (table, words) in [
        (
            "ipp,tier\nalice,a\n",
            "no column \"ipp\" for l.csv, one of whose columns must be a field of the trace (did you mean \"ip\"?)",
        ),
        ("ip,plan\nalice,a\n", "have that field already"),
        (
            "ip,tier\nalice,a\nalice,b\n",
            "l.csv:3: \"alice\" is listed above with other values",
        ),
        ("ip,tier\nalice,a,b\n", "l.csv:2: 3 cells"),
        ("ip,tier\nalice,\"a\nbob,b\n", "l.csv:2: a quote is opened"),
        ("ip\nalice\n", "l.csv:1: a lookup table needs a header"),
        ("ip,tier\n", "has no rows"),
        (
            &format!("ip,tier\n{}", "\n".repeat(5_000_001)),
            "over 5,000,000 rows",
        ),
    ] {
        sandbox
            .write("l.csv", table)
            .run("run t.csv --limit 1/1s --lookup l.csv")
            .failed(2, words);
    }
    let summary = sandbox
        .write("l.csv", "ip,tier\nALICE,a\n")
        .in_memory("t.csv --limit 1/1s --lookup l.csv");
    assert!(
        summary["warnings"]
            .to_string()
            .contains("lists no request's")
    );
}

#[test]
fn the_most_rules_and_a_million_lookup_rows_run_and_one_more_rule_is_refused() {
    let sandbox = Sandbox::new();
    let rule = |number| {
        format!(
            "[[rule]]\nname = 'r{number}'\nwhere = 'tier=t{number}'\nlimit = '1/1m'\nalgorithm = \
             'gcra'\n"
        )
    };
    let table: String = (0..1_000_000)
        .map(|number| format!("k{number},t{}\n", number % 2000))
        .collect();
    let requests: String = (0..8000)
        .map(|number| format!("0,k{}\n", number / 2 * 247))
        .collect();
    sandbox
        .write("l.csv", "key,tier\n".to_owned() + &table)
        .write("t.csv", "time,key\n".to_owned() + &requests);
    sandbox.write("p.toml", (0..2000).map(rule).collect::<String>());
    let summary = sandbox.json("run t.csv --policy p.toml --lookup l.csv --backend redis --out o");
    for result in summary["results"].as_array().unwrap() {
        assert_eq!(column(&result["rules"], "rejected"), [2; 2000]);
    }
    sandbox.write("p.toml", (0..2001).map(rule).collect::<String>());
    sandbox
        .run("run t.csv --policy p.toml")
        .failed(2, "p.toml:10001: a policy has at most 2,000 rules");
}

#[test]
fn another_gateways_file_is_named_and_its_advice_is_a_policy_that_runs() {
    for (file, text, product) in [
        ("haproxy.cfg", "frontend web\n  bind :80\n", "HAProxy"),
        ("haproxy.conf", "defaults\n  mode http\n", "HAProxy"),
        (
            "a.yml",
            "http:\n  middlewares:\n    a:\n      rateLimit:\n",
            "Traefik",
        ),
        (
            "a.toml",
            "[http.middlewares.a.rateLimit]\naverage = 10\n",
            "Traefik",
        ),
        ("a.yaml", "_format_version: \"3.0\"\n", "Kong"),
        ("a.yaml", "static_resources:\n  listeners: []\n", "Envoy"),
        (
            "a.yaml",
            "metadata:\n  nginx.ingress.kubernetes.io/limit-rps: \"5\"\n",
            "ingress-nginx",
        ),
        ("a.yaml", "# Ours\n---\nroutes:\n  - uri: /\n", "a gateway"),
    ] {
        let sandbox = Sandbox::new();
        let ended = sandbox
            .write(file, text)
            .run(&format!("run boundary --policy {file}"));
        let said = ended
            .failed(2, &format!("configuration for {product}"))
            .stderr;
        sandbox.write("advice.toml", &said[said.find("[[rule]]").unwrap()..]);
        sandbox.in_memory("boundary --policy advice.toml");
    }
}
