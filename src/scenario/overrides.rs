//! Applies the command line's flags on top of a scenario.

use std::path::PathBuf;

use super::policy_file::{condition, read_policy};
use super::{Scenario, Traffic, Variant};
use crate::algorithm::Algorithm;
use crate::fleet::{Routing, Sharing};
use crate::gateway::ConfigurationOptions;
use crate::logs::ReadOptions;
use crate::model::text::{listed, printable, quoted};
use crate::model::{Quota, Result, Span, bad_input};
use crate::option_name::OptionName;
use crate::policy::{Classes, Policy, RuleCost, RuleKey, Scope, Stack};
use crate::trace::field::Filter;
use crate::upstream::Upstream;

#[derive(Debug, Clone, Default)]
pub struct Overrides {
    /// The limits to run. Several are compared side by side.
    pub limits: Vec<Stack>,
    /// Policy files, which take the place of the limits. Several are compared side by side.
    pub policies: Vec<PathBuf>,
    pub configuration: ConfigurationOptions,
    /// There is either one burst for all the limits, or one for each.
    pub bursts: Vec<u64>,
    /// The same goes for reservations. Several beside one limit are compared side by side.
    pub reserves: Vec<String>,
    pub count_if: Vec<Filter>,
    /// Whether the command cannot take a rule that settles.
    pub refuses_settling: bool,
    pub sub_windows: Option<u64>,
    pub algorithms: Vec<Algorithm>,
    pub scope: Option<Scope>,
    pub seed: Option<u64>,
    pub gateways: Option<usize>,
    pub store: Option<Sharing>,
    pub routing: Option<Routing>,
    pub latency: Option<Span>,
    pub workers: Option<u64>,
    pub queue: Option<u64>,
    pub timeout: Option<Span>,
    pub reading: ReadOptions,
    pub classes: Classes,
}

/// The parts of a scenario that no longer apply because of the flags.
#[derive(Clone, Copy, Default)]
pub struct SetAside {
    /// Whether the flags changed the scenario's results, so that neither its expectations nor its
    /// written answer still apply.
    pub everything: bool,
    /// How many expectations will not be checked, including those of algorithms that no longer run.
    pub expectations: usize,
}

impl Overrides {
    pub fn apply_to(&self, scenario: &mut Scenario) -> Result<SetAside> {
        let written = scenario.expectation_count();
        let had_an_answer = scenario
            .lesson
            .as_ref()
            .is_some_and(|lesson| lesson.answer.is_some());
        let policies = self.policies()?;
        scenario.classes = self.classes.clone();
        scenario.assumed = self.configuration.assumed.clone();
        scenario
            .policy_files
            .extend(policies.iter().flat_map(Policy::files).cloned());
        // Choosing algorithms changes no result of the algorithms that still run. But a lesson's
        // answer speaks of the lesson's own algorithms, and so is dropped.
        if !self.algorithms.is_empty() {
            for variant in &mut scenario.variants {
                let written_for = variant.contenders();
                variant.algorithms.clone_from(&self.algorithms);
                let running = variant.contenders();
                let are_the_same = running.len() == written_for.len()
                    && running.iter().all(|one| written_for.contains(one));
                if let Some(lesson) = scenario.lesson.as_mut().filter(|_| !are_the_same) {
                    lesson.answer = None;
                }
                variant
                    .expectations
                    .retain(|expected| running.contains(&expected.algorithm));
            }
        }
        let before = scenario.clone();
        scenario.seed = self.seed.unwrap_or(scenario.seed);
        scenario.variants.clear();
        for variant in &before.variants {
            scenario
                .variants
                .extend(self.variants_of(variant, &policies)?);
        }
        let mut policies = scenario.variants.iter().map(|variant| &variant.policy);
        if let Some(rule) = policies
            .find_map(Policy::concurrent_rule)
            .filter(|_| self.configuration.takes_only_rates)
        {
            return Err(bad_input!(
                "this command takes only limits on a rate, and the rule {} limits the requests in \
                 flight: leave it out of the policy",
                quoted(&rule.name)
            ));
        }
        let mut policies = scenario.variants.iter().map(|variant| &variant.policy);
        if let Some(rule) = policies
            .find_map(Policy::settled_rule)
            .filter(|_| self.refuses_settling)
        {
            return Err(bad_input!(
                "this command takes only limits that charge on arrival, and {} settles after the \
                 response ({}): leave that out",
                quoted(&rule.name),
                printable(listed(rule.way_of_settling()))
            ));
        }
        let reads_differently = self.apply_to_files(scenario)?;
        scenario.check()?;
        if !reads_differently
            && scenario.seed == before.seed
            && scenario.variants == before.variants
        {
            return Ok(SetAside {
                everything: false,
                expectations: written - scenario.expectation_count(),
            });
        }
        let everything = scenario.expectation_count() > 0 || had_an_answer;
        scenario.set_aside_what_it_claims();
        Ok(SetAside {
            everything,
            expectations: written,
        })
    }

    /// A limit to start from where there is no scenario, if the flags give any. `apply_to` then
    /// replaces it.
    pub fn starting_quota(&self) -> Result<Option<Quota>> {
        match self.limits.first() {
            Some(stack) => Ok(Some(Policy::stacked(stack)?.lead().quota)),
            None => (!self.policies.is_empty())
                .then(|| Quota::stand_in(None))
                .transpose(),
        }
    }

    /// Applies the flags to a policy of one limit, and returns the first variant that results.
    pub fn variant_of(&self, quota: Quota) -> Result<Variant> {
        let mut scenario = Scenario::of_quota(quota);
        self.apply_to(&mut scenario)?;
        Ok(scenario.variants.remove(0))
    }

    /// Reads the policy files, and gives each a title of its own.
    fn policies(&self) -> Result<Vec<Policy>> {
        let mut policies: Vec<Policy> = Vec::new();
        for path in &self.policies {
            let mut policy = read_policy(path, &self.configuration)?;
            if policies
                .iter()
                .any(|earlier| earlier.label() == policy.label())
            {
                policy.retitle(format!("{} ({})", policy.label(), policies.len() + 1));
            }
            policies.push(policy);
        }
        if policies.iter().all(|policy| policy.routing().is_none()) {
            const ONLY_FOR_NGINX: &str = " is for an nginx configuration: give one, or drop it";
            if let Some(name) = self.configuration.assumed.about_a_gateway() {
                let assumption = OptionName::Assume.set_to(printable(name));
                return Err(bad_input!([assumption, ONLY_FOR_NGINX]));
            }
            if self.configuration.root.is_some() {
                return Err(bad_input!([OptionName::NginxRoot, ONLY_FOR_NGINX]));
            }
        }
        Ok(policies)
    }

    fn variants_of(&self, base: &Variant, policies: &[Policy]) -> Result<Vec<Variant>> {
        let has_no_store = base.fleet.is_none() && self.store.is_none();
        let mut base = base.clone();
        if self.gateways.is_some()
            || self.store.is_some()
            || self.routing.is_some()
            || self.latency.is_some()
        {
            let fleet = base.fleet.get_or_insert_default();
            fleet.gateways = self.gateways.or(fleet.gateways);
            fleet.store = self.store.unwrap_or(fleet.store);
            fleet.routing = self.routing.unwrap_or(fleet.routing);
            fleet.latency = self.latency.or(fleet.latency);
        }
        base.upstream = self.upstream(base.upstream)?;
        let mut variants: Vec<Variant> = Vec::new();
        for index in 0..self.compared_count()?.max(policies.len()) {
            let limit = self.limits.get(index).or(self.limits.first());
            let burst = self.bursts.get(index).or(self.bursts.first()).copied();
            let mut variant = Variant {
                policy: self.policy(policies.get(index).unwrap_or(&base.policy), limit, burst)?,
                ..base.clone()
            };
            self.make_settle(&mut variant.policy, index)?;
            // Servers that are configured this way share nothing.
            if let Some(fleet) = &mut variant.fleet
                && has_no_store
                && variant.policy.routing().is_some()
            {
                fleet.store = Sharing::Local;
            }
            if variants
                .iter()
                .any(|earlier| earlier.policy.label() == variant.policy.label())
            {
                return Err(bad_input!(
                    "the policy {} is given twice: give each once",
                    variant.policy.label()
                ));
            }
            variants.push(variant);
        }
        Ok(variants)
    }

    /// How many limits the flags set side by side.
    fn compared_count(&self) -> Result<usize> {
        let all = [
            (self.limits.len(), "limits", OptionName::Limit),
            (self.bursts.len(), "bursts", OptionName::Burst),
            (self.reserves.len(), "reservations", OptionName::Reserve),
        ];
        let mut lists = all.into_iter().filter(|&(count, ..)| count > 1);
        let Some((count, noun, option)) = lists.next() else {
            return Ok(1);
        };
        match lists.find(|&(other_count, ..)| other_count != count) {
            None => Ok(count),
            Some((other_count, other_noun, other_option)) => Err(bad_input!([
                "{count} {noun} but {other_count} {other_noun}: give one ",
                other_option,
                ", or one for each ",
                option
            ])),
        }
    }

    /// `index` is the policy's place among those that are compared.
    fn make_settle(&self, policy: &mut Policy, index: usize) -> Result<()> {
        let reserve = self.reserves.get(index).or(self.reserves.first());
        let reserve = reserve.map(|text| RuleCost::parse(text, OptionName::Reserve.into()));
        let count_if = self.count_if.iter().cloned();
        let count_if = count_if.map(|filter| condition(filter, OptionName::CountIf.into()));
        policy.set_settling(reserve.transpose()?, count_if.collect::<Result<_>>()?)
    }

    fn upstream(&self, own: Option<Upstream>) -> Result<Option<Upstream>> {
        match self.workers.or(own.map(|own| own.workers)) {
            Some(workers) => Ok(Some(Upstream {
                workers,
                queue: self.queue.or(own.and_then(|own| own.queue)),
                timeout: self.timeout.or(own.and_then(|own| own.timeout)),
            })),
            None if self.queue.is_none() && self.timeout.is_none() => Ok(None),
            None => Err(bad_input!([
                "a queue and a timeout belong to an upstream: say how many requests it works on at \
                 once, with ",
                OptionName::Workers
            ])),
        }
    }

    /// Lays one limit and one burst over a policy. If the policy was written as a limit alone, its
    /// scope, its burst and its way of settling are kept.
    fn policy(&self, base: &Policy, limit: Option<&Stack>, burst: Option<u64>) -> Result<Policy> {
        let old = base.lead();
        let is_a_limit_alone = base.is_unnamed();
        let mut policy = base.clone();
        let is_unchanged = |Stack(limits): &Stack| {
            is_a_limit_alone && matches!(limits[..], [(_, rate)] if rate == old.quota.rate())
        };
        if let Some(stack) = limit.filter(|stack| !is_unchanged(stack)) {
            policy = Policy::stacked(stack)?;
            policy.set_sub_windows(old.quota.sub_windows)?;
            if is_a_limit_alone {
                policy.set_scope(old.scope());
                policy.set_settling(old.reserve.clone(), old.count_if.clone())?;
            }
        }
        let inherited = old
            .fixed_burst
            .filter(|_| is_a_limit_alone && policy.is_unnamed());
        if let Some(burst) = burst.or(inherited) {
            policy.set_burst(burst)?;
        }
        if let Some(parts) = self.sub_windows {
            policy.set_sub_windows(parts)?;
        }
        if let Some(scope) = self.scope {
            if policy.rules().iter().any(|rule| {
                rule.key != policy.lead().key
                    || matches!(rule.key, RuleKey::Made(..) | RuleKey::Routed(..))
            }) {
                return Err(bad_input!([
                    OptionName::Scope,
                    " would replace the keys of the rules: drop it, or change `scope` in a rule"
                ]));
            }
            policy.set_scope(scope);
        }
        Ok(policy)
    }

    /// Applies the flags for reading files, and returns whether any was given.
    fn apply_to_files(&self, scenario: &mut Scenario) -> Result<bool> {
        let is_given = self.reading.is_given();
        if is_given && scenario.recordings().next().is_none() {
            return Err(bad_input!([
                "flags such as ",
                OptionName::Key,
                ", ",
                OptionName::Time,
                " and ",
                OptionName::Where,
                " are for files, and this scenario reads none. Drop them, or edit a copy from \
                 `ratesim init --from NAME`"
            ]));
        }
        scenario.says_how_to_read &= !is_given;
        for traffic in &mut scenario.traffic {
            if let Traffic::Recorded(_, options) = traffic {
                options.override_with(&self.reading);
            }
        }
        Ok(is_given)
    }
}
