//! A report's content, independent of how it is rendered. Its text is unescaped, so each renderer
//! must escape it.

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::chart::Chart;
use super::sheet::{Sheet, fields_of};
use crate::model::Message;
use crate::model::text::printable;

const SCHEMA: u64 = 1;

#[derive(Default)]
pub struct Report<'a> {
    pub title: String,
    pub(super) intro: Vec<Block>,
    /// What the page opens with. A terminal leaves it out, since it repeats the rest in brief.
    pub(super) answer: FirstScreen,
    pub(super) tables: Vec<Block>,
    pub(super) findings: Vec<String>,
    /// The clients that were refused most.
    pub(super) clients: Vec<Block>,
    /// A terminal leaves them out where the tables by rule have named whom they refused.
    pub(super) has_tables_by_rule: bool,
    pub(super) details: Vec<Block>,
    /// The answer. A terminal shows it last, where the eye ends up, and the page first.
    pub(super) conclusion: Vec<Block>,
    pub(super) settings: Vec<(String, String)>,
    pub(super) fields: Map<String, Value>,
    /// The first chart is the main one.
    pub(super) charts: Vec<Chart>,
    pub(super) sheets: Vec<Sheet<'a>>,
    /// The data for `page/player.js`.
    pub(super) player: Option<Value>,
    pub warnings: Vec<Message>,
}

#[derive(Default)]
pub struct FirstScreen {
    pub sentences: Vec<Block>,
    pub table: Option<Table>,
}

impl Report<'_> {
    pub(super) fn set(&mut self, field: &str, value: impl serde::Serialize) {
        self.fields.insert(field.into(), json!(value));
    }

    /// Adds the fields of a command's result to the JSON.
    pub(super) fn set_result(&mut self, result: &impl Serialize) {
        self.fields.extend(fields_of(result));
    }

    pub fn warning_texts(&self) -> Vec<String> {
        self.warnings.iter().map(Message::with_flags).collect()
    }

    pub fn json(&self) -> String {
        let mut object = Map::from_iter([("schema".into(), json!(SCHEMA))]);
        object.extend(self.fields.clone());
        object.insert("warnings".into(), json!(self.warning_texts()));
        format!("{:#}\n", Value::Object(object))
    }

    pub fn main_chart(&self) -> Option<&str> {
        self.charts.first().map(|chart| chart.name.as_str())
    }

    /// Makes the named chart the main one. Returns whether there is such a chart.
    pub fn lead_with(&mut self, name: &str) -> bool {
        let found = self.charts.iter().position(|chart| chart.name == name);
        found
            .inspect(|&index| self.charts[..=index].rotate_right(1))
            .is_some()
    }
}

pub enum Block {
    Heading(String),
    Paragraph(String),
    /// Small print.
    Note(String),
    Bullets(Vec<String>),
    /// A note about a file in the output folder. It is left out when no files are written.
    AboutFile(String),
    /// Text that is shown verbatim, so that it can be copied.
    Code(String),
    Table(Table),
}

impl Block {
    /// Splits a user's text into paragraphs at its blank lines.
    pub fn paragraphs(text: &str) -> impl Iterator<Item = Self> {
        let lines: Vec<&str> = text.lines().map(str::trim).collect();
        let paragraphs: Vec<_> = lines
            .split(|line| line.is_empty())
            .map(|lines| lines.join(" "))
            .collect();
        paragraphs
            .into_iter()
            .filter(|text| !text.is_empty())
            .map(Self::Paragraph)
    }
}

pub struct Table {
    /// A newline in a header is where it may break.
    pub headers: Vec<String>,
    /// How many leading columns hold text. The rest hold figures.
    pub text_columns: usize,
    /// What each column of figures means, from the first of them on. This may be empty.
    pub meanings: Vec<&'static str>,
    /// A column whose cells hold a count and then its ratio to the limit. The page gives each a
    /// heading of its own.
    pub paired_column: Option<usize>,
    pub rows: Vec<Row>,
}

pub enum Row {
    /// A heading for the rows under it.
    Group(String),
    Cells(Vec<String>),
}

impl Table {
    pub fn new<H: ToString>(text_columns: usize, headers: impl IntoIterator<Item = H>) -> Self {
        Self {
            headers: headers
                .into_iter()
                .map(|header| header.to_string())
                .collect(),
            text_columns,
            meanings: Vec::new(),
            paired_column: None,
            rows: Vec::new(),
        }
    }

    pub fn push(&mut self, cells: impl IntoIterator<Item = String>) {
        self.rows
            .push(Row::Cells(cells.into_iter().map(printable).collect()));
    }

    /// Starts a group with this name, unless it is already the current group.
    pub fn group(&mut self, name: &str) {
        let current = self.rows.iter().rev().find_map(|row| {
            if let Row::Group(name) = row {
                Some(name)
            } else {
                None
            }
        });
        if current != Some(&printable(name)) {
            self.rows.push(Row::Group(printable(name)));
        }
    }
}
