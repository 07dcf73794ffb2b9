//! Charts over time, a panel for each series.

use std::ops::Range;

use super::Comparison;
use super::steps::Steps;
use crate::algorithm::Algorithm;
use crate::audit::{Grid, Stretch, Timeline};
use crate::fleet::PeakRate;
use crate::model::text::{count, short_name};
use crate::model::time::{MICROSECOND, approximate};
use crate::model::{Clock, Micros};
use crate::report::chart::palette::{EDGE, INK, OFFERED, OUTAGE, colour_of};
use crate::report::chart::{Axis, Chart, Mark, Panel, Swatch, Unit};
use crate::run::Series;

/// How many columns span a chart's whole width. This makes the narrowest spike about three pixels
/// wide.
pub const COLUMNS: usize = 360;
/// More window edges than this across a chart could not be told apart.
const MOST_EDGES: u64 = 36;

#[derive(Clone, Copy)]
pub struct Timelines<'a> {
    pub compared: Comparison<'a>,
    pub clock: Clock,
    /// Whether a panel should name its key.
    pub has_many_keys: bool,
    /// The window whose edges are marked, or `None` to use each series' own.
    pub window: Option<Micros>,
}

/// How a panel shows what was offered and what was served.
#[derive(Clone, Copy, PartialEq)]
enum FlowView {
    ByBin,
    /// As running totals.
    SoFar,
    /// As their difference, on a scale of its own.
    Refused,
}

/// A panel, and what the legend must explain about its backdrop.
pub(super) struct Drawn {
    pub panel: Panel,
    has_edges: bool,
    has_outages: bool,
}

impl Timelines<'_> {
    /// An empty panel with the series' outages and window edges.
    pub(super) fn backdrop(
        &self,
        series: &Series,
        title: String,
        shown: &Range<Micros>,
        columns: usize,
    ) -> Drawn {
        let mut panel = Panel::new(
            title,
            Axis::time(shown.start, shown.end, self.clock),
            Axis::up_to(1.0, Unit::Count, ""),
        );
        // Marks are cut to the panel, so the backdrop fits whatever the axis turns out to be.
        for &(from, until) in series.fleet.iter().flat_map(|fleet| &fleet.outages) {
            panel.marks.push(Mark::Block {
                from: (from.as_f64(), f64::MIN),
                to: (until.as_f64(), f64::MAX),
                colour: OUTAGE,
            });
        }
        let has_outages = !panel.marks.is_empty();
        let window = self.window.unwrap_or(series.quota().window);
        // Only these two have windows that start by the clock.
        let is_aligned = matches!(
            series.rule().algorithm,
            Algorithm::FixedWindow | Algorithm::SlidingCounter
        );
        let has_edges = series.has_one_limit()
            && is_aligned
            && (shown.end - shown.start) / window <= MOST_EDGES / columns as u64;
        for edge in shown
            .start
            .next_multiple_of(window)
            .every(window)
            .take_while(|&edge| has_edges && edge <= shown.end)
        {
            panel.marks.push(Mark::Dashes {
                from: (edge.as_f64(), f64::MIN),
                to: (edge.as_f64(), f64::MAX),
                colour: EDGE,
            });
        }
        Drawn {
            panel,
            has_edges,
            has_outages,
        }
    }

    fn titled(&self, series: &Series, figure: String) -> String {
        format!("{}: {figure}", self.compared.series(series))
    }

    fn of_key(&self, series: &Series) -> String {
        let key = short_name(&series.audit.worst.key, 28);
        if self.has_many_keys {
            format!(", key {key}")
        } else {
            String::new()
        }
    }

    /// `flows` are what was offered and what was served.
    fn flow_panel(
        &self,
        series: &Series,
        title: String,
        flows: [&Timeline; 2],
        shown: &Range<Micros>,
        (columns, view): (usize, FlowView),
    ) -> Drawn {
        let width =
            Steps::width_to_fit(flows[0].width.max(flows[1].width), shown, COLUMNS / columns);
        let [offered, served] = flows.map(|flow| Steps::summed(flow, shown, width));
        let (amount, colour) = (self.compared.amount(), colour_of(series.algorithm));
        let (label, layers) = match view {
            FlowView::ByBin => (
                format!("{amount} per {}", approximate(width)),
                vec![(offered, OFFERED), (served, colour)],
            ),
            FlowView::SoFar => (
                format!("{amount} so far"),
                vec![
                    (offered.so_far(shown), OFFERED),
                    (served.so_far(shown), colour),
                ],
            ),
            FlowView::Refused => (
                format!("{amount} refused per {}", approximate(width)),
                vec![(offered.refused(&served), colour)],
            ),
        };
        let mut drawn = self.backdrop(series, title, shown, columns);
        let panel = &mut drawn.panel;
        let highest = layers.iter().map(|(steps, _)| steps.highest()).max();
        panel.y = Axis::up_to(highest.unwrap_or(0) as f64, Unit::Count, label);
        let areas = layers
            .iter()
            .flat_map(|(steps, colour)| steps.above(0, *colour));
        panel.marks.extend(areas);
        drawn
    }

    /// The time in which anything was sent or served. A queue may drain long after the trace ends, so
    /// that is capped.
    fn whole_time(&self, grid: Grid) -> Option<Range<Micros>> {
        let all = self.compared.all.iter();
        let served = all
            .clone()
            .filter_map(|series| Some(series.audit.served.as_ref()?.end()));
        let last = served
            .max()?
            .clamp(grid.end, grid.end + 20 * (grid.end - grid.start));
        let retries = all.filter_map(|series| Some(series.fleet.as_ref()?.retried_cost.end()));
        Some(grid.start..retries.fold(last, Micros::max))
    }

    /// Draws the traffic of all keys together.
    fn whole_flow(
        &self,
        series: &Series,
        grid: Grid,
        offered: &Timeline,
        (columns, view): (usize, FlowView),
    ) -> Option<Drawn> {
        let mut attempts = offered.clone();
        if let Some(fleet) = &series.fleet {
            attempts.merge(fleet.retried_cost.clone());
        }
        let figure = match view {
            FlowView::Refused => format!("{} rejected", count(series.audit.rejected)),
            _ => format!("{} accepted", count(series.audit.accepted)),
        };
        Some(self.flow_panel(
            series,
            self.titled(series, figure),
            [&attempts, series.audit.served.as_ref()?],
            &self.whole_time(grid)?,
            (columns, view),
        ))
    }

    /// Chooses the view in which the overview shows what the limiters did.
    fn clearest_view(&self, grid: Grid, offered: &Timeline) -> Option<FlowView> {
        /// Traffic that fills fewer columns than this would be drawn as slivers.
        const FEWEST_FILLED: usize = 8;
        /// Refusals that are never more than this part of the highest column could not be seen.
        const LEAST_SEEN: u64 = 5;
        let shown = self.whole_time(grid)?;
        let served = || {
            self.compared
                .all
                .iter()
                .flat_map(|series| &series.audit.served)
        };
        let finest = served()
            .map(|served| served.width)
            .fold(offered.width, Micros::max);
        let width = Steps::width_to_fit(finest, &shown, COLUMNS / 2);
        let offered = Steps::summed(offered, &shown, width);
        let refused = served().map(|served| {
            offered
                .refused(&Steps::summed(served, &shown, width))
                .highest()
        });
        let is_long = width > self.compared.all[0].quota().window;
        Some(match refused.max()? {
            _ if offered.filled() < FEWEST_FILLED => FlowView::SoFar,
            most @ 1.. if is_long && most < offered.highest() / LEAST_SEEN => FlowView::Refused,
            _ => FlowView::ByBin,
        })
    }

    fn load_panel(
        &self,
        series: &Series,
        stretch: &Stretch,
        shown: Range<Micros>,
        columns: usize,
    ) -> Drawn {
        let quota = series.quota();
        let load = Steps::of(&stretch.load, &shown, COLUMNS / columns);
        let peak = count(series.audit.worst.peak);
        let title = self.titled(series, format!("peak {peak}{}", self.of_key(series)));
        let mut drawn = self.backdrop(series, title, &shown, columns);
        let panel = &mut drawn.panel;
        let label = format!(
            "{} served in the last {}",
            self.compared.amount(),
            approximate(quota.window)
        );
        panel.y = Axis::up_to(load.highest().max(quota.limit) as f64, Unit::Count, label);
        let colour = colour_of(series.algorithm);
        panel.marks.extend(load.above(0, colour));
        panel.marks.extend(load.above(quota.limit, INK));
        panel.level(quota.limit as f64, INK);
        drawn
    }

    fn whole_load(&self, series: &Series, columns: usize) -> Option<Drawn> {
        let ends = self
            .compared
            .all
            .iter()
            .filter_map(|series| Some(series.episode.as_ref()?.whole.grid.end));
        let whole = &series.episode.as_ref()?.whole;
        Some(self.load_panel(series, whole, whole.grid.start..ends.max()?, columns))
    }

    fn zoomed_flow(&self, series: &Series, columns: usize) -> Option<Drawn> {
        let zoom = series.episode.as_ref()?.zoom.as_ref()?;
        let title = self.titled(series, format!("worst window{}", self.of_key(series)));
        Some(self.flow_panel(
            series,
            title,
            [&zoom.offered, &zoom.served],
            &(zoom.grid.start..zoom.grid.end),
            (columns, FlowView::ByBin),
        ))
    }

    fn zoomed_load(&self, series: &Series, columns: usize) -> Option<Drawn> {
        let zoom = series.episode.as_ref()?.zoom.as_ref()?;
        Some(self.load_panel(series, zoom, zoom.grid.start..zoom.grid.end, columns))
    }

    /// Builds a chart with a panel for each series. Returns `None` if `panel` gives none for any of
    /// them.
    fn chart(
        &self,
        chart: Chart,
        panel: impl Fn(&Series, usize) -> Option<Drawn>,
    ) -> Option<Chart> {
        let (columns, order) = self.compared.grid();
        let drawn = order.into_iter().filter_map(|one| panel(one, columns));
        assemble(chart, columns, drawn.collect())
    }

    pub fn flow(&self, grid: Grid, offered: &Timeline) -> Option<Chart> {
        let caption = "What arrived, from all keys together, and what each algorithm served.";
        let chart = Chart::new("timeline", "Offered against served", caption)
            .with_legend(flow_legend(self.compared));
        self.chart(chart, |series, columns| {
            self.whole_flow(series, grid, offered, (columns, FlowView::ByBin))
        })
    }

    pub fn flow_zoom(&self) -> Option<Chart> {
        let title = "Offered against served: the worst episode";
        let caption = "Each algorithm's worst key alone, around its worst window.";
        let legend = flow_legend(self.compared);
        let chart = Chart::new("timeline-zoom", title, caption).with_legend(legend);
        self.chart(chart, |series, columns| self.zoomed_flow(series, columns))
    }

    pub fn load(&self) -> Option<Chart> {
        let title = "The worst key's rolling window against the limit";
        let caption = "What the worst key had been served in the window ending at each instant. An \
                       exact limiter never rises above the line.";
        let legend = load_legend(self.compared);
        let chart = Chart::new("rolling-load", title, caption).with_legend(legend);
        self.chart(chart, |series, columns| self.whole_load(series, columns))
    }

    pub fn load_zoom(&self) -> Option<Chart> {
        let title = "The rolling window against the limit: the worst episode";
        let caption = "The rolling window of each algorithm's worst key, around its peak.";
        let legend = load_legend(self.compared);
        let chart = Chart::new("rolling-load-zoom", title, caption).with_legend(legend);
        self.chart(chart, |series, columns| self.zoomed_load(series, columns))
    }

    /// Of many results, only those that share a policy with the `headline` are shown.
    pub fn overview(
        &self,
        title: &str,
        grid: Grid,
        offered: &Timeline,
        headline: &Series,
    ) -> Option<Chart> {
        const MOST_AT_A_GLANCE: usize = 6;
        let view = self.clearest_view(grid, offered)?;
        let first = match view {
            FlowView::ByBin => "what arrived and what was served",
            FlowView::SoFar => "what had arrived and what had been served by each instant",
            FlowView::Refused => {
                "what was refused, which is too little to see beside what was served"
            }
        };
        let mut caption =
            format!("First, {first}. Then the worst key's rolling window against the limit.");
        let mut shown = self.compared.all;
        let its_policy = self
            .compared
            .groups()
            .find(|group| group[0].variant == headline.variant)?;
        if shown.len() > MOST_AT_A_GLANCE && (3..shown.len()).contains(&its_policy.len()) {
            shown = its_policy;
            caption += " The table has the other policies.";
        }
        let pair = |series: &Series| {
            let mut load = self
                .zoomed_load(series, 2)
                .or_else(|| self.whole_load(series, 2))?;
            let peak = count(series.audit.worst.peak);
            load.panel.title = format!("worst window {peak}{}", self.of_key(series));
            load.panel.row = Some(self.compared.series(series));
            Some([self.whole_flow(series, grid, offered, (2, view))?, load])
        };
        let legend = flow_legend(self.compared)
            .into_iter()
            .filter(|_| view != FlowView::Refused)
            .chain(load_legend(self.compared).into_iter().skip(1))
            .collect();
        let chart = Chart::new("overview", title, caption).with_legend(legend);
        let pairs = shown.iter().take(12).filter_map(pair);
        assemble(chart, 2, pairs.flatten().collect())
    }

    pub fn retries(&self, grid: Grid) -> Option<Chart> {
        let retries = || {
            self.compared
                .all
                .iter()
                .filter_map(|series| Some(&series.fleet.as_ref()?.retries))
        };
        let shown = grid.start
            ..retries()
                .filter(|retries| !retries.bins.is_empty())
                .map(Timeline::end)
                .max()?;
        // Bins are about as long as the span of the peak rate, so that spread-out retries show too.
        let finest = retries().map(|retries| retries.width).max()?;
        let width = PeakRate::SPAN
            .min((shown.end - shown.start) / 50)
            .max(MICROSECOND)
            .next_multiple_of(finest);
        let shown = shown.start..shown.end + 2 * width;
        let width = Steps::width_to_fit(width, &shown, COLUMNS / self.compared.grid().0);
        let caption = "Attempts after the first, as they reach the gateways. Clients that all wait the \
             same time come back together.";
        self.chart(
            Chart::new("retries", "The thundering herd", caption),
            |series, columns| {
                let fleet = series.fleet.as_ref()?;
                let figure = format!(
                    "{} succeed; the busiest {} has {} retries",
                    count(fleet.time_to_success.len()),
                    approximate(PeakRate::SPAN),
                    count(fleet.retry_rate.in_the_span())
                );
                let mut drawn = self.backdrop(series, self.titled(series, figure), &shown, columns);
                let panel = &mut drawn.panel;
                // Window edges are removed, since they could be mistaken for waves of retries.
                panel
                    .marks
                    .retain(|mark| !matches!(mark, Mark::Dashes { .. }));
                let steps = Steps::summed(&fleet.retries, &shown, width);
                panel.y = Axis::up_to(
                    steps.highest() as f64,
                    Unit::Count,
                    format!("retries per {}", approximate(width)),
                );
                panel
                    .marks
                    .extend(steps.above(0, colour_of(series.algorithm)));
                drawn.has_edges = false;
                Some(drawn)
            },
        )
    }
}

fn flow_legend(compared: Comparison) -> Vec<(Swatch, String)> {
    vec![
        (Swatch::Fill(OFFERED), "offered".into()),
        (compared.swatch(), "served".into()),
    ]
}

fn load_legend(compared: Comparison) -> Vec<(Swatch, String)> {
    let entries = [
        (compared.swatch(), "within the limit"),
        (Swatch::Fill(INK), "over the limit"),
        (Swatch::Dashes(INK), "limit"),
    ];
    entries.map(|(swatch, text)| (swatch, text.into())).into()
}

/// Panels that measure the same thing get one scale, so that they can be compared by eye.
pub(super) fn assemble(mut chart: Chart, columns: usize, drawn: Vec<Drawn>) -> Option<Chart> {
    if drawn.iter().any(|drawn| drawn.has_edges) {
        let entry = (Swatch::Dashes(EDGE), "window edge".into());
        chart.legend.push(entry);
    }
    if drawn.iter().any(|drawn| drawn.has_outages) {
        let entry = (Swatch::Fill(OUTAGE), "store outage".into());
        chart.legend.push(entry);
    }
    let mut panels: Vec<Panel> = drawn.into_iter().map(|drawn| drawn.panel).collect();
    let axes: Vec<Axis> = panels.iter().map(|panel| panel.y.clone()).collect();
    for panel in &mut panels {
        let alike = axes.iter().filter(|axis| axis.label == panel.y.label);
        panel.y = alike
            .max_by(|one, other| one.max.total_cmp(&other.max))?
            .clone();
        // Window edges and the limit go over the areas, but under single requests.
        panel
            .marks
            .sort_by_key(|mark| !matches!(mark, Mark::Area { .. } | Mark::Block { .. }));
    }
    (!panels.is_empty()).then(|| chart.with_panels(columns, panels))
}
