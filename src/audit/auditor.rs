//! The audit's figures, and how each key's requests are added to them.

use std::cmp::Reverse;

use serde::Serialize;

use super::{Grid, Overflow, Throttled, ThrottledList, Timeline, peak, peak_above};
use crate::model::{Histogram, Micros, Quota};
use crate::trace::{Facts, KeyHistory, Requests};

/// What became of an accepted request.
#[derive(Debug, Clone, Copy)]
pub struct Served {
    pub at: Micros,
    /// The part of its wait that was spent in the limiter's queue.
    pub queued: Micros,
}

impl Served {
    #[inline]
    pub fn after(arrival: Micros, queued: Micros) -> Self {
        Self {
            at: arrival + queued,
            queued,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// Keeps only the counts, the worst window and the longest delay, which makes it quicker to try
    /// many policies.
    Figures,
    /// The whole audit, for when nobody will look at the memory or the worst key's charts.
    AuditOnly(Grid),
    Full(Grid),
}

impl Detail {
    fn grid(self) -> Option<Grid> {
        match self {
            Self::Figures => None,
            Self::AuditOnly(grid) | Self::Full(grid) => Some(grid),
        }
    }

    /// Returns the grid that was asked for, or else one that covers the trace.
    pub fn grid_for(self, facts: &Facts, window: Micros) -> Grid {
        self.grid().unwrap_or_else(|| Grid::covering(facts, window))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct SpanPeak {
    pub span_us: Micros,
    pub peak: u64,
}

/// The key that was served the most in one window, with that amount and when the window starts.
#[derive(Debug, Clone, Default)]
pub struct Worst {
    pub key: Vec<u8>,
    pub peak: u64,
    pub start: Micros,
    pub(super) requests: usize,
}

#[derive(Clone)]
pub struct Audit {
    /// The limit that the outcomes are judged against.
    pub reference: Quota,
    pub accepted: u64,
    pub rejected: u64,
    pub leaked: u64,
    pub wrongly_rejected: u64,
    pub keys_throttled: u64,
    pub worst: Worst,
    pub max_delay: Micros,
    /// The waits in the queue that were above zero. The `delays` method adds the others.
    delays: Histogram,
    /// The most requests waiting at once for one key.
    pub queue_depth: u64,
    pub burst_profile: Vec<SpanPeak>,
    pub throttled: ThrottledList,
    /// The cost served over time. It is `None` under [`Detail::Figures`].
    pub served: Option<Timeline>,
}

/// Buffers for one key, reused for the next.
#[derive(Default)]
pub struct Scratch {
    /// The arrival times of the accepted requests, leaving out those that neither cost nor wait.
    arrivals: Vec<Micros>,
    costs: Vec<u64>,
    /// When each was served. This stays empty as long as every request is served on arrival.
    served: Vec<Micros>,
    rejected: u64,
}

impl Scratch {
    /// Returns the served requests of the key that was audited last, in the order served.
    pub(super) fn served(&self, weighted: bool) -> Requests<'_> {
        let times = if self.served.is_empty() {
            &self.arrivals
        } else {
            &self.served
        };
        Requests {
            times,
            costs: weighted.then_some(&self.costs),
        }
    }

    /// Counts what leaked of those requests, and overwrites them.
    fn leaked(&mut self, quota: Quota) -> u64 {
        let times = if self.served.is_empty() {
            &mut self.arrivals
        } else {
            &mut self.served
        };
        leaked(times, &mut self.costs, quota)
    }

    /// Sorts by time served. Requests can be served out of arrival order when they pass through
    /// different queues, or over network paths of different lengths.
    fn sort_served(&mut self) {
        if self.costs.is_empty() {
            return self.served.sort();
        }
        let mut rows: Vec<_> = self
            .served
            .iter()
            .copied()
            .zip(self.costs.iter().copied())
            .collect();
        rows.sort_by_key(|&(time, _)| time);
        (self.served, self.costs) = rows.into_iter().unzip();
    }
}

/// Collects one key's served requests, in the order served.
pub(super) fn served_history(
    requests: Requests,
    mut fate: impl FnMut(usize, Micros, u64) -> Option<Served>,
) -> KeyHistory {
    let mut scratch = Scratch::default();
    for (index, (time, cost)) in requests.iter().enumerate() {
        if let Some(served) = fate(index, time, cost) {
            scratch.served.push(served.at);
            scratch.costs.extend(requests.costs.map(|_| cost));
        }
    }
    scratch.sort_served();
    KeyHistory {
        times: scratch.served,
        costs: requests.costs.map(|_| scratch.costs),
    }
}

impl Audit {
    pub fn new(reference: Quota, detail: Detail, overflow: &Overflow) -> Self {
        const SPANS: [(u64, u64); 10] = [
            (1, 1000),
            (1, 300),
            (1, 100),
            (1, 30),
            (1, 10),
            (1, 4),
            (1, 2),
            (1, 1),
            (2, 1),
            (5, 1),
        ];
        let grid = detail.grid();
        let span = |&(times, parts): &(u64, u64)| SpanPeak {
            span_us: reference.window * times / parts,
            peak: 0,
        };
        Self {
            reference,
            accepted: 0,
            rejected: 0,
            leaked: 0,
            wrongly_rejected: 0,
            keys_throttled: 0,
            worst: Worst::default(),
            max_delay: Micros::ZERO,
            delays: Histogram::default(),
            queue_depth: 0,
            burst_profile: SPANS.iter().filter(|_| grid.is_some()).map(span).collect(),
            throttled: ThrottledList::new(overflow),
            served: grid.map(Timeline::new),
        }
    }

    /// Audits one key. `fate` is called with each request's index, time and cost in turn, and
    /// returns how it was served, or `None` if it was refused.
    #[inline(always)]
    pub fn add_key<'n>(
        &mut self,
        name: impl Fn() -> &'n [u8],
        requests: Requests,
        scratch: &mut Scratch,
        fate: impl FnMut(usize, Micros, u64) -> Option<Served>,
    ) {
        self.count_key(&name, requests, scratch, fate);
        if self.judge_peaks(&name, requests, scratch) {
            self.leaked += scratch.leaked(self.reference);
        }
    }

    /// Checks a key against this audit's limit, reusing another audit's counts in `counted`. It
    /// leaves out the wrongly rejected, which would take another walk through the requests.
    pub fn judge_counted_key(
        &mut self,
        name: &[u8],
        requests: Requests,
        counted: &Scratch,
        spare: &mut Scratch,
    ) {
        self.accepted += requests.len() as u64 - counted.rejected;
        self.rejected += counted.rejected;
        if self.judge_peaks(&|| name, requests, counted) {
            let served = counted.served(requests.costs.is_some());
            spare.served.clear();
            served.times.clone_into(&mut spare.arrivals);
            served
                .costs
                .unwrap_or_default()
                .clone_into(&mut spare.costs);
            self.leaked += spare.leaked(self.reference);
        }
    }

    /// Counts what became of one key's requests, without judging it against the limit.
    #[inline(always)]
    pub fn count_key<'n>(
        &mut self,
        name: impl Fn() -> &'n [u8],
        requests: Requests,
        scratch: &mut Scratch,
        fate: impl FnMut(usize, Micros, u64) -> Option<Served>,
    ) {
        let (rejected, first_refusal) = match requests.costs {
            None => self.follow::<false>(requests, scratch, fate),
            Some(_) => self.follow::<true>(requests, scratch, fate),
        };
        self.accepted += requests.len() as u64 - rejected;
        self.rejected += rejected;
        scratch.rejected = rejected;
        self.keys_throttled += u64::from(rejected > 0);
        if rejected > 0 && self.served.is_some() {
            let offered = requests.len() as u64;
            let peak = peak(requests, self.reference.window);
            self.throttled.push(Throttled {
                key: name().into(),
                offered,
                rejected,
                peak,
                first_refusal,
            });
        }
        if !scratch.served.is_sorted() {
            scratch.sort_served();
        }
        if let Some(timeline) = &mut self.served {
            timeline.add_all(scratch.served(requests.costs.is_some()));
            self.queue_depth = deepest_queue(
                &scratch.arrivals,
                &scratch.served,
                self.queue_depth as usize,
            ) as u64;
        }
    }

    /// Takes from another audit all that is judged against its limit.
    pub fn adopt_judgement(&mut self, other: &Self) {
        self.leaked = other.leaked;
        self.wrongly_rejected = other.wrongly_rejected;
        self.worst = other.worst.clone();
        self.burst_profile = other.burst_profile.clone();
    }

    /// Walks the requests in arrival order. Returns how many were refused, and when the first was.
    #[inline(always)]
    fn follow<const WEIGHTED: bool>(
        &mut self,
        requests: Requests,
        scratch: &mut Scratch,
        mut fate: impl FnMut(usize, Micros, u64) -> Option<Served>,
    ) -> (u64, Micros) {
        let Scratch {
            arrivals,
            costs,
            served,
            ..
        } = scratch;
        arrivals.clear();
        costs.clear();
        served.clear();
        let Quota { limit, window, .. } = self.reference;
        let mut rejected = 0;
        let mut wrongly_rejected = 0;
        let mut first_refusal = Micros::MAX;
        // When every cost is 1, there is room from the time when the oldest of the last `limit`
        // accepted requests leaves the window.
        let mut room_from = Micros::ZERO;
        // With weighted costs, these track the oldest accepted request in the window and the total
        // cost accepted in it.
        let mut oldest = 0;
        let mut inside = 0;
        for (index, &time) in requests.times.iter().enumerate() {
            let cost = if WEIGHTED { requests.cost(index) } else { 1 };
            let Some(outcome) = fate(index, time, cost) else {
                while WEIGHTED && oldest < arrivals.len() && arrivals[oldest] + window <= time {
                    inside -= costs[oldest];
                    oldest += 1;
                }
                wrongly_rejected += u64::from(if WEIGHTED {
                    inside + cost <= limit
                } else {
                    time >= room_from
                });
                first_refusal = first_refusal.min(time);
                rejected += 1;
                continue;
            };
            if cost == 0 && outcome.queued == Micros::ZERO {
                continue;
            }
            if outcome.at != time || !served.is_empty() {
                if served.is_empty() {
                    served.extend_from_slice(arrivals);
                }
                served.push(outcome.at);
                self.max_delay = self.max_delay.max(outcome.queued);
                if outcome.queued > Micros::ZERO && self.served.is_some() {
                    self.delays.record(outcome.queued);
                }
            }
            arrivals.push(time);
            if WEIGHTED {
                costs.push(cost);
                inside += cost;
            } else if let Some(back) = arrivals.len().checked_sub(limit as usize) {
                room_from = arrivals[back] + window;
            }
        }
        self.wrongly_rejected += wrongly_rejected;
        (rejected, first_refusal)
    }

    /// Updates the peaks, and returns whether the key may have leaked.
    #[inline]
    fn judge_peaks<'n>(
        &mut self,
        name: &dyn Fn() -> &'n [u8],
        offered: Requests,
        scratch: &Scratch,
    ) -> bool {
        let served = scratch.served(offered.costs.is_some());
        let total = served.total_cost();
        self.raise_burst_profile(served, total);
        let Quota { limit, window, .. } = self.reference;
        if total >= self.worst.peak {
            // If keys have equal peaks, the one with more requests is shown, and then the first by
            // name.
            let wins_ties = self.worst.is_outranked_by(offered.len(), name());
            let floor = self.worst.peak.saturating_sub(wins_ties.into());
            if let Some((peak, start)) = peak_above(served, window, floor) {
                self.worst = Worst {
                    key: name().into(),
                    peak,
                    start,
                    requests: offered.len(),
                };
            }
        }
        self.worst.peak > limit && total > limit
    }

    /// `total` is the cost of the served requests.
    #[inline]
    pub(super) fn raise_burst_profile(&mut self, served: Requests, total: u64) {
        let spans = self.burst_profile.iter_mut();
        for SpanPeak { span_us, peak } in spans.take_while(|best| best.peak < total) {
            *peak = peak_above(served, *span_us, *peak).map_or(*peak, |(higher, _)| higher);
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.accepted += other.accepted;
        self.rejected += other.rejected;
        self.leaked += other.leaked;
        self.wrongly_rejected += other.wrongly_rejected;
        self.keys_throttled += other.keys_throttled;
        self.max_delay = self.max_delay.max(other.max_delay);
        self.delays.merge(&other.delays);
        self.queue_depth = self.queue_depth.max(other.queue_depth);
        self.throttled.append(other.throttled);
        for (mine, theirs) in self.burst_profile.iter_mut().zip(other.burst_profile) {
            mine.peak = mine.peak.max(theirs.peak);
        }
        if let (Some(mine), Some(theirs)) = (&mut self.served, other.served) {
            mine.merge(theirs);
        }
        self.worst.give_way_to(other.worst);
    }

    pub fn requests(&self) -> u64 {
        self.accepted + self.rejected
    }

    /// Replaces the throttled keys with `clients`. A global limit needs this, since its one key
    /// stands for many clients.
    pub fn set_throttled(&mut self, clients: impl Iterator<Item = Throttled>) {
        self.throttled = self.throttled.empty_like();
        clients.for_each(|client| self.throttled.push(client));
        self.keys_throttled = self.throttled.count();
    }

    /// Returns how long the accepted requests waited in the queue, including those that did not
    /// wait.
    pub fn delays(&self) -> Histogram {
        let mut delays = self.delays.clone();
        delays.record_many(Micros::ZERO, self.accepted - delays.len());
        delays
    }
}

impl Worst {
    /// Becomes the other, if that is worse.
    pub(super) fn give_way_to(&mut self, other: Self) {
        let wins_ties = self.is_outranked_by(other.requests, &other.key);
        if other.peak + u64::from(wins_ties) > self.peak {
            *self = other;
        }
    }

    fn is_outranked_by(&self, requests: usize, key: &[u8]) -> bool {
        (requests, Reverse(key)) > (self.requests, Reverse(&self.key))
    }
}

/// Returns the most requests that waited at once, or `deepest` if that is more. More than `deepest`
/// are waiting at an arrival if the request `deepest` places back has not been served yet.
fn deepest_queue(arrivals: &[Micros], served: &[Micros], mut deepest: usize) -> usize {
    for index in 0..served.len() {
        while deepest <= index && served[index - deepest] > arrivals[index] {
            deepest += 1;
        }
    }
    deepest
}

/// Counts the served requests that an exact limiter would refuse, and moves those that it accepts
/// to the front. `costs` is empty if every cost is 1, and there must then be more than `limit`.
pub(super) fn leaked(
    times: &mut [Micros],
    costs: &mut [u64],
    Quota { limit, window, .. }: Quota,
) -> u64 {
    let mut passed = 0;
    let mut oldest = 0;
    let mut inside = 0;
    if costs.is_empty() {
        passed = limit as usize;
        for index in limit as usize..times.len() {
            times[passed] = times[index];
            passed += usize::from(times[passed - limit as usize] + window <= times[index]);
        }
    }
    for index in 0..costs.len() {
        while oldest < passed && times[oldest] + window <= times[index] {
            inside -= costs[oldest];
            oldest += 1;
        }
        if inside + costs[index] <= limit {
            inside += costs[index];
            times[passed] = times[index];
            costs[passed] = costs[index];
            passed += 1;
        }
    }
    (times.len() - passed) as u64
}
