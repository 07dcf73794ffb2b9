//! `report.html` in a real browser.

use serde_json::json;

use crate::support::browser::Browser;
use crate::support::{Sandbox, column, in_project, wait_until};

fn open(sandbox: &Sandbox, arguments: &str) -> Browser {
    sandbox.run(&format!("{arguments} --out out")).done();
    Browser::open(&sandbox.path("out/report.html"))
}

#[test]
#[ignore = "needs Chromium: tests/run.sh --all"]
fn the_player_steps_and_plays_from_the_keyboard() {
    let sandbox = Sandbox::new();
    let mut browser = open(&sandbox, "run walkthrough");
    assert_eq!(browser.text("#step"), "Request 1 of 5, at 0 s");
    browser.press("#forward", "ArrowRight");
    assert_eq!(browser.text("#step"), "Request 2 of 5, at 2 s");
    browser.press("#refusal", "Enter");
    assert_eq!(browser.text(".lane .arithmetic"), "3 + 1 = 4, over 3");
    let refused = browser
        .value("[...document.querySelectorAll('.verdict')].map(mark => mark.matches('.refused'))");
    assert_eq!(refused, json!([true, true, true, false, false]));
    browser.press("#play", "Enter");
    wait_until("the player reaches the end", || {
        browser.text("#step") == "Request 5 of 5, at 11 s"
    });
    assert_eq!(browser.complaints, [(); 0].map(|()| json!(null)));
}

#[test]
#[ignore = "needs Chromium: tests/run.sh --all"]
fn markup_in_a_key_or_a_title_is_shown_as_text() {
    const MARKUP: &str = "</script><img src=x>";
    let sandbox = Sandbox::new();
    let traffic = format!(
        "[[traffic]]\ntype = 'boundary'\nkeys = '{MARKUP}'\n[[traffic]]\ntype = 'times'\ntimes = [1]"
    );
    sandbox.write(
        "s.toml",
        format!("title = '{MARKUP}'\npolicy.limit = '3/10s'\n{traffic}"),
    );
    let mut browser = open(&sandbox, "run s.toml");
    for place in [
        "h1",
        "#answer .lead",
        "#findings",
        "#clients",
        "#about",
        "#player table",
        "#charts",
    ] {
        assert!(browser.text(place).contains(MARKUP), "{place}");
    }
    assert_eq!(browser.value("document.images.length"), 0);
    assert!(browser.complaints.is_empty(), "{:?}", browser.complaints);
}

#[test]
#[ignore = "needs Chromium: tests/run.sh --all"]
fn each_report_has_text_for_its_charts_and_says_how_to_repeat_it() {
    for arguments in [
        "run replay",
        "tune replay --max-rejected 1% --frontier",
        "sweep replay --vary limit=5..50",
    ] {
        let sandbox = Sandbox::new();
        let mut browser = open(&sandbox, arguments);
        let labels = browser.value(
            "[...document.querySelectorAll('figure')].map(figure => figure.ariaLabel.length)",
        );
        assert!(
            labels[0].is_u64()
                && labels
                    .as_array()
                    .unwrap()
                    .iter()
                    .all(|length| length.as_u64() > Some(30))
        );
        assert!(
            browser
                .text("#settings pre")
                .replace('\'', "")
                .contains(arguments)
                && browser.text("#step").starts_with("Request")
        );
        assert!(browser.complaints.is_empty(), "{:?}", browser.complaints);
    }
}

fn summary(sandbox: &Sandbox) -> serde_json::Value {
    sandbox.read("out/summary.json").parse().unwrap()
}

#[test]
#[ignore = "needs Chromium: tests/run.sh --all"]
fn the_first_screen_holds_the_answer_a_chart_and_a_small_table() {
    for (arguments, words) in [
        ("run boundary", "fixed window"),
        (
            "run e/access.log --limit 24/1m --where path!=/health",
            "of 1,342 requests",
        ),
        (
            "run e/access.log --policy e/today.toml --policy e/proposed.toml",
            "newly throttles 9 clients, above all 198.51.100.14 (6)",
        ),
        (
            "run e/access.log --limit 500/1m --limit 100/1m",
            "newly throttles 1 client, namely 203.0.113.9",
        ),
        (
            "tune e/access.log --window 1m --max-throttled-keys 2% --where path!=/health",
            "from 1 of 61 clients. Most refused: 203.0.113.9",
        ),
    ] {
        let sandbox = Sandbox::new();
        sandbox.link("e", "docs/examples");
        let mut browser = open(&sandbox, arguments);
        browser.look((1280, 720), "prefers-color-scheme", "light");
        let lead = browser.text("#answer .lead");
        assert!(lead.contains(words), "{lead}");
        for part in [".lead", "table", "svg"] {
            let bottom = browser.value(&format!(
                "document.querySelector('#answer {part}').getBoundingClientRect().bottom"
            ));
            assert!(
                bottom.as_f64().unwrap() <= 720.0,
                "{arguments}: {part} ends at {bottom}"
            );
        }
        assert_eq!(
            browser.texts("#answer dt"),
            browser.texts("#answer th.figure")
        );
        assert_eq!(browser.value("[...document.querySelectorAll('nav a')].every(link => document.querySelector(link.hash))"), true);
    }
}

#[test]
#[ignore = "needs Chromium: tests/run.sh --all"]
fn the_players_counts_end_at_the_tables_with_a_lane_for_each_result() {
    for name in ["bursty", "race", "retry-storm", "stacked-limits"] {
        let sandbox = Sandbox::new();
        let mut browser = open(&sandbox, &format!("run {name} --backend memory"));
        let summary = summary(&sandbox);
        assert_eq!(summary["trace"]["keys"], 1, "{name}");
        browser.value("position.value = position.max; position.oninput()");
        let [accepted, rejected] =
            ["accepted", "rejected"].map(|figure| column(&summary["results"], figure));
        let expected = accepted
            .iter()
            .zip(rejected)
            .map(|(accepted, rejected)| format!("So far: {accepted} accepted {rejected} rejected"));
        let shown = browser
            .texts(".counts")
            .into_iter()
            .map(|text| text.replace(',', ""));
        assert_eq!(
            shown.collect::<Vec<_>>(),
            expected.collect::<Vec<_>>(),
            "{name}"
        );
    }
}

#[test]
#[ignore = "needs Chromium: tests/run.sh --all"]
fn each_listed_client_can_be_chosen_and_back_returns_to_it() {
    let sandbox = Sandbox::new();
    sandbox.link("e", "docs/examples");
    let mut browser = open(&sandbox, "run e/access.log --policy e/proposed.toml");
    let listed = browser.texts("#player tbody td:first-child");
    let rejected = browser.texts("#player tbody td:last-child");
    assert_eq!(
        (listed.len(), &browser.texts("#clients button")[..6]),
        (6, &listed[..])
    );
    for (index, rejected) in rejected.iter().enumerate() {
        browser.press(&format!("#clients :nth-child({})", index + 1), "Enter");
        assert!(browser.text(".arithmetic").starts_with("✗ refused by"));
        browser.value("position.value = position.max; position.oninput()");
        assert!(
            browser
                .text(".counts")
                .ends_with(&format!(" {rejected} rejected"))
        );
    }
    browser.press("#back", "Enter");
    let place = browser.text("#about") + &browser.text("#step");
    browser.value("location.href = 'about:blank'");
    browser.wait_for("location.href == 'about:blank'");
    browser.value("history.back()");
    browser
        .wait_for("document.readyState == 'complete' && document.querySelector('.lane') != null");
    assert_eq!(browser.text("#about") + &browser.text("#step"), place);
}

#[test]
#[ignore = "needs Chromium: tests/run.sh --all"]
fn charts_follow_the_dark_and_each_number_has_its_heading() {
    let sandbox = Sandbox::new();
    let mut browser = open(&sandbox, "run walkthrough");
    let colours = "[getComputedStyle(document.documentElement).backgroundColor, \
                   getComputedStyle(document.querySelector('svg rect')).fill]";
    for (scheme, colour) in [("light", "rgb(255, 255, 255)"), ("dark", "rgb(22, 25, 29)")] {
        browser.look((390, 844), "prefers-color-scheme", scheme);
        assert_eq!(browser.value(colours), json!([colour, colour]));
    }
    browser.look((390, 844), "forced-colors", "active");
    assert_eq!(
        browser.value("getComputedStyle(document.querySelector('.strip div')).backgroundColor"),
        "rgb(213, 94, 0)"
    );
    assert_eq!(
        browser.texts("#comparison th")[3..5],
        ["worst window", "times limit"]
    );
    assert_eq!(browser.texts("#comparison td")[3..5], ["3", "1.00×"]);
}

#[test]
fn a_page_names_no_folder() {
    let sandbox = Sandbox::new();
    let [log, old, new] = ["access.log", "nginx.conf", "better.toml"]
        .map(|name| in_project("docs/examples").join(name));
    let out = sandbox.path("out");
    let [log, old, new, out] = [&log, &old, &new, &out].map(|path| path.display());
    sandbox
        .run(&format!(
            "run {log} --policy={old} --policy {new} --out {out}"
        ))
        .done();
    let page = sandbox.read("out/report.html");
    assert!(page.contains("ratesim run access.log"));
    assert!(!page.contains("examples/") && !page.contains(&*sandbox.path("").to_string_lossy()));
}

#[test]
fn a_lessons_answer_goes_when_an_edit_makes_it_miss_an_expectation() {
    let sandbox = Sandbox::new();
    let lesson = std::fs::read_to_string(in_project("scenarios/race.toml")).unwrap();
    for (latency, holds) in [("1ms", true), ("0ms", false)] {
        sandbox.write(
            "s.toml",
            lesson.replace("\"1ms\"", &format!("\"{latency}\"")),
        );
        let ended = sandbox.run("run s.toml --backend memory --out out");
        assert_eq!(ended.code, Some(if holds { 0 } else { 3 }));
        for text in [
            ended.stdout,
            sandbox.read("out/report.html"),
            sandbox.read("out/summary.json"),
        ] {
            assert_eq!(text.contains("Because between"), holds);
        }
    }
}

#[test]
fn a_gateway_with_a_share_of_the_limit_gives_that_as_its_reason() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", format!("time,key\n{}", "1,a\n".repeat(30)));
    for (store, reason) in [("split", "in its share of"), ("local", "under")] {
        let fleet = format!("--gateways 2 --store {store} --limit 10/60s");
        sandbox
            .run(&format!(
                "run t.csv {fleet} --algorithm sliding-log --backend memory --out {store}"
            ))
            .done();
        let page = sandbox.read(&format!("{store}/report.html"));
        assert!(
            page.contains(&format!("no room {reason} 10/60s")),
            "{store}"
        );
    }
}

#[test]
fn the_player_has_each_lanes_first_refusal_however_long_the_history() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", format!("time,key\n{}", "1,a\n".repeat(9000)));
    sandbox
        .run("run t.csv --limit 1234/1m --limit 4321/1m --backend memory --out out")
        .done();
    let page = sandbox.read("out/report.html");
    assert!(page.contains("Request 1,235 of") && page.contains("Request 4,322 of"));
}
