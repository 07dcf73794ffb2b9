//! What the user asks `tune`.

use crate::algorithm::Algorithm;
use crate::gateway::{Feature, Platform};
use crate::model::parse::{Share, word_enum};
use crate::model::{MAX_AMOUNT, Micros, Quota, Result, Span, bad_input, message};
use crate::option_name::OptionName;
use crate::policy::WrittenRule;
use crate::study::Setup;
use crate::study::search::{Given, Shape, Target};

word_enum! {
    pub enum Need {
        HardCap = "hard-cap",
        Bursts = "bursts",
        Steady = "steady",
        LeastMemory = "least-memory",
    }
}

pub struct Question {
    pub setup: Setup,
    pub given: Given,
    pub algorithms: Vec<Algorithm>,
    pub target: Target,
    /// Keys that are left out of the traffic.
    pub excluded: Vec<Vec<u8>>,
    /// The search keeps to what this can express.
    pub platform: Platform,
    pub headroom: Share,
    pub need: Option<Need>,
    pub wants_frontier: bool,
    pub wants_curves: bool,
}

impl Question {
    pub fn window(&self) -> Micros {
        self.setup.template.window
    }

    pub fn check(&self) -> Result<()> {
        let any = |test: fn(Algorithm) -> bool| self.algorithms.iter().copied().any(test);
        let product = self.platform.product();
        let problem = if self.target.rejected.is_none() && self.target.throttled_keys.is_none() {
            message![
                "give a target: ",
                OptionName::MaxRejected,
                " 1%, ",
                OptionName::MaxThrottledKeys,
                " 0.5%, or both"
            ]
        } else if self.target.delay.is_some() && !any(Algorithm::queues) {
            message![
                OptionName::MaxDelay,
                " is for the queue: add leaky-bucket to ",
                OptionName::Algorithm
            ]
        } else if (self.wants_frontier || self.given.burst().is_some())
            && !any(Algorithm::has_burst)
        {
            message![
                OptionName::Burst,
                " and ",
                OptionName::Frontier,
                " are for the buckets: add token-bucket to ",
                OptionName::Algorithm
            ]
        } else if self.given.seeks_burst() && any(|algorithm| !algorithm.has_burst()) {
            message![
                "with ",
                OptionName::Limit,
                ", tune finds a bucket's burst: give ",
                OptionName::Algorithm,
                " token-bucket, or leave ",
                OptionName::Algorithm,
                " out"
            ]
        } else if matches!(self.given, Given::Limit(limit) if limit % self.limit_step() != 0) {
            message![
                "{product} cannot hold that rate exactly: give a ",
                OptionName::Limit,
                format!(
                    " that is a multiple of {} for this window",
                    self.limit_step()
                )
            ]
        } else if self
            .algorithms
            .iter()
            .any(|&algorithm| !can_express(self.platform, algorithm, false))
        {
            message![
                "{product} has only the buckets: give ",
                OptionName::Algorithm,
                " token-bucket,leaky-bucket, or leave ",
                OptionName::Algorithm,
                " out"
            ]
        } else if !self.platform.has(Feature::SharedCounts)
            && self
                .setup
                .fleet
                .as_ref()
                .is_some_and(|fleet| !fleet.store.applies_whole_limit_alone())
        {
            message![
                "each {product} server counts alone: give ",
                OptionName::Store,
                " local, or leave ",
                OptionName::Store,
                " out"
            ]
        } else if self
            .given
            .burst()
            .is_some_and(|burst| !(1..=MAX_AMOUNT).contains(&burst))
        {
            message![OptionName::Burst, " must be from 1 to 10^12"]
        } else {
            return Ok(());
        };
        Err(bad_input!([problem]))
    }

    /// Whether the search may try a limit for which a clock with this tick is too coarse.
    pub(super) fn may_need_a_finer_clock_than(&self, tick: Micros) -> bool {
        let may_refill_sooner =
            self.given != Given::Neither || self.wants_frontier || self.target.delay.is_some();
        may_refill_sooner || !self.setup.policy.is_plain() || self.window() < 10 * tick
    }

    pub(super) fn shape_of(&self, algorithm: Algorithm) -> Shape {
        let given = match (self.given, self.target.delay) {
            (Given::Neither, Some(Span(wait))) if algorithm.queues() => Given::LongestWait(wait),
            (given, _) => given,
        };
        Shape { algorithm, given }
    }

    pub(super) fn shapes(&self) -> Vec<Shape> {
        self.algorithms
            .iter()
            .map(|&algorithm| self.shape_of(algorithm))
            .collect()
    }

    fn limit_step(&self) -> u64 {
        self.platform.limit_step(self.window()).unwrap_or(1)
    }

    pub(super) fn step(&self) -> u64 {
        if self.given.seeks_burst() {
            1
        } else {
            self.limit_step()
        }
    }
}

/// Whether the platform has this algorithm, at an ordinary rate.
pub fn can_express(platform: Platform, algorithm: Algorithm, has_costs: bool) -> bool {
    let quota = Quota::stand_in(None).expect("its own window is in range");
    let mut rule = WrittenRule {
        algorithm: Some(algorithm),
        ..WrittenRule::new(String::new(), quota)
    };
    platform.count(&mut rule, has_costs).is_empty()
}
