//! Whether a real store takes part in a run, and which.

use crate::backend::{Servers, Store, StoreKind};
use crate::fleet::Fleet;
use crate::model::text::{compact, listed, quoted};
use crate::model::{Message, Result, bad_input, message};
use crate::option_name::OptionName;
use crate::policy::{RuleId, RuleSet, Selector};
use crate::scenario::Variant;
use crate::system::interrupt;
use crate::trace::{Budget, Workload};

/// Unless the user asked for a real store, it is skipped above this many simple calls, which take a
/// few seconds.
const MOST_WORK_UNASKED: u64 = 300_000;
/// The memory that a replay on a store needs for each request. It holds the call, memory's answer,
/// the outcome, and two copies of the store's answer while the shards' answers are joined.
const BYTES_PER_REQUEST: u64 = 248;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StoreUse {
    Never,
    /// The store is used if it is installed and the work is small. Otherwise a warning says why
    /// not.
    IfConvenient,
    Required,
}

#[derive(Clone)]
pub struct StoreChoice {
    pub kind: &'static StoreKind,
    pub usage: StoreUse,
    pub servers: Servers,
}

/// Why a real store cannot repeat the variant's calls, if it cannot.
pub(super) fn obstacle(kind: &StoreKind, variant: &Variant, workload: &Workload) -> Option<String> {
    let set = variant.sets().next()?;
    let selector = Selector::new(&set, &workload.legend);
    let attempts = variant.fleet.as_ref().map_or(1, Fleet::most_attempts);
    let counts_too_much = |&rule: &RuleId| {
        let terms = set.terms[usize::from(rule)];
        (terms.counts_refused || terms.settles)
            && selector
                .total_cost(rule, &workload.facts)
                .saturating_mul(attempts)
                > kind.most_counted
    };
    match selector.rule_ids().find(counts_too_much) {
        Some(rule) => Some(format!(
            "the rule {}, which charges past its limit and may be sent a cost of over {}",
            quoted(set.name_of(rule)),
            compact(kind.most_counted as f64)
        )),
        None if variant.upstream.is_some() && set.policy.concurrent_rule().is_some() => {
            Some("a concurrent rule in front of an upstream".into())
        }
        None => variant.fleet.as_ref()?.obstacle_to_real_store(),
    }
}

/// Fails if a decision would need keys on several shards.
fn check_for_cluster(variants: &[Variant], workload: &Workload, kind: &StoreKind) -> Result<()> {
    let differing = |set: RuleSet| Selector::new(&set, &workload.legend).differing_keys();
    match variants
        .iter()
        .filter_map(|variant| variant.sets().next())
        .find_map(differing)
    {
        Some(reason) => Err(bad_input!([
            "on a cluster, one atomic script can use only keys of one shard, but {reason}. Give \
             the rules one key, or use one server with ",
            OptionName::Backend.set_to(kind.one_server)
        ])),
        None => Ok(()),
    }
}

impl StoreChoice {
    pub fn is_required(&self) -> bool {
        self.usage == StoreUse::Required
    }

    pub fn budget(&self, budget: Budget) -> Budget {
        if self.is_required() {
            budget.whole_for("a replay on a real store", BYTES_PER_REQUEST)
        } else {
            budget
        }
    }

    /// The most work that replaying `requests` under the variant can take, in simple calls.
    fn work(&self, variant: &Variant, workload: &Workload, requests: u64) -> u64 {
        let attempts = variant.fleet.as_ref().map_or(1, Fleet::most_attempts);
        let in_a_call = |set: RuleSet| {
            let of_a_rule = set
                .terms
                .iter()
                .map(|terms| (self.kind.work_in_a_call)(terms.rule(), &workload.facts));
            let claims = Selector::new(&set, &workload.legend).most_claims().max(1);
            of_a_rule.max().unwrap_or(1) * claims as u64
        };
        let in_a_request: u64 = variant.sets().map(in_a_call).sum();
        requests * attempts * in_a_request
    }

    /// Returns the reason to skip a store that the user did not ask for, if there is one.
    fn inconvenience(&self, workload: &Workload, work: u64) -> Option<Message> {
        let StoreKind {
            product,
            install_hint,
            one_server,
            ..
        } = self.kind;
        if !(self.kind.is_installed)() {
            Some(message![
                "this ran in memory only. To prove it on real {product} too, {install_hint}"
            ])
        } else if !workload.has_room_for(BYTES_PER_REQUEST) {
            Some(message![
                "this ran in memory only, since a replay on {product} would not fit ",
                OptionName::MaxMemory
            ])
        } else if work > MOST_WORK_UNASKED {
            let calls = compact(work as f64);
            Some(message![
                "this ran in memory only. To prove it on real {product} too (the work of {calls} \
             simple script calls), give ",
                OptionName::Backend,
                " {one_server}"
            ])
        } else {
            None
        }
    }

    /// Opens the real store, if one is to be used. `requests` is how many requests like the
    /// workload's it would replay under each variant. Whatever is left out is named in `warnings`.
    pub fn open(
        &self,
        variants: &[Variant],
        workload: &Workload,
        requests: u64,
        warnings: &mut Vec<Message>,
    ) -> Result<Option<Box<dyn Store>>> {
        if self.usage == StoreUse::Never {
            return Ok(None);
        }
        let obstacle = |variant| obstacle(self.kind, variant, workload);
        let able = variants
            .iter()
            .filter(|variant| obstacle(variant).is_none());
        let work: u64 = able
            .map(|variant| self.work(variant, workload, requests))
            .sum();
        let mut obstacles: Vec<String> = variants.iter().filter_map(obstacle).collect();
        obstacles.sort();
        obstacles.dedup();
        let cannot = format!("{} cannot repeat {}", self.kind.product, listed(&obstacles));
        let left_out = match (self.is_required(), work) {
            (true, 0) => {
                return Err(bad_input!([
                    "{cannot}: change that, or give ",
                    OptionName::Backend,
                    " memory"
                ]));
            }
            (true, _) => None,
            (false, 0) => Some(message!["{cannot}, so this ran in memory only"]),
            (false, _) => self.inconvenience(workload, work),
        };
        if let Some(reason) = left_out {
            warnings.push(reason);
            return Ok(None);
        }
        if !obstacles.is_empty() {
            warnings.push(message!["{cannot}, which ran in memory only"]);
        }
        let spans_keys = |set: RuleSet| Selector::new(&set, &workload.legend).most_claims() > 1;
        let mut sets = variants.iter().filter_map(|variant| variant.sets().next());
        if !self.kind.is_atomic_across_keys && sets.any(spans_keys) {
            warnings.push(message![format!(
                "{} changes one key at a time, so several rules are all or nothing on it only \
                 for a single client, as in this replay",
                self.kind.product
            )]);
        }
        match (self.kind.open)(&self.servers) {
            Err(error) if !self.is_required() => {
                interrupt::check()?;
                warnings.push(message![
                    "this ran in memory only, since ",
                    error.into_message()
                ]);
                Ok(None)
            }
            Ok(store) if Some(store.backend()) == self.kind.cluster => {
                check_for_cluster(variants, workload, self.kind).map(|()| Some(store))
            }
            opened => opened.map(Some),
        }
    }
}
