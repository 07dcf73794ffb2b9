//! Logs that give the time at which a request ended.

use crate::support::{Ended, Sandbox};

const NOON: &str = "04/Mar/2026:12:00:00 +0000";
const ISO_NOON: &str = "2026-03-04T12:00:00Z";
const AS_LOGGED: &str = "1772625600.000000";
/// A quarter of a second before noon.
const EARLIER: &str = "1772625599.750000";

fn generate(text: &str, flags: &str) -> Ended {
    Sandbox::new()
        .write("a.log", format!("{text}\n"))
        .run(&format!("generate a.log {flags}"))
}

#[track_caller]
fn first_time(text: &str, flags: &str) -> String {
    let trace = generate(text, flags).done().stdout;
    let row = trace.lines().nth(1).unwrap();
    row.split(',').next().unwrap().into()
}

fn combined(extras: &str) -> String {
    format!(r#"192.0.2.1 - - [{NOON}] "GET / HTTP/1.1" 200 5 "-" "curl" {extras}"#)
}

fn w3c(software: &str, took: &str) -> String {
    format!(
        "#Software: {software}\n#Fields: date time c-ip time-taken\n2026-03-04 12:00:00 192.0.2.1 {took}"
    )
}

#[test]
fn a_duration_is_taken_off_wherever_the_format_logs_the_end() {
    let nginx = |variables: &str| format!("--log-format '$remote_addr $msec {variables}'");
    let after_time = |values: &str| format!("192.0.2.1 1772625600.000 {values}");
    for (text, flags) in [
        (after_time("0.250"), nginx("$request_time")),
        (
            after_time("0.200, 0.040 : 0.010"),
            nginx("$upstream_response_time"),
        ),
        (
            after_time("0.100 0.250"),
            nginx("$upstream_response_time $request_time") + " --duration upstream_response_time",
        ),
        (
            after_time("0 250000"),
            "--log-format '%h %{end:sec}t.000 %T %D'".into(),
        ),
        (combined("0.250"), String::new()),
        (combined(r#""-" rt=0.250 uct="0.001""#), String::new()),
        (
            combined("120 0.250 [web-80] [] 10.0.0.5:80 5 0.249 200 c0ffee"),
            String::new(),
        ),
        (
            w3c("Microsoft Internet Information Services 10.0", "250"),
            String::new(),
        ),
        (w3c("A cache", "0.250"), String::new()),
        (w3c("A cache", "250"), "--duration-unit ms".into()),
        (
            "msec,ip,request_time\n1772625600,192.0.2.1,0.25".into(),
            String::new(),
        ),
        (
            format!(
                r#"{{"@timestamp":"{ISO_NOON}","remote_addr":"192.0.2.1","request_time":"0.250"}}"#
            ),
            String::new(),
        ),
        (
            r#"{"ts":1772625600,"request":{"client_ip":"192.0.2.1"},"duration":0.25}"#.into(),
            String::new(),
        ),
        (
            r#"{"ts":1772625600,"request":{"client_ip":"192.0.2.1"},"duration":"0m0.25s"}"#.into(),
            String::new(),
        ),
        (
            format!(r#"{{"time":"{ISO_NOON}","ClientHost":"192.0.2.1","Duration":250000000}}"#),
            String::new(),
        ),
        (
            r#"{"timestamp(ms)":"1772625600000","c-ip":"192.0.2.1","time-taken":"0.250"}"#.into(),
            String::new(),
        ),
        (
            format!(
                r#"http {ISO_NOON} lb 192.0.2.1:5 10.0.0.5:80 0.040 0.200 0.010 200 200 1 5 "GET http://a:80/ HTTP/1.1" "curl" - -"#
            ),
            String::new(),
        ),
    ] {
        assert_eq!(first_time(&text, &flags), EARLIER, "{text}");
        assert_eq!(
            first_time(&text, &format!("{flags} --time-is-start")),
            AS_LOGGED,
            "{text}"
        );
    }
}

#[test]
fn a_time_that_is_the_arrival_stays() {
    for (text, flags) in [
        (
            format!("192.0.2.1 [{NOON}] 250000"),
            "--log-format '%h %t %D'",
        ),
        (combined("250000"), ""),
        (combined(r#"7 "web@docker" "http://10.0.0.5:80" 250ms"#), ""),
        (
            format!(
                r#"{{"StartUTC":"{ISO_NOON}","time":"2026-03-04T12:00:01Z","ClientHost":"192.0.2.1","Duration":250000000}}"#
            ),
            "",
        ),
        (
            format!(
                r#"{{"start_time":"{ISO_NOON}","remote_addr":"192.0.2.1","request_time":0.25}}"#
            ),
            "",
        ),
        ("time,key,duration\n1772625600,a,0.25".into(), ""),
    ] {
        assert_eq!(first_time(&text, flags), AS_LOGGED, "{text}");
        assert!(
            !generate(&text, flags).stderr.contains("--time-is-end"),
            "{text}"
        );
    }
}

#[test]
fn a_duration_that_may_not_be_seconds_before_the_time_is_left_with_a_note() {
    for text in [
        w3c("A cache", "250"),
        format!(r#"{{"time":"{ISO_NOON}","remote_addr":"192.0.2.1","request_time":250}}"#),
        "time,key,request_time\n1772625600,a,250".into(),
    ] {
        assert_eq!(first_time(&text, ""), AS_LOGGED, "{text}");
        assert!(
            generate(&text, "").stderr.contains("--time-is-end"),
            "{text}"
        );
        assert_eq!(
            first_time(&text, "--time-is-end --duration-unit ms"),
            EARLIER
        );
    }
}

#[test]
fn a_line_with_no_duration_is_counted_and_one_with_a_bad_duration_is_refused() {
    let sound = format!("{}\n", combined("0.250")).repeat(20);
    let ended = generate(&format!("{sound}{}", combined("")), "").done();
    assert!(ended.stdout.ends_with(&format!("{AS_LOGGED},192.0.2.1\n")));
    assert!(ended.stderr.contains("1 of 21 requests had no duration"));
    generate(&format!("{sound}{}", combined("slow")), "").failed(2, "a.log:21");
    generate(&sound, "--time-is-end --time-is-start").failed(2, "cannot go with");
}

#[test]
fn the_tick_stays_that_of_the_logged_time() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "a.log",
        format!("{}\n{}\n", combined("0.251"), combined("1.007")),
    );
    let summary = sandbox.in_memory("a.log --limit 1/1s");
    assert_eq!(summary["trace"]["tick_us"], 1_000_000);
    assert!(!summary["warnings"].to_string().contains("out of order"));
}

#[test]
fn a_burst_of_slow_requests_is_still_a_burst() {
    // Ten came at once, of which the limiter served three, and those ended seconds apart.
    let line = |(took, status): (u64, u16)| {
        format!(
            "192.0.2.1 {}.000 {took}.000 {status}\n",
            1_772_625_600 + took
        )
    };
    let answers = [(0, 429); 7]
        .into_iter()
        .chain([(2, 200), (4, 200), (6, 200)]);
    let sandbox = Sandbox::new();
    sandbox.write("a.log", answers.map(line).collect::<String>());
    let input = "a.log --log-format '$remote_addr $msec $request_time $status' --limit 3/1s --algorithm sliding-log";
    assert_eq!(sandbox.in_memory(input)["results"][0]["rejected"], 7);
    let as_logged = sandbox.in_memory(&format!("{input} --time-is-start"));
    assert_eq!(as_logged["results"][0]["rejected"], 4);
    assert_eq!(
        sandbox.verdict(&format!("{input} --allow-timing --no-files"))["matches"],
        true
    );
}
