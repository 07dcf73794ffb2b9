//! Gathers requests into a workload, within a memory budget.

use std::str::FromStr;
use std::sync::Arc;

use super::extras::{Extractor, Fields, Legend, PendingExtras, Wants};
use super::spill::Spill;
use super::{Batch, Columns, Facts, Name, Workload};
use crate::model::text::{bytes, count, quoted};
use crate::model::time::{MICROSECOND, SECOND};
use crate::model::{Error, Micros, Result, bad_input};
use crate::option_name::OptionName;

/// How much memory the requests and the work on them may take.
#[derive(Debug, Clone, Copy)]
pub struct Budget {
    pub bytes: u64,
    /// The name of the work that needs the whole trace in time order, if there is any. The trace
    /// cannot then be split.
    whole_for: Option<&'static str>,
    extra_per_request: u64,
    /// What a request's extras take.
    for_extras: u64,
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            bytes: 2 << 30,
            whole_for: None,
            extra_per_request: 0,
            for_extras: 0,
        }
    }
}

impl FromStr for Budget {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        match text.parse() {
            Ok(bytesize::ByteSize(bytes)) if bytes >= 1_000_000 => Ok(Self {
                bytes,
                ..Self::default()
            }),
            _ => Err(bad_input!(
                "{} is not a size of at least 1MB: write one such as 512MiB",
                quoted(text)
            )),
        }
    }
}

impl Budget {
    /// Sets no limit. Use it only for a trace whose size the caller has bounded already.
    pub fn unlimited() -> Self {
        Self {
            bytes: u64::MAX,
            ..Self::default()
        }
    }

    /// Forbids splitting the trace, because `work` cannot be done one key at a time. It also
    /// reserves the `bytes_per_request` that this work keeps for each request.
    pub fn whole_for(self, work: &'static str, bytes_per_request: u64) -> Self {
        Self {
            whole_for: Some(work),
            extra_per_request: self.extra_per_request + bytes_per_request,
            ..self
        }
    }

    /// Estimates the bytes needed for the columns, their copy grouped by key, and either sorting or
    /// auditing, whichever takes more.
    pub(super) fn needed(&self, requests: u64, weighted: bool, keys: u64, name_bytes: u64) -> u64 {
        requests * (if weighted { 72 } else { 40 } + self.extra_per_request + self.for_extras)
            + keys * 64
            + 2 * name_bytes
    }

    /// Returns the bytes that are reserved for the lists of throttled keys.
    pub fn for_lists(&self) -> u64 {
        self.bytes / 8
    }

    /// Whether `needed` bytes leave room for the lists of throttled keys. A trace that must stay
    /// whole always passes, since it cannot be split to make room.
    pub(super) fn leaves_room_for_lists(&self, needed: u64) -> bool {
        self.whole_for.is_some() || needed <= self.bytes - self.for_lists()
    }

    /// Returns whether the requests fit the budget. If they do not, and the trace cannot be split,
    /// this is an error.
    pub fn admits(&self, requests: u64, needed: u64) -> Result<bool> {
        let fits = needed <= self.bytes && requests < u64::from(u32::MAX / 2);
        match self.whole_for {
            Some(work) if !fits => Err(self.exceeded_by(work, requests, needed)),
            _ => Ok(fits),
        }
    }

    fn exceeded_by(&self, work: &str, requests: u64, needed: u64) -> Error {
        bad_input!([
            format!(
                "{work} needs the whole trace in memory, and {} requests already need {}, \
                     over the budget of {}: raise ",
                count(requests),
                bytes(needed),
                bytes(self.bytes)
            ),
            OptionName::MaxMemory,
            " or use less traffic"
        ])
    }
}

/// The memory for each request that is needed to decide in time order and audit by other keys.
const OTHER_KEYS_BYTES_PER_REQUEST: u64 = 32;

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
    spill: Option<Spill>,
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
            spill: None,
            facts,
        }
    }

    /// Fails early if the trace must stay whole and this many requests are sure not to fit.
    pub fn expect(&self, requests: u64) -> Result<()> {
        self.budget
            .admits(requests, self.budget.needed(requests, false, 0, 0))
            .map(drop)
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
        match self.spill {
            Some(mut spill) => {
                spill.write(self.columns)?;
                Workload::split(spill, Arc::new(self.legend), self.facts, self.budget)
            }
            None => {
                if self.facts.out_of_order > 0 {
                    self.columns.sort_by_time();
                }
                self.legend.complete_keys(&mut self.columns);
                Ok(Workload::whole(
                    self.columns,
                    Arc::new(self.legend),
                    self.facts,
                    self.budget,
                ))
            }
        }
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
        let had_other_keys = self.legend.has_other_keys();
        let first_row = self.columns.len();
        self.legend
            .take_in(&batch.extras, &mut self.columns.extras, first_row)?;
        if self.legend.has_other_keys() && !had_other_keys {
            self.budget = self.budget.whole_for(
                "a policy with a rule whose key differs from the trace's",
                OTHER_KEYS_BYTES_PER_REQUEST,
            );
        }
        self.columns.append(batch);
        // A trace that must stay whole counts what has gone to disk too, and so is refused.
        let requests = if self.budget.whole_for.is_some() {
            self.facts.requests
        } else {
            self.columns.len() as u64
        };
        let names = &self.columns.names;
        let needed = self.budget.needed(
            requests,
            self.facts.weighted,
            names.len() as u64,
            names.name_bytes(),
        );
        let needed = if self.budget.whole_for.is_some() {
            needed + self.legend.bytes()
        } else {
            needed
        };
        if self.spill.is_some()
            && let Some(work) = self.budget.whole_for
        {
            return Err(self.budget.exceeded_by(work, requests, needed));
        }
        if !self.budget.admits(requests, needed)? || !self.budget.leaves_room_for_lists(needed) {
            let spill = match &mut self.spill {
                Some(spill) => spill,
                None => self.spill.insert(Spill::create()?),
            };
            spill.write(std::mem::take(&mut self.columns))?;
        }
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
