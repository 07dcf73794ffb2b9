//! The fast path, for a bare limit. One key's requests go through in one run, with its state in
//! registers, and the keys are spread over the threads.

use std::ops::Range;

use super::footprint::{Charge, Footprint, Lifetime, MemoryPeak};
use super::threads::share_out;
use crate::algorithm::{KeyState, Kind, Limiter, with_state};
use crate::audit::{Audit, Detail, Instants, Overflow, Scratch, Served, peak};
use crate::model::{Micros, Policy, Progress, Result};
use crate::rules::Rule;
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
pub fn replay_key(
    state: &mut impl Limiter,
    policy: Policy,
    requests: Requests,
) -> impl Iterator<Item = Fate> {
    (0..requests.len()).map(move |index| {
        let time = requests.times[index];
        Fate {
            time,
            queued: state.admit(&policy, time, requests.cost(index)),
        }
    })
}

/// Runs each rule over the traffic and audits it. The memory is measured only for a full audit.
pub fn audit_each_key(
    traffic: &Workload,
    rules: &[Rule],
    detail: Detail,
    progress: &dyn Progress,
) -> Result<Vec<(Audit, Option<MemoryPeak>)>> {
    let instants = Instants::new(&traffic.instants);
    // Each rule has a list of throttled keys on each thread, and one for the total.
    let overflow = Overflow::within(
        traffic.budget,
        rules.len() * (rayon::current_num_threads() + 1),
    );
    let new_tally = |rule: &Rule| Tally {
        audit: Audit::new(rule.policy, detail, &overflow),
        footprint: (detail != Detail::Figures).then(|| Footprint::new(&instants, 1)),
    };
    let mut totals: Vec<Tally> = rules.iter().map(new_tally).collect();
    // Each run of keys is several tasks, so that one hot key still spreads over the cores.
    let rules_in_a_task = rules.len().div_ceil(8).max(1);
    let tasks_in_a_run = rules.len().div_ceil(rules_in_a_task);
    traffic.for_each_part(|part| {
        let runs = part.work_runs();
        let no_tallies = || -> Vec<Option<Tally>> { rules.iter().map(|_| None).collect() };
let new_worker = || (no_tallies(), Scratch::default());
        let workers = share_out(runs.len() * tasks_in_a_run, new_worker, |(tallies, scratch), task| {
            let (keys, requests) = &runs[task / tasks_in_a_run];
            let mut reach = Reach::default();
            let first = task % tasks_in_a_run * rules_in_a_task;
            for (rule, tally) in rules.iter().zip(tallies).skip(first).take(rules_in_a_task) {
                let tally = tally.get_or_insert_with(|| new_tally(rule));
                let reach = match detail {
                    Detail::Figures => reach.of(part, keys, &rule.policy),
                    Detail::Full(_) => &[],
                };
                let keys = keys.clone();
                with_state!(rule.algorithm, State => tally.add::<State>(part, keys, reach, scratch));
                progress.advance(*requests);
            }
        });
        for (tallies, _) in workers {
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

/// Caches each key's reach, the most that it offers in two windows, for rules with the same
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

/// What one rule has done to the keys so far.
struct Tally<'a> {
    audit: Audit,
    footprint: Option<Footprint<'a>>,
}

impl Tally<'_> {
    /// `reach` has an entry for each key if keys that cannot matter may be skipped, and is empty
    /// otherwise.
    #[inline(never)]
    fn add<State: KeyState>(
        &mut self,
        part: &Grouped,
        keys: Range<KeyId>,
        reach: &[u64],
        scratch: &mut Scratch,
    ) {
        let policy = self.audit.reference;
        let queues = State::INFO.kind == Kind::Queue;
        for (index, key) in keys.enumerate() {
            let requests = part.requests(key);
            if reach
                .get(index)
                .is_some_and(|&reach| self.would_learn_nothing(reach, queues))
            {
                self.audit.accepted += requests.len() as u64;
                continue;
            }
            let mut state = State::default();
            let mut lifetime = Lifetime::default();
            let footprint = &mut self.footprint;
            self.audit.add_key(
                || part.names.name(key),
                requests,
                scratch,
                #[inline(always)]
                |_, time, cost| {
                    let queued = state.admit(&policy, time, cost)?;
                    if let Some(footprint) = footprint.as_mut().filter(|_| cost > 0) {
                        footprint.charged(
                            &state,
                            &policy,
                            &mut lifetime,
                            Charge::on_time(time, cost),
                        );
                    }
                    Some(Served::after(time, queued))
                },
            );
            if let Some(footprint) = footprint {
                footprint.close(&state, lifetime);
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
