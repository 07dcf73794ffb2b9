//! A quantity, such as bytes in use, sampled at a trace's fixed instants. Gauges of parts add up.

use crate::model::Micros;

const CELLS: usize = 64 * 1024;

/// Sorted instants, with a coarse table that makes finding one a step or two.
pub struct Instants {
    /// After the last comes one that is later than any time.
    times: Vec<Micros>,
    first: Micros,
    shift: u32,
    /// For each cell of time, how many instants are before it.
    before: Box<[u16; CELLS]>,
}

impl Instants {
    pub fn new(times: &[Micros]) -> Self {
        let (first, span) = (times[0], times[times.len() - 1] - times[0]);
        let shift = (span / CELLS as u64).checked_ilog2().map_or(0, |bits| bits + 1);
        let mut before = Box::new([0; CELLS]);
        for (cell, count) in (0u64..).zip(before.iter_mut()) {
            *count = times.partition_point(|&time| time < first + (cell << shift)) as u16;
        }
        Self { times: [times, &[Micros::MAX]].concat(), first, shift, before }
    }

    /// How many instants are before `time`.
    #[inline(always)]
    fn rank(&self, time: Micros) -> usize {
        let cell = (time.saturating_sub(self.first) >> self.shift).min(CELLS as u64 - 1);
        let rank = usize::from(self.before[cell as usize]);
        let rank = rank + usize::from(self.times[rank] < time);
        if self.times[rank] < time { self.rank_in_a_crowd(time) } else { rank }
    }

    #[cold]
    fn rank_in_a_crowd(&self, time: Micros) -> usize {
        self.times.partition_point(|&instant| instant < time)
    }
}

#[derive(Clone)]
pub struct Gauge {
    /// At each instant, the change since the one before.
    changes: Vec<i64>,
}

impl Gauge {
    pub fn new(instants: &Instants) -> Self {
        Self { changes: vec![0; instants.times.len()] }
    }

    /// Adds `amount` at the instants in `[from, until)`.
    #[inline(always)]
    pub fn hold(&mut self, instants: &Instants, from: Micros, until: Micros, amount: u64) {
        self.changes[instants.rank(from)] += amount as i64;
        self.changes[instants.rank(until)] -= amount as i64;
    }

    pub fn merge(&mut self, other: &Self) {
        self.changes.iter_mut().zip(&other.changes).for_each(|(mine, theirs)| *mine += theirs);
    }

    /// The highest reading, and the first instant that has it.
    pub fn fullest(&self, instants: &Instants) -> (u64, Micros) {
        let (mut level, mut fullest) = (0, (0, instants.first));
        for (change, &time) in self.changes.iter().zip(&instants.times) {
            level += change;
            if level as u64 > fullest.0 {
                fullest = (level as u64, time);
            }
        }
        fullest
    }
}
