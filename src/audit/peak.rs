//! Finds the peak: the most cost in any half-open span of time of a given length.

use crate::model::Micros;
use crate::trace::Requests;

pub fn peak(requests: Requests, span: Micros) -> u64 {
    peak_above(requests, span, 0).map_or(0, |(peak, _)| peak)
}

/// Returns the peak and the start of the first span that reaches it, if the peak is above `floor`.
/// Most keys cannot beat the best so far, and showing that is far cheaper than finding their peak.
#[inline]
pub fn peak_above(requests: Requests, span: Micros, floor: u64) -> Option<(u64, Micros)> {
    match requests.costs {
        None if requests.len() as u64 <= floor => None,
        None => unit_peak(requests.times, span, floor as usize),
        Some(costs) => weighted_peak(requests.times, costs, span, floor),
    }
}

/// Finds a peak above `best` when every cost is 1. A span holds more than `best` requests only if
/// some request comes less than `span` after the one `best` places before it.
fn unit_peak(times: &[Micros], span: Micros, mut best: usize) -> Option<(u64, Micros)> {
    const BLOCK: usize = 64;
    let mut first = 0;
    let mut found = None;
    while first + best < times.len() {
        let block = first..(first + BLOCK).min(times.len() - best);
        // A gap shorter than the span sets the sign bit. The loop has no branch, so that the
        // compiler can vectorise it.
        let pairs = times[block.clone()].iter().zip(&times[first + best..]);
        let signs = pairs.fold(0, |signs, (early, late)| {
            signs | late.0.wrapping_sub(early.0).wrapping_sub(span.0)
        });
        first = block.end;
        if (signs as i64) < 0 {
            for start in block {
                while times
                    .get(start + best)
                    .is_some_and(|&late| late - times[start] < span)
                {
                    best += 1;
                    found = Some((best as u64, times[start]));
                }
            }
        }
    }
    found
}

fn weighted_peak(
    times: &[Micros],
    costs: &[u64],
    span: Micros,
    mut best: u64,
) -> Option<(u64, Micros)> {
    if costs.iter().sum::<u64>() <= best {
        return None;
    }
    let mut oldest = 0;
    let mut inside = 0;
    let mut found = None;
    for (&time, &cost) in times.iter().zip(costs) {
        inside += cost;
        while times[oldest] + span <= time {
            inside -= costs[oldest];
            oldest += 1;
        }
        if inside > best {
            best = inside;
            found = Some((best, times[oldest]));
        }
    }
    found
}
