//! The traffic that the command line named, under a policy whose limits the page moves.

use std::collections::hash_map::Entry;
use std::sync::Mutex;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::bench::{Bench, times_from_zero};
use super::controls::unit_of;
use super::save::{Flags, scenario_text};
use crate::algorithm::Algorithm;
use crate::audit::{ClientList, Detail, Grid};
use crate::model::text::printable;
use crate::model::{Micros, Result, Silent, bad_input};
use crate::policy::WrittenRule;
use crate::report::views::doubt_in_words;
use crate::run::{Doubt, Hurt, Loaded, Measurer, Series, Shifts, Taken, already_limited, load};
use crate::scenario::{Scenario, Setting, Variant};

/// Where the page's controls stand.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    algorithm: Algorithm,
    /// Each rule's limit, in the policy's order.
    limits: Vec<u64>,
}

struct Replayed {
    series: Series,
    hurt: ClientList<Hurt>,
    doubts: Vec<Doubt>,
}

/// What the page shows after each move. A client's row is its key, its requests and its refusals.
#[derive(Serialize)]
struct Outcome {
    requests: u64,
    keys: u64,
    before: Counts,
    after: Counts,
    newly_free: u64,
    newly_throttled: u64,
    rejected_by_rule: Vec<u64>,
    most_throttled: Vec<(String, u64, u64)>,
    most_newly_throttled: Vec<(String, u64, u64)>,
    doubts: Vec<String>,
}

#[derive(Serialize)]
struct Counts {
    rejected: u64,
    throttled: u64,
    rejected_range: Option<[u64; 2]>,
    throttled_range: Option<[u64; 2]>,
}

impl Counts {
    fn of(series: &Series) -> Self {
        Self {
            rejected: series.rejected().likeliest,
            throttled: series.keys_throttled().likeliest,
            rejected_range: series.rejected().range(),
            throttled_range: series.keys_throttled().range(),
        }
    }
}

pub struct Recorded {
    /// The scenario has one variant, with no fleet and no upstream.
    scenario: Scenario,
    loaded: Loaded,
    flags: Flags,
    /// Warnings about the parts of the scenario that the playground does not run.
    left_out: Vec<String>,
    /// The result of the policy as it was given, under each algorithm that has been asked for.
    /// Holding this lock also ensures that one replay runs at a time.
    as_given: Mutex<HashMap<Algorithm, Replayed>>,
}

impl Recorded {
    pub fn new(scenario: Scenario, loaded: Loaded, flags: Flags, left_out: Vec<String>) -> Self {
        Self {
            scenario,
            loaded,
            flags,
            left_out,
            as_given: Mutex::default(),
        }
    }

    fn variant(&self) -> &Variant {
        &self.scenario.variants[0]
    }

    pub(super) fn bench(&self) -> Option<Bench> {
        Bench::of(&self.scenario, &self.loaded.workload)
    }

    /// The traffic as `run` would make it under the bench's limit.
    pub(super) fn on_the_bench(&self, bench: &Bench) -> Result<Vec<Micros>> {
        self.bench()
            .ok_or_else(|| bad_input!("the traffic does not fit this view"))?;
        let quota = bench.quota()?;
        let mut scenario = self.scenario.clone();
        scenario.variants[0] = Variant::plain(quota, Algorithm::CLASSIC);
        let again = self.made_again(&scenario)?;
        times_from_zero(&again.as_ref().unwrap_or(&self.loaded).workload, quota)
    }

    /// Boundary traffic follows the limit, so it is made again for another one.
    fn made_again(&self, scenario: &Scenario) -> Result<Option<Loaded>> {
        let follows =
            scenario.traffic_depends_on(Setting::Limit) && scenario.recordings().next().is_none();
        follows
            .then(|| load(scenario, self.loaded.workload.budget, &Silent))
            .transpose()
    }

    pub(super) fn describe(&self) -> Value {
        let policy = &self.variant().policy;
        let rule = |rule: &WrittenRule| {
            json!({
                "name": if policy.is_unnamed() { "the limit" } else { &rule.name },
                "about": rule.describe(),
                "limit": rule.quota.limit,
                "unit": unit_of(rule),
            })
        };
        let warnings: Vec<String> = self
            .loaded
            .warnings()
            .into_iter()
            .chain(already_limited(&self.loaded.reading))
            .map(|warning| warning.with_flags())
            .chain(self.left_out.iter().cloned())
            .collect();
        json!({
            "title": printable(&self.scenario.title),
            "traffic": self.loaded.extent(),
            "warnings": warnings,
            "algorithms": self.variant().algorithms,
            "has_a_choice": !policy.is_all_pinned(),
            "rules": policy.rules().iter().map(rule).collect::<Vec<_>>(),
        })
    }

    fn moved(&self, settings: &Settings) -> Result<Scenario> {
        let mut scenario = self.scenario.clone();
        let variant = &mut scenario.variants[0];
        if settings.limits.len() != variant.policy.rules().len() {
            return Err(bad_input!("give one limit for each rule"));
        }
        variant.algorithms = vec![settings.algorithm];
        for (rule, &limit) in settings.limits.iter().enumerate() {
            if limit != variant.policy.rules()[rule].quota.limit {
                variant.policy.move_limit(rule, limit)?;
            }
        }
        scenario.check().map(|()| scenario)
    }

    /// Replays the scenario, and gives `with` its series and the traffic that it had.
    fn replay<T>(
        &self,
        scenario: &Scenario,
        with: impl FnOnce(Series, &Loaded) -> Result<T>,
    ) -> Result<T> {
        let again = self.made_again(scenario)?;
        let loaded = again.as_ref().unwrap_or(&self.loaded);
        let workload = &loaded.workload;
        let detail = Detail::AuditOnly(Grid::covering(&workload.facts, scenario.shortest_window()));
        let measurer = Measurer::plain(workload, detail, &Silent);
        with(
            measurer.measure(&scenario.variants, None)?.remove(0),
            loaded,
        )
    }

    fn weighed(&self, scenario: &Scenario) -> Result<Replayed> {
        self.replay(scenario, |mut series, loaded| {
            let weighed = loaded
                .scales(scenario)
                .weigh(std::slice::from_mut(&mut series), &[])?;
            Ok(Replayed {
                hurt: Taken::from_audit(&loaded.workload, &series)?.hurt,
                doubts: weighed.doubts,
                series,
            })
        })
    }

    /// Who is throttled under these settings, beside the policy as it was given.
    pub(super) fn outcome(&self, settings: &Settings) -> Result<Value> {
        let moved = self.moved(settings)?;
        let mut as_given = self.as_given.lock().expect("no replay panics");
        let before = match as_given.entry(settings.algorithm) {
            Entry::Occupied(known) => &*known.into_mut(),
            Entry::Vacant(place) => {
                let mut given = self.scenario.clone();
                given.variants[0].algorithms = vec![settings.algorithm];
                place.insert(self.weighed(&given)?)
            }
        };
        let after = self.weighed(&moved)?;
        let shifts = Shifts::between(
            (&before.series.set, &before.hurt),
            (&after.series.set, &after.hurt),
        )?;
        let mut doubts = after.doubts;
        Doubt::merge_into(&mut doubts, before.doubts.clone());
        let row = |key: &[u8], offered, rejected| (printable(key), offered, rejected);
        let most = after.hurt.top().iter();
        let newly = shifts.newly_throttled.top().iter();
        let by_rule =
            (0..settings.limits.len()).map(|rule| after.series.rejected_by(rule).likeliest);
        let outcome = Outcome {
            requests: after.series.requests,
            keys: self.loaded.workload.facts.keys,
            before: Counts::of(&before.series),
            after: Counts::of(&after.series),
            newly_free: shifts.newly_free.count(),
            newly_throttled: shifts.newly_throttled.count(),
            rejected_by_rule: by_rule.collect(),
            most_throttled: most
                .map(|client| row(&client.key, client.offered, client.rejected))
                .collect(),
            most_newly_throttled: newly
                .map(|client| row(&client.key, client.offered, client.after))
                .collect(),
            doubts: doubts.iter().map(doubt_in_words).collect(),
        };
        Ok(json!(outcome))
    }

    pub(super) fn scenario(&self, settings: &Settings) -> Result<String> {
        let moved = self.moved(settings)?;
        let _one_at_a_time = self.as_given.lock().expect("no replay panics");
        scenario_text(
            &moved,
            &self.variant().policy,
            &self.flags,
            &self.replay(&moved, |series, _| Ok(series))?,
        )
    }
}
