//! Rules that settle, held against real servers.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::support::gateway::{Gateway, send};
use crate::support::server::Server;
use crate::support::{Running, Sandbox, in_project, installed};

/// Whether ratesim accepts each login. They come a second apart, unless `together`.
fn predicted(flags: &str, statuses: &[u16], together: bool) -> Vec<bool> {
    let row = |(index, status)| format!("{}.5,a,{status},0.3\n", if together { 0 } else { index });
    let sandbox = Sandbox::new();
    sandbox.write(
        "t.csv",
        format!(
            "time,key,status,duration\n{}",
            String::from_iter(statuses.iter().enumerate().map(row))
        ),
    );
    sandbox.in_memory(&format!("t.csv {flags} --decisions d.csv"));
    sandbox
        .rows("d.csv")
        .iter()
        .map(|row| row["accepted"] == "true")
        .collect()
}

fn is_accepted(url: &str, status: u16, takes_ms: u32) -> bool {
    let line = format!("GET /?status={status}&takes_ms={takes_ms}");
    send(url, &line, &["Host: a".into()]).0 != 429
}

fn express() -> (Running, String) {
    let mut node = Command::new(installed(&["node"]));
    let mut child = node
        .arg(in_project("tests/files/express/logins.mjs"))
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let output = child.stdout.take().unwrap();
    let running = Running(child);
    let port = BufReader::new(output)
        .lines()
        .next()
        .expect("run npm ci in tests/files/express")
        .unwrap();
    (running, format!("http://127.0.0.1:{port}"))
}

#[test]
#[ignore = "needs Node.js and express-rate-limit: tests/run.sh --all"]
fn express_rate_limit_reserves_one_and_differs_only_in_counting_its_own_refusals() {
    const FLAGS: &str =
        "--limit 3/10m --algorithm anchored-window --reserve 1 --count-if status~^[45]";
    let statuses = [200, 401, 200, 302, 500, 200, 200, 403, 200, 401];
    let (_server, url) = express();
    assert_eq!(
        predicted(FLAGS, &statuses, false),
        statuses.map(|status| is_accepted(&url, status, 0))
    );

    // Of six good logins at once, three find a place.
    let (_server, url) = express();
    let accepted = std::thread::scope(|scope| {
        let logins = [(); 6].map(|()| scope.spawn(|| is_accepted(&url, 200, 2000)));
        logins.map(|login| login.join().unwrap())
    });
    let count = |all: &[bool]| all.iter().filter(|&&is_accepted| is_accepted).count();
    assert_eq!(
        (count(&accepted), count(&predicted(FLAGS, &[200; 6], true))),
        (3, 3)
    );

    // A 429 is a failure to express, so those three refusals have used up the limit for good.
    assert!(!is_accepted(&url, 200, 0));
    let sandbox = Sandbox::new();
    sandbox.write(
        "t.csv",
        format!(
            "time,key,status,duration\n{}5,a,200,0\n",
            "0.5,a,200,2\n".repeat(6)
        ),
    );
    for (counts_refused, rejected) in [(false, 3), (true, 4)] {
        let rule = "[[rule]]\nname = 'a'\nlimit = '3/10m'\nalgorithm = 'anchored-window'\nreserve = 1\ncount_if = 'status~^[45]'";
        sandbox.write(
            "p.toml",
            format!("{rule}\ncount_refused = {counts_refused}"),
        );
        assert_eq!(
            sandbox.in_memory("t.csv --policy p.toml")["results"][0]["rejected"],
            rejected
        );
    }
}

#[test]
#[ignore = "needs HAProxy: tests/run.sh --all"]
fn haproxy_counts_only_the_failures() {
    let statuses = [200, 401, 200, 404, 403, 200, 200, 401, 200, 401, 200];
    for algorithm in ["sliding-counter", "fixed-window", "token-bucket"] {
        for more in ["", "ban = '1h'", "count_refused = true"] {
            if algorithm == "token-bucket" && more.starts_with("count") {
                continue;
            }
            let sandbox = Sandbox::new();
            let rule = format!(
                "[[rule]]\nname = 'a'\nlimit = '3/12d'\nalgorithm = '{algorithm}'\ncount_if = 'status in 401,403'\n{more}"
            );
            let policy = format!(
                "--policy {}",
                sandbox.write("p.toml", rule).path("p.toml").display()
            );
            let gateway = Gateway::start(&sandbox, "haproxy", &policy);
            let accepted = statuses.map(|status| is_accepted(&gateway.url, status, 0));
            assert_eq!(
                predicted(&policy, &statuses, false),
                accepted,
                "{algorithm} {more}"
            );
            assert_eq!(
                accepted.iter().position(|&is_accepted| !is_accepted),
                Some(8)
            );
        }
    }
}

#[test]
fn what_a_gateway_cannot_settle_is_refused_by_name() {
    for (flags, words) in [
        (
            "nginx --count-if status=401",
            "settles after the response (counts if status=401)",
        ),
        (
            "traefik --reserve 0",
            "settles after the response (reserve 0)",
        ),
        (
            "haproxy --reserve 1 --count-if status=401",
            "has a reservation",
        ),
        ("haproxy --count-if outcome=failed", "only on the status"),
    ] {
        Sandbox::new()
            .run(&format!("export --limit 5/1m --for {flags}"))
            .failed(2, words)
            .failed(2, "--for redis");
    }
}

#[test]
#[ignore = "needs Python's redis package: tests/run.sh --all"]
fn the_exported_caller_settles_as_the_replay_does() {
    const PROGRAM: &str = "
import csv, heapq, sys, redis, caller
limiter = caller.Limiter(redis.Redis('127.0.0.1', int(sys.argv[1])), open('limit.lua').read())
in_flight = []
for number, row in enumerate(csv.DictReader(open('t.csv'))):
    now = int(row['time']) * 10**6
    while in_flight and in_flight[0][0] <= now:
        end, _, earlier, reply, response = heapq.heappop(in_flight)
        limiter.settle(earlier['key'], earlier, reply, response, now_us=str(end))
    response = {name: row.pop(name) for name in ['output', 'status']}
    reply = limiter.decide(row['key'], row, now_us=str(now))
    heapq.heappush(in_flight, (now + int(row['duration']) * 10**6, number, row, reply, response))
    print(reply[0], reply[2])
";
    let sandbox = Sandbox::new();
    let row = |at: u64| {
        format!(
            "{at},k{},{},{},{},{}\n",
            at % 2,
            at % 9,
            at * 7 % 13,
            [200, 200, 500][at as usize % 3],
            at % 5
        )
    };
    sandbox.write(
        "t.csv",
        format!(
            "time,key,input,output,status,duration\n{}",
            String::from_iter((0..150).map(row))
        ),
    );
    sandbox.write("use.py", PROGRAM).write(
        "p.toml",
        "[[rule]]\nname = 'tokens'\nlimit = '90/20s'\nalgorithm = 'sliding-log'\ncost = 'input + 3*output - 2'\n\
         reserve = 'input+15'\ncount_if = 'status=200'\nban = '3s'\n[[rule]]\nname = 'requests'\nlimit = '9/20s'\nalgorithm = 'gcra'",
    );
    let script = sandbox
        .run("export t.csv --for redis --policy p.toml --caller caller.py --no-files")
        .done()
        .stdout;
    let server = Server::start("");
    let python = in_project("target/python/bin/python");
    let answers = sandbox
        .write("limit.lua", script)
        .shell(&format!("{} use.py {}", python.display(), server.port))
        .done()
        .stdout;
    sandbox.in_memory("t.csv --policy p.toml --decisions d.csv");
    let rows = sandbox.rows("d.csv");
    let expected = rows.iter().map(|row| {
        format!(
            "{} {}",
            u8::from(row["accepted"] == "true"),
            row["remaining"]
        )
    });
    assert!(
        answers.lines().eq(expected) && answers.contains("\n0 "),
        "{answers}"
    );
    for key in server.keys() {
        assert!(
            server.ask::<i64>(&format!("PTTL {key}")) != -1,
            "{key} never expires"
        );
    }
}
