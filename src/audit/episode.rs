//! The history of the key that was served the most in one window, reduced to bins for charts.

use super::auditor::served_history;
use super::{Audit, Grid, Served, Timeline};
use crate::model::Micros;
use crate::model::time::MICROSECOND;
use crate::trace::Requests;

const COLUMNS: u64 = 600;
/// A trace of more windows than this gets a zoomed chart, since one window is too narrow to see.
const WINDOWS_WITHOUT_ZOOM: u64 = 8;

#[derive(Clone)]
pub struct Episode {
    pub whole: Stretch,
    /// The time around the worst window, if the trace is long enough to need a zoom.
    pub zoom: Option<Stretch>,
    /// The time from the first to the last request served in the worst window.
    pub took: Micros,
}

#[derive(Clone)]
pub struct Stretch {
    pub grid: Grid,
    pub offered: Timeline,
    pub served: Timeline,
    /// The cost served in the window that ends at each time. Each bin keeps its highest value, so
    /// that a short spike stays visible.
    pub load: Timeline,
}

impl Episode {
    /// `offered` holds the requests of the audit's worst key, and `fate` says how each was served,
    /// or `None` if it was refused.
    pub fn of(
        audit: &Audit,
        grid: Grid,
        offered: Requests,
        fate: impl FnMut(usize, Micros, u64) -> Option<Served>,
    ) -> Self {
        let history = served_history(offered, fate);
        let served = history.requests();
        let window = audit.reference.window;
        let start = audit.worst.start;
        let end = grid.end.max(
            served
                .times
                .last()
                .map_or(Micros::ZERO, |&last| last + MICROSECOND),
        );
        let is_long = end - grid.start > WINDOWS_WITHOUT_ZOOM * window;
        let in_worst = &served.times[..served.times.partition_point(|&time| time < start + window)];
        Self {
            whole: Stretch::of(Grid { end, ..grid }, window, offered, served),
            zoom: is_long
                .then(|| Stretch::of(Grid::around(start, window), window, offered, served)),
            took: in_worst
                .last()
                .map_or(Micros::ZERO, |last| last.saturating_sub(start)),
        }
    }
}

impl Stretch {
    fn of(grid: Grid, window: Micros, offered: Requests, served: Requests) -> Self {
        let binned = |requests: Requests| {
            let mut timeline = Timeline::new(grid);
            timeline.add_all(requests.between(grid.start, grid.end));
            timeline
        };
        Self {
            grid,
            offered: binned(offered),
            served: binned(served),
            load: rolling_load(grid, window, served),
        }
    }
}

fn rolling_load(grid: Grid, window: Micros, served: Requests) -> Timeline {
    let width = (grid.end - grid.start).part_rounded_up(COLUMNS);
    let mut oldest = 0;
    let mut next = 0;
    let mut inside = 0;
    // Returns the load at `time`, and when the next request after it is served.
    let mut load_at = |time: Micros| {
        while next < served.len() && served.times[next] <= time {
            inside += served.cost(next);
            next += 1;
        }
        while oldest < next && served.times[oldest] + window <= time {
            inside -= served.cost(oldest);
            oldest += 1;
        }
        (inside, served.times.get(next).copied())
    };
    let highest_from = |from: Micros| {
        let (mut highest, mut upcoming) = load_at(from);
        while let Some(time) = upcoming.filter(|&time| time < from + width) {
            let load;
            (load, upcoming) = load_at(time);
            highest = highest.max(load);
        }
        highest
    };
    // The load lasts for a window after the last request. A chart may extend that far to show
    // another algorithm's queue draining.
    let end = grid.end + window.min(20 * (grid.end - grid.start));
    Timeline {
        start: grid.start,
        width,
        bins: grid
            .start
            .every(width)
            .take_while(|&time| time < end)
            .map(highest_from)
            .collect(),
    }
}
