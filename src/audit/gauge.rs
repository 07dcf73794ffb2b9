//! A gauge samples a quantity, such as bytes in use, at fixed instants of a trace. Gauges of
//! separate sets of keys can be added together.

use crate::model::Micros;

const CELLS: usize = 64 * 1024;
/// Marks a cell that holds more than one instant.
const CROWDED: u16 = 1 << 15;

/// The sorted instants at which to sample. A table of equal cells of time usually finds the place
/// of a time among them in one step.
pub struct Instants {
    /// The instants, followed by `Micros::MAX` so that every time has one after it.
    times: Vec<Micros>,
    first: Micros,
    shift: u32,
    /// For each cell of time, how many instants are before it.
    before: Box<[u16; CELLS]>,
}

impl Instants {
    pub fn new(times: &[Micros]) -> Self {
        let first = times[0];
        let span = times[times.len() - 1] - times[0];
        let shift = (span.0 / CELLS as u64)
            .checked_ilog2()
            .map_or(0, |bits| bits + 1);
        let mut before = Box::new([0; CELLS]);
        let mut passed = 0;
        for (next_cell, count) in (1u64..).zip(before.iter_mut()) {
            let inside = times[passed..]
                .iter()
                .take_while(|&&time| time < first + Micros(next_cell << shift))
                .count();
            *count = passed as u16 | if inside > 1 { CROWDED } else { 0 };
            passed += inside;
        }
        Self {
            times: [times, &[Micros::MAX]].concat(),
            first,
            shift,
            before,
        }
    }

    /// How many instants are before `time`.
    #[inline(always)]
    fn rank(&self, time: Micros) -> usize {
        let cell = (time.saturating_sub(self.first).0 >> self.shift).min(CELLS as u64 - 1) as usize;
        let before = usize::from(self.before[cell]);
        // The `CROWDED` bit puts the index out of range, which sends that cell to the slow search.
        self.times.get(before).map_or_else(
            || self.rank_in_a_crowd(cell, time),
            |&next| before + usize::from(next < time),
        )
    }

    #[inline(never)]
    fn rank_in_a_crowd(&self, cell: usize, time: Micros) -> usize {
        let [first, end] = [cell, cell + 1].map(|cell| {
            self.before
                .get(cell)
                .map_or(self.times.len(), |before| usize::from(before & !CROWDED))
        });
        first + self.times[first..end].partition_point(|&instant| instant < time)
    }
}

pub struct Gauge<'a> {
    instants: &'a Instants,
    /// For each instant, how much the quantity has changed since the one before.
    changes: Vec<i64>,
    /// Calls to `hold` that are not yet in `changes`. They are applied in batches, so that their
    /// cache misses overlap.
    pending: Vec<(u64, u64, i64)>,
}

impl<'a> Gauge<'a> {
    const BATCH: usize = 256;

    pub fn new(instants: &'a Instants) -> Self {
        Self {
            instants,
            changes: vec![0; instants.times.len()],
            pending: Vec::new(),
        }
    }

    /// Adds `amount` at the instants in `[from, until)`.
    #[inline(always)]
    pub fn hold(&mut self, from: Micros, until: Micros, amount: u64) {
        self.pending.push((from.0, until.0, amount as i64));
        if self.pending.len() == Self::BATCH {
            self.enter_pending();
        }
    }

    /// Takes back what was held at the instants in `[from, until)`.
    pub fn release(&mut self, from: Micros, until: Micros, amount: u64) {
        // To hold from the end to the start is to subtract.
        self.hold(until, from, amount);
    }

    #[inline(never)]
    fn enter_pending(&mut self) {
        // All the lookups come before all the writes, since a write whose address is not yet known
        // can stall the lookups after it.
        let instants = self.instants;
        for (from, until, _) in &mut self.pending {
            *from = instants.rank(Micros(*from)) as u64;
            *until = instants.rank(Micros(*until)) as u64;
        }
        let changes = &mut self.changes[..];
        for &(from, until, amount) in &self.pending {
            changes[from as usize] += amount;
            changes[until as usize] -= amount;
        }
        self.pending.clear();
    }

    pub fn merge(&mut self, mut other: Self) {
        other.enter_pending();
        self.changes
            .iter_mut()
            .zip(&other.changes)
            .for_each(|(mine, theirs)| *mine += theirs);
    }

    /// Returns the highest reading, and the first instant that has it.
    pub fn fullest(mut self) -> (u64, Micros) {
        self.enter_pending();
        let mut level = 0;
        let mut fullest = (0, self.instants.first);
        for (change, &time) in self.changes.iter().zip(&self.instants.times) {
            level += change;
            if level > fullest.0 as i64 {
                fullest = (level as u64, time);
            }
        }
        fullest
    }
}
