//! A report's content, independent of how it is rendered. Its text is unescaped, so each renderer
//! must escape it.

use serde::Serialize;
use serde_json::{Map, Value};

use super::chart::Chart;
use super::sheet::{Sheet, fields_of};
pub use super::table::Table;
use crate::model::Message;

const SCHEMA: u64 = 1;

#[derive(Default)]
pub struct Report<'a> {
    pub title: String,
    pub(super) intro: Vec<Block>,
    /// What the page opens with. A terminal omits this summary of the other parts.
    pub(super) answer: FirstScreen,
    pub(super) tables: Vec<Block>,
    /// The figures for each class of traffic.
    pub(super) classes: Vec<Block>,
    /// What the inputs leave open, where that changes a figure.
    pub(super) doubts: Vec<String>,
    pub(super) findings: Vec<String>,
    /// The clients that were refused most.
    pub(super) clients: Vec<Block>,
    /// The tables by rule name the most refused clients too, so a terminal then omits `clients`.
    pub(super) has_tables_by_rule: bool,
    pub(super) details: Vec<Block>,
    /// The answer. A terminal shows it last, where the eye ends up, and the page first.
    pub(super) conclusion: Vec<Block>,
    /// How each check that the user asked for came out.
    pub(super) checks: Vec<String>,
    /// A lesson's written answer. Only a terminal shows it, since the page opens with the same text.
    pub(super) lesson_answer: Vec<Block>,
    /// What a lesson suggests trying next.
    pub(super) next_steps: Vec<Block>,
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
    /// Adds the fields of a command's result to the JSON.
    pub(super) fn set_result(&mut self, result: &impl Serialize) {
        self.fields.extend(fields_of(result));
    }

    pub(super) fn doubt_blocks(&self) -> Vec<Block> {
        if self.doubts.is_empty() {
            return Vec::new();
        }
        let heading = "In doubt. A range in brackets is what other readings of the inputs give";
        vec![
            Block::Heading(heading.into()),
            Block::Bullets(self.doubts.clone()),
        ]
    }

    pub(super) fn check_blocks(&self) -> Vec<Block> {
        self.checks.iter().cloned().map(Block::Paragraph).collect()
    }

    pub fn warning_texts(&self) -> Vec<String> {
        self.warnings.iter().map(Message::with_flags).collect()
    }

    pub fn json(&self) -> String {
        let mut object = Map::from_iter([("schema".into(), SCHEMA.into())]);
        object.extend(self.fields.clone());
        object.insert("warnings".into(), self.warning_texts().into());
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
