//! How long each request takes, as files and scenarios say it.

use crate::support::{Sandbox, in_project};

/// With a worker to spare, the latency of the slowest request is its duration.
fn longest(sandbox: &Sandbox, input: &str) -> u64 {
    let summary = sandbox.in_memory(&format!(
        "{input} --limit 1000/1s --algorithm gcra --workers 99"
    ));
    summary["results"][0]["upstream"]["p99_latency_us"]
        .as_u64()
        .unwrap()
}

#[test]
fn each_log_formats_own_field_is_read_in_its_own_unit() {
    let sandbox = Sandbox::new();
    let w3c = |more: &str, value: &str, took: &str| {
        format!(
            "#Fields: date time c-ip {more} time-taken\n2026-03-04 12:00:00 192.0.2.1 {value} {took}"
        )
    };
    let date = r#""2026-03-04T12:00:00Z""#;
    for line in [
        "192.0.2.1:5012 [04/Mar/2026:12:00:00.000] web~ api/one 0/0/1/20/+250 200 512 - - ---- 3/3/1/1/0 0/0 \"GET / HTTP/1.1\"".into(),
        "[2026-03-04T12:00:00.000Z] \"GET / HTTP/1.1\" 200 - 0 5 250 9 \"192.0.2.1\" \"curl\" \"id\" \"a\" \"b\"".into(),
        "2026-03-04T12:00:00.000000Z lb 192.0.2.1:5 10.0.0.1:80 0.001 0.25 0.001 200 200 0 5 \"GET http://a:80/ HTTP/1.1\" \"curl\" - -".into(),
        w3c("s-ip", "10.0.0.1", "250"),
        w3c("x-edge-location", "FRA2", "0.250"),
        format!(r#"{{"time":{date},"remote_addr":"192.0.2.1","request_time":"0.250"}}"#),
        format!(r#"{{"ts":{date},"request":{{"client_ip":"192.0.2.1"}},"duration":0.25}}"#),
        format!(r#"{{"StartUTC":{date},"ClientHost":"192.0.2.1","Duration":250000000}}"#),
        format!(r#"{{"start_time":{date},"downstream_remote_address":"192.0.2.1:5","duration":250}}"#),
        format!(r#"{{"timestamp":{date},"httpRequest":{{"remoteIp":"192.0.2.1","latency":"0.25s"}}}}"#),
        format!(r#"{{"EdgeStartTimestamp":{date},"ClientIP":"192.0.2.1","OriginResponseDurationMs":250}}"#),
        r#"{"started_at":1772625600000,"client_ip":"192.0.2.1","request":{"uri":"/"},"latencies":{"request":250}}"#.into(),
        "timeStamp,elapsed,label\n1772625600000,250,home".into(),
        "time,key,Duration (ms)\n1,a,250".into(),
        "time;key;latency\n1;a;0,25".into(),
        "time,key,response_time\n1,a,250 ms".into(),
    ] {
        sandbox.write("a.log", format!("{line}\n"));
        assert_eq!(longest(&sandbox, "a.log"), 250_000, "{line}");
    }
    for sample in ["alb.log", "s3.log", "istio.log"] {
        let path = in_project("tests/files/formats").join(sample);
        assert!(longest(&sandbox, &path.to_string_lossy()) > 0, "{sample}");
    }
}

#[test]
fn a_named_field_is_in_seconds_unless_a_unit_is_given() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "time,key,duration,took\n1,a,9,2\n");
    assert_eq!(longest(&sandbox, "t.csv --duration took"), 2_000_000);
    assert_eq!(
        longest(&sandbox, "t.csv --duration took --duration-unit ms"),
        2000
    );
}

#[test]
fn a_unit_at_the_end_of_a_name_counts_however_it_is_spelt() {
    let sandbox = Sandbox::new();
    for (name, micros) in [
        ("took_msec", 5000),
        ("took_usecs", 5),
        ("tookMS", 5000),
        ("STATUS", 5_000_000),
    ] {
        sandbox.write("t.csv", format!("time,key,{name}\n1,a,5\n"));
        assert_eq!(
            longest(&sandbox, &format!("t.csv --duration {name}")),
            micros,
            "{name}"
        );
    }
}

#[test]
fn a_generated_trace_keeps_its_durations() {
    let sandbox = Sandbox::new();
    sandbox.run("generate edge-and-queue --out a.csv").done();
    sandbox
        .run("generate a.csv --duration duration --out b.csv")
        .done();
    assert_eq!(
        longest(&sandbox, "b.csv"),
        longest(&sandbox, "edge-and-queue")
    );
    assert!(sandbox.read("b.csv").contains("9.000000,client,0.2\n"));
}

#[test]
fn apaches_directives_each_have_their_own_unit() {
    let sandbox = Sandbox::new();
    for (directive, value) in [
        ("%T", 2),
        ("%{s}T", 2),
        ("%{ms}T", 2000),
        ("%{us}T", 2_000_000),
        ("%D", 2_000_000),
    ] {
        sandbox.write(
            "a.log",
            format!("192.0.2.1 [04/Mar/2026:12:00:00 +0000] {value}\n"),
        );
        let input = format!("a.log --log-format '%h %t {directive}'");
        assert_eq!(longest(&sandbox, &input), 2_000_000, "{directive}");
    }
}

#[test]
fn a_missing_or_bad_duration_is_refused_with_its_place() {
    let sandbox = Sandbox::new();
    for (text, words) in [
        (
            "time,key\n1,a\n",
            "the upstream needs each request's duration",
        ),
        ("time,key,duration\n1,a,1\n2,a,\n", "t.csv:3"),
        ("time,key,duration\n1,a,-1\n", "is not a duration"),
        ("time,key,duration\n1,a,2e9\n", "over 10^6 seconds"),
        (
            "time,key,duration\n1,a,\"1,250\"\n",
            "thousands or for decimals",
        ),
        (
            "time,key,duration,duration_ms\n1,a,1,1\n",
            "could each be the duration",
        ),
    ] {
        sandbox.write("t.csv", text);
        sandbox
            .run("run t.csv --limit 9/1s --workers 1")
            .failed(2, words);
    }
    sandbox
        .run("run boundary --workers 1")
        .failed(2, "takes = \"50ms\"");
}

#[test]
fn synthetic_durations_follow_their_distributions() {
    let sandbox = Sandbox::new();
    for (takes, p99) in [
        ("'70ms'", 70_000.0),
        ("{ type = 'uniform', min = '1s', max = '2s' }", 1_990_000.0),
        (
            "{ type = 'exponential', mean = '10ms' }",
            10_000.0 * 100f64.ln(),
        ),
        (
            "{ type = 'log-normal', median = '10ms', sigma = 0.5 }",
            10_000.0 * (0.5 * 2.326f64).exp(),
        ),
    ] {
        let traffic = "[[traffic]]\ntype = 'steady'\nrate = '10/s'\nduration = '2h'";
        sandbox.write(
            "s.toml",
            format!("policy.limit = '1/1s'\n{traffic}\ntakes = {takes}"),
        );
        let found = longest(&sandbox, "s.toml") as f64;
        assert!((found / p99 - 1.0).abs() < 0.03, "{takes}: {found}");
    }
}
