//! `verify --command`, on real programs.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Ended, PROGRAM, Sandbox, signal, wait_until};

/// Returns the report, after checking that the exit status agrees with it.
fn verify(sandbox: &Sandbox, flags: &str, command: &str) -> Value {
    sandbox.verdict(&format!("{flags} --command '{command}' --no-files"))
}

fn planted(flags: &str, limiter: &str) -> Value {
    verify(
        &Sandbox::new(),
        flags,
        &format!("python3 files/limiters.py {limiter}"),
    )
}

fn findings(report: &Value, field: &str) -> Vec<String> {
    let all = report["findings"].as_array().unwrap().iter();
    all.map(|finding| finding[field].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn a_right_program_is_named_by_its_algorithm() {
    for (limiter, algorithm) in [
        ("fixed", "fixed-window"),
        ("incr_and_expire", "anchored-window"),
        ("log", "sliding-log"),
        ("counter", "sliding-counter"),
        ("bucket", "token-bucket"),
    ] {
        let report = planted("--limit 7/3s --burst 4", limiter);
        assert_eq!(report["algorithm"], algorithm, "{report:#}");
        assert!(report["counterexample"].is_null());
    }
    let costly = planted("--limit 800k/1m --weighted --algorithm gcra", "bucket");
    assert_eq!(costly["algorithm"], "gcra");
}

#[test]
fn governor_is_a_token_bucket() {
    let example = Path::new(PROGRAM).with_file_name("examples/governor");
    assert!(
        example.exists(),
        "run `cargo build --examples`, as `cargo test` does"
    );
    for flags in ["--limit 10/1s", "--limit 100/1m --burst 7 --weighted"] {
        let report = verify(&Sandbox::new(), flags, example.to_str().unwrap());
        assert_eq!(
            report["same_decisions"],
            json!(["token-bucket", "leaky-bucket", "gcra"])
        );
        assert_eq!(report["matches"], true);
    }
}

#[test]
fn each_planted_difference_is_named_and_shrunk() {
    for (limiter, flags, closest, kind, name) in [
        ("fixed:one-over", "", "fixed-window", "fault", "one-over"),
        ("fixed:one-key", "", "fixed-window", "fault", "shared-keys"),
        (
            "fixed:forgetful",
            "",
            "fixed-window",
            "fault",
            "forgets-keys",
        ),
        (
            "fixed:offsets",
            "",
            "fixed-window",
            "convention",
            "key-offsets",
        ),
        (
            "log:floats+closed",
            "",
            "sliding-log",
            "convention",
            "closed-edge",
        ),
        ("log:closed", "", "sliding-log", "convention", "closed-edge"),
        (
            "log:counts-refusals",
            "",
            "sliding-log",
            "convention",
            "counts-refusals",
        ),
        ("log:set", "", "sliding-log", "fault", "merges-ties"),
        (
            "log:overdraws",
            "--weighted",
            "sliding-log",
            "fault",
            "overdraws",
        ),
        (
            "counter:stale",
            "",
            "sliding-counter",
            "fault",
            "stale-previous-window",
        ),
        (
            "counter:reversed",
            "",
            "sliding-counter",
            "fault",
            "reversed-weight",
        ),
        (
            "counter:unrounded",
            "",
            "sliding-counter",
            "convention",
            "unrounded-estimate",
        ),
        (
            "bucket:whole-tokens",
            "",
            "token-bucket",
            "fault",
            "loses-part-tokens",
        ),
        ("bucket:no-cap", "", "token-bucket", "fault", "no-cap"),
        (
            "bucket:ignores-burst",
            "--burst 2",
            "token-bucket",
            "fault",
            "ignores-burst",
        ),
        (
            "bucket:refills-twice",
            "",
            "token-bucket",
            "fault",
            "refills-twice",
        ),
        (
            "bucket:milliseconds",
            "",
            "token-bucket",
            "rounding",
            "millisecond-clock",
        ),
        (
            "float_bucket",
            "--strict",
            "token-bucket",
            "rounding",
            "inexact-arithmetic",
        ),
        (
            "float_bucket:strict",
            "",
            "token-bucket",
            "fault",
            "needs-spare-token",
        ),
        (
            "incr_and_expire:expire-each-time",
            "",
            "anchored-window",
            "fault",
            "renews-expiry",
        ),
    ] {
        let sandbox = Sandbox::new();
        let policy = format!(
            "--limit 5/1s {}",
            flags.replace("--weighted", "").replace("--strict", "")
        );
        let command = format!("python3 files/limiters.py {limiter}");
        let report = verify(
            &sandbox,
            &format!("--limit 5/1s {flags} --save-trace t.csv"),
            &command,
        );
        assert!(
            report["algorithm"].is_null() && report["closest"] == closest,
            "{limiter}: {report:#}"
        );
        assert_eq!(
            [&findings(&report, "kind")[0], &findings(&report, "name")[0]],
            [kind, name],
            "{limiter}"
        );

        // The program and the model part at the last request of the saved trace, and not before.
        let requests = report["counterexample"].as_array().unwrap();
        assert!(
            requests.len() <= 12 || name == "forgets-keys",
            "{limiter}: {requests:?}"
        );
        assert!(
            requests[0][0].as_u64() > Some(1_700_000_000_000_000),
            "{limiter}"
        );
        let line = |request: &Value| {
            format!(
                "{} {} {}\n",
                request[0],
                request[1].as_str().unwrap(),
                request[2]
            )
        };
        sandbox.write("input", requests.iter().map(line).collect::<String>());
        let burst = flags.strip_prefix("--burst ").unwrap_or("5");
        let settings = format!("RATESIM_LIMIT=5 RATESIM_WINDOW_US=1000000 RATESIM_BURST={burst}");
        let answers = sandbox
            .shell(&format!("{settings} {command} <input"))
            .done()
            .stdout;
        sandbox.in_memory(&format!(
            "t.csv {policy} --algorithm {closest} --decisions d.csv"
        ));
        let both = answers.lines().zip(sandbox.rows("d.csv"));
        let differ: Vec<bool> = both
            .map(|(answer, row)| answer.starts_with('1') != (row["http_status"] == "200"))
            .collect();
        assert_eq!(
            differ.iter().position(|&differs| differs),
            Some(requests.len() - 1),
            "{limiter}"
        );
    }
}

#[test]
fn a_fault_is_told_with_its_cost_and_its_arithmetic() {
    let sandbox = Sandbox::new();
    let said = |limiter: &str| {
        let flags =
            format!("--limit 4/1s --out out --command 'python3 files/limiters.py {limiter}'");
        let text = sandbox.run(&format!("verify {flags}")).stdout;
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    };
    let merged = said("log:set");
    assert!(
        merged.contains("4 + 1 = 5, refuses ✗ accepts over 4"),
        "{merged}"
    );
    assert!(
        merged.contains("It lets 5.25× the limit through: 21 in 1 s"),
        "{merged}"
    );
    let explained =
        sandbox.json("explain out/counterexample.csv --limit 4/1s --algorithm sliding-log");
    assert_eq!(explained["key_requests"], 5);
    assert!(said("bucket:whole-tokens").contains("It refuses a client who is under the limit."));
    assert!(said("bucket:milliseconds").contains("give --clock ms"));
}

#[test]
fn the_textbook_algorithms_in_floats_are_right_up_to_rounding() {
    for (limiter, algorithm) in [
        ("fixed:floats", "fixed-window"),
        ("log:floats", "sliding-log"),
        ("float_counter", "sliding-counter"),
        ("float_bucket", "token-bucket"),
        ("float_meter", "leaky-bucket"),
        ("float_queue", "leaky-bucket"),
    ] {
        for limit in ["7/3s", "5/100ms", "100/1m"] {
            let report = planted(&format!("--limit {limit} --algorithm {algorithm}"), limiter);
            assert_eq!(
                report["algorithm"], algorithm,
                "{limiter} at {limit}: {report:#}"
            );
        }
    }
}

#[test]
fn a_small_allowance_for_floats_is_not_taken_for_a_coarse_clock() {
    assert_eq!(
        planted("--limit 10/1d", "float_bucket:lenient")["matches"],
        true
    );
    assert_eq!(
        planted("--limit 10/1d", "bucket:milliseconds")["matches"],
        false
    );
}

#[test]
fn only_the_conventions_that_are_named_pass() {
    let both = "log:closed+counts-refusals";
    assert_eq!(
        planted("--limit 5/1s --allow closed-edge", both)["matches"],
        false
    );
    let allowed = planted("--limit 5/1s --allow closed-edge,counts-refusals", both);
    assert_eq!(allowed["algorithm"], "sliding-log");
    assert_eq!(
        findings(&allowed, "name"),
        ["closed-edge", "counts-refusals"]
    );
    let sandbox = Sandbox::new();
    for (name, words) in [("no-cap", "is a fault"), ("closed-egde", "did you mean")] {
        sandbox
            .run(&format!(
                "verify --limit 5/1s --command true --allow {name}"
            ))
            .failed(2, words);
    }
}

#[test]
fn a_millisecond_clock_matches_when_it_is_declared() {
    let report = planted("--limit 7/1s --clock ms", "bucket:milliseconds");
    assert_eq!(report["algorithm"], "token-bucket");
}

#[test]
fn another_algorithm_than_the_named_one_differs() {
    let report = planted("--limit 5/1s --algorithm fixed-window", "incr_and_expire");
    assert!(report["algorithm"].is_null() && report["closest"] == "anchored-window");
    assert_eq!(findings(&report, "kind"), ["convention"]);
    assert!(findings(&report, "text")[0].contains("anchored at the key's first request"));
}

#[test]
fn a_wrong_wait_differs_although_every_decision_is_right() {
    for (quirk, words) in [
        ("whole-window-wait", "too long"),
        ("wait-in-seconds", "are in seconds"),
    ] {
        let report = planted("--limit 3/1m", &format!("fixed:{quirk}"));
        assert!(findings(&report, "text")[0].contains(words), "{report:#}");
        assert_eq!(report["counterexample"].as_array().unwrap().len(), 4);
    }
}

#[test]
fn a_program_that_breaks_the_protocol_fails_with_its_last_words() {
    let sandbox = Sandbox::new();
    for (command, words) in [
        (
            "echo oops >&2; exit 4",
            "(exit status: 4) after answering 0 of 43 requests\nIts standard error ends:\n    oops",
        ),
        ("no-such-program", "not found"),
        ("kill -SEGV $$", "SIGSEGV"),
        (
            "echo 1; sleep 100",
            "having answered 1 of 43 requests. If it is slow and not stuck, raise --timeout",
        ),
        ("sed s/.*/1/; sleep 100", "must exit when its input ends"),
        (
            "yes 1",
            "to standard output for 43 requests, and was stopped",
        ),
        (
            "echo ready; sed s/.*/1/",
            "line 1 of its output is \"ready\"",
        ),
        ("sed s/.*/True/", "is \"True\". Print only 1"),
        ("echo 1; sed s/.*/1/", "printed 44 answers for 43 requests"),
        ("true", "printed 0 answers for 43 requests"),
        (r"printf \\033[2J >&2; false", r"\u{1b}[2J"),
    ] {
        let timeout = if command.contains("sleep") {
            "--timeout 2s"
        } else {
            ""
        };
        sandbox
            .run(&format!(
                "verify --limit 5/1s {timeout} --command '{command}'"
            ))
            .failed(1, words);
    }
}

/// Whether the process has ended. One whose parent has died may stay a zombie for a while.
fn has_ended(sandbox: &Sandbox, process: u32) -> bool {
    !signal(process, 0)
        || sandbox
            .shell(&format!("ps -o stat= -p {process}"))
            .stdout
            .starts_with('Z')
}

#[test]
fn no_process_is_left_behind() {
    let signals = [
        libc::SIGINT,
        libc::SIGQUIT,
        libc::SIGTERM,
        libc::SIGABRT,
        libc::SIGALRM,
        libc::SIGUSR1,
        libc::SIGXCPU,
    ];
    let interrupted = signals.map(|sent| ("wait", Some(sent), 130));
    for (rest, sent, code) in interrupted.into_iter().chain([("sed s/.*/1/", None, 3)]) {
        let sandbox = Sandbox::new();
        sandbox.write("ids", "");
        let command = format!("sleep 500 & echo $! >>ids; {rest}");
        let arguments =
            format!("verify --limit 5/1s --timeout 9m --no-files --command '{command}'");
        let running = sandbox.command(&arguments).spawn().unwrap();
        wait_until("the command starts", || sandbox.read("ids").ends_with('\n'));
        if let Some(sent) = sent {
            signal(running.id(), sent);
        }
        assert_eq!(Ended::of(running).code, Some(code));
        for id in sandbox.read("ids").lines() {
            wait_until("its child ends", || {
                has_ended(&sandbox, id.parse().unwrap())
            });
        }
    }
}

#[test]
fn flags_that_cannot_be_tried_are_refused() {
    let sandbox = Sandbox::new();
    for (flags, words) in [
        ("--limit 5/1s", "say what to verify"),
        ("--command true", "give the limit"),
        ("--command true --header 'A: b'", "--header is for a server"),
        (
            "--command true --ignore-headers",
            "--ignore-headers is for a server",
        ),
        ("--command true --where a=b", "--where is for reading"),
        (
            "--command true --max-memory 1GiB",
            "--max-memory is for reading",
        ),
        ("t.csv --weighted", "--weighted is for a program"),
        ("t.csv --max-requests 5", "--max-requests is for a server"),
        ("t.csv --timeout 1s", "--timeout is for --command or --url"),
        ("t.csv --seed 2", "--seed varies"),
        (
            "t.csv --for nginx --algorithm gcra,token-bucket",
            "give one --algorithm",
        ),
        ("--command true --limit 5/1s+9/1m", "one plain --limit"),
        ("--command true --limit 20000/1s", "the most is 10,000"),
        (
            "--command true --limit 5/1s --algorithm gcra,sliding-log",
            "give one --algorithm",
        ),
    ] {
        sandbox.run(&format!("verify {flags}")).failed(2, words);
    }
}

/// Writes the exercise and runs the command that `init` suggests. Then it does so again with the
/// decision turned round, which shows that the learner's function is what answers.
fn try_exercise(language: &str, file: &str, accepting: &str) {
    let sandbox = Sandbox::new();
    let advice = sandbox
        .run(&format!("init --exercise {language}"))
        .done()
        .stderr;
    let command = advice.split_once("then: ").unwrap().1;
    let starter = sandbox.read(file);
    let refusing = accepting.replace("true", "false").replace("True", "False");
    for (text, words) in [
        (starter.clone(), "It accepts every request."),
        (
            starter.replace(accepting, &refusing),
            "It refuses every request.",
        ),
    ] {
        let ended = sandbox.write(file, text).shell(command);
        assert!(
            ended.code == Some(3) && ended.stdout.contains(words),
            "{ended:?}"
        );
    }
}

#[test]
fn the_python_and_rust_exercises_speak_the_protocol() {
    try_exercise("python", "limiter.py", "return True");
    try_exercise("rust", "limiter.rs", "  true\n");
}

#[test]
#[ignore = "needs Node.js and Go: tests/run.sh --all"]
fn the_javascript_and_go_exercises_speak_the_protocol() {
    try_exercise("javascript", "limiter.mjs", "return true");
    try_exercise("go", "limiter.go", "return true");
}
