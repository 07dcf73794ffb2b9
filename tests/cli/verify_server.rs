//! `verify --url`, on real servers on loopback.
//!
//! The limits are slow to refill, so that no verdict depends on how busy the machine is. Most tests
//! do not wait a window out, and so give `--allow-untested`.

use std::fs::File;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::nginx::Nginx;
use crate::support::{Running, Sandbox, column, free_port, in_project, wait_until};

/// The small server in Python, whose `output` lists the requests that it got.
struct Limiting {
    url: String,
    _process: Running,
}

impl Limiting {
    fn start(sandbox: &Sandbox, arguments: &str) -> Self {
        let mut command = Command::new("python3");
        command
            .arg(in_project("tests/files/limiting_server.py"))
            .args(arguments.split(' '));
        let output = File::create(sandbox.path("output")).unwrap();
        let process = Running(command.stdout(output).spawn().unwrap());
        wait_until("the server starts", || {
            sandbox.read("output").ends_with('\n')
        });
        Self {
            url: format!("http://127.0.0.1:{}", sandbox.read("output").trim()),
            _process: process,
        }
    }
}

fn received(sandbox: &Sandbox) -> Vec<String> {
    sandbox
        .read("output")
        .lines()
        .skip(1)
        .map(Into::into)
        .collect()
}

const LOG_OF_FIVE: &str =
    "--limit 5/1m --client-header X-Api-Key --max-duration 3s --allow-untested";

fn against(fault: &str, flags: &str) -> Value {
    let sandbox = Sandbox::new();
    let server = Limiting::start(&sandbox, fault);
    sandbox.verdict(&format!(
        "--url {} {LOG_OF_FIVE} {flags} --no-files",
        server.url
    ))
}

#[track_caller]
fn says(report: &Value, words: &str) {
    assert!(report["findings"].to_string().contains(words), "{report:#}");
}

#[test]
fn a_right_server_matches_with_all_its_headers() {
    let report = against("none", "--algorithm sliding-log");
    assert_eq!(report["matches"], true, "{report:#}");
    assert_eq!(column(&report["headers"], "wrong"), [0; 8]);
}

#[test]
fn a_wrong_header_differs_unless_headers_are_ignored() {
    says(
        &against("retry", "--algorithm sliding-log"),
        "Retry-After is wrong",
    );
    says(&against("remaining", ""), "X-RateLimit-Remaining is wrong");
    assert_eq!(against("retry", "--ignore-headers")["matches"], true);
}

/// Returns the exit status and the report, of a test that must be able to catch an error.
fn strictly(server: &str, flags: &str) -> (i32, Value) {
    let sandbox = Sandbox::new();
    let server = Limiting::start(&sandbox, server);
    let ended = sandbox.run(&format!(
        "verify --url {} {flags} --client-header X-Api-Key --no-files --json",
        server.url
    ));
    let report: Value = serde_json::from_str(&ended.stdout).expect(&ended.stderr);
    assert_eq!(report["matches"], ended.code == Some(0));
    assert_eq!(
        ended.stderr.contains("could not be tested"),
        ended.code == Some(1)
    );
    (ended.code.unwrap(), report)
}

/// The cases only wait for their servers, so they run side by side.
fn for_each_at_once<Case: Send>(cases: impl IntoIterator<Item = Case>, test: impl Fn(Case) + Sync) {
    std::thread::scope(|scope| {
        for case in cases {
            scope.spawn(|| test(case));
        }
    });
}

#[test]
fn a_malformed_or_wrong_header_is_named_after_the_algorithm_that_fits() {
    let cases = [
        (
            "fraction",
            "Retry-After",
            "must be a whole number of seconds or an HTTP date",
        ),
        ("start", "X-RateLimit-Reset", "where the policy gives"),
        ("iso-start", "X-RateLimit-Reset", "where the policy gives"),
        ("unix-reset", "RateLimit-Reset", "not a Unix time"),
        ("unix-t", "RateLimit, t", "not a Unix time"),
        ("quota", "RateLimit-Policy", "where the policy gives 5."),
        ("q", "RateLimit-Policy, q", "where the policy gives 5."),
    ];
    for_each_at_once(cases, |(fault, header, words)| {
        let (code, report) = strictly(&format!("{fault} --window 2"), "--limit 5/2s");
        assert_eq!(code, 3, "{fault}: {report:#}");
        let finding = |index: usize| report["findings"][index].as_str().unwrap();
        assert!(
            finding(0).starts_with("The statuses are") && finding(0).contains("sliding-log"),
            "{report:#}"
        );
        assert!(
            finding(1).starts_with(&format!("{header} is wrong")) && finding(1).contains(words),
            "{report:#}"
        );
    });
}

#[test]
fn times_may_be_given_as_dates() {
    let report = against("dates", "--algorithm sliding-log");
    assert_eq!(column(&report["headers"], "wrong"), [0; 8], "{report:#}");
}

#[test]
fn a_right_server_passes_a_whole_test_however_slow_its_handler() {
    for_each_at_once(["", " --handler 6"], |handler| {
        let (code, report) = strictly(&format!("none --window 5{handler}"), "--limit 5/5s");
        assert_eq!(
            (code, &report["blind_spots"]),
            (0, &json!([])),
            "{report:#}"
        );
    });
}

#[test]
fn a_slow_handler_does_not_hide_a_higher_limit() {
    let (code, report) = strictly(
        "silent --limit 15 --window 2 --handler 2.5",
        "--limit 10/2s",
    );
    assert_eq!(code, 3, "{report:#}");
    says(&report, "had no room for");
}

#[test]
fn an_error_of_a_fifth_never_passes() {
    let errors = [
        "--limit 4 --window 2",
        "--limit 6 --window 2",
        "--window 1.6",
        "--window 2.4",
    ];
    let delays = ["", " --handler 2.5", " --handler 2.5 --refusal 2.5"];
    let servers = errors
        .iter()
        .flat_map(|error| delays.map(|delay| format!("silent {error}{delay}")));
    for_each_at_once(servers, |server| {
        let (code, report) = strictly(&server, "--limit 5/2s --max-duration 6s");
        assert_ne!(code, 0, "{server}: {report:#}");
    });
}

#[test]
fn a_test_that_is_shorter_than_the_window_passes_nothing_and_names_the_cap_to_raise() {
    let (code, report) = strictly(
        "none",
        "--limit 5/1m --algorithm sliding-log --max-duration 3s",
    );
    assert_eq!(code, 1);
    assert_eq!(
        column(&report["blind_spots"], "value"),
        [48_000_000, 72_000_000]
    );
    says(&report, "would also fit a window of 48s or 72s");
    says(&report, "give --max-duration 133s");
}

#[test]
fn a_replay_that_fills_no_limit_passes_nothing() {
    let sandbox = Sandbox::new();
    let server = Limiting::start(&sandbox, "silent");
    sandbox.write("t.csv", "time,key,path\n0,a,/\n").write(
        "login.toml",
        "[[rule]]\nname = 'login'\nwhere = ['path=/login']\nlimit = '5/1m'\n",
    );
    for policy in ["--limit 5/1m", "--policy login.toml"] {
        let ended = sandbox.run(&format!("verify t.csv --url {} {policy}", server.url));
        assert!(
            ended.code == Some(1) && ended.stdout.contains("could not be tested"),
            "{ended:?}"
        );
    }
}

#[test]
#[ignore = "needs nginx: tests/run.sh --all"]
fn a_bucket_on_nginx_is_tested_without_waiting_for_its_window() {
    let sandbox = Sandbox::new();
    let nginx = Nginx::start(&sandbox, &ZONE.replace("6r/m", "30r/m"), LIMITED);
    let report = sandbox.verdict(&format!(
        "--url {} --policy nginx.conf --client-header X-Key",
        nginx.url("/page")
    ));
    assert!(
        report["matches"] == true && report["blind_spots"] == json!([]),
        "{report:#}"
    );
}

#[test]
fn a_simultaneous_burst_finds_the_race() {
    let report = against("race", "--algorithm sliding-log");
    assert_eq!(report["matches"], false);
    says(&report, "read-then-write race");
}

#[test]
fn it_sends_what_it_announces_and_follows_no_redirect_or_proxy() {
    let sandbox = Sandbox::new();
    let server = Limiting::start(&sandbox, "redirect");
    let url = server.url.replace("//", "//me:hush1@") + "/api?token=hush2";
    let flags = format!("--url '{url}' {LOG_OF_FIVE} --header 'X-Plan: hush3' --client hush4");
    let closed = format!("http://127.0.0.1:{}", free_port());
    let ended = sandbox
        .shell(&format!("ALL_PROXY={closed} ratesim verify {flags}"))
        .done();
    let received = received(&sandbox);
    assert!(ended.stderr.starts_with(&format!(
        "sending {} requests (GET) to {}/api over",
        received.len(),
        server.url
    )));
    assert!(
        received
            .iter()
            .all(|line| line == "GET /api?token=hush2 hush4 hush3")
    );
    assert!(ended.stdout.contains("No redirect is followed"));
    let files = sandbox
        .shell("find ratesim-out; cat ratesim-out/*/*.*")
        .done()
        .stdout;
    assert!(
        files.contains("replies.csv") && !(files + &ended.stdout + &ended.stderr).contains("hush")
    );
}

#[test]
fn a_trace_is_replayed_with_its_methods_paths_and_headers() {
    let sandbox = Sandbox::new();
    let server = Limiting::start(&sandbox, "none");
    let elsewhere = format!("http://127.0.0.1:{}", free_port());
    sandbox.write(
        "t.csv",
        format!(
            "time,key,method,url,plan\n0,a,POST,/login?x=1,pro\n0.2,b,GET,{elsewhere}/search,\n"
        ),
    );
    sandbox.verdict(&format!(
        "t.csv --url {} {LOG_OF_FIVE} --header 'X-Plan: is {{plan}}'",
        server.url
    ));
    sandbox.write("bare.csv", "time,key\n0,c\n");
    sandbox.verdict(&format!("bare.csv --url {}/api {LOG_OF_FIVE}", server.url));
    let mut received = received(&sandbox);
    received.sort();
    assert_eq!(
        received,
        [
            "GET /api c None",
            "GET /search b None",
            "POST /login?x=1 a is pro"
        ]
    );
}

#[test]
fn what_cannot_be_sent_is_refused_before_any_request() {
    let sandbox = Sandbox::new();
    let server = Limiting::start(&sandbox, "none");
    sandbox
        .write("long.csv", "time,key\n0,a\n60,a\n")
        .write("two.csv", "time,key\n0,a\n1,b\n")
        .write("odd.csv", "time,key,path\n0,a,@elsewhere/\n")
        .write(
            "login.toml",
            "[[rule]]\nname = 'login'\nwhere = ['path=/login']\nlimit = '5/1m'\n",
        );
    for (flags, words) in [
        (
            "--limit 1000/1m",
            "and the cap is 300: raise --max-requests",
        ),
        ("", "give a policy"),
        (
            "--policy login.toml",
            "no rule of login.toml limits a GET of",
        ),
        (
            "--limit 5/1m --header X-Plan",
            "write a header as 'Name: text'",
        ),
        (
            "--limit 5/1m --header 'X-Plan: {plan}'",
            "name a trace to replay",
        ),
        (
            "--limit 5/1m --client-header 'X Key'",
            "is not a header's name",
        ),
        ("long.csv --limit 5/1m", "lasts 60 s, and the cap is 15 s"),
        ("two.csv --limit 5/1m", "--client-header"),
        (
            "two.csv --limit 5/1m --no-key --header 'X-Plan: {plna}'",
            "plna",
        ),
        (
            "odd.csv --limit 5/1m",
            "request 1: \"@elsewhere/\" is not a path",
        ),
    ] {
        sandbox
            .run(&format!("verify --url {} {flags}", server.url))
            .failed(2, words);
    }
    sandbox
        .run("verify --url 127.0.0.1 --limit 5/1m")
        .failed(2, "write the whole URL");
    assert!(received(&sandbox).is_empty());
}

#[test]
fn a_server_that_is_down_or_silent_is_a_failure() {
    let sandbox = Sandbox::new();
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    for (port, words) in [
        (free_port(), "Check that the server is running"),
        (silent.local_addr().unwrap().port(), "had no answer in 1 s"),
    ] {
        sandbox
            .run(&format!(
                "verify --url http://127.0.0.1:{port} --limit 5/1m --timeout 1s"
            ))
            .failed(1, words);
    }
}

const ZONE: &str = "limit_req_zone $http_x_key zone=a:1m rate=6r/m;";
const LIMITED: &str = "limit_req zone=a burst=9 nodelay; limit_req_status 429;";

#[test]
#[ignore = "needs nginx: tests/run.sh --all"]
fn nginx_matches_only_when_it_is_configured_rightly() {
    for (http, server, fault) in [
        (ZONE.into(), LIMITED.into(), None),
        (
            ZONE.into(),
            LIMITED.replace("burst=9", "burst=10"),
            Some("had no room for"),
        ),
        (
            ZONE.into(),
            LIMITED.replace("burst=9", "burst=8"),
            Some("that had room"),
        ),
        (
            ZONE.replace("r/m", "r/s"),
            LIMITED.into(),
            Some("had no room for"),
        ),
        (
            ZONE.replace("$http_x_key", "$server_port"),
            LIMITED.into(),
            Some("may not tell clients apart by x-key"),
        ),
        (
            ZONE.into(),
            LIMITED.replace("429", "503"),
            Some("give --refusal-status 503"),
        ),
        (
            ZONE.into(),
            format!("{LIMITED} limit_req_dry_run on;"),
            Some("It refused nothing"),
        ),
    ] {
        let sandbox = Sandbox::new();
        let nginx = Nginx::start(&sandbox, &http, &server);
        let policy =
            "--limit 6/1m --burst 10 --algorithm token-bucket --max-duration 3s --allow-untested";
        let report = sandbox.verdict(&format!(
            "--url {} {policy} --client-header X-Key",
            nginx.url("/page")
        ));
        assert_eq!(
            report["matches"],
            fault.is_none(),
            "{http} {server}: {report:#}"
        );
        fault.inspect(|words| says(&report, words));
    }
}

#[test]
#[ignore = "needs nginx: tests/run.sh --all"]
fn a_fast_limit_on_nginx_raises_no_false_alarm() {
    for (algorithm, manner) in [("token-bucket", "nodelay"), ("leaky-bucket", "")] {
        let sandbox = Sandbox::new();
        let nginx = Nginx::start(
            &sandbox,
            &ZONE.replace("6r/m", "20r/s"),
            &LIMITED.replace("nodelay", manner),
        );
        let policy = format!("--limit 20/1s --burst 10 --algorithm {algorithm} --allow-untested");
        let report = sandbox.verdict(&format!(
            "--url {} {policy} --client-header X-Key",
            nginx.url("/page")
        ));
        assert_eq!(report["matches"], true, "{report:#}");
    }
}

#[test]
#[ignore = "needs nginx: tests/run.sh --all"]
fn a_stray_nodelay_is_no_queue() {
    let sandbox = Sandbox::new();
    let nginx = Nginx::start(&sandbox, ZONE, LIMITED);
    let policy = "--limit 6/1m --burst 10 --algorithm leaky-bucket --max-duration 3s";
    let report = sandbox.verdict(&format!(
        "--url {} {policy} --client-header X-Key",
        nginx.url("/page")
    ));
    says(&report, "sooner than the queue");
}

#[test]
#[ignore = "needs nginx: tests/run.sh --all"]
fn a_replay_confirms_a_policy_of_rules_on_nginx() {
    let sandbox = Sandbox::new();
    let rule = |name, condition, burst| {
        format!(
            "[[rule]]\nname = '{name}'\nwhere = ['{condition}']\nlimit = '1/1m'\nburst = \
             {burst}\nalgorithm = 'token-bucket'\n"
        )
    };
    let requests = "0,a,POST,/login,pro\n0,a,GET,/page,free\n0,b,GET,/page,pro\n".repeat(6);
    sandbox
        .write(
            "t.csv",
            format!("time,key,method,path,http_x_plan\n{requests}"),
        )
        .write(
            "right.toml",
            rule("login", "method=POST", 2) + &rule("free", "http_x_plan=free", 4),
        )
        .write(
            "wrong.toml",
            rule("login", "method=POST", 2) + &rule("free", "http_x_plan=free", 3),
        );
    let http = "map $request_method $login { POST $http_x_key; } map $http_x_plan $free { free $http_x_key; }
        limit_req_zone $login zone=login:1m rate=1r/m; limit_req_zone $free zone=free:1m rate=1r/m;";
    let server = "limit_req zone=login burst=1 nodelay; limit_req zone=free burst=3 nodelay; \
                  limit_req_status 429;";
    let verify = |policy: &str| {
        let own = Sandbox::new();
        let nginx = Nginx::start(&own, http, server);
        sandbox.verdict(&format!(
            "t.csv --url {} --policy {policy} --client-header X-Key --allow-untested",
            nginx.url("")
        ))
    };
    let right = verify("right.toml");
    assert!(
        right["matches"] == true && right["refused"] == 6,
        "{right:#}"
    );
    says(
        &verify("wrong.toml"),
        r#"It served 1 request that the rule \"free\" had no room for"#,
    );
}
