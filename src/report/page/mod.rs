//! `report.html`: one file that needs no network. Its first screen is the answer, and the contents
//! and the detail follow.

mod html;

use std::io;
use std::path::{Path, PathBuf};

use maud::{DOCTYPE, Markup, PreEscaped, html};
use rayon::prelude::*;

use self::html::{blocks, bullets, code, table, terms};
use super::Report;
use super::chart::{Chart, Place};
use super::document::{Block, Table};
use crate::model::text::{needless_folder, path_name, printable};

/// The style, and the scripts that draw a limiter and fit the tables, which `ratesim play` shares.
pub const STYLE: &str = include_str!("page.css");
pub const LANES_SCRIPT: &str = include_str!("lanes.js");
pub const TABLES_SCRIPT: &str = include_str!("tables.js");

/// This content security policy stops the page from fetching anything, whatever a key or a title
/// holds.
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";

/// How a report was made.
pub struct Origin {
    pub command: String,
    /// The files that the command names. The page hides the folders of the absolute paths.
    pub paths: Vec<PathBuf>,
}

/// Draws the chart for a wide box and for a narrow one, of which the style shows the one that fits.
/// An SVG is safe to include as it is, since the chart's backend has escaped the text in it.
fn figure(chart: &Chart, wide: Place) -> io::Result<Markup> {
    let label = printable(format!("{}. {}", chart.title, chart.caption));
    Ok(html! {
        figure role="img" aria-label=(label) {
            div.wide { (PreEscaped(chart.picture(wide).svg()?)) }
            div.narrow { (PreEscaped(chart.picture(Place::Phone).svg()?)) }
        }
    })
}

fn player(data: &serde_json::Value) -> Markup {
    // A script's text is not parsed as HTML, but a key that holds "</script>" would end it.
    let json = data.to_string().replace('<', "\\u003c");
    html! {
        (PreEscaped(include_str!("player.html")))
        script type="application/json" id="recording" { (PreEscaped(json)) }
        script { (PreEscaped(LANES_SCRIPT)) (PreEscaped(include_str!("player.js"))) }
    }
}

/// An introduction's heading is the question that the report answers.
fn is_heading(block: &&Block) -> bool {
    matches!(block, Block::Heading(_))
}

/// The answer, the main chart and a small table.
fn answer(report: &Report) -> io::Result<Markup> {
    let main_chart = report
        .charts
        .first()
        .map(|chart| figure(chart, Place::FirstScreen))
        .transpose()?;
    let lead = match (&report.answer.sentences[..], report.findings.first()) {
        ([], None) => blocks(report.conclusion.iter().take(2)),
        ([], Some(finding)) => blocks(&[Block::Paragraph(finding.clone())]),
        (sentences, _) => blocks(sentences),
    };
    Ok(html! {
        div.lead { (lead) (blocks(&report.check_blocks())) }
        @if !report.doubts.is_empty() { div id="doubts" { (blocks(&report.doubt_blocks())) } }
        div.beside {
            @if let Some(small) = &report.answer.table { div.brief { (table(small)) (terms(small)) } }
            @if let Some(chart) = main_chart { (chart) }
        }
    })
}

fn first_screen(report: &Report) -> io::Result<Markup> {
    let notes = report.warnings.len();
    Ok(html! {
        header id="answer" {
            h1 { (printable(&report.title)) } "\n"
            (blocks(report.intro.iter().find(is_heading)))
            @if notes > 0 {
                p.caution { a href="#warnings" {
                    @if notes == 1 { "A note bears on this." } @else { (notes) " notes bear on this." }
                } }
            }
            (answer(report)?)
        }
    })
}

/// What the playground shows of a lesson's run.
pub fn lesson_html(report: &Report) -> io::Result<String> {
    let markup = html! {
        (answer(report)?)
        @if !report.warnings.is_empty() { div.caution { (bullets(&report.warning_texts())) } }
        (bullets(&report.findings))
        (blocks(report.tables.iter().chain(&report.next_steps)))
    };
    Ok(markup.into_string())
}

/// Returns the id, the heading and the body of each section that is not empty.
fn sections(
    report: &Report,
    charts: Markup,
    command: &str,
) -> Vec<(&'static str, &'static str, Markup)> {
    let in_one_line = |text: &String| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let warnings: Vec<String> = report.warning_texts().iter().map(in_one_line).collect();
    let findings = html! {
        (blocks(report.intro.iter().filter(|block| !is_heading(block))))
        (bullets(&report.findings))
        (blocks(report.conclusion.iter().chain(&report.next_steps)))
    };
    let clients = html! {
        (blocks(&report.clients))
        @if let Some(data) = &report.player { (player(data)) }
    };
    let settings = Table::of(&report.settings)
        .text("setting", |(name, _)| name.clone())
        .text("value", |(_, value)| value.clone());
    let reproduction = html! { (code(command)) (table(&settings.finish())) };
    let mut sections = vec![
        ("warnings", "Notes", bullets(&warnings)),
        ("findings", "Findings", findings),
        ("classes", "By class", blocks(&report.classes)),
        ("player", "Request by request", clients),
        ("comparison", "All the figures", blocks(&report.tables)),
        ("charts", "More charts", charts),
        ("details", "Details", blocks(&report.details)),
        ("settings", "To reproduce this", reproduction),
    ];
    sections.retain(|(.., body)| !body.0.trim().is_empty());
    sections
}

/// A page is made to be shared, and a folder's name is often a person's.
fn without_folders(mut page: String, paths: &[PathBuf]) -> String {
    let in_html = |path: &Path| html! { (printable(path_name(path))) }.into_string();
    let mut paths: Vec<&PathBuf> = paths.iter().filter(|path| path.is_absolute()).collect();
    paths.sort_by_key(|path| std::cmp::Reverse(path.as_os_str().len()));
    for &path in &paths {
        let Some(folder) = needless_folder(path, paths.iter()) else {
            continue;
        };
        let name = path.strip_prefix(folder).unwrap_or(path);
        // A folder as short as /tmp could be the start of a request's own path.
        page = match folder.components().count() {
            ..=2 => page.replace(&in_html(path), &in_html(name)),
            _ => page.replace(&format!("{}/", in_html(folder)), ""),
        };
    }
    page
}

pub fn render(report: &Report, origin: &Origin) -> io::Result<String> {
    let first_screen = first_screen(report)?;
    let others = report.charts.par_iter().skip(1);
    let figures: io::Result<Vec<Markup>> =
        others.map(|chart| figure(chart, Place::Screen)).collect();
    let other_charts = html! { @for figure in figures? { (figure) } };
    let sections = sections(report, other_charts, &origin.command);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                link rel="icon" href="data:,";
                title { (printable(&report.title)) }
                style { (PreEscaped(STYLE)) }
            }
            body {
                main {
                    (first_screen)
                    nav aria-label="Contents" {
                        @for (id, heading, _) in &sections { a href={ "#" (id) } { (heading) } "\n" }
                    }
                    @for (id, heading, body) in &sections {
                        section id=(id) { h2 { (heading) } "\n" (body) }
                    }
                }
                footer { "ratesim " (env!("CARGO_PKG_VERSION")) }
                script { (PreEscaped(TABLES_SCRIPT)) }
            }
        }
    };
    Ok(without_folders(page.into_string(), &origin.paths))
}
