//! The chart of a suggested rule: its keys ranked by their peaks, with the limit as a line.

use crate::model::text::count;
use crate::report::chart::palette::{HUES, INK, MUTED};
use crate::report::chart::{Axis, Chart, Mark, Panel, Shape, Swatch, Unit};
use crate::study::suggest::SuggestedRule;

/// Dots whose ranks differ by less than this factor would lie on one another.
const CLOSEST_RANKS: f64 = 1.02;

pub fn ranked_peaks(name: &str, rule: &SuggestedRule) -> Option<Chart> {
    let highest = rule.peaks.first()?.0.max(rule.limit);
    let mut panel = Panel::new(
        "",
        Axis::log(
            1.0,
            (rule.peaks.len() as f64).max(10.0),
            Unit::Count,
            format!("each {}, by rank", rule.noun),
        ),
        Axis::log(
            1.0,
            highest as f64,
            Unit::Count,
            format!("peak {}", rule.counted),
        ),
    );
    let mut legend = Vec::new();
    for (is_suspect, colour, shape, label) in [
        (false, MUTED, Shape::Circle, "spared"),
        (true, HUES[0], Shape::Diamond, "suspect"),
    ] {
        let ranked = (1u32..)
            .zip(&rule.peaks)
            .filter(|(_, peak)| peak.1 == is_suspect);
        let mut points =
            Vec::from_iter(ranked.map(|(rank, peak)| (f64::from(rank), peak.0 as f64)));
        points.dedup_by(|next, kept| {
            next.0 < kept.0 * CLOSEST_RANKS && next.1 * CLOSEST_RANKS > kept.1
        });
        if !points.is_empty() {
            legend.push((Swatch::Dot(colour, shape), label.into()));
            panel.marks.push(Mark::Dots {
                points,
                colour,
                shape,
                radius: if is_suspect { 5.0 } else { 3.0 },
            });
        }
    }
    panel.level(rule.limit as f64, INK);
    legend.push((Swatch::Dashes(INK), format!("limit, {}", count(rule.limit))));
    let chart = Chart::new(
        &format!("rule-{name}"),
        format!("The rule {name}"),
        &rule.in_words,
    );
    Some(chart.with_legend(legend).with_panels(1, vec![panel]))
}
