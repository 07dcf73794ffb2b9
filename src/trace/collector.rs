//! Gathers requests into a workload, within a memory budget.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::extras::{Extractor, Fields, Legend, PendingExtras, Wants};
use super::runs::Runs;
use super::spill::Spill;
use super::{Batch, Budget, Columns, Facts, KeyTable, Name, Workload};
use crate::model::time::{MICROSECOND, SECOND};
use crate::model::{Error, Micros, Result, bad_input};

const OTHER_KEYS: &str = "a policy with a rule whose key differs from the trace's";
/// Once a trace is known not to fit, its requests are counted for this long, to say what it needs.
const LONGEST_COUNT: Duration = Duration::from_secs(3);

/// Where the requests go that have no room in memory.
enum Overflow {
    /// Clients are independent, so their order among each other is not kept.
    ByKey(Spill),
    InTimeOrder(Runs),
    /// The trace is to be refused, and its requests are only counted.
    Nowhere {
        work: &'static str,
        bytes_per_request: f64,
        since: Instant,
    },
}

/// Adds to a total of costs. Since the total is checked here, no later sum of costs can overflow.
pub fn add_costs(total: u64, more: u64) -> Result<u64> {
    total
        .checked_add(more)
        .filter(|&total| total <= 10u64.pow(19))
        .ok_or_else(|| {
            bad_input!("the costs add up to more than 10^19: give them in a larger unit")
        })
}

pub struct Collector {
    /// This is `None` if nothing is wanted of the requests' fields.
    extractor: Option<Arc<Extractor>>,
    legend: Legend,
    budget: Budget,
    columns: Columns,
    pending: Batch,
    overflow: Option<Overflow>,
    /// Whether requests of one instant are ordered by their keys' names, and not as they came.
    pub(super) orders_ties_by_name: bool,
    facts: Facts,
}

impl Collector {
    pub fn new(budget: Budget) -> Self {
        Self::wanting(Arc::default(), budget)
    }

    pub fn wanting(wants: Arc<Wants>, mut budget: Budget) -> Self {
        budget.for_extras = wants.bytes_per_request();
        let facts = Facts {
            start: Micros::MAX,
            tick: SECOND,
            ..Facts::default()
        };
        Self {
            extractor: (!wants.is_empty()).then(|| Arc::new(Extractor::new(Arc::clone(&wants)))),
            legend: Legend::new(wants),
            budget,
            columns: Columns::default(),
            pending: Batch::default(),
            overflow: None,
            orders_ties_by_name: false,
            facts,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.facts.requests == 0 && self.pending.len() == 0
    }

    /// Fails early if the trace must stay whole and this many requests are sure not to fit.
    pub fn expect(&self, requests: u64) -> Result<()> {
        let needed = self.budget.needed(requests, false, 0, 0);
        match self.budget.whole_for {
            Some(work) if !self.budget.admits(requests, needed) => {
                Err(self.budget.exceeded_by(work, requests, needed, false))
            }
            _ => Ok(()),
        }
    }

    #[inline]
    pub fn push(&mut self, time: Micros, key: &[u8], cost: u64) -> Result<()> {
        self.pending.push(time, Name::alone(key), cost);
        if self.pending.len() < 4096 {
            Ok(())
        } else {
            self.append_pending()
        }
    }

    pub fn extractor(&self) -> Option<&Arc<Extractor>> {
        self.extractor.as_ref()
    }

    /// Adds a request that has fields, in the order in which they are wanted.
    pub fn push_with(
        &mut self,
        time: Micros,
        key: &[u8],
        cost: u64,
        fields: &(impl Fields + ?Sized),
    ) -> Result<()> {
        if let Some(extractor) = &self.extractor {
            extractor
                .extract(fields, key, &mut self.pending.extras)
                .map_err(|problem| bad_input!([problem]))?;
        }
        self.push(time, key, cost)
    }

    /// The extras of the next request that is pushed.
    pub(super) fn next_extras(&mut self) -> &mut PendingExtras {
        &mut self.pending.extras
    }

    pub fn append(&mut self, batch: &Batch) -> Result<()> {
        self.append_pending()?;
        self.take_in(batch)
    }

    pub fn finish(mut self) -> Result<Workload> {
        self.append_pending()?;
        if self.facts.requests == 0 {
            return Err(bad_input!("the trace has no requests"));
        }
        match self.overflow.take() {
            Some(Overflow::Nowhere {
                work,
                bytes_per_request,
                ..
            }) => Err(self.refusal(work, bytes_per_request, true)),
            Some(Overflow::ByKey(mut spill)) => {
                spill.write(self.columns)?;
                Workload::split(spill, None, Arc::new(self.legend), self.facts, self.budget)
            }
            Some(Overflow::InTimeOrder(mut runs)) => {
                runs.write(&self.take_in_time_order())?;
                self.merge(runs)
            }
            None => {
                let mut columns = self.take_in_time_order();
                if self.orders_ties_by_name {
                    columns.order_ties_by_name();
                }
                self.legend.complete_keys(&mut columns);
                Ok(Workload::whole(
                    columns,
                    Arc::new(self.legend),
                    self.facts,
                    self.budget,
                ))
            }
        }
    }

    fn take_in_time_order(&mut self) -> Columns {
        let mut columns = std::mem::take(&mut self.columns);
        if self.facts.out_of_order > 0 {
            columns.sort_by_time();
        }
        columns
    }

    /// Whether rules mix clients, or the requests of one instant may be reordered by their durations.
    fn needs_the_order(&self) -> bool {
        self.budget.mixes_clients || self.legend.wants().duration_field().is_some()
    }

    /// Writes the trace split by key, and in time order too if that is needed.
    fn merge(mut self, runs: Runs) -> Result<Workload> {
        let mut spill = Spill::create()?;
        let mut in_order = self.needs_the_order().then(Runs::create).transpose()?;
        let mut stretches = runs.stretches(self.budget.rows_in_a_stretch(), self.facts.weighted);
        stretches.ends_between_instants = self.orders_ties_by_name;
        let mut watch = self
            .budget
            .watch("the keys of the rules", self.facts.requests);
        while let Some(mut stretch) = stretches.next(KeyTable::default())? {
            if self.orders_ties_by_name {
                stretch.order_ties_by_name();
            }
            self.legend.complete_keys(&mut stretch);
            stretch
                .keys
                .iter()
                .try_for_each(|_| watch.count_request(1))?;
            if let Some(in_order) = &mut in_order {
                in_order.write(&stretch)?;
            }
            spill.write(stretch)?;
        }
        Workload::split(
            spill,
            in_order,
            Arc::new(self.legend),
            self.facts,
            self.budget,
        )
    }

    fn refusal(&self, work: &str, bytes_per_request: f64, is_all: bool) -> Error {
        let requests = self.facts.requests;
        let needed = (bytes_per_request * requests as f64).ceil() as u64;
        self.budget.exceeded_by(work, requests, needed, is_all)
    }

    fn append_pending(&mut self) -> Result<()> {
        let mut pending = std::mem::take(&mut self.pending);
        pending.hash_keys();
        self.take_in(&pending)?;
        pending.clear();
        self.pending = pending;
        Ok(())
    }

    fn take_in(&mut self, batch: &Batch) -> Result<()> {
        self.note_facts(batch)?;
        if let Some(Overflow::Nowhere {
            work,
            bytes_per_request,
            since,
        }) = self.overflow
        {
            if since.elapsed() > LONGEST_COUNT {
                return Err(self.refusal(work, bytes_per_request, false));
            }
            return Ok(());
        }
        let first_row = self.columns.len();
        self.legend
            .take_in(&batch.extras, &mut self.columns.extras, first_row)?;
        if !self.budget.mixes_clients && self.legend.has_other_keys() {
            self.budget = self.budget.mixing_clients(OTHER_KEYS);
        }
        self.columns.append(batch);
        self.make_room()
    }

    /// Moves the requests to disk if they have outgrown the budget, or else gives the trace up.
    fn make_room(&mut self) -> Result<()> {
        let Self { budget, facts, .. } = self;
        let names = &self.columns.names;
        let rows = self.columns.len() as u64;
        let needed = budget.needed(rows, facts.weighted, names.len() as u64, names.name_bytes());
        let for_keys = self.legend.bytes();
        let fits = budget.admits(rows, needed + for_keys);
        if fits && self.overflow.is_none() {
            return Ok(());
        }
        // The names of the rules' own keys stay in memory, even under a stream.
        let has_too_many_keys = budget.mixes_clients && for_keys > budget.bytes / 2;
        if let Some(work) = budget.whole_for.or(has_too_many_keys.then_some(OTHER_KEYS)) {
            // The requests on disk count too, as if they were like those that are in memory.
            let for_requests = needed as f64 / rows.max(1) as f64;
            self.overflow = Some(Overflow::Nowhere {
                work,
                bytes_per_request: 1.15 * (for_requests + for_keys as f64 / facts.requests as f64),
                since: Instant::now(),
            });
            self.columns = Columns::default();
            return Ok(());
        }
        if fits {
            return Ok(());
        }
        // A rule's key may turn out to differ only later, and the order could not be had then.
        let keeps_the_order =
            self.budget.may_stream && (self.needs_the_order() || self.legend.wants().has_keys());
        let mut overflow = match self.overflow.take() {
            Some(overflow) => overflow,
            None if keeps_the_order => Overflow::InTimeOrder(Runs::create()?),
            None => Overflow::ByKey(Spill::create()?),
        };
        match &mut overflow {
            Overflow::ByKey(spill) => spill.write(std::mem::take(&mut self.columns))?,
            Overflow::InTimeOrder(runs) => runs.write(&self.take_in_time_order())?,
            Overflow::Nowhere { .. } => unreachable!("those requests are not kept"),
        }
        self.overflow = Some(overflow);
        Ok(())
    }

    fn note_facts(&mut self, batch: &Batch) -> Result<()> {
        let facts = &mut self.facts;
        let mut start = facts.start;
        let mut end = facts.end;
        let mut late = 0;
        for &time in &batch.times {
            late += u64::from(time < end);
            start = start.min(time);
            end = end.max(time);
        }
        facts.start = start;
        facts.end = end;
        facts.out_of_order += late;
        while facts.tick > MICROSECOND
            && batch
                .clock_readings()
                .iter()
                .any(|time| !time.is_multiple_of(facts.tick))
        {
            facts.tick = facts.tick / 10;
        }
        facts.requests += batch.len() as u64;
        facts.highest_cost = batch
            .costs
            .iter()
            .copied()
            .fold(facts.highest_cost, u64::max);
        facts.weighted |= !batch.costs.is_empty();
        let cost = if batch.costs.is_empty() {
            batch.len() as u64
        } else {
            batch.costs.iter().sum()
        };
        facts.total_cost = add_costs(facts.total_cost, cost)?;
        Ok(())
    }
}
