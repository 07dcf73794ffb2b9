//! What happened to a client's requests under each of a run's series, for the report's player.
//!
//! A first replay finds how every request ended, so that the running counts are exact. A second
//! works out the reasons for the few that are shown.

use std::ops::ControlFlow;

use foldhash::HashMap;
use rayon::prelude::*;

use super::explain::{RuleVerdict, verdicts};
use crate::audit::Grid;
use crate::fleet::{self, Attempt, Fleet, FleetRun, Observer};
use crate::model::{Result, Silent};
use crate::policy::{KeyColumn, Selector};
use crate::replay::{Wanted, in_time_order};
use crate::run::Series;
use crate::trace::{Request, Workload};

/// To keep the page small, a story shows at most this many verdicts: its requests times its lanes.
const VERDICTS_OF_THE_FIRST: usize = 2000;
const VERDICTS_OF_THE_OTHERS: usize = 200;
const MOST_STEPS: usize = 600;
/// More decisions than this would keep the report waiting for seconds.
const MOST_REPLAYED: u64 = 25_000_000;
/// Each client of a trace that is split on disk takes a read of its part.
const MOST_CLIENTS_OF_A_SPLIT_TRACE: usize = 2;

pub struct Story {
    pub key: Vec<u8>,
    /// How many requests the client has in all. The last is always among the steps.
    pub total: usize,
    pub steps: Vec<ShownRequest>,
}

pub struct ShownRequest {
    /// The request's index among the client's own.
    pub index: usize,
    pub request: Request,
    /// There is one for each series.
    pub moments: Vec<Moment>,
}

pub struct Moment {
    /// The client's counts up to and with this request, whether or not those before are shown.
    pub accepted: u64,
    pub rejected: u64,
    pub reasons: Reasons,
}

pub enum Reasons {
    Checked(RuleVerdict),
    /// A fleet may decide a request several times, on different gateways.
    Attempted(Vec<Attempt>),
}

/// How a request ended. One that failed upstream may have been accepted more than once.
#[derive(Clone, Copy, Default)]
struct Ending {
    times_accepted: u8,
    is_rejected: bool,
}

#[derive(Clone, Copy)]
struct Teller<'a> {
    workload: &'a Workload,
    all: &'a [&'a Series],
    seed: u64,
}

fn needs_the_event_loop(series: &Series) -> bool {
    let variant = &series.variant;
    variant.fleet.is_some()
        || variant.upstream.is_some() && variant.policy.concurrent_rule().is_some()
}

/// Tells the story of each of `keys`, except for the stories that would take too long.
pub fn stories(
    workload: &Workload,
    all: &[&Series],
    keys: &[Vec<u8>],
    seed: u64,
) -> Result<Vec<Story>> {
    let is_by_client = |series: &&Series| {
        let column = Selector::new(&series.set, &workload.legend).shared_column();
        column == Some(KeyColumn::Clients) && !needs_the_event_loop(series)
    };
    let teller = Teller {
        workload,
        all,
        seed,
    };
    if !all.iter().all(is_by_client) {
        return teller.tell(keys, true);
    }
    let most = if workload.is_split() {
        MOST_CLIENTS_OF_A_SPLIT_TRACE
    } else {
        keys.len()
    };
    let mut stories = Vec::new();
    for key in keys.iter().take(most) {
        if let Some(workload) = &workload.only(key)? {
            stories.extend(
                Teller { workload, ..teller }
                    .tell(std::slice::from_ref(key), stories.is_empty())?,
            );
        }
    }
    Ok(stories)
}

impl Teller<'_> {
    fn tell(&self, keys: &[Vec<u8>], has_the_first: bool) -> Result<Vec<Story>> {
        let decisions = self.workload.facts.requests * self.all.len() as u64;
        if decisions > MOST_REPLAYED || self.workload.is_split() {
            return Ok(Vec::new());
        }
        let columns = self.workload.in_memory()?.0;
        let endings: Vec<Vec<Ending>> = self.each_series(|series| self.endings(series))?;
        let mut clients = Vec::new();
        for (key, id) in keys
            .iter()
            .filter_map(|key| Some((key, columns.names.find(key)?)))
        {
            let rows: Vec<usize> = (0..columns.len())
                .filter(|&row| columns.keys[row] == id)
                .collect();
            let room = if has_the_first && clients.is_empty() {
                VERDICTS_OF_THE_FIRST
            } else {
                VERDICTS_OF_THE_OTHERS
            };
            let room = (room / self.all.len()).min(MOST_STEPS);
            let shown = worth_showing(&rows, room, &endings);
            clients.push((key, rows, shown));
        }
        let mut shown_rows: Vec<usize> = clients
            .iter()
            .flat_map(|(_, rows, shown)| shown.iter().map(|&index| rows[index]))
            .collect();
        shown_rows.sort_unstable();
        let mut reasons = self.each_series(|series| self.reasons(series, &shown_rows))?;

        let story = |(key, rows, shown): (&Vec<u8>, Vec<usize>, Vec<usize>)| {
            let mut counts = vec![(0, 0); self.all.len()];
            let mut steps: Vec<ShownRequest> = Vec::new();
            for (index, &row) in rows.iter().enumerate() {
                for ((accepted, rejected), lane) in counts.iter_mut().zip(&endings) {
                    *accepted += u64::from(lane[row].times_accepted);
                    *rejected += u64::from(lane[row].is_rejected);
                }
                if shown.get(steps.len()) == Some(&index) {
                    let moment =
                        |(&(accepted, rejected), lane): (_, &mut HashMap<usize, Reasons>)| Moment {
                            accepted,
                            rejected,
                            reasons: lane.remove(&row).expect("every request is decided"),
                        };
                    steps.push(ShownRequest {
                        index,
                        request: columns.get(row),
                        moments: counts.iter().zip(&mut reasons).map(moment).collect(),
                    });
                }
            }
            Story {
                key: key.clone(),
                total: rows.len(),
                steps,
            }
        };
        Ok(clients.into_iter().map(story).collect())
    }

    /// The memory budget allows for two replays at once.
    fn each_series<T: Send>(&self, work: impl Fn(&Series) -> Result<T> + Sync) -> Result<Vec<T>> {
        let each = self.all.par_iter().with_min_len(self.all.len().div_ceil(2));
        each.map(|series| work(series)).collect()
    }

    fn endings(&self, series: &Series) -> Result<Vec<Ending>> {
        let mut endings = vec![Ending::default(); self.workload.facts.requests as usize];
        let mut note = |row: usize, is_accepted: bool| {
            endings[row].times_accepted += u8::from(is_accepted);
            endings[row].is_rejected = !is_accepted;
        };
        if needs_the_event_loop(series) {
            self.simulate(series, |attempt| note(attempt.row, attempt.accepted))?;
        } else {
            in_time_order(self.workload, &series.set, Wanted::default(), |decided| {
                note(decided.row, decided.verdict.is_ok());
                Ok(ControlFlow::Continue(()))
            })?;
        }
        Ok(endings)
    }

    fn reasons(&self, series: &Series, rows: &[usize]) -> Result<HashMap<usize, Reasons>> {
        if !needs_the_event_loop(series) {
            let checked = verdicts(self.workload, &series.set, rows)?
                .into_iter()
                .map(Reasons::Checked);
            return Ok(rows.iter().copied().zip(checked).collect());
        }
        let mut attempts: HashMap<usize, Vec<Attempt>> =
            rows.iter().map(|&row| (row, Vec::new())).collect();
        self.simulate(series, |attempt| {
            if let Some(so_far) = attempts.get_mut(&attempt.row) {
                so_far.push(attempt);
            }
        })?;
        Ok(attempts
            .into_iter()
            .map(|(row, all)| (row, Reasons::Attempted(all)))
            .collect())
    }

    fn simulate(&self, series: &Series, mut observe: impl FnMut(Attempt)) -> Result<()> {
        let one_gateway = Fleet::default();
        let run = FleetRun {
            workload: self.workload,
            fleet: series.variant.fleet.as_ref().unwrap_or(&one_gateway),
            set: &series.set,
            upstream: series.variant.upstream,
            seed: self.seed,
            grid: Grid::covering(&self.workload.facts, series.quota().window),
        };
        let mut attempts = |attempt| {
            observe(attempt);
            Ok(())
        };
        let observer = Observer {
            attempts: Some(&mut attempts),
            store_calls: None,
        };
        fleet::simulate(run, observer, &Silent).map(drop)
    }
}

/// Chooses about `room` of a client's requests, by their index in `rows`: the first and the last,
/// each lane's first refusal, mostly other refusals, and the rest spread evenly.
fn worth_showing(rows: &[usize], room: usize, lanes: &[Vec<Ending>]) -> Vec<usize> {
    let total = rows.len();
    if total <= room {
        return (0..total).collect();
    }
    let is_refused = |&index: &usize| lanes.iter().any(|lane| lane[rows[index]].is_rejected);
    let refusals: Vec<usize> = (0..total).filter(is_refused).collect();
    let spread =
        |of: usize, wanted: usize| (0..wanted.min(of)).map(move |nth| nth * of / wanted.min(of));
    let mut shown: Vec<usize> = spread(refusals.len(), room * 2 / 3)
        .map(|nth| refusals[nth])
        .collect();
    shown.extend(refusals.first().map(|first| first.saturating_sub(1)));
    shown.extend(spread(total, room.saturating_sub(shown.len()).max(1)));
    let first_refusal = |lane: &Vec<Ending>| rows.iter().position(|&row| lane[row].is_rejected);
    shown.extend(lanes.iter().filter_map(first_refusal));
    shown.push(total - 1);
    shown.sort_unstable();
    shown.dedup();
    shown
}
