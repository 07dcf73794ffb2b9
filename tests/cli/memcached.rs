//! Runs on a real Memcached. Each fault ends in exit 1 with its cause, never in a wrong figure.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::{Child, Command};

use crate::redis::ALGORITHMS;
use crate::support::server::Server;
use crate::support::{
    Ended, Running, Sandbox, column, free_port, installed, mismatches, names_in, signal, traffic,
    wait_until,
};

/// A server that stands for the user's own.
struct Memcached {
    process: Running,
    port: u16,
}

impl Memcached {
    fn start(flags: &str) -> Self {
        let port = free_port();
        let process = Command::new(installed(&["memcached"]))
            .args(format!("-u root -l 127.0.0.1 -p {port} {flags}").split_whitespace())
            .spawn();
        let process = Running(process.unwrap());
        wait_until("Memcached starts", || {
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        Self { process, port }
    }

    fn flag(&self) -> String {
        format!("--memcached-url memcached://127.0.0.1:{}", self.port)
    }

    /// Returns the reply, up to the line that ends it.
    fn ask(&self, command: &str) -> String {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        write!(stream, "{command}\r\n").unwrap();
        let lines = BufReader::new(stream).lines().map(Result::unwrap);
        let body = lines.take_while(|line| !["END", "OK", "STORED"].contains(&line.as_str()));
        body.collect::<Vec<_>>().join("\n")
    }

    fn stat(&self, name: &str) -> u64 {
        let heading = format!("STAT {name} ");
        let stats = self.ask("stats");
        let value = stats.lines().find_map(|line| line.strip_prefix(&heading));
        value.unwrap().parse().unwrap()
    }

    /// Returns once a replay of some seconds has written to the server.
    fn replaying(&self, sandbox: &Sandbox, algorithm: &str) -> Child {
        sandbox.write("s.toml", traffic("5/1d", 400_000, 100));
        let flags = format!("--algorithm {algorithm} --json --out out {}", self.flag());
        let child = sandbox.command(&format!("run s.toml {flags}")).spawn();
        wait_until("the replay begins", || self.stat("curr_items") > 50);
        child.unwrap()
    }
}

#[test]
fn a_private_server_agrees_with_memory_and_leaves_nothing_behind() {
    let sandbox = Sandbox::new();
    let flags = format!("--algorithm {ALGORITHMS} --backend memcached --no-files");
    let summary = sandbox.json(&format!("run weighted-costs {flags}"));
    assert_eq!(mismatches(&summary["results"]), [0; 8]);
    assert!(names_in(&sandbox.temporary).is_empty());
}

#[test]
fn any_key_is_its_own_item_and_no_foreign_item_is_touched() {
    let server = Memcached::start("");
    server.ask("set a 0 0 4\r\nours");
    let long = "k".repeat(300);
    let keys = [
        "a",
        "a b",
        "a%20b",
        "\"x\r\nflush_all\"",
        "#4",
        &format!("{long}1"),
        &format!("{long}2"),
    ];
    let rows: String = keys.map(|key| format!("1,{key}\n1,{key}\n")).concat();
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", format!("time,key\n{rows}"));
    let summary = sandbox.json(&format!(
        "run t.csv --limit 1/1m --no-files {}",
        server.flag()
    ));
    assert_eq!(mismatches(&summary["results"]), [0; 5]);
    assert_eq!(column(&summary["results"], "accepted"), [7; 10]);
    assert_eq!(server.stat("curr_items"), 1);
    assert_eq!(server.ask("get a"), "VALUE a 0 4\nours");
}

#[test]
fn a_fixed_window_counts_with_incr_only_while_every_cost_is_one() {
    let server = Memcached::start("");
    let sandbox = Sandbox::new();
    let run = |rows: &str| {
        sandbox.write("t.csv", format!("time,key,cost\n{rows}"));
        let flags = format!(
            "--limit 3/1m --algorithm fixed-window --no-files {}",
            server.flag()
        );
        column(
            &sandbox.json(&format!("run t.csv {flags}"))["results"],
            "accepted",
        )
    };
    assert_eq!(run(&"1,a,1\n".repeat(5)), [3, 3]);
    assert_eq!((server.stat("incr_hits"), server.stat("cmd_get")), (4, 0));
    assert_eq!(run("1,a,2\n1,a,2\n1,a,1\n"), [2, 2]);
    assert_eq!((server.stat("incr_hits"), server.stat("cas_hits")), (4, 1));
}

#[test]
fn memory_is_what_the_server_counts_for_the_live_items() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "time,key\n1,ab\n1,cd\n");
    let flags = "--limit 3/1m --algorithm fixed-window --backend memcached --no-files";
    let results = &sandbox.json(&format!("run t.csv {flags}"))["results"];
    // Each item has a header of 59 bytes, a name such as `ratesim:0123456789ab:0:ab`, and a digit.
    assert_eq!(results[1]["memory_bytes"], 2 * (59 + 25 + 1));
}

#[test]
fn several_rules_agree_with_memory_and_are_said_not_to_be_atomic() {
    let ended = Sandbox::new().run("run stacked-limits --backend memcached --no-files");
    assert!(ended.done().stderr.contains("one key at a time"));
}

#[test]
fn an_evicted_or_flushed_item_is_named() {
    let sandbox = Sandbox::new();
    for algorithm in ["fixed-window", "token-bucket"] {
        let server = Memcached::start("");
        let child = server.replaying(&sandbox, algorithm);
        server.ask("flush_all");
        Ended::of(child).failed(1, "evicted, flushed or deleted");
    }
    sandbox.write("s.toml", traffic("5/1d", 200_000, 100_000));
    for (flags, cause) in [("-m 2", "evicted"), ("-m 2 -M", "out of memory")] {
        let server = Memcached::start(flags);
        let flags = format!("--algorithm token-bucket --no-files {}", server.flag());
        sandbox.run(&format!("run s.toml {flags}")).failed(1, cause);
        assert_eq!(server.stat("curr_items"), 0);
    }
}

#[test]
fn a_log_that_outgrows_an_item_is_refused_before_anything_is_written() {
    let server = Memcached::start("");
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", traffic("400000/1d", 400_000, 1));
    let flags = format!("--algorithm sliding-log --no-files {}", server.flag());
    sandbox
        .run(&format!("run s.toml {flags}"))
        .failed(1, "outgrows Memcached's largest item");
    assert_eq!(server.stat("total_items"), 0);
}

#[test]
fn a_killed_or_frozen_server_is_named() {
    for (fault, cause) in [
        (libc::SIGKILL, "stopped or killed"),
        (libc::SIGSTOP, "it is frozen"),
    ] {
        let server = Memcached::start("");
        let sandbox = Sandbox::new();
        let child = server.replaying(&sandbox, "token-bucket");
        signal(server.process.0.id(), fault);
        let ended = Ended::of(child).failed(1, cause);
        assert!(ended.stderr.contains("they expire within") && !sandbox.path("out").exists());
    }
}

#[test]
fn ctrl_c_removes_our_items() {
    let server = Memcached::start("");
    let sandbox = Sandbox::new();
    let child = server.replaying(&sandbox, "token-bucket");
    signal(child.id(), libc::SIGINT);
    Ended::of(child).failed(130, "interrupted");
    assert_eq!(server.stat("curr_items"), 0);
}

#[test]
fn a_server_that_cannot_serve_is_told_apart() {
    let run = |flag: &str| Sandbox::new().run(&format!("run boundary --no-files {flag}"));
    let stopped = Memcached::start("").flag();
    run(&stopped).failed(1, "refused the connection");
    run(&Memcached::start("-C").flag()).failed(1, "without -C");
    let redis = Server::start("");
    run(&format!("--memcached-url 127.0.0.1:{}", redis.port)).failed(1, "text protocol");
    let with_login = run("--memcached-url memcached://me:hunter2@127.0.0.1").failed(2, "no login");
    assert!(!with_login.stderr.contains("hunter2"));
}

#[test]
fn live_shows_the_price_of_cas_beside_a_script() {
    let server = Memcached::start("");
    let flags = format!("--algorithm fixed-window,gcra --no-files {}", server.flag());
    let summary = Sandbox::new().json(&format!(
        "live --limit 2000/1s --gateways 16 --requests 3000 {flags}"
    ));
    let race = &summary["race"];
    let [accepted, trips, retries] =
        ["accepted", "round_trips", "cas_retries"].map(|field| column(race, field));
    assert_eq!([0, 1, 3, 4].map(|row| accepted[row]), [2000; 4]);
    assert_eq!(
        (&race[1]["backend"], &race[4]["backend"]),
        (&"memcached".into(), &"redis".into())
    );
    // Every attempt reads, and one that finds room also writes.
    assert!(retries[1] > 0);
    assert_eq!(trips[1], 3000 + 2000 + 2 * retries[1]);
    assert_eq!((retries[0], trips[4], retries[4]), (0, 3000, 0));
    let server_times = column(&summary["cost"], "server_cpu_us");
    assert!(server_times.len() == 4 && !server_times.contains(&0));
    assert_eq!(server.stat("curr_items"), 0);
}
