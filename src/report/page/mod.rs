//! `report.html`: one file that needs no network. Its first screen is the answer, and the contents
//! and the detail follow.

mod html;

use std::path::PathBuf;

use self::html::{blocks, element, escaped, table, terms};
use super::Report;
use super::chart::Chart;
use super::document::{Block, Table};
use crate::model::text::{needless_folder, path_name};

/// The style, and the script that draws a limiter, which `ratesim play` shares.
pub const STYLE: &str = include_str!("page.css");
pub const LANES_SCRIPT: &str = include_str!("lanes.js");

/// This content security policy stops the page from fetching anything, whatever a key or a title
/// holds.
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";

/// How a report was made.
pub struct Origin {
    pub command: String,
    /// The files that were named. The page gives no folder of those that are absolute.
    pub paths: Vec<PathBuf>,
}

struct Section {
    id: &'static str,
    heading: &'static str,
    body: String,
}

fn figure(chart: &Chart, svg: &str) -> String {
    let text = escaped(&format!("{}. {}", chart.title, chart.caption));
    format!(
        "<figure><div class=\"scrolls\" tabindex=\"0\" role=\"img\" aria-label=\"{text}\">{svg}</div>\
         <label class=\"enlarge\"><input type=\"checkbox\"> Enlarge</label></figure>\n"
    )
}

fn player(data: &serde_json::Value) -> String {
    format!(
        "{}<script type=\"application/json\" id=\"recording\">{}</script>\n<script>\n{LANES_SCRIPT}{}</script>\n",
        include_str!("player.html"),
        data.to_string().replace('<', "\\u003c"),
        include_str!("player.js")
    )
}

/// The question, its answer, the main chart and a small table.
fn first_screen(report: &Report, main_chart: Option<String>) -> String {
    let is_the_question = |block: &&Block| matches!(block, Block::Heading(_));
    let sentences = match &report.answer.sentences[..] {
        [] if report.findings.is_empty() => blocks(report.conclusion.iter().take(2)),
        [] => element("p", &report.findings[0]),
        own => blocks(own),
    };
    let warnings = match report.warnings.len() {
        0 => String::new(),
        1 => "<p class=\"caution\"><a href=\"#warnings\">A note bears on this.</a></p>".into(),
        more => {
            format!("<p class=\"caution\"><a href=\"#warnings\">{more} notes bear on this.</a></p>")
        }
    };
    let small = report.answer.table.as_ref();
    let small = small.map(|small| {
        format!(
            "<div class=\"brief\">{}{}</div>",
            table(small),
            terms(small)
        )
    });
    format!(
        "<header id=\"answer\">\n{}{}<div class=\"lead\">{sentences}</div>{warnings}\n<div class=\"beside\">{}{}</div>\n</header>\n",
        element("h1", &report.title),
        blocks(report.intro.iter().filter(is_the_question).take(1)),
        small.unwrap_or_default(),
        main_chart.unwrap_or_default()
    )
}

fn sections(report: &Report, charts: String, command: &str) -> Vec<Section> {
    let mut settings = Table::new(2, ["setting", "value"]);
    for (name, value) in &report.settings {
        settings.push([name.clone(), value.clone()]);
    }
    let in_one_line = |warning: String| warning.split_whitespace().collect::<Vec<_>>().join(" ");
    let warnings = report.warning_texts().into_iter().map(in_one_line);
    let setting = blocks(
        report
            .intro
            .iter()
            .filter(|block| !matches!(block, Block::Heading(_))),
    );
    // A lesson's written answer stands at the top already.
    let is_the_answer =
        matches!(report.conclusion.first(), Some(Block::Heading(text)) if text == "Answer");
    let repeated = if is_the_answer {
        1 + report.answer.sentences.len()
    } else {
        0
    };
    let findings = blocks([&Block::Bullets(report.findings.clone())])
        + &blocks(report.conclusion.iter().skip(repeated));
    let player = report.player.as_ref().map(player).unwrap_or_default();
    let all = [
        (
            "warnings",
            "Notes",
            blocks([&Block::Bullets(warnings.collect())]),
        ),
        ("findings", "Findings", setting + &findings),
        (
            "player",
            "Request by request",
            blocks(&report.clients) + &player,
        ),
        ("comparison", "All the figures", blocks(&report.tables)),
        ("charts", "More charts", charts),
        ("details", "Details", blocks(&report.details)),
        (
            "settings",
            "To reproduce this",
            blocks(&[Block::Code(command.into()), Block::Table(settings)]),
        ),
    ];
    let section = |(id, heading, body)| Section { id, heading, body };
    all.into_iter()
        .map(section)
        .filter(|section| !section.body.is_empty())
        .collect()
}

/// A page is made to be shared, and a folder's name is often a person's.
fn without_folders(mut page: String, paths: &[PathBuf]) -> String {
    let mut paths: Vec<&PathBuf> = paths.iter().filter(|path| path.is_absolute()).collect();
    paths.sort_by_key(|path| std::cmp::Reverse(path.as_os_str().len()));
    for &path in &paths {
        let Some(folder) = needless_folder(path, paths.iter()) else {
            continue;
        };
        let name = path.strip_prefix(folder).unwrap_or(path);
        // A folder as short as /tmp could be the start of a request's own path.
        page = match folder.components().count() {
            ..=2 => page.replace(&escaped(&path_name(path)), &escaped(&path_name(name))),
            _ => page.replace(&format!("{}/", escaped(&path_name(folder))), ""),
        };
    }
    page
}

/// Renders the page. `svgs` holds the report's charts, already drawn and in the same order.
pub fn render(report: &Report, svgs: &[String], origin: &Origin) -> String {
    let mut figures = report
        .charts
        .iter()
        .zip(svgs)
        .map(|(chart, svg)| figure(chart, svg));
    let mut body = first_screen(report, figures.next());
    let sections = sections(report, figures.collect(), &origin.command);
    let link = |Section { id, heading, .. }: &Section| format!("<a href=\"#{id}\">{heading}</a>\n");
    body += &format!(
        "<nav aria-label=\"Contents\">\n{}</nav>\n",
        sections.iter().map(link).collect::<String>()
    );
    for Section {
        id,
        heading,
        body: inside,
    } in sections
    {
        body += &format!(
            "<section id=\"{id}\">\n{}{inside}</section>\n",
            element("h2", heading)
        );
    }
    let page = format!(
        "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n<link rel=\"icon\" href=\"data:,\">\n\
         {}<style>\n{STYLE}</style>\n</head>\n<body>\n<main>\n{body}</main>\n<footer>ratesim {}</footer>\n</body>\n</html>\n",
        element("title", &report.title),
        env!("CARGO_PKG_VERSION")
    );
    without_folders(page, &origin.paths)
}
