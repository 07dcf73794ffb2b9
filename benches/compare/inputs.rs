//! The benchmark's traces. They are made once, and kept under `target/tmp/bench`: about 11 GB in
//! all.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::net::{Ipv4Addr, Ipv6Addr};
use std::path::{Path, PathBuf};

use crate::process::{once, ratesim};

pub const REQUESTS: u64 = 10_000_000;
pub const LIMIT: &str = "100/60s";

#[derive(Debug, Clone, Copy)]
pub enum Shape {
    Uuid,
    Ipv6,
    /// The same keys, with a path for each request.
    Routed,
    /// The same keys, with the tokens and the duration of each request.
    Tokens,
    Combined,
    JsonLines,
}

pub fn lines_of(file: &Path) -> impl Iterator<Item = String> + use<> {
    BufReader::new(File::open(file).unwrap())
        .lines()
        .map(Result::unwrap)
}

pub struct Inputs(PathBuf);

impl Inputs {
    pub fn new() -> Self {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("bench");
        fs::create_dir_all(&folder).unwrap();
        Self(folder)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub fn made(&self, name: &str, make: impl FnOnce(&Path)) -> PathBuf {
        let path = self.path(name);
        let unfinished = self.path("unfinished");
        if !path.exists() {
            make(&unfinished);
            fs::rename(unfinished, &path).unwrap();
        }
        path
    }

    /// Writes a line at a time, so that the benchmark stays smaller than what it measures.
    pub fn of_lines(&self, name: &str, lines: impl Iterator<Item = String>) -> PathBuf {
        self.made(name, |path| {
            let mut out = BufWriter::new(File::create(path).unwrap());
            for line in lines {
                writeln!(out, "{line}").unwrap();
            }
            out.flush().unwrap();
        })
    }

    /// Poisson arrivals from Zipf keys, with Unix times to the microsecond.
    pub fn generated(&self, per_second: u64, seconds: u64, keys: u64) -> PathBuf {
        self.made(&format!("{per_second}-a-second-for-{seconds}-from-{keys}.csv"), |path| {
            let scenario = self.path("generate.toml");
            let text = format!(
                "policy.limit = '{LIMIT}'\n[[traffic]]\ntype = 'poisson'\nrate = '{per_second}/s'\n\
                 start = '1800000000s'\nduration = '{seconds}s'\n\
                 keys = {{ type = 'zipf', count = {keys}, name = 'user' }}\n"
            );
            fs::write(&scenario, text).unwrap();
            once(ratesim("generate", &scenario, "--max-memory 8GiB --out").arg(path));
        })
    }

    pub fn zipf(&self, keys: u64) -> PathBuf {
        self.generated(2500, REQUESTS / 2500, keys)
    }

    pub fn hundred_million(&self) -> PathBuf {
        self.generated(2500, 10 * REQUESTS / 2500, 100_000)
    }

    /// 100,000 requests a second for a minute, and a scenario that reads them.
    pub fn fleet(&self) -> (PathBuf, PathBuf) {
        let trace = self.generated(100_000, 60, 100_000);
        let scenario = self.path("fleet.toml");
        let text = format!(
            "policy.limit = '{LIMIT}'\nfleet = {{ gateways = 50, store = 'shared', latency = '1ms' }}\n\
             [[traffic]]\ntype = 'file'\npath = {:?}\n",
            trace.file_name().unwrap()
        );
        fs::write(&scenario, text).unwrap();
        (trace, scenario)
    }

    /// A limit on each client's tokens, with one more setting.
    pub fn token_policy(&self, name: &str, setting: &str) -> PathBuf {
        let path = self.path(&format!("{name}.toml"));
        let rule = "name = 'tokens'\nlimit = '100k/1m'\ncost = 'input+output'";
        fs::write(&path, format!("[[rule]]\n{rule}\n{setting}\n")).unwrap();
        path
    }

    /// A limit for each client, a stricter one on a route, and a ceiling, all pinned.
    pub fn mixed_policy(&self) -> PathBuf {
        let path = self.path("mixed.toml");
        let rules = [
            format!("name = 'client'\nlimit = '{LIMIT}'\nalgorithm = 'token-bucket'"),
            "name = 'login'\nwhere = 'path=/login'\nlimit = '5/1m'\nalgorithm = 'sliding-log'"
                .into(),
            "name = 'all'\nscope = 'global'\nlimit = '1400/1s'\nalgorithm = 'sliding-counter'"
                .into(),
        ];
        fs::write(
            &path,
            rules.map(|rule| format!("[[rule]]\n{rule}\n")).concat(),
        )
        .unwrap();
        path
    }

    /// The trace of 100,000 keys with other names for them or with paths, or its first fifth as a log.
    pub fn reshaped(&self, shape: Shape) -> PathBuf {
        self.reshaping(&self.zipf(100_000), shape, &format!("{shape:?}"))
    }

    pub fn hundred_million_routed(&self) -> PathBuf {
        self.reshaping(&self.hundred_million(), Shape::Routed, "Routed-100M")
    }

    /// One client, whose requests take so long that about this many are in flight at the end.
    pub fn in_flight(&self, requests: u64) -> PathBuf {
        let row = |row: u64| format!("0.{row:06},a,{}.5", 10 + row * 7919 % 100_003);
        let header = ["time,key,duration".to_owned()].into_iter();
        self.of_lines(
            &format!("{requests}-in-flight.csv"),
            header.chain((0..requests).map(row)),
        )
    }

    fn reshaping(&self, source: &Path, shape: Shape, name: &str) -> PathBuf {
        let (header, rows) = match shape {
            Shape::Routed => (Some("time,key,path"), usize::MAX),
            Shape::Tokens => (Some("time,key,input,output,duration"), usize::MAX),
            Shape::Uuid | Shape::Ipv6 => (Some("time,key"), usize::MAX),
            Shape::Combined | Shape::JsonLines => (None, REQUESTS as usize / 5),
        };
        let lines = lines_of(source).skip(1).take(rows).map(|row| {
            let (time, rank) = row.split_once(",user-").unwrap();
            line(shape, time, rank.parse().unwrap())
        });
        self.of_lines(name, header.map(String::from).into_iter().chain(lines))
    }
}

fn line(shape: Shape, time: &str, rank: u32) -> String {
    const AGENT: &str =
        "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/130.0";
    let bits = u128::from(rank).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835);
    let hex = format!("{bits:032x}");
    let ip = Ipv4Addr::from_bits(rank.wrapping_mul(0x9e37_79b9));
    match shape {
        Shape::Uuid => {
            format!(
                "{time},{}-{}-{}-{}-{}",
                &hex[..8],
                &hex[8..12],
                &hex[12..16],
                &hex[16..20],
                &hex[20..]
            )
        }
        Shape::Ipv6 => format!(
            "{time},{}",
            Ipv6Addr::from_bits(0x2001_0db8 << 96 | bits >> 32)
        ),
        // The time's last digit is as good as random, so a tenth of the requests are logins.
        Shape::Routed if time.ends_with('0') => format!("{time},user-{rank},/login"),
        Shape::Routed => format!("{time},user-{rank},/api/items"),
        Shape::Tokens => {
            let digits: u32 = time[time.len() - 5..].parse().unwrap();
            let (input, output) = (100 + digits / 100, 10 + 4 * (digits % 100));
            format!(
                "{time},user-{rank},{input},{output},{:.3}",
                0.4 + 0.025 * f64::from(output)
            )
        }
        Shape::Combined => {
            let date = jiff::Timestamp::from_second(time[..10].parse().unwrap()).unwrap();
            let date = date.strftime("%d/%b/%Y:%H:%M:%S +0000");
            format!(
                r#"{ip} - - [{date}] "GET /api/items/{rank} HTTP/1.1" 200 1532 "https://example.com/" "{AGENT}""#
            )
        }
        Shape::JsonLines => format!(
            r#"{{"level":"info","ts":{time},"request":{{"client_ip":"{ip}","method":"GET","uri":"/api/items/{rank}","headers":{{"User-Agent":["{AGENT}"]}}}},"duration":0.0021,"size":1532,"status":200}}"#
        ),
    }
}
