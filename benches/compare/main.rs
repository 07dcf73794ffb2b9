//! ratesim against what a user would write instead. Each figure is a ratio of whole processes in
//! one run.
//!
//! `cargo bench` runs every section; `cargo bench -- speed readers` runs those named.

mod baseline;
mod inputs;
mod peers;
mod play;
mod process;
mod redis;
mod site;

use std::path::Path;

use inputs::{Inputs, LIMIT, REQUESTS, Shape};
use process::{Taken, median_of, median_of_each, ratesim, this_program};

type Section = fn(&Inputs);

const SECTIONS: [(&str, Section); 15] = [
    ("speed", speed),
    ("keys", other_keys),
    ("rules", rules),
    ("settling", settling),
    ("site", site::policies),
    ("peers", peers::on_one_log),
    ("in-flight", in_flight),
    ("readers", readers),
    ("reports", reports),
    ("play", play::updates),
    ("studies", studies),
    ("fleet", fleet),
    ("redis", redis::against_redis_benchmark),
    ("scale", scale),
    ("stream", stream),
];

fn main() {
    let arguments: Vec<String> = std::env::args()
        .skip(1)
        .filter(|word| word != "--bench")
        .collect();
    match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["baseline", trace, limit, seconds] => baseline::governor(trace, limit, seconds),
        ["floor", trace] => baseline::read_only(trace),
        wanted => {
            let names = SECTIONS.map(|(name, _)| name);
            assert!(
                wanted.iter().all(|name| names.contains(name)),
                "the sections are {names:?}"
            );
            let inputs = Inputs::new();
            for (name, section) in SECTIONS
                .iter()
                .filter(|(name, _)| wanted.is_empty() || wanted.contains(name))
            {
                println!("\n## {name}\n");
                section(&inputs);
            }
        }
    }
}

fn header(columns: &[&str]) {
    println!(
        "| {} |\n|{}",
        columns.join(" | "),
        "---|".repeat(columns.len())
    );
}

fn baseline_on(trace: &Path) -> std::process::Command {
    this_program("baseline", trace, "100 60")
}

fn run_on(trace: &Path, flags: &str) -> std::process::Command {
    ratesim(
        "run",
        trace,
        &format!("--limit {LIMIT} --backend memory --json --no-files {flags}"),
    )
}

/// Both must have done the same job for their times to be compared.
fn assert_same_accepts(baseline: &Taken, ours: &Taken) {
    let summary: serde_json::Value = serde_json::from_str(&ours.stdout).unwrap();
    let results = summary["results"].as_array().unwrap();
    let bucket = results
        .iter()
        .find(|result| result["algorithm"] == "token-bucket")
        .unwrap();
    assert_eq!(bucket["accepted"].to_string(), baseline.stdout.trim());
}

fn speed_table(cases: &[(&str, std::path::PathBuf)]) {
    header(&[
        "keys",
        "baseline",
        "ratesim",
        "faster by",
        "on one thread",
        "reading alone",
        "bytes a request",
    ]);
    for (name, trace) in cases {
        let floor = this_program("floor", trace, "");
        let [baseline, ours, alone, floor] = median_of_each([
            baseline_on(trace),
            run_on(trace, ""),
            run_on(trace, "--threads 1"),
            floor,
        ]);
        assert_same_accepts(&baseline, &ours);
        println!(
            "| {name} | {baseline} | {ours} | {} | {alone}, {:.1}× | {floor} | {} |",
            ours.lead_over(&baseline),
            baseline.seconds / alone.seconds,
            ours.peak_bytes() / REQUESTS
        );
    }
}

fn speed(inputs: &Inputs) {
    speed_table(
        &[("1k", 1000), ("100k", 100_000), ("1M", 1_000_000)]
            .map(|(name, keys)| (name, inputs.zipf(keys))),
    );
}

fn other_keys(inputs: &Inputs) {
    speed_table(&[
        ("one", inputs.zipf(1)),
        ("100k UUIDs", inputs.reshaped(Shape::Uuid)),
        ("100k IPv6", inputs.reshaped(Shape::Ipv6)),
    ]);
}

fn rules(inputs: &Inputs) {
    let trace = inputs.reshaped(Shape::Routed);
    let run = |flags: &str| {
        ratesim(
            "run",
            &trace,
            &format!("--backend memory --json --no-files {flags}"),
        )
    };
    let mut mixed = run("--policy");
    mixed.arg(inputs.mixed_policy());
    let [one, stacked, mixed] = median_of_each([
        run_on(&trace, ""),
        run(&format!("--limit 10/1s+{LIMIT}+2000/1h")),
        mixed,
    ]);
    header(&["policy", "takes", "against one limit", "bytes a request"]);
    for (name, taken) in [
        ("one limit, five algorithms", &one),
        ("three stacked limits, five algorithms", &stacked),
        ("a client, a route and a global rule, pinned", &mixed),
    ] {
        println!(
            "| {name} | {taken} | {} | {} |",
            one.lead_over(taken),
            taken.peak_bytes() / REQUESTS
        );
    }
}

fn settling(inputs: &Inputs) {
    let trace = inputs.reshaped(Shape::Tokens);
    let ways = [
        ("on-arrival", ""),
        ("afterwards", "reserve = 0"),
        ("reserving", "reserve = 'input+500'"),
    ];
    let taken = median_of_each(ways.map(|(name, setting)| {
        let mut command = ratesim("run", &trace, "--backend memory --json --no-files --policy");
        command.arg(inputs.token_policy(name, setting));
        command
    }));
    header(&["charging", "takes", "against on arrival", "bytes a request"]);
    for ((name, _), one) in ways.iter().zip(&taken) {
        println!(
            "| {name} | {one} | {} | {} |",
            taken[0].lead_over(one),
            one.peak_bytes() / REQUESTS
        );
    }
}

fn readers(inputs: &Inputs) {
    let files = [
        inputs.zipf(100_000),
        inputs.reshaped(Shape::Combined),
        inputs.reshaped(Shape::JsonLines),
    ];
    // The least that a run can do after reading.
    let taken = median_of_each(
        files
            .each_ref()
            .map(|file| run_on(file, "--algorithm fixed-window")),
    );
    let speeds = [0, 1, 2]
        .map(|index| files[index].metadata().unwrap().len() as f64 / 1e6 / taken[index].seconds);
    header(&["format", "MB a second", "against CSV"]);
    for (name, speed) in ["CSV", "Combined log", "JSON lines"]
        .into_iter()
        .zip(speeds)
    {
        println!("| {name} | {speed:.0} | {:.1}× |", speed / speeds[0]);
    }
}

fn reports(inputs: &Inputs) {
    let trace = inputs.zipf(100_000);
    let folder = inputs.path("report");
    let writing = |input: &Path, flags: &str| {
        let mut command = ratesim("run", input, flags);
        command.arg("--out").arg(&folder);
        command
    };
    let [without, with] = median_of_each([
        run_on(&trace, ""),
        writing(&trace, &format!("--limit {LIMIT} --backend memory")),
    ]);
    let page = folder.join("report.html").metadata().unwrap().len();
    let boundary = median_of(writing(Path::new("boundary"), "--backend redis"));
    header(&["what", "figure"]);
    println!(
        "| charts and report add to a run of 10M | {:.2} s |",
        with.seconds - without.seconds
    );
    println!("| its `report.html` | {} kB |", page / 1000);
    println!("| `run boundary`, with Redis and charts | {boundary} |");
}

fn studies(inputs: &Inputs) {
    let trace = inputs.zipf(100_000);
    let [baseline, tune, sweep] = median_of_each([
        baseline_on(&trace),
        ratesim(
            "tune",
            &trace,
            "--window 60s --max-rejected 1% --json --no-files",
        ),
        ratesim(
            "sweep",
            &trace,
            &format!("--limit {LIMIT} --vary limit=20..1000:20 --json --no-files"),
        ),
    ]);
    header(&["five algorithms", "takes", "baseline", "ratio"]);
    for (name, taken) in [("`tune`", tune), ("`sweep` of 50 limits", sweep)] {
        println!(
            "| {name} | {taken} | {baseline} | {:.1}× |",
            taken.seconds / baseline.seconds
        );
    }
}

fn fleet(inputs: &Inputs) {
    let (trace, scenario) = inputs.fleet();
    let [baseline, fleet] = median_of_each([
        baseline_on(&trace),
        ratesim("run", &scenario, "--backend memory --json --no-files"),
    ]);
    header(&["five algorithms", "takes", "baseline", "ratio"]);
    println!(
        "| a fleet of 50 gateways | {fleet} | {baseline} | {:.1}× |",
        fleet.seconds / baseline.seconds
    );
}

fn in_flight(inputs: &Inputs) {
    let policy = inputs.path("in-flight.toml");
    std::fs::write(&policy, "[[rule]]\nname = 'places'\nconcurrent = 1000000").unwrap();
    let flags = format!(
        "--policy {} --backend memory --json --no-files",
        policy.display()
    );
    let [few, many] = median_of_each(
        [100_000, 1_000_000].map(|requests| ratesim("run", &inputs.in_flight(requests), &flags)),
    );
    header(&["100,000 in flight", "a million", "ratio"]);
    println!("| {few} | {many} | {} |", few.lead_over(&many));
}

fn scale_table(small: &Taken, large: &Taken) {
    header(&["requests", "budget", "peak memory", "takes", "ratio"]);
    for (name, budget, taken) in [("10M", "102 MiB", small), ("100M", "1,024 MiB", large)] {
        let ratio = taken.seconds / small.seconds;
        println!(
            "| {name} | {budget} | {} MiB | {taken} | {ratio:.1}× |",
            taken.peak_bytes() >> 20
        );
    }
}

fn scale(inputs: &Inputs) {
    let [small, large] = median_of_each([
        run_on(&inputs.zipf(100_000), "--max-memory 102.4MiB"),
        run_on(&inputs.hundred_million(), "--max-memory 1GiB"),
    ]);
    scale_table(&small, &large);
}

/// A client, a route and a global rule. The runs are long, so each is made once.
fn stream(inputs: &Inputs) {
    let policy = inputs.mixed_policy();
    let run = |trace: &Path, budget: &str| {
        let flags = format!("--max-memory {budget} --backend memory --json --no-files --policy");
        process::once(ratesim("run", trace, &flags).arg(&policy))
    };
    let (small, large) = (
        inputs.reshaped(Shape::Routed),
        inputs.hundred_million_routed(),
    );
    let [small, streamed, in_memory] = [(&small, "102.4MiB"), (&large, "1GiB"), (&large, "16GiB")]
        .map(|(trace, budget)| run(trace, budget));
    assert_eq!(streamed.stdout, in_memory.stdout);
    scale_table(&small, &streamed);
    println!(
        "| 100M | 16 GiB, in memory | {} MiB | {in_memory} | |",
        in_memory.peak_bytes() >> 20
    );
}
