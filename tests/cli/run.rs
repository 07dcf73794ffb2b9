//! `run`, `init` and `generate`, and what they write.

use crate::support::mismatches;
use crate::support::{Ended, Sandbox, column, names_in, traffic};

#[test]
fn the_boundary_attack_on_both_backends() {
    let summary = Sandbox::new().json("run boundary --backend redis --no-files");
    assert_eq!(
        column(&summary["results"], "accepted"),
        [200, 200, 100, 100, 102, 102, 103, 103, 103, 103]
    );
    assert_eq!(
        column(&summary["results"], "peak_window"),
        [200, 200, 100, 100, 102, 102, 103, 103, 100, 100]
    );
    assert_eq!(mismatches(&summary["results"]), [0; 5]);
}

#[test]
fn the_boundary_attack_follows_another_limit_and_sets_the_expectations_aside() {
    let summary = Sandbox::new().in_memory("boundary --limit 50/45s");
    assert_eq!(column(&summary["results"], "accepted")[..2], [100, 50]);
    assert!(
        summary["warnings"].to_string().contains("set aside")
            && summary["lesson"]["answer"].is_null()
    );
}

#[test]
fn a_lessons_answer_is_shown_only_for_its_own_algorithms() {
    let sandbox = Sandbox::new();
    for (arguments, is_shown) in [
        ("boundary --algorithm gcra", false),
        ("boundary --algorithm sliding-log", false),
        ("local-limits --algorithm token-bucket", false),
        (
            "boundary --algorithm leaky-bucket,token-bucket,sliding-counter,sliding-log,fixed-window",
            true,
        ),
    ] {
        let answer = &sandbox.in_memory(arguments)["lesson"]["answer"];
        assert_eq!(answer.is_string(), is_shown, "{arguments}");
    }
    let changed_too = sandbox.in_memory("boundary --algorithm gcra --limit 50/45s");
    assert!(changed_too["warnings"].to_string().contains("set aside"));
}

#[test]
fn settings_that_cannot_work_as_meant_get_a_warning() {
    let sandbox = Sandbox::new();
    let fleet =
        "[fleet]\nlatency = '20ms'\ntimeout = '5ms'\noutage = [{ from = '20m', until = '30m' }]";
    sandbox.write(
        "s.toml",
        format!("{}cost = 6\n{fleet}", traffic("5/1s", 100, 3)),
    );
    let warnings = sandbox.in_memory("s.toml")["warnings"].to_string();
    assert!(
        ["can ever pass", "all time out", "outside the traffic"]
            .iter()
            .all(|words| warnings.contains(words))
    );
    assert_eq!(
        sandbox.in_memory("fail-open")["warnings"],
        serde_json::json!([])
    );
}

#[test]
fn without_redis_a_run_says_how_to_get_it() {
    let sandbox = Sandbox::new();
    let without =
        |arguments| Ended::of(sandbox.command(arguments).env("PATH", "").spawn().unwrap());
    assert!(
        without("run boundary --no-files")
            .done()
            .stderr
            .contains("install redis-server")
    );
    without("run boundary --backend redis").failed(1, "install redis-server");
}

#[test]
fn a_missed_expectation_is_exit_3() {
    let sandbox = Sandbox::new();
    sandbox.run("init --from boundary").done();
    sandbox.write(
        "boundary.toml",
        sandbox
            .read("boundary.toml")
            .replace("accepted = 102", "accepted = [1, 101]"),
    );
    let ended = sandbox.run("run boundary.toml --no-files");
    assert!(
        ended.code == Some(3)
            && ended
                .stderr
                .contains("accepted is 102, expected from 1 to 101"),
        "{ended:?}"
    );
}

#[test]
fn a_run_that_must_check_its_expectations_is_exit_3_if_any_goes_unchecked() {
    let sandbox = Sandbox::new();
    for (arguments, code, words) in [
        ("boundary", 0, ""),
        ("boundary --limit 100/1m", 0, ""),
        ("boundary --limit 50/45s", 3, "the flags set aside"),
        ("boundary --algorithm sliding-log", 3, "the flags set aside"),
        (
            "files/formats/plain.csv --limit 1/1s",
            3,
            "no expectations to check",
        ),
    ] {
        let ended = sandbox.run(&format!(
            "run {arguments} --require-expectations --backend memory --no-files"
        ));
        assert!(
            ended.code == Some(code) && ended.stderr.contains(words),
            "{arguments}: {ended:?}"
        );
    }
}

#[test]
fn init_writes_a_scenario_that_runs_with_its_comments_on_and_replaces_nothing() {
    let sandbox = Sandbox::new();
    sandbox.run("init").done();
    sandbox.run("init").failed(2, "exists already");
    let example = ["# [expect", "# leaked", "# rejected"].iter();
    let text = example.fold(sandbox.read("scenario.toml"), |text, comment| {
        text.replace(comment, &comment[2..])
    });
    assert_eq!(
        sandbox.write("on.toml", text).in_memory("on.toml")["expectations"]["checked"],
        2
    );
    std::fs::create_dir(sandbox.path("elsewhere")).unwrap();
    sandbox.run("init --from replay elsewhere/mine.toml").done();
    assert_eq!(
        sandbox.in_memory("elsewhere/mine.toml")["results"],
        sandbox.in_memory("replay")["results"]
    );
}

#[test]
fn generated_traffic_runs_as_its_scenario_does() {
    let sandbox = Sandbox::new();
    sandbox.run("generate weighted-costs --out t.csv").done();
    assert_eq!(
        sandbox.in_memory("t.csv --limit 60000/60s")["results"],
        sandbox.in_memory("weighted-costs")["results"]
    );
}

#[test]
fn the_same_seed_gives_the_same_bytes_on_any_number_of_threads() {
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", traffic("20/10s", 150_000, 3000));
    for flags in ["", "--gateways 5 --routing random --store synced"] {
        let files = |more: &str| {
            sandbox
                .run(&format!(
                    "run s.toml --backend memory --out out {flags} {more}"
                ))
                .done();
            let names = names_in(sandbox.path("out"))
                .into_iter()
                .filter(|name| name != "report.html");
            names
                .map(|name| std::fs::read(sandbox.path("out").join(name)).unwrap())
                .collect::<Vec<_>>()
        };
        let on_one = files("--threads 1");
        assert!(
            on_one == files("--threads 7") && on_one != files("--seed 2"),
            "{flags}"
        );
    }
}

#[test]
fn decisions_carry_the_http_headers_rounded_up() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "time,key\n1800000000.2,a\n1800000000.9,a\n");
    sandbox.in_memory("t.csv --limit 1/10s --algorithm sliding-log --decisions d.csv");
    let fields = [
        "http_status",
        "x_ratelimit_limit",
        "x_ratelimit_remaining",
        "x_ratelimit_reset",
        "retry_after",
    ];
    let found: Vec<_> = sandbox
        .rows("d.csv")
        .iter()
        .map(|row| fields.map(|field| &*row[field]).join(" "))
        .collect();
    assert_eq!(found, ["200 1 0 1800000011 ", "429 1 0 1800000011 10"]);
}

#[test]
fn the_memory_model_counts_live_keys_and_catches_a_short_spike() {
    let sandbox = Sandbox::new();
    let quiet = (0..40_000).map(|index| format!("{},k{index}\n", index * 10));
    let spike = (0..500).map(|index| format!("123455,spike{index}\n"));
    sandbox.write(
        "t.csv",
        format!("time,key\n{}", quiet.chain(spike).collect::<String>()),
    );
    let found = column(
        &sandbox.in_memory("t.csv --limit 5/1s")["results"],
        "memory_bytes",
    );
    assert_eq!(found, [16, 8 + 16, 24, 24, 16].map(|each| 500 * each));
}

#[test]
fn two_limits_name_the_keys_whose_lot_changes() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "t.csv",
        "time,key\n0,fast\n0.1,fast\n0.2,fast\n0,slow\n2,slow\n4,slow\n6,slow\n0,idle\n",
    );
    let summary =
        sandbox.json("run t.csv --limit 2/1s --limit 3/60s --algorithm sliding-log --out out");
    assert_eq!(
        summary["changes"][0]["newly_throttled_keys"],
        serde_json::json!(["slow"])
    );
    assert_eq!(
        summary["changes"][0]["newly_free_keys"],
        serde_json::json!(["fast"])
    );
    let fields = [
        "limit",
        "key",
        "offered",
        "rejected",
        "peak",
        "first_refusal_us",
        "first_refusal",
    ];
    let rows = sandbox.rows("out/throttled.csv");
    let found: Vec<_> = rows
        .iter()
        .map(|row| fields.map(|field| &*row[field]).join(" "))
        .collect();
    assert_eq!(
        found,
        ["2 fast 3 1 3 200000 0.2 s", "3 slow 4 1 4 6000000 6 s"]
    );
}

#[test]
fn a_rerun_replaces_its_own_files_and_no_others() {
    let sandbox = Sandbox::new();
    sandbox.run("run boundary --backend memory").done();
    let charts = [
        "overview",
        "timeline",
        "rolling-load",
        "counts",
        "burst-profile",
        "memory",
        "queue-delay",
    ];
    for chart in charts.map(|chart| format!("ratesim-out/boundary/{chart}")) {
        assert!(
            std::fs::read(sandbox.path(&format!("{chart}.png")))
                .unwrap()
                .starts_with(b"\x89PNG")
        );
        roxmltree::Document::parse(&sandbox.read(&format!("{chart}.svg"))).unwrap();
    }
    sandbox.write("ratesim-out/boundary/notes.png", "mine");
    let printed = sandbox
        .run("run boundary --algorithm gcra --out ratesim-out/boundary --json")
        .done()
        .stdout;
    assert_eq!(sandbox.read("ratesim-out/boundary/summary.json"), printed);
    assert_eq!(sandbox.read("ratesim-out/boundary/notes.png"), "mine");
    assert!(
        !sandbox
            .path("ratesim-out/boundary/queue-delay.png")
            .exists()
    );
}

#[test]
fn a_users_text_stays_text() {
    let sandbox = Sandbox::new();
    let keys = ["=1+1", "\u{1b}[31mred", "<b>&\u{1}", "@sum", "+1", "-1"];
    sandbox.write(
        "t.csv",
        format!(
            "time,key\n{}",
            keys.map(|key| format!("1,{key}\n").repeat(3)).concat()
        ),
    );
    let ended = sandbox
        .run("run t.csv --limit 1/1s --out out --decisions d.csv")
        .done();
    assert!(
        ended.stdout.contains("\\u{1b}[31mred")
            && !(ended.stdout + &ended.stderr).contains('\u{1b}')
    );
    for row in ["d.csv", "out/throttled.csv"]
        .iter()
        .flat_map(|file| sandbox.rows(file))
    {
        assert!(
            !row["key"].starts_with(['=', '+', '-', '@'])
                && keys.contains(&row["key"].trim_start_matches('\''))
        );
    }
    for name in names_in(sandbox.path("out"))
        .iter()
        .filter(|name| name.ends_with(".svg"))
    {
        let text = sandbox.read(&format!("out/{name}"));
        assert!(
            !roxmltree::Document::parse(&text)
                .unwrap()
                .descendants()
                .any(|node| node.has_tag_name("b"))
        );
    }
    assert!(
        sandbox
            .run("generate t.csv")
            .done()
            .stdout
            .contains("1.000000,=1+1\n")
    );
}

#[test]
fn a_trace_with_nothing_to_draw_still_gets_its_charts() {
    let sandbox = Sandbox::new();
    for rows in ["0,a,1", "5,a,0", "5,a,99", "0,a,1\n7258118400,a,1"] {
        sandbox.write("t.csv", format!("time,key,cost\n{rows}\n"));
        for command in [
            "run --limit 2/1ms",
            "inspect",
            "tune --max-rejected 0",
            "sweep --limit 2/366d --vary limit=1",
        ] {
            let summary = sandbox.json(&format!("{command} t.csv --out out"));
            assert!(
                summary["results"][0].is_object()
                    && sandbox.read("out/report.html").contains("<svg"),
                "{command}"
            );
        }
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    let sandbox = Sandbox::new();
    for arguments in [
        "generate poisson",
        "run boundary --no-files --backend memory",
    ] {
        let mut child = sandbox.command(arguments).spawn().unwrap();
        drop(child.stdout.take());
        assert_eq!(Ended::of(child).done().stderr, "");
    }
}

#[test]
fn every_command_has_help_with_an_example_and_completions() {
    let sandbox = Sandbox::new();
    let help = sandbox.run("--help").done().stdout;
    let completions = sandbox.run("completions zsh").done().stdout;
    let listed = help.lines().take_while(|line| *line != "Options:");
    let commands: Vec<&str> = listed
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .collect();
    assert!(commands.len() > 12);
    for command in commands
        .into_iter()
        .filter(|command| !["help", ""].contains(command))
    {
        let help = sandbox.run(&format!("{command} --help")).done().stdout;
        assert!(
            help.contains(&format!("\n  ratesim {command}")) && completions.contains(command),
            "{command}"
        );
    }
}

#[test]
fn a_file_is_mentioned_only_if_it_is_written() {
    let sandbox = Sandbox::new();
    for command in [
        "run replay --limit 5/60s --limit 9/60s --backend memory",
        "tune replay --max-rejected 1%",
        "sweep replay --vary limit=1..60:1",
    ] {
        assert!(
            sandbox.run(command).done().stdout.matches(".csv.").count() > 0,
            "{command}"
        );
        assert!(
            !sandbox
                .run(&format!("{command} --no-files"))
                .done()
                .stdout
                .contains(".csv."),
            "{command}"
        );
    }
}

#[test]
fn a_limit_that_is_just_reached_is_not_said_to_be_unreached() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "time,key\n1,a\n");
    let text = sandbox
        .run("run t.csv --limit 1/1s --backend memory --no-files")
        .done()
        .stdout;
    assert!(text.contains(
        "Nobody was refused or made to wait: the busiest window held 1, 100% of the limit."
    ));
}

#[test]
fn an_outage_may_be_given_by_its_date_and_time() {
    let sandbox = Sandbox::new();
    let run = |from: &str, until: &str| {
        let fleet = format!(
            "[fleet]\non_failure = 'closed'\noutage = [{{ from = {from}, until = {until} }}]"
        );
        let traffic = "[[traffic]]\ntype = 'file'\npath = 'files/formats/plain.csv'";
        sandbox.write(
            "s.toml",
            format!("policy.limit = '9/1s'\n{traffic}\n{fleet}"),
        );
        sandbox.run("run s.toml --algorithm gcra --backend memory --no-files --json")
    };
    for (from, until) in [
        ("'1s'", "'5s'"),
        ("'2026-03-04T12:00:01Z'", "'2026-03-04 13:00:05+01:00'"),
        ("2026-03-04T12:00:01Z", "1772625605"),
    ] {
        assert_eq!(
            column(&run(from, until).json()["results"], "policy_rejected"),
            [3],
            "{from}"
        );
    }
    run("'1s'", "2026-03-04T12:00:05Z").failed(2, "mix dates and durations");
    run("'1s'", "5").failed(2, "is not a time");
}

#[test]
fn a_racy_store_races_unless_its_round_trip_is_set_to_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", format!("time,key\n{}", "0,app\n".repeat(10)));
    for (latency, rejected) in [("", 0), ("--latency 0s", 5)] {
        let flags = format!(
            "t.csv --limit 5/1s --algorithm fixed-window --gateways 10 --store racy {latency}"
        );
        assert_eq!(
            sandbox.in_memory(&flags)["results"][0]["rejected"],
            rejected
        );
    }
}

#[test]
fn a_setting_that_can_change_nothing_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "time,key,took\n0,a,1\n");
    let warnings = |flags: &str| {
        sandbox.in_memory(&format!("t.csv --limit 5/1s {flags}"))["warnings"].to_string()
    };
    for (idle, what_it_needs) in [
        ("--algorithm sliding-log --burst 2", "--algorithm gcra"),
        ("--sub-windows 5", "--algorithm sub-window"),
        ("--routing hash", "--gateways 2"),
        ("--duration took", "--workers 2"),
    ] {
        assert!(warnings(idle).contains("nothing here"), "{idle}");
        assert!(
            !warnings(&format!("{idle} {what_it_needs}")).contains("nothing here"),
            "{idle}"
        );
    }
    assert!(warnings("--store local --latency 5ms").contains("latency changes nothing"));
    sandbox
        .run("attack --limit 5/1s --where path=/a")
        .failed(2, "makes its own traffic");
}
