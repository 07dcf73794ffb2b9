//! Renders a report's summary as Markdown, for a pull request.

use std::io::{self, Write};

use super::Report;
use super::document::Block;
use super::table::{Row, Table};
use crate::model::text::printable;

/// The summary is what the page opens with, and then the conclusion. A report that has no such
/// opening gives its tables.
pub fn write_markdown(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "## {}", escaped(&report.title))?;
    let answer = &report.answer;
    let has_an_answer = !answer.sentences.is_empty();
    let opening = if has_an_answer {
        &answer.sentences
    } else {
        &report.intro
    };
    write_blocks(out, &report.check_blocks())?;
    write_blocks(out, opening)?;
    match &answer.table {
        Some(table) => write_table(out, table)?,
        None => write_blocks(out, &report.tables)?,
    }
    write_blocks(out, &report.doubt_blocks())?;
    write_blocks(out, &report.classes)?;
    write_blocks(out, &report.conclusion)?;
    let warnings = report.warning_texts();
    if !warnings.is_empty() {
        write_blocks(
            out,
            &[Block::Heading("Notes".into()), Block::Bullets(warnings)],
        )?;
    }
    Ok(())
}

fn write_blocks(out: &mut dyn Write, blocks: &[Block]) -> io::Result<()> {
    for block in blocks {
        match block {
            Block::Heading(text) => writeln!(out, "\n### {}", escaped(text))?,
            Block::Paragraph(text) | Block::Note(text) => writeln!(out, "\n{}", escaped(text))?,
            Block::AboutFile(_) => {}
            Block::Bullets(items) => {
                writeln!(out)?;
                for item in items {
                    writeln!(out, "- {}", escaped(item))?;
                }
            }
            // A fence can be closed by the text in it, but an indent cannot.
            Block::Code(text) => {
                writeln!(out, "\n<!-- -->\n")?;
                for line in text.lines() {
                    writeln!(out, "    {}", printable(line))?;
                }
            }
            Block::Table(table) => write_table(out, table)?,
        }
    }
    Ok(())
}

fn write_table(out: &mut dyn Write, table: &Table) -> io::Result<()> {
    writeln!(out)?;
    let width = table.headers.len();
    let mut write_row = |mut cells: Vec<String>| {
        cells.resize(width, String::new());
        writeln!(out, "| {} |", cells.join(" | "))
    };
    let heading = |header: &String| escaped(&header.replace("-\n", "-").replace('\n', " "));
    let alignment = |column| {
        if column < table.text_columns {
            "---"
        } else {
            "---:"
        }
        .into()
    };
    write_row(table.headers.iter().map(heading).collect())?;
    write_row((0..width).map(alignment).collect())?;
    for row in &table.rows {
        write_row(match row {
            Row::Group(name) => vec![format!("**{}**", escaped(name))],
            Row::Cells(cells) => cells.iter().map(|cell| escaped(&cell.brief())).collect(),
        })?;
    }
    Ok(())
}

/// A client chooses its own key, so a key must not become a link, an image or a mention.
fn escaped(text: &str) -> String {
    /// Sites make links of mentions, issues and addresses after they have undone escapes. This
    /// invisible character keeps those from being recognised.
    const WORD_JOINER: &str = "&#8288;";
    let text = printable(text);
    let mut escaped = String::new();
    for (at, character) in text.char_indices() {
        if "\\`*_[]<>|&~$!".contains(character) || at == 0 && "#+-=".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
        let so_far = &text[..at + character.len_utf8()];
        let starts_a_link =
            character == ':' && text[at..].starts_with("://") || so_far.ends_with("www");
        if starts_a_link || matches!(character, '@' | '#') {
            escaped += WORD_JOINER;
        }
    }
    escaped
}
