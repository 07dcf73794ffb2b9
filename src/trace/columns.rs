use std::sync::Arc;

use rayon::prelude::*;

use super::extras::Extras;
use super::{Batch, KeyId, KeyTable, ONE_KEY, Requests};
use crate::model::Micros;

#[derive(Debug, Clone, Copy)]
pub struct Request {
    pub time: Micros,
    pub key: KeyId,
    pub cost: u64,
}

/// Requests, stored with one column for each field. In a [`Workload`](super::Workload) they are in
/// time order.
#[derive(Default)]
pub struct Columns {
    pub times: Vec<Micros>,
    pub keys: Vec<KeyId>,
    /// This stays `None` as long as every cost is 1.
    pub costs: Option<Vec<u64>>,
    pub names: Arc<KeyTable>,
    pub extras: Extras,
}

impl Columns {
    pub fn len(&self) -> usize {
        self.times.len()
    }

    #[inline]
    pub fn get(&self, row: usize) -> Request {
        let cost = self.costs.as_ref().map_or(1, |costs| costs[row]);
        Request {
            time: self.times[row],
            key: self.keys[row],
            cost,
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Request> {
        (0..self.len()).map(|row| self.get(row))
    }

    /// The times and the costs, as if they were all one key's.
    pub fn requests(&self) -> Requests<'_> {
        Requests {
            times: &self.times,
            costs: self.costs.as_deref(),
        }
    }

    /// Copies the requests with one key for them all, as a global limit sees them.
    pub fn under_one_key(&self) -> Self {
        let mut names = KeyTable::default();
        let keys = vec![names.intern(ONE_KEY); self.len()];
        Self {
            times: self.times.clone(),
            keys,
            costs: self.costs.clone(),
            names: Arc::new(names),
            extras: Extras::default(),
        }
    }

    /// Copies the requests, leaving out those of the keys in `left_out`.
    pub(super) fn without(&self, left_out: &[Vec<u8>]) -> Self {
        let (names, new_ids) = self.names.without(left_out);
        let mut kept = Self {
            names: Arc::new(names),
            costs: self.costs.as_ref().map(|_| Vec::new()),
            extras: self
                .extras
                .of_rows((0..self.len()).filter(|&row| new_ids[self.keys[row] as usize].is_some())),
            ..Self::default()
        };
        for request in self.iter() {
            let Some(key) = new_ids[request.key as usize] else {
                continue;
            };
            kept.times.push(request.time);
            kept.keys.push(key);
            if let Some(costs) = &mut kept.costs {
                costs.push(request.cost);
            }
        }
        kept
    }

    pub(super) fn append(&mut self, batch: &Batch) {
        if !batch.costs.is_empty() {
            self.costs
                .get_or_insert_with(|| vec![1; self.times.len()])
                .extend(&batch.costs);
        }
        self.times.extend(&batch.times);
        if let Some(costs) = &mut self.costs {
            costs.resize(self.times.len(), 1);
        }
        Arc::make_mut(&mut self.names).intern_all(&batch.keys, &mut self.keys);
    }

    /// Sorts the requests by time. Those with equal times keep their input order.
    pub(super) fn sort_by_time(&mut self) {
        if self.times.is_sorted() {
            return;
        }
        let mut rows = self.rows();
        rows.par_sort_unstable_by_key(|&(time, row, _)| (time, row));
        *self = self.with_rows(rows);
    }

    /// Orders the requests of each instant by their keys' names. They must be in time order.
    pub(super) fn order_ties_by_name(&mut self) {
        if self.times.windows(2).all(|pair| pair[0] != pair[1]) {
            return;
        }
        let mut rows = self.rows();
        for instant in rows.chunk_by_mut(|one, other| one.0 == other.0) {
            instant.sort_by_key(|&(.., key)| self.names.name(key));
        }
        *self = self.with_rows(rows);
    }

    /// Lists each request's time, row and key.
    pub(super) fn rows(&self) -> Vec<(Micros, u32, KeyId)> {
        (0..self.len())
            .map(|row| (self.times[row], row as u32, self.keys[row]))
            .collect()
    }

    /// Copies the requests in the order of `rows`, and with the times that are given there.
    pub(super) fn with_rows(&self, rows: Vec<(Micros, u32, KeyId)>) -> Self {
        let places = || rows.iter().map(|&(_, row, _)| row as usize);
        let ((times, keys), extras) = rayon::join(
            || rows.iter().map(|&(time, _, key)| (time, key)).unzip(),
            || self.extras.of_rows(places()),
        );
        Self {
            times,
            keys,
            costs: self
                .costs
                .as_ref()
                .map(|costs| places().map(|row| costs[row]).collect()),
            names: Arc::clone(&self.names),
            extras,
        }
    }
}
