//! Requests grouped by key. Keys are independent, so one key's requests can run through an
//! algorithm in one go, with the state in registers and no table to look it up in.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;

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
}

/// Takes a column of plain words as times. The vector is reused, since both have one size.
pub(super) fn as_times(words: Vec<u64>) -> Vec<Micros> {
    words.into_iter().map(Micros).collect()
}

impl Grouped {
    /// Groups the requests by key. Each key's requests keep the order that they have in `columns`.
    pub fn of(columns: &Columns) -> Self {
        let sort = CountingSort::by_key(columns);
        Self {
            names: Arc::clone(&columns.names),
            times: as_times(sort.arrange(|row| columns.times[row].0)),
            costs: columns
                .costs
                .as_ref()
                .map(|costs| sort.arrange(|row| costs[row])),
            starts: sort.starts,
        }
    }

    /// Returns, for each index in the grouped order, the row of `columns` that it came from.
    pub fn source_rows(columns: &Columns) -> Vec<u64> {
        CountingSort::by_key(columns).arrange(|row| row as u64)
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

    /// Divides the keys into ranges that are each worth a thread's time, and gives the number of
    /// requests in each. The largest come first, so that a very busy key is not left until last
    /// while the other threads are idle.
    pub fn work_runs(&self) -> Vec<(Range<KeyId>, u64)> {
        const REQUESTS_IN_A_RUN: usize = 32 * 1024;
        let mut runs = Vec::new();
        let mut first = 0;
        for key in self.keys() {
            let requests = self.places(key).end - self.places(first).start;
            if requests >= REQUESTS_IN_A_RUN || key + 1 == self.keys().end {
                runs.push((first..key + 1, requests as u64));
                first = key + 1;
            }
        }
        runs.sort_by_key(|&(_, requests)| std::cmp::Reverse(requests));
        runs
    }

    /// Drops these keys and their requests.
    pub(super) fn without(mut self, left_out: &[Vec<u8>]) -> Self {
        if left_out.iter().all(|name| self.names.find(name).is_none()) {
            return self;
        }
        let (names, new_ids) = self.names.without(left_out);
        let mut starts = vec![0];
        let mut end = 0;
        for key in self.keys().filter(|&key| new_ids[key as usize].is_some()) {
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
            match &mut self.costs {
                _ if times.is_sorted() => {}
                None => times.sort_unstable(),
                Some(costs) => {
                    let costs = &mut costs[places];
                    let mut rows: Vec<_> =
                        times.iter().copied().zip(costs.iter().copied()).collect();
                    rows.sort_by_key(|&(time, _)| time);
                    for (index, row) in rows.into_iter().enumerate() {
                        (times[index], costs[index]) = row;
                    }
                }
            }
        }
    }
}

/// A stable counting sort in which each thread places one stretch of the rows.
struct CountingSort<'a> {
    keys: &'a [KeyId],
    stretch: usize,
    /// For each stretch and key, the index in the output of that key's first row in the stretch.
    firsts: Vec<Vec<u32>>,
    starts: Vec<u32>,
}

impl<'a> CountingSort<'a> {
    fn by_key(columns: &'a Columns) -> Self {
        let key_count = columns.names.len();
        // Each stretch needs a count for every key, so the more keys there are, the fewer stretches
        // are used.
        let stretches = rayon::current_num_threads()
            .min(columns.len() / (2 * key_count + 1))
            .max(1);
        let stretch = columns.len().div_ceil(stretches).max(1);
        let count = |keys: &[KeyId]| {
            let mut counts = vec![0u32; key_count];
            keys.iter().for_each(|&key| counts[key as usize] += 1);
            counts
        };
        let mut firsts: Vec<Vec<u32>> = columns.keys.par_chunks(stretch).map(count).collect();
        let mut starts = vec![0];
        let mut next = 0;
        for key in 0..key_count {
            for counts in &mut firsts {
                next += std::mem::replace(&mut counts[key], next);
            }
            starts.push(next);
        }
        Self {
            keys: &columns.keys,
            stretch,
            firsts,
            starts,
        }
    }

    fn arrange(&self, value: impl Fn(usize) -> u64 + Sync) -> Vec<u64> {
        const BATCH: usize = 512;
        // The threads write to interleaved places in one vector. Relaxed atomics allow that safely,
        // and compile to plain stores.
        let arranged: Vec<AtomicU64> = (0..self.keys.len())
            .into_par_iter()
            .map(|_| AtomicU64::new(0))
            .collect();
        self.keys
            .par_chunks(self.stretch)
            .zip(&self.firsts)
            .enumerate()
            .for_each(|(index, (keys, firsts))| {
                let mut next = firsts.clone();
                // A batch's places are found before any is written to, so that the cache misses
                // overlap.
                let mut places = [0; BATCH];
                for (first_row, keys) in (index * self.stretch..)
                    .step_by(BATCH)
                    .zip(keys.chunks(BATCH))
                {
                    for (place, &key) in places.iter_mut().zip(keys) {
                        *place = next[key as usize];
                        next[key as usize] += 1;
                    }
                    for (row, &place) in (first_row..).zip(&places[..keys.len()]) {
                        arranged[place as usize].store(value(row), Relaxed);
                    }
                }
            });
        arranged.into_iter().map(AtomicU64::into_inner).collect()
    }
}
