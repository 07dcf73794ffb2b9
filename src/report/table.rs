//! A table of a report, and two ways to fill one: row by row, or column by column.

use crate::model::text::{count, printable, short_name, significant};

#[derive(Default)]
pub struct Table {
    /// A newline in a header is where it may break.
    pub headers: Vec<String>,
    /// How many leading columns hold text. The rest hold figures.
    pub text_columns: usize,
    /// What each column of figures means, from left to right. This may be empty.
    pub meanings: Vec<&'static str>,
    pub rows: Vec<Row>,
    /// How many rows of each group a terminal shows. A page shows them all.
    pub most_at_a_glance: Option<usize>,
}

pub enum Row {
    /// A heading for the rows under it.
    Group(String),
    Cells(Vec<Cell>),
}

pub enum Cell {
    Text(String),
    /// A page has room for the whole of a long key, and a terminal has not.
    Key {
        whole: String,
        short: String,
    },
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl Cell {
    pub fn key(key: &[u8], most_characters: usize) -> Self {
        Self::Key {
            whole: printable(key),
            short: short_name(key, most_characters),
        }
    }

    /// The text for a narrow place, with control characters escaped.
    pub fn brief(&self) -> String {
        match self {
            Self::Text(text) | Self::Key { short: text, .. } => printable(text),
        }
    }
}

/// Formats a ratio, as in "1.95×".
pub fn times(part: u64, whole: u64) -> String {
    let ratio = part as f64 / whole.max(1) as f64;
    if ratio < 10.0 {
        format!("{ratio:.2}×")
    } else {
        format!("{}×", significant(ratio))
    }
}

impl Table {
    pub fn new(text_columns: usize, headers: impl IntoIterator<Item: ToString>) -> Self {
        Self {
            headers: headers.into_iter().map(|text| text.to_string()).collect(),
            text_columns,
            ..Self::default()
        }
    }

    /// Starts a table with a row for each item. The caller then adds the columns.
    pub fn of<T>(items: &[T]) -> TableOf<'_, T> {
        let mut table = Self::default();
        table
            .rows
            .resize_with(items.len(), || Row::Cells(Vec::new()));
        TableOf { items, table }
    }

    pub fn push(&mut self, texts: impl IntoIterator<Item = String>) {
        let cells = texts.into_iter().map(Cell::Text);
        self.rows.push(Row::Cells(cells.collect()));
    }

    /// Starts a group with this name, unless it is already the current group.
    pub fn group(&mut self, name: &str) {
        let name = printable(name);
        let current = self.rows.iter().rfind(|row| matches!(row, Row::Group(_)));
        if !matches!(current, Some(Row::Group(current)) if *current == name) {
            self.rows.push(Row::Group(name));
        }
    }

    /// The first rows of each group. `None` stands for the rest of a group that is cut short.
    pub fn rows_at_a_glance(&self) -> impl Iterator<Item = Option<&Row>> {
        let most = self.most_at_a_glance.unwrap_or(self.rows.len());
        let mut in_group = 0;
        self.rows.iter().filter_map(move |row| {
            in_group = if matches!(row, Row::Group(_)) {
                0
            } else {
                in_group + 1
            };
            (in_group <= most + 1).then(|| Some(row).filter(|_| in_group <= most))
        })
    }

    /// The cells of one column, from top to bottom.
    pub fn column(&self, index: usize) -> impl Iterator<Item = &Cell> {
        self.rows.iter().filter_map(move |row| match row {
            Row::Cells(cells) => cells.get(index),
            Row::Group(_) => None,
        })
    }
}

/// Builds a table column by column, so that each heading stands beside the code for its cells.
pub struct TableOf<'a, T> {
    items: &'a [T],
    table: Table,
}

impl<T> TableOf<'_, T> {
    /// Adds a column of text. These must come before the figures.
    pub fn text<S: ToString>(mut self, heading: &str, text: impl Fn(&T) -> S) -> Self {
        self.table.text_columns += 1;
        self.figure(heading, |item| text(item).to_string())
    }

    /// Adds a column of keys, which a terminal shortens to `most_characters`.
    pub fn key(mut self, heading: &str, most_characters: usize, key: impl Fn(&T) -> &[u8]) -> Self {
        self.table.text_columns += 1;
        self.column(heading, |item| Cell::key(key(item), most_characters))
    }

    pub fn figure(self, heading: &str, text: impl Fn(&T) -> String) -> Self {
        self.column(heading, |item| text(item).into())
    }

    fn column(mut self, heading: &str, cell: impl Fn(&T) -> Cell) -> Self {
        self.table.headers.push(heading.into());
        for (item, row) in self.items.iter().zip(&mut self.table.rows) {
            if let Row::Cells(cells) = row {
                cells.push(cell(item));
            }
        }
        self
    }

    pub fn count(self, heading: &str, amount: impl Fn(&T) -> u64) -> Self {
        self.figure(heading, |item| count(amount(item)))
    }

    pub fn finish(self) -> Table {
        self.table
    }
}
