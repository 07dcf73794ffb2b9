use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::extras::{Accounts, Legend};
use super::field::canonical_address;
use super::runs::{Runs, Stretches};
use super::spill::Spill;
use super::{Budget, Collector, Columns, Grouped, KeyHistory, KeyId, KeyTable, RowsByKey};
use crate::model::{Clock, Error, Micros, Result};

/// Memory use is sampled at up to this many instants, and at the last request.
const MOST_INSTANTS: u64 = 16 * 1024;

/// Facts about a trace that do not depend on any limit.
#[derive(Debug, Clone, Default)]
pub struct Facts {
    pub requests: u64,
    pub keys: u64,
    pub total_cost: u64,
    /// The highest cost of a request. This is left at 0 if every cost is 1.
    pub highest_cost: u64,
    pub weighted: bool,
    /// The times of the first and the last request.
    pub start: Micros,
    pub end: Micros,
    /// The resolution of the trace's clock: the largest power of ten, up to a second, that divides
    /// every logged time.
    pub tick: Micros,
    /// How many requests come, in the input, after a request with a later time.
    pub out_of_order: u64,
    pub busiest_key: Vec<u8>,
    pub busiest_requests: u64,
}

impl Facts {
    pub fn clock(&self) -> Clock {
        Clock::starting_at(self.start)
    }

    pub(super) fn count_key(&mut self, name: &[u8], requests: u64) {
        self.keys += 1;
        // Ties are broken by name, so that the result does not depend on how the trace was split.
        if (requests, &self.busiest_key[..]) > (self.busiest_requests, name) {
            self.busiest_key = name.to_vec();
            self.busiest_requests = requests;
        }
    }
}

/// A finished trace of at least one request.
pub struct Workload {
    pub facts: Facts,
    /// The times at which memory use is sampled: those of every nth request, and of the last. State
    /// grows only when a request arrives, so the highest sample misses the true peak by fewer than
    /// n requests, however short the spike.
    pub instants: Vec<Micros>,
    pub budget: Budget,
    pub legend: Arc<Legend>,
    storage: Storage,
    under_one_key: OnceLock<Box<Workload>>,
}

enum Storage {
    Whole {
        columns: Columns,
        grouped: Grouped,
        source_rows: OnceLock<RowsByKey>,
    },
    /// The trace is on disk. The file still holds the keys in `left_out`, which are dropped as each
    /// part is loaded.
    Split {
        spill: Arc<Spill>,
        parts: Vec<Range<usize>>,
        left_out: Vec<Vec<u8>>,
        /// The same requests in time order, if that order will be needed.
        in_order: Option<Runs>,
    },
}

impl Workload {
    pub(super) fn whole(
        columns: Columns,
        legend: Arc<Legend>,
        mut facts: Facts,
        budget: Budget,
    ) -> Self {
        let grouped = Grouped::of(&columns);
        for key in grouped.keys() {
            facts.count_key(grouped.names.name(key), grouped.places(key).len() as u64);
        }
        let mut instants: Vec<Micros> = columns
            .times
            .iter()
            .copied()
            .step_by(instant_step(&facts))
            .collect();
        close_instants(&mut instants, &facts, &legend);
        Self {
            facts,
            instants,
            under_one_key: OnceLock::new(),
            legend,
            budget,
            storage: Storage::Whole {
                columns,
                grouped,
                source_rows: OnceLock::new(),
            },
        }
    }

    pub(super) fn split(
        spill: Spill,
        in_order: Option<Runs>,
        legend: Arc<Legend>,
        mut facts: Facts,
        budget: Budget,
    ) -> Result<Self> {
        let parts = spill.plan_parts(&mut facts, budget)?;
        let mut instants = spill.every_nth_time(instant_step(&facts))?;
        close_instants(&mut instants, &facts, &legend);
        Ok(Self {
            facts,
            instants,
            under_one_key: OnceLock::new(),
            legend,
            budget,
            storage: Storage::Split {
                spill: Arc::new(spill),
                parts,
                left_out: Vec::new(),
                in_order,
            },
        })
    }

    /// Whether durations are wanted, and every one is 0.
    pub fn takes_no_time(&self) -> bool {
        let durations = self.legend.wants().number_of_duration();
        durations.is_some_and(|number| self.legend.total_cost(number) == 0)
    }

    pub fn is_split(&self) -> bool {
        matches!(self.storage, Storage::Split { .. })
    }

    /// Whether the whole trace is in memory, and leaves room for work that keeps this much for each
    /// request.
    pub fn has_room_for(&self, bytes_per_request: u64) -> bool {
        let Storage::Whole { columns, .. } = &self.storage else {
            return false;
        };
        let Facts {
            requests,
            weighted,
            keys,
            ..
        } = self.facts;
        let needed = self
            .budget
            .needed(requests, weighted, keys, columns.names.name_bytes());
        needed + requests * bytes_per_request <= self.budget.bytes
    }

    /// Returns the whole trace twice: in time order, and grouped by key. Fails if it is split.
    pub fn in_memory(&self) -> Result<(&Columns, &Grouped)> {
        match &self.storage {
            Storage::Whole {
                columns, grouped, ..
            } => Ok((columns, grouped)),
            Storage::Split { .. } => Err(self.not_in_memory()),
        }
    }

    fn not_in_memory(&self) -> Error {
        let Facts {
            requests,
            weighted,
            keys,
            ..
        } = self.facts;
        let name_bytes = keys * self.facts.busiest_key.len() as u64;
        let needed = self.budget.needed(requests, weighted, keys, name_bytes) + self.legend.bytes();
        self.budget
            .exceeded_by("this", requests, needed + needed / 4, true)
    }

    /// Reads a split trace in time order. Fails if it was not kept that way.
    pub fn stretches(&self) -> Result<Stretches<'_>> {
        match &self.storage {
            Storage::Split {
                in_order: Some(runs),
                ..
            } => Ok(runs.stretches(self.budget.rows_in_a_stretch(), self.facts.weighted)),
            _ => Err(self.not_in_memory()),
        }
    }

    /// Visits the trace in time order: whole, or a stretch at a time if it is on disk. The requests
    /// of one instant are in one stretch.
    pub(super) fn for_each_stretch(
        &self,
        mut visit: impl FnMut(&Columns) -> Result<()>,
    ) -> Result<()> {
        if let Ok((columns, _)) = self.in_memory() {
            return visit(columns);
        }
        let mut stretches = self.stretches()?;
        stretches.ends_between_instants = true;
        while let Some(stretch) = stretches.next(KeyTable::default())? {
            visit(&stretch)?;
        }
        Ok(())
    }

    /// The buckets of each part of a split trace.
    pub(super) fn parts(&self) -> &[Range<usize>] {
        match &self.storage {
            Storage::Whole { .. } => &[],
            Storage::Split { parts, .. } => parts,
        }
    }

    /// Returns each client's rows in time order. Fails if the trace is split.
    pub fn rows_by_client(&self) -> Result<&RowsByKey> {
        let columns = self.in_memory()?.0;
        let Storage::Whole { source_rows, .. } = &self.storage else {
            unreachable!("the trace is in memory")
        };
        Ok(made_once(source_rows, || {
            RowsByKey::of(&columns.keys, columns.names.len())
        }))
    }

    /// Returns the same requests with one key for them all, as a global limit sees them.
    pub fn under_one_key(&self) -> Result<&Self> {
        let columns = self.in_memory()?.0;
        let facts = Facts {
            keys: 0,
            busiest_requests: 0,
            ..self.facts.clone()
        };
        Ok(made_once::<Box<Workload>>(&self.under_one_key, || {
            Box::new(Self::whole(
                columns.under_one_key(),
                Arc::new(Legend::new(Arc::default())),
                facts,
                self.budget,
            ))
        }))
    }

    /// Returns the trace without these keys' requests, or `None` if no request is left. Its start
    /// and end times stay the same.
    pub fn without(&self, keys: &[Vec<u8>]) -> Result<Option<Self>> {
        let storage = match &self.storage {
            Storage::Whole { columns, .. } => {
                let columns = columns.without(keys);
                Storage::Whole {
                    grouped: Grouped::of(&columns),
                    columns,
                    source_rows: OnceLock::new(),
                }
            }
            Storage::Split {
                spill,
                parts,
                left_out,
                ..
            } => Storage::Split {
                spill: Arc::clone(spill),
                parts: parts.clone(),
                left_out: [left_out, keys].concat(),
                in_order: None,
            },
        };
        let rest = Self {
            facts: self.facts.clone(),
            instants: self.instants.clone(),
            budget: self.budget,
            legend: Arc::clone(&self.legend),
            storage,
            under_one_key: OnceLock::new(),
        };
        let mut facts = Facts {
            requests: 0,
            keys: 0,
            total_cost: 0,
            busiest_requests: 0,
            ..self.facts.clone()
        };
        rest.for_each_part(|part| {
            for key in part.keys() {
                let requests = part.requests(key);
                facts.requests += requests.len() as u64;
                facts.total_cost += requests.total_cost();
                facts.count_key(part.names.name(key), requests.len() as u64);
            }
            Ok(())
        })?;
        Ok((facts.requests > 0).then_some(Self { facts, ..rest }))
    }

    /// Visits the trace one part at a time. All of a key's requests are in the same part.
    pub fn for_each_part(&self, mut visit: impl FnMut(&Grouped) -> Result<()>) -> Result<()> {
        match &self.storage {
            Storage::Whole { grouped, .. } => visit(grouped),
            Storage::Split {
                spill,
                parts,
                left_out,
                ..
            } => parts.iter().try_for_each(|part| {
                visit(
                    &spill
                        .load(part.clone(), self.facts.weighted)?
                        .without(left_out),
                )
            }),
        }
    }

    /// Copies one key's requests. Returns `None` if it has none.
    fn columns_of(&self, name: &[u8]) -> Result<Option<Columns>> {
        let copy = |grouped: &Grouped| Some(grouped.columns_of(grouped.names.find(name)?));
        Ok(match &self.storage {
            Storage::Whole { grouped, .. } => copy(grouped),
            Storage::Split {
                spill, left_out, ..
            } => copy(
                &spill
                    .load_near(name, self.facts.weighted)?
                    .without(left_out),
            ),
        })
    }

    /// The key that the user means by `typed`. An address may be typed in any of its spellings.
    pub fn key_meant_by(&self, typed: &[u8]) -> Result<Vec<u8>> {
        let usual = canonical_address(typed);
        let is_known_as_typed = *usual == *typed || self.columns_of(typed)?.is_some();
        Ok(if is_known_as_typed { typed } else { &usual }.to_vec())
    }

    pub fn history_of(&self, name: &[u8]) -> Result<Option<KeyHistory>> {
        Ok(self
            .columns_of(name)?
            .map(|Columns { times, costs, .. }| KeyHistory { times, costs }))
    }

    /// Returns one key's requests as a trace of their own, or `None` if it has none.
    pub fn only(&self, name: &[u8]) -> Result<Option<Self>> {
        Ok(self.columns_of(name)?.map(|columns| {
            let facts = Facts {
                requests: columns.len() as u64,
                total_cost: columns.iter().map(|request| request.cost).sum(),
                keys: 0,
                busiest_requests: 0,
                ..self.facts.clone()
            };
            Self::whole(columns, Arc::clone(&self.legend), facts, self.budget)
        }))
    }

    /// Counts the requests that have each profile.
    pub fn requests_by_profile(&self) -> Result<Vec<u64>> {
        if self.legend.profiles().len() == 1 {
            return Ok(vec![self.facts.requests]);
        }
        let mut counts = vec![0; self.legend.profiles().len()];
        self.for_each_part(|part| {
            for place in part.keys().flat_map(|key| part.places(key)) {
                counts[part.extras.profile(place) as usize] += 1;
            }
            Ok(())
        })?;
        Ok(counts)
    }

    /// Adds a column of accounts, with an id in `names` for each row in time order. Only a replay in
    /// time order can use it, and a copy of the trace does not have it.
    pub fn add_accounts(&mut self, accounts: Accounts, names: KeyTable, ids: &[KeyId]) {
        if let Storage::Whole { columns, .. } = &mut self.storage {
            Arc::make_mut(&mut self.legend).add_accounts(accounts, names, ids, &mut columns.extras);
        }
    }

    /// Starts a new trace with the same wants and budget.
    pub fn collector(&self) -> Collector {
        Collector::wanting(Arc::clone(self.legend.wants()), self.budget)
    }
}

/// Works like `get_or_init`, but makes the value outside the cell's lock to avoid a deadlock. A
/// thread that waits for parallel work runs other tasks meanwhile, and one of them could ask for
/// the same cell.
fn made_once<T>(cell: &OnceLock<T>, make: impl FnOnce() -> T) -> &T {
    cell.get().unwrap_or_else(|| {
        let value = make();
        cell.get_or_init(|| value)
    })
}

fn instant_step(facts: &Facts) -> usize {
    facts.requests.div_ceil(MOST_INSTANTS) as usize
}

fn close_instants(instants: &mut Vec<Micros>, facts: &Facts, legend: &Legend) {
    instants.push(facts.end);
    // A late charge takes memory while no request comes, so the time between them is sampled too.
    let wants = legend.wants();
    if let Some(durations) = wants
        .number_of_duration()
        .filter(|_| wants.has_late_charges)
    {
        let mean_duration = Micros(legend.total_cost(durations) / facts.requests);
        let span = facts.end + 2 * mean_duration - facts.start;
        let step = span.part_rounded_up(MOST_INSTANTS / 2);
        instants.extend((0..=MOST_INSTANTS / 2).map(|index| facts.start + step * index));
        instants.sort_unstable();
    }
    instants.dedup();
}
