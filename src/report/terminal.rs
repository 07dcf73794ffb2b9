//! Renders a report for a terminal that is 100 columns wide.

use std::io::{self, Write};

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::Report;
use super::document::{Block, Row, Table};
use crate::model::text::printable;

const WIDTH: usize = 100;
const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();

/// Styles are always written; `out` strips them where they are not wanted.
pub fn write_terminal(report: &Report, has_files: bool, out: &mut dyn Write) -> io::Result<()> {
    write_wrapped(out, &report.title, BOLD, "")?;
    let findings = Block::Bullets(report.findings.clone());
    let findings = Some(&findings).filter(|_| !report.findings.is_empty());
    let blocks = report
        .intro
        .iter()
        .chain(&report.tables)
        .chain(findings)
        .chain(report.clients.iter().filter(|_| !report.has_tables_by_rule))
        .chain(&report.details);
    let shown = blocks.filter(|block| has_files || !matches!(block, Block::AboutFile(_)));
    write_blocks(out, shown.chain(&report.conclusion), true)
}

pub fn write_tables(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    write_blocks(out, &report.tables, false)
}

fn write_blocks<'a>(
    out: &mut dyn Write,
    blocks: impl IntoIterator<Item = &'a Block>,
    mut follows_heading: bool,
) -> io::Result<()> {
    for block in blocks {
        if !follows_heading && !matches!(block, Block::Note(_) | Block::AboutFile(_)) {
            writeln!(out)?;
        }
        follows_heading = matches!(block, Block::Heading(_));
        match block {
            Block::Heading(text) => write_wrapped(out, text, BOLD, "")?,
            Block::Paragraph(text) => write_wrapped(out, text, Style::new(), "")?,
            Block::Note(text) | Block::AboutFile(text) => write_wrapped(out, text, DIM, "")?,
            Block::Bullets(items) => items
                .iter()
                .try_for_each(|item| write_wrapped(out, item, Style::new(), "- "))?,
            Block::Code(text) => text
                .lines()
                .try_for_each(|line| writeln!(out, "    {}", printable(line)))?,
            Block::Table(table) => write_table(out, table)?,
        }
    }
    Ok(())
}

fn options(width: usize) -> textwrap::Options<'static> {
    // Names such as token-bucket and --max-rejected must stay whole.
    textwrap::Options::new(width).word_splitter(textwrap::WordSplitter::NoHyphenation)
}

fn write_wrapped(
    out: &mut dyn Write,
    text: &str,
    style: Style,
    bullet: &'static str,
) -> io::Result<()> {
    let options = options(WIDTH)
        .initial_indent(bullet)
        .subsequent_indent(&"  "[..bullet.len()]);
    textwrap::wrap(&printable(text), options)
        .iter()
        .try_for_each(|line| writeln!(out, "{style}{line}{style:#}"))
}

/// A table that is too wide wraps its text if it has no figures. Otherwise it is cut into parts
/// that each repeat the first column.
fn write_table(out: &mut dyn Write, table: &Table) -> io::Result<()> {
    let widest = |column: usize| {
        let cells = table.rows.iter().filter_map(|row| match row {
            Row::Cells(cells) => cells.get(column).map(String::as_str),
            Row::Group(_) => None,
        });
        cells
            .chain(table.headers[column].lines())
            .map(str::width)
            .max()
            .unwrap_or(0)
    };
    let mut widths: Vec<usize> = (0..table.headers.len()).map(widest).collect();
    let total =
        |widths: &[usize], gap: usize| widths.iter().sum::<usize>() + gap * (widths.len() - 1);
    while table.text_columns == widths.len() && total(&widths, 2) > WIDTH {
        widths
            .iter_mut()
            .max()
            .into_iter()
            .for_each(|width| *width -= 1);
    }
    let gap = if total(&widths, 2) > WIDTH && total(&widths, 1) <= WIDTH {
        1
    } else {
        2
    };
    let mut parts = vec![vec![0]];
    for column in 1..widths.len() {
        match parts.last_mut() {
            Some(part)
                if part.iter().map(|&shown| widths[shown] + gap).sum::<usize>()
                    + widths[column]
                    <= WIDTH =>
            {
                part.push(column);
            }
            _ => parts.push(vec![0, column]),
        }
    }
    for (index, part) in parts.iter().enumerate() {
        let write_row = |out: &mut dyn Write, cells: &[String], is_header: bool| {
            let wrapped = |&column: &usize| {
                textwrap::wrap(
                    cells.get(column).map_or("", String::as_str),
                    options(widths[column].max(1)),
                )
            };
            let cells: Vec<_> = part.iter().map(wrapped).collect();
            let height = cells.iter().map(Vec::len).max().unwrap_or(0);
            for line in 0..height {
                let mut text = String::new();
                for (&column, lines) in part.iter().zip(&cells) {
                    // Headers are aligned at the bottom, so a short one gets blank lines above it.
                    let line = if is_header {
                        (line + lines.len()).checked_sub(height)
                    } else {
                        Some(line)
                    };
                    let cell = line
                        .and_then(|line| lines.get(line))
                        .map_or("", |cell| cell.as_ref());
                    let padding = " ".repeat(widths[column].saturating_sub(cell.width()));
                    let (left, right) = if column < table.text_columns {
                        (cell, &*padding)
                    } else {
                        (&*padding, cell)
                    };
                    text += &format!("{left}{right}{:gap$}", "");
                }
                let style = if is_header { DIM } else { Style::new() };
                writeln!(out, "{style}{}{style:#}", text.trim_end())?;
            }
            io::Result::Ok(())
        };
        if index > 0 {
            writeln!(out)?;
        }
        if table.headers.iter().any(|header| !header.is_empty()) {
            write_row(out, &table.headers, true)?;
        }
        for row in &table.rows {
            match row {
                Row::Group(name) => write_wrapped(out, name, BOLD, "")?,
                Row::Cells(cells) => write_row(out, cells, false)?,
            }
        }
    }
    Ok(())
}
