//! The upstream over time, behind each limiter and with none.

use std::ops::Range;

use super::Comparison;
use super::steps::Steps;
use crate::audit::{Grid, Timeline};
use crate::model::text::count;
use crate::model::time::approximate;
use crate::model::{Clock, Micros};
use crate::report::chart::palette::{INK, MUTED, OFFERED, colour_of};
use crate::report::chart::{Axis, Chart, Colour, Mark, Panel, Point, Shape, Swatch, Unit};
use crate::run::Unprotected;
use crate::upstream::{OverTime, UpstreamFigures};

const MOST_ROWS: usize = 9;
/// With more bins than about this, chance would hide the load's level.
const BINS: u64 = 80;

/// The upstream behind one limiter, or behind none.
pub struct Protection<'a> {
    pub name: String,
    pub colour: Colour,
    pub has_a_limiter: bool,
    pub figures: &'a UpstreamFigures,
}

impl<'a> Comparison<'a> {
    /// Each run with no limiter, followed by the series that it is compared with.
    pub fn protections(&self, unprotected: &'a [Unprotected]) -> Vec<Protection<'a>> {
        let mut rows = Vec::new();
        for run in unprotected {
            rows.push(Protection {
                name: match unprotected {
                    [_] => "no limiter".into(),
                    _ => format!("no limiter, {}", self.group(&run.variant)),
                },
                colour: MUTED,
                has_a_limiter: false,
                figures: &run.figures,
            });
            for series in self.all.iter().filter(|series| run.is_for(&series.variant)) {
                let is_alone = self
                    .groups()
                    .any(|group| matches!(group, [only] if std::ptr::eq(only, series)));
                rows.extend(series.upstream.as_ref().map(|figures| Protection {
                    name: if is_alone && self.has_groups() {
                        self.group(&series.variant)
                    } else {
                        self.series(series)
                    },
                    colour: colour_of(series.algorithm),
                    has_a_limiter: true,
                    figures,
                }));
            }
        }
        rows
    }
}

fn timelines(over_time: &OverTime) -> [&Timeline; 6] {
    let OverTime {
        offered,
        goodput,
        worked,
        latency,
        queued,
        dequeued,
    } = over_time;
    [offered, goodput, worked, latency, queued, dequeued]
}

/// One row's timelines, in bins of one width.
struct Binned {
    offered: Steps,
    goodput: Steps,
    /// How many requests are waiting at the end of each bin.
    waiting: Steps,
    latencies: Vec<Point>,
}

impl Binned {
    fn of(over_time: &OverTime, shown: &Range<Micros>, width: Micros) -> Self {
        let [offered, goodput, worked, latency, queued, mut waiting] =
            timelines(over_time).map(|timeline| {
                let mut timeline = timeline.clone();
                timeline.widen_to(width);
                timeline
            });
        let mut length = 0;
        for (index, bin) in waiting.bins.iter_mut().enumerate() {
            length = length + queued.bins.get(index).unwrap_or(&0) - *bin;
            *bin = length;
        }
        let middles = (worked.start + width / 2).every(width);
        let bins = middles.zip(worked.bins.iter().zip(&latency.bins));
        let means = bins.filter(|(_, (requests, _))| **requests > 0);
        Self {
            offered: Steps::of(&offered, shown, usize::MAX),
            goodput: Steps::of(&goodput, shown, usize::MAX),
            waiting: Steps::of(&waiting, shown, usize::MAX),
            latencies: means
                .map(|(time, (&requests, &sum))| (time.as_f64(), (sum / requests).max(1) as f64))
                .collect(),
        }
    }
}

fn timeout_of(row: &Protection) -> Option<f64> {
    Some(row.figures.upstream.timeout?.0.as_f64())
}

/// The axes that all rows share, so that they can be compared.
struct Scales {
    time: Axis,
    load: Axis,
    queue: Axis,
    latency: Axis,
}

impl Scales {
    fn fitting(rows: &[Protection], binned: &[Binned], time: Axis, width: Micros) -> Self {
        let highest = |of: fn(&Binned) -> u64| binned.iter().map(of).max().unwrap_or(0) as f64;
        let means = binned
            .iter()
            .flat_map(|row| &row.latencies)
            .map(|point| point.1);
        let latencies = means.chain(rows.iter().filter_map(timeout_of));
        let slowest = latencies.clone().fold(1.0, f64::max);
        let fastest = latencies.fold(slowest, f64::min).max(slowest / 1e4);
        Self {
            time,
            load: Axis::up_to(
                highest(|row| row.offered.highest().max(row.goodput.highest())),
                Unit::Count,
                format!("requests per {}", approximate(width)),
            ),
            queue: Axis::up_to(
                highest(|row| row.waiting.highest()),
                Unit::Count,
                "waiting for a worker",
            ),
            latency: if slowest > 30.0 * fastest {
                Axis::log(fastest, slowest, Unit::Micros, "mean latency")
            } else {
                Axis::up_to(slowest, Unit::Micros, "mean latency")
            },
        }
    }

    fn panels(&self, row: &Protection, binned: &Binned) -> [Panel; 3] {
        let (colour, figures) = (row.colour, row.figures);
        let panel = |title: String, y: &Axis| Panel::new(title, self.time.clone(), y.clone());
        let mut load = panel(row.name.clone(), &self.load);
        load.marks.extend(binned.offered.above(0, OFFERED));
        load.marks.extend(binned.goodput.above(0, colour));

        let title = format!(
            "{} completed, {} dropped",
            count(figures.completed),
            count(figures.dropped)
        );
        let mut queue = panel(title, &self.queue);
        queue.marks.extend(binned.waiting.above(0, colour));

        let mut latency = panel(
            format!("{} timed out", count(figures.timed_out)),
            &self.latency,
        );
        timeout_of(row).inspect(|&timeout| latency.level(timeout, INK));
        let in_view = |&(time, mean): &Point| (time, mean.max(self.latency.min));
        latency.marks.push(Mark::Dots {
            points: binned.latencies.iter().map(in_view).collect(),
            colour,
            shape: Shape::Circle,
            radius: 2.0,
        });
        queue.row = Some(row.name.clone());
        latency.row = Some(row.name.clone());
        [load, queue, latency]
    }
}

pub fn upstream_chart(all: &[Protection], grid: Grid, clock: Clock) -> Option<Chart> {
    let rows = &all[..all.len().min(MOST_ROWS)];
    let over_time = rows.iter().map(|row| row.figures.over_time.as_ref());
    let over_time: Vec<&OverTime> = over_time.collect::<Option<_>>()?;
    // A backlog may last far longer than the traffic, and the traffic would then be too small to
    // see.
    let ends = over_time
        .iter()
        .map(|one| one.offered.end().max(one.goodput.end()));
    let last = ends.max()?;
    let shown = grid.start..last.min(grid.end + (grid.end - grid.start));
    let widths = over_time
        .iter()
        .flat_map(|one| timelines(one))
        .map(|timeline| timeline.width);
    let coarsest = widths.max()?;
    let width = coarsest * ((shown.end - shown.start) / BINS).div_ceil(coarsest).max(1);
    let binned: Vec<Binned> = over_time
        .iter()
        .map(|one| Binned::of(one, &shown, width))
        .collect();
    let scales = Scales::fitting(
        rows,
        &binned,
        Axis::time(shown.start, shown.end, clock),
        width,
    );
    let panels = rows
        .iter()
        .zip(&binned)
        .flat_map(|(row, binned)| scales.panels(row, binned));

    let mut caption =
        "First, all that clients sent, and the goodput: the requests that ended in time. \
                       Then the server's queue, and how long the requests sent at each moment took."
            .to_owned();
    if last > shown.end {
        caption += " The server is still working when the chart ends.";
    }
    if all.len() > rows.len() {
        caption += " The table has more rows.";
    }
    let is_one_colour = rows[1..]
        .iter()
        .all(|row| !row.has_a_limiter || row.colour == rows[1].colour);
    let swatch = if is_one_colour {
        Swatch::Fill(rows[1].colour)
    } else {
        Swatch::Algorithms
    };
    let mut legend = vec![
        (Swatch::Fill(OFFERED), "offered".into()),
        (Swatch::Fill(MUTED), "with no limiter".into()),
        (swatch, "behind a limiter".into()),
    ];
    let has_a_timeout = rows.iter().any(|row| timeout_of(row).is_some());
    if has_a_timeout {
        legend.push((Swatch::Dashes(INK), "timeout".into()));
    }
    let chart = Chart::new("upstream", "The server behind the limiter", caption);
    Some(Chart { legend, ..chart }.with_panels(3, panels.collect()))
}
