//! For each algorithm, the limit that just meets a target, and what it would have done.

use std::collections::BTreeMap;

use super::recommend::recommend;
use super::search::{Harm, Searcher, Shape};
use super::{Need, Recommendation, Target, export};
use crate::algorithm::Algorithm;
use crate::audit::{Detail, Grid};
use crate::backend::Rule;
use crate::backend::memory::is_out_of_reach;
use crate::model::parse::Share;
use crate::model::text::quoted;
use crate::model::time::{DAY, HOUR, MINUTE};
use crate::model::{MAX_AMOUNT, Micros, Policy, Progress, Result, bad_input};
use crate::run::{Bench, Series, is_coarse};
use crate::scenario::Variant;
use crate::trace::{Budget, Collector, Workload};

pub struct Question {
    /// Gives the window and the sub-windows.
    pub template: Policy,
    pub burst: Option<u64>,
    pub algorithms: Vec<Algorithm>,
    pub target: Target,
    /// Keys that the target ignores.
    pub excluded: Vec<Vec<u8>>,
    pub for_nginx: bool,
    pub headroom: Share,
    pub need: Option<Need>,
    pub wants_frontier: bool,
    pub wants_curves: bool,
    /// The seed and budget to spread coarse times with; `None` if the times are not from a file.
    pub spread_with: Option<(u64, Budget)>,
}

pub struct Tuning {
    /// Of the keys that count.
    pub requests: u64,
    pub keys: u64,
    /// Limits are multiples of this.
    pub step: u64,
    pub answers: Vec<Answer>,
    /// The algorithms for which no limit meets the target.
    pub unmet: Vec<Algorithm>,
    /// The same search with coarse times spread; empty if they are fine enough.
    pub spread: Vec<Edge>,
    /// For each bucket, the limit that each burst needs.
    pub frontier: Vec<Edge>,
    /// Each algorithm under limits around its answer.
    pub curves: Vec<(Rule, Harm)>,
    pub recommendation: Recommendation,
}

pub struct Edge {
    pub shape: Shape,
    /// `None` if no limit meets the target.
    pub found: Option<(Policy, Harm)>,
}

pub struct Answer {
    pub series: Series,
    pub harm: Harm,
    /// How many more requests are rejected when the excluded keys are in the traffic.
    pub excluded_rejected: u64,
    pub worst_period: Option<Period>,
    pub with_headroom: (Policy, Harm),
}

pub struct Period {
    pub start: Micros,
    pub length: Micros,
    pub offered: u64,
    pub rejected: u64,
}

impl Question {
    pub fn check(&self) -> Result<()> {
        let any = |test: fn(Algorithm) -> bool| self.algorithms.iter().copied().any(test);
        let problem = if self.target.rejected.is_none() && self.target.throttled_keys.is_none() {
            "give a target: --max-rejected 1%, --max-throttled-keys 0.5%, or both"
        } else if self.target.delay.is_some() && !any(Algorithm::queues) {
            "--max-delay is for the queue: add leaky-bucket to --algorithm"
        } else if (self.wants_frontier || self.burst.is_some()) && !any(Algorithm::has_burst) {
            "--burst and --frontier are for the buckets: add token-bucket to --algorithm"
        } else if self.for_nginx && any(|algorithm| !algorithm.has_burst()) {
            "nginx has only the buckets: give --algorithm token-bucket,leaky-bucket, or leave --algorithm out"
        } else if self.burst.is_some_and(|burst| !(1..=MAX_AMOUNT).contains(&burst)) {
            "--burst must be from 1 to 10^12"
        } else {
            return Ok(());
        };
        Err(bad_input!("{problem}"))
    }

    fn shapes(&self) -> Vec<Shape> {
        self.algorithms.iter().map(|&algorithm| Shape { algorithm, burst: self.burst }).collect()
    }

    fn step(&self) -> u64 {
        if self.for_nginx { export::nginx_step(self.template.window) } else { 1 }
    }

    fn edges(&self, searcher: &Searcher, shapes: &[Shape], progress: &dyn Progress) -> Result<Vec<Edge>> {
        let rules = searcher.solve(shapes, self.target, self.step(), progress)?;
        let mut harms = searcher.harm(&rules.iter().flatten().copied().collect::<Vec<_>>())?.into_iter();
        let edge = |(&shape, rule): (&Shape, Option<Rule>)| Edge {
            shape,
            found: rule.and_then(|rule| Some((rule.policy, harms.next()?))),
        };
        Ok(shapes.iter().zip(rules).map(edge).collect())
    }
}

pub fn tune(workload: &Workload, question: &Question, progress: &dyn Progress) -> Result<Tuning> {
    if question.for_nginx && workload.facts.weighted {
        return Err(bad_input!("nginx counts requests, not costs: drop the cost column, or --for nginx"));
    }
    let whole = workload;
    let rest = without_excluded(whole, &question.excluded)?;
    let workload = rest.as_ref().unwrap_or(whole);
    let searcher = Searcher::new(workload, question.template)?;
    let edges = question.edges(&searcher, &question.shapes(), progress)?;
    let mut answers = answers(workload, question, &searcher, &edges, progress)?;
    if rest.is_some() {
        let rules: Vec<Rule> = answers.iter().map(|answer| answer.series.rule()).collect();
        for (answer, with_them) in
            answers.iter_mut().zip(Searcher::new(whole, question.template)?.harm(&rules)?)
        {
            answer.excluded_rejected = with_them.rejected.saturating_sub(answer.harm.rejected);
        }
    }
    let unmet: Vec<Algorithm> =
        edges.iter().filter(|edge| edge.found.is_none()).map(|edge| edge.shape.algorithm).collect();

    let tick = workload.facts.tick;
    let is_coarse = (tick > 1 && !unmet.is_empty())
        || answers.iter().any(|answer| is_coarse(tick, &answer.series.policy()));
    let mut spread = Vec::new();
    if let Some((seed, budget)) = question.spread_with.filter(|_| is_coarse) {
        let mut collector = Collector::new(budget);
        workload.spread_into(&mut collector, seed)?;
        let scattered = collector.finish()?;
        let searcher = Searcher::new(&scattered, question.template)?;
        spread = question.edges(&searcher, &question.shapes(), progress)?;
    }
    Ok(Tuning {
        requests: searcher.requests,
        keys: searcher.keys,
        step: question.step(),
        frontier: if question.wants_frontier { frontier(question, &searcher, progress)? } else { Vec::new() },
        curves: if question.wants_curves { curves(question, &searcher, &answers)? } else { Vec::new() },
        recommendation: recommend(question, &answers, &unmet, &spread, searcher.requests),
        answers,
        unmet,
        spread,
    })
}

/// `None` if no key is excluded.
fn without_excluded(workload: &Workload, excluded: &[Vec<u8>]) -> Result<Option<Workload>> {
    for key in excluded {
        if workload.history_of(key)?.is_none() {
            return Err(bad_input!(
                "--exclude {}: no such key. `ratesim inspect` lists the busiest",
                quoted(key)
            ));
        }
    }
    let nobody_left = || bad_input!("--exclude leaves no key to tune for: exclude fewer");
    (!excluded.is_empty()).then(|| workload.without(excluded)?.ok_or_else(nobody_left)).transpose()
}

fn answers(
    workload: &Workload,
    question: &Question,
    searcher: &Searcher,
    edges: &[Edge],
    progress: &dyn Progress,
) -> Result<Vec<Answer>> {
    let met: Vec<(Shape, Policy, Harm)> =
        edges.iter().filter_map(|edge| edge.found.map(|(policy, harm)| (edge.shape, policy, harm))).collect();
    let variants: Vec<Variant> =
        met.iter().map(|&(shape, policy, _)| Variant::plain(policy, &[shape.algorithm])).collect();
    let detail = Detail::Full(Grid::covering(&workload.facts, question.template.window));
    let measured = Bench::plain(workload, detail, progress).measure(&variants, None)?;
    let roomier = |&(shape, policy, _): &(Shape, Policy, Harm)| {
        let limit =
            (policy.limit + question.headroom.of_rounded_up(policy.limit)).next_multiple_of(question.step());
        searcher.rule(shape, limit).unwrap_or(Rule { algorithm: shape.algorithm, policy })
    };
    let roomier: Vec<Rule> = met.iter().map(roomier).collect();
    let with_headroom = roomier.iter().map(|rule| rule.policy).zip(searcher.harm(&roomier)?);
    let mut answers: Vec<Answer> = Vec::new();
    for ((series, (.., harm)), with_headroom) in measured.into_iter().zip(met).zip(with_headroom) {
        answers.push(Answer { series, harm, excluded_rejected: 0, worst_period: None, with_headroom });
    }
    find_worst_periods(workload, &mut answers)?;
    Ok(answers)
}

/// The minute, hour or day with the most rejections, by the length of the trace.
fn find_worst_periods(workload: &Workload, answers: &mut [Answer]) -> Result<()> {
    let facts = &workload.facts;
    let length = [DAY, HOUR].into_iter().find(|unit| facts.end - facts.start > 3 * unit).unwrap_or(MINUTE);
    let mut rejections = vec![BTreeMap::<Micros, u64>::new(); answers.len()];
    workload.for_each_part(|part| {
        for (answer, periods) in answers.iter().zip(&mut rejections) {
            let Rule { algorithm, policy } = answer.series.rule();
            for key in part.keys().filter(|&key| !is_out_of_reach(part.requests(key).total_cost(), &policy)) {
                let mut state = algorithm.new_state();
                for (time, _) in part
                    .requests(key)
                    .iter()
                    .filter(|&(time, cost)| state.admit(&policy, time, cost).is_none())
                {
                    *periods.entry(time - time % length).or_default() += 1;
                }
            }
        }
        Ok(())
    })?;
    for (answer, periods) in answers.iter_mut().zip(rejections) {
        let worst = periods.into_iter().rev().max_by_key(|&(_, rejected)| rejected);
        answer.worst_period = worst.map(|(start, rejected)| Period { start, length, offered: 0, rejected });
    }
    workload.for_each_part(|part| {
        for key in part.keys() {
            let before = |end: Micros| part.requests(key).times.partition_point(|&time| time < end) as u64;
            for period in answers.iter_mut().flat_map(|answer| &mut answer.worst_period) {
                period.offered += before(period.start + length) - before(period.start);
            }
        }
        Ok(())
    })
}

/// Bursts of 1, 2, 5, 10 and so on, as far as any key could use one.
fn frontier(question: &Question, searcher: &Searcher, progress: &dyn Progress) -> Result<Vec<Edge>> {
    let bursts = (0..12).flat_map(|power| [1, 2, 5].map(|digit| digit * 10u64.pow(power)));
    let bursts: Vec<u64> = bursts.take_while(|&burst| burst < 3 * searcher.highest_reach().max(1)).collect();
    // Without a target for the delay, every bucket has the same frontier.
    let buckets = question.algorithms.iter().copied().filter(|algorithm| algorithm.has_burst()).enumerate();
    let distinct = buckets
        .filter(|&(index, algorithm)| index == 0 || (algorithm.queues() && question.target.delay.is_some()));
    let shapes: Vec<Shape> = distinct
        .flat_map(|(_, algorithm)| bursts.iter().map(move |&burst| Shape { algorithm, burst: Some(burst) }))
        .collect();
    question.edges(searcher, &shapes, progress)
}

fn curves(question: &Question, searcher: &Searcher, answers: &[Answer]) -> Result<Vec<(Rule, Harm)>> {
    let found = || answers.iter().map(|answer| answer.series.policy().limit);
    let (low, high) = (found().min().unwrap_or(1) as f64 / 2.0, found().max().unwrap_or(1) as f64 * 1.5);
    let between = (0..=8).map(|index| (low * (high / low).powf(f64::from(index) / 8.0)).ceil() as u64);
    let mut limits: Vec<u64> = between.chain(found()).collect();
    limits.sort_unstable();
    limits.dedup();
    let rules: Vec<Rule> = (question.shapes().into_iter())
        .flat_map(|shape| limits.iter().filter_map(move |&limit| searcher.rule(shape, limit)))
        .collect();
    Ok(rules.iter().copied().zip(searcher.harm(&rules)?).collect())
}
