//! Requests grouped by key. Keys are independent, so one key's requests can run through an
//! algorithm in one go, with the state in registers and no table to look it up in.

use std::ops::Range;
use std::sync::Arc;

use super::counting_sort::CountingSort;
use super::extras::{Extras, cell};
use super::{Columns, KeyId, KeyTable};
use crate::model::Micros;

/// One key's requests, in time order.
#[derive(Clone, Copy)]
pub struct Requests<'a> {
    pub times: &'a [Micros],
    /// This is `None` if every cost is 1.
    pub costs: Option<&'a [u64]>,
}

impl Requests<'_> {
    /// The requests from the first time up to, but not including, the second.
    pub fn between(&self, from: Micros, until: Micros) -> Self {
        let [from, until] =
            [from, until].map(|edge| self.times.partition_point(|&time| time < edge));
        Self {
            times: &self.times[from..until],
            costs: self.costs.map(|costs| &costs[from..until]),
        }
    }

    pub fn len(&self) -> usize {
        self.times.len()
    }

    #[inline]
    pub fn cost(&self, index: usize) -> u64 {
        self.costs.map_or(1, |costs| costs[index])
    }

    /// Yields each request's time and cost.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (Micros, u64)> {
        self.times
            .iter()
            .enumerate()
            .map(|(index, &time)| (time, self.cost(index)))
    }

    pub fn total_cost(&self) -> u64 {
        self.costs
            .map_or(self.len() as u64, |costs| costs.iter().sum())
    }
}

/// An owned copy of one key's requests, which can outlive the trace.
#[derive(Default)]
pub struct KeyHistory {
    pub times: Vec<Micros>,
    pub costs: Option<Vec<u64>>,
}

impl KeyHistory {
    pub fn requests(&self) -> Requests<'_> {
        Requests {
            times: &self.times,
            costs: self.costs.as_deref(),
        }
    }
}

pub struct Grouped {
    pub names: Arc<KeyTable>,
    /// The index at which each key's requests begin, followed by the index at which the last key's
    /// requests end.
    pub(super) starts: Vec<u32>,
    pub(super) times: Vec<Micros>,
    pub(super) costs: Option<Vec<u64>>,
    pub extras: Extras,
}

/// The rows of a trace in time order, listed key by key.
pub struct RowsByKey {
    starts: Vec<u32>,
    pub rows: Vec<u32>,
}

impl RowsByKey {
    pub fn of(keys: &[KeyId], key_count: usize) -> Self {
        let sort = CountingSort::by_key(keys, key_count);
        Self {
            rows: sort.arrange(|row| row as u32),
            starts: sort.starts,
        }
    }

    #[inline]
    pub fn rows_of(&self, key: KeyId) -> &[u32] {
        &self.rows[self.starts[key as usize] as usize..self.starts[key as usize + 1] as usize]
    }

    pub fn work_runs(&self) -> Vec<(Range<KeyId>, u64)> {
        work_runs(&self.starts)
    }
}

/// Divides the keys into ranges that are each worth a thread's time, and gives the number of
/// requests in each. The largest come first, so that a very busy key is not left until last while
/// the other threads are idle.
fn work_runs(starts: &[u32]) -> Vec<(Range<KeyId>, u64)> {
    const REQUESTS_IN_A_RUN: u32 = 32 * 1024;
    let mut runs = Vec::new();
    let mut first = 0;
    for end in 1..starts.len() {
        let requests = starts[end] - starts[first];
        if requests >= REQUESTS_IN_A_RUN || end + 1 == starts.len() {
            runs.push((first as KeyId..end as KeyId, requests.into()));
            first = end;
        }
    }
    runs.sort_by_key(|&(_, requests)| std::cmp::Reverse(requests));
    runs
}

/// Takes a column of plain words as times. The vector is reused, since a word and a time have the
/// same size.
pub(super) fn as_times(words: Vec<u64>) -> Vec<Micros> {
    words.into_iter().map(Micros).collect()
}

impl Grouped {
    /// Groups the requests by key. Each key's requests keep the order that they have in `columns`.
    pub fn of(columns: &Columns) -> Self {
        let sort = CountingSort::by_key(&columns.keys, columns.names.len());
        Self {
            names: Arc::clone(&columns.names),
            times: as_times(sort.arrange(|row| columns.times[row].0)),
            costs: columns
                .costs
                .as_ref()
                .map(|costs| sort.arrange(|row| costs[row])),
            extras: columns
                .extras
                .map(|column| sort.arrange(|row| cell(column, row))),
            starts: sort.starts,
        }
    }

    pub fn keys(&self) -> Range<KeyId> {
        0..self.names.len() as KeyId
    }

    #[inline]
    pub fn places(&self, key: KeyId) -> Range<usize> {
        self.starts[key as usize] as usize..self.starts[key as usize + 1] as usize
    }

    #[inline]
    pub fn requests(&self, key: KeyId) -> Requests<'_> {
        let places = self.places(key);
        Requests {
            times: &self.times[places.clone()],
            costs: self.costs.as_ref().map(|costs| &costs[places]),
        }
    }

    pub fn work_runs(&self) -> Vec<(Range<KeyId>, u64)> {
        work_runs(&self.starts)
    }

    /// Copies one key's requests, as a trace of their own.
    pub(super) fn columns_of(&self, key: KeyId) -> Columns {
        let requests = self.requests(key);
        let mut names = KeyTable::default();
        Columns {
            times: requests.times.to_vec(),
            keys: vec![names.intern(self.names.name(key)); requests.len()],
            costs: requests.costs.map(<[u64]>::to_vec),
            names: Arc::new(names),
            extras: self.extras.of_rows(self.places(key)),
        }
    }

    /// Drops these keys and their requests.
    pub(super) fn without(mut self, left_out: &[Vec<u8>]) -> Self {
        if left_out.iter().all(|name| self.names.find(name).is_none()) {
            return self;
        }
        let (names, new_ids) = self.names.without(left_out);
        let kept = self.keys().filter(|&key| new_ids[key as usize].is_some());
        self.extras = self
            .extras
            .of_rows(kept.clone().flat_map(|key| self.places(key)));
        let mut starts = vec![0];
        let mut end = 0;
        for key in kept {
            let places = self.places(key);
            self.times.copy_within(places.clone(), end);
            if let Some(costs) = &mut self.costs {
                costs.copy_within(places.clone(), end);
            }
            end += places.len();
            starts.push(end as u32);
        }
        Self {
            names: Arc::new(names),
            starts,
            ..self
        }
    }

    /// Puts each key's requests in time order; ties keep their order.
    pub(super) fn sort_each_key(&mut self) {
        for key in self.keys() {
            let places = self.places(key);
            let times = &mut self.times[places.clone()];
            if times.is_sorted() {
                continue;
            }
            if self.costs.is_none() && self.extras.is_empty() {
                times.sort_unstable();
                continue;
            }
            let mut order: Vec<usize> = places.clone().collect();
            order.sort_by_key(|&place| self.times[place]);
            rearrange(&mut self.times, places.start, &order);
            if let Some(costs) = &mut self.costs {
                rearrange(costs, places.start, &order);
            }
            for column in self
                .extras
                .columns
                .iter_mut()
                .filter(|column| !column.is_empty())
            {
                rearrange(column, places.start, &order);
            }
        }
    }
}

/// Overwrites the column from `start` on with the values that were at the places in `order`.
fn rearrange<T: Copy>(column: &mut [T], start: usize, order: &[usize]) {
    let values: Vec<T> = order.iter().map(|&place| column[place]).collect();
    column[start..][..order.len()].copy_from_slice(&values);
}
