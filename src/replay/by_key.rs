//! The fast path, for a plain policy. One key's requests go through in one run, with its state in
//! registers, and the keys are spread over the threads.

use std::ops::Range;

use super::footprint::{Footprint, MemoryPeak};
use super::reach::{Reaches, audit_calm_keys, shares_calm_keys};
use super::tally::{Shortcut, Tally};
use super::threads::share_out;
use crate::algorithm::{Limiter, with_state};
use crate::audit::{Audit, Detail, Instants, Overflow, Scratch, Served};
use crate::model::{Micros, Progress, Quota, Result};
use crate::policy::Rule;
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
    quota: Quota,
    requests: Requests,
) -> impl Iterator<Item = Fate> {
    (0..requests.len()).map(move |index| {
        let time = requests.times[index];
        Fate {
            time,
            queued: state.admit(&quota, time, requests.cost(index)),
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
    // Each rule has a list of throttled keys on each thread, and one for the total.
    let lists = rules.len() * (rayon::current_num_threads() + 1);
    let job = Job {
        rules,
        detail,
        instants: Instants::new(&traffic.instants),
        overflow: Overflow::within(traffic.budget, lists),
    };
    let mut totals: Vec<Tally> = rules.iter().map(|rule| job.new_tally(rule)).collect();
    traffic.for_each_part(|part| {
        let tasks = Task::all(part, rules.len());
        let work = |worker: &mut _, index: usize| job.work(worker, part, &tasks[index], progress);
        for worker in share_out(tasks.len(), || Worker::for_rules(rules), work) {
            worker.add_to(&mut totals, rules);
        }
        Ok(())
    })?;
    Ok(totals
        .into_iter()
        .map(|tally| (tally.audit, tally.footprint.map(Footprint::peak)))
        .collect())
}

/// Some rules to run over some keys.
struct Task {
    keys: Range<KeyId>,
    requests: u64,
    rules: Range<usize>,
}

impl Task {
    /// A long run of keys is several tasks, so that one hot key still spreads over the cores.
    fn all(part: &Grouped, rule_count: usize) -> Vec<Self> {
        const MOST_DECISIONS_UNSHARED: u64 = 512 * 1024;
        let mut tasks = Vec::new();
        for (keys, requests) in part.work_runs() {
            let is_long = requests * rule_count as u64 > MOST_DECISIONS_UNSHARED;
            let step = rule_count.div_ceil(if is_long { 8 } else { 1 }).max(1);
            tasks.extend((0..rule_count).step_by(step).map(|first| Self {
                keys: keys.clone(),
                requests,
                rules: first..rule_count.min(first + step),
            }));
        }
        tasks
    }
}

/// What all the threads share.
struct Job<'a> {
    rules: &'a [Rule],
    detail: Detail,
    instants: Instants,
    overflow: Overflow,
}

/// What one thread has found so far.
struct Worker<'a> {
    tallies: Vec<Option<Tally<'a>>>,
    /// The audit of calm keys, which the tallies that share it leave out.
    calm: Option<Audit>,
    scratch: Scratch,
}

impl Job<'_> {
    fn new_audit(&self, rule: &Rule) -> Audit {
        Audit::new(rule.quota, self.detail, &self.overflow)
    }

    fn new_tally(&self, rule: &Rule) -> Tally<'_> {
        Tally {
            audit: self.new_audit(rule),
            footprint: Footprint::if_wanted(self.detail, &self.instants),
        }
    }

    /// One audit of the calm keys is added to every rule, so they must all be in the task and have
    /// one policy.
    fn has_one_audit_of_calm_keys(&self, task: &Task) -> bool {
        let rules = self.rules;
        self.detail != Detail::Figures
            && task.rules.len() == rules.len()
            && rules.iter().all(|rule| rule.quota == rules[0].quota)
            && rules.iter().filter(|rule| shares_calm_keys(rule)).count() > 1
    }

    fn work<'a>(
        &'a self,
        worker: &mut Worker<'a>,
        part: &Grouped,
        task: &Task,
        progress: &dyn Progress,
    ) {
        let scratch = &mut worker.scratch;
        let are_calm = self.has_one_audit_of_calm_keys(task).then(|| {
            let audit = worker
                .calm
                .get_or_insert_with(|| self.new_audit(&self.rules[0]));
            audit_calm_keys(audit, part, task.keys.clone(), scratch)
        });
        let mut reaches = Reaches::default();
        for index in task.rules.clone() {
            let rule = &self.rules[index];
            let shortcut = match (self.detail, &are_calm) {
                (Detail::Figures, _) => {
                    Shortcut::Reaches(reaches.of(part, &task.keys, &rule.quota))
                }
                (_, Some(are_calm)) if shares_calm_keys(rule) => Shortcut::Calm(are_calm),
                _ => Shortcut::None,
            };
            let tally = worker.tallies[index].get_or_insert_with(|| self.new_tally(rule));
            let keys = task.keys.clone();
            with_state!(rule.algorithm, State => tally.add::<State>(part, keys, shortcut, scratch));
            progress.advance(task.requests);
        }
    }
}

impl<'a> Worker<'a> {
    fn for_rules(rules: &[Rule]) -> Self {
        Self {
            tallies: rules.iter().map(|_| None).collect(),
            calm: None,
            scratch: Scratch::default(),
        }
    }

    fn add_to(self, totals: &mut [Tally<'a>], rules: &[Rule]) {
        for ((total, tally), rule) in totals.iter_mut().zip(self.tallies).zip(rules) {
            if let Some(tally) = tally {
                total.merge(tally);
            }
            if let Some(calm) = self.calm.as_ref().filter(|_| shares_calm_keys(rule)) {
                total.audit.merge(calm.clone());
            }
        }
    }
}
