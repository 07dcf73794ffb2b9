//! Whom a policy refuses, counted by class and by client. A toll is much less than an audit, and so
//! is cheap enough to take again under each reading of the inputs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Series;
use super::job::Job;
use crate::audit::{ClientList, Entry, Grid, Overflow};
use crate::fleet::{self, Observer};
use crate::model::{Micros, Result, Silent};
use crate::policy::{Class, Classes, RuleId, RuleSet};
use crate::replay::{Ending, replay_each_client, visit_each_client};
use crate::scenario::Variant;
use crate::trace::extras::Legend;
use crate::trace::{Grouped, KeyId, Workload, disk_error};

/// The memory budget allows for this many lists of refused clients at once.
const LISTS_AT_ONCE: usize = 32;

#[derive(Clone, PartialEq)]
pub struct Toll {
    pub all: Count,
    pub spared: Count,
    pub stopped: Count,
    /// The count for each value of the field `by`. A request that lacks the field has an empty one.
    pub by_value: BTreeMap<Box<[u8]>, Count>,
    pub rejected_by_rule: Vec<u64>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Count {
    pub requests: u64,
    pub rejected: u64,
    pub keys: u64,
    pub keys_throttled: u64,
    pub accepted_cost: u64,
    pub rejected_cost: u64,
}

/// A client that had spared requests refused.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Hurt {
    pub key: Box<[u8]>,
    /// These two count only the client's spared requests.
    pub offered: u64,
    pub rejected: u64,
    /// How many of those each rule refused, for the rules that refused any.
    pub by_rule: Vec<(RuleId, u64)>,
}

impl Entry for Hurt {
    fn key(&self) -> &[u8] {
        &self.key
    }

    fn weight(&self) -> u64 {
        self.rejected
    }
}

/// A toll, with the details that are not kept for long.
pub struct Taken {
    pub toll: Toll,
    pub hurt: ClientList<Hurt>,
    /// The longest that a spared request waited in a queue.
    pub longest_wait: Micros,
    /// For each profile, whether a throttled client had a request with that profile.
    pub profiles_of_the_throttled: Vec<bool>,
}

impl Count {
    fn add_request(&mut self, is_refused: bool, cost: u64) {
        self.requests += 1;
        if is_refused {
            self.rejected += 1;
            self.rejected_cost += cost;
        } else {
            self.accepted_cost += cost;
        }
    }

    fn add_client(&mut self, client: Self) {
        self.requests += client.requests;
        self.rejected += client.rejected;
        self.keys += client.requests.min(1);
        self.keys_throttled += client.rejected.min(1);
        self.accepted_cost += client.accepted_cost;
        self.rejected_cost += client.rejected_cost;
    }
}

impl Taken {
    fn nothing(workload: &Workload, set: &RuleSet) -> Self {
        Self {
            toll: Toll {
                all: Count::default(),
                spared: Count::default(),
                stopped: Count::default(),
                by_value: BTreeMap::new(),
                rejected_by_rule: vec![0; set.terms.len()],
            },
            hurt: ClientList::new(&Overflow::within(workload.budget, LISTS_AT_ONCE)),
            longest_wait: Micros::ZERO,
            profiles_of_the_throttled: vec![false; workload.legend.profiles().len()],
        }
    }

    /// Replays the variant, with `set` in the place of its own policy.
    pub fn by_replay(
        workload: &Workload,
        variant: &Variant,
        set: RuleSet,
        classes: &Classes,
        seed: u64,
    ) -> Result<Self> {
        let mut counter = Counter {
            taken: Self::nothing(workload, &set),
            legend: &workload.legend,
            class_of: classes.by_profile(&workload.legend),
            settled_cost: (set.policy.settled_sum())
                .and_then(|sum| workload.legend.wants().number_of_cost(sum)),
            key_of_values: classes.key_of_values(workload.legend.wants()),
        };
        let count = |part: &Grouped, client, endings: &[Ending]| counter.add(part, client, endings);
        if variant.is_simulated() {
            let grid = Grid::covering(&workload.facts, set.lead().quota.window);
            let job = Job {
                variant,
                set,
                workload,
            };
            let simulated =
                fleet::simulate(job.fleet_run(seed, grid), Observer::default(), &Silent)?;
            let ending_of = |row: usize| match simulated.outcomes[row].ending {
                Ok(served) => Ok(served.queued),
                Err(refusal) => Err(refusal.map(|refusal| refusal.rule)),
            };
            visit_each_client(workload, ending_of, count)?;
        } else {
            replay_each_client(workload, &set, count)?;
        }
        counter.taken.hurt.finish()?;
        Ok(counter.taken)
    }

    /// Without classes, a full audit has all that a comparison needs but the costs, which are left
    /// at 0, and which of several rules refused a client.
    pub fn from_audit(workload: &Workload, series: &Series) -> Result<Self> {
        let mut taken = Self::nothing(workload, &series.set);
        let has_one_rule = series.rules.len() == 1;
        for client in series.audit.throttled.iter() {
            let client = client.map_err(disk_error)?;
            taken.hurt.push(Hurt {
                by_rule: Vec::from_iter(has_one_rule.then_some((0, client.rejected))),
                key: client.key,
                offered: client.offered,
                rejected: client.rejected,
            });
        }
        taken.toll.all = Count {
            requests: series.requests,
            rejected: series.audit.rejected,
            keys: workload.facts.keys,
            keys_throttled: series.audit.keys_throttled,
            ..Count::default()
        };
        taken.toll.spared = taken.toll.all;
        taken.toll.rejected_by_rule = series.rules.iter().map(|rule| rule.rejected).collect();
        taken.hurt.finish().map(|()| taken)
    }
}

struct Counter<'a> {
    taken: Taken,
    legend: &'a Legend,
    class_of: Vec<Class>,
    /// The wanted cost that stands in for the trace's own, if a rule settles one.
    settled_cost: Option<usize>,
    key_of_values: Option<usize>,
}

impl Counter<'_> {
    fn add(&mut self, part: &Grouped, client: KeyId, endings: &[Ending]) {
        let Taken {
            toll, longest_wait, ..
        } = &mut self.taken;
        let name = part.names.name(client);
        let requests = part.requests(client);
        let [mut all, mut spared, mut stopped] = [Count::default(); 3];
        let mut by_value = BTreeMap::<&[u8], Count>::new();
        let mut spared_by_rule = BTreeMap::<RuleId, u64>::new();
        for ((row, (_, cost)), ending) in part.places(client).zip(requests.iter()).zip(endings) {
            let cost = self
                .settled_cost
                .map_or(cost, |number| part.extras.cost(number, row));
            match self.class_of[part.extras.profile(row) as usize] {
                Class::Hidden => continue,
                Class::Other => {}
                Class::Stopped => stopped.add_request(ending.is_err(), cost),
                Class::Spared => {
                    spared.add_request(ending.is_err(), cost);
                    match *ending {
                        Ok(wait) => *longest_wait = wait.max(*longest_wait),
                        Err(Some(rule)) => *spared_by_rule.entry(rule).or_default() += 1,
                        Err(None) => {}
                    }
                }
            }
            all.add_request(ending.is_err(), cost);
            if let Err(Some(rule)) = *ending {
                toll.rejected_by_rule[usize::from(rule)] += 1;
            }
            if let Some(key) = self.key_of_values {
                let value = self.legend.text_of_key(key, &part.extras, row, name);
                let count = by_value.entry(value).or_default();
                count.add_request(ending.is_err(), cost);
            }
        }
        toll.all.add_client(all);
        toll.spared.add_client(spared);
        toll.stopped.add_client(stopped);
        for (value, count) in by_value {
            let total = toll.by_value.entry(value.into()).or_default();
            total.add_client(count);
        }
        if all.rejected > 0 {
            for row in part.places(client) {
                self.taken.profiles_of_the_throttled[part.extras.profile(row) as usize] = true;
            }
        }
        if spared.rejected > 0 {
            self.taken.hurt.push(Hurt {
                key: name.into(),
                offered: spared.requests,
                rejected: spared.rejected,
                by_rule: spared_by_rule.into_iter().collect(),
            });
        }
    }
}
