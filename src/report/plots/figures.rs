//! Charts of a run's figures, as opposed to its course over time.

use super::Comparison;
use super::bars::{Bars, bar_chart};
use super::curves::{Curve, curve_panel, highest, legend};
use crate::backend::STORES;
use crate::figures::Figure;
use crate::model::text::short_name;
use crate::model::time::approximate;
use crate::report::chart::palette::{EDGE, INK, colour_of};
use crate::report::chart::{Axis, Chart, Colour, Swatch, Unit};
use crate::run::{MostThrottled, Series};

/// The percentage of requests that Cloudflare reported in 2017 as wrongly decided by its sliding
/// counter.
const CLOUDFLARE_WRONG: f64 = 0.003;

impl Comparison<'_> {
    pub fn rows(&self) -> Vec<(String, Colour)> {
        self.all
            .iter()
            .map(|series| (self.series(series), colour_of(series.algorithm)))
            .collect()
    }

    pub fn bars(&self, title: &str, unit: Unit, label: &str, figure: Figure) -> Bars {
        let values = self.all.iter().map(|series| series.figure(figure));
        Bars::of_counts(title, unit, label, values)
    }

    fn requests(&self, title: &str, figure: Figure) -> Bars {
        self.bars(title, Unit::Count, "requests", figure)
    }

    /// A chart with a row of bars for each series.
    fn bar_chart(&self, name: &str, title: &str, caption: &str, figures: Vec<Bars>) -> Chart {
        bar_chart(Chart::new(name, title, caption), &self.rows(), figures)
    }

    fn ratios(
        &self,
        title: &str,
        unit: Unit,
        label: &str,
        ratio: impl Fn(&Series) -> (u64, u64),
    ) -> Bars {
        let scale = if unit == Unit::Percent { 100.0 } else { 1.0 };
        let value = |(part, whole): (u64, u64)| Some(scale * part as f64 / whole.max(1) as f64);
        Bars::new(title, unit, label, self.all.iter().map(ratio).map(value))
    }

    fn worst_windows(&self) -> Bars {
        let ratio = |series: &Series| (series.audit.worst.peak, series.quota().limit);
        self.ratios("worst window", Unit::Times, "times the limit", ratio)
            .against(1.0)
    }

    pub fn counts(&self) -> Chart {
        let caption = "Leaked requests were served, but an exact limiter behind this one would \
                       have refused them. Each panel has its own scale.";
        let figures = vec![
            self.requests("accepted", Figure::Accepted),
            self.requests("rejected", Figure::Rejected),
            self.requests("leaked", Figure::Leaked),
        ];
        self.bar_chart("counts", "Accepted, rejected and leaked", caption, figures)
    }

    pub fn memory(&self, server: Option<&str>) -> Chart {
        let store = Series::store_among(self.all).unwrap_or(STORES[0]);
        let caption = &format!(
            "State at its fullest instant. The model counts an algorithm's own bytes; {} adds key \
             names and its own overhead. Each panel has its own scale.",
            store.product
        );
        let measured = self
            .all
            .iter()
            .map(|series| Some(series.on_store.as_ref()?.memory_bytes()? as f64));
        let mut figures = vec![
            self.bars(
                "modelled",
                Unit::Bytes,
                "bytes of state",
                Figure::MemoryBytes,
            ),
            Bars::new(
                &format!("measured on {}", server.unwrap_or(store.product)),
                Unit::Bytes,
                &format!("bytes, by {}", store.memory_command),
                measured,
            ),
        ];
        figures.retain(|bars| bars.values.iter().any(Option::is_some));
        self.bar_chart("memory", "Memory", caption, figures)
    }

    /// Draws a panel of curves for each variant, all on one scale.
    fn curves(
        &self,
        mut chart: Chart,
        x: impl Fn(&Series) -> Axis,
        y: (Unit, &str),
        curve: impl Fn(&Series) -> Curve,
    ) -> Chart {
        let curves: Vec<Vec<Curve>> = self
            .groups()
            .map(|group| group.iter().map(&curve).collect())
            .collect();
        let y = Axis::up_to(highest(curves.iter().flatten()), y.0, y.1);
        let panel = |(group, curves): (&[Series], &Vec<Curve>)| {
            let title = if self.has_groups() {
                self.group(&group[0].variant)
            } else {
                String::new()
            };
            curve_panel(title, x(&group[0]), y.clone(), curves)
        };
        chart.legend = legend(self.all.iter().map(|series| series.algorithm));
        let columns = if curves.len() == 4 {
            2
        } else {
            curves.len().min(3)
        };
        chart.with_panels(columns, self.groups().zip(&curves).map(panel).collect())
    }

    pub fn burst_profile(&self) -> Chart {
        let caption = "The most that one key was served in any span of each length. High on the \
                       left means that a burst gets through at once.";
        let x = |series: &Series| {
            let window = series.quota().window.as_f64();
            Axis::log(
                window / 1000.0,
                5.0 * window,
                Unit::Micros,
                "length of the span",
            )
        };
        let curve = |series: &Series| {
            let peaks = series.audit.burst_profile.iter();
            let points = peaks.map(|at| (at.span_us.as_f64(), at.peak as f64));
            Curve::new(series.algorithm, points)
        };
        let y = (Unit::Count, &*format!("most {} served", self.amount()));
        let chart = Chart::new("burst-profile", "Burst profile", caption);
        let mut chart = self.curves(chart, x, y, curve);
        for (panel, group) in chart.panels.iter_mut().zip(self.groups()) {
            let quota = group[0].quota();
            let drawn = panel.marks.len();
            if (quota.limit as f64) < panel.y.max {
                panel.level(quota.limit as f64, INK);
            }
            panel.upright(quota.window.as_f64(), EDGE);
            panel.marks.rotate_left(drawn);
        }
        chart.legend.extend([
            (Swatch::Dashes(INK), "limit".into()),
            (Swatch::Dashes(EDGE), "window".into()),
        ]);
        chart
    }

    pub fn queue_delay(&self) -> Option<Chart> {
        let longest = self
            .all
            .iter()
            .filter(|series| series.set.queues())
            .map(|series| series.audit.max_delay)
            .max()?;
        let caption = format!(
            "How long accepted requests waited before they were served, from the luckiest to the \
             unluckiest. Only the leaky bucket queues; the longest wait was {}.",
            approximate(longest)
        );
        let curve = |series: &Series| {
            let delays = series.audit.delays();
            let percentiles = (0..=50).map(|step| f64::from(step) * 2.0);
            Curve::new(
                series.algorithm,
                percentiles.map(|percent| (percent, delays.percentile(percent).as_f64())),
            )
        };
        let x = |_: &Series| Axis {
            max: 100.0,
            ..Axis::up_to(100.0, Unit::Percent, "share of accepted requests")
        };
        let chart = Chart::new("queue-delay", "Queue delay", caption);
        Some(self.curves(chart, x, (Unit::Micros, "waited at most"), curve))
    }

    pub fn fleet(&self) -> Option<Chart> {
        self.all.iter().find(|series| series.fleet.is_some())?;

        let wasted = |series: &Series| {
            series
                .figure(Figure::ReachedApplication)
                .saturating_sub(series.audit.accepted)
        };
        let mut figures = vec![
            self.bars(
                "added latency, p99",
                Unit::Micros,
                "for each attempt",
                Figure::P99Latency,
            ),
            Bars::counting(
                "refused inside the app",
                "attempts",
                self.all.iter().map(wasted),
            ),
            self.ratios("store calls", Unit::Number, "for each request", |series| {
                (series.figure(Figure::StoreCalls), series.requests)
            }),
            self.requests("wrongly rejected", Figure::WronglyRejected),
        ];
        figures.retain(|bars| !bars.is_all_zero());
        figures.truncate(2);
        figures.insert(0, self.worst_windows());
        let caption =
            "The worst window is judged on true time, against the one global limit (dashed).";
        let title = "What the fleet lets through, and at what price";
        Some(self.bar_chart("fleet", title, caption, figures))
    }

    pub fn resharding(&self) -> Option<Chart> {
        self.all.iter().find_map(Series::resharded)?;
        let figures = vec![
            self.ratios("keys moved", Unit::Percent, "of all keys", |series| {
                series
                    .resharded()
                    .map_or((0, 1), |change| (change.keys_moved, change.keys))
            }),
            self.requests("extra accepted", Figure::ExtraAccepted),
            Bars::new(
                "fullest shard",
                Unit::Times,
                "times an even share",
                self.all.iter().map(|series| {
                    series
                        .imbalance()
                        .map(|(fullest, even)| fullest as f64 / even.max(1) as f64)
                }),
            )
            .against(1.0),
        ];
        let caption = "A key that moves without its state starts afresh, and gets extra requests \
                       through. The dashed line is an even share of the keys.";
        let chart = Chart::new("resharding", "What a change of shards costs", caption);
        Some(bar_chart(chart, &self.rows(), figures))
    }

    /// Charts the load on each shard, for the first series that has several, modelled or real.
    pub fn shards(&self) -> Option<Chart> {
        let (series, shards) = self
            .all
            .iter()
            .find_map(|series| Some((series, series.shards()?)))?;
        let mut busiest: Vec<_> = (1..).zip(shards).collect();
        busiest.sort_by_key(|(_, shard)| std::cmp::Reverse(shard.calls));
        busiest.truncate(24);
        busiest.sort_by_key(|&(number, _)| number);
        let rows: Vec<_> = busiest
            .iter()
            .map(|(number, _)| (format!("shard {number}"), colour_of(series.algorithm)))
            .collect();
        let mean = shards.iter().map(|shard| shard.calls).sum::<u64>() as f64 / shards.len() as f64;
        let keys = busiest.iter().map(|(_, shard)| shard.keys);
        let calls = busiest.iter().map(|(_, shard)| shard.calls);
        let figures = vec![
            Bars::counting("keys", "keys", keys),
            Bars::counting("calls", "calls", calls).against(mean),
        ];
        let caption = format!(
            "Keys spread evenly, but all of a key's calls go to its one shard. The dashed line is \
             an even share. Under {}.",
            series.full_label()
        );
        let chart = Chart::new("shards", "The load on each shard", caption);
        Some(bar_chart(chart, &rows, figures))
    }

    pub fn clients(&self, top: &MostThrottled) -> Chart {
        let title = format!("rejected: {}", short_name(&top.key, 18));
        let both = self.all.iter().zip(&top.rejected);
        let of_others = both.map(|(series, of_top)| series.audit.rejected - of_top);
        let figures = vec![
            Bars::counting(&title, "requests", top.rejected.iter().copied()),
            Bars::counting("rejected: all others", "requests", of_others),
            self.bars("keys throttled", Unit::Count, "keys", Figure::KeysThrottled),
        ];
        let caption = "The most throttled key beside everyone else. Each panel has its own scale.";
        self.bar_chart("clients", "Who is refused", caption, figures)
    }

    pub fn costs(&self) -> Chart {
        let mean = |title, cost, requests| {
            self.ratios(title, Unit::Number, "mean cost", |series| {
                (series.figure(cost), series.figure(requests))
            })
        };
        let figures = vec![
            mean("accepted requests", Figure::AcceptedCost, Figure::Accepted),
            mean("rejected requests", Figure::RejectedCost, Figure::Rejected),
        ];
        let caption = "A small request fits where a large one does not, so near the limit the \
                       large ones are refused.";
        let title = "The size of what is accepted and rejected";
        self.bar_chart("costs", title, caption, figures)
            .on_one_scale()
    }

    pub fn accuracy(&self) -> Chart {
        let wrong = |series: &Series| {
            let audit = &series.audit;
            (audit.leaked + audit.wrongly_rejected, audit.requests())
        };
        let mut rows = self.rows();
        let mut wrong = self.ratios("", Unit::Percent, "share of all requests", wrong);
        rows.push(("Cloudflare's sliding counter, 2017".into(), EDGE));
        wrong.values.push(Some(CLOUDFLARE_WRONG));
        let caption = "Leaked plus wrongly rejected requests. Cloudflare's published figure is \
                       for its own traffic and by its own measure.";
        let title = "Decisions that differ from an exact limiter's";
        bar_chart(Chart::new("accuracy", title, caption), &rows, vec![wrong])
    }
}
