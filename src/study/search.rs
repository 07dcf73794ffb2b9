//! Finds the limit at which a target is just met: doubling until it holds, then bisecting.
//!
//! A higher limit can do worse, as when it lets in a large cost that shuts out many small ones.
//! Bisection then ends on a true edge, but not always the lowest, so lower limits are tried too.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;

use crate::algorithm::{Algorithm, with_state};
use crate::audit::{Detail, Grid, peak};
use crate::fleet::Fleet;
use crate::model::parse::Share;
use crate::model::text::listed;
use crate::model::{MAX_AMOUNT, Micros, Progress, Quota, Rate, Result, Silent, Span};
use crate::policy::{KeyColumn, Policy, Rule, RuleKey, RuleSet, Scope, Selector};
use crate::replay::{ClientReplay, Fate, Wanted, in_time_order, is_out_of_reach, replay_key};
use crate::run::{DecisionRow, Measurer, Series};
use crate::scenario::Variant;
use crate::trace::{Grouped, KeyId, Workload};

#[derive(Debug, Clone, Copy, Default)]
pub struct Target {
    pub rejected: Option<Share>,
    pub throttled_keys: Option<Share>,
    pub delay: Option<Span>,
}

impl Target {
    pub fn nobody_refused() -> Self {
        Self {
            rejected: Some(Share::NONE),
            ..Self::default()
        }
    }
}

impl std::fmt::Display for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let parts = [
            self.rejected
                .map(|share| format!("at most {share} of requests rejected")),
            self.throttled_keys
                .map(|share| format!("at most {share} of keys throttled")),
            self.delay
                .map(|delay| format!("no wait in the queue over {delay}")),
        ];
        f.write_str(&listed(parts.into_iter().flatten()))
    }
}

/// The harm that a rule does: requests rejected, keys throttled and the longest wait in a queue.
#[derive(Debug, Clone, Copy)]
pub struct Harm {
    pub rejected: u64,
    pub keys: u64,
    /// The longest wait in a queue. It may be left at 0 unless the target limits the delay.
    pub delay: Micros,
}

impl Harm {
    const ANY: Self = Self {
        rejected: u64::MAX,
        keys: u64::MAX,
        delay: Micros::MAX,
    };

    fn exceeds(&self, allowed: &Self) -> bool {
        self.rejected > allowed.rejected || self.keys > allowed.keys || self.delay > allowed.delay
    }
}

/// An algorithm, and which of its policy's numbers are given. The search finds the other.
#[derive(Debug, Clone, Copy)]
pub struct Shape {
    pub algorithm: Algorithm,
    pub given: Given,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Given {
    /// The limit is sought, and the burst follows it.
    Neither,
    Burst(u64),
    Limit(u64),
    /// The limit is sought, and the queue holds as much as it can serve within this time.
    LongestWait(Micros),
}

impl Given {
    pub fn burst(self) -> Option<u64> {
        if let Self::Burst(burst) = self {
            Some(burst)
        } else {
            None
        }
    }

    pub fn seeks_burst(self) -> bool {
        matches!(self, Self::Limit(_))
    }

    /// Returns whichever of the policy's limit and burst the search is looking for.
    pub fn sought_in(self, quota: &Quota) -> u64 {
        if self.seeks_burst() {
            quota.burst
        } else {
            quota.limit
        }
    }

    pub fn sought_name(self) -> &'static str {
        if self.seeks_burst() { "burst" } else { "limit" }
    }
}

/// Everything about a limiter that a search leaves as it is.
#[derive(Clone)]
pub struct Setup {
    /// The search changes only the limit and the burst of this template.
    pub template: Quota,
    /// The search moves the lead rule.
    pub policy: Policy,
    pub fleet: Option<Fleet>,
    pub seed: u64,
}

impl Setup {
    /// One limiter with a limit for each key.
    pub fn plain(template: Quota) -> Self {
        Self {
            template,
            policy: Policy::of_limit(template, Scope::Key),
            fleet: None,
            seed: 0,
        }
    }

    pub fn scope(&self) -> Scope {
        self.policy.lead().scope()
    }

    /// Whether one client's requests may get another's refused.
    pub fn mixes_clients(&self) -> bool {
        self.policy
            .rules()
            .iter()
            .any(|rule| rule.key != RuleKey::Client)
    }

    /// Puts `rule` in the place of the lead rule. The other rules that are not pinned follow its
    /// algorithm.
    fn policy_with(&self, rule: Rule) -> Policy {
        let mut policy = self.policy.clone();
        let lead = policy.lead_index();
        policy.rules_mut()[lead].quota = rule.quota;
        policy
    }

    pub fn variants(&self, rules: &[Rule]) -> Vec<Variant> {
        let variant = |&rule: &Rule| Variant {
            fleet: self.fleet.clone(),
            ..Variant::of(self.policy_with(rule), &[rule.algorithm])
        };
        rules.iter().map(variant).collect()
    }
}

/// A value that fails the target and, once one is known, a higher one that meets it, both in steps.
type Bracket = (u64, Option<u64>);

pub struct Searcher<'a> {
    pub workload: &'a Workload,
    setup: &'a Setup,
    /// Whether a rule can be tried on the busiest clients alone, which is much quicker.
    probes_each_client: bool,
    /// For each part of the trace, its keys with their reach, highest first. A key's reach is the
    /// most that it offers in any span of two windows. This is kept only if each client is probed.
    reach: Vec<Vec<(u64, KeyId)>>,
    pub requests: u64,
    pub keys: u64,
}

impl<'a> Searcher<'a> {
    pub fn new(workload: &'a Workload, setup: &'a Setup) -> Result<Self> {
        let mut reach = Vec::new();
        let probes_each_client =
            setup.policy.is_plain() && setup.fleet.is_none() && !setup.mixes_clients();
        if probes_each_client {
            workload.for_each_part(|part| {
                let with_reach = part
                    .keys()
                    .into_par_iter()
                    .map(|key| (peak(part.requests(key), 2 * setup.template.window), key));
                // No policy refuses or delays a key that offers only 1 in two windows.
                let mut by_reach: Vec<_> = with_reach.filter(|&(reach, _)| reach > 1).collect();
                by_reach.par_sort_unstable_by(|one, other| other.cmp(one));
                by_reach.shrink_to_fit();
                reach.push(by_reach);
                Ok(())
            })?;
        }
        Ok(Self {
            workload,
            setup,
            probes_each_client,
            reach,
            requests: workload.facts.requests,
            keys: workload.facts.keys,
        })
    }

    /// No burst or limit above this can make a difference.
    pub fn highest_reach(&self) -> Result<u64> {
        if !self.probes_each_client {
            return Ok(2 * self.with_no_limit(Algorithm::FixedWindow)?.audit.worst.peak);
        }
        let highest = self
            .reach
            .iter()
            .filter_map(|part| part.first())
            .map(|&(reach, _)| reach);
        Ok(highest.max().unwrap_or(0))
    }

    /// Replays the policy with the lead rule's limit as high as a limit can be.
    pub fn with_no_limit(&self, algorithm: Algorithm) -> Result<Series> {
        let per = self.setup.template.window;
        let quota = self.setup.template.at_rate(
            Rate {
                amount: MAX_AMOUNT,
                per,
            },
            None,
        )?;
        let variants = self.setup.variants(&[Rule { algorithm, quota }]);
        Ok(self
            .measurer(Detail::Figures, &Silent)
            .measure(&variants, None)?
            .remove(0))
    }

    /// Builds the rule with `value` as the limit or burst being sought. Returns `None` if that is
    /// outside the range that a policy allows.
    pub fn rule(&self, Shape { algorithm, given }: Shape, value: u64) -> Option<Rule> {
        let (limit, burst) = match given {
            Given::Limit(limit) => (limit, value),
            Given::Burst(burst) if algorithm.has_burst() => (value, burst),
            Given::Burst(_) | Given::Neither => (value, value),
            Given::LongestWait(wait) => (value, self.queue_for(value, wait)),
        };
        let template = self.setup.template;
        let rate = Rate {
            amount: limit,
            per: template.window,
        };
        Some(Rule {
            algorithm,
            quota: template.at_rate(rate, Some(burst)).ok()?,
        })
    }

    /// The size of a queue that refuses only what would wait longer than `wait`.
    fn queue_for(&self, limit: u64, wait: Micros) -> u64 {
        let template = self.setup.template;
        let rate = Rate {
            amount: limit,
            per: template.window,
        };
        let waiting = u128::from(wait) * u128::from(limit) / u128::from(template.window);
        let size =
            waiting + u128::from(template.at_once - 1 + self.workload.facts.highest_cost.max(1));
        size.min(Quota::largest_burst(rate).into()) as u64
    }

    /// For each shape, the lowest rule found that meets the target. It fails at one `step` less.
    pub fn solve(
        &self,
        shapes: &[Shape],
        target: Target,
        step: u64,
        progress: &dyn Progress,
    ) -> Result<Vec<Option<Rule>>> {
        let allowed = Harm {
            rejected: target
                .rejected
                .map_or(u64::MAX, |share| share.of(self.requests)),
            keys: target
                .throttled_keys
                .map_or(u64::MAX, |share| share.of(self.keys)),
            delay: target.delay.map_or(Micros::MAX, |delay| delay.0),
        };
        // A longer queue only makes waits longer, so the wait is checked once the smallest burst is
        // known.
        let seeks_burst = shapes.iter().any(|shape| shape.given.seeks_burst());
        let while_searching = if seeks_burst {
            Harm {
                delay: Micros::MAX,
                ..allowed
            }
        } else {
            allowed
        };
        let mut rules = self.lowest(shapes, while_searching, step, progress)?;
        for rule in rules
            .iter_mut()
            .filter(|_| seeks_burst && target.delay.is_some())
        {
            let harms = self.harm_up_to(rule.as_slice(), allowed)?;
            *rule = rule.filter(|_| !harms[0].exceeds(&allowed));
        }
        Ok(rules)
    }

    fn lowest(
        &self,
        shapes: &[Shape],
        allowed: Harm,
        step: u64,
        progress: &dyn Progress,
    ) -> Result<Vec<Option<Rule>>> {
        progress.stage("searching", 0);
        let mut brackets = vec![(0, None); shapes.len()];
        self.bisect(shapes, &mut brackets, allowed, step)?;
        let mut rules = Vec::new();
        for (&shape, mut bracket) in shapes.iter().zip(brackets) {
            while let (_, Some(holds)) = bracket
                && self.may_do_worse_when_higher(shape.algorithm)
                && let Some(lower) = self.bracket_below(shape, holds, allowed, step)?
            {
                bracket = lower;
                self.bisect(&[shape], std::slice::from_mut(&mut bracket), allowed, step)?;
            }
            rules.push(bracket.1.and_then(|holds| self.rule(shape, holds * step)));
        }
        Ok(rules)
    }

    /// With one exact limit on each client and equal costs, more room never refuses more.
    fn may_do_worse_when_higher(&self, algorithm: Algorithm) -> bool {
        let is_exact = algorithm.has_burst()
            || matches!(algorithm, Algorithm::FixedWindow | Algorithm::SlidingLog);
        !is_exact || self.workload.facts.weighted || !self.probes_each_client
    }

    /// Looks for a value below `holds` that meets the target too. It tries them all if there is time,
    /// and otherwise the nearest ones and an even spread of the rest.
    fn bracket_below(
        &self,
        shape: Shape,
        holds: u64,
        allowed: Harm,
        step: u64,
    ) -> Result<Option<Bracket>> {
        let requests_to_replay = if self.probes_each_client {
            10_000_000
        } else {
            1_000_000
        };
        let tries = (requests_to_replay / self.requests).clamp(8, 2000);
        let spread = (1..holds).step_by(holds.div_ceil(tries) as usize);
        let nearest = holds.saturating_sub(tries).max(1)..holds;
        let values: BTreeSet<u64> = spread.chain(nearest).collect();
        let with_rule = |steps: u64| Some((steps, self.rule(shape, steps * step)?));
        let tried: Vec<(u64, Rule)> = values.into_iter().filter_map(with_rule).collect();
        let mut fails = 0;
        // A few at a time, since each may need a replay's memory.
        for some in tried.chunks(16) {
            let rules: Vec<Rule> = some.iter().map(|&(_, rule)| rule).collect();
            for (harm, &(steps, _)) in self.harm_up_to(&rules, allowed)?.iter().zip(some) {
                if !harm.exceeds(&allowed) {
                    return Ok(Some((fails, Some(steps))));
                }
                fails = steps;
            }
        }
        Ok(None)
    }

    /// Narrows each bracket to neighbouring values. All the searches go in rounds, so that a split
    /// trace is read once a round.
    fn bisect(
        &self,
        shapes: &[Shape],
        brackets: &mut [Bracket],
        allowed: Harm,
        step: u64,
    ) -> Result<()> {
        loop {
            let mut probes = Vec::new();
            for (index, (fails, holds)) in brackets.iter_mut().enumerate() {
                let most = match shapes[index].given {
                    Given::Limit(limit) => Quota::largest_burst(Rate {
                        amount: limit,
                        per: self.setup.template.window,
                    }),
                    _ => MAX_AMOUNT / step,
                };
                while holds.map_or(*fails < most, |holds| holds - *fails > 1) {
                    let steps =
                        holds.map_or((2 * *fails).clamp(1, most), |holds| holds.midpoint(*fails));
                    match self.rule(shapes[index], steps * step) {
                        Some(rule) => {
                            probes.push((rule, (index, steps)));
                            break;
                        }
                        None => *fails = steps,
                    }
                }
            }
            let (rules, tried): (Vec<Rule>, Vec<_>) = probes.into_iter().unzip();
            if rules.is_empty() {
                return Ok(());
            }
            for (harm, (index, steps)) in self.harm_up_to(&rules, allowed)?.into_iter().zip(tried) {
                if harm.exceeds(&allowed) {
                    brackets[index].0 = steps;
                } else {
                    brackets[index].1 = Some(steps);
                }
            }
        }
    }

    pub fn harm(&self, rules: &[Rule]) -> Result<Vec<Harm>> {
        self.harm_up_to(rules, Harm::ANY)
    }

    fn measurer(&self, detail: Detail, progress: &'a dyn Progress) -> Measurer<'a> {
        Measurer {
            workload: self.workload,
            seed: self.setup.seed,
            detail,
            store: None,
            progress,
        }
    }

    /// Replays each rule with a full audit.
    pub fn measure(&self, rules: &[Rule], progress: &'a dyn Progress) -> Result<Vec<Series>> {
        let grid = Grid::covering(&self.workload.facts, self.setup.template.window);
        self.measurer(Detail::Full(grid), progress)
            .measure(&self.setup.variants(rules), None)
    }

    /// Calls `visit` with the time of each refusal, in no particular order.
    pub fn for_each_refusal(&self, rule: Rule, visit: &mut dyn FnMut(Micros)) -> Result<()> {
        let set = self.setup.policy_with(rule).following(rule.algorithm);
        let selector = Selector::new(&set, &self.workload.legend);
        if self.setup.fleet.is_some() || selector.shared_column() != Some(KeyColumn::Clients) {
            let mut note = |row: DecisionRow| {
                if !row.accepted {
                    visit(row.time);
                }
                Ok(())
            };
            return self
                .measurer(Detail::Figures, &Silent)
                .measure(&self.setup.variants(&[rule]), Some(&mut note))
                .map(drop);
        }
        if !self.probes_each_client {
            let mut replay = ClientReplay::new(&selector, None);
            return self.workload.for_each_part(|part| {
                for client in part.keys() {
                    let decided = part
                        .requests(client)
                        .times
                        .iter()
                        .zip(replay.decide(part, client));
                    decided
                        .filter(|(_, verdict)| verdict.is_err())
                        .for_each(|(&time, _)| visit(time));
                }
                Ok(())
            });
        }
        let mut parts = self.reach.iter();
        self.workload.for_each_part(|part| {
            let by_reach = parts.next().into_iter().flatten();
            for &(_, key) in by_reach.take_while(|(reach, _)| !is_out_of_reach(*reach, &rule.quota))
            {
                replay_key(
                    &mut rule.algorithm.new_state(),
                    rule.quota,
                    part.requests(key),
                )
                .filter(Fate::is_refusal)
                .for_each(|fate| visit(fate.time));
            }
            Ok(())
        })
    }

    /// Measures each rule's harm. Counting may stop early once a rule exceeds `allowed`.
    fn harm_up_to(&self, rules: &[Rule], allowed: Harm) -> Result<Vec<Harm>> {
        if self.setup.fleet.is_some() || !self.probes_each_client && self.workload.is_split() {
            let all = self
                .measurer(Detail::Figures, &Silent)
                .measure(&self.setup.variants(rules), None)?;
            let harm = |Series { audit, .. }| Harm {
                rejected: audit.rejected,
                keys: audit.keys_throttled,
                delay: audit.max_delay,
            };
            return Ok(all.into_iter().map(harm).collect());
        }
        if !self.probes_each_client {
            let harm = |&rule: &Rule| {
                harm_in_time_order(
                    self.workload,
                    &self.setup.policy_with(rule).following(rule.algorithm),
                    allowed,
                )
            };
            return rules.par_iter().map(harm).collect();
        }
        let probes: Vec<Probe> = rules
            .iter()
            .map(|&rule| Probe {
                rule,
                allowed,
                totals: Default::default(),
            })
            .collect();
        let mut parts = self.reach.iter();
        self.workload.for_each_part(|part| {
            let by_reach = parts.next().map_or(&[][..], Vec::as_slice);
            probes
                .par_iter()
                .for_each(|probe| probe.add(part, by_reach));
            Ok(())
        })?;
        Ok(probes.iter().map(Probe::harm).collect())
    }
}

/// Measures the harm when clients share a key, so that their requests must be replayed together in
/// time order.
fn harm_in_time_order(clients: &Workload, set: &RuleSet, allowed: Harm) -> Result<Harm> {
    let mut is_throttled = vec![false; clients.facts.keys as usize];
    let mut harm = Harm {
        rejected: 0,
        keys: 0,
        delay: Micros::ZERO,
    };
    in_time_order(clients, set, Wanted::default(), |decided| {
        match decided.verdict {
            Ok(queued) => harm.delay = harm.delay.max(queued),
            Err(_) => {
                harm.rejected += 1;
                harm.keys += u64::from(!std::mem::replace(
                    &mut is_throttled[decided.request.key as usize],
                    true,
                ));
            }
        }
        Ok(if harm.exceeds(&allowed) {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        })
    })?;
    Ok(harm)
}

/// One rule being tried on clients that are independent of one another.
struct Probe {
    rule: Rule,
    allowed: Harm,
    totals: [AtomicU64; 3],
}

impl Probe {
    fn harm(&self) -> Harm {
        let [rejected, keys, delay] = self.totals.each_ref().map(|total| total.load(Relaxed));
        Harm {
            rejected,
            keys,
            delay: Micros(delay),
        }
    }

    fn add(&self, part: &Grouped, by_reach: &[(u64, KeyId)]) {
        let Rule { algorithm, quota } = self.rule;

        let times_waits = algorithm.queues() && self.allowed.delay < Micros::MAX;
        let may_wait_too_long = |reach: u64| {
            u128::from(reach) * u128::from(quota.window)
                > u128::from(self.allowed.delay) * u128::from(quota.limit)
        };
        let matters = |&(reach, _): &(u64, KeyId)| {
            !is_out_of_reach(reach, &quota) || (times_waits && may_wait_too_long(reach))
        };
        // The busiest keys go first, since they are the likeliest to exceed the allowance and end
        // the probe early.
        by_reach[..by_reach.partition_point(matters)]
            .par_iter()
            .by_exponential_blocks()
            .try_for_each(|&(_, key)| {
                let requests = part.requests(key);
                let harm = with_state!(algorithm, State => {
                    self.harm_of(replay_key(&mut State::default(), quota, requests), times_waits)
                });
                if harm.rejected > 0 || harm.delay > Micros::ZERO {
                    self.totals[0].fetch_add(harm.rejected, Relaxed);
                    self.totals[1].fetch_add(harm.keys, Relaxed);
                    self.totals[2].fetch_max(harm.delay.0, Relaxed);
                }
                (!self.harm().exceeds(&self.allowed)).then_some(())
            });
    }

    fn harm_of(&self, fates: impl Iterator<Item = Fate>, times_waits: bool) -> Harm {
        let mut rejected = 0;
        let mut delay = Micros::ZERO;
        for fate in fates {
            match fate.queued {
                Some(queued) if times_waits => delay = delay.max(queued),
                Some(_) => {}
                None => rejected += 1,
            }
            if rejected > self.allowed.rejected {
                break;
            }
        }
        Harm {
            rejected,
            keys: rejected.min(1),
            delay,
        }
    }
}
