//! Each format and each saved form. `generate` shows what was read.

use crate::support::{Sandbox, in_project, names_in};

fn read(sandbox: &Sandbox, arguments: &str) -> String {
    sandbox.run(&format!("generate {arguments}")).done().stdout
}

/// Each request's key, and its cost if there is one.
fn keys(arguments: &str) -> String {
    let trace = read(&Sandbox::new(), arguments);
    trace
        .lines()
        .skip(1)
        .map(|row| row.split_once(',').unwrap().1)
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn every_format_gives_the_same_trace() {
    let sandbox = Sandbox::new();
    let plain = sandbox.read("files/formats/plain.csv");
    for name in names_in(in_project("tests/files/formats")) {
        assert_eq!(
            read(&sandbox, &format!("files/formats/{name}")),
            plain,
            "{name}"
        );
        assert_eq!(
            sandbox
                .shell(&format!("cat files/formats/{name} | ratesim generate -"))
                .done()
                .stdout,
            plain
        );
    }
    assert_eq!(
        read(
            &sandbox,
            r"files/custom.log --pattern '<(?<time>\S+)> .* from (?<ip>\S+)'"
        ),
        plain
    );
}

#[test]
fn every_log_knows_its_fields_by_the_common_names() {
    let logs = names_in(in_project("tests/files/formats")).into_iter();
    for name in logs.filter(|name| name.ends_with(".log") || name.ends_with(".jsonl")) {
        let flags =
            "--key method --key status --cost bytes --where path~^/api/users --where status!=404";
        assert_eq!(
            keys(&format!("files/formats/{name} {flags}")),
            "GET|200,2048",
            "{name}"
        );
    }
}

#[test]
fn each_header_in_a_list_of_them_is_a_field() {
    for key in [
        "x-api-key",
        "http_x_api_key",
        "httpRequest.headers.x-api-key",
    ] {
        let flags = format!(
            "--key {key} --key host --key agent --key method --key url --where path=/api/items"
        );
        let found = keys(&format!(
            "files/formats/waf.json {flags} --until 2026-03-04T12:00:01Z"
        ));
        assert_eq!(found, "k1|example.com|curl/8.5.0|GET|/api/items?page=1");
    }
}

#[test]
fn url_is_the_path_and_query_where_a_log_writes_no_whole_url() {
    let with_no_query = ["api-gateway.jsonl", "cloudfront.log", "iis.log"];
    let with_whole_urls = ["alb.log", "alb-old.log", "elb.log", "google.jsonl"];
    for name in names_in(in_project("tests/files/formats")) {
        if name.ends_with(".log") || name.ends_with(".jsonl") {
            let url = keys(&format!(
                "files/formats/{name} --key url --until 2026-03-04T12:00:01Z"
            ));
            let path = if with_no_query.contains(&&*name) {
                "/api/items"
            } else {
                "/api/items?page=1"
            };
            let server = url
                .strip_suffix(path)
                .unwrap_or_else(|| panic!("{name}: {url}"));
            assert_eq!(
                server.contains("://example.com"),
                with_whole_urls.contains(&&*name),
                "{name}: {url}"
            );
        }
    }
}

#[test]
fn a_load_test_is_one_client_and_the_report_says_so() {
    let sandbox = Sandbox::new();
    let expected = read(&sandbox, "files/formats/plain.csv --no-key");
    for name in names_in(in_project("tests/files/one-client")) {
        assert_eq!(
            read(&sandbox, &format!("files/one-client/{name}")),
            expected,
            "{name}"
        );
        let summary = sandbox.in_memory(&format!("files/one-client/{name} --limit 2/10s"));
        assert!(
            summary["warnings"].to_string().contains("is one client"),
            "{name}"
        );
    }
    assert_eq!(
        keys("files/one-client/jmeter.jtl --key threadName --where status=201"),
        "Group 1-2"
    );
    assert_eq!(
        keys("files/one-client/k6.csv --where metric_name=http_req_duration --where status=201"),
        "all"
    );
}

#[test]
fn every_saved_form_gives_the_clean_files_trace() {
    let sandbox = Sandbox::new();
    let clean = read(&sandbox, "files/saved/clean.csv");
    assert!(clean.contains("3.000001,鍵,30\n"));
    for name in names_in(in_project("tests/files/saved")) {
        assert_eq!(
            read(&sandbox, &format!("files/saved/{name}")),
            clean,
            "{name}"
        );
    }
    assert_eq!(
        sandbox.in_memory("files/latin-1.csv --limit 1/60s")["trace"]["keys"],
        2
    );
}

#[test]
fn requests_can_be_chosen_and_keyed_in_other_ways() {
    for (flags, expected) in [
        (
            "--until 2026-03-04T12:00:02Z --forwarded first",
            "203.0.113.7 203.0.113.8",
        ),
        ("--until 2026-03-04T12:00:01Z --forwarded last", "10.0.0.1"),
        (
            "--from 2026-03-04T12:00:02Z --until 2026-03-04T12:00:08Z --prefix 24,64",
            "2001:db8::/64 192.0.2.0/24 192.0.2.0/24",
        ),
        (
            "--where method=POST --key ip --key path",
            "192.0.2.1|/api/items",
        ),
        ("--where path!~^/api --no-key", "all all"),
    ] {
        assert_eq!(
            keys(&format!("files/formats/combined.log {flags}")),
            expected
        );
    }
    assert_eq!(
        keys("files/tokens.csv --cost input+output"),
        "acme,1020 acme,4800 globex,60"
    );
    assert_eq!(
        keys("files/formats/caddy.jsonl --key request.headers.User-Agent --where status=201"),
        "curl/8.5.0"
    );
}

#[test]
fn a_scenarios_file_source_takes_the_same_options() {
    let sandbox = Sandbox::new();
    let source = "path = 'files/formats/combined.log'\nforwarded = 'first'\nprefix = 24\nwhere = 'status=200'\nspread = true";
    sandbox.write(
        "s.toml",
        format!("policy.limit = '1/1s'\n[[traffic]]\ntype = 'file'\n{source}\n"),
    );
    let flags =
        "files/formats/combined.log --forwarded first --prefix 24 --where status=200 --spread";
    assert_eq!(read(&sandbox, "s.toml"), read(&sandbox, flags));
}

#[test]
fn rotated_files_merge_into_one_timeline() {
    let sandbox = Sandbox::new();
    let whole = sandbox.read("files/formats/combined.log");
    let lines: Vec<&str> = whole.split_inclusive('\n').collect();
    // The newest file ends in a line that was cut off after the fields in use.
    sandbox
        .write("access.log", lines[3..5].concat() + &lines[5][..55])
        .write("access.log.1", "");
    sandbox.write("access.log.2", lines[..3].concat());
    let ended = sandbox.shell("ratesim generate access.log*").done();
    assert_eq!(ended.stdout, sandbox.read("files/formats/plain.csv"));
    assert!(
        ended.stderr.contains("Combined Log Format")
            && ended.stderr.contains("6 requests, 3 keys, over 61 s")
    );
}

#[test]
fn bad_rows_can_be_skipped_and_are_then_counted_and_shown() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "t.csv",
        "time,key,plan\n1,a,x\nsoon,a,x\n2,,x\n3,a,y\n4,a,x\n",
    );
    let summary = sandbox.in_memory("t.csv --limit 9/60s --skip-bad-rows --where plan=x");
    assert_eq!(
        (
            &summary["trace"]["requests"],
            &summary["trace"]["skipped_rows"]
        ),
        (&2.into(), &2.into())
    );
    assert!(
        summary["warnings"][0]
            .as_str()
            .unwrap()
            .contains("t.csv:3: \"soon\"")
    );
}

#[test]
fn a_spreadsheets_day_numbers_are_not_taken_for_seconds_in_silence() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "time,key\n46085.5,a\n46085.5000347222,a\n");
    assert!(
        sandbox
            .run("generate t.csv")
            .done()
            .stderr
            .contains("day numbers")
    );
}

#[test]
fn a_log_that_could_mislead_gets_a_warning() {
    let sandbox = Sandbox::new();
    let line = |index: u32| {
        let status = if index == 7 { 429 } else { 200 };
        format!(
            "10.0.0.1 - - [04/Mar/2026:12:00:{:02} +0000] \"GET / HTTP/1.1\" {status} 5\n",
            index / 4
        )
    };
    sandbox.write("a.log", (0..200).map(line).collect::<String>());
    let summary = sandbox.in_memory("a.log --limit 100/1m");
    assert!(summary["warnings"].to_string().contains("--forwarded"));
    assert_eq!(summary["logged_refused"], 1);
}

#[test]
fn a_file_that_is_not_text_is_refused_with_advice() {
    let sandbox = Sandbox::new();
    let unmarked = "time,key\n1,a\n".encode_utf16().flat_map(u16::to_le_bytes);
    let spreadsheet = b"PK\x03\x04\x14\0\x06\0[Content_Types].xml \xa2\x04\x02(\xa0\0";
    for bytes in [unmarked.collect(), spreadsheet.to_vec(), vec![0; 100]] {
        sandbox
            .write("saved", bytes)
            .run("generate saved")
            .failed(2, "not text");
    }
}
