//! A quantity, such as bytes in use, sampled at a trace's fixed instants. Gauges of parts add up.

use crate::model::Micros;

/// Sorted instants, with a coarse table that makes finding one a step or two.
pub struct Instants<'a> {
    times: &'a [Micros],
    shift: u32,
    /// For each cell of time and then the end, how many instants are before it.
    before: Vec<u16>,
}

impl<'a> Instants<'a> {
    pub fn new(times: &'a [Micros]) -> Self {
        let span = times[times.len() - 1] - times[0];
        let shift = (span / (4 * times.len() as u64)).checked_ilog2().map_or(0, |bits| bits + 1);
        let cell_start = |cell: u64| times[0] + (cell << shift);
        let before = (0..(span >> shift) + 2)
            .map(|cell| times.partition_point(|&time| time < cell_start(cell)) as u16);
        Self { times, shift, before: before.collect() }
    }

    /// How many instants are before `time`.
    #[inline(always)]
    fn rank(&self, time: Micros) -> usize {
        let cell = (time.saturating_sub(self.times[0]) >> self.shift) as usize;
        let Some(&[first, end]) = self.before.get(cell..cell + 2) else { return self.times.len() };
        let (first, end) = (usize::from(first), usize::from(end));
        match end - first {
            0 | 1 => first + usize::from(self.times.get(first).is_some_and(|&instant| instant < time)),
            _ => first + self.times[first..end].partition_point(|&instant| instant < time),
        }
    }
}

#[derive(Clone)]
pub struct Gauge {
    /// At each instant, the change since the one before.
    changes: Vec<i64>,
}

impl Gauge {
    pub fn new(instants: &Instants) -> Self {
        Self { changes: vec![0; instants.times.len() + 1] }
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
        let (mut level, mut fullest) = (0, (0, instants.times[0]));
        for (change, &time) in self.changes.iter().zip(instants.times) {
            level += change;
            if level as u64 > fullest.0 {
                fullest = (level as u64, time);
            }
        }
        fullest
    }
}
