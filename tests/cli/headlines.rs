//! A sentence keeps the conditions that make it true, on the page as in the terminal.

use crate::support::Sandbox;

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.link("a.log", "docs/examples/access.log");
    sandbox.link("p.toml", "docs/examples/proposed.toml");
    sandbox
}

#[test]
fn a_recommendation_says_what_it_holds_for() {
    for (flags, condition) in [
        ("--policy p.toml --rule search", "for the rule "),
        (
            "--window 1m --gateways 3 --store local",
            "at each of 3 gateways",
        ),
        ("--window 1m --scope global", "for all clients together"),
        (
            "--window 1m --exclude 203.0.113.9",
            "leaving out 203.0.113.9",
        ),
        ("--window 1m --where method=GET", "where method=GET"),
        ("--limit 1/1s", "with a burst of "),
    ] {
        let sandbox = sandbox();
        let text = sandbox
            .run(&format!("tune a.log --max-rejected 40% {flags} --out out"))
            .done()
            .stdout;
        let heading = text
            .split("Recommendation: ")
            .nth(1)
            .unwrap()
            .split("\n- ")
            .next()
            .unwrap();
        assert!(heading.replace('\n', " ").contains(condition), "{heading}");
        let page = sandbox.read("out/report.html");
        let sentence = page
            .split(", use ")
            .nth(1)
            .unwrap()
            .split(". It refuses")
            .next()
            .unwrap();
        assert!(sentence.contains(condition), "{sentence}");
    }
}

#[test]
fn a_global_limit_is_not_one_clients() {
    let sandbox = sandbox();
    let text = sandbox
        .run("run a.log --limit 20/1m --scope global --backend memory --out out")
        .done()
        .stdout;
    assert!(
        !text.contains("a key")
            && !sandbox
                .read("out/report.html")
                .contains("one client was served"),
        "{text}"
    );

    sandbox.write("t.csv", "time,key\n0,a\n0,b\n0,c\n0,d\n");
    sandbox.write(
        "g.toml",
        "[[rule]]\nname = 'all'\nscope = 'global'\nlimit = '1/1m'\nban = '1m'\nalgorithm = 'gcra'",
    );
    let text = sandbox
        .run("run t.csv --policy g.toml --backend memory --no-files")
        .done()
        .stdout;
    let row: Vec<&str> = text
        .lines()
        .find(|line| line.starts_with("all "))
        .unwrap()
        .split_whitespace()
        .collect();
    assert_eq!(row[3..7], ["4", "3", "3", "3"]);
}

#[test]
fn a_queue_that_takes_another_rule_past_its_cap_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "time,key\n0,a\n0,a\n1,b\n1,c\n").write(
        "p.toml",
        "[[rule]]\nname = 'provider'\nscope = 'global'\nlimit = '2/1s'\nalgorithm = 'sliding-log'\n\
         [[rule]]\nname = 'pace'\nlimit = '2/1s'\nalgorithm = 'leaky-bucket'",
    );
    let first = sandbox.in_memory("t.csv --policy p.toml")["findings"][0].to_string();
    assert!(
        first.contains("served 1.50× its limit") && first.contains("pace"),
        "{first}"
    );
}

#[test]
fn tune_prints_no_command_that_export_refuses() {
    let sandbox = sandbox();
    for (flags, is_exportable) in [
        ("", true),
        ("--key status", false),
        ("--where status=200", false),
    ] {
        let text = sandbox
            .run(&format!(
                "tune a.log --max-rejected 5% --for nginx {flags} --no-files"
            ))
            .done()
            .stdout;
        let command = text
            .lines()
            .find(|line| line.trim().starts_with("ratesim export"));
        assert_eq!(command.is_some(), is_exportable, "{text}");
        command.map(|command| sandbox.shell(command).done());
    }
}

#[test]
fn a_limit_on_requests_in_flight_has_no_window() {
    let sandbox = Sandbox::new();
    sandbox
        .write("t.csv", "time,key,duration\n0,a,5\n1,a,5\n")
        .write("p.toml", "[[rule]]\nname = 'a'\nconcurrent = 1");
    sandbox
        .run("run t.csv --policy p.toml --duration duration --backend memory --out out")
        .done();
    let row = &sandbox.rows("out/throttled.csv")[0];
    assert_eq!(
        [&row["window_us"], &row["peak"], &row["rejected"]],
        ["", "", "1"]
    );
}
