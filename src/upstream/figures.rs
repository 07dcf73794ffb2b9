//! What became of the requests that reached the upstream.

use super::{Turn, Upstream};
use crate::audit::{Grid, Timeline};
use crate::model::{Micros, Span};

#[derive(Clone)]
pub struct UpstreamFigures {
    pub upstream: Upstream,
    pub completed: u64,
    pub dropped: u64,
    pub timed_out: u64,
    /// The wait for a worker and the latency leave out the requests that were dropped.
    pub mean_wait: Micros,
    pub p99_latency: Micros,
    /// The 99th percentile of latency when a dropped request counts as never ending. It is `None`
    /// if over 1% were dropped, or if no request came.
    pub p99_with_drops: Option<Micros>,
    pub over_time: Option<OverTime>,
}

/// Counts of requests, whatever they cost.
#[derive(Clone)]
pub struct OverTime {
    /// Every attempt that clients made, whether or not the limiter accepted it.
    pub offered: Timeline,
    /// The completed requests, each at its end.
    pub goodput: Timeline,
    /// The requests that were worked on, and the sum of their latencies, each at the time it was
    /// sent.
    pub worked: Timeline,
    pub latency: Timeline,
    /// The requests that joined the queue, and those that left it for a worker.
    pub queued: Timeline,
    pub dequeued: Timeline,
}

/// The figures while they are being gathered.
pub struct Tally {
    upstream: Upstream,
    dropped: u64,
    timed_out: u64,
    total_wait: u128,
    latencies: Vec<Micros>,
    over_time: OverTime,
}

impl Tally {
    pub fn new(upstream: Upstream, grid: Grid) -> Self {
        Self {
            upstream,
            dropped: 0,
            timed_out: 0,
            total_wait: 0,
            latencies: Vec::new(),
            over_time: OverTime {
                offered: Timeline::new(grid),
                goodput: Timeline::new(grid),
                worked: Timeline::new(grid),
                latency: Timeline::new(grid),
                queued: Timeline::new(grid),
                dequeued: Timeline::new(grid),
            },
        }
    }

    pub fn offer(&mut self, sent: Micros) {
        self.over_time.offered.add(sent, 1);
    }

    /// Counts a request that its client sent at `sent`, and that reached the upstream at `reached`.
    pub fn add(&mut self, sent: Micros, reached: Micros, turn: Option<Turn>) {
        let Some(Turn { start, end }) = turn else {
            self.dropped += 1;
            return;
        };
        let latency = end - sent;
        self.total_wait += u128::from(start - reached);
        self.latencies.push(latency);
        self.over_time.worked.add(sent, 1);
        self.over_time.latency.add(sent, latency.0);
        if start > reached {
            self.over_time.queued.add(reached, 1);
            self.over_time.dequeued.add(start, 1);
        }
        match self.upstream.timeout {
            Some(Span(timeout)) if latency > timeout => self.timed_out += 1,
            _ => self.over_time.goodput.add(end, 1),
        }
    }

    pub fn finish(mut self) -> UpstreamFigures {
        let worked = self.latencies.len();
        // The percentile is the least latency that 99% of this many requests stay within.
        let mut p99_of = |requests: usize| {
            let rank = (requests * 99).div_ceil(100).checked_sub(1)?;
            (rank < worked).then(|| *self.latencies.select_nth_unstable(rank).1)
        };
        UpstreamFigures {
            upstream: self.upstream,
            completed: worked as u64 - self.timed_out,
            dropped: self.dropped,
            timed_out: self.timed_out,
            mean_wait: Micros((self.total_wait / worked.max(1) as u128) as u64),
            p99_latency: p99_of(worked).unwrap_or_default(),
            p99_with_drops: p99_of(worked + self.dropped as usize),
            over_time: Some(self.over_time),
        }
    }
}

impl UpstreamFigures {
    pub fn reached(&self) -> u64 {
        self.completed + self.dropped + self.timed_out
    }
}
