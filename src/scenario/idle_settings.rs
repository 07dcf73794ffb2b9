//! Finds the settings that a run accepts but that can change none of its results.

use super::{Scenario, Variant};
use crate::algorithm::Algorithm;
use crate::backend::OnFailure;
use crate::fleet::{Fleet, Routing, StoreSetting};
use crate::model::text::quoted;
use crate::policy::{Counting, WrittenRule};

/// A setting, whether it is set, whether it has an effect, and what it would need to have one.
struct Setting<Holder, Context> {
    name: &'static str,
    is_set: fn(&Holder) -> bool,
    has_an_effect: fn(&Context) -> bool,
    needs: &'static str,
}

const OF_A_RULE: &[Setting<WrittenRule, Algorithm>] = &[
    Setting {
        name: "burst",
        is_set: |rule| rule.fixed_burst.is_some(),
        has_an_effect: |algorithm| algorithm.has_burst(),
        needs: "token-bucket, leaky-bucket or gcra",
    },
    Setting {
        name: "at_once",
        is_set: |rule| rule.quota.at_once > 1 && rule.counting == Counting::ByAlgorithm,
        has_an_effect: |algorithm| algorithm.queues(),
        needs: "leaky-bucket",
    },
    Setting {
        name: "the number of sub-windows",
        is_set: |rule| rule.quota.sets_sub_windows(),
        has_an_effect: |&algorithm| algorithm == Algorithm::SubWindow,
        needs: "the sub-window algorithm",
    },
];

const OF_A_FLEET: &[Setting<Fleet, Fleet>] = &[
    Setting {
        name: "routing",
        is_set: |fleet| fleet.routing != Routing::default(),
        has_an_effect: |fleet| fleet.gateway_count() > 1,
        needs: "more than one gateway",
    },
    Setting {
        name: "latency",
        is_set: |fleet| fleet.latency.is_some(),
        has_an_effect: |fleet| !fleet.store.counts_alone(),
        needs: "a store that the gateways share",
    },
    Setting {
        name: "timeout",
        is_set: |fleet| fleet.timeout.is_some(),
        has_an_effect: |fleet| fleet.store.is_waited_for(),
        needs: "a store that each decision waits for, such as shared",
    },
    Setting {
        name: "sync_interval",
        is_set: |fleet| fleet.sync_interval.is_some(),
        has_an_effect: |fleet| fleet.store.takes(StoreSetting::SyncInterval),
        needs: "the synced store",
    },
    Setting {
        name: "on_failure",
        is_set: |fleet| fleet.on_failure != OnFailure::default(),
        has_an_effect: |fleet| !fleet.outages.is_empty() || fleet.timeout.is_some(),
        needs: "an outage or a timeout",
    },
];

impl<Holder, Context> Setting<Holder, Context> {
    fn warning(&self, whose: &str) -> String {
        format!(
            "{}{whose} changes nothing here, since it needs {}",
            self.name, self.needs
        )
    }
}

impl Scenario {
    /// A warning for each setting that has no effect in any variant. Variants inherit settings, so
    /// one that a single variant uses is not idle.
    pub fn idle_settings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        let sets: Vec<_> = self.variants.iter().flat_map(Variant::sets).collect();
        let rules = || {
            sets.iter()
                .flat_map(|set| set.policy.rules().iter().zip(&set.terms))
        };
        for setting in OF_A_RULE {
            let with_it = || rules().filter(|(rule, _)| (setting.is_set)(rule));
            let is_used = with_it().any(|(_, terms)| (setting.has_an_effect)(&terms.algorithm));
            if let Some((rule, _)) = with_it().next().filter(|_| !is_used) {
                warnings.push(setting.warning(&format!(" of {}", quoted(&rule.name))));
            }
        }
        for setting in OF_A_FLEET {
            let fleets = self.variants.iter().flat_map(|variant| &variant.fleet);
            let mut with_it = fleets.filter(|fleet| (setting.is_set)(fleet)).peekable();
            if with_it.peek().is_some() && !with_it.any(setting.has_an_effect) {
                warnings.push(setting.warning(""));
            }
        }
        warnings
    }
}
