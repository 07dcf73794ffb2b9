//! The manual is run, so that it cannot go stale.

use regex::Regex;

use crate::support::{Sandbox, column, in_project, names_in};

fn pages() -> Vec<(String, String)> {
    let docs = names_in(in_project("docs"))
        .into_iter()
        .filter(|name| name.ends_with(".md"));
    let paths = docs
        .map(|name| format!("docs/{name}"))
        .chain(["README.md".into()]);
    paths
        .map(|path| (std::fs::read_to_string(in_project(&path)).unwrap(), path))
        .collect()
}

fn fenced<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

/// In a `console` block, each `$` line is run. The lines under it must be in its output, in order;
/// a page may leave others out.
#[test]
fn every_command_runs_and_prints_what_is_shown() {
    let by_server = Regex::new(r"[\d.]+ k?B ✓|(Redis|Valkey) \d[\d.]*\d").unwrap();
    let plain = |line: &str| {
        by_server
            .replace_all(line, "?")
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    };
    let mut commands = 0;
    for (page, path) in pages() {
        let sandbox = Sandbox::new();
        ["docs", "scenarios", "tests"]
            .iter()
            .for_each(|folder| sandbox.link(folder, folder));
        let mut output = Vec::new().into_iter();
        for line in fenced(&page, "console")
            .flat_map(str::lines)
            .filter(|line| !["", "…"].contains(line))
        {
            if let Some(command) = line.strip_prefix("$ ") {
                output = sandbox
                    .shell(&format!("({command}) 2>&1"))
                    .done()
                    .stdout
                    .lines()
                    .map(plain)
                    .collect::<Vec<_>>()
                    .into_iter();
                commands += 1;
            } else {
                let rest = output.as_slice().join("\n");
                assert!(
                    output.any(|printed| printed == plain(line)),
                    "{path} shows\n{line}\nbut it prints\n{rest}"
                );
            }
        }
    }
    assert!(commands > 30);
}

#[test]
fn every_link_leads_somewhere() {
    let link = Regex::new(r"\]\(([^):#]+)#?([^)]*)\)").unwrap();
    let anchor = |heading: &str| {
        heading
            .trim_start_matches(['#', ' '])
            .replace([',', '.'], "")
            .replace(' ', "-")
            .to_lowercase()
    };
    for (page, path) in pages() {
        for found in link.captures_iter(&page) {
            let target = std::fs::read_to_string(in_project(&path).with_file_name(&found[1]));
            let has_heading = |text: String| {
                text.lines()
                    .any(|line| line.starts_with('#') && anchor(line) == found[2])
            };
            let exists = in_project(&path).with_file_name(&found[1]).exists();
            assert!(
                exists && (found[2].is_empty() || target.is_ok_and(has_heading)),
                "{path}: {}",
                &found[0]
            );
        }
    }
}

#[test]
fn the_scenario_pages_examples_make_one_scenario() {
    let sandbox = Sandbox::new();
    sandbox.link("docs", "docs");
    let page = sandbox.read("docs/scenarios.md") + &sandbox.read("docs/fleet.md");
    let summary = sandbox
        .write("s.toml", fenced(&page, "toml").collect::<String>())
        .in_memory("s.toml");
    assert!(
        summary["expectations"]["checked"].as_u64() > Some(0)
            && summary["results"][0]["attempts"].is_u64()
    );
}

#[test]
fn the_guides_matrix_is_what_real_runs_give() {
    let sandbox = Sandbox::new();
    let guide = std::fs::read_to_string(in_project("docs/guide.md")).unwrap();
    let row = |title: &str| {
        let cells = guide
            .lines()
            .find_map(|line| line.strip_prefix("| ")?.strip_prefix(title))
            .unwrap()
            .split('|');
        let figure = |cell: &str| {
            cell.split_whitespace()
                .next()?
                .replace(',', "")
                .parse::<u64>()
                .ok()
        };
        cells.skip(1).filter_map(figure).collect::<Vec<_>>()
    };
    let boundary = &sandbox.in_memory("boundary")["results"];
    let bursty = &sandbox.in_memory("bursty")["results"];
    assert_eq!(row("Memory"), column(boundary, "memory_bytes"));
    assert_eq!(row("Bursts"), column(boundary, "accepted"));
    assert_eq!(row("Leaked"), column(bursty, "leaked"));
    assert_eq!(row("Wrongly rejected"), column(bursty, "wrongly_rejected"));
    assert_eq!(
        row("Worst case"),
        column(
            &sandbox.json("attack --limit 100/60s --no-files")["results"],
            "peak_window"
        )
    );
    assert_eq!(
        row("Delay"),
        column(boundary, "max_delay_us")
            .iter()
            .map(|delay| delay / 1000)
            .collect::<Vec<_>>()
    );
}
