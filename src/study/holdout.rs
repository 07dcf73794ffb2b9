//! Parts a trace in time, so that a choice made on the earlier part can be tried on the later.

use crate::model::Micros;
use crate::model::time::{DAY, HOUR};

const LEAST_SPAN: Micros = HOUR.times(2);
const LEAST_REQUESTS: usize = 500;

/// When the later part begins, or `None` if the trace is too short to have one. `times` is in order.
pub fn later_part_starts(times: &[Micros]) -> Option<Micros> {
    let (first, span) = (times[0], times[times.len() - 1] - times[0]);
    let mut earlier = span * 7 / 10;
    // Whole days give both parts every hour of the day.
    if span > 2 * DAY {
        earlier = DAY * ((earlier + DAY / 2) / DAY);
    }
    let before = times.partition_point(|&time| time < first + earlier);
    let smaller_part = before.min(times.len() - before);
    (span >= LEAST_SPAN && smaller_part >= LEAST_REQUESTS).then_some(first + earlier)
}
