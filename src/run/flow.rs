//! The rate of all the keys' traffic together.

use serde::Serialize;

use super::Run;
use crate::audit::Timeline;
use crate::model::Micros;
use crate::model::time::SECOND;
use crate::trace::Facts;

/// The rates are of the trace's own costs, and so of requests unless it has any.
#[derive(Clone, Copy, Serialize)]
pub struct Flow {
    pub mean_per_second: f64,
    /// The mean rate in the busiest of the equal stretches that the run is cut into.
    pub peak_per_second: f64,
    /// The length of those stretches. It is a second unless the trace is long.
    pub peak_span_us: Micros,
}

impl Run {
    /// Measures a timeline of this run. All its timelines are cut alike, so that they compare.
    pub fn flow(&self, timeline: &Timeline, facts: &Facts) -> Flow {
        let served = self
            .series
            .iter()
            .filter_map(|series| series.audit.served.as_ref());
        let widest = served
            .map(|served| served.width)
            .fold(self.offered.width, Micros::max);
        let span = SECOND.next_multiple_of(widest);
        // A queue may go on serving after the last request has come.
        let end = facts.end.max(timeline.end().saturating_sub(timeline.width));
        let mut cut = timeline.clone();
        cut.widen_to(span);
        // A short trace counts its stretches whole, so that the mean is never above the peak.
        let in_use = cut.bins.iter().filter(|&&bin| bin > 0).count() as u64;
        let duration = (end - facts.start).max(span * in_use.max(1));
        let per_second =
            |amount: u64, span: Micros| amount as f64 * SECOND.as_f64() / span.as_f64();
        Flow {
            mean_per_second: per_second(cut.bins.iter().sum(), duration),
            peak_per_second: per_second(cut.bins.iter().copied().max().unwrap_or(0), span),
            peak_span_us: span,
        }
    }
}
