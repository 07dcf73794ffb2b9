//! The memory backend: key by key and on every core for the audit, or in time order for each decision.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::{Call, Footprint, Lifetime, MemoryPeak, Rule};
use crate::algorithm::{KeyState, Limiter, with_state};
use crate::audit::{Audit, Detail, Episode, Grid, Instants, Overflow, Scratch, Served, peak};
use crate::model::{Policy, Progress, Result};
use crate::trace::{Columns, Grouped, KeyId, Workload};

/// What one rule did to a trace.
pub struct Measured {
    pub audit: Audit,
    /// `None` when only figures were asked for.
    pub memory: Option<MemoryPeak>,
}

struct Tally<'a> {
    audit: Audit,
    footprint: Option<Footprint<'a>>,
}

/// Runs each rule over the workload, and audits it.
pub fn replay(
    workload: &Workload,
    rules: &[Rule],
    detail: Detail,
    progress: &dyn Progress,
) -> Result<Vec<Measured>> {
    let instants = Instants::new(&workload.instants);
    // Each rule has a list of throttled keys on each thread, and one for the total.
    let overflow = Overflow::within(workload.budget, rules.len() * (rayon::current_num_threads() + 1));
    let new_tally = |rule: &Rule| Tally {
        audit: Audit::new(rule.policy, detail, &overflow),
        footprint: (detail != Detail::Figures).then(|| Footprint::new(&instants, 1)),
    };
    let mut totals: Vec<Tally> = rules.iter().map(new_tally).collect();
    // A few tasks for each run of keys, so that one hot key still spreads over the cores.
    let rules_in_a_task = rules.len().div_ceil(8).max(1);
    let tasks_in_a_run = rules.len().div_ceil(rules_in_a_task);
    workload.for_each_part(|part| {
        let (runs, next_task) = (part.work_runs(), AtomicUsize::new(0));
        let per_thread = rayon::broadcast(|_| {
            let mut tallies: Vec<Option<Tally>> = rules.iter().map(|_| None).collect();
            let mut scratch = Scratch::default();
            loop {
                let task = next_task.fetch_add(1, Relaxed);
                let Some((keys, requests)) = runs.get(task / tasks_in_a_run) else { return tallies };
                let mut reach = Reach::default();
                let first_rule = task % tasks_in_a_run * rules_in_a_task;
                for (rule, tally) in rules.iter().zip(&mut tallies).skip(first_rule).take(rules_in_a_task) {
                    let tally = tally.get_or_insert_with(|| new_tally(rule));
                    let reach = if detail == Detail::Figures { reach.of(part, keys, &rule.policy) } else { &[] };
                    with_state!(rule.algorithm, State => tally.replay::<State>(part, keys.clone(), reach, &mut scratch));
                    progress.advance(*requests);
                }
            }
        });
        for (total, tally) in per_thread.into_iter().flat_map(|tallies| tallies.into_iter().enumerate()) {
            tally.into_iter().for_each(|tally| totals[total].merge(tally));
        }
        Ok(())
    })?;
    let finish = |tally: Tally| Measured { memory: tally.footprint.map(Footprint::peak), audit: tally.audit };
    Ok(totals.into_iter().map(finish).collect())
}

/// The most that each key of a run offers in two windows, kept from rule to rule.
#[derive(Default)]
struct Reach {
    window: u64,
    peaks: Vec<u64>,
}

impl Reach {
    fn of(&mut self, part: &Grouped, keys: &Range<KeyId>, policy: &Policy) -> &[u64] {
        if self.window != policy.window {
            self.window = policy.window;
            self.peaks = keys.clone().map(|key| peak(part.requests(key), 2 * policy.window)).collect();
        }
        &self.peaks
    }
}

/// Whether no algorithm can refuse a key that offers at most `reach` in any two windows.
/// Two, because the sliding counter looks back that far.
pub fn is_out_of_reach(reach: u64, policy: &Policy) -> bool {
    reach <= policy.limit.min(policy.burst)
}

impl Tally<'_> {
    #[inline(never)]
    fn replay<State: KeyState>(
        &mut self,
        part: &Grouped,
        keys: Range<KeyId>,
        reach: &[u64],
        scratch: &mut Scratch,
    ) {
        let policy = self.audit.reference;
        for (index, key) in keys.enumerate() {
            let (requests, name) = (part.requests(key), || part.names.name(key));
            if reach.get(index).is_some_and(|&reach| self.would_learn_nothing::<State>(reach)) {
                self.audit.accepted += requests.len() as u64;
                continue;
            }
            let (mut state, mut lifetime) = (State::default(), Lifetime::default());
            let footprint = &mut self.footprint;
            self.audit.add_key(
                name,
                requests,
                scratch,
                #[inline(always)]
                |_, time, cost| {
                    let queued = state.admit(&policy, time, cost)?;
                    if let Some(footprint) = footprint.as_mut().filter(|_| cost > 0) {
                        footprint.charged((&state, &policy), &mut lifetime, (time, time), cost);
                    }
                    Some(Served::after(time, queued))
                },
            );
            if let Some(footprint) = footprint {
                footprint.close::<State>(lifetime);
            }
        }
    }

    /// Whether such a key is sure to be accepted whole, and to set no record for a window or a delay.
    fn would_learn_nothing<State: KeyState>(&self, reach: u64) -> bool {
        let policy = &self.audit.reference;
        let delay_is_covered =
            || reach as u128 * policy.window as u128 <= self.audit.max_delay as u128 * policy.limit as u128;
        is_out_of_reach(reach, policy)
            && reach <= self.audit.worst.peak
            && (State::INFO.kind != crate::algorithm::Kind::Queue || delay_is_covered())
    }

    fn merge(&mut self, other: Self) {
        self.audit.merge(other.audit);
        if let (Some(mine), Some(theirs)) = (&mut self.footprint, other.footprint) {
            mine.merge(theirs);
        }
    }
}

/// Replays the audit's worst key, to see it up close. `None` if nothing was served.
pub fn episode(workload: &Workload, rule: Rule, audit: &Audit, grid: Grid) -> Result<Option<Episode>> {
    let Some(history) = workload.history_of(&audit.worst.key)? else { return Ok(None) };
    let mut state = rule.algorithm.new_state();
    let fate =
        |_, time, cost| state.admit(&rule.policy, time, cost).map(|queued| Served::after(time, queued));
    Ok(Some(Episode::of(audit, grid, history.requests(), fate)))
}

/// Every decision in full, in time order.
pub fn for_each_call(columns: &Columns, rule: Rule, visit: &mut dyn FnMut(Call) -> Result<()>) -> Result<()> {
    with_state!(rule.algorithm, State => {
        let mut states = vec![State::default(); columns.names.len()];
        columns.iter().try_for_each(|request| {
            let decision = states[request.key as usize].decide(&rule.policy, request.time, request.cost);
            visit(Call { at: request.time, stamp: request.time, key: request.key, cost: request.cost, decision })
        })
    })
}
