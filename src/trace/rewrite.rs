//! Copies of a trace in which something differs, such as the times.

use std::cmp::Reverse;

use super::extras::{Extras, Mark, Profile};
use super::{Collector, Columns, KeyTable, Workload};
use crate::model::{Micros, Result};

/// A request on its way from one trace into another.
#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    pub name: &'a [u8],
    pub time: Micros,
    cost: u64,
    extras: &'a Extras,
    place: usize,
    is_hidden: bool,
    /// A duration to replace its own.
    duration: Option<Micros>,
}

impl Workload {
    fn row<'a>(
        &self,
        name: &'a [u8],
        (time, cost): (Micros, u64),
        extras: &'a Extras,
        place: usize,
    ) -> Row<'a> {
        Row {
            name,
            time,
            cost,
            extras,
            place,
            is_hidden: self
                .legend
                .has_own_mark(extras.profile(place), Mark::HIDDEN),
            duration: None,
        }
    }

    fn row_of<'a>(&self, columns: &'a Columns, row: usize) -> Row<'a> {
        let request = columns.get(row);
        let name = columns.names.name(request.key);
        self.row(name, (request.time, request.cost), &columns.extras, row)
    }

    /// Visits the requests key by key, each with its position among its key's.
    pub(super) fn for_each_row_by_key(
        &self,
        mut visit: impl FnMut(Row, usize) -> Result<()>,
    ) -> Result<()> {
        self.for_each_part(|part| {
            for key in part.keys() {
                let name = part.names.name(key);
                let requests = part.requests(key);
                for (rank, (request, place)) in requests.iter().zip(part.places(key)).enumerate() {
                    visit(self.row(name, request, &part.extras, place), rank)?;
                }
            }
            Ok(())
        })
    }

    /// With `hides`, the row has extras even if nothing is wanted of its fields.
    pub(super) fn copy(&self, row: Row, hides: bool, collector: &mut Collector) -> Result<()> {
        let wants = self.legend.wants();
        if hides || !wants.is_empty() {
            let pending = collector.next_extras();
            let draft = pending.draft_copy(&self.legend, row.extras, row.place, row.name);
            if let Some((number, duration)) = wants.number_of_duration().zip(row.duration) {
                draft.costs[number] = duration.0;
            }
            pending.keep_draft_as(row.is_hidden);
        }
        collector.push(row.time, row.name, row.cost)
    }

    /// Makes a trace in which each request is replaced by those that `edit` gives for it.
    fn rewritten(&self, edit: impl Fn(Row) -> [Option<Row>; 2]) -> Result<Self> {
        let mut collector = self.collector();
        let mut add = |row: Row| {
            let mut rows = edit(row).into_iter().flatten();
            rows.try_for_each(|row| self.copy(row, true, &mut collector))
        };
        // Clients that share a limit must keep their order within an instant.
        if self.is_split() && self.stretches().is_err() {
            self.for_each_row_by_key(|row, _| add(row))?;
        } else {
            self.for_each_stretch(|columns| {
                (0..columns.len()).try_for_each(|row| add(self.row_of(columns, row)))
            })?;
        }
        self.finish_copy(collector)
    }

    /// The copy's times no longer show the clock that they were logged by.
    fn finish_copy(&self, collector: Collector) -> Result<Self> {
        let mut copy = collector.finish()?;
        copy.facts.tick = self.facts.tick;
        Ok(copy)
    }

    /// Makes a trace of these rows, each at a new time. The rows must be in order of their new
    /// times.
    pub fn at_other_times(&self, rows: impl Iterator<Item = (u32, Micros)>) -> Result<Self> {
        let columns = self.in_memory()?.0;
        let mut collector = self.collector();
        for (row, time) in rows {
            let row = self.row_of(columns, row as usize);
            self.copy(Row { time, ..row }, false, &mut collector)?;
        }
        self.finish_copy(collector)
    }

    /// Hides the requests of these clients. They still use up the limits that they share.
    pub fn hiding(&self, clients: &[Vec<u8>]) -> Result<Self> {
        self.rewritten(|row| {
            let is_hidden = row.is_hidden || clients.iter().any(|client| client == row.name);
            [Some(Row { is_hidden, ..row }), None]
        })
    }

    /// Drops the hidden requests of the clients that have other requests too.
    pub fn hiding_only_whole_clients(&self) -> Result<Self> {
        let mut shown = KeyTable::default();
        self.for_each_row_by_key(|row, _| {
            if !row.is_hidden {
                shown.intern(row.name);
            }
            Ok(())
        })?;
        self.rewritten(|row| {
            let stays = !row.is_hidden || shown.find(row.name).is_none();
            [stays.then_some(row), None]
        })
    }

    /// Follows each request whose profile passes the test with a hidden twin.
    pub fn with_hidden_twins(&self, has_a_twin: impl Fn(Profile) -> bool) -> Result<Self> {
        self.rewritten(|row| {
            let twin = Row {
                is_hidden: true,
                ..row
            };
            [
                Some(row),
                has_a_twin(row.extras.profile(row.place)).then_some(twin),
            ]
        })
    }

    pub fn with_every_duration(&self, duration: Micros) -> Result<Self> {
        let duration = Some(duration);
        self.rewritten(|row| [Some(Row { duration, ..row }), None])
    }

    /// The rows in time order, with those of one instant ordered by their durations.
    fn rows_by_duration(&self, columns: &Columns, is_longest_first: bool) -> Vec<usize> {
        let mut rows = Vec::from_iter(0..columns.len());
        let Some(number) = self.legend.wants().number_of_duration() else {
            return rows;
        };
        let duration = |&row: &usize| columns.extras.cost(number, row);
        for instant in rows.chunk_by_mut(|&one, &other| columns.times[one] == columns.times[other])
        {
            if is_longest_first {
                instant.sort_by_key(|row| Reverse(duration(row)));
            } else {
                instant.sort_by_key(duration);
            }
        }
        rows
    }

    /// How many requests would move if those of each instant were put with the longest first.
    pub fn ties_not_longest_first(&self) -> Result<u64> {
        let mut moved = 0;
        self.for_each_stretch(|columns| {
            let rows = self.rows_by_duration(columns, true).into_iter().enumerate();
            moved += rows.filter(|&(place, row)| place != row).count() as u64;
            Ok(())
        })?;
        Ok(moved)
    }

    pub fn with_ties_by_duration(&self, is_longest_first: bool) -> Result<Self> {
        let mut collector = self.collector();
        self.for_each_stretch(|columns| {
            let mut rows = self.rows_by_duration(columns, is_longest_first).into_iter();
            rows.try_for_each(|row| self.copy(self.row_of(columns, row), false, &mut collector))
        })?;
        self.finish_copy(collector)
    }
}
