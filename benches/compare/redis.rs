//! A replay against `redis-benchmark`: the same server, script, pipeline depth and single
//! connection.

use std::path::Path;
use std::process::{Command, Stdio};

use crate::inputs::{Inputs, LIMIT};
use crate::process::{median_of_each, once, ratesim};

const CALLS: u64 = 250_000;
const KEYS: u64 = 5000;

struct Server(std::process::Child);

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

pub fn against_redis_benchmark(inputs: &Inputs) {
    let folder = tempfile::tempdir().unwrap();
    let socket = folder.path().join("redis.sock");
    let scenario = inputs.path("redis.toml");
    let mut server = Command::new("redis-server");
    server
        .args(["--port", "0", "--save", "", "--unixsocket"])
        .arg(&socket)
        .current_dir(folder.path());
    let _server = Server(
        server
            .stdout(Stdio::null())
            .spawn()
            .expect("install redis-server"),
    );
    while !socket.exists() {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    // Each key is asked 50 times and has room for all, so both sides run the script's longest path.
    let text = format!(
        "policy.limit = '{LIMIT}'\n[[traffic]]\ntype = 'steady'\nrate = '{CALLS}/5s'\nstart = '1800000000s'\n\
         duration = '5s'\nkeys = {{ type = 'uniform', count = {KEYS} }}\n"
    );
    std::fs::write(&scenario, text).unwrap();
    let client = |program: &str| {
        let mut command = Command::new(program);
        command.arg("-s").arg(&socket);
        command
    };
    crate::header(&[
        "algorithm",
        "replay, calls a second",
        "`redis-benchmark`",
        "share",
    ]);
    for algorithm in [
        "fixed-window",
        "sliding-log",
        "sliding-counter",
        "token-bucket",
        "leaky-bucket",
    ] {
        let script = once(&mut ratesim("script", Path::new(algorithm), "")).stdout;
        let sha = once(client("redis-cli").args(["SCRIPT", "LOAD", &script])).stdout;
        // One process, so that each round starts on an empty server as a replay does.
        let mut theirs = Command::new("sh");
        let rounds = format!(
            "redis-benchmark -s \"$0\" -q -c 1 -P 256 -n {CALLS} -r {KEYS} EVALSHA {} 1 \
             'ratesim:000000000000:{{__rand_int__}}' 100 60000000 100 1 1800000000000000 3600000 60 \
             && redis-cli -s \"$0\" FLUSHALL",
            sha.trim()
        );
        theirs.args(["-c", &rounds]).arg(&socket);
        let mut ours = ratesim(
            "run",
            &scenario,
            &format!("--algorithm {algorithm} --no-files --redis-url"),
        );
        ours.arg(format!("unix://{}", socket.display()));
        let [ours, theirs] =
            median_of_each([ours, theirs]).map(|taken| CALLS as f64 / taken.seconds);
        println!(
            "| {algorithm} | {:.0}k | {:.0}k | {:.0}% |",
            ours / 1e3,
            theirs / 1e3,
            100.0 * ours / theirs
        );
    }
}
