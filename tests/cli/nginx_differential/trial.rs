//! Puts one case to real nginx, and its log to ratesim.

use std::io::{Read, Write};
use std::net::TcpStream;

use super::case::{Case, Log, Request, written};
use super::parts::FILES;
use crate::support::nginx::Nginx;
use crate::support::{Sandbox, free_port, wait_until};

/// Only Linux has a second loopback address ready for use.
pub const LISTENERS: usize = if cfg!(target_os = "linux") { 3 } else { 2 };
const FIELDS: &str = r#"$msec $request_time $remote_addr $realip_remote_addr $server_addr $server_port $status "$http_host" "$http_x_forwarded_for" "$http_x_real_ip" "$http_x_key" "$http_cookie""#;

#[derive(Default)]
pub struct Agreed {
    /// The requests for which ratesim named no doubt, and so had to be right.
    pub requests: usize,
    pub refusals: usize,
}

pub enum Outcome {
    Agreed(Agreed),
    /// nginx takes no such configuration, or it has no limit.
    Invalid,
    Differs(Difference),
}

pub struct Difference {
    pub kind: &'static str,
    pub story: String,
}

/// An upstream, which has no file but `/page`.
pub struct App {
    sandbox: Sandbox,
    _nginx: Nginx,
}

impl App {
    pub fn start() -> Self {
        let sandbox = Sandbox::new();
        let _nginx = Nginx::start(&sandbox, "", "location ~ ^/[ab] { return 200; }");
        Self { sandbox, _nginx }
    }

    fn address(&self, socket: &str) -> String {
        format!("http://unix:{}", self.sandbox.path(socket).display())
    }
}

/// A request that is in doubt may use up a limit that others meet. So the trial is repeated without
/// such requests until none is left, and then every decision must be right.
pub fn trial(case: &Case, app: &App, backend: &str) -> Outcome {
    let mut requests = case.requests.clone();
    while !requests.is_empty() {
        let sandbox = Sandbox::new();
        if serve(&sandbox, case, app, &requests, &|| ()).is_none() {
            return Outcome::Invalid;
        }
        let differs = |kind, story: String| {
            let [config, log, truth] =
                ["whole.txt", "made.log", "truth.log"].map(|name| sandbox.read(name));
            let told = case.are_files_known;
            let sent = String::from_iter(requests.iter().map(|request| format!("{request:?}\n")));
            let story = format!("{story}\n{config}{sent}{log}{truth}files known: {told}");
            Outcome::Differs(Difference { kind, story })
        };
        let input = format!(
            "made.log --policy nginx.conf --no-files {}",
            assumptions(case)
        );
        let run = sandbox.run(&format!(
            "run {input} --backend {backend} --decisions d.csv"
        ));
        if run.stderr.contains("has no limit_req") {
            return Outcome::Invalid;
        } else if run.code != Some(0) {
            return differs("ratesim fails", run.stderr);
        }
        let mut rows = sandbox.rows("d.csv");
        rows.truncate(requests.len());
        if rows.iter().any(|row| !row["doubts"].is_empty()) {
            let mut rows = rows.iter();
            requests.retain(|_| rows.next().unwrap()["doubts"].is_empty());
            continue;
        }
        let truths = truths(&sandbox);
        for (number, (truth, row)) in truths.iter().zip(&rows).enumerate() {
            let rule = &row["tightest_rule"];
            let kind = if truth.is_refused == (row["accepted"] == "true") {
                "another decision"
            } else if truth.meets_a_zone != rule.starts_with('z') {
                "another route"
            } else {
                continue;
            };
            return differs(kind, format!("request {number} meets {rule:?}"));
        }
        // An error page that cannot be served hides a refusal, which `verify` does not foresee.
        if !sandbox.read("whole.txt").contains("error_page") {
            let verified = sandbox.run(&format!("verify {input}"));
            if verified.code == Some(3) {
                return differs("verify finds fault with nginx", verified.stdout);
            }
        }
        return Outcome::Agreed(Agreed {
            requests: rows.len(),
            refusals: truths.iter().filter(|truth| truth.is_refused).count(),
        });
    }
    Outcome::Agreed(Agreed::default())
}

/// What nginx's limiter did with a request.
struct Truth {
    meets_a_zone: bool,
    is_refused: bool,
}

fn truths(sandbox: &Sandbox) -> Vec<Truth> {
    let errors = sandbox.read("log");
    let has_a_mirror = sandbox.read("whole.txt").contains("mirror /");
    let truth = |line: &str| {
        let (connection, outcome) = line.split_once(' ').unwrap();
        let is_its_refusal = |error: &&str| error.contains(&format!("*{connection} limiting"));
        let mut refusals = errors.lines().filter(is_its_refusal);
        // The client knows nothing of a mirror's refusal.
        let is_of_a_mirror = has_a_mirror && refusals.any(|error| error.contains("subrequest"));
        Truth {
            meets_a_zone: outcome != "-",
            is_refused: outcome == "REJECTED" && !is_of_a_mirror,
        }
    };
    sandbox.read("truth.log").lines().map(truth).collect()
}

fn assumptions(case: &Case) -> String {
    let mut flags = "--assume order=as-logged".to_owned();
    if case.are_files_known {
        flags += &format!(" --assume 'files=^/(a/|b/|{})$'", FILES.join("|"));
    }
    flags
}

/// Leaves the log for ratesim in `made.log`, and what the limiter did in `truth.log`. `edit` may
/// change the `http` block, in `http.conf`. Returns each answer, or `None` if nginx refuses the
/// configuration.
pub fn serve(
    sandbox: &Sandbox,
    case: &Case,
    app: &App,
    requests: &[Request],
    edit: &dyn Fn(),
) -> Option<Vec<String>> {
    for file in FILES {
        let path = sandbox.path("root").join(file);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, "text").unwrap();
    }
    let port = free_port();
    let other_port = std::iter::repeat_with(free_port).find(|&other| other != port)?;
    let listeners = [
        format!("127.0.0.1:{port}"),
        format!("127.0.0.1:{other_port}"),
        format!("127.0.0.2:{port}"),
    ];
    sandbox.write("http.conf", http_of(sandbox, case, app, &listeners));
    edit();
    let _nginx = Nginx::with_http(sandbox, &sandbox.read("http.conf")).ok()?;
    let mut answers = Vec::new();
    for (number, request) in requests.iter().enumerate() {
        let mut stream = TcpStream::connect(&listeners[request.listener]).ok()?;
        let lines = [&request.line].into_iter().chain(&request.headers);
        let text: String = lines.map(|line| format!("{line}\r\n")).collect();
        stream.write_all(format!("{text}\r\n").as_bytes()).unwrap();
        // Some answers are a closed connection, which is no fault.
        let mut answer = String::new();
        let _ = stream.read_to_string(&mut answer);
        answers.push(answer);
        drop(stream);
        wait_until("the request is logged", || {
            sandbox.read("truth.log").lines().count() > number
        });
    }
    Some(answers)
}

/// Also writes the included files, and all the text in one piece to `whole.txt`.
fn http_of(sandbox: &Sandbox, case: &Case, app: &App, listeners: &[String]) -> String {
    let filled_in = |text: &str| {
        let mut text = text
            .replace("<app>", &app.address("socket"))
            .replace("<down>", &app.address("none"));
        for (number, listener) in listeners.iter().enumerate() {
            text = text.replace(&format!("<{number}>"), listener);
        }
        text
    };
    let mut parts = Vec::new();
    let main = written(&case.http, &mut parts);
    let mut whole = main.clone();
    for (part, number) in parts.iter().zip(1..) {
        sandbox.write(&format!("part-{number}.conf"), filled_in(part));
        whole += &format!("# part-{number}.conf\n{part}");
    }
    sandbox.write("whole.txt", whole);
    let with_format =
        |request: &str| format!("log_format made '{FIELDS} {request}'; access_log made.log made;");
    let log = match case.log {
        Log::Everything => with_format(r#""$request""#),
        Log::FinalPaths => with_format(r#"$request_method $host "$uri""#),
        Log::Combined => "access_log made.log combined;".into(),
    };
    format!(
        "{log}\nlog_format truth '$connection $limit_req_status'; access_log truth.log truth;\n\
         error_log log; root root; lingering_close off;\n{}",
        filled_in(&main)
    )
}
