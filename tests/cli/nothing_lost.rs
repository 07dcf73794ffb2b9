//! A run destroys nothing that is the user's, and leaves nothing of its own behind.

use crate::support::{Ended, Sandbox, names_in, traffic, wait_until};

const TRACE: &str = "time,key\n1,a\n2,a\n";

#[test]
fn an_input_is_never_replaced() {
    let sandbox = Sandbox::new();
    let scenario = "policy.limit = '5/1m'\n[[traffic]]\ntype = 'file'\npath = 'd/summary.csv'\n";
    sandbox
        .shell("mkdir d && ln -s d/summary.csv link.csv")
        .done();
    sandbox
        .write("d/summary.csv", TRACE)
        .write("s.toml", scenario);
    for command in [
        "ratesim run d/summary.csv --limit 5/1m --out d",
        "ratesim run link.csv --limit 5/1m --out d",
        "ratesim run s.toml --out d",
        "ratesim run s.toml --decisions s.toml",
        "ratesim tune - --max-rejected 1% --out d < d/summary.csv",
        "ratesim run - --limit 5/1m --decisions link.csv < d/summary.csv",
        "cat link.csv | ratesim run - --limit 5/1m --decisions d/summary.csv",
        "cat link.csv | ratesim generate - --out d/summary.csv",
    ] {
        sandbox.shell(command).failed(2, "is also an input");
        assert_eq!(sandbox.read("d/summary.csv"), TRACE, "{command}");
        assert_eq!(sandbox.read("s.toml"), scenario, "{command}");
        assert_eq!(names_in(sandbox.path("d")), ["summary.csv"], "{command}");
    }
}

#[test]
fn a_file_that_ratesim_did_not_write_is_never_replaced() {
    for name in ["report.html", "summary.csv", "counts.png"] {
        let sandbox = Sandbox::new();
        let path = format!("d/{name}");
        let run = "run boundary --backend memory --out d";
        sandbox.shell("mkdir d").done();
        sandbox
            .write(&path, "mine")
            .run(run)
            .failed(2, &format!("{path} was not written by ratesim"));
        assert_eq!(names_in(sandbox.path("d")), [name]);

        std::fs::remove_file(sandbox.path(&path)).unwrap();
        sandbox.run(run).done();
        sandbox
            .write(&path, "mine")
            .run(run)
            .failed(2, "has been changed since ratesim wrote it");
        assert_eq!(sandbox.read(&path), "mine");
    }
}

#[test]
fn an_earlier_result_that_is_edited_or_read_is_not_cleared_away() {
    let sandbox = Sandbox::new();
    sandbox.run("run abuser --backend memory --out d").done();
    sandbox.write("d/counts.svg", "mine");
    sandbox
        .run("inspect d/throttled.csv --time first_refusal_us --out d")
        .done();
    assert_eq!(sandbox.read("d/counts.svg"), "mine");
    assert!(sandbox.path("d/throttled.csv").exists() && !sandbox.path("d/counts.png").exists());
}

#[test]
fn a_folder_from_the_first_release_can_be_written_again() {
    let sandbox = Sandbox::new();
    sandbox.shell("mkdir d").done();
    sandbox
        .write("d/.ratesim-files", "old.png\nreport.html\n")
        .write("d/old.png", "")
        .write("d/report.html", "");
    sandbox.run("run boundary --backend memory --out d").done();
    assert!(sandbox.read("d/report.html").contains("<svg") && !sandbox.path("d/old.png").exists());
}

/// The test plays the other run, by holding the folder's lock. Linux lists who waits for a lock.
#[test]
#[cfg(target_os = "linux")]
fn runs_that_share_a_folder_take_turns() {
    use std::io::Read;
    use std::os::fd::AsRawFd;

    let waits_for_its_turn = |run: &mut std::process::Child| {
        let id = format!(" {} ", run.id());
        let is_waiting = || {
            let locks = std::fs::read_to_string("/proc/locks").unwrap();
            locks
                .lines()
                .any(|line| line.contains("->") && line.contains(&id))
        };
        wait_until("the run waits or ends", || {
            is_waiting() || run.try_wait().unwrap().is_some()
        });
        run.try_wait().unwrap().is_none()
    };
    let sandbox = Sandbox::new();
    sandbox.shell("mkdir d").done();
    let folder = std::fs::File::open(sandbox.path("d")).unwrap();
    let (mut printed, pipe) = std::io::pipe().unwrap();
    // SAFETY: this `fcntl` takes no pointer.
    let pipe_size = unsafe { libc::fcntl(pipe.as_raw_fd(), libc::F_SETPIPE_SZ, 1) };

    // A run that looked at the folder now would refuse to replace a file that is not listed.
    folder.lock().unwrap();
    sandbox.write("d/summary.json", "unlisted");
    let arguments = "run boundary --backend memory --json --out d";
    let mut run = sandbox.command(arguments).stdout(pipe).spawn().unwrap();
    assert!(waits_for_its_turn(&mut run), "it checked out of turn");
    std::fs::remove_file(sandbox.path("d/summary.json")).unwrap();
    folder.unlock().unwrap();

    // The run prints between its last check and its writing, and the small pipe holds it there.
    printed.read_exact(&mut [0]).unwrap();
    folder.lock().unwrap();
    let rest = std::thread::spawn(move || std::io::read_to_string(printed).unwrap());
    assert!(waits_for_its_turn(&mut run), "it wrote out of turn");
    assert!(!sandbox.path("d/summary.json").exists());
    folder.unlock().unwrap();

    Ended::of(run).done();
    assert!(rest.join().unwrap().len() > pipe_size as usize);
    assert!(sandbox.read("d/report.html").contains("<svg"));
}

#[test]
fn a_named_file_may_lie_in_the_folder_that_the_run_makes() {
    let sandbox = Sandbox::new();
    sandbox
        .run("run boundary --backend memory --out new --decisions new/d.csv")
        .done();
    assert_eq!(sandbox.rows("new/d.csv").len(), 1000);
    sandbox
        .run("run boundary --out new --decisions absent/d.csv")
        .failed(2, "cannot write absent/d.csv");
}

/// Kills the run once a folder in `parent` is in use, and returns whether that folder was left.
fn killed_while_using_a_folder(
    sandbox: &Sandbox,
    arguments: &str,
    parent: &std::path::Path,
) -> bool {
    let is_in_use = || {
        names_in(parent)
            .iter()
            .any(|name| parent.join(name).join(".in-use").exists())
    };
    let mut child = sandbox.command(arguments).spawn().unwrap();
    wait_until("a folder is in use", || {
        is_in_use() || child.try_wait().unwrap().is_some()
    });
    let _ = child.kill();
    Ended::of(child);
    is_in_use()
}

#[test]
fn what_a_killed_run_left_is_removed_by_the_next() {
    let sandbox = Sandbox::new();
    sandbox
        .write("s.toml", traffic("5/1d", 200_000, 100))
        .shell("mkdir -p out/.ratesim-staging-mine")
        .done();
    let on_redis = "run s.toml --backend redis --no-files";
    let writing = "run s.toml --backend memory --out out";
    wait_until("a kill lands", || {
        killed_while_using_a_folder(&sandbox, writing, &sandbox.path("out"))
    });
    assert!(killed_while_using_a_folder(
        &sandbox,
        on_redis,
        sandbox.temporary.path()
    ));

    sandbox.run("run boundary --backend redis --out out").done();
    let mut hidden = names_in(sandbox.path("out"));
    hidden.retain(|name| name.starts_with('.'));
    assert_eq!(hidden, [".ratesim-files", ".ratesim-staging-mine"]);
    assert!(names_in(&sandbox.temporary).is_empty());
}

#[test]
fn a_hang_up_ends_a_run_unless_it_is_under_nohup() {
    for (launcher, code) in [("nohup", 0), ("env --default-signal=HUP", 130)] {
        let sandbox = Sandbox::new();
        // The pipe holds little, so the run has begun by the time that all of the first part is
        // written.
        sandbox.write("first", format!("time,key\n{}", "1,a\n".repeat(100_000)));
        let feed = "{ cat first; kill -HUP $(cat id); sleep 1; echo 2,a; }";
        let run = format!("sh -c 'echo $$ > id; exec {launcher} ratesim generate - --out t.csv'");
        assert_eq!(
            sandbox.shell(&format!("{feed} | {run}")).code,
            Some(code),
            "{launcher}"
        );
    }
}

#[test]
fn a_file_that_a_configuration_includes_is_an_input() {
    let sandbox = Sandbox::new();
    let zones = "limit_req_zone $binary_remote_addr zone=a:1m rate=1r/s;";
    sandbox.write("zones.inc", zones).write(
        "n.conf",
        "http { include *.inc; server { limit_req zone=a; } }",
    );
    sandbox.write(
        "s.toml",
        "policy.file = 'n.conf'\n[[traffic]]\ntype = 'file'\npath = 'files/formats/combined.log'",
    );
    for command in [
        "run files/formats/combined.log --policy n.conf --decisions",
        "run s.toml --limit 1/1s --decisions",
        "attack --policy n.conf --save-trace",
    ] {
        sandbox
            .run(&format!("{command} zones.inc --no-files"))
            .failed(2, "zones.inc");
        assert_eq!(sandbox.read("zones.inc"), zones);
    }
}
