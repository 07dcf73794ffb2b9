//! Finds the highest limit at which an upstream meets a target for its p99 latency.
//!
//! A dropped request counts as late, or a short queue would meet any target by dropping. Latency
//! does not always grow with the limit: a leaky bucket's own wait grows as the limit falls. So the
//! search walks down from a limit that refuses nothing, in steps as fine as there is time for.

use std::ops::RangeInclusive;

use rayon::prelude::*;

use crate::algorithm::Algorithm;
use crate::audit::Detail;
use crate::model::{MAX_AMOUNT, Micros, Progress, Rate, Result, Silent};
use crate::policy::WrittenRule;
use crate::run::{Measurer, Series};
use crate::scenario::Variant;
use crate::system::interrupt;
use crate::trace::Workload;

/// The walk replays about this many requests for each algorithm, within these numbers of steps.
const REQUESTS_TO_REPLAY: u64 = 10_000_000;
const STEPS: RangeInclusive<u64> = 20..=1000;
/// Once a limit meets the target, the gap above that limit is walked in this many steps.
const FINER_STEPS: u64 = 8;

pub struct Question {
    /// The variant has an upstream. The search moves the variant's lead rule.
    pub variant: Variant,
    pub window: Micros,
    pub burst: Option<u64>,
    pub p99: Micros,
    pub seed: u64,
    pub wants_curves: bool,
}

pub struct Capacity {
    /// The policy with its lead rule as loose as a rule can be.
    pub unlimited: Series,
    /// This is empty if the upstream meets the target with no limit.
    pub answers: Vec<HighestLimit>,
    /// Each step of the walk was this share of the limit, or 1 if that is more.
    pub step: f64,
}

pub struct HighestLimit {
    pub algorithm: Algorithm,
    /// The run at the highest limit that meets the target, if any does.
    pub found: Option<Series>,
    /// Runs at the limits around it, for the chart.
    pub curve: Vec<Series>,
}

impl Question {
    pub fn is_met_by(&self, series: &Series) -> bool {
        let p99 = series
            .upstream
            .as_ref()
            .and_then(|upstream| upstream.p99_with_drops);
        p99.is_some_and(|p99| p99 <= self.p99)
    }

    fn highest_limit(&self) -> u64 {
        if self.variant.policy.lead().is_concurrent() {
            WrittenRule::MOST_PLACES
        } else {
            MAX_AMOUNT
        }
    }
}

struct Search<'a> {
    workload: &'a Workload,
    question: &'a Question,
}

impl Search<'_> {
    fn at(&self, algorithm: Algorithm, limit: u64, burst: Option<u64>) -> Result<Series> {
        interrupt::check()?;
        let mut variant = self.question.variant.clone();
        variant.algorithms = vec![algorithm];
        let rate = Rate {
            amount: limit,
            per: self.question.window,
        };
        variant.policy.set_limit(rate, burst)?;
        let measurer = Measurer {
            seed: self.question.seed,
            ..Measurer::plain(self.workload, Detail::Figures, &Silent)
        };
        let mut series = measurer.measure(&[variant], None)?.remove(0);
        series.keep_only_figures();
        Ok(series)
    }

    /// `first_try` is a limit that refuses little or nothing.
    fn answer(&self, algorithm: Algorithm, first_try: u64, step: f64) -> Result<HighestLimit> {
        let question = self.question;
        let burst = question.burst.filter(|_| algorithm.has_burst());
        let at = |limit| self.at(algorithm, limit, burst);
        let (mut holds, mut fails) = (0, question.highest_limit());
        let mut found = None;
        let mut limit = first_try.min(fails - 1);
        while holds + 1 < fails {
            let series = at(limit)?;
            if question.is_met_by(&series) {
                (holds, found) = (limit, Some(series));
            } else {
                fails = limit;
            }
            limit = match holds {
                0 => fails.saturating_sub(((fails as f64 * step) as u64).max(1)),
                // Coming down again, and not bisecting, finds the highest of several edges.
                _ => (fails - (fails - holds).div_ceil(FINER_STEPS)).min(2 * holds),
            };
        }
        let tenths = [5, 7, 9, 10, 11, 13, 16, 20].into_iter();
        let mut around: Vec<u64> = tenths.map(|tenths| (holds * tenths).div_ceil(10)).collect();
        around.retain(|limit| {
            question.wants_curves && (1..=question.highest_limit()).contains(limit)
        });
        around.dedup();
        Ok(HighestLimit {
            algorithm,
            found,
            curve: around.into_iter().map(at).collect::<Result<_>>()?,
        })
    }
}

pub fn capacity(
    workload: &Workload,
    question: &Question,
    progress: &dyn Progress,
) -> Result<Capacity> {
    let search = Search { workload, question };
    let algorithms = &question.variant.algorithms;
    progress.stage("searching", algorithms.len() as u64);
    let unlimited = search.at(algorithms[0], question.highest_limit(), None)?;
    let first_try = if question.variant.policy.lead().is_concurrent() {
        unlimited.audit.requests()
    } else {
        2 * unlimited.audit.worst.peak
    };
    let first_try = first_try.max(1);
    let steps =
        (REQUESTS_TO_REPLAY / unlimited.audit.requests()).clamp(*STEPS.start(), *STEPS.end());
    let step = 1.0 - (first_try as f64).powf(-1.0 / steps as f64);
    let mut answers = Vec::new();
    // The memory budget allows for two simulations at once.
    for pair in algorithms
        .chunks(2)
        .filter(|_| !question.is_met_by(&unlimited))
    {
        let answer = |&algorithm| search.answer(algorithm, first_try, step);
        answers.extend(pair.par_iter().map(answer).collect::<Result<Vec<_>>>()?);
        progress.advance(pair.len() as u64);
    }
    Ok(Capacity {
        unlimited,
        answers,
        step,
    })
}
