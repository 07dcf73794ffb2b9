//! A timeline as a stepped area.

use std::ops::Range;

use crate::audit::Timeline;
use crate::model::Micros;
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
            marks.extend((stretch[0] > floor).then_some(Mark::Area { outline, colour }));
        }
        marks
    }
}
