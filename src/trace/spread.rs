//! Moves each request to a random time within its tick.
//!
//! That time depends only on the seed, the key and the request's position among the key's requests,
//! so the order of files and rows does not matter. Requests that land on one instant are ordered by
//! their keys' names.

use std::sync::Arc;

use rayon::prelude::*;

use super::{Collector, Columns, Facts, KeyId, Workload};
use crate::model::random::{scramble, stable_hash};
use crate::model::time::{MAX_TIME, MICROSECOND};
use crate::model::{Micros, Result};

/// Gives the new times of one key's requests, in turn.
struct Spreader {
    seed: u64,
    requests: u64,
}

impl Spreader {
    fn of_key(name: &[u8], seed: u64) -> Self {
        Self {
            seed: scramble(seed, stable_hash(name)),
            requests: 0,
        }
    }

    #[inline]
    fn next(&mut self, time: Micros, tick: Micros) -> Micros {
        let offset = Micros(scramble(self.seed, self.requests)) % tick;
        self.requests += 1;
        MAX_TIME.min(time + offset)
    }
}

impl Workload {
    pub fn spread_into(&self, collector: &mut Collector, seed: u64) -> Result<()> {
        let hides = self.legend.profiles().len() > 1;
        collector.orders_ties_by_name |= collector.is_empty();
        let mut spreader = Spreader::of_key(b"", seed);
        self.for_each_row_by_key(|mut row, rank| {
            if rank == 0 {
                spreader = Spreader::of_key(row.name, seed);
            }
            row.time = spreader.next(row.time, self.facts.tick);
            self.copy(row, hides, collector)
        })
    }

    pub fn spread(&self, seed: u64) -> Result<Self> {
        match self.in_memory() {
            Ok((columns, _)) if !self.legend.has_accounts() => Ok(self.reordered(columns, seed)),
            _ => {
                let mut collector = self.collector();
                self.spread_into(&mut collector, seed)?;
                collector.finish()
            }
        }
    }

    /// A copy in memory can share the numbers of the keys, and needs only a new order.
    fn reordered(&self, columns: &Columns, seed: u64) -> Self {
        let (names, tick) = (&columns.names, self.facts.tick);
        let spreader_of = |key| Spreader::of_key(names.name(key as KeyId), seed);
        let mut spreaders = Vec::from_iter((0..names.len()).map(spreader_of));
        let mut rows = columns.rows();
        for (time, _, key) in &mut rows {
            *time = spreaders[*key as usize].next(*time, tick);
        }
        // A request cannot pass one that came a whole tick later.
        let logged = |row: u32| columns.times[row as usize];
        rows.par_chunk_by_mut(|one, next| logged(next.1) < logged(one.1) + tick)
            .for_each(|near| {
                near.sort_unstable_by(|one, other| {
                    let in_a_tie = |&(_, row, key): &(_, u32, KeyId)| (names.name(key), row);
                    (one.0.cmp(&other.0)).then_with(|| in_a_tie(one).cmp(&in_a_tie(other)))
                })
            });
        let facts = Facts {
            start: rows[0].0,
            end: rows[rows.len() - 1].0,
            tick: MICROSECOND,
            keys: 0,
            busiest_requests: 0,
            ..self.facts.clone()
        };
        let copy = columns.with_rows(rows);
        Self::whole(copy, Arc::clone(&self.legend), facts, self.budget)
    }
}

#[test]
fn a_trace_is_spread_in_memory_as_it_is_through_a_collector() {
    use crate::testing::{any_rules, cases, rulings, small_quota};

    for (case, mut random) in cases(100) {
        let (set, mut workload) = any_rules(&mut random, small_quota, false);
        workload.facts.tick = Micros(10u64.pow(1 + case as u32 % 4));
        let mut collector = workload.collector();
        workload.spread_into(&mut collector, case).unwrap();
        let [quick, collected] = [workload.spread(case), collector.finish()].map(|copy| {
            let copy = copy.unwrap();
            let columns = copy.in_memory().unwrap().0;
            let named = |request: super::Request| {
                let name = columns.names.name(request.key).to_vec();
                (request.time, name, request.cost)
            };
            (
                Vec::from_iter(columns.iter().map(named)),
                rulings(&copy, &set),
            )
        });
        assert!(quick == collected, "case {case}");
    }
}
