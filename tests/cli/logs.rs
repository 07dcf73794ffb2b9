//! Logs as they really arrive. `generate` shows what was read.

use serde_json::json;

use crate::support::{Ended, Sandbox, in_project, names_in};

const AFTER_CLIENT: &str =
    r#"[04/Mar/2026:12:00:00 +0000] "GET / HTTP/1.1" 200 5 "-" "curl/8.5.0""#;

fn generate(text: &str, flags: &str) -> Ended {
    Sandbox::new()
        .write("a.log", text)
        .run(&format!("generate a.log {flags}"))
}

/// Each request's key, all of them at noon.
#[track_caller]
fn keys(text: &str, flags: &str) -> Vec<String> {
    let trace = generate(text, flags).done().stdout;
    trace
        .lines()
        .skip(1)
        .map(|row| row.strip_prefix("1772625600.000000,").unwrap().to_owned())
        .collect()
}

#[test]
fn a_port_is_no_part_of_a_client_in_any_format() {
    for (written, client) in [
        ("203.0.113.9:51234", "203.0.113.9"),
        ("[2001:db8::1]:443", "2001:db8::1"),
        ("[2001:db8::1]", "2001:db8::1"),
        ("2001:db8::1:51234", "2001:db8::1"),
        ("2001:db8::44:443", "2001:db8::44:443"),
        ("::1", "::1"),
        ("client.example.net", "client.example.net"),
    ] {
        for text in [
            format!("{written} - - {AFTER_CLIENT}\n"),
            format!("www.example.com:443 {written} - - {AFTER_CLIENT}\n"),
            format!("time,client_ip\n1772625600,{written}\n"),
            format!("{{\"ts\":1772625600,\"remote_addr\":\"{written}\"}}\n"),
            format!("{{\"ts\":1772625600,\"downstream_remote_address\":\"{written}\"}}\n"),
            format!("#Fields: date time c-ip\n2026-03-04 12:00:00 {written}\n"),
        ] {
            assert_eq!(keys(&text, ""), [client], "{text}");
        }
    }
    assert_eq!(
        keys("time,key\n1772625600,203.0.113.9:80\n", ""),
        ["203.0.113.9:80"],
        "a plain trace is kept"
    );
}

#[test]
fn a_forwarded_entry_is_an_address_or_gives_way_to_the_peer() {
    let lists = [
        "\"203.0.113.9:51234, [2001:db8::1]:443\"",
        "\"unknown\"",
        "\"-\"",
        "\"\"",
        "",
        "\"<b>, 2001:db8::2\"",
    ];
    let log = lists
        .map(|list| format!("192.0.2.1 - - {AFTER_CLIENT} {list}\n"))
        .concat();
    let peer = "192.0.2.1";
    assert_eq!(
        keys(&log, "--forwarded first"),
        ["203.0.113.9", peer, peer, peer, peer, peer]
    );
    assert_eq!(
        keys(&log, "--forwarded last"),
        ["2001:db8::1", peer, peer, peer, peer, "2001:db8::2"]
    );
    assert!(
        generate(&log, "--forwarded last")
            .stderr
            .contains("4 of 6 requests had no address")
    );
}

#[test]
fn a_users_name_may_hold_anything() {
    for user in [
        "build [ci]",
        "a [b",
        "x [01/Jan/2020:00:00:00 +0000]",
        "192.0.2.7",
        "\"\"",
    ] {
        let line = format!("192.0.2.1 - {user} {AFTER_CLIENT}\n");
        assert_eq!(keys(&line, ""), ["192.0.2.1"], "{user}");
    }
}

#[test]
fn a_record_that_follows_a_cut_one_on_its_line_is_never_lost_in_silence() {
    let sandbox = Sandbox::new();
    for name in [
        "combined.log",
        "alb.log",
        "haproxy.log",
        "envoy.log",
        "s3.log",
        "iis.log",
        "cloudfront.log",
        "caddy.jsonl",
    ] {
        let clean = sandbox.read(&format!("files/formats/{name}"));
        let record = clean.lines().last().unwrap();
        let place = format!("a.log:{}", clean.lines().count() + 1);
        let before_a_value = record.find("\":{").map(|at| at + 2);
        for kept in [record.len(), record.len() - 3, 2 * record.len() / 3]
            .into_iter()
            .chain(before_a_value)
        {
            let damaged = format!("{clean}{}{record}\n", &record[..kept]);
            generate(&damaged, "").failed(2, &place);
        }
    }
    let line = format!("10.0.0.2 - - {AFTER_CLIENT}\n");
    for kept in (3..line.len()).filter(|&kept| kept != "10.0.0.2 ".len()) {
        generate(&format!("{line}{line}{}{line}", &line[..kept]), "").failed(2, "a.log:3");
    }
    let format = r#"--log-format '$remote_addr $msec "$request" $http_user_agent'"#;
    let line = "192.0.2.1 1772625600.000 \"GET /\" curl";
    generate(&format!("{line}\n{line}{line}\n"), format).failed(2, "more than one record");
}

#[test]
fn unknown_text_before_a_line_never_becomes_its_client() {
    let line = format!("192.0.2.1 - - {AFTER_CLIENT}\n");
    for prefix in [
        "INFO shop ",
        "shop - ",
        "10.0.0.1 relay: ",
        "source=",
        "source=10.0.0.1:80 - ",
        "a b c d ",
    ] {
        generate(&format!("{line}{line}{prefix}{line}"), "").failed(2, "a.log:3");
    }
}

fn with_format(format: &str, flags: &str) -> String {
    format!("--log-format {} {flags}", shlex::try_quote(format).unwrap())
}

#[test]
fn a_pasted_format_gives_a_line_its_fields() {
    let timed =
        r#"shop [04/Mar/2026:12:00:00 +0000] 2001:db8::1 "GET /a?b HTTP/1.1" 200 "x \"y\" z" k-1"#;
    for (format, line, key) in [
        (
            "log_format timed escape=default '$host [$time_local] $remote_addr ' # who\n\
             \t'\"$request\" $status \"$http_user_agent\" ${http_x_api_key}';",
            timed,
            "http_x_api_key",
        ),
        (
            r#"$host [$time_local] $remote_addr "$request" $status "$http_user_agent" $api_key"#,
            timed,
            "api_key",
        ),
        (
            r#"LogFormat "%v %t %h \"%r\" %>s \"%{User-Agent}i\" %{X-Api-Key}i" timed"#,
            timed,
            "http_x_api_key",
        ),
        (
            r#"%v %t %a \"%r\" %>s \"%{User-Agent}i\" %{API_KEY}e"#,
            timed,
            "api_key",
        ),
        (
            "$remote_addr:$remote_port $time_local $request $upstream_addr $http_user_agent $arg_key $status",
            "2001:db8::1:443 04/Mar/2026:12:00:00 +0000 GET /a?b HTTP/1.1 10.0.0.5:80, 10.0.0.6:80 A (b 2) k-1 200",
            "arg_key",
        ),
        (
            r"$msec\t$remote_addr\t$request_method\t$uri$is_args$args\t$status\t$cookie_id",
            "1772625600.000\t2001:db8::1\tGET\t/a?b\t200\tk-1",
            "cookie_id",
        ),
        (
            r#"log_format j escape=json '{"t":"$time_iso8601","a":"$remote_addr","u":"$host$request_uri",' '"m":"$request_method","s":$status,"k":"$api_key"}';"#,
            r#"{"t":"2026-03-04T13:00:00+01:00","a":"2001:db8::1","u":"shop/a?b","m":"GET","s":200,"k":"k-1"}"#,
            "api_key",
        ),
        (
            "[%{%d/%b/%Y %T}t.%{msec_frac}t %{%z}t] %h %m %U%q %s %{id}C",
            "[04/Mar/2026 13:00:00.000 +0100] 2001:db8::1 GET /a?b 200 k-1",
            "cookie_id",
        ),
        (
            "%{msec}t|%a|%r|%s|%u",
            "1772625600000|2001:db8::1|GET /a?b HTTP/1.1|200|k-1",
            "user",
        ),
    ] {
        assert_eq!(
            keys(line, &with_format(format, "")),
            ["2001:db8::1"],
            "{format}"
        );
        let flags = format!("--key {key} --key method --key path --key url --key status");
        assert_eq!(
            keys(line, &with_format(format, &flags)),
            ["k-1|GET|/a|/a?b|200"],
            "{format}"
        );
    }
}

#[test]
fn a_pasted_format_that_is_not_the_files_is_refused() {
    let line = format!("192.0.2.1 - - {AFTER_CLIENT}\n");
    for (format, words) in [
        (
            "$remote_addr [$time_local] \"$request\"",
            "stops fitting the format at the field \"remote_addr\"",
        ),
        (
            "$remote_addr - - [$time_local] \"$request\" $api_key",
            "goes on after its last field",
        ),
        ("combined", "has no field such as $remote_addr"),
        ("log_format main '$remote_addr", "never closed"),
        ("%h %z", "directive of Apache's LogFormat"),
    ] {
        generate(&line, &with_format(format, "")).failed(2, words);
    }
}

const BANNERS: &str = "/docker-entrypoint.sh: Configuration complete; ready for start up\n\
    2026/03/04 11:59:58 [notice] 1#1: start worker processes\n\
    2026/03/04 11:59:59 [error] 7#7: *1 open() failed, client: 192.0.2.9, request: \"GET /x HTTP/1.1\"\n\
    [Wed Mar 04 11:59:59.000001 2026] [core:error] [pid 7] [client 192.0.2.9:5] AH00126: Invalid URI in GET /%\n\
    192.0.2.9:5012 [04/Mar/2026:11:59:59.000] web/1: SSL handshake failure\n\
    shop INFO main [2026-03-04 11:59:59] listening\n";

/// The samples that are logs with a record on each line.
fn sample_logs() -> Vec<(String, String)> {
    let names = names_in(in_project("tests/files/formats")).into_iter();
    let logs = names.filter(|name| name.ends_with(".log") || name.ends_with(".jsonl"));
    logs.map(|name| {
        (
            std::fs::read_to_string(in_project("tests/files/formats").join(&name)).unwrap(),
            name,
        )
    })
    .collect()
}

fn plain_trace() -> String {
    std::fs::read_to_string(in_project("tests/files/formats/plain.csv")).unwrap()
}

#[test]
fn a_servers_own_lines_are_passed_over_counted_and_shown_in_any_format() {
    for (log, name) in sample_logs()
        .into_iter()
        .filter(|(_, name)| name != "s3.log")
    {
        let ended = generate(&format!("{}{log}{BANNERS}", BANNERS.repeat(500)), "").done();
        assert_eq!(ended.stdout, plain_trace(), "{name}");
        assert!(
            ended.stderr.contains("passed over 3,006 lines"),
            "{name}: {}",
            ended.stderr
        );
        assert!(
            ended.stderr.contains("a.log:1: /docker-entrypoint.sh"),
            "{name}"
        );
    }
}

#[test]
fn a_servers_messages_in_json_are_no_requests() {
    let request = r#""request":{"remote_ip":"192.0.2.1","method":"GET"},"status":502"#;
    let log = format!(
        "{{\"ts\":1772625599,\"msg\":\"serving\"}}\n\
         {{\"ts\":1772625600,\"logger\":\"http.log.error\",{request}}}\n\
         {{\"ts\":1772625600,\"logger\":\"http.log.access\",{request}}}\n"
    );
    assert_eq!(keys(&log, ""), ["192.0.2.1"]);
    assert_eq!(keys(&log, "--no-key"), ["all"]);
    generate(
        &format!("{log}{{\"ts\":1772625600,\"request\":{{\"remo\n"),
        "",
    )
    .failed(2, "a.log:4");
}

#[test]
fn a_line_that_is_cut_off_after_the_fields_in_use_counts_and_a_foreign_line_does_not() {
    let line = format!("192.0.2.1 - - {AFTER_CLIENT}\n");
    let format = with_format(
        "%h %l %u %t \"%r\" %s %b \"%{Referer}i\" \"%{User-Agent}i\"",
        "",
    );
    let cut = format!("{line}{}\n", &line[..50]);
    assert_eq!(keys(&cut, &format).len(), 2);
    generate(&cut, &format!("{format} --where status!=500")).failed(2, "cut off before \"status\"");
    generate(&format!("{line}{}", line.replace("200 5", "slow")), &format).failed(2, "a.log:2");
}

#[test]
fn a_damaged_request_still_stops_the_run() {
    let line = format!("192.0.2.1 - - {AFTER_CLIENT}\n");
    for damaged in [
        &line[..9],
        &line[..30],
        &line[25..],
        &line[55..],
        &line.replace("Mar", "Mxr"),
        &line.replace('[', ""),
        "GET /health 200 3 ms",
        "last message repeated 40 times",
    ] {
        generate(
            &format!("{BANNERS}{line}{}\n{line}", damaged.trim_end()),
            "",
        )
        .failed(2, "a.log:8");
    }
    generate(BANNERS, "").failed(2, "no requests, but only other lines");
}

const STAMP: &str = "2026-03-04T12:30:00.123456789Z";

/// The ways in which a line is wrapped. Some cut it in two, with a line of the other stream in
/// between.
const ENVELOPES: &[fn(&str) -> String] = &[
    |line| format!("{STAMP} stdout F {line}"),
    |line| {
        format!(
            "{STAMP} stdout P {}\n{STAMP} stderr F \n{STAMP} stdout F {}",
            &line[..5],
            &line[5..]
        )
    },
    |line| docker(&format!("{line}\n")),
    |line| {
        format!(
            "{}\n{}",
            docker(&line[..5]),
            docker(&format!("{}\r\n", &line[5..]))
        )
    },
    |line| {
        json!({ "log": line, "stream": "stdout", "kubernetes": { "pod_name": "web" } }).to_string()
    },
    |line| format!("<190>Mar  4 12:30:00 edge1 nginx: {line}"),
    |line| format!("Mar 14 12:30:00 haproxy[812]: {line}"),
    |line| format!("2026-03-04T13:30:00.123456+01:00 10.0.0.1 web/nginx[8]: {line}"),
    |line| format!("<134>1 {STAMP} edge1 nginx 812 - - {line}"),
    |line| format!("<134>1 {STAMP} edge1 nginx - - [a b=\"c\\]\"][d] \u{feff}{line}"),
    |line| format!("<6>{line}"),
    |line| format!("Mar  4 12:30:00 edge1 local7.info nginx: {line}"),
    |line| format!("Wed 2026-03-04 12:30:00 UTC edge1 nginx[8]: {line}"),
    |line| json!({ "__CURSOR": "s=1", "MESSAGE": line }).to_string(),
    |line| format!("web-1    | {line}"),
    |line| format!("\u{1b}[36mshop_web_1  |\u{1b}[0m {STAMP} {line}"),
    |line| format!("{STAMP} {line}"),
    |line| format!("[pod/web-7d4b9c6f5-x2k8p/nginx] {STAMP} {line}"),
    |line| format!("access.log.1:{line}"),
    |line| format!("/var/log/httpd/access_log:12:{line}"),
    |line| format!("pods/0.log:{STAMP} stdout F <190>Mar  4 12:30:00 edge1 nginx: {line}"),
];

fn docker(text: &str) -> String {
    json!({ "log": text, "stream": "stdout", "time": STAMP }).to_string()
}

fn wrapped(text: &str, envelope: fn(&str) -> String) -> String {
    text.lines().map(|line| envelope(line) + "\n").collect()
}

#[test]
fn any_format_may_lie_inside_any_envelope() {
    let mut samples = sample_logs();
    samples.push((plain_trace(), "plain.csv".into()));
    for (log, name) in samples {
        for &envelope in ENVELOPES {
            let text = wrapped(&log, envelope);
            assert_eq!(
                generate(&text, "").done().stdout,
                plain_trace(),
                "{name} as {text}"
            );
        }
    }
}

#[test]
fn a_pattern_or_a_pasted_format_reads_inside_an_envelope_too() {
    let line = format!("192.0.2.1 - - {AFTER_CLIENT}");
    for &envelope in ENVELOPES {
        let log = wrapped(&format!("{BANNERS}{line}"), envelope);
        assert_eq!(
            keys(&log, &with_format("%h %l %u %t \"%r\"", "")),
            ["192.0.2.1"],
            "{log}"
        );
        let log = wrapped(&line, envelope);
        assert_eq!(
            keys(&log, r"--pattern '^(?<key>\S+) .*\[(?<time>\d\d/.*?)\]'"),
            ["192.0.2.1"],
            "{log}"
        );
    }
}

#[test]
fn what_only_resembles_an_envelope_is_read_as_it_is() {
    let noon = "2026-03-04T12:00:00Z";
    for (text, flags, key) in [
        (
            format!("time user_id bytes\n{noon} 1001 5\n{noon} 1001 5\n"),
            "--delimiter ' '",
            "1001",
        ),
        (
            format!("{noon} 1001 5\n"),
            "--delimiter ' ' --no-header --time 1 --key 2",
            "1001",
        ),
        (
            format!("user | time\nacme | {noon}\nacme | {noon}\n"),
            "",
            "acme",
        ),
        (
            format!("{noon} stdout F by acme\n"),
            r"--pattern '^(?<time>\S+) \S+ F by (?<key>\S+)'",
            "acme",
        ),
        (
            format!("shop.example.com:443 192.0.2.1 - - {AFTER_CLIENT}\n"),
            "--key vhost",
            "shop.example.com:443",
        ),
        (
            format!("2001:db8::1 - - {AFTER_CLIENT}\n"),
            "",
            "2001:db8::1",
        ),
    ] {
        assert_eq!(keys(&text, flags)[0], key, "{text}");
    }
}

#[test]
fn an_error_inside_an_envelope_names_the_files_own_line() {
    let log = format!("192.0.2.1 - - {AFTER_CLIENT}\n").repeat(30_000) + "192.0.2.1 - - [noon]\n";
    generate(&wrapped(&log, ENVELOPES[1]), "").failed(2, "a.log:90003");
}

#[test]
fn a_json_document_may_be_of_any_size_and_in_an_envelope() {
    let entry = json!({ "time": 1772625600, "key": "a" });
    assert_eq!(
        keys(&json!(vec![&entry; 100_000]).to_string(), "").len(),
        100_000
    );
    assert_eq!(keys(&format!("{entry:#}\n{entry:#}\n"), ""), ["a", "a"]);
    assert_eq!(
        keys(&wrapped(&format!("{:#}", json!([entry])), ENVELOPES[0]), ""),
        ["a"]
    );

    let request = json!({ "url": "/", "headers": [{ "name": "X-Api-Key", "value": "k-1" }] });
    let response = json!({ "content": { "text": "x".repeat(2 << 20) } });
    let entry = json!({ "startedDateTime": "2026-03-04T12:00:00Z", "time": 9, "request": request, "response": response });
    let har = json!({ "log": { "version": "1.2", "entries": [entry] } }).to_string();
    assert_eq!(keys(&har, "--key request.headers.X-Api-Key"), ["k-1"]);
}

#[test]
fn a_folder_is_all_the_logs_in_it_and_below_it() {
    let sandbox = Sandbox::new();
    let whole = sandbox.read("files/formats/combined.log");
    let lines: Vec<&str> = whole.split_inclusive('\n').collect();
    sandbox
        .shell("mkdir -p logs/old empty && ln -s access.log logs/current && ln -s .. logs/old/up")
        .done();
    sandbox
        .write("logs/access.log", lines[3..].concat())
        .write("logs/old/access.log.1", lines[..3].concat());
    sandbox
        .write("logs/error.log", BANNERS)
        .write("logs/.DS_Store", "\0");
    sandbox.write(
        "s.toml",
        "policy.limit = '1/1s'\n[[traffic]]\ntype = 'file'\npath = 'logs'\n",
    );
    sandbox
        .shell("cd logs && ratesim run . --limit 2/10s --backend memory")
        .done();
    for input in ["logs", "logs/", "s.toml"] {
        assert_eq!(
            sandbox.run(&format!("generate {input}")).done().stdout,
            plain_trace(),
            "{input}"
        );
    }
    sandbox
        .run("generate logs --out logs/old/access.log.1")
        .failed(2, "is also an input");
    sandbox
        .run("generate logs/access.log logs/current")
        .failed(2, "named twice");
    sandbox.run("generate empty").failed(2, "holds no file");
}

#[test]
fn keys_that_do_not_look_like_clients_are_doubted_with_the_likely_cause() {
    let warnings = |column: &str, key: &dyn Fn(u32) -> String| {
        let rows: String = (0..50)
            .map(|number| format!("{number},{}\n", key(number)))
            .collect();
        generate(&format!("time,{column}\n{rows}"), "")
            .done()
            .stderr
    };
    assert!(
        warnings("key", &|number| format!("192.0.2.1:{}", 5000 + number))
            .contains("The keys hold a port")
    );
    assert!(
        warnings("key", &|number| format!("2026-03-04T12:00:{number:02}Z"))
            .contains("look like times")
    );
    assert!(
        warnings("user", &|number| format!("request-{number}")).contains("the ids of requests")
    );
    assert!(warnings("ip", &|_| "stdout".into()).contains("every request has the key \"stdout\""));
    for quiet in [
        warnings("key", &|_| "alice".into()),
        warnings("user", &|number| format!("user-{}", number % 9)),
    ] {
        assert!(
            !quiet.contains("note:") && quiet.contains("the busiest key is"),
            "{quiet}"
        );
    }
}

#[test]
fn a_forwarded_list_without_quotes_stays_whole() {
    let list = "203.0.113.9, 10.0.0.1";
    let time = r#"%t "%r""#;
    for (line, format, peer) in [
        (
            format!("{list} 192.0.2.1 - - {AFTER_CLIENT}"),
            Some("%{X-Forwarded-For}i %h %l %u"),
            "192.0.2.1",
        ),
        (
            format!("192.0.2.1 {list} - - {AFTER_CLIENT}"),
            Some("%h %{X-Forwarded-For}i %l %u"),
            "192.0.2.1",
        ),
        (
            format!("{list} - - {AFTER_CLIENT}"),
            Some("%{X-Forwarded-For}i %l %u"),
            "203.0.113.9",
        ),
        (format!("{list} - - {AFTER_CLIENT}"), None, "203.0.113.9"),
        (
            format!("192.0.2.1 - - {AFTER_CLIENT} {list}"),
            None,
            "192.0.2.1",
        ),
    ] {
        let flags = format
            .map(|format| with_format(&format!("{format} {time}"), ""))
            .unwrap_or_default();
        assert_eq!(keys(&line, &flags), [peer], "{line}");
        assert_eq!(
            keys(&line, &format!("{flags} --forwarded last")),
            ["10.0.0.1"],
            "{line}"
        );
    }
}

#[test]
fn line_numbers_are_no_part_of_an_ipv6_address() {
    for client in ["::1", "2001:db8::1"] {
        let log: String = [7, 8, 12]
            .map(|number| format!("{number}:{client} - - {AFTER_CLIENT}\n"))
            .concat();
        assert_eq!(keys(&log, ""), [client; 3]);
    }
}

#[test]
fn a_connection_or_a_summary_is_not_a_request() {
    let sample =
        |name: &str| std::fs::read_to_string(in_project("tests/files/formats").join(name)).unwrap();
    for (name, other) in [
        (
            "haproxy.log",
            "192.0.2.9:5012 [04/Mar/2026:12:00:00.000] db db/one 0/0/5007 212 -- 0/0/0/0/3 0/0",
        ),
        (
            "envoy.log",
            r#"[2026-03-04T12:00:00.000Z] "- - -" 0 - 9 9 5 - "-" "-" "-" "-" "10.0.0.5:5432""#,
        ),
        (
            "combined.log",
            r#"10.0.0.3 -  04/Mar/2026:12:00:00 +0000 "GET /index.php" 200"#,
        ),
        (
            "combined.log",
            "[192.0.2.9] [04/Mar/2026:12:00:00 +0000] TCP 200 1 1 0.1",
        ),
    ] {
        assert_eq!(
            generate(&format!("{}{other}\n", sample(name)), "")
                .done()
                .stdout,
            plain_trace(),
            "{other}"
        );
    }
    let rows =
        "1772625600000,5,Home,OK\n1772625600000,5,Visit,\"Number of samples in transaction : 1\"\n";
    assert_eq!(
        keys(
            &format!("timeStamp,elapsed,label,responseMessage\n{rows}"),
            ""
        ),
        ["all"]
    );
}

#[test]
fn a_jmeter_sample_with_parts_is_no_request_of_its_own() {
    // There are enough rows for many blocks, so some sample lies across each boundary.
    let labels = ["home,t1", "page-0,t2", "home-0,t1", "home-1,t1"]
        .map(|row| format!("1772625600000,5,{row}\n"));
    let together =
        ["home,t1", "home-0,t1", "home-1,t1"].map(|row| format!("1772625600000,5,{row}\n"));
    let text = format!(
        "timeStamp,elapsed,label,threadName\n{}{}",
        labels.concat(),
        together.concat().repeat(40_000)
    );
    assert_eq!(keys(&text, "").len(), 3 + 2 * 40_000);
}
