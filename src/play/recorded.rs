//! The traffic that the command line named, under a policy whose limits the page moves.

use std::collections::hash_map::Entry;
use std::sync::Mutex;

use foldhash::HashMap;
use serde::Deserialize;
use serde_json::{Value, json};

use super::bench::Bench;
use super::save::{Flags, scenario_text};
use crate::algorithm::Algorithm;
use crate::audit::{Detail, Grid, Throttled};
use crate::backend::Backend;
use crate::figures::RuleFigure;
use crate::model::text::{printable, shortened};
use crate::model::{Result, Silent, Span, bad_input};
use crate::policy::WrittenRule;
use crate::run::{Loaded, Measurer, Series, load};
use crate::scenario::{Scenario, Setting, Variant};

const MOST_CLIENTS: usize = 15;

/// Where the page's controls stand.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    algorithm: Algorithm,
    /// Each rule's limit, in the policy's order.
    limits: Vec<u64>,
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
    as_given: Mutex<HashMap<Algorithm, Series>>,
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

    pub(super) fn describe(&self) -> Value {
        let policy = &self.variant().policy;
        let rule = |rule: &WrittenRule| {
            json!({
                "name": if policy.is_unnamed() { "the limit" } else { &rule.name },
                "about": rule.describe(),
                "limit": rule.quota.limit,
                "unit": if rule.is_concurrent() { "in flight".into() } else { format!("per {}", Span(rule.quota.window)) },
            })
        };
        let warnings: Vec<String> = self
            .loaded
            .warnings()
            .iter()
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

    fn replay(&self, scenario: &Scenario) -> Result<Series> {
        // Boundary traffic is as large as the limit, so it is made again, as `run` would make it.
        let again =
            scenario.traffic_depends_on(Setting::Limit) && scenario.recordings().next().is_none();
        let again = again
            .then(|| load(scenario, self.loaded.workload.budget, &Silent))
            .transpose()?;
        let workload = &again.as_ref().unwrap_or(&self.loaded).workload;
        let detail = Detail::AuditOnly(Grid::covering(&workload.facts, scenario.shortest_window()));
        let measurer = Measurer::plain(workload, detail, &Silent);
        Ok(measurer.measure(&scenario.variants, None)?.remove(0))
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
                place.insert(self.replay(&given)?)
            }
        };
        let after = self.replay(&moved)?;
        let [newly_free, newly_throttled] =
            before.audit.throttled.differences(&after.audit.throttled)?;
        let counts = |series: &Series| json!({ "rejected": series.audit.rejected, "throttled": series.audit.keys_throttled });
        let clients = |list: &[Throttled]| -> Vec<Value> {
            let client = |client: &Throttled| {
                json!([
                    shortened(&printable(&client.key), 48),
                    client.offered,
                    client.rejected
                ])
            };
            list.iter().take(MOST_CLIENTS).map(client).collect()
        };
        let by_rule = (0..settings.limits.len())
            .map(|rule| after.rule_figure(Backend::MEMORY, rule, RuleFigure::Rejected));
        Ok(json!({
            "requests": after.requests,
            "keys": self.loaded.workload.facts.keys,
            "before": counts(before),
            "after": counts(&after),
            "newly_free": newly_free.count(),
            "newly_throttled": newly_throttled.count(),
            "rejected_by_rule": by_rule.collect::<Vec<_>>(),
            "most_throttled": clients(after.audit.throttled.top()),
            "most_newly_throttled": clients(newly_throttled.top()),
        }))
    }

    pub(super) fn scenario(&self, settings: &Settings) -> Result<String> {
        let moved = self.moved(settings)?;
        let _one_at_a_time = self.as_given.lock().expect("no replay panics");
        scenario_text(
            &moved,
            &self.variant().policy,
            &self.flags,
            &self.replay(&moved)?,
        )
    }
}
