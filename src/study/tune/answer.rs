//! The setting that just meets the target for each algorithm, and what it would have done.

use super::periods::{Period, worst_periods};
use super::question::Question;
use crate::model::{Progress, Quota, Result};
use crate::policy::Rule;
use crate::run::{Estimate, Series};
use crate::study::Harm;
use crate::study::search::{Searcher, Shape};

pub struct Edge {
    pub shape: Shape,
    /// The policy that just meets the target and the harm it does, or `None` if no limit meets it.
    pub found: Option<(Quota, Harm)>,
}

pub struct TunedLimit {
    pub series: Series,
    pub harm: Harm,
    /// How many more requests are rejected when the excluded keys are in the traffic.
    pub excluded_rejected: u64,
    pub worst_period: Option<Period>,
    pub with_headroom: (Quota, Harm),
}

pub fn edges(
    question: &Question,
    searcher: &Searcher,
    shapes: &[Shape],
    progress: &dyn Progress,
) -> Result<Vec<Edge>> {
    let rules = searcher.solve(shapes, question.target, question.step(), progress)?;
    let mut harms = searcher
        .harm(&rules.iter().flatten().copied().collect::<Vec<_>>())?
        .into_iter();
    let edge = |(&shape, rule): (&Shape, Option<Rule>)| Edge {
        shape,
        found: rule.and_then(|rule| Some((rule.quota, harms.next()?))),
    };
    Ok(shapes.iter().zip(rules).map(edge).collect())
}

impl TunedLimit {
    /// The spared requests that it refuses.
    pub fn rejected(&self) -> Estimate {
        self.series
            .beside_tolls(self.harm.rejected, |toll| toll.spared.rejected)
    }

    pub fn keys_throttled(&self) -> Estimate {
        self.series
            .beside_tolls(self.harm.keys, |toll| toll.spared.keys_throttled)
    }
}

impl Edge {
    pub fn rule(&self) -> Option<Rule> {
        self.found.map(|(quota, _)| Rule {
            algorithm: self.shape.algorithm,
            quota,
        })
    }
}

pub fn answers(
    question: &Question,
    searcher: &Searcher,
    edges: &[Edge],
    progress: &dyn Progress,
) -> Result<Vec<TunedLimit>> {
    let rules: Vec<Rule> = edges.iter().filter_map(Edge::rule).collect();
    let with_headroom = |edge: &Edge| {
        let rule = edge.rule()?;
        let found = question.given.sought_in(&rule.quota);
        let more =
            (found + question.headroom.of_rounded_up(found)).next_multiple_of(question.step());
        Some(searcher.rule(edge.shape, more).unwrap_or(rule))
    };
    let roomier: Vec<Rule> = edges.iter().filter_map(with_headroom).collect();
    let roomier_harms = searcher.harm(&roomier)?;
    let mut periods = worst_periods(searcher, &rules)?;
    let harms = edges.iter().filter_map(|edge| Some(edge.found?.1));
    let mut answers = Vec::new();
    for (index, (series, harm)) in searcher
        .measure(&rules, progress)?
        .into_iter()
        .zip(harms)
        .enumerate()
    {
        answers.push(TunedLimit {
            series,
            harm,
            excluded_rejected: 0,
            worst_period: periods[index].take(),
            with_headroom: (roomier[index].quota, roomier_harms[index]),
        });
    }
    Ok(answers)
}
