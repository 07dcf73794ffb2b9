//! Finds the limit at which a target is just met: doubling until it holds, then bisecting.
//!
//! A higher limit can do worse, as when it lets in a large cost that shuts out many small ones.
//! Bisection then ends on a true edge, but not always the lowest, so lower limits are tried too.

use std::collections::BTreeSet;

use super::harm::HarmMeter;
use super::{Harm, Setup};
use crate::algorithm::Algorithm;
use crate::audit::{Detail, Grid};
use crate::model::parse::Share;
use crate::model::text::listed;
use crate::model::{MAX_AMOUNT, Micros, Progress, Quota, Rate, Result, Silent, Span};
use crate::policy::Rule;
use crate::run::{OtherTrace, Series, TraceDoubt, leanings_of};
use crate::trace::Workload;
use crate::trace::extras::Leaning;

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

/// A value that fails the target and, once one is known, a higher one that meets it, both in steps.
type Bracket = (u64, Option<u64>);

pub struct Searcher<'a> {
    pub workload: &'a Workload,
    setup: &'a Setup,
    likeliest: HarmMeter<'a>,
    /// The target must be met under these readings too.
    others: Vec<OtherReading<'a>>,
    /// These two count only the spared traffic.
    pub requests: u64,
    pub keys: u64,
}

struct OtherReading<'a> {
    meter: HarmMeter<'a>,
    /// A reading that spreads the times applies only to a rule for which they are too coarse.
    spreads_times: bool,
}

impl<'a> Searcher<'a> {
    /// Makes a searcher that goes by the likeliest reading of the inputs alone.
    pub fn new(workload: &'a Workload, setup: &'a Setup) -> Result<Self> {
        let likeliest = HarmMeter::new(workload, setup, Leaning::Likeliest)?;
        let (requests, keys) = likeliest.spared()?;
        Ok(Self {
            workload,
            setup,
            likeliest,
            others: Vec::new(),
            requests,
            keys,
        })
    }

    pub fn under_every_reading(
        workload: &'a Workload,
        setup: &'a Setup,
        other_traces: &'a [OtherTrace],
    ) -> Result<Self> {
        let mut searcher = Self::new(workload, setup)?;
        let leanings = leanings_of(&workload.legend);
        let mut add = |workload, leaning, spreads_times| {
            let meter = HarmMeter::new(workload, setup, leaning)?;
            searcher.others.push(OtherReading {
                meter,
                spreads_times,
            });
            Result::<()>::Ok(())
        };
        for &leaning in &leanings[1..] {
            add(workload, leaning, false)?;
        }
        for OtherTrace { doubts, workload } in other_traces {
            for &leaning in &leanings {
                add(workload, leaning, *doubts == [TraceDoubt::CoarseTimes])?;
            }
        }
        Ok(searcher)
    }

    pub fn has_other_readings(&self) -> bool {
        !self.others.is_empty()
    }

    /// No burst or limit above this can make a difference.
    pub fn highest_reach(&self) -> Result<u64> {
        if self.likeliest.probes_each_client {
            return Ok(self.likeliest.highest_reach());
        }
        Ok(2 * self.with_no_limit(Algorithm::FixedWindow)?.audit.worst.peak)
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
            .likeliest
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
            let fail = self.fail(rule.as_slice(), allowed)?;
            *rule = rule.filter(|_| !fail[0]);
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
        !is_exact || self.workload.facts.weighted || !self.likeliest.probes_each_client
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
        let requests_to_replay = if self.likeliest.probes_each_client {
            10_000_000
        } else {
            1_000_000
        };
        let tries = (requests_to_replay / self.workload.facts.requests).clamp(8, 2000);
        let spread = (1..holds).step_by(holds.div_ceil(tries) as usize);
        let nearest = holds.saturating_sub(tries).max(1)..holds;
        let values: BTreeSet<u64> = spread.chain(nearest).collect();
        let with_rule = |steps: u64| Some((steps, self.rule(shape, steps * step)?));
        let tried: Vec<(u64, Rule)> = values.into_iter().filter_map(with_rule).collect();
        let mut fails = 0;
        // A few at a time, since each may need a replay's memory.
        for some in tried.chunks(16) {
            let rules: Vec<Rule> = some.iter().map(|&(_, rule)| rule).collect();
            for (does_fail, &(steps, _)) in self.fail(&rules, allowed)?.into_iter().zip(some) {
                if !does_fail {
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
            for (does_fail, (index, steps)) in self.fail(&rules, allowed)?.into_iter().zip(tried) {
                if does_fail {
                    brackets[index].0 = steps;
                } else {
                    brackets[index].1 = Some(steps);
                }
            }
        }
    }

    /// Each rule's harm under the likeliest reading.
    pub fn harm(&self, rules: &[Rule]) -> Result<Vec<Harm>> {
        self.likeliest.harm_up_to(rules, Harm::ANY)
    }

    /// Replays each rule with a full audit.
    pub fn measure(&self, rules: &[Rule], progress: &'a dyn Progress) -> Result<Vec<Series>> {
        let grid = Grid::covering(&self.workload.facts, self.setup.template.window);
        let measurer = self.likeliest.measurer(Detail::Full(grid), progress);
        measurer.measure(&self.setup.variants(rules), None)
    }

    /// Calls `visit` with the time of each refusal, in no particular order.
    pub fn for_each_refusal(&self, rule: Rule, visit: &mut dyn FnMut(Micros)) -> Result<()> {
        self.likeliest.for_each_refusal(rule, visit)
    }

    /// Says of each rule whether it does more than the allowed harm under any reading.
    fn fail(&self, rules: &[Rule], allowed: Harm) -> Result<Vec<bool>> {
        let harms = self.likeliest.harm_up_to(rules, allowed)?;
        let mut fail: Vec<bool> = harms.iter().map(|harm| harm.exceeds(&allowed)).collect();
        let tick = self.workload.facts.tick;
        for OtherReading {
            meter,
            spreads_times,
        } in &self.others
        {
            let is_to_be_tried = |&index: &usize| {
                !fail[index]
                    && (!spreads_times
                        || meter.set_with(rules[index]).needs_a_finer_clock_than(tick))
            };
            let indexes: Vec<usize> = (0..rules.len()).filter(is_to_be_tried).collect();
            let tried: Vec<Rule> = indexes.iter().map(|&index| rules[index]).collect();
            for (index, harm) in indexes.into_iter().zip(meter.harm_up_to(&tried, allowed)?) {
                fail[index] = harm.exceeds(&allowed);
            }
        }
        Ok(fail)
    }
}
