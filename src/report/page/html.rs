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
                Block::Paragraph(text) => { p { (prose(text)) } }
                Block::Note(text) | Block::AboutFile(text) => { p.note { (prose(text)) } }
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

/// A sentence, in which a command or a setting between backticks is set as code.
fn prose(text: &str) -> Markup {
    let text = printable(text);
    let parts: Vec<&str> = text.split('`').collect();
    // Backticks inside a word or without a partner are a user's own, and stay.
    let is_apart = |outside: &str| {
        let is_in_a_word = |character: char| character.is_alphanumeric() || character == '"';
        outside
            .chars()
            .next()
            .is_none_or(|next| !is_in_a_word(next))
    };
    if parts.len().is_multiple_of(2)
        || !parts.iter().skip(2).step_by(2).all(|after| is_apart(after))
    {
        return html! { (text) };
    }
    html! {
        @for (index, part) in parts.iter().enumerate() {
            @if index % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

pub fn bullets(items: &[String]) -> Markup {
    html! {
        @if !items.is_empty() {
            ul { @for item in items { li { (prose(item)) } "\n" } }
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
    html! {
        div.table { table {
            thead { tr { @for (column, header) in table.headers.iter().enumerate() {
                th scope="col" class=[class(column)] { (heading(header)) }
            } } }
            tbody { @for row in &table.rows {
                @match row {
                    Row::Group(name) => { tr.group { th colspan=(table.headers.len()) { (name) } } }
                    Row::Cells(cells) => { tr {
                        @for (column, cell) in cells.iter().enumerate() {
                            @match cell {
                                Cell::Text(text) => { td class=[class(column)] { (printable(text)) } }
                                Cell::Key { whole, .. } => { td.key { (whole) } }
                            }
                        }
                    } }
                }
                "\n"
            } }
        } }
    }
}
