//! Renders a report for a terminal that is 100 columns wide.

use std::io::{self, Write};

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::Report;
use super::document::Block;
use super::table::{Cell, Row, Table};
use crate::model::text::printable;

const WIDTH: usize = 100;
const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();

/// Styles are always written; `out` strips them where they are not wanted.
pub fn write_terminal(report: &Report, has_files: bool, out: &mut dyn Write) -> io::Result<()> {
    write_wrapped(out, &report.title, BOLD, "")?;
    let findings = Block::Bullets(report.findings.clone());
    let findings = Some(&findings).filter(|_| !report.findings.is_empty());
    let doubts = report.doubt_blocks();
    let checks = report.check_blocks();
    let blocks = report
        .intro
        .iter()
        .chain(&report.tables)
        .chain(&report.classes)
        .chain(findings)
        .chain(report.clients.iter().filter(|_| !report.has_tables_by_rule))
        .chain(&report.details)
        .chain(&report.conclusion)
        .chain(&doubts)
        .chain(&checks)
        .chain(&report.lesson_answer)
        .chain(&report.next_steps);
    let shown = blocks.filter(|block| has_files || !matches!(block, Block::AboutFile(_)));
    write_blocks(out, shown, true)
}

pub fn write_tables(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    write_blocks(
        out,
        report.tables.iter().chain(&report.doubt_blocks()),
        false,
    )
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
    let layout = Layout::of(table);
    for (index, columns) in layout.parts().iter().enumerate() {
        if index > 0 {
            writeln!(out)?;
        }
        if table.headers.iter().any(|header| !header.is_empty()) {
            for line in layout.lines(columns, &table.headers, true) {
                writeln!(out, "{DIM}{line}{DIM:#}")?;
            }
        }
        for row in table.rows_at_a_glance() {
            match row {
                None => writeln!(out, "…")?,
                Some(Row::Group(name)) => write_wrapped(out, name, BOLD, "")?,
                Some(Row::Cells(cells)) => {
                    let texts: Vec<String> = cells.iter().map(Cell::brief).collect();
                    for line in layout.lines(columns, &texts, false) {
                        writeln!(out, "{line}")?;
                    }
                }
            }
        }
    }
    Ok(())
}

struct Layout {
    widths: Vec<usize>,
    /// The spaces between two columns.
    gap: usize,
    text_columns: usize,
}

impl Layout {
    fn of(table: &Table) -> Self {
        let widest = |(index, header): (usize, &String)| {
            let cells = table.column(index).map(|cell| cell.brief().width());
            cells
                .chain(header.lines().map(str::width))
                .max()
                .unwrap_or(0)
        };
        let mut widths: Vec<usize> = table.headers.iter().enumerate().map(widest).collect();
        let fits = |widths: &[usize], gap| {
            widths.iter().sum::<usize>() + gap * (widths.len() - 1) <= WIDTH
        };
        while table.text_columns == widths.len() && !fits(&widths, 2) {
            *widths.iter_mut().max().expect("a table has a column") -= 1;
        }
        let is_tight = !fits(&widths, 2) && fits(&widths, 1);
        Self {
            widths,
            gap: if is_tight { 1 } else { 2 },
            text_columns: table.text_columns,
        }
    }

    /// Divides the columns into parts that each fit the terminal.
    fn parts(&self) -> Vec<Vec<usize>> {
        let used = |part: &[usize]| -> usize {
            part.iter()
                .map(|&column| self.widths[column] + self.gap)
                .sum()
        };
        let mut parts = vec![vec![0]];
        for (column, width) in self.widths.iter().enumerate().skip(1) {
            match parts.last_mut() {
                Some(part) if used(part) + width <= WIDTH => part.push(column),
                _ => parts.push(vec![0, column]),
            }
        }
        parts
    }

    /// Lays out these columns of one row, which takes several lines if a cell wraps.
    fn lines(&self, columns: &[usize], texts: &[String], is_header: bool) -> Vec<String> {
        let wrap = |&column: &usize| {
            let text = texts.get(column).map_or("", String::as_str);
            textwrap::wrap(text, options(self.widths[column].max(1)))
        };
        let cells: Vec<_> = columns.iter().map(wrap).collect();
        let mut lines = vec![String::new(); cells.iter().map(Vec::len).max().unwrap_or(0)];
        for (&column, mut cell) in columns.iter().zip(cells) {
            let blanks = lines.len() - cell.len();
            cell.resize(lines.len(), "".into());
            // Headers are aligned at the bottom, so a short one gets its blank lines above it.
            if is_header {
                cell.rotate_right(blanks);
            }
            for (line, text) in lines.iter_mut().zip(cell) {
                let padding = " ".repeat(self.widths[column].saturating_sub(text.width()));
                if column < self.text_columns {
                    line.extend([&*text, &*padding]);
                } else {
                    line.extend([&*padding, &*text]);
                }
                *line += &" ".repeat(self.gap);
            }
        }
        lines.iter().map(|line| line.trim_end().into()).collect()
    }
}
