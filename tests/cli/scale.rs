//! A trace that is over the memory budget.

use crate::support::{Ended, Sandbox, names_in, traffic};

fn with_large_trace() -> Sandbox {
    let sandbox = Sandbox::new();
    let source = "keys = { type = 'uniform', count = 300, name = 'busy' }\ncost = { type = 'uniform', min = 0, max = 4 }";
    let second =
        format!("[[traffic]]\ntype = 'steady'\nrate = '500/s'\nduration = '100s'\n{source}\n");
    sandbox
        .write("s.toml", traffic("10/10s", 100_000, 20_000) + &second)
        .run("generate s.toml --out t.csv")
        .done();
    sandbox
}

#[test]
fn a_tiny_budget_changes_no_byte() {
    let sandbox = with_large_trace();
    for command in [
        "run s.toml --backend memory --out out",
        "run t.csv --limit 10/10s --backend memory --out out",
        "run t.csv --limit 1/100s --limit 2/100s --backend memory --out out",
        "tune t.csv --max-rejected 5% --out out",
        "tune t.csv --max-rejected 5% --exclude busy-1 --exclude busy-2 --out out",
        "sweep s.toml --vary limit=5,50 --out out",
        "inspect t.csv --out out",
    ] {
        let output = |budget| {
            let printed = sandbox.json(&format!("{command} --max-memory {budget}"));
            let names = names_in(sandbox.path("out"))
                .into_iter()
                .filter(|name| name.ends_with(".csv") || name.ends_with(".svg"));
            (
                printed,
                names
                    .map(|name| sandbox.read(&format!("out/{name}")))
                    .collect::<Vec<_>>(),
            )
        };
        assert!(output("1MB") == output("2GiB"), "{command}");
        assert!(names_in(&sandbox.temporary).is_empty());
    }
}

/// Whole seconds, a little out of order, with many requests in each.
fn with_a_busy_site() -> Sandbox {
    let mut rows = String::from("time,ip,user,path,size\n");
    let mut random = 1u64;
    for row in 0..40_000 {
        random = random
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        let [late, client, path, size] = [8, 24, 40, 56].map(|shift| (random >> shift) % 251);
        let client = client * client / 200 + row / 400;
        let (time, path) = (
            100 + row / 50 - late % 3,
            ["/", "/a", "/login"][path as usize % 3],
        );
        let user = if client % 4 == 0 {
            "-".into()
        } else {
            format!("u{}", client / 3)
        };
        rows += &format!(
            "{time},10.0.{}.{},{user},{path},{}\n",
            client / 50,
            client % 50,
            size % 5
        );
    }
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", rows).write(
        "mixed.toml",
        "rule = [
          { name = 'client', limit = '4/10s', ban = '25s' },
          { name = 'login', where = 'path=/login', prefix = '24', limit = '20/7s', cost = 'size' },
          { name = 'user', key = 'user', limit = '9/20s' },
          { name = 'all', scope = 'global', limit = '90/4s' },
        ]",
    );
    sandbox.write(
        "paths.toml",
        "rule = [{ name = 'path', key = 'path', limit = '40/3s' }]",
    );
    sandbox
}

#[test]
fn rules_with_different_keys_give_the_same_figures_from_disk() {
    let sandbox = with_a_busy_site();
    for flags in [
        "--policy mixed.toml --assume times=exact --algorithm fixed-window,sliding-log,sliding-counter,leaky-bucket,gcra,anchored-window,sub-window",
        "--policy paths.toml --cost size --algorithm token-bucket,leaky-bucket --spread",
        "--policy paths.toml --policy mixed.toml --algorithm token-bucket --by path --where size!=2",
        "--limit 100/3s+900/1m --scope global --algorithm fixed-window,leaky-bucket",
    ] {
        assert_the_same_from_disk(&sandbox, &format!("t.csv --key ip {flags}"));
    }
}

/// An access log whose times are the ends of requests, so that many begin at one instant.
fn with_a_timed_log() -> Sandbox {
    let line = |row: u64| {
        let client = row * row % 211 + row / 400 * 7;
        let path = ["/", "/pay", "/a.png", "/find?q=1", "/pay"][(row * 7 % 5) as usize];
        let (start, duration) = (row / 4 * 30, row * 13 % 9 * 100);
        let end = 1_800_000_000_000 + start + duration;
        let address = format!("10.0.{}.{}", client / 200, client % 200);
        let time = format!("{}.{:03}", end / 1000, end % 1000);
        (
            end,
            format!("{address} {time} \"GET {path} HTTP/1.1\" 200 0.{duration:03}\n"),
        )
    };
    let mut lines = Vec::from_iter((0..40_000).map(line));
    lines.sort();
    let sandbox = Sandbox::new();
    sandbox.write(
        "t.log",
        String::from_iter(lines.into_iter().map(|(_, line)| line)),
    );
    sandbox
}

#[test]
fn an_nginx_configuration_gives_the_same_figures_from_disk() {
    let sandbox = with_a_timed_log();
    // The zone `each` has room for fewer keys than the log has, but for all that it counts at once.
    let zones = r#"log_format timed '$remote_addr $msec "$request" $status $request_time';
        limit_req_zone $binary_remote_addr zone=each:64k rate=1r/s;
        limit_req_zone $server_name zone=all:1m rate=40r/s;
        limit_conn_zone $binary_remote_addr zone=own:1m;
        limit_conn_zone $server_name zone=busy:1m;"#;
    for paying in [
        "limit_req zone=all burst=9; limit_req zone=each burst=2 nodelay;",
        "limit_conn own 1;",
        "limit_conn busy 20; limit_req zone=each burst=1;",
    ] {
        let server = format!(
            "server {{ server_name shop; location /pay {{ {paying} proxy_pass http://app; }}
               location / {{ try_files $uri @app; }}
               location @app {{ limit_req zone=each burst=1 nodelay; proxy_pass http://app; }} }}"
        );
        sandbox.write("n.conf", format!("{zones} {server}"));
        assert_the_same_from_disk(&sandbox, "t.log --policy n.conf");
    }
}

#[track_caller]
fn assert_the_same_from_disk(sandbox: &Sandbox, flags: &str) {
    let output = |budget| {
        let run = format!("run {flags} --backend memory --max-memory {budget}");
        let printed = sandbox.json(&format!("{run} --out out"));
        let sheets = names_in(sandbox.path("out"))
            .into_iter()
            .filter(|name| name.ends_with(".csv"));
        let sheets = String::from_iter(sheets.map(|name| sandbox.read(&format!("out/{name}"))));
        format!("{printed:#}\n{sheets}")
    };
    let [from_disk, in_memory] = ["1MB", "2GiB"].map(output);
    let difference = from_disk
        .lines()
        .zip(in_memory.lines())
        .find(|(one, other)| one != other);
    assert!(from_disk == in_memory, "{flags}: {difference:?}");
}

/// Runs the command under too small a budget, and then under the one that its refusal names.
#[track_caller]
fn assert_its_advice_is_enough(sandbox: &Sandbox, command: &str, budget: &str, words: &str) {
    let refusal = sandbox
        .run(&format!("{command} --max-memory {budget}"))
        .failed(2, words)
        .stderr;
    let advice = refusal.split("raise --max-memory to ").nth(1).unwrap();
    let enough = advice.split(',').next().unwrap();
    let again = sandbox.run(&format!("{command} --max-memory {enough}"));
    assert_ne!(again.code, Some(2), "{refusal}{again:?}");
}

#[test]
fn a_trace_that_must_stay_whole_is_refused_with_a_size_that_is_enough() {
    let command =
        "run t.csv --key ip --limit 5/1s --gateways 2 --algorithm gcra --backend memory --no-files";
    assert_its_advice_is_enough(
        &with_a_busy_site(),
        command,
        "1MB",
        "its 40,000 requests need",
    );
}

#[test]
fn a_zone_that_may_forget_keys_is_followed_or_refused() {
    let sandbox = Sandbox::new();
    let config = "limit_req_zone $remote_addr zone=z:32k rate=1r/m; server { location / { limit_req zone=z burst=9; proxy_pass http://app; } }";
    let row = |row: u32| format!("{row}.000001,10.0.{}.{},/\n", row / 250 % 8, row % 250);
    let rows = String::from_iter((0..30_000).map(row));
    sandbox
        .write("n.conf", config)
        .write("t.csv", format!("time,ip,url\n{rows}"));
    let command = "run t.csv --policy n.conf --backend memory --no-files";
    assert_its_advice_is_enough(&sandbox, command, "1MB", "may be too small for the keys");
}

#[test]
#[cfg(target_os = "linux")]
fn the_limiters_own_state_counts_against_the_budget() {
    let sandbox = Sandbox::new();
    let rule = |number| {
        format!("[[rule]]\nname = 'r{number}'\nlimit = '9/1h'\nalgorithm = 'sliding-log'\n")
    };
    sandbox.write("p.toml", String::from_iter((0..100).map(rule)));
    let rows = String::from_iter((0..6000).map(|row| format!("{row}.000001,k{row},200\n")));
    sandbox.write("t.csv", format!("time,key,status\n{rows}"));
    let fleet = "run t.csv --policy p.toml --gateways 50 --store local --backend memory --no-files";
    assert_its_advice_is_enough(&sandbox, fleet, "10MB", "the gateways' accounts may need");
    assert_its_advice_is_enough(
        &sandbox,
        "verify t.csv --policy p.toml --no-files",
        "10MB",
        "may need",
    );
}

#[test]
fn what_cannot_be_split_or_stored_is_refused_with_its_size() {
    let sandbox = with_large_trace();
    let run = "run t.csv --limit 10/10s --max-memory 1MB --no-files";
    sandbox
        .run(&format!("{run} --no-key"))
        .failed(2, "the part that holds \"all\"");
    sandbox
        .run(&format!("{run} --gateways 2"))
        .failed(2, "over the budget of 1.0 MB");
    Ended::of(
        sandbox
            .command(run)
            .env("TMPDIR", "absent")
            .spawn()
            .unwrap(),
    )
    .failed(1, "set TMPDIR");
    // A limit on the size of files fails a write as a full disk does.
    sandbox
        .shell(&format!("trap '' XFSZ; ulimit -f 100; ratesim {run}"))
        .failed(1, "Free some space");
    assert!(names_in(&sandbox.temporary).is_empty());
}

#[test]
fn ctrl_c_leaves_no_temporary_file() {
    let sandbox = with_large_trace();
    let mut command = sandbox.command("run - --limit 10/10s --max-memory 1MB");
    let mut child = command.stdin(std::process::Stdio::piped()).spawn().unwrap();
    // The pipe holds little, so once this is written most of it has been read and split.
    let mut input = child.stdin.take().unwrap();
    std::io::Write::write_all(&mut input, sandbox.read("t.csv").as_bytes()).unwrap();
    crate::support::signal(child.id(), libc::SIGINT);
    assert_eq!(Ended::of(child).code, Some(130));
    assert!(names_in(&sandbox.temporary).is_empty() && !sandbox.path("ratesim-out").exists());
}

#[test]
fn auto_leaves_redis_out_of_a_replay_that_is_too_large_or_too_slow() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "many.toml",
        traffic("10/10s", 50_000, 2000).replace("zipf", "uniform"),
    );
    sandbox.write("one.toml", traffic("100000/1h", 21_600, 1));
    for (arguments, reason) in [
        ("many.toml --max-memory 1MB", "would not fit --max-memory"),
        ("many.toml --max-memory 5MB", "would not fit --max-memory"),
        (
            "one.toml --algorithm sub-window --sub-windows 1000",
            "give --backend redis",
        ),
    ] {
        let summary = sandbox.json(&format!("run {arguments} --no-files"));
        assert!(
            summary["server"].is_null() && summary["warnings"].to_string().contains(reason),
            "{arguments}"
        );
    }
}
