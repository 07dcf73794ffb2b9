//! Where a row's fields are kept while it is read. Only the columns in use get a slot, and so do
//! the fields that are worked out from others.

use std::borrow::Cow;
use std::sync::Arc;

use super::by_name::Field;
use super::lookup::{Lookup, LookupFile};
use crate::logs::format::layout::{Cells, FileLayout};
use crate::model::text::quoted;
use crate::model::{Message, Result, bad_input, message};
use crate::option_name::OptionName;
use crate::trace::field::filter::Filter;
use crate::trace::field::names::same_name;
use crate::trace::field::part::Part;

#[derive(Debug, Clone)]
pub struct Used {
    pub name: String,
    pub slot: usize,
    pub part: Part,
    /// Whether the file writes `-` where a request lacks the field.
    pub dash_means_absent: bool,
}

impl Used {
    /// Whether a value of this field stands for none. In a table, a dash is a real value.
    #[inline(always)]
    pub fn means_absent(&self, value: &[u8]) -> bool {
        self.dash_means_absent && matches!(value, b"" | b"-")
    }

    #[inline(always)]
    pub fn passes(&self, filter: &Filter, cells: &Cells) -> bool {
        let value = self.get(cells).unwrap_or_default();
        if self.means_absent(&value) {
            filter.keeps_if_absent()
        } else {
            filter.keeps(&value)
        }
    }

    #[inline(always)]
    pub fn get<'c>(&self, cells: &'c Cells) -> Option<Cow<'c, [u8]>> {
        let value = self.cell(cells)?;
        if self.part == Part::Whole {
            Some(value.into())
        } else {
            Some(self.part.of(value))
        }
    }

    #[inline(always)]
    pub fn require<'c>(&self, cells: &'c Cells) -> Result<Cow<'c, [u8]>, Message> {
        self.get(cells).ok_or_else(|| self.absent("missing"))
    }

    /// The whole cell, as the file has it.
    #[inline(always)]
    pub fn cell<'c>(&self, cells: &'c Cells) -> Option<&'c [u8]> {
        cells.values[self.slot].as_deref()
    }

    #[inline(always)]
    pub fn require_cell<'c>(&self, cells: &'c Cells) -> Result<&'c [u8], Message> {
        self.cell(cells).ok_or_else(|| self.absent("missing"))
    }

    #[cold]
    pub fn absent(&self, how: &str) -> Message {
        let filter = OptionName::Where.set_to(format!("'{}!='", self.name));
        message![
            quoted(&self.name),
            " is {how}. Fill it in, or leave such rows out with ",
            filter
        ]
    }

    #[cold]
    pub fn wrong(&self, value: &[u8], problem: Message) -> Message {
        message![
            quoted(value),
            " in column ",
            quoted(&self.name),
            " ",
            problem
        ]
    }
}

/// The slots of a path and a query that a log writes apart, and the slot that they are joined in.
pub struct JoinedUrl {
    path: usize,
    query: usize,
    url: usize,
}

impl JoinedUrl {
    pub fn fill(&self, cells: &mut Cells) {
        let query = cells.values[self.query]
            .as_deref()
            .filter(|&query| query != b"-")
            .unwrap_or_default();
        let query = query.strip_prefix(b"?").unwrap_or(query);
        cells.values[self.url] = match &cells.values[self.path] {
            Some(path) if !query.is_empty() && !path.contains(&b'?') => {
                Some([path, &b"?"[..], query].concat().into())
            }
            path => path.clone(),
        };
    }
}

/// A lookup table, the field that finds its row, and the slots that the row's values go into.
pub struct Join {
    pub table: Arc<Lookup>,
    by: Used,
    first_slot: usize,
}

impl Join {
    /// Returns whether the table lists the request. If it does not, the new fields are empty.
    pub fn fill<'a>(&'a self, cells: &mut Cells<'a>) -> bool {
        let found = self
            .table
            .values_for(&self.by.get(cells).unwrap_or_default());
        let is_listed = found.is_some();
        let mut values = found.into_iter().flatten();
        for slot in &mut cells.values[self.first_slot..][..self.table.fields.len()] {
            *slot = Some(Cow::Borrowed(values.next().unwrap_or_default()));
        }
        is_listed
    }
}

/// Gives a slot to each column that is in use.
pub struct Slots<'a> {
    layout: &'a FileLayout,
    pub columns: Vec<usize>,
    pub joined_url: Option<JoinedUrl>,
    pub joins: Vec<Join>,
    /// The fields that lookup tables add.
    looked_up: Vec<Field>,
}

impl<'a> Slots<'a> {
    pub const NO_COLUMN: usize = usize::MAX;

    pub fn new(layout: &'a FileLayout) -> Self {
        Self {
            layout,
            columns: Vec::new(),
            joined_url: None,
            joins: Vec::new(),
            looked_up: Vec::new(),
        }
    }

    /// Makes the table's columns fields that can be asked for.
    pub fn join(&mut self, file: &LookupFile) -> Result<()> {
        // A number would stand for a column of the trace, and is no name.
        let is_a_field =
            |name: &str| name.contains(char::is_alphabetic) && self.find(name, "".into()).is_ok();
        let table = file.matched_by(&is_a_field)?;
        let purpose = format!(
            "{}, one of whose columns must be a field of the trace",
            table.file
        );
        let by = self.find(&table.by, purpose.into())?;
        let by = self.take(by);
        let first_slot = self.columns.len();
        for name in &table.fields {
            let looked_up = self.looked_up.iter().map(|field| &field.name);
            let mut known = self.layout.fields.iter().chain(looked_up);
            if !name.is_empty() && known.any(|other| same_name(other, name)) {
                return Err(bad_input!(
                    "{} has a column {}, and the requests have that field already: \
                     rename or remove the column",
                    table.file,
                    quoted(name)
                ));
            }
            let column = Cells::OUTSIDE_THE_FILE + self.looked_up.len();
            self.columns.push(column);
            self.looked_up.push(Field {
                name: name.clone(),
                column,
                part: Part::Whole,
            });
        }
        self.joins.push(Join {
            table,
            by,
            first_slot,
        });
        Ok(())
    }

    /// Finds a field that an option names, in the file or in a lookup table.
    pub fn require(&self, name: &str, option: OptionName) -> Result<Field> {
        self.find_for(name, option, option.into())
    }

    /// The same, for a name that comes from elsewhere. `purpose` says from where.
    pub fn find(&self, name: &str, purpose: Message) -> Result<Field> {
        self.find_for(name, OptionName::Where, purpose)
    }

    fn find_for(&self, name: &str, option: OptionName, purpose: Message) -> Result<Field> {
        match self
            .looked_up
            .iter()
            .find(|field| same_name(&field.name, name))
        {
            Some(field) => Ok(field.clone()),
            None => self
                .layout
                .lookup(name, option)?
                .ok_or_else(|| self.layout.lacks(name, purpose, &self.looked_up)),
        }
    }

    /// A field that no row fills in.
    pub fn always_empty(name: &str) -> Field {
        Field {
            name: name.into(),
            column: Self::NO_COLUMN,
            part: Part::Whole,
        }
    }

    fn of_column(&mut self, column: usize) -> usize {
        self.columns
            .iter()
            .position(|&used| used == column)
            .unwrap_or_else(|| {
                self.columns.push(column);
                self.columns.len() - 1
            })
    }

    pub fn take(&mut self, field: Field) -> Used {
        let mut slot = self.of_column(field.column);
        if let Some(query) = self
            .layout
            .query_column()
            .filter(|_| field.part == Part::PathAndQuery)
        {
            let path = slot;
            // The whole URL counts as one more column, after the last.
            slot = self.of_column(self.layout.fields.len());
            self.joined_url = Some(JoinedUrl {
                path,
                query: self.of_column(query),
                url: slot,
            });
        }
        Used {
            name: field.name,
            slot,
            part: field.part,
            dash_means_absent: self.layout.dash_means_absent(field.column),
        }
    }
}
