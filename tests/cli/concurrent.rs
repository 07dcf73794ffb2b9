//! Limits on the requests in flight: as rules, and as real nginx's `limit_conn`.

use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::Value;

use crate::support::nginx::Nginx;
use crate::support::{Sandbox, mismatches, wait_until};

const BUSY: &str = "[[rule]]\nname = 'busy'\nconcurrent = 2\n";

fn with(policy: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let rows = "0,a,9,1\n0.25,a,9,1\n0.5,a,0,1\n0.5,b,9,1\n1,a,9,1\n";
    sandbox
        .write("t.csv", format!("time,key,cost,duration\n{rows}"))
        .write("p.toml", policy);
    sandbox
}

#[test]
fn a_place_is_taken_whatever_the_cost_and_no_window_is_reported() {
    for backend in ["redis", "redis-cluster", "memcached"] {
        let sandbox = with(BUSY);
        let summary = sandbox.json(&format!(
            "run t.csv --policy p.toml --backend {backend} --decisions d.csv"
        ));
        assert_eq!(mismatches(&summary["results"]), [0]);
        let rows = sandbox.rows("d.csv");
        let decided = rows[..5].iter().map(|row| {
            ["remaining", "retry_after_us", "reset_us", "window_us"]
                .map(|name| &*row[name])
                .join(" ")
        });
        assert_eq!(
            decided.collect::<Vec<_>>(),
            [
                "1 0 1000000 ",
                "0 0 1000000 ",
                "0 500000 750000 ",
                "1 0 1000000 ",
                "0 0 1000000 "
            ]
        );
        let result = &summary["results"][0];
        assert_eq!(result["memory_bytes"], 3 * 8);
        assert_eq!(result["rules"][0]["concurrent"], 2);
        for name in ["peak_window", "leaked", "window_us", "limit"] {
            assert_eq!(
                (&result[name], &result["rules"][0][name]),
                (&Value::Null, &Value::Null)
            );
        }
    }
}

#[test]
fn explain_and_sweep_speak_of_requests_in_flight() {
    let sandbox = with(BUSY);
    let explained = sandbox
        .run("explain t.csv --policy p.toml --key a")
        .done()
        .stdout;
    assert!(
        explained.contains("2 in flight; 2 + 1 = 3, over 2"),
        "{explained}"
    );
    let swept = sandbox.json("sweep t.csv --policy p.toml --vary limit=1,2,3 --backend memory");
    assert_eq!(
        crate::support::column(&swept["results"], "rejected"),
        [2, 1, 0]
    );
}

#[test]
fn a_sweep_follows_the_variants_that_have_its_rule() {
    let swept = Sandbox::new()
        .json("sweep overload --rule busy --vary limit=10,50 --backend memory --no-files");
    let latencies = crate::support::column(&swept["results"], "upstream_p99_latency_us");
    assert_eq!(latencies[0], 100_000);
    assert!(latencies.len() == 2 && (400_000..=500_000).contains(&latencies[1]));
}

#[test]
fn what_has_no_meaning_for_requests_in_flight_is_refused() {
    for (more, arguments, words) in [
        ("limit = '1/1s'", "run t.csv", "p.toml:4"),
        ("cost = 2", "run t.csv", "cannot go with `concurrent`"),
        (
            "",
            "sweep t.csv --vary window=1s,2s",
            "no window and no burst",
        ),
        ("", "tune t.csv --max-rejected 1%", "--max-p99"),
        ("", "attack", "only limits on a rate"),
        ("", "verify t.csv", "only limits on a rate"),
        ("", "export --for haproxy", "does not write for HAProxy"),
    ] {
        let sandbox = with(&format!("{BUSY}{more}"));
        sandbox
            .run(&format!("{arguments} --policy p.toml"))
            .failed(2, words);
    }
    with(&BUSY.replace('2', "0"))
        .run("run t.csv --policy p.toml")
        .failed(2, "from 1 to 1,000,000");
}

/// An application that answers a request only when it is told to.
struct Application(TcpListener);

impl Application {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self(listener)
    }

    fn proxy(&self) -> String {
        format!("proxy_pass http://{};", self.0.local_addr().unwrap())
    }

    /// Sends each path through nginx in turn, while all those before are still in flight. A path of
    /// "end" ends them all. Returns each status, which is 200 if the request got through.
    fn statuses(&self, nginx: &Nginx, paths: &[&str]) -> Vec<String> {
        let mut in_flight: Vec<(TcpStream, TcpStream)> = Vec::new();
        let mut statuses = Vec::new();
        for path in paths {
            if *path == "end" {
                for (client, mut served) in in_flight.drain(..) {
                    served.write_all(b"HTTP/1.0 204 Done\r\n\r\n").unwrap();
                    client.set_nonblocking(false).unwrap();
                    BufReader::new(client).lines().for_each(drop);
                }
                continue;
            }
            let mut client =
                TcpStream::connect(nginx.url("").trim_start_matches("http://")).unwrap();
            write!(client, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
            client.set_nonblocking(true).unwrap();
            let (mut served, mut reply) = (None, [0; 12]);
            wait_until("nginx decides", || {
                served = self.0.accept().ok();
                let is_answered = match client.peek(&mut reply) {
                    Err(error) if error.kind() == ErrorKind::WouldBlock => false,
                    read => read.unwrap() == reply.len(),
                };
                served.is_some() || is_answered
            });
            statuses.push(served.as_ref().map_or_else(
                || String::from_utf8_lossy(&reply[9..]).into(),
                |_| "200".into(),
            ));
            in_flight.extend(served.map(|(served, _)| (client, served)));
        }
        statuses
    }
}

/// The statuses that ratesim predicts for the same requests, which come a millisecond apart.
fn predicted(sandbox: &Sandbox, policy: &str, paths: &[&str]) -> Vec<String> {
    let mut trace = "time_ms,ip,path,duration_ms\n".to_owned();
    for (time, path) in paths.iter().enumerate().filter(|(_, path)| **path != "end") {
        let until_the_end = paths[time..]
            .iter()
            .take_while(|path| **path != "end")
            .count();
        trace += &format!("{time},127.0.0.1,{path},{until_the_end}\n");
    }
    sandbox.write("t.csv", trace);
    let summary = sandbox.json(&format!(
        "run t.csv --policy {policy} --backend redis --decisions d.csv --no-files"
    ));
    assert_eq!(mismatches(&summary["results"]), [0]);
    let rows = sandbox
        .rows("d.csv")
        .into_iter()
        .filter(|row| row["backend"] == "memory");
    rows.map(|row| row["http_status"].clone()).collect()
}

#[test]
#[ignore = "needs nginx"]
fn limit_conn_is_read_as_real_nginx_applies_it() {
    let (sandbox, application) = (Sandbox::new(), Application::start());
    let http = "limit_conn_zone $binary_remote_addr zone=busy:1m; limit_conn_zone $uri zone=path:1m; \
                limit_req_zone $binary_remote_addr zone=rate:1m rate=1r/m; limit_conn busy 3; \
                limit_conn_status 429;";
    let server = "location /wide { PROXY } location /narrow { limit_conn busy 1; PROXY } location /own { \
                  limit_conn path 1; limit_conn_status 509; PROXY } location /rated { limit_req \
                  zone=rate burst=1 nodelay; PROXY }";
    let nginx = Nginx::start(
        &sandbox,
        http,
        &server.replace("PROXY", &application.proxy()),
    );
    let paths = "/wide /narrow /own /own /own2 /wide /wide /wide /rated end /narrow /rated /rated";
    let paths: Vec<&str> = paths.split(' ').collect();
    let real = application.statuses(&nginx, &paths);
    // The first /rated is refused by limit_conn, and has used up half of the rate's burst.
    assert_eq!(
        real.join(" "),
        "200 429 200 509 200 200 200 429 429 200 200 503"
    );
    assert_eq!(predicted(&sandbox, "nginx.conf", &paths), real);
}

#[test]
#[ignore = "needs nginx"]
fn limit_conn_before_a_redirect_refuses_first_and_spares_the_later_limit_req() {
    let http = "limit_conn_zone $binary_remote_addr zone=busy:1m; limit_conn_status 429; \
                limit_req_zone $binary_remote_addr zone=rate:1m rate=1r/m;";
    let server = "location /first { limit_conn busy 1; try_files /nowhere @enforced; } \
                  location /dry { limit_conn busy 1; try_files /nowhere @dry; } \
                  location /rated { RATED } location @enforced { RATED } \
                  location @dry { limit_req_dry_run on; RATED }";
    // The rate has room for two requests, and those that get 429 use none of it.
    for (paths, expected) in [
        (
            "/first /first end /first /first end /first",
            "200 429 200 429 503",
        ),
        ("/dry /dry end /rated /rated", "200 429 200 503"),
    ] {
        let (sandbox, application) = (Sandbox::new(), Application::start());
        let rated = format!(
            "limit_req zone=rate burst=1 nodelay; {}",
            application.proxy()
        );
        let nginx = Nginx::start(&sandbox, http, &server.replace("RATED", &rated));
        let paths: Vec<&str> = paths.split(' ').collect();
        let real = application.statuses(&nginx, &paths);
        assert_eq!(real.join(" "), expected);
        assert_eq!(predicted(&sandbox, "nginx.conf", &paths), real);
    }
}

#[test]
#[ignore = "needs nginx"]
fn an_exported_concurrent_rule_does_on_real_nginx_what_it_did_in_the_replay() {
    let (sandbox, application) = (Sandbox::new(), Application::start());
    let policy = "exempt = 'path=/health'\n[[rule]]\nname = 'slow'\nwhere = 'path=/slow'\nconcurrent = \
                  1\n[[rule]]\nname = 'all'\nscope = 'global'\nconcurrent = 3";
    sandbox.write("p.toml", policy);
    let exported = sandbox
        .run("export --for nginx --policy p.toml")
        .done()
        .stdout;
    let nginx = Nginx::start(
        &sandbox,
        &exported,
        &format!("location / {{ {} }}", application.proxy()),
    );
    let paths: Vec<&str> = "/slow /slow /a /b /c /health end /slow"
        .split(' ')
        .collect();
    let real = application.statuses(&nginx, &paths);
    assert_eq!(real.join(" "), "200 429 200 200 429 200 200");
    assert_eq!(predicted(&sandbox, "p.toml", &paths), real);
}
