//! Pages on a phone and on a projector, measured in a real browser, and charts as slides.

use serde_json::json;

use crate::support::browser::Browser;
use crate::support::play::Play;
use crate::support::{Sandbox, names_in};

const FAULTS: &str = include_str!("legibility.js");

fn faults_of(browser: &mut Browser, name: &str) -> Vec<String> {
    let mut all = Vec::new();
    for (screen, scheme) in [
        ((390, 844), "light"),
        ((390, 844), "dark"),
        ((1280, 720), "light"),
        ((1280, 720), "dark"),
    ] {
        browser.look(screen, "prefers-color-scheme", scheme);
        let redrawn = "new Promise(done => requestAnimationFrame(() => setTimeout(done, 100)))";
        browser.call(
            "Runtime.evaluate",
            json!({ "expression": redrawn, "awaitPromise": true }),
        );
        browser.wait_for("document.body.ariaBusy != 'true'");
        let faults: Vec<String> = serde_json::from_value(browser.value(FAULTS)).unwrap();
        all.extend(
            faults
                .iter()
                .take(6)
                .map(|fault| format!("{name} at {screen:?}, {scheme}: {fault}")),
        );
    }
    all
}

#[test]
#[ignore = "needs Chromium: tests/run.sh --all"]
fn every_kind_of_report_can_be_read() {
    let mut faults = Vec::new();
    for arguments in [
        "run boundary --backend memory",
        "run overload --backend memory",
        "run local-limits --backend memory",
        "run reserve-or-charge --backend memory",
        "run e/access.log --limit 10/1m --limit 24/1m --limit 100/1m --backend memory",
        "run e/access.log --policy e/today.toml --policy e/proposed.toml --backend memory",
        "tune replay --max-rejected 1% --frontier",
        "sweep replay --vary limit=5..50 --backend memory",
        "inspect e/access.log",
        "suggest e/access.log",
        "size --users 100M --rate 1M/s --limit 100/1m --backend memory",
    ] {
        let sandbox = Sandbox::new();
        sandbox.link("e", "docs/examples");
        sandbox.run(&format!("{arguments} --out out")).done();
        let mut browser = Browser::open(&sandbox.path("out/report.html"));
        faults.extend(faults_of(&mut browser, arguments));
        let text = browser.value("document.body.innerText").to_string();
        assert!(
            !text.contains('`') && !text.contains("as-written"),
            "{arguments}"
        );
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
#[ignore = "needs Chromium: tests/run.sh --all"]
fn every_view_of_the_playground_can_be_read() {
    let sandbox = Sandbox::new();
    let play = Play::start(&sandbox, "boundary");
    let mut faults = Vec::new();
    for state in [
        "view=welcome",
        "view=bench",
        "view=recorded",
        "view=lesson&lesson=regions&guess=0",
    ] {
        faults.extend(faults_of(&mut play.browser(state), state));
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
#[ignore = "needs Chromium: tests/run.sh --all"]
fn the_measure_finds_each_kind_of_fault() {
    let sandbox = Sandbox::new();
    let page = "<html style='background:#fff'><p style='font-size:9px'>a<p style='color:#aaa'>b<pre style='width:9px'>ccc</pre>";
    sandbox.write("page.html", page);
    let faults = Browser::open(&sandbox.path("page.html")).value(FAULTS);
    assert_eq!(
        faults,
        json!(["9.0 px: a", "faint: b", "scrolls sideways: ccc"])
    );
}

#[test]
fn each_figure_is_a_slide_of_its_own() {
    let sandbox = Sandbox::new();
    sandbox
        .run("run replay --limit 5/1m --limit 9/1m --backend memory --chart-size slide --out out")
        .done();
    let names = names_in(sandbox.path("out"));
    assert!(
        ["counts.png", "counts-2.png", "counts-3.svg"]
            .iter()
            .all(|name| names.contains(&name.to_string()))
    );
    for name in names.iter().filter(|name| name.ends_with(".png")) {
        let file = std::fs::read(sandbox.path("out").join(name)).unwrap();
        let number = |at: usize| u32::from_be_bytes(file[at..at + 4].try_into().unwrap());
        assert_eq!(number(16) * 9, number(20) * 16, "{name}");
    }
}

#[test]
fn a_comparisons_page_names_every_client_whole_with_its_rule() {
    let sandbox = Sandbox::new();
    let key = |number: u32| format!("{0}{number:03}{0}", "x".repeat(40));
    let rows = String::from_iter((0..150).map(|number| format!("1,{}\n", key(number)).repeat(2)));
    sandbox.write("t.csv", format!("time,key\n{rows}"));
    for (name, limit) in [("old", 2), ("new", 1)] {
        let rule = format!("[[rule]]\nname = 'pages'\nlimit = '{limit}/1m'\nalgorithm = 'gcra'");
        sandbox.write(&format!("{name}.toml"), rule);
    }
    let ended = sandbox
        .run("run t.csv --policy old.toml --policy new.toml --backend memory --out out")
        .done();
    let page = sandbox.read("out/report.html");
    assert!(
        (0..150)
            .all(|number| page.contains(&format!("{}</td><td class=\"key\">pages", key(number))))
    );
    let rows = ended
        .stdout
        .lines()
        .filter(|line| line.starts_with("xxxxxxxxxxxxxxxxxxxxxxx"));
    let shortened = std::collections::BTreeSet::from_iter(rows);
    assert_eq!(shortened.len(), 10, "{}", ended.stdout);
}

#[test]
fn the_first_screen_is_about_its_headline_and_calls_a_leak_a_leak() {
    let sandbox = Sandbox::new();
    let first_screen = |arguments: &str| {
        sandbox
            .run(&format!("run {arguments} --backend memory --out out"))
            .done();
        let page = sandbox.read("out/report.html");
        page[page.find("<header").unwrap()..page.find("<figure").unwrap()].to_owned()
    };
    assert!(
        first_screen("boundary --limit 50/45s")
            .contains("But fixed-window lets 2.00× the limit through")
    );
    let of_three = first_screen("replay --limit 500/1m --limit 400/1m --limit 3/1m");
    assert!(
        of_three.contains("to 3/60s") && of_three.contains(">3/60s</th>"),
        "{of_three}"
    );
}
