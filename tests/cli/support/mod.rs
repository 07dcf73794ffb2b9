//! An empty folder to run the program in, and what came of a run.

pub mod browser;
pub mod gateway;
pub mod nginx;
pub mod play;
pub mod server;

use std::collections::HashMap;
use std::fs;
use std::net::TcpListener;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_ratesim");

pub fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The names in a folder, sorted.
pub fn names_in(folder: impl AsRef<Path>) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names: Vec<_> = entries
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

/// The deadline is only there so that a test that has failed also ends.
pub fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_so() {
        assert!(
            started.elapsed() < Duration::from_secs(120),
            "gave up waiting until {what}"
        );
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// The seeds that the environment's variable gives, as in `100..500`, or else the usual ones.
pub fn seeds(variable: &str, usual: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var(variable) else {
        return usual;
    };
    let (first, end) = text.split_once("..").expect("seeds are written as 0..48");
    first.parse().unwrap()..end.parse().unwrap()
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port()
}

/// Returns whether there is such a process.
pub fn signal(process: u32, signal: i32) -> bool {
    // SAFETY: `kill` takes no pointer.
    unsafe { libc::kill(process as libc::pid_t, signal) == 0 }
}

/// The first of `names` that is installed.
pub fn installed(names: &[&str]) -> PathBuf {
    let conda = in_project("target/conda/bin");
    let path = format!(
        "{}:/usr/sbin:{}",
        std::env::var("PATH").unwrap(),
        conda.display()
    );
    let mut places = names
        .iter()
        .flat_map(|name| std::env::split_paths(&path).map(move |folder| folder.join(name)));
    places
        .find(|place| place.is_file())
        .unwrap_or_else(|| panic!("{} is missing: run tests/run.sh --all", names[0]))
}

/// A process that ends with the test.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub struct Sandbox {
    folder: tempfile::TempDir,
    /// The program's TMPDIR.
    pub temporary: tempfile::TempDir,
}

impl Sandbox {
    /// `files` in it is the project's `tests/files`.
    pub fn new() -> Self {
        let sandbox = Self {
            folder: tempfile::tempdir().unwrap(),
            temporary: tempfile::tempdir().unwrap(),
        };
        sandbox.link("files", "tests/files");
        sandbox
    }

    pub fn link(&self, name: &str, project_path: &str) {
        std::os::unix::fs::symlink(in_project(project_path), self.path(name)).unwrap();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> &Self {
        fs::write(self.path(name), bytes).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn rows(&self, name: &str) -> Vec<HashMap<String, String>> {
        csv::Reader::from_path(self.path(name))
            .unwrap()
            .deserialize()
            .map(Result::unwrap)
            .collect()
    }

    fn prepared(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.folder.path())
            .env("TMPDIR", self.temporary.path());
        command
            .env_remove("RATESIM_REDIS_URL")
            .env_remove("RATESIM_MEMCACHED_URL")
            .env_remove("CLICOLOR_FORCE");
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.prepared(PROGRAM);
        command.args(shlex::split(arguments).unwrap());
        command
    }

    pub fn run(&self, arguments: &str) -> Ended {
        Ended::of(self.command(arguments).spawn().unwrap())
    }

    /// A line for the shell, with `ratesim` on the PATH.
    pub fn shell(&self, line: &str) -> Ended {
        let path = format!(
            "{}:{}",
            Path::new(PROGRAM).parent().unwrap().display(),
            std::env::var("PATH").unwrap()
        );
        Ended::of(
            self.prepared("sh")
                .args(["-c", line])
                .env("PATH", path)
                .spawn()
                .unwrap(),
        )
    }

    pub fn json(&self, arguments: &str) -> Value {
        self.run(&format!("{arguments} --json")).json()
    }

    /// The report of `ratesim verify`, whose exit status must say the same.
    #[track_caller]
    pub fn verdict(&self, arguments: &str) -> Value {
        let ended = self.run(&format!("verify {arguments} --json"));
        let report: Value = serde_json::from_str(&ended.stdout).expect(&ended.stderr);
        let code = match report["judgement"].as_str() {
            Some("open") => 1,
            _ if report["matches"] == true => 0,
            _ => 3,
        };
        assert_eq!(ended.code, Some(code));
        report
    }

    /// `ratesim run`, on memory alone and with no files.
    pub fn in_memory(&self, arguments: &str) -> Value {
        self.json(&format!("run {arguments} --backend memory --no-files"))
    }
}

#[derive(Debug)]
pub struct Ended {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ended {
    pub fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    #[track_caller]
    pub fn done(self) -> Self {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.done().stdout).unwrap()
    }

    /// It ended with `code`, printed no results, and said `words`.
    #[track_caller]
    pub fn failed(self, code: i32, words: &str) -> Self {
        assert!(
            self.code == Some(code) && self.stdout.is_empty() && self.stderr.contains(words),
            "{words}: {self:?}"
        );
        self
    }
}

/// One figure of each object in a list.
pub fn column(objects: &Value, field: &str) -> Vec<u64> {
    let objects = objects.as_array().unwrap();
    let figure = |object: &Value| {
        object[field]
            .as_u64()
            .unwrap_or_else(|| panic!("no figure {field} in {object}"))
    };
    objects.iter().map(figure).collect()
}

/// How many answers differed from memory's, for each result that a real store gave.
pub fn mismatches(results: &Value) -> Vec<u64> {
    let all = results.as_array().unwrap().iter();
    let on_stores = all.filter(|result| result["backend"] != "memory");
    column(&on_stores.cloned().collect(), "mismatches")
}

/// A scenario of Poisson traffic at 1,000 requests a second.
pub fn traffic(limit: &str, requests: u64, keys: u64) -> String {
    format!(
        "policy.limit = '{limit}'\n[[traffic]]\ntype = 'poisson'\nrate = '1000/s'\nduration = \
         '{requests}ms'\nkeys = {{ type = 'zipf', count = {keys} }}\n"
    )
}
