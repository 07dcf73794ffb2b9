//! The fast path, for rules that share a key. One key's requests go through in one run, with no
//! table to look its states up in, and the keys are spread over the threads.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::decide::{Applying, RuleState, with_states};
use super::footprint::{Charge, Footprint, MemoryPeak};
use crate::algorithm::{Kind, Limiter};
use crate::audit::{Audit, Detail, Instants, Overflow, Scratch, Served, peak};
use crate::model::{Micros, Policy, Progress, Result};
use crate::rules::RuleSet;
use crate::trace::{Grouped, KeyId, Requests, Workload};

/// What became of one request.
#[derive(Clone, Copy)]
pub struct Fate {
    pub time: Micros,
    /// Its wait in the queue, or `None` if it was refused.
    pub queued: Option<Micros>,
}

impl Fate {
    pub fn is_refusal(&self) -> bool {
        self.queued.is_none()
    }

    pub fn served(&self) -> Option<Served> {
        self.queued.map(|queued| Served::after(self.time, queued))
    }
}

/// Decides one key's requests lazily, as the iterator advances.
#[inline(always)]
pub fn replay_key<State: Limiter>(
    states: &mut [RuleState<State>],
    requests: Requests,
) -> impl Iterator<Item = Fate> {
    (0..requests.len()).map(move |index| {
        let time = requests.times[index];
        Fate {
            time,
            queued: states.admit(time, requests.cost(index)),
        }
    })
}

/// Runs each set over the traffic and audits it. The memory is measured only for a full audit.
pub fn audit_each_key(
    traffic: &Workload,
    sets: &[RuleSet],
    detail: Detail,
    progress: &dyn Progress,
) -> Result<Vec<(Audit, Option<MemoryPeak>)>> {
    let instants = Instants::new(&traffic.instants);
    // Each set has a list of throttled keys on each thread, and one for the total.
    let overflow = Overflow::within(
        traffic.budget,
        sets.len() * (rayon::current_num_threads() + 1),
    );
    let new_tally = |set: &RuleSet| Tally {
        audit: Audit::new(set.first().rule.policy, detail, &overflow),
        footprint: (detail != Detail::Figures).then(|| Footprint::new(&instants, 1)),
    };
    let mut totals: Vec<Tally> = sets.iter().map(new_tally).collect();
    // Each run of keys is several tasks, so that one hot key still spreads over the cores.
    let sets_in_a_task = sets.len().div_ceil(8).max(1);
    let tasks_in_a_run = sets.len().div_ceil(sets_in_a_task);
    traffic.for_each_part(|part| {
        let runs = part.work_runs();
        let next_task = AtomicUsize::new(0);
        let per_thread = rayon::broadcast(|_| {
            let mut tallies: Vec<Option<Tally>> = sets.iter().map(|_| None).collect();
            let mut scratch = Scratch::default();
            loop {
                let task = next_task.fetch_add(1, Relaxed);
                let Some((keys, requests)) = runs.get(task / tasks_in_a_run) else { return tallies };
                let mut reach = Reach::default();
                let first_set = task % tasks_in_a_run * sets_in_a_task;
                for (set, tally) in sets.iter().zip(&mut tallies).skip(first_set).take(sets_in_a_task) {
                    let tally = tally.get_or_insert_with(|| new_tally(set));
                    let reach = match set.rules() {
                        [only] if detail == Detail::Figures => reach.of(part, keys, &only.rule.policy),
                        _ => &[],
                    };
                    with_states!(set, fresh => tally.add(fresh, part, keys.clone(), reach, &mut scratch));
                    progress.advance(*requests);
                }
            }
        });
        for tallies in per_thread {
            for (total, tally) in totals.iter_mut().zip(tallies) {
                tally.into_iter().for_each(|tally| total.merge(tally));
            }
        }
        Ok(())
    })?;
    Ok(totals
        .into_iter()
        .map(|tally| (tally.audit, tally.footprint.map(Footprint::peak)))
        .collect())
}

/// Caches each key's reach, the most that it offers in two windows, for sets of rules with the same
/// window.
#[derive(Default)]
struct Reach {
    window: Micros,
    peaks: Vec<u64>,
}

impl Reach {
    fn of(&mut self, part: &Grouped, keys: &Range<KeyId>, policy: &Policy) -> &[u64] {
        if self.window != policy.window {
            self.window = policy.window;
            self.peaks = keys
                .clone()
                .map(|key| peak(part.requests(key), 2 * policy.window))
                .collect();
        }
        &self.peaks
    }
}

/// Whether no algorithm can refuse a key that offers at most `reach` in any two windows.
/// Two, because the sliding counter looks back that far.
pub fn is_out_of_reach(reach: u64, policy: &Policy) -> bool {
    reach <= policy.limit.min(policy.burst)
}

/// What one set of rules has done to the keys so far.
struct Tally<'a> {
    audit: Audit,
    footprint: Option<Footprint<'a>>,
}

impl Tally<'_> {
    /// `reach` has an entry for each key if keys that cannot matter may be skipped, and is empty
    /// otherwise.
    #[inline(never)]
    fn add<State: Limiter, States: AsMut<[RuleState<State>]> + Clone>(
        &mut self,
        mut fresh: States,
        part: &Grouped,
        keys: Range<KeyId>,
        reach: &[u64],
        scratch: &mut Scratch,
    ) {
        let queues = fresh.as_mut()[0].state.info().kind == Kind::Queue;
        for (index, key) in keys.enumerate() {
            let requests = part.requests(key);
            if reach
                .get(index)
                .is_some_and(|&reach| self.would_learn_nothing(reach, queues))
            {
                self.audit.accepted += requests.len() as u64;
                continue;
            }
            let mut states = fresh.clone();
            let footprint = &mut self.footprint;
            self.audit.add_key(
                || part.names.name(key),
                requests,
                scratch,
                #[inline(always)]
                |_, time, cost| {
                    let queued = states.as_mut().admit(time, cost)?;
                    if let Some(footprint) = footprint.as_mut().filter(|_| cost > 0) {
                        for RuleState {
                            policy,
                            state,
                            lifetime,
                        } in states.as_mut()
                        {
                            footprint.charged(state, policy, lifetime, Charge::on_time(time, cost));
                        }
                    }
                    Some(Served::after(time, queued))
                },
            );
            if let Some(footprint) = footprint {
                states
                    .as_mut()
                    .iter()
                    .for_each(|rule| footprint.close(&rule.state, rule.lifetime));
            }
        }
    }

    /// Whether a key with this reach can be skipped: all its requests are sure to be accepted, and
    /// it cannot set a new worst window or longest delay.
    fn would_learn_nothing(&self, reach: u64, queues: bool) -> bool {
        let policy = &self.audit.reference;
        let delay_is_covered = || {
            reach as u128 * policy.window.0 as u128
                <= self.audit.max_delay.0 as u128 * policy.limit as u128
        };
        is_out_of_reach(reach, policy)
            && reach <= self.audit.worst.peak
            && (!queues || delay_is_covered())
    }

    fn merge(&mut self, other: Self) {
        self.audit.merge(other.audit);
        if let (Some(mine), Some(theirs)) = (&mut self.footprint, other.footprint) {
            mine.merge(theirs);
        }
    }
}
