//! An exported policy on real nginx.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use crate::support::nginx::Nginx;
use crate::support::{Sandbox, wait_until};

/// At one request per 2.5 s with a burst of 3, no decision changes within a second either way.
const POLICY: &str = "--limit 24/1m --burst 3";
const TRACE: [(u64, &str, usize); 4] =
    [(0, "a", 5), (1250, "b", 1), (3750, "a", 3), (6250, "a", 2)];

/// Starts nginx with the file `exported.conf` in its `http` block. A request's `X-Peer` header
/// stands for the address that it came from.
fn start_nginx(sandbox: &Sandbox) -> Nginx {
    let http = "set_real_ip_from unix:; real_ip_header X-Peer; include exported.conf;";
    Nginx::start(sandbox, http, "")
}

#[test]
#[ignore = "needs nginx: tests/run.sh --all"]
fn nginx_accepts_and_queues_what_ratesim_predicts() {
    for (algorithm, keys, zone, refusals) in [
        ("token-bucket", "", "--zone-key '$http_x_key'", 5),
        ("leaky-bucket", "", "--zone-key '$http_x_key'", 5),
        ("token-bucket", "--scope global", "--scope global", 6),
    ] {
        let sandbox = Sandbox::new();
        let policy = format!("{POLICY} --algorithm {algorithm}");
        let rows = TRACE.map(|(time, key, count)| format!("{time},{key}\n").repeat(count));
        sandbox
            .write("t.csv", format!("time_ms,key\n{}", rows.concat()))
            .in_memory(&format!("t.csv {policy} {keys} --decisions d.csv"));
        let exported = sandbox
            .run(&format!("export --for nginx {policy} {zone}"))
            .done()
            .stdout;
        let _nginx = start_nginx(sandbox.write("exported.conf", exported));

        let start = Instant::now();
        let send = |time: u64, key: &str| {
            let due = start + Duration::from_millis(time);
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            let mut stream = UnixStream::connect(sandbox.path("socket")).unwrap();
            let mut reply = String::new();
            write!(stream, "GET /page HTTP/1.0\r\nX-Key: {key}\r\n\r\n").unwrap();
            stream.read_to_string(&mut reply).unwrap();
            (
                time,
                key.to_owned(),
                reply[9..12].to_owned(),
                due.elapsed().as_micros() as u64,
            )
        };
        let mut found: Vec<_> = std::thread::scope(|scope| {
            let each = TRACE
                .iter()
                .flat_map(|&(time, key, count)| vec![(time, key); count]);
            let clients: Vec<_> = each
                .map(|(time, key)| scope.spawn(move || send(time, key)))
                .collect();
            clients
                .into_iter()
                .map(|client| client.join().unwrap())
                .collect()
        });
        found.sort();
        for ((.., status, waited), predicted) in found.iter().zip(sandbox.rows("d.csv")) {
            assert_eq!(*status, predicted["http_status"], "{algorithm}: {found:?}");
            assert!(
                waited + 1_000_000 >= predicted["delay_us"].parse().unwrap(),
                "{algorithm}: {found:?}"
            );
        }
        assert_eq!(
            found
                .iter()
                .filter(|(.., status, _)| status == "429")
                .count(),
            refusals
        );
    }
}

/// Sends every mixture of a few peers, methods, targets and headers. Returns how many nginx
/// refused.
fn refusals_of_varied_requests(sandbox: &Sandbox) -> usize {
    let peers = [
        "192.0.2.1",
        "192.0.2.2",
        "198.51.100.1",
        "2001:db8::1",
        "2001:db8::2",
    ];
    let requests = [
        "GET /api/a?b",
        "POST /api/a",
        "GET /API/a",
        "GET /a%20b;{$x}",
        "GET /page?api",
    ];
    let headers = [
        "",
        "User-Agent: one\r\nX-Forwarded-For: 203.0.113.1:5, 10.0.0.1\r\n",
        "User-Agent: two\r\nX-Forwarded-For: [2001:db8::9]:5,2001:db8::8\r\n",
        "User-Agent: one\r\nX-Forwarded-For: unknown\r\n",
    ];
    let mut refusals = 0;
    for peer in peers {
        for (request, headers) in requests
            .iter()
            .flat_map(|request| headers.map(|headers| (request, headers)))
        {
            let mut stream = UnixStream::connect(sandbox.path("socket")).unwrap();
            let mut reply = String::new();
            write!(
                stream,
                "{request} HTTP/1.0\r\nX-Peer: {peer}\r\n{headers}\r\n"
            )
            .unwrap();
            stream.read_to_string(&mut reply).unwrap();
            refusals += usize::from(&reply[9..12] == "429");
        }
    }
    refusals
}

#[test]
#[ignore = "needs nginx: tests/run.sh --all"]
fn nginx_refuses_what_is_predicted_for_any_key_and_filter() {
    let recorder = Sandbox::new();
    let format = r#"'$remote_addr - $remote_user [$time_local] "$request" $status 0 "-" "$http_user_agent" "$http_x_forwarded_for"'"#;
    recorder.write(
        "exported.conf",
        format!("log_format main {format}; access_log main.log main;"),
    );
    let nginx = start_nginx(&recorder);
    assert_eq!(refusals_of_varied_requests(&recorder), 0);
    wait_until("all is logged", || {
        recorder.read("main.log").lines().count() == 100
    });
    drop(nginx);
    for flags in [
        "",
        "--where 'path~^/api' --where method=GET",
        "--where path=/api/a --key path --key ip",
        "--where 'path=/a%20b;{$x}'",
        "--where 'url!~api$' --where ip!=192.0.2.1",
        "--key agent",
        "--key agent --key method",
        "--where agent=-",
        "--where agent!=one --no-key",
        "--prefix 24,64",
    ] {
        // At one request a minute, nothing refills while the test runs.
        let exported = recorder.json(&format!(
            "export main.log --for nginx --limit 1/1m --burst 2 {flags} --no-files"
        ));
        let sandbox = Sandbox::new();
        let _nginx =
            start_nginx(sandbox.write("exported.conf", exported["text"].as_str().unwrap()));
        let refusals = refusals_of_varied_requests(&sandbox);
        assert!(
            refusals > 0 && exported["predicted"]["rejected"] == refusals,
            "{flags}: {refusals} for {exported:#}"
        );
    }
}

#[test]
#[ignore = "needs nginx: tests/run.sh --all"]
fn two_exports_live_together_in_one_nginx() {
    let sandbox = Sandbox::new();
    let export = |flags: &str| {
        sandbox
            .run(&format!("export --for nginx --limit 1/1m {flags}"))
            .done()
            .stdout
    };
    let both = export("--burst 3 --where method=POST")
        + &export("--burst 3 --where path=/page --no-status");
    let _nginx = start_nginx(sandbox.write("exported.conf", both));
    // Each of the five peers sends four requests to each limit.
    assert_eq!(refusals_of_varied_requests(&sandbox), 2 * 5);
}
