//! Text and tables as HTML. `maud` escapes markup, and `printable` escapes control characters.

use maud::{Markup, html};

use crate::model::text::printable;
use crate::report::document::Block;
use crate::report::table::{Cell, Row, Table};

pub fn blocks<'a>(blocks: impl IntoIterator<Item = &'a Block>) -> Markup {
    html! {
        @for block in blocks {
            @match block {
                Block::Heading(text) => { h3 { (printable(text)) } }
                Block::Paragraph(text) => { p { (printable(text)) } }
                Block::Note(text) | Block::AboutFile(text) => { p.note { (printable(text)) } }
                Block::Bullets(items) => { (bullets(items)) }
                Block::Code(text) => { (code(text)) }
                Block::Table(found) => {
                    (table(found))
                    @if !found.meanings.is_empty() {
                        details { summary { "What these columns mean" } (terms(found)) }
                    }
                }
            }
            "\n"
        }
    }
}

pub fn bullets(items: &[String]) -> Markup {
    html! {
        @if !items.is_empty() {
            ul { @for item in items { li { (printable(item)) } "\n" } }
        }
    }
}

pub fn code(text: &str) -> Markup {
    let lines: Vec<String> = text.lines().map(printable).collect();
    html! { pre tabindex="0" { (lines.join("\n")) } }
}

/// Joins the lines into which a header is broken for a terminal.
fn heading(header: &str) -> String {
    printable(header.replace("-\n", "-").replace('\n', " "))
}

/// Says what each column means.
pub fn terms(table: &Table) -> Markup {
    let headers = table.headers.iter().skip(table.text_columns);
    html! {
        dl.terms {
            @for (header, meaning) in headers.zip(&table.meanings) {
                div { dt { (heading(header)) } " " dd { (meaning) } }
            }
        }
    }
}

pub fn table(table: &Table) -> Markup {
    let class = |column| (column >= table.text_columns).then_some("figure");
    let mut headings = Vec::new();
    for (column, header) in table.headers.iter().enumerate() {
        headings.push((heading(header), class(column)));
        if table
            .column(column)
            .any(|cell| matches!(cell, Cell::AgainstLimit { .. }))
        {
            headings.push(("times the limit".into(), class(column)));
        }
    }
    html! {
        div.scrolls tabindex="0" { table {
            thead { tr { @for (text, class) in &headings { th scope="col" class=[class] { (text) } } } }
            tbody { @for row in &table.rows {
                @match row {
                    Row::Group(name) => { tr.group { th colspan=(headings.len()) { (name) } } }
                    Row::Cells(cells) => { tr {
                        @for (column, cell) in cells.iter().enumerate() {
                            @for text in cell.texts() { td class=[class(column)] { (text) } }
                        }
                    } }
                }
                "\n"
            } }
        } }
    }
}
