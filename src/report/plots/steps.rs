//! A timeline as a stepped area.

use std::ops::Range;

use crate::audit::Timeline;
use crate::model::Micros;
use crate::model::time::round_step;
use crate::report::chart::{Colour, Mark};

/// A timeline's bins, merged to fit a number of columns. Each column shows its highest bin, so that
/// a spike stays visible.
pub struct Steps {
    start: Micros,
    width: Micros,
    heights: Vec<u64>,
}

impl Steps {
    pub fn of(timeline: &Timeline, shown: &Range<Micros>, most_columns: usize) -> Self {
        let bins = (shown.end - timeline.start).div_ceil(timeline.width) as usize;
        let joined = bins.div_ceil(most_columns).max(1);
        let heights = timeline.bins[..bins.min(timeline.bins.len())].chunks(joined);
        Self {
            start: timeline.start,
            width: timeline.width * joined as u64,
            heights: heights
                .map(|bins| bins.iter().copied().max().unwrap_or(0))
                .collect(),
        }
    }

    /// Widens the bins until they fit the columns. Nothing is left out, so the steps add up to the
    /// timeline's total.
    pub fn summed(timeline: &Timeline, shown: &Range<Micros>, width: Micros) -> Self {
        let mut timeline = timeline.clone();
        timeline.widen_to(width);
        Self::of(&timeline, shown, usize::MAX)
    }

    /// A multiple of `finest` at which the stretch takes no more than `most_columns`.
    pub fn width_to_fit(finest: Micros, shown: &Range<Micros>, most_columns: usize) -> Micros {
        let least = (shown.end - shown.start).part_rounded_up(most_columns as u64);
        let round = round_step(least);
        if least <= finest {
            finest
        } else if round % finest == Micros::ZERO {
            round
        } else {
            least.next_multiple_of(finest)
        }
    }

    /// The running total, which goes on to the end of `shown`.
    pub fn so_far(mut self, shown: &Range<Micros>) -> Self {
        self.heights
            .resize((shown.end - self.start).div_ceil(self.width) as usize, 0);
        let mut total = 0;
        for height in &mut self.heights {
            total += *height;
            *height = total;
        }
        self
    }

    /// Works out how much of the offered traffic was refused in each step. A request that is served
    /// in a later step was only waiting. So the total refused up to any time is the smallest gap
    /// between offered and served from that time on.
    pub fn refused(&self, served: &Self) -> Self {
        let steps = self.heights.len().max(served.heights.len());
        let total_by_each = |flow: &Self| -> Vec<u64> {
            let heights = flow.heights.iter().chain(std::iter::repeat(&0)).take(steps);
            let add = |total: &mut u64, height: &u64| {
                *total += height;
                Some(*total)
            };
            heights.scan(0, add).collect()
        };
        let totals = total_by_each(self).into_iter().zip(total_by_each(served));
        let mut heights: Vec<u64> = totals
            .map(|(offered, served)| offered.saturating_sub(served))
            .collect();
        for step in (1..steps).rev() {
            heights[step - 1] = heights[step - 1].min(heights[step]);
            heights[step] -= heights[step - 1];
        }
        Self { heights, ..*self }
    }

    /// How many steps have anything in them.
    pub fn filled(&self) -> usize {
        self.heights.iter().filter(|&&height| height > 0).count()
    }

    pub fn highest(&self) -> u64 {
        self.heights.iter().copied().max().unwrap_or(0)
    }

    /// The parts that rise above `floor`, each as an area of its own.
    pub fn above(&self, floor: u64, colour: Colour) -> Vec<Mark> {
        let mut marks = Vec::new();
        let mut column = 0;
        let x = |column: usize| (self.start + self.width * column as u64).as_f64();
        for stretch in self
            .heights
            .chunk_by(|one, other| (*one > floor) == (*other > floor))
        {
            let mut outline = vec![(x(column), floor as f64)];
            for level in stretch.chunk_by(|one, other| one == other) {
                outline
                    .extend([column, column + level.len()].map(|edge| (x(edge), level[0] as f64)));
                column += level.len();
            }
            outline.push((x(column), floor as f64));
            if stretch[0] > floor {
                marks.push(Mark::Area { outline, colour });
            }
        }
        marks
    }
}
