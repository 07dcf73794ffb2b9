//! What a fleet adds to the audit.

use std::collections::VecDeque;

use crate::audit::{Grid, Timeline};
use crate::backend::ShardLoad;
use crate::model::time::{MILLISECOND, SECOND};
use crate::model::{Histogram, Micros};

#[derive(Clone)]
pub struct FleetFigures {
    pub attempts: u64,
    pub store_calls: u64,
    pub cas_retries: u64,
    /// Attempts that the failure policy decided, not the algorithm.
    pub policy_accepted: u64,
    pub policy_rejected: u64,
    /// Attempts that got as far as an application server.
    pub reached_application: u64,
    /// For each attempt, the wait for its decision.
    pub added_latency: Histogram,
    /// For each request that succeeded, the time from its first attempt until it was served.
    pub time_to_success: Histogram,
    pub attempt_rate: PeakRate,
    pub retry_rate: PeakRate,
    /// `retries` counts the attempts after the first over time, and `retried_cost` sums their cost.
    pub retries: Timeline,
    pub retried_cost: Timeline,
    pub shards: Vec<ShardLoad>,
    /// The stretches in which any shard was down or slow.
    pub outages: Vec<(Micros, Micros)>,
    pub resharded: Option<Resharded>,
}

/// What came of changing the number of shards.
#[derive(Clone)]
pub struct Resharded {
    pub times: Vec<Micros>,
    pub shards_at_end: u64,
    pub keys: u64,
    pub keys_moved: u64,
    /// How many more requests were accepted than if every key had taken its state along.
    pub extra_accepted: u64,
}

impl FleetFigures {
    pub(super) fn new(grid: Grid) -> Self {
        Self {
            attempts: 0,
            store_calls: 0,
            cas_retries: 0,
            policy_accepted: 0,
            policy_rejected: 0,
            reached_application: 0,
            added_latency: Histogram::default(),
            time_to_success: Histogram::default(),
            attempt_rate: PeakRate::default(),
            retry_rate: PeakRate::default(),
            retries: Timeline::new(grid),
            retried_cost: Timeline::new(grid),
            shards: Vec::new(),
            outages: Vec::new(),
            resharded: None,
        }
    }
}

/// The rate over the busiest 100 ms. A surge of retries is over too soon to show in a whole second.
#[derive(Clone, Default)]
pub struct PeakRate {
    recent: VecDeque<Micros>,
}

impl PeakRate {
    pub const SPAN: Micros = MILLISECOND.times(100);

    /// Counts an event. The queue never shrinks, and grows only when all its entries lie within the
    /// span, so its length is the peak count.
    #[inline]
    pub(super) fn count(&mut self, time: Micros) {
        if self
            .recent
            .front()
            .is_some_and(|&oldest| oldest + Self::SPAN <= time)
        {
            self.recent.pop_front();
        }
        self.recent.push_back(time);
    }

    pub fn in_the_span(&self) -> u64 {
        self.recent.len() as u64
    }

    pub fn per_second(&self) -> u64 {
        self.in_the_span() * (SECOND / Self::SPAN)
    }
}
