//! A timeline sums the cost of requests in equal bins of time.

use rayon::prelude::*;

use crate::model::time::{MICROSECOND, round_step};
use crate::model::{Micros, Result};
use crate::trace::{Facts, Requests, Workload};

/// Past this many bins, a timeline doubles their width. It can outgrow its grid because a queue can
/// drain long after the trace ends.
const MOST_BINS: u64 = 32 * 1024;

/// The range of time that a chart shows, and the width of its bins.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Grid {
    pub start: Micros,
    pub end: Micros,
    pub width: Micros,
}

impl Grid {
    pub fn covering(facts: &Facts, window: Micros) -> Self {
        let span = facts.end - facts.start;
        // The range is rounded out to whole windows to show their edges, unless the trace is so
        // much shorter than a window that it would be hard to see.
        let (start, end) = if span == Micros::ZERO || window / 50 <= span {
            (
                facts.start - facts.start % window,
                facts.end - facts.end % window + window,
            )
        } else {
            (facts.start, facts.end + MICROSECOND)
        };
        // A bin wider than the window would average away what a limiter reacts to.
        let length = end - start;
        let width = round_step(length / 160)
            .min(window)
            .max(round_step(length / 8192));
        let width = if facts.tick < length / 8 {
            width.max(facts.tick)
        } else {
            width
        };
        Self {
            start: start - start % width,
            end,
            width,
        }
    }

    pub fn around(start: Micros, window: Micros) -> Self {
        let width = round_step(window / 60);
        let from = start.saturating_sub(window / 2);
        Self {
            start: from - from % width,
            end: from + 2 * window,
            width,
        }
    }
}

#[derive(Debug, Clone, serde::Serialize)]
pub struct Timeline {
    #[serde(rename = "start_us")]
    pub start: Micros,
    #[serde(rename = "bin_us")]
    pub width: Micros,
    pub bins: Vec<u64>,
}

impl Timeline {
    pub fn new(grid: Grid) -> Self {
        Self {
            start: grid.start,
            width: grid.width,
            bins: Vec::new(),
        }
    }

    /// Sums all the requests of the trace, whether or not a limiter would accept them.
    pub fn offered(workload: &Workload, grid: Grid) -> Result<Self> {
        let mut timeline = Self::new(grid);
        if let Ok((columns, _)) = workload.in_memory() {
            timeline.add_all(columns.requests());
            return Ok(timeline);
        }
        workload.for_each_part(|part| {
            let add = |mut sum: Self, key| {
                sum.add_all(part.requests(key));
                sum
            };
            let sums: Vec<Self> = part
                .keys()
                .into_par_iter()
                .fold(|| Self::new(grid), add)
                .collect();
            sums.into_iter().for_each(|sum| timeline.merge(sum));
            Ok(())
        })?;
        Ok(timeline)
    }

    pub fn end(&self) -> Micros {
        self.start + self.width * self.bins.len() as u64
    }

    #[inline]
    pub fn add(&mut self, time: Micros, cost: u64) {
        match self
            .bins
            .get_mut(((time - self.start) / self.width) as usize)
        {
            Some(bin) => *bin = bin.saturating_add(cost),
            None => self.grow_and_add(time, cost),
        }
    }

    /// Adds requests that are in time order.
    #[inline]
    pub fn add_all(&mut self, requests: Requests) {
        /// With this many requests in a bin, finding where the bin ends is quicker than placing each.
        const CROWD: u64 = 16;
        match requests.times {
            [first, .., last]
                if requests.costs.is_none()
                    && (*last - *first)
                        < self.width.saturating_mul(requests.len() as u64 / CROWD) =>
            {
                self.add_bin_by_bin(requests.times)
            }
            _ => requests
                .iter()
                .for_each(|(time, cost)| self.add(time, cost)),
        }
    }

    fn add_bin_by_bin(&mut self, mut times: &[Micros]) {
        while let Some(&first) = times.first() {
            let end = first + self.width - (first - self.start) % self.width;
            // The search doubles its reach, so that it stays in memory that is about to be read anyway.
            let mut reach = 16;
            while times.get(reach).is_some_and(|&time| time < end) {
                reach *= 2;
            }
            let inside = times[..reach.min(times.len())].partition_point(|&time| time < end);
            self.add(first, inside as u64);
            times = &times[inside..];
        }
    }

    #[cold]
    fn grow_and_add(&mut self, time: Micros, cost: u64) {
        while (time - self.start) / self.width >= MOST_BINS {
            self.widen_to(2 * self.width);
        }
        self.bins.resize(
            self.bins
                .len()
                .max(((time - self.start) / self.width) as usize + 1),
            0,
        );
        self.add(time, cost);
    }

    /// Merges the bins into wider ones. `width` must be a multiple of the present width.
    pub fn widen_to(&mut self, width: Micros) {
        if width > self.width {
            let sum = |bins: &[u64]| bins.iter().fold(0u64, |sum, &bin| sum.saturating_add(bin));
            self.bins = self
                .bins
                .chunks((width / self.width) as usize)
                .map(sum)
                .collect();
            self.width = width;
        }
    }

    pub fn merge(&mut self, mut other: Self) {
        self.widen_to(other.width);
        other.widen_to(self.width);
        self.bins.resize(self.bins.len().max(other.bins.len()), 0);
        self.bins
            .iter_mut()
            .zip(other.bins)
            .for_each(|(mine, theirs)| *mine += theirs);
    }
}
