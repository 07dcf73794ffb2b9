//! `report.html`: one file that needs no network.

use std::fmt::Write;

use serde_json::json;

use super::Report;
use super::chart::palette::colour_of;
use super::document::{Block, Row, Table};
use super::views::http_reply;
use crate::model::text::{count, printable, quoted};
use crate::run::{Recording, Step};

/// This content security policy stops the page from fetching anything, whatever a key or a title
/// holds.
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";

fn escaped(text: &str) -> String {
    printable(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}

fn element(tag: &str, text: &str) -> String {
    format!("<{tag}>{}</{tag}>\n", escaped(text))
}

fn section(id: &str, heading: &str, body: String) -> String {
    match body.is_empty() {
        true => body,
        false => format!(
            "<section id=\"{id}\">\n{}{body}</section>\n",
            element("h2", heading)
        ),
    }
}

fn blocks<'a>(blocks: impl IntoIterator<Item = &'a Block>) -> String {
    let block = |block: &Block| match block {
        Block::Heading(text) => element("h3", text),
        Block::Paragraph(text) => element("p", text),
        Block::Note(text) | Block::AboutFile(text) => {
            format!("<p class=\"note\">{}</p>\n", escaped(text))
        }
        Block::Bullets(items) if items.is_empty() => String::new(),
        Block::Bullets(items) => {
            format!(
                "<ul>\n{}</ul>\n",
                items
                    .iter()
                    .map(|item| element("li", item))
                    .collect::<String>()
            )
        }
        Block::Code(text) => format!(
            "<pre tabindex=\"0\">{}</pre>\n",
            text.lines().map(escaped).collect::<Vec<_>>().join("\n")
        ),
        Block::Table(found) => table(found),
    };
    blocks.into_iter().map(block).collect()
}

fn table(table: &Table) -> String {
    let cells = |tag: &str, cells: &[String]| {
        let cell = |(column, text): (usize, &String)| {
            let class = if column < table.text_columns {
                ""
            } else {
                " class=\"figure\""
            };
            let meaning = column
                .checked_sub(table.text_columns)
                .and_then(|figure| table.meanings.get(figure));
            let title = match meaning {
                Some(meaning) if tag == "th" => format!(" title=\"{}\"", escaped(meaning)),
                _ => String::new(),
            };
            format!(
                "<{tag}{class}{title}>{}</{tag}>",
                escaped(&text.replace('\n', " "))
            )
        };
        format!(
            "<tr>{}</tr>\n",
            cells.iter().enumerate().map(cell).collect::<String>()
        )
    };
    let row = |row: &Row| match row {
        Row::Group(name) => format!(
            "<tr class=\"group\"><th colspan=\"{}\">{}</th></tr>\n",
            table.headers.len(),
            escaped(name)
        ),
        Row::Cells(texts) => cells("td", texts),
    };
    let head = cells("th", &table.headers);
    let body = table.rows.iter().map(row).collect::<String>();
    format!(
        "<div class=\"scrolls\" \
         tabindex=\"0\"><table>\n<thead>{head}</thead>\n<tbody>\n{body}</tbody></table></div>\n"
    )
}

/// Renders the player: the recorded states as data, and the controls that `player.js` drives.
fn player(recording: &Recording) -> String {
    let Recording {
        rules,
        steps,
        clock,
        ..
    } = recording;
    let key = quoted(&recording.key);
    let has_one_policy = recording.has_one_policy();
    let lanes = rules.iter().map(|rule| {
let algorithm = rule.algorithm;
let colour = colour_of(rule.algorithm);
        json!({
            "name": if has_one_policy { algorithm.to_string() } else { format!("{algorithm}, {}", rule.policy) },
            "colour": format!("#{:02x}{:02x}{:02x}", colour.0, colour.1, colour.2),
            "capacity": algorithm.capacity(&rule.policy),
        })
    });
    let step = |step: &Step| {
        let verdicts = step.verdicts.iter().zip(rules).map(|((reasoning, decision), &rule)| {
            let gauge: Vec<f64> = reasoning.gauge.iter().map(|part| (part * 100.0).round() / 100.0).collect();
            json!({
                "state": reasoning.state,
                "arithmetic": reasoning.arithmetic,
                "gauge": gauge,
                "accepted": decision.accepted,
                "reply": format!("HTTP {}", http_reply(rule, step.time, decision).replace(", ", "\n")),
            })
        });
        json!({ "title": step.title(recording.total, *clock), "verdicts": verdicts.collect::<Vec<_>>() })
    };
    let data = json!({ "lanes": lanes.collect::<Vec<_>>(), "steps": steps.iter().map(step).collect::<Vec<_>>() });
    let about = format!(
        "The key {key} as one limiter decides it: {} of its {} requests. Each bar is the \
         state before the request.",
        count(steps.len() as u64),
        count(recording.total as u64)
    );
    format!(
        "{}{}<script type=\"application/json\" \
         id=\"recording\">{}</script>\n<script>\n{}</script>\n",
        element("p", &about),
        include_str!("player.html"),
        data.to_string().replace('<', "\\u003c"),
        include_str!("player.js")
    )
}

/// Renders the page. `svgs` holds the report's charts, already drawn and in the same order.
pub fn render(report: &Report, svgs: &[String], command: &str) -> String {
    let mut charts = String::new();
    for (chart, svg) in report.charts.iter().zip(svgs) {
        let text = escaped(&format!("{}. {}", chart.title, chart.caption));
        let _ = writeln!(
            charts,
            "<figure class=\"scrolls\" tabindex=\"0\" role=\"img\" \
             aria-label=\"{text}\">{svg}</figure>"
        );
    }
    let mut settings = Table::new(2, ["setting", "value"]);
    report
        .settings
        .iter()
        .for_each(|(name, value)| settings.push([name.clone(), value.clone()]));
    let warnings = report
        .warning_texts()
        .into_iter()
        .map(|warning| warning.split_whitespace().collect::<Vec<_>>().join(" "));
    let has_both = !report.conclusion.is_empty() && !report.findings.is_empty();
    let divider = has_both.then(|| Block::Heading("From the figures".into()));
    let body = [
        format!(
            "<header>\n{}{}</header>\n",
            element("h1", &report.title),
            blocks(&report.intro)
        ),
        section(
            "findings",
            "Findings",
            blocks(
                report
                    .conclusion
                    .iter()
                    .chain(&divider)
                    .chain([&Block::Bullets(report.findings.clone())]),
            ),
        ),
        section(
            "warnings",
            "Warnings",
            blocks([&Block::Bullets(warnings.collect())]),
        ),
        section("comparison", "Comparison", blocks(&report.tables)),
        section("charts", "Charts", charts),
        section(
            "player",
            "Step by step",
            report.player.as_ref().map(player).unwrap_or_default(),
        ),
        section("details", "Details", blocks(&report.details)),
        section(
            "settings",
            "To reproduce this",
            blocks(&[Block::Code(command.into()), Block::Table(settings)]),
        ),
    ];
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n<link rel=\"icon\" href=\"data:,\">\n\
         {}<style>\n{}</style>\n</head>\n<body>\n<main>\n{}</main>\n<footer>ratesim {}</footer>\n</body>\n</html>\n",
        element("title", &report.title),
        include_str!("page.css"),
        body.concat(),
        env!("CARGO_PKG_VERSION")
    )
}
