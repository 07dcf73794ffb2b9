//! Text and tables as HTML.

use crate::model::text::printable;
use crate::report::document::{Block, Row, Table};

pub fn escaped(text: &str) -> String {
    printable(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}

pub fn element(tag: &str, text: &str) -> String {
    format!("<{tag}>{}</{tag}>\n", escaped(text))
}

pub fn blocks<'a>(blocks: impl IntoIterator<Item = &'a Block>) -> String {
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
        Block::Table(found) => table(found) + &folded_terms(found),
    };
    blocks.into_iter().map(block).collect()
}

fn heading(text: &str) -> String {
    text.replace("-\n", "-").replace('\n', " ")
}

/// Says what each column means.
pub fn terms(table: &Table) -> String {
    let columns = table
        .headers
        .iter()
        .skip(table.text_columns)
        .zip(&table.meanings);
    let entry = |(name, meaning): (&String, &&str)| {
        format!(
            "<div>{}{}</div>",
            element("dt", &heading(name)),
            element("dd", meaning)
        )
    };
    format!(
        "<dl class=\"terms\">{}</dl>\n",
        columns.map(entry).collect::<String>()
    )
}

fn folded_terms(table: &Table) -> String {
    match table.meanings.is_empty() {
        true => String::new(),
        false => format!(
            "<details><summary>What these columns mean</summary>\n{}</details>\n",
            terms(table)
        ),
    }
}

pub fn table(table: &Table) -> String {
    let row = |is_heading: bool, cells: &[String]| {
        let mut html = String::from("<tr>");
        for (column, text) in cells.iter().enumerate() {
            let texts = match text.split_once(' ') {
                _ if is_heading && table.paired_column == Some(column) => {
                    vec![heading(text), "times the limit".into()]
                }
                _ if is_heading => vec![heading(text)],
                Some((count, ratio)) if table.paired_column == Some(column) => {
                    vec![count.into(), ratio.into()]
                }
                _ => vec![text.clone()],
            };
            let class = if column < table.text_columns {
                ""
            } else {
                " class=\"figure\""
            };
            let (tag, scope) = if is_heading {
                ("th", " scope=\"col\"")
            } else {
                ("td", "")
            };
            html.extend(
                texts
                    .iter()
                    .map(|text| format!("<{tag}{scope}{class}>{}</{tag}>", escaped(text))),
            );
        }
        html + "</tr>\n"
    };
    let width = table.headers.len() + usize::from(table.paired_column.is_some());
    let body = table.rows.iter().map(|each| match each {
        Row::Group(name) => format!(
            "<tr class=\"group\"><th colspan=\"{width}\">{}</th></tr>\n",
            escaped(name)
        ),
        Row::Cells(texts) => row(false, texts),
    });
    format!(
        "<div class=\"scrolls\" tabindex=\"0\"><table>\n<thead>{}</thead>\n<tbody>\n{}</tbody></table></div>\n",
        row(true, &table.headers),
        body.collect::<String>()
    )
}
