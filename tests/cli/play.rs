//! `ratesim play`: its server, and its page in a real browser.

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::browser::Browser;
use crate::support::play::Play;
use crate::support::{Sandbox, free_port, names_in, signal, wait_until};

fn bench(times: Value) -> Value {
    json!({ "limit": 7, "window_us": 10_000_000, "burst": 4, "times_us": times, "now_us": 86_000_000_000u64 })
}

#[test]
fn it_answers_only_its_own_page_within_bounds_and_serves_no_file() {
    let sandbox = Sandbox::new();
    sandbox.write("secret.txt", "hunter2");
    let play = Play::start(&sandbox, "");
    let large = " ".repeat(200_000);
    let [too_many, backwards] =
        [json!(vec![0; 5001]), json!([2, 1])].map(|times| bench(times).to_string());
    let huge = bench(json!([])).to_string().replace(":7,", ":1000000000,");
    for (line, headers, body, status) in [
        ("GET /", "Host: HOST", "", 200),
        (
            "POST /api/start",
            "Host: HOST\r\nOrigin: http://HOST",
            "",
            200,
        ),
        ("GET /", "Host: example.com", "", 403),
        (
            "POST /api/start",
            "Host: HOST\r\nOrigin: http://example.com",
            "",
            403,
        ),
        ("POST /api/start", "Host: HOST\r\nOrigin: null", "", 403),
        ("GET /api/start", "Host: HOST", "", 404),
        ("GET /secret.txt", "Host: HOST", "", 404),
        ("POST /api/bench", "Host: HOST", &large, 413),
        ("POST /api/bench", "Host: HOST", &too_many, 400),
        ("POST /api/bench", "Host: HOST", &backwards, 400),
        ("POST /api/bench/traffic/poisson", "Host: HOST", &huge, 400),
        (
            "POST /api/bench/traffic/file",
            "Host: HOST",
            &bench(json!([])).to_string(),
            400,
        ),
        ("POST /api/recorded", "Host: HOST", "{}", 400),
    ] {
        assert_eq!(play.send(line, headers, body).0, status, "{line} {headers}");
    }
}

#[test]
fn nothing_is_answered_without_the_secret_of_this_start() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "time,key\n1,alice\n");
    let play = Play::start(&sandbox, "t.csv");
    let other = Play::start(&sandbox, "t.csv");
    assert_eq!(play.secret.len(), 32);
    for start in [
        "",
        "/",
        &format!("/{}", other.secret),
        &format!("/{}", &play.secret[..31]),
    ] {
        for (method, path) in [
            ("GET", "/"),
            ("POST", "/api/start"),
            ("POST", "/api/recorded"),
        ] {
            let line = format!("{method} {start}{path}");
            let (status, reply) = play.send_as_written(&line, "Host: HOST", "{}");
            assert!(
                status >= 400 && !reply.contains(&play.secret),
                "{line}: {reply}"
            );
        }
    }
    assert_eq!(
        play.send_as_written("POST /api/start", "Host: HOST", "").0,
        403
    );
    let without_slash = format!("GET /{}", play.secret);
    assert_eq!(
        play.send_as_written(&without_slash, "Host: HOST", "").0,
        308
    );
}

#[test]
fn it_listens_on_the_port_that_is_named_unless_that_is_taken() {
    let sandbox = Sandbox::new();
    let port = free_port();
    let play = Play::start(&sandbox, &format!("--port {port}"));
    assert_eq!(play.host, format!("127.0.0.1:{port}"));
    assert_eq!(play.send("GET /", "Host: HOST", "").0, 200);
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    sandbox
        .run(&format!("play --port {port}"))
        .failed(1, &format!("port {port} of 127.0.0.1 is in use"));
}

#[test]
fn idle_and_unfinished_requests_hold_up_no_other() {
    let play = Play::start(&Sandbox::new(), "");
    let half_a_body = format!(
        "POST /{}/api/bench HTTP/1.1\r\nHost: {}\r\nContent-Length: 9\r\n\r\n{{",
        play.secret, play.host
    );
    let mut waiting = Vec::new();
    for beginning in ["", "GET / HT", &half_a_body].repeat(70) {
        let mut stream = TcpStream::connect(&play.host).unwrap();
        stream.write_all(beginning.as_bytes()).unwrap();
        waiting.push(stream);
    }
    assert!(play.ask("start", &json!({}))["bench"].is_object());
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs Chromium: tests/run.sh --all"]
fn the_browser_is_led_to_the_page_by_a_private_file_and_not_by_its_arguments() {
    let sandbox = Sandbox::new();
    let script = format!("#!/bin/sh\necho \"$@\" > {:?}\n", sandbox.path("opened"));
    sandbox.write("opened", "").write("script", script);
    sandbox
        .shell("cp script xdg-open; chmod +x xdg-open")
        .done();
    let mut play = Play::of(sandbox.command("play --open").env("PATH", sandbox.path("")));
    wait_until("it opens a file", || sandbox.read("opened").ends_with('\n'));
    let file = sandbox.read("opened").trim().to_owned();
    assert!(!file.contains(&play.secret));
    assert_eq!(
        std::fs::metadata(&file).unwrap().permissions().mode() & 0o077,
        0
    );

    let mut browser = Browser::at(format!("file://{file}"));
    browser.wait_for("document.querySelector('main:not([hidden]) li') != null");
    signal(play.process.0.id(), libc::SIGINT);
    assert_eq!(play.process.0.wait().unwrap().code(), Some(130));
    assert!(names_in(&sandbox.temporary).is_empty());
}

#[test]
fn flags_for_traffic_are_refused_when_there_is_none() {
    for flag in [
        "--limit 5/1s",
        "--sub-windows 5",
        "--key ip",
        "--seed 2",
        "--max-memory 1GiB",
    ] {
        let name = flag.split(' ').next().unwrap();
        Sandbox::new()
            .run(&format!("play {flag}"))
            .failed(2, &format!("{name} is for"));
    }
}

#[test]
fn run_reproduces_the_bench_and_each_attack_reaches_its_bound() {
    let sandbox = Sandbox::new();
    let play = Play::start(&sandbox, "");
    for kind in [
        "poisson",
        "bursty",
        "boundary",
        "fixed-window",
        "sliding-counter",
        "token-bucket",
        "leaky-bucket",
    ] {
        let bench = bench(play.ask(&format!("bench/traffic/{kind}"), &bench(json!([]))));
        sandbox.write(
            "s.toml",
            play.ask("bench/scenario", &bench).as_str().unwrap(),
        );
        assert_eq!(
            sandbox.in_memory("s.toml --require-expectations")["expectations"]["checked"],
            10
        );
        let lanes = play.ask("bench", &bench);
        for attacked in lanes
            .as_array()
            .unwrap()
            .iter()
            .filter(|lane| lane["name"] == kind)
        {
            assert_eq!(attacked["worst_window"], attacked["bound"], "{kind}");
        }
    }
}

#[test]
fn run_reproduces_moved_limits_on_any_input() {
    let sandbox = Sandbox::new();
    sandbox.link("e", "docs/examples");
    sandbox.write("own.toml", "policy.file = 'e/proposed.toml'\n[[traffic]]\ntype = 'file'\npath = 'e/access.log'\nwhere = 'method=GET'");
    for arguments in [
        "e/access.log --limit 24/1m --burst 9 --where path!=/health --prefix 24 --spread --seed 5",
        "e/access.log --limit 5/1s+24/1m --lookup e/plans.csv --where plan!=pro",
        "e/access.log --policy e/proposed.toml",
        "e/access.log --policy e/nginx.conf",
        "own.toml --where path!=/login",
        "own.toml --limit 30/1m --no-key",
        "boundary",
        "noisy-neighbour",
        "slow-dependency",
    ] {
        let play = Play::start(&sandbox, arguments);
        let rules = play.ask("start", &json!({}))["recorded"]["rules"].clone();
        let halved: Vec<u64> = crate::support::column(&rules, "limit")
            .iter()
            .map(|limit| limit.div_ceil(2))
            .collect();
        let settings = json!({ "algorithm": "token-bucket", "limits": halved });
        let shown = play.ask("recorded", &settings);
        assert_ne!(shown["after"], shown["before"], "{arguments}");

        let elsewhere = Sandbox::new();
        elsewhere.write(
            "s.toml",
            play.ask("recorded/scenario", &settings).as_str().unwrap(),
        );
        let result = &elsewhere.in_memory("s.toml --require-expectations")["results"][0];
        assert_eq!(
            result["rejected"], shown["after"]["rejected"],
            "{arguments}"
        );
    }
}

#[test]
#[ignore = "needs Chromium: tests/run.sh --all"]
fn keys_send_requests_and_move_the_clock_at_both_widths_and_in_both_themes() {
    let sandbox = Sandbox::new();
    let play = Play::start(&sandbox, "");
    for (screen, scheme) in [
        ((390, 844), "dark"),
        ((390, 844), "light"),
        ((1280, 720), "dark"),
        ((1280, 720), "light"),
    ] {
        let mut browser = play.browser("view=bench");
        browser.look(screen, "prefers-color-scheme", scheme);
        // Six requests just before the edge, and five on it.
        for key in "essssssksssss".chars() {
            browser.press("#send", &key.to_string());
        }
        browser.wait_for("document.querySelector('#said').textContent.startsWith('Request 11')");
        assert_eq!(
            browser.texts("#figures tr:first-child td"),
            ["fixed-window", "10", "1", "10", "10", "✓ 100%"]
        );
        assert_eq!(browser.texts(".verdict")[..2], ["✓ accepted", "✗ refused"]);
        assert_eq!(browser.texts(".arithmetic")[1], "5 + 1 = 6, over 5");
        assert!(browser.texts(".reply")[1].contains("Retry-After: 10"));

        browser.press("#send", "j");
        browser.wait_for("document.querySelector('#time').textContent == '9.999999 s'");
        assert_eq!(
            browser.texts("#figures tr:first-child td"),
            ["fixed-window", "5", "1", "5", "10", "✓ 100%"]
        );
        browser.press("#send", "p");
        browser.wait_for("document.querySelector('#said').textContent.startsWith('Request 11')");
        assert_eq!(
            browser.value("document.documentElement.scrollWidth <= innerWidth && innerWidth"),
            screen.0
        );
        let paper = browser.value("getComputedStyle(document.documentElement).backgroundColor");
        assert_eq!(paper == "rgb(255, 255, 255)", scheme == "light");
        assert!(browser.complaints.is_empty(), "{:?}", browser.complaints);
    }
}

#[test]
#[ignore = "needs Chromium: tests/run.sh --all"]
fn an_attack_follows_the_limit_and_scores_nothing() {
    let play = Play::start(&Sandbox::new(), "");
    let mut browser = play.browser("view=bench");
    browser.value("traffic.value = 'fixed-window'; traffic.onchange(); limit.value = 8; limit.dispatchEvent(new Event('input'))");
    browser.wait_for("document.querySelector('#figures td:nth-child(4)').textContent == '16'");
    assert_eq!(browser.texts("#figures td:last-child"), ["0%"; 5]);
}

#[test]
#[ignore = "needs Chromium: tests/run.sh --all"]
fn a_moved_limit_names_who_is_throttled_and_is_saved() {
    let sandbox = Sandbox::new();
    let rows = "1,<img src=x>\n".repeat(3) + &"1,busy\n".repeat(9);
    sandbox.write("t.csv", format!("time,key\n{rows}"));
    let play = Play::start(&sandbox, "t.csv --limit 5/1m");
    let mut browser = play.browser("");
    assert_eq!(browser.texts("#most td"), ["busy", "9", "4"]);
    browser.value(
        "{ const box = document.querySelector('.rule input'); box.value = 2; box.oninput() }",
    );
    browser.wait_for("document.querySelector('#newly td') != null");
    assert_eq!(browser.texts("#newly td"), ["<img src=x>", "3", "1"]);
    assert!(
        browser
            .text("#outcome")
            .contains("refuses 8 of 12 requests")
    );

    browser.call(
        "Page.setDownloadBehavior",
        json!({ "behavior": "allow", "downloadPath": sandbox.path("") }),
    );
    browser.press("#save", "Enter");
    wait_until("the file is saved", || {
        sandbox.path("playground.toml").exists()
    });
    assert_eq!(
        sandbox.in_memory("playground.toml")["results"][0]["rejected"],
        8
    );
    assert_eq!(browser.value("document.images.length"), 0);
}

/// Types into a box as a person does, one key after another.
fn retype(browser: &mut Browser, selector: &str, text: &str) {
    browser.value(&format!("document.querySelector('{selector}').select()"));
    browser.value(&format!("document.querySelector('{selector}').focus()"));
    for key in text.chars() {
        browser.call("Input.insertText", json!({ "text": key }));
    }
}

#[test]
#[ignore = "needs Chromium: tests/run.sh --all"]
fn a_burst_that_is_set_apart_stays_and_the_verdicts_are_said_again() {
    let play = Play::start(&Sandbox::new(), "");
    let mut browser = play.browser("view=bench");
    retype(&mut browser, "#burst", "2");
    (0..8).for_each(|_| browser.press("#send", "s"));
    browser.wait_for("said.textContent.startsWith('Request 8: fixed-window refused')");
    retype(&mut browser, "#limit", "20");
    browser.wait_for("said.textContent.startsWith('Request 8: fixed-window accepted')");
    assert_eq!(browser.value("burst.value"), "2");
}

#[test]
#[ignore = "needs Chromium: tests/run.sh --all"]
fn a_number_that_cannot_be_used_is_named_until_it_is_mended() {
    for (arguments, selector, typed, words) in [
        (
            "",
            "#limit",
            "2000",
            "the limit must be a whole number from 1 to 1,000",
        ),
        (
            "",
            "#window",
            "0",
            "the window must be a number from 0.001 to 3,600",
        ),
        (
            "t.csv --limit 1/1m",
            ".rule input",
            "7.5",
            "the limit must be a whole number of at least 1",
        ),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("t.csv", "time,key\n1,a\n2,a\n3,b\n");
        let play = Play::start(&sandbox, arguments);
        let mut browser = play.browser(if arguments.is_empty() {
            "view=bench"
        } else {
            ""
        });
        retype(&mut browser, selector, typed);
        browser.wait_for(&format!(
            "!problem.hidden && problem.textContent.includes('{words}')"
        ));
        retype(&mut browser, selector, "7");
        browser.wait_for("problem.hidden");
    }
}

#[test]
fn the_page_is_told_what_a_scenario_had_besides() {
    let play = Play::start(&Sandbox::new(), "local-limits");
    let warnings = play.ask("start", &json!({}))["recorded"]["warnings"].to_string();
    assert!(warnings.contains("only the first variant") && warnings.contains("no fleet"));
}

#[test]
#[ignore = "needs Chromium: tests/run.sh --all"]
fn the_page_shows_the_doubts_that_run_does() {
    let sandbox = Sandbox::new();
    let config = "limit_req_zone $remote_addr zone=ip:1m rate=1r/m; server { location / { \
                  try_files $uri @app; } location @app { limit_req zone=ip; } }";
    let rows = "0.5,192.0.2.1,/a\n".repeat(3);
    sandbox
        .write("n.conf", config)
        .write("t.csv", format!("time,ip,url\n{rows}"));
    let play = Play::start(&sandbox, "t.csv --policy n.conf");
    let mut browser = play.browser("");
    assert!(browser.text("#doubts:not([hidden])").contains("--assume"));
    assert!(browser.text("main:not([hidden])").contains("2 (0 to 2)"));
}

#[test]
#[ignore = "needs Chromium: tests/run.sh --all"]
fn requests_outlast_a_reload_and_the_traffic_menu() {
    let play = Play::start(&Sandbox::new(), "");
    let mut browser = play.browser("view=bench");
    let sent = |browser: &mut Browser, count| {
        browser.wait_for(&format!(
            "window.said?.textContent.startsWith('Request {count}:') == true"
        ));
        browser.wait_for_answers();
    };
    "sks"
        .chars()
        .for_each(|key| browser.press("#send", &key.to_string()));
    browser.press("#traffic", "s");
    sent(&mut browser, 3);
    assert_eq!(browser.value("traffic.value"), "");
    browser.value("said.textContent = ''; location.reload()");
    sent(&mut browser, 3);
    assert_eq!(browser.text("#time"), "0.5 s");

    browser.value("traffic.value = 'boundary'; traffic.onchange()");
    sent(&mut browser, 10);
    browser.press("#send", "u");
    sent(&mut browser, 3);
}

#[test]
#[ignore = "needs Chromium: tests/run.sh --all"]
fn the_chart_shows_whole_counts_and_every_edge() {
    let sandbox = Sandbox::new();
    let rows = "0,a\n".to_owned() + &"9.99,a\n".repeat(404);
    sandbox.write("t.csv", format!("time,key\n{rows}"));
    let play = Play::start(&sandbox, "t.csv --limit 5/1s");
    let mut browser = play.browser("");
    browser.look((390, 844), "prefers-color-scheme", "light");
    browser.wait_for("[...chart.querySelectorAll('.count')].every(count => count.getBoundingClientRect().right <= chart.getBoundingClientRect().right)");
    assert!(browser.texts("#chart .count").contains(&"399".into()));
    // Two of the five algorithms have edges.
    assert_eq!(
        browser.value("chart.querySelectorAll('.edge').length"),
        2 * 11
    );
}

#[test]
fn a_dated_log_is_set_out_and_a_scenarios_attack_follows_the_window() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "t.csv",
        "time,key\n2026-03-04T14:00:59Z,a\n2026-03-04T14:01:01Z,a\n",
    );
    let dated = Play::start(&sandbox, "t.csv --limit 5/1m").ask("start", &json!({}));
    assert_eq!(dated["bench"]["times_us"], json!([59_000_000, 61_000_000]));
    let moved =
        json!({ "limit": 1, "window_us": 30_000_000, "burst": 1, "times_us": [], "now_us": 0 });
    let times = Play::start(&sandbox, "boundary").ask("bench/traffic/given", &moved);
    assert_eq!(times, json!([29_500_000, 30_500_000]));
}

#[test]
#[ignore = "needs Chromium: tests/run.sh --all"]
fn a_long_list_says_where_it_stops_and_old_figures_go_while_it_works() {
    let sandbox = Sandbox::new();
    let rows = String::from_iter((0..130).map(|key| format!("1,k{key}\n1,k{key}\n")));
    sandbox.write("t.csv", format!("time,key\n{rows}"));
    let play = Play::start(&sandbox, "t.csv --limit 5/1m");
    let mut browser = play.browser("");
    signal(play.process.0.id(), libc::SIGSTOP);
    retype(&mut browser, ".rule input", "1");
    browser.wait_for("getComputedStyle(outcome).visibility == 'hidden'");
    signal(play.process.0.id(), libc::SIGCONT);
    browser.wait_for_answers();
    assert!(browser.text("#rest-newly").contains("the first 100 of 130"));
    assert!(
        browser
            .value("location.hash")
            .to_string()
            .contains("limits=1")
    );
}
