//! Times whole processes.

use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

const ROUNDS: usize = 7;

pub struct Taken {
    pub seconds: f64,
    /// The time of each round, of which `seconds` is the median.
    pub rounds: Vec<f64>,
    peak_bytes: u64,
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
    let seconds = started.elapsed().as_secs_f64();
    Taken {
        seconds,
        rounds: vec![seconds],
        peak_bytes: usage.ru_maxrss as u64 * unit,
        stdout,
    }
}

/// The lowest, the median and the highest.
pub fn spread(values: impl Iterator<Item = f64>) -> [f64; 3] {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    [0, values.len() / 2, values.len() - 1].map(|rank| values[rank])
}

impl Taken {
    /// Linux starts a child's peak at its parent's, so a figure counts only if it is above that of
    /// a child that does nothing.
    pub fn peak_bytes(&self) -> u64 {
        let inherited = once(&mut Command::new("true")).peak_bytes;
        assert!(
            self.peak_bytes > inherited,
            "the benchmark's own {inherited} bytes hide the peak of the program"
        );
        self.peak_bytes
    }

    /// How many times as long `other` took in the same round: the median, and then the range.
    pub fn lead_over(&self, other: &Self) -> String {
        let ratios = other
            .rounds
            .iter()
            .zip(&self.rounds)
            .map(|(theirs, ours)| theirs / ours);
        let [lowest, median, highest] = spread(ratios);
        format!("{median:.1}× ({lowest:.1} to {highest:.1})")
    }
}

/// The commands take turns, so that a busy moment on the machine does not fall on one alone.
pub fn median_of_each<const N: usize>(mut commands: [Command; N]) -> [Taken; N] {
    let mut all = commands.each_mut().map(once);
    for _ in 1..ROUNDS {
        for (taken, again) in all.iter_mut().zip(commands.each_mut().map(once)) {
            taken.rounds.push(again.seconds);
        }
    }
    for taken in &mut all {
        [_, taken.seconds, _] = spread(taken.rounds.iter().copied());
    }
    all
}

pub fn median_of(command: Command) -> Taken {
    let [taken] = median_of_each([command]);
    taken
}
