//! One variant under one algorithm, and its figures.

use super::{Estimate, Toll};
use crate::audit::{Audit, Episode, Throttled};
use crate::backend::{Backend, Mismatches, ShardLoad, StoreKind};
use crate::figures::{Figure, Measurements, RuleFigure};
use crate::fleet::{FleetFigures, Resharded};
use crate::model::text::printable;
use crate::model::{Micros, Quota};
use crate::policy::{Contender, Rule, RuleSet};
use crate::replay::{MemoryPeak, RuleAudit};
use crate::scenario::Variant;
use crate::upstream::UpstreamFigures;

pub struct Series {
    pub variant: Variant,
    pub algorithm: Contender,
    pub set: RuleSet,
    /// The requests of the trace. The audit may count more, if some were let through again.
    pub requests: u64,
    pub offered_cost: u64,
    /// The audit of the whole policy, by client. Its worst window and leakage are the lead rule's.
    pub audit: Audit,
    pub rules: Vec<RuleAudit>,
    /// `memory` and `episode` may be `None` if only figures were asked for.
    pub memory: Option<MemoryPeak>,
    pub episode: Option<Episode>,
    pub fleet: Option<FleetFigures>,
    pub upstream: Option<UpstreamFigures>,
    pub on_store: Option<OnStore>,
    /// Its toll under each reading of the inputs, the likeliest first. There are none if the audit
    /// says all that is needed.
    pub tolls: Vec<Toll>,
}

/// The same decisions, made again by a real store.
pub struct OnStore {
    pub kind: &'static StoreKind,
    pub backend: Backend,
    pub audit: Audit,
    pub rules: Vec<RuleAudit>,
    pub mismatches: Mismatches,
    pub shards: Vec<ShardLoad>,
}

impl OnStore {
    pub fn memory_bytes(&self) -> Option<u64> {
        self.shards.iter().map(|shard| shard.memory_bytes).sum()
    }

    pub fn calls(&self) -> u64 {
        self.shards.iter().map(|shard| shard.calls).sum()
    }
}

impl Series {
    pub fn quota(&self) -> Quota {
        self.variant.quota()
    }

    pub fn rule(&self) -> Rule {
        self.set.lead()
    }

    /// The most that one key can be served in any window at unit costs. `None` where nothing is
    /// proven, as when gateways race, lag or lose their store.
    pub fn bound(&self) -> Option<u64> {
        let limiters = self.variant.fleet.as_ref().map_or(Some(1), |fleet| {
            fleet.exact_limiters_for_a_key(self.variant.scope())
        })?;
        let Rule { algorithm, quota } = self.rule();
        // Another rule's queue can hold back requests that this rule had spaced out.
        let queues = self
            .set
            .terms
            .iter()
            .filter(|terms| terms.algorithm.queues())
            .count();
        let is_as_written = self
            .set
            .terms
            .iter()
            .all(|terms| terms.counts_by_algorithm() && !terms.settles);
        (is_as_written && queues == usize::from(algorithm.queues()))
            .then(|| limiters * algorithm.bound(&quota))
    }

    pub fn resharded(&self) -> Option<&Resharded> {
        self.fleet.as_ref()?.resharded.as_ref()
    }

    /// The keys on the fullest shard over an even share of them, after the last change of shards.
    pub fn imbalance(&self) -> Option<(u64, u64)> {
        let change = self.resharded()?;
        Some((
            self.figure(Figure::FullestShardKeys) * change.shards_at_end,
            change.keys,
        ))
    }

    pub fn is_over_limit(&self) -> bool {
        self.audit.worst.peak > self.quota().limit
    }

    /// The key with the most rejections in any of the series; the earliest series wins a tie.
    pub fn most_throttled(all: &[Self]) -> Option<&Throttled> {
        all.iter()
            .rev()
            .filter_map(|series| series.audit.throttled.top().first())
            .max_by_key(|key| key.rejected)
    }

    /// The kind of real store that repeated any of the series.
    pub fn store_among<'a>(all: impl IntoIterator<Item = &'a Self>) -> Option<&'static StoreKind> {
        all.into_iter()
            .find_map(|series| Some(series.on_store.as_ref()?.kind))
    }

    pub fn full_label(&self) -> String {
        match &self.variant.name {
            Some(name) => format!("{} ({})", self.algorithm, printable(name)),
            None => self.algorithm.to_string(),
        }
    }

    /// Drops what grows with the trace, for a caller that holds thousands of series.
    pub fn keep_only_figures(&mut self) {
        self.episode = None;
        if let Some(upstream) = &mut self.upstream {
            upstream.over_time = None;
        }
        let on_store = self.on_store.iter_mut().flat_map(|store| &mut store.rules);
        for rule in self.rules.iter_mut().chain(on_store) {
            rule.refused = rule.refused.empty_like();
        }
        for audit in [&mut self.audit]
            .into_iter()
            .chain(self.on_store.as_mut().map(|store| &mut store.audit))
        {
            audit.throttled = audit.throttled.empty_like();
            audit
                .served
                .iter_mut()
                .for_each(|served| served.widen_to(served.width * served.bins.len() as u64));
        }
    }

    /// The load on each shard, real or else modelled, if there is more than one.
    pub fn shards(&self) -> Option<&[ShardLoad]> {
        let real = self.on_store.iter().map(|store| &store.shards[..]);
        real.chain(self.fleet.iter().map(|fleet| &fleet.shards[..]))
            .find(|shards| shards.len() > 1)
    }

    pub fn backends(&self) -> impl Iterator<Item = Backend> {
        std::iter::once(Backend::MEMORY).chain(self.on_store.as_ref().map(|store| store.backend))
    }

    pub fn audit_on(&self, backend: Backend) -> &Audit {
        self.on_store
            .as_ref()
            .filter(|_| backend != Backend::MEMORY)
            .map_or(&self.audit, |store| &store.audit)
    }

    /// Whether the policy is one limit on a rate, against which what was served can be judged.
    pub fn has_one_limit(&self) -> bool {
        matches!(&self.set.terms[..], [only] if !only.is_concurrent())
    }

    pub fn has_one_global_limit(&self) -> bool {
        self.set.terms.len() == 1 && self.variant.scope().mixes_clients()
    }

    /// The window over which a client's peak is counted. A limit on requests in flight has none.
    pub fn window_of_peaks(&self) -> Option<Micros> {
        let lead = self.set.policy.lead();
        (!lead.is_concurrent()).then_some(lead.quota.window)
    }

    /// The places of the `most` rules that refused the most, in the policy's order.
    pub fn busiest_rules(&self, most: usize) -> Vec<usize> {
        let mut places: Vec<usize> = (0..self.rules.len()).collect();
        places.sort_by_key(|&rule| std::cmp::Reverse(self.rules[rule].rejected));
        places.truncate(most);
        places.sort_unstable();
        places
    }

    /// The places of the rules that settle and that met a request, up to the `most` busiest.
    pub fn settled_rules(&self, most: usize) -> Vec<usize> {
        let mut places = Vec::from_iter(0..self.rules.len());
        places
            .retain(|&rule| self.set.terms[rule].settles && self.rules[rule].audit.requests() > 0);
        places.sort_by_key(|&rule| std::cmp::Reverse(self.rules[rule].rejected));
        places.truncate(most);
        places.sort_unstable();
        places
    }

    pub fn rules_on(&self, backend: Backend) -> &[RuleAudit] {
        let store = self
            .on_store
            .as_ref()
            .filter(|_| backend != Backend::MEMORY);
        store.map_or(&self.rules, |store| &store.rules)
    }

    /// Returns a figure of the rule at this place in the policy, or `None` if it has no such figure.
    pub fn rule_figure(&self, backend: Backend, rule: usize, figure: RuleFigure) -> Option<u64> {
        let terms = self.set.terms[rule];
        let lacks_it = figure.needs_a_rate() && terms.is_concurrent()
            || figure.needs_settling() && !terms.settles;
        (!lacks_it).then(|| figure.of(&self.rules_on(backend)[rule]))
    }

    pub fn estimate(&self, figure: impl Fn(&Toll) -> u64) -> Estimate {
        Estimate::of(self.tolls.iter().map(figure))
    }

    /// A figure that is known for the likeliest reading even if the series has no tolls.
    pub fn beside_tolls(&self, likeliest: u64, figure: impl Fn(&Toll) -> u64) -> Estimate {
        let others = self.tolls.iter().map(figure);
        others.fold(Estimate::exactly(likeliest), Estimate::including)
    }

    pub fn rejected(&self) -> Estimate {
        self.beside_tolls(self.audit.rejected, |toll| toll.all.rejected)
    }

    pub fn keys_throttled(&self) -> Estimate {
        self.beside_tolls(self.audit.keys_throttled, |toll| toll.all.keys_throttled)
    }

    pub fn rejected_by(&self, rule: usize) -> Estimate {
        self.beside_tolls(self.rules[rule].rejected, |toll| {
            toll.rejected_by_rule[rule]
        })
    }

    /// Returns a figure from the in-memory run, or 0 if it was not measured.
    pub fn figure(&self, figure: Figure) -> u64 {
        self.figure_on(Backend::MEMORY, figure).unwrap_or(0)
    }

    /// Returns a figure from the given backend, or `None` if it was not measured.
    pub fn figure_on(&self, backend: Backend, figure: Figure) -> Option<u64> {
        let memory_bytes = match backend {
            Backend::MEMORY => self.memory.map(|memory| memory.bytes),
            _ => self.on_store.as_ref().and_then(OnStore::memory_bytes),
        };
        figure.of(&Measurements {
            audit: self.audit_on(backend),
            fleet: self.fleet.as_ref(),
            has_one_limit: self.has_one_limit(),
            offered_cost: self.offered_cost,
            memory_bytes,
        })
    }
}
