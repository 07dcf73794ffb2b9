//! What the inputs leave open is in the answer, with the flags that settle it.

use serde_json::{Value, json};

use crate::support::{Sandbox, column};

const ZONES: &str = "limit_req_zone $binary_remote_addr zone=ip:1m rate=1r/m; limit_conn_zone \
                     $binary_remote_addr zone=busy:1m;\n";

fn line(request: &str, status: u16) -> String {
    format!("192.0.2.1 - - [04/Mar/2026:14:00:00 +0000] \"{request} HTTP/1.1\" {status} 1\n")
}

/// One client sends the same request three times at once.
fn thrice(config: &str, request: &str, status: u16) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .write("nginx.conf", format!("{ZONES}{config}"))
        .write("a.log", line(request, status).repeat(3));
    sandbox
}

/// The refusals under the likeliest reading, and their range.
fn refusals(summary: &Value) -> Value {
    let result = &summary["results"][0];
    json!([result["rejected"], result["rejected_range"]])
}

#[test]
fn each_doubt_gives_a_range_and_its_flags_settle_it() {
    let try_files = "location / { try_files $uri @app; } location @app { limit_req zone=ip; }";
    let unlogged = "limit_req zone=ip burst=1 nodelay; location /static/ { access_log off; }";
    let errors = "location / { proxy_pass http://app; error_page 502 = @spare; } location @spare \
                  { limit_req zone=ip; proxy_pass http://spare; }";
    let slashes = "} server { server_name a; merge_slashes off; listen 80; listen 81; location /a \
                   { limit_req zone=ip; }";
    let downloads = "location / { proxy_pass http://app; } location /files/ { internal; limit_req \
                     zone=ip; }";
    for (inside, request, status, expected, flag) in [
        (
            downloads,
            "GET /a",
            200,
            json!([0, [0, 2]]),
            "x_accel_redirect=",
        ),
        (try_files, "GET /a", 200, json!([2, [0, 2]]), "files="),
        (try_files, "GET /a.png", 200, json!([0, [0, 2]]), "files="),
        (errors, "GET /a", 200, json!([0, [0, 2]]), "errors="),
        (unlogged, "GET /a", 200, json!([1, [1, 2]]), "unlogged="),
        (
            "limit_req zone=ip;",
            "GET /a",
            400,
            json!([2, [0, 2]]),
            "bad_requests=",
        ),
        (
            "limit_req zone=ip; rewrite_by_lua_block { x = \"}\" --[[ } ]] }",
            "GET /a",
            200,
            json!([2, [0, 2]]),
            "scripts=",
        ),
        (
            "limit_req zone=ip; if ($http_x_bot) { return 200; }",
            "GET /a",
            200,
            json!([2, [0, 2]]),
            "http_x_bot=",
        ),
        (
            "server_name a; } server { server_name b; limit_req zone=ip;",
            "GET /a.png",
            200,
            json!([2, [0, 2]]),
            "host=b",
        ),
        (
            &format!("return 444; {slashes}"),
            "GET //a.png",
            200,
            json!([2, [0, 2]]),
            "merge_slashes=",
        ),
    ] {
        let sandbox = thrice(&format!("server {{\n{inside}\n}}"), request, status);
        let input = "a.log --policy nginx.conf";
        let open = sandbox.in_memory(input);
        assert_eq!(refusals(&open), expected, "{inside}");
        let doubts = open["doubts"].as_array().unwrap();
        let flags = Vec::from_iter(doubts.iter().map(|doubt| {
            assert!(doubt["text"].as_str().unwrap().contains("nginx.conf"));
            assert_eq!(doubt["requests"], 3);
            doubt["settle_with"].as_str().unwrap()
        }));
        let flags = flags.join(" ");
        assert!(flags.contains(flag), "{inside}: {flags}");
        let settled = sandbox.in_memory(&format!("{input} {flags}"));
        assert_eq!(refusals(&settled), json!([expected[0], null]), "{inside}");
        assert_eq!(settled["doubts"], json!([]), "{inside}");
    }
}

#[test]
fn any_form_of_location_that_only_an_upstream_leads_to_is_a_doubt() {
    for (location, target) in [
        ("= /file { internal;", "/file?a=1"),
        ("~ [.]zip$ { internal;", "/all.zip$is_args$args"),
        ("@file {", "@file"),
    ] {
        let refusals_beside = |other: &str| {
            let config = format!(
                "server {{ location / {{ proxy_pass http://app; }} {other} location {location} \
                 limit_req zone=ip; }} }}"
            );
            refusals(&thrice(&config, "GET /a", 200).in_memory("a.log --policy nginx.conf"))
        };
        assert_eq!(refusals_beside(""), json!([0, [0, 2]]), "{location}");
        let leading = format!("location /b {{ try_files $uri {target}; }}");
        assert_eq!(refusals_beside(&leading), json!([0, null]), "{location}");
    }
}

#[test]
fn a_doubt_that_changes_no_figure_is_not_mentioned() {
    let config = "server { location / { try_files $uri @app; } location @app { limit_req zone=ip \
                  burst=5 nodelay; } }";
    let sandbox = thrice(config, "GET /a", 200);
    let ended = sandbox.run("run a.log --policy nginx.conf --backend memory --no-files");
    let said = format!("{}{}", ended.stdout, ended.stderr);
    assert!(
        ended.code == Some(0) && !said.contains("--assume"),
        "{said}"
    );
}

const TWO_SERVERS: &str = "server { listen 80; return 301 https://$host$request_uri; }\nserver { \
                           listen 443 ssl; limit_req zone=ip; }";

#[test]
fn the_logged_status_rules_out_a_server_that_only_redirects() {
    for (status, refused) in [(200, 2), (503, 2)] {
        let summary =
            thrice(TWO_SERVERS, "GET /a.png", status).in_memory("a.log --policy nginx.conf");
        assert_eq!(refusals(&summary), json!([refused, null]), "{status}");
    }
    let redirected = thrice(TWO_SERVERS, "GET /a.png", 301).in_memory("a.log --policy nginx.conf");
    assert_eq!(redirected["results"][0]["rejected"], 0);
}

const BY_FILES: &str =
    "server { location / { try_files $uri @app; } location @app { limit_req zone=ip; } }";

#[test]
fn the_range_is_in_the_table_the_page_and_the_markdown() {
    let sandbox = thrice(BY_FILES, "GET /a", 200);
    let run = |flags: &str| {
        let command = format!("run a.log --policy nginx.conf --backend memory {flags}");
        sandbox.run(&command).done().stdout
    };
    let printed = [run("--out o"), run("--markdown --no-files")];
    for text in printed.into_iter().chain([sandbox.read("o/report.html")]) {
        assert!(
            text.contains("2 (0 to 2)") && text.contains("files=by-extension"),
            "{text}"
        );
    }
}

#[test]
fn a_check_that_could_go_either_way_exits_1() {
    let sandbox = thrice(BY_FILES, "GET /a", 200);
    sandbox.write("before.conf", "server { listen 80; }");
    for check in ["--max-worse", "--max-newly-throttled"] {
        for (flags, code) in [
            ("0", 1),
            ("1", 0),
            ("0 --assume files=none", 3),
            ("0 --assume files=^/a$", 0),
        ] {
            let ended = sandbox.run(&format!(
                "run a.log --policy before.conf --policy nginx.conf --backend memory --no-files \
                 {check} {flags}"
            ));
            assert_eq!(ended.code, Some(code), "{check} {flags}: {ended:?}");
        }
    }
    for (flags, judgement) in [
        ("", "open"),
        ("--assume files=none", "fails"),
        ("--assume files=^/a$", "holds"),
    ] {
        let report = sandbox.verdict(&format!("a.log --policy nginx.conf --no-files {flags}"));
        assert_eq!(report["judgement"], judgement);
    }
}

#[test]
fn verify_does_not_fail_a_log_that_lies_between_two_readings() {
    let sandbox = thrice(BY_FILES, "GET /a", 200);
    // `/a` was a file, and `/b` was not.
    let log = line("GET /a", 200).repeat(2) + &line("GET /b", 200) + &line("GET /b", 503);
    sandbox.write("a.log", log);
    let judgement = |flags: &str| {
        sandbox.verdict(&format!("a.log --policy nginx.conf --no-files {flags}"))["judgement"]
            .clone()
    };
    assert_eq!(judgement(""), "open");
    assert_eq!(judgement("--assume files=^/a$"), "holds");
    assert_eq!(judgement("--assume files=none"), "fails");
}

#[test]
fn tune_meets_its_target_under_every_reading() {
    let sandbox = thrice(BY_FILES, "GET /a.png", 200);
    let tuned = sandbox
        .json("tune a.log --policy nginx.conf --rule ip --limit 1/1m --max-rejected 0 --no-files");
    // Most likely all three are for a file, and meet no limit.
    assert_eq!(column(&tuned["likeliest_results"], "burst"), [1]);
    assert_eq!(column(&tuned["results"], "burst"), [3]);
}

#[test]
fn coarse_times_are_a_doubt_only_where_the_limit_is_fine() {
    let sandbox = Sandbox::new();
    let times = (0..200).map(|index| format!("{},a\n", index / 4));
    sandbox.write("t.csv", format!("time,key\n{}", times.collect::<String>()));
    let run = |flags: &str| sandbox.in_memory(&format!("t.csv --algorithm token-bucket {flags}"));
    let open = run("--limit 100/1s --burst 1");
    assert_eq!(open["doubts"][0]["settle_with"], "--spread");
    let spread = run("--limit 100/1s --burst 1 --spread");
    let least = &spread["results"][0]["rejected"];
    assert_eq!(refusals(&open), json!([150, [least, 150]]));
    for settled in [
        spread,
        run("--limit 100/1s --burst 1 --assume times=exact"),
        run("--limit 100/1m"),
    ] {
        assert_eq!(settled["doubts"], json!([]));
    }
}

#[test]
fn what_limit_conn_cannot_know_is_a_doubt() {
    let queue = "limit_req_zone $remote_addr zone=rate:1m rate=1r/s; limit_req zone=rate burst=5;";
    for (lines, trace, expected, flag) in [
        (
            "",
            "time,ip\n1.001,192.0.2.1\n1.002,192.0.2.1",
            json!([0, [0, 1]]),
            "request_time=",
        ),
        (
            queue,
            "time,ip,duration\n1.001,192.0.2.1,0.1\n1.002,192.0.2.1,0.1",
            json!([1, [0, 1]]),
            "limit_conn=",
        ),
    ] {
        let sandbox = Sandbox::new();
        sandbox
            .write("n.conf", format!("{ZONES}limit_conn busy 1; {lines}"))
            .write("t.csv", trace);
        let summary = sandbox.in_memory("t.csv --policy n.conf");
        assert_eq!(refusals(&summary), expected);
        let settle_with = summary["doubts"][0]["settle_with"].as_str().unwrap();
        assert!(settle_with.contains(flag), "{settle_with}");
    }
}

#[test]
fn run_compares_its_prediction_with_the_logs_own_refusals() {
    let sandbox = thrice("limit_req zone=ip;", "GET /a", 200);
    let input = "a.log --policy nginx.conf";
    assert!(sandbox.in_memory(input)["logged_refused"].is_null());
    sandbox.write(
        "a.log",
        line("GET /a", 200) + &line("GET /a", 503).repeat(2),
    );
    assert_eq!(sandbox.in_memory(input)["logged_refused"], 2);
}

#[test]
fn an_assumption_that_means_nothing_is_named() {
    let sandbox = thrice(BY_FILES, "GET /a", 200);
    for (flags, words) in [
        (
            "--policy nginx.conf --assume times=rough",
            "times takes exact",
        ),
        ("--policy nginx.conf --assume host", "a name and its value"),
        ("--limit 1/1s --assume files=none", "files"),
    ] {
        sandbox.run(&format!("run a.log {flags}")).failed(2, words);
    }
    let misspelt = sandbox.in_memory("a.log --policy nginx.conf --assume fils=none");
    let warning = misspelt["warnings"][0].as_str().unwrap();
    assert!(warning.contains("changes nothing in nginx.conf (did you mean \"files\"?)"));
}
