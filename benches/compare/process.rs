//! Times whole processes.

use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

const ROUNDS: usize = 5;

pub struct Taken {
    pub seconds: f64,
    pub peak_bytes: u64,
    pub stdout: String,
}

impl std::fmt::Display for Taken {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:.2} s", self.seconds)
    }
}

fn command(program: &Path, verb: &str, input: &Path, flags: &str) -> Command {
    let mut command = Command::new(program);
    command.arg(verb).arg(input).args(flags.split_whitespace());
    command
}

pub fn ratesim(verb: &str, input: &Path, flags: &str) -> Command {
    command(Path::new(env!("CARGO_BIN_EXE_ratesim")), verb, input, flags)
}

pub fn this_program(verb: &str, input: &Path, flags: &str) -> Command {
    command(&std::env::current_exe().unwrap(), verb, input, flags)
}

#[expect(
    clippy::zombie_processes,
    reason = "wait4 reaps the child, and also gives its peak memory"
)]
pub fn once(command: &mut Command) -> Taken {
    let started = Instant::now();
    let mut stdout = String::new();
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    child
        .stdout
        .take()
        .unwrap()
        .read_to_string(&mut stdout)
        .unwrap();
    let mut status = 0;
    // SAFETY: all zeros is a valid `rusage`, both pointers are to live locals, and the child is
    // ours.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::wait4(child.id() as libc::pid_t, &mut status, 0, &mut usage);
        usage
    };
    assert_eq!(status, 0, "{command:?} failed");
    let unit = if cfg!(target_os = "macos") { 1 } else { 1024 };
    Taken {
        seconds: started.elapsed().as_secs_f64(),
        peak_bytes: usage.ru_maxrss as u64 * unit,
        stdout,
    }
}

/// The commands take turns, so that a busy moment on the machine does not fall on one alone.
pub fn best_of_each<const N: usize>(mut commands: [Command; N]) -> [Taken; N] {
    let mut best = commands.each_mut().map(once);
    for _ in 1..ROUNDS {
        for (best, again) in best.iter_mut().zip(commands.each_mut().map(once)) {
            if again.seconds < best.seconds {
                *best = again;
            }
        }
    }
    best
}

pub fn best_of(command: Command) -> Taken {
    let [taken] = best_of_each([command]);
    taken
}
