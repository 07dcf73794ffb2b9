//! Faults in the middle of a replay. Each ends in the right result or in exit 1 with its cause.

use std::os::unix::fs::PermissionsExt;
use std::process::Child;

use crate::support::mismatches;
use crate::support::server::{Server, server_program};
use crate::support::{Ended, Sandbox, names_in, signal, traffic, wait_until};

/// Seconds of work, so that a fault lands part-way. No key's window ends.
const LONG: u64 = 400_000;

fn command(sandbox: &Sandbox, keys: u64, flags: &str) -> std::process::Command {
    sandbox.write("s.toml", traffic("5/1d", LONG, keys));
    sandbox.command(&format!(
        "run s.toml --algorithm fixed-window --json --out out {flags}"
    ))
}

/// Returns once the replay has written to one of `nodes`.
fn replaying(sandbox: &Sandbox, nodes: &[Server], keys: u64) -> Child {
    let child = command(sandbox, keys, &format!("--redis-url {}", nodes[0].url("")))
        .spawn()
        .unwrap();
    wait_until("the replay begins", || {
        nodes.iter().any(|node| node.ask::<u64>("DBSIZE") > 0)
    });
    child
}

#[test]
fn a_refused_connection() {
    let stopped = Server::start("").url("");
    Sandbox::new()
        .run(&format!("run boundary --redis-url {stopped}"))
        .failed(1, "refused the connection");
}

#[test]
fn a_wrong_or_missing_password() {
    let server = Server::start("requirepass right");
    let sandbox = Sandbox::new();
    let run = |login| sandbox.run(&format!("run boundary --redis-url {}", server.url(login)));
    assert!(
        !run(":hunter2@")
            .failed(1, "did not accept the user name or password")
            .stderr
            .contains("hunter2")
    );
    run("").failed(1, "needs a password");
    run(":right@").done();
}

#[test]
fn a_killed_server() {
    let nodes = [Server::start("")];
    let sandbox = Sandbox::new();
    let child = replaying(&sandbox, &nodes, 100);
    drop(nodes);
    Ended::of(child).failed(1, "stopped or killed");
    assert!(!sandbox.path("out").exists());
}

#[test]
fn a_frozen_server_keeps_only_keys_that_expire() {
    let nodes = [Server::start("")];
    let sandbox = Sandbox::new();
    let child = replaying(&sandbox, &nodes, 100);
    signal(nodes[0].process.0.id(), libc::SIGSTOP);
    let ended = Ended::of(child).failed(1, "it is frozen");
    signal(nodes[0].process.0.id(), libc::SIGCONT);
    assert!(ended.stderr.contains("they expire within"));
    assert!(
        nodes[0]
            .keys()
            .iter()
            .all(|key| nodes[0].ask::<i64>(&format!("TTL {key}")) != -1)
    );
}

#[test]
fn a_run_that_is_suspended_and_resumed_goes_on() {
    let nodes = [Server::start("")];
    let sandbox = Sandbox::new();
    let child = replaying(&sandbox, &nodes, 100);
    // With the server paused, the run is sure to be waiting for a reply when it is stopped.
    nodes[0].ask::<()>("CLIENT PAUSE 1000 ALL");
    for sent in [libc::SIGSTOP, libc::SIGCONT] {
        std::thread::sleep(std::time::Duration::from_millis(200));
        signal(child.id(), sent);
    }
    assert_eq!(mismatches(&Ended::of(child).json()["results"]), [0]);
}

#[test]
fn a_script_flush_runs_no_call_twice() {
    let nodes = [Server::start("")];
    let sandbox = Sandbox::new();
    let child = replaying(&sandbox, &nodes, 100);
    nodes[0].ask::<()>("SCRIPT FLUSH");
    let summary = Ended::of(child).json();
    assert_eq!(mismatches(&summary["results"]), [0]);
    let stats: String = nodes[0].ask("INFO commandstats");
    let line = stats
        .lines()
        .find_map(|line| line.strip_prefix("cmdstat_evalsha:"))
        .unwrap();
    let stat = |name| {
        line.split(',')
            .find_map(|pair| pair.strip_prefix(name))
            .unwrap()
            .parse::<u64>()
            .unwrap()
    };
    assert!(
        stat("failed_calls=") > 0,
        "the flush came too late to test anything"
    );
    assert_eq!(
        summary["trace"]["requests"],
        stat("calls=") - stat("failed_calls=")
    );
}

#[test]
fn a_server_that_runs_out_of_memory_or_evicts() {
    for (policy, cause) in [
        ("noeviction", "out of memory"),
        ("allkeys-random", "evicted"),
    ] {
        let server = Server::start(&format!("maxmemory 4mb\nmaxmemory-policy {policy}"));
        let sandbox = Sandbox::new();
        let flags = format!("--redis-url {}", server.url(""));
        Ended::of(command(&sandbox, 100_000, &flags).spawn().unwrap()).failed(1, cause);
        assert!(server.keys().is_empty());
    }
}

#[test]
fn a_slot_that_moves() {
    let nodes = Server::cluster_of_two();
    let sandbox = Sandbox::new();
    let child = replaying(&sandbox, &nodes, 1);
    let [from, to] = if nodes[0].keys().is_empty() {
        [&nodes[1], &nodes[0]]
    } else {
        [&nodes[0], &nodes[1]]
    };
    let key = from.keys().remove(0);
    let [from_id, to_id] = [from, to].map(|node| node.ask::<String>("CLUSTER MYID"));
    let slot: u64 = from.ask(&format!("CLUSTER KEYSLOT {key}"));
    to.ask::<()>(&format!("CLUSTER SETSLOT {slot} IMPORTING {from_id}"));
    from.ask::<()>(&format!("CLUSTER SETSLOT {slot} MIGRATING {to_id}"));
    from.ask::<()>(&format!("MIGRATE 127.0.0.1 {} {key} 0 5000", to.port));
    [to, from]
        .iter()
        .for_each(|node| node.ask::<()>(&format!("CLUSTER SETSLOT {slot} NODE {to_id}")));
    Ended::of(child).failed(1, "moved a slot");
    assert!(nodes.iter().all(|node| node.keys().is_empty()));
}

#[test]
fn ctrl_c_removes_our_keys_from_the_users_server() {
    let nodes = [Server::start("")];
    let sandbox = Sandbox::new();
    let child = replaying(&sandbox, &nodes, 1000);
    signal(child.id(), libc::SIGINT);
    Ended::of(child).failed(130, "interrupted");
    assert!(nodes[0].keys().is_empty() && !sandbox.path("out").exists());
}

#[test]
fn a_private_server_and_its_folder_go_on_every_way_out() {
    for (to_server, fault, code) in [
        (false, libc::SIGINT, 130),
        (false, libc::SIGQUIT, 130),
        (false, libc::SIGUSR2, 130),
        (true, libc::SIGKILL, 1),
        (true, libc::SIGSTOP, 1),
    ] {
        // The real server, started through a script that notes its process id.
        let sandbox = Sandbox::new();
        let script = format!(
            "#!/bin/sh\necho $$ > {:?}\nexec {:?} \"$@\"\n",
            sandbox.path("id"),
            server_program()
        );
        // Through `cp`, since a file that this process has open for writing cannot be run by
        // another.
        sandbox
            .write("script", script)
            .shell("cp script redis-server")
            .done();
        std::fs::set_permissions(
            sandbox.path("redis-server"),
            PermissionsExt::from_mode(0o755),
        )
        .unwrap();
        let child = command(&sandbox, 100, "--backend redis")
            .env("PATH", sandbox.path(""))
            .spawn()
            .unwrap();
        let log = |folder: &String| {
            std::fs::read_to_string(sandbox.temporary.path().join(folder).join("log"))
        };
        let is_up = || {
            names_in(&sandbox.temporary)
                .iter()
                .flat_map(log)
                .any(|log| log.contains("Ready to accept"))
        };
        wait_until("the server starts", is_up);
        let server: u32 = sandbox.read("id").trim().parse().unwrap();
        signal(if to_server { server } else { child.id() }, fault);
        Ended::of(child).failed(code, "error: ");
        assert!(
            !signal(server, 0) && names_in(&sandbox.temporary).is_empty(),
            "signal {fault}"
        );
    }
}
