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
