//! An nginx configuration as the policy. `nginx_differential` holds it against real nginx.

use serde_json::Value;

use crate::support::{Sandbox, column, mismatches};

const ZONE: &str = "limit_req_zone $binary_remote_addr zone=ip:1m rate=1r/s;\n";
const LOG: &str = "192.0.2.1 - - [04/Mar/2026:14:00:00 +0000] \"GET /a HTTP/1.1\" 200 \
                   1\n192.0.2.1 - - [04/Mar/2026:14:00:00 +0000] \"GET /old/a HTTP/1.1\" 503 \
                   1\n192.0.2.2 - - [04/Mar/2026:14:00:01 +0000] \"GET /b HTTP/1.1\" 200 1\n";

fn with(config: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("nginx.conf", config).write("a.log", LOG);
    sandbox
}

fn rejected(summary: &Value) -> u64 {
    column(&summary["results"], "rejected")[0]
}

#[test]
fn it_counts_in_milliseconds_and_thousandths() {
    // 2r/m is 33 thousandths a second, so a request drains in 30,304 ms and not in 30,000.
    let sandbox =
        with("limit_req_zone $remote_addr zone=z:1m rate=2r/m; limit_req zone=z burst=2 delay=1;");
    let times = [0, 0, 0, 0, 30_303_999, 30_304_000].map(|time| format!("{time},192.0.2.1\n"));
    sandbox.write("t.csv", format!("time_us,ip\n{}", times.concat()));
    let summary =
        sandbox.json("run t.csv --policy nginx.conf --backend redis --decisions d.csv --no-files");
    assert_eq!(mismatches(&summary["results"]), [0]);
    let rows = sandbox.rows("d.csv");
    let decided = rows[..6]
        .iter()
        .map(|row| format!("{} {}", row["http_status"], row["delay_us"]));
    assert_eq!(
        decided.collect::<Vec<_>>(),
        [
            "200 0",
            "200 0",
            "200 30303000",
            "503 0",
            "503 0",
            "200 30303000"
        ]
    );
}

#[test]
fn includes_and_the_output_of_nginx_t_read_alike() {
    let main = "events {}\nhttp { include conf.d/*.conf; server { include limit; } }\n";
    let sandbox = with(main);
    std::fs::create_dir(sandbox.path("conf.d")).unwrap();
    sandbox
        .write("conf.d/zones.conf", ZONE)
        .write("limit", "limit_req zone=ip;");
    sandbox.write(
        "dump.txt",
        format!(
            "nginx: the configuration file /etc/nginx/nginx.conf syntax is ok\n# configuration \
             file /etc/nginx/nginx.conf:\n{main}\n# configuration file \
             /etc/nginx/conf.d/zones.conf:\n{ZONE}\n# configuration file \
             /etc/nginx/limit:\nlimit_req zone=ip;\n"
        ),
    );
    for policy in ["nginx.conf", "dump.txt"] {
        assert_eq!(
            rejected(&sandbox.in_memory(&format!("a.log --policy {policy}"))),
            1
        );
    }
}

#[test]
fn a_mistake_that_nginx_accepts_is_pointed_out() {
    for (rest, words) in [
        (
            "limit_req_zone $upstream_http_x_user zone=late:1m rate=1r/s; limit_req zone=late;",
            "which nginx sets only after the limiter",
        ),
        (
            "limit_req_zone $host zone=idle:1m rate=1r/s; limit_req zone=ip;",
            "No line uses the zone \"idle\"",
        ),
        ("limit_req zone=ip; include /nowhere/*.conf;", "nowhere"),
    ] {
        let ended = with(&format!("{ZONE}{rest}"))
            .run("run a.log --policy nginx.conf --backend memory --no-files")
            .done();
        let said = (ended.stdout + &ended.stderr)
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        assert!(said.contains(words), "{said}");
    }
}

#[test]
fn expressions_are_pcres_and_one_that_runs_away_gives_up_as_nginx_does() {
    let with_location = |expression: &str, path: &str| {
        let config = format!("server {{ location ~ '{expression}' {{ limit_req zone=ip; }} }}");
        rejected(&twice(&config, &format!("\"GET {path} HTTP/1.1\" 503 1")))
    };
    assert_eq!(with_location(r"^/(\w+)/(?<!x/)\1$", "/ab/ab"), 1);
    assert_eq!(with_location(r"^/(\w+)/(?<!x/)\1$", "/ax/ax"), 0);
    assert_eq!(
        with_location("^/(a+)+$|b", &format!("/{}b", "a".repeat(60))),
        0
    );
}

#[test]
fn directives_that_cannot_change_a_limit_raise_no_doubt() {
    let inside = "limit_req zone=ip; gzip on; error_page 500 /50x.html; index index.php;\nif \
                  ($http_origin ~ x) { set $cors 1; add_header A $cors; }\nlocation / { try_files \
                  $uri /index.php; log_by_lua_block { } }\nlocation ~ /\\.(?!well-known) { deny \
                  all; }";
    let summary =
        with(&format!("{ZONE}server {{ {inside} }}")).in_memory("a.log --policy nginx.conf");
    let said = format!("{}{}", summary["warnings"], summary["doubts"]);
    assert!(!said.contains("nginx.conf"), "{said}");
}

/// Two requests at one instant, of which the second is refused if both meet a limit.
fn twice(config: &str, line: &str) -> Value {
    let sandbox = with(&format!("{ZONE}{config}"));
    let line = format!("192.0.2.1 - - [04/Mar/2026:14:00:00 +0000] {line}\n");
    sandbox.write("a.log", line.repeat(2));
    sandbox.in_memory("a.log --policy nginx.conf")
}

#[test]
fn a_logged_request_is_taken_as_nginx_saw_it() {
    let by_agent = r#"map $http_user_agent $odd { '~é"' a; } limit_req_zone $odd zone=odd:1m rate=1r/s; limit_req zone=odd;"#;
    let unmerged = "server { merge_slashes off; location /a { limit_req zone=ip; } }";
    for (config, line, refused) in [
        (
            by_agent,
            r#""GET / HTTP/1.1" 200 1 "-" "caf\xC3\xA9\x22""#,
            1,
        ),
        (unmerged, r#""GET //a HTTP/1.1" 200 1"#, 0),
        ("limit_req zone=ip;", r#""TRACE / HTTP/1.1" 405 1"#, 0),
    ] {
        assert_eq!(rejected(&twice(config, line)), refused, "{line}");
    }
}

#[test]
fn verify_counts_the_refusal_of_a_request_that_is_in_doubt() {
    let sandbox = with(&format!(
        "{ZONE}server {{ location /b {{ limit_req zone=ip; }} location /old/ {{ error_page 418 = \
         /b; return 418; }} }}"
    ));
    let report = sandbox.verdict("a.log --policy nginx.conf");
    assert!(
        report["matches"] == false && report["differing"] == 1,
        "{report:#}"
    );
}

#[test]
fn a_status_that_the_configuration_gives_is_no_refusal() {
    let sandbox = with(&format!(
        "{ZONE}server {{ limit_req zone=ip; location /old/ {{ return 503; }} }}"
    ));
    assert_eq!(
        sandbox.verdict("a.log --policy nginx.conf")["matches"],
        true
    );
}

#[test]
fn a_dry_run_beside_limit_conn_is_the_same_on_redis() {
    let sandbox = with(&format!(
        "{ZONE}limit_conn_zone $remote_addr zone=busy:1m; limit_conn busy 2; limit_req zone=ip; \
         limit_req_dry_run on;"
    ));
    let rows = "0.001,192.0.2.1,1\n".repeat(3);
    sandbox.write("t.csv", format!("time,ip,duration\n{rows}"));
    let summary = sandbox.json("run t.csv --policy nginx.conf --backend redis --no-files");
    assert_eq!(mismatches(&summary["results"]), [0]);
    assert_eq!(rejected(&summary), 1);
    assert_eq!(column(&summary["dry_runs"], "would_reject"), [2]);
}

#[test]
fn a_dry_run_refuses_nothing_and_says_what_it_would_have() {
    let summary = with(&format!("{ZONE}limit_req zone=ip; limit_req_dry_run on;"))
        .in_memory("a.log --policy nginx.conf");
    assert_eq!(
        (
            rejected(&summary),
            column(&summary["dry_runs"], "would_reject")
        ),
        (0, vec![1])
    );
}

#[test]
fn it_works_wherever_a_policy_does() {
    let sandbox = with(&format!("{ZONE}limit_req zone=ip;"));
    assert_eq!(sandbox.verdict("a.log --policy nginx.conf")["differing"], 0);
    let explained = sandbox
        .run("explain a.log --policy nginx.conf")
        .done()
        .stdout;
    assert!(
        explained.contains("excess 1; over burst=0") && explained.contains("503, Retry-After: 1"),
        "{explained}"
    );
    assert!(
        sandbox
            .run("script --policy nginx.conf")
            .done()
            .stdout
            .contains("'ip burst=0 delay=0'")
    );
    let swept = sandbox.json(
        "sweep a.log --policy nginx.conf --rule ip --vary burst=1,2 --backend memory --no-files",
    );
    assert_eq!(column(&swept["results"], "rejected"), [1, 0]);
    sandbox.json("tune a.log --policy nginx.conf --max-rejected 0 --no-files");
    sandbox.json("attack --policy nginx.conf --no-files");
    assert_eq!(
        rejected(&sandbox.in_memory("a.log --policy nginx.conf --gateways 2")),
        0
    );
    sandbox.write(
        "new.toml",
        "[[rule]]\nname = 'a'\nlimit = '5/1s'\nalgorithm = 'gcra'",
    );
    let compared = sandbox.in_memory("a.log --policy nginx.conf --policy new.toml");
    assert_eq!(column(&compared["results"], "rejected"), [1, 0]);
}

#[test]
fn a_configuration_that_nginx_would_refuse_is_refused_with_its_line() {
    for (rest, words) in [
        (
            "limit_req zone=ipp;",
            "nginx.conf:2: no limit_req_zone is named \"ipp\" (did you mean \"ip\"?)",
        ),
        ("limit_reqs zone=ip;", "did you mean \"limit_req\"?"),
        (
            "root html\nlimit_req zone=ip;",
            "nginx.conf:2: \"root\" has no ; before limit_req",
        ),
        ("limit_req zone=ip burst=0;", "from 1 to 10^9"),
        (
            "limit_req zone=ip; limit_req zone=ip;",
            "uses the zone twice",
        ),
        (
            "limit_req_zone $a zone=b:1m rate=5r/h;",
            "nginx takes no rate \"5r/h\"",
        ),
        (
            "limit_req zone=ip; limit_req_status 200;",
            "limit_req_status 429;",
        ),
        (
            "server { limit_req zone=ip;",
            "nginx.conf:2: this block is never closed",
        ),
        ("limit_req zone=ip; }", "belongs to no directive"),
        ("add_header a \"b;", "is never closed"),
        ("include nginx.conf;", "includes itself"),
        (
            "include limits.inc;",
            "nginx.conf:2: cannot read limits.inc",
        ),
        ("", "has no limit_req"),
        (&"a {".repeat(100), "nested over 64 deep"),
    ] {
        with(&format!("{ZONE}{rest}"))
            .run("run a.log --policy nginx.conf")
            .failed(2, words);
    }
}

#[test]
fn requests_that_differ_only_in_their_clients_can_still_go_different_ways() {
    let sandbox = Sandbox::new();
    let clients = [
        "192.0.2.1",
        "192.0.2.2",
        "198.51.100.1",
        "198.51.100.2",
        "2001:db8::1",
    ];
    let rows = String::from_iter(clients.map(|client| format!("1.000001,{client},/\n").repeat(3)));
    sandbox.write("t.csv", format!("time,ip,url\n{rows}"));
    for (definitions, script, rejected) in [
        ("map $uri $key { default $binary_remote_addr; }", "", 10),
        (
            "geo $out { default 1; 192.0.2.0/24 0; } map $out $key { 0 ''; 1 $remote_addr; }",
            "",
            6,
        ),
        (
            "map $remote_addr $key { ~\\.2$ ''; default $remote_addr; }",
            "",
            6,
        ),
        ("map $remote_addr $key { ~^(\\d+) $1; }", "", 12),
        ("map $uri $key { default 192.0.2.1; }", "", 14),
        ("map $uri $key { default x$remote_addr; }", "", 10),
        (
            "map $uri $key { default $remote_addr; }",
            "if ($remote_addr ~ ^198) { return 200; }",
            6,
        ),
    ] {
        sandbox.write(
            "n.conf",
            format!(
                "{definitions} limit_req_zone $key zone=z:1m rate=1r/m;
                 server {{ location / {{ {script} limit_req zone=z; proxy_pass http://app; }} }}"
            ),
        );
        let result = &sandbox.in_memory("t.csv --policy n.conf")["results"][0];
        assert_eq!(result["rejected"], rejected, "{definitions} {script}");
    }
}

/// Requests that are alike share one walk through the configuration. A query of its own makes each
/// request unlike any other, and changes nothing else.
#[test]
fn a_request_is_limited_alike_whether_or_not_its_way_is_remembered() {
    let peers = ["10.0.0.1", "10.9.0.1", "192.0.2.7", "2001:DB8::1"];
    let lists = [
        "",
        "192.0.2.7",
        "198.51.100.1",
        "198.51.100.2, 10.9.0.1",
        "203.0.113.9",
        "?",
    ];
    let trace = |query: fn(usize) -> usize| {
        let row = |row: usize| {
            let (peer, list) = (peers[row % 4], lists[row / 4 % 6]);
            let path = ["/a", "/b", "/a"][row / 24 % 3];
            format!("{row}.000001,{peer},\"{list}\",{path}?{}\n", query(row))
        };
        let rows = String::from_iter((0..300).map(row));
        format!("time,remote_addr,http_x_forwarded_for,url\n{rows}")
    };
    let sandbox = Sandbox::new();
    sandbox
        .write("alike.csv", trace(|_| 0))
        .write("unlike.csv", trace(|row| row));
    let behind_a_proxy = "set_real_ip_from 10.0.0.0/16; real_ip_header X-Forwarded-For;";
    for (outside, inside) in [
        ("", ""),
        (behind_a_proxy, ""),
        (
            behind_a_proxy,
            "set_real_ip_from 10.0.0.0/8; real_ip_recursive on;",
        ),
        ("", behind_a_proxy),
    ] {
        for key in [
            "$binary_remote_addr",
            "$realip_remote_addr",
            "$http_x_forwarded_for",
        ] {
            let config = format!(
                "{outside} geo $is_ours {{ default 0; 203.0.113.0/24 1; 10.9.0.0/16 1; }}
                 map $is_ours $key {{ 0 {key}; 1 ''; }} limit_req_zone $key zone=z:1m rate=3r/m;
                 server {{ limit_req zone=z burst=1 nodelay; location /a {{ proxy_pass http://app; }}
                           location /b {{ {inside} proxy_pass http://app; }} }}"
            );
            sandbox.write("nginx.conf", &config);
            let [alike, unlike] = ["alike", "unlike"].map(|name| {
                let flags = "--policy nginx.conf --backend memory --no-files";
                sandbox.json(&format!("run {name}.csv {flags}"))
            });
            assert!(rejected(&alike) > 0, "{config}");
            assert_eq!(alike["results"], unlike["results"], "{config}");
        }
    }
}
