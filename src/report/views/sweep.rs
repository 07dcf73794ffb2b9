//! `ratesim sweep`.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Number;

use super::classes::{ClassResults, add_classes_along};
use super::doubts::add_doubts;
use super::results::{RuleResult, SeriesResult, throttled_sheet};
use super::{about, traffic_line};
use crate::backend::Backend;
use crate::model::text::{plural, printable, quoted, shortened};
use crate::model::time::approximate;
use crate::policy::{Classes, Contender};
use crate::report::Report;
use crate::report::chart::{Axis, Chart, Panel, Unit};
use crate::report::document::{Block, Table};
use crate::report::plots::curves::{Curve, curve_panel, highest, legend};
use crate::report::sheet::Sheet;
use crate::run::{Estimate, Loaded, Series};
use crate::scenario::{LeadChart, Scenario, Setting, Variant};
use crate::study::sweep::{Point, Swept};

const MOST_ROWS: usize = 25;
const MOST_VARIANTS_DRAWN: usize = 6;

#[derive(Serialize)]
struct SweepResult<'a> {
    server: Option<&'a str>,
    results: Vec<PointResult<'a>>,
}

/// What a scenario's sweep adds to the result of `run`.
#[derive(Serialize)]
struct SweepInARun<'a> {
    sweep: Vec<PointResult<'a>>,
}

#[derive(Serialize)]
struct PointResult<'a> {
    setting: Setting,
    value: Option<Number>,
    seed: u64,
    requests: u64,
    #[serde(flatten)]
    figures: SeriesResult<'a>,
    rules: Vec<RuleResult<'a>>,
    #[serde(flatten)]
    classes: ClassResults,
}

impl<'a> PointResult<'a> {
    fn of(point: &'a Point, classes: &Classes, backend: Backend) -> Self {
        let number = point.setting.number(point.value);
        Self {
            setting: point.setting,
            // A whole value is written without a decimal point.
            value: if number.fract() == 0.0 {
                Some((number as u64).into())
            } else {
                Number::from_f64(number)
            },
            seed: point.seed,
            requests: point.requests,
            figures: SeriesResult::of(&point.series, backend),
            rules: RuleResult::all(&point.series, backend),
            classes: ClassResults::of(&point.series, classes),
        }
    }
}

/// A figure that can be followed along a sweep.
#[derive(Clone, Copy)]
struct Measure {
    title: &'static str,
    unit: Unit,
    label: &'static str,
    of: fn(&Point) -> Option<f64>,
    /// The least and the most under any reading of the inputs, if they differ.
    range: fn(&Point) -> Option<[f64; 2]>,
}

fn share_of_requests(point: &Point, amount: u64) -> Option<f64> {
    Some(share(amount, point.requests))
}

fn share(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}

fn shares(parts: Estimate, whole: u64) -> Option<[f64; 2]> {
    Some(parts.range()?.map(|part| share(part, whole)))
}

const REJECTED: Measure = Measure {
    title: "rejected",
    unit: Unit::Percent,
    label: "share of requests",
    of: |point| share_of_requests(point, point.series.audit.rejected),
    range: |point| shares(point.series.rejected(), point.requests),
};
const SPARED: Measure = Measure {
    title: "rejected of the traffic to spare",
    of: |point| {
        let spared = point.series.tolls.first()?.spared;
        Some(share(spared.rejected, spared.requests))
    },
    range: |point| {
        let rejected = point.series.estimate(|toll| toll.spared.rejected);
        shares(rejected, point.series.tolls.first()?.spared.requests)
    },
    ..REJECTED
};
const STOPPED: Measure = Measure {
    title: "rejected of the traffic to stop",
    of: |point| {
        let stopped = point.series.tolls.first()?.stopped;
        Some(share(stopped.rejected, stopped.requests))
    },
    range: |point| {
        let rejected = point.series.estimate(|toll| toll.stopped.rejected);
        shares(rejected, point.series.tolls.first()?.stopped.requests)
    },
    ..REJECTED
};
const LEAKED: Measure = Measure {
    title: "leaked",
    of: |point| share_of_requests(point, point.series.audit.leaked),
    range: |_| None,
    ..REJECTED
};
const THROTTLED: Measure = Measure {
    title: "keys throttled",
    unit: Unit::Count,
    label: "keys",
    of: |point| Some(point.series.audit.keys_throttled as f64),
    range: |point| {
        Some(
            point
                .series
                .keys_throttled()
                .range()?
                .map(|keys| keys as f64),
        )
    },
};
const WORST_WINDOW: Measure = Measure {
    title: "worst window",
    unit: Unit::Times,
    label: "times the limit",
    of: |point| Some(point.series.audit.worst.peak as f64 / point.series.quota().limit as f64),
    range: |_| None,
};
const COMPLETED: Measure = Measure {
    title: "completed upstream",
    of: |point| share_of_requests(point, point.series.upstream.as_ref()?.completed),
    range: |_| None,
    ..REJECTED
};
const LATENCY: Measure = Measure {
    title: "upstream latency",
    unit: Unit::Micros,
    label: "p99",
    of: |point| Some(point.series.upstream.as_ref()?.p99_latency.as_f64()),
    range: |_| None,
};
const MODELLED: Measure = Measure {
    title: "modelled memory",
    unit: Unit::Bytes,
    label: "bytes",
    of: |point| Some(point.series.memory?.bytes as f64),
    range: |_| None,
};
const MEASURED: Measure = Measure {
    title: "memory on the store",
    of: |point| Some(point.series.on_store.as_ref()?.memory_bytes()? as f64),
    ..MODELLED
};

/// The results of sweeping one setting under one variant.
struct Slice<'a> {
    setting: Setting,
    variant: Option<&'a str>,
    /// The figures to follow. With several rules, the worst window is that of the one that was
    /// named.
    measures: Vec<Measure>,
    /// For each algorithm and value, a point for each seed.
    points: Vec<(Contender, BTreeMap<u64, Vec<&'a Point>>)>,
}

/// Whether the rule that the sweep follows limits the requests in flight, and so has no window.
fn is_of_places(variant: &Variant, swept: &Swept) -> bool {
    let named = swept
        .rule
        .as_ref()
        .and_then(|name| variant.policy.position(name).ok());
    variant.policy.rules()[named.unwrap_or(0)].is_concurrent()
}

fn slices<'a>(scenario: &'a Scenario, swept: &'a Swept) -> Vec<Slice<'a>> {
    let mut settings: Vec<Setting> = Vec::new();
    for point in &swept.points {
        if !settings.contains(&point.setting) {
            settings.push(point.setting);
        }
    }
    let slice = |setting: Setting, index: usize| {
        let variant = &scenario.variants[index];
        let of = |&algorithm: &Contender| {
            let mut by_value = BTreeMap::<u64, Vec<&Point>>::new();
            let own = swept.points.iter().filter(|point| {
                (point.setting, point.variant, point.series.algorithm)
                    == (setting, index, algorithm)
            });
            own.for_each(|point| by_value.entry(point.value).or_default().push(point));
            (algorithm, by_value)
        };
        Slice {
            setting,
            variant: variant.name.as_deref(),
            measures: match (variant.policy.rules(), &swept.rule) {
                _ if !scenario.classes.stop.is_empty() => vec![SPARED, STOPPED, REJECTED],
                _ if scenario.classes.has_conditions() => vec![SPARED, REJECTED],
                _ if variant.upstream.is_some() => vec![REJECTED, LATENCY, COMPLETED],
                _ if is_of_places(variant, swept) => vec![REJECTED, THROTTLED],
                ([_], _) => vec![REJECTED, WORST_WINDOW, LEAKED],
                (_, Some(_)) => vec![
                    REJECTED,
                    THROTTLED,
                    Measure {
                        title: "the rule's worst window",
                        ..WORST_WINDOW
                    },
                ],
                (_, None) => vec![REJECTED, THROTTLED],
            },
            points: variant.contenders().iter().map(of).collect(),
        }
    };
    settings
        .into_iter()
        .flat_map(|setting| (0..scenario.variants.len()).map(move |index| slice(setting, index)))
        .collect()
}

impl Slice<'_> {
    fn values(&self) -> impl ExactSizeIterator<Item = u64> + Clone {
        self.points[0].1.keys().copied()
    }

    fn named(&self, title: &str) -> String {
        self.variant.map_or(title.into(), |variant| {
            format!("{title}, {}", printable(variant))
        })
    }

    fn x(&self, value: u64) -> f64 {
        if self.setting.is_duration() {
            value as f64
        } else {
            self.setting.number(value)
        }
    }

    /// Builds each algorithm's curve of the mean over seeds, with the lowest and highest values.
    /// Returns `None` if the figure was not measured.
    fn curves(&self, measure: Measure) -> Option<Vec<Curve>> {
        let curve = |(algorithm, by_value): &(Contender, BTreeMap<u64, Vec<&Point>>)| {
            let mut curve = Curve::new(*algorithm, []);
            for (&value, seeds) in by_value {
                let found: Vec<f64> = seeds
                    .iter()
                    .map(|point| (measure.of)(point))
                    .collect::<Option<_>>()?;
                curve.points.push((
                    self.x(value),
                    found.iter().sum::<f64>() / found.len() as f64,
                ));
                let ranges = seeds
                    .iter()
                    .filter_map(|point| (measure.range)(point))
                    .flatten();
                let all = found.iter().copied().chain(ranges);
                curve
                    .spread
                    .push(all.fold((f64::MAX, 0.0f64), |(low, high), one| {
                        (low.min(one), high.max(one))
                    }));
            }
            if curve.spread.iter().all(|(low, high)| low == high) {
                curve.spread.clear();
            }
            Some(curve)
        };
        self.points.iter().map(curve).collect()
    }

    fn panel(&self, measure: Measure) -> Option<Panel> {
        let curves = self.curves(measure)?;
        let lead = self.points[0].1.values().next()?[0]
            .series
            .set
            .policy
            .lead();
        let window = approximate(lead.quota.window);
        let name = self.setting.to_string().replace('_', " ");
        let (unit, label) = match self.setting {
            Setting::Limit if lead.is_concurrent() => (Unit::Count, "requests in flight".into()),
            Setting::Limit => (Unit::Count, format!("limit per {window}")),
            Setting::Load => (Unit::Times, "offered load".into()),
            other if other.is_duration() => (Unit::Micros, name),
            _ => (Unit::Count, name),
        };
        let x = Axis::fitting(self.values().map(|value| self.x(value)), unit, label);
        // A sliding log takes a hundred times a counter's memory, so a linear axis would flatten
        // the counters' curves.
        let heights = curves
            .iter()
            .flat_map(|curve| &curve.points)
            .map(|point| point.1);
        let (lowest, highest) = (heights.fold(f64::MAX, f64::min), highest(&curves));
        let y = match measure.unit {
            Unit::Bytes if lowest > 0.0 && highest > 10.0 * lowest => {
                Axis::log(lowest, highest, measure.unit, "bytes, on a log scale")
            }
            _ => Axis::up_to(highest, measure.unit, measure.label),
        };
        Some(curve_panel(self.named(measure.title), x, y, &curves))
    }

    fn table(&self, measure: Measure) -> Option<Vec<Block>> {
        let curves = self.curves(measure)?;
        let values = self.values();
        let headers = curves.iter().map(|curve| curve.algorithm.to_string());
        let mut table = Table::new(1, [self.setting.to_string()].into_iter().chain(headers));
        let total = values.len();
        let stride = total.div_ceil(MOST_ROWS);
        for (index, value) in values
            .enumerate()
            .filter(|(index, _)| index % stride == 0 || index + 1 == total)
        {
            let cells = curves
                .iter()
                .zip(&self.points)
                .map(|(curve, (_, by_value))| {
                    let figure = measure.unit.show(curve.points[index].1);
                    match (measure.range)(by_value[&value][0])
                        .map(|ends| ends.map(|end| measure.unit.show(end)))
                    {
                        Some([least, most]) if least != most => {
                            format!("{figure} ({least} to {most})")
                        }
                        _ => figure,
                    }
                });
            table.push([self.setting.show(value)].into_iter().chain(cells));
        }
        let thinned = if stride > 1 {
            format!("; one value in {stride} is shown")
        } else {
            String::new()
        };
        let heading = format!("{} ({}{thinned})", self.named(measure.title), measure.label);
        let mut blocks = vec![Block::Heading(heading), Block::Table(table)];
        if stride > 1 {
            blocks.push(Block::AboutFile("Every value is in sweep.csv.".into()));
        }
        Some(blocks)
    }

    fn finding(&self) -> Option<String> {
        let first = self.values().next()?;
        let last = self.values().last()?;
        let second = self.measures[1];
        let ends = |measure: Measure| {
            let curves = self.curves(measure)?;
            let at = |index: usize| {
                let all = || curves.iter().map(|curve| curve.points[index].1);
                let [low, high] = [all().fold(f64::MAX, f64::min), all().fold(0.0, f64::max)]
                    .map(|end| measure.unit.show(end));
                if low == high {
                    low
                } else {
                    format!("{low}–{high}")
                }
            };
            Some(format!("from {} to {}", at(0), at(self.values().len() - 1)))
        };
        Some(format!(
            "{} {} goes from {} to {}, the share {} goes {}, and the {} {}{}.",
            self.variant
                .map_or("As".into(), |variant| format!("{}: as", printable(variant))),
            self.setting,
            self.setting.show(first),
            self.setting.show(last),
            self.measures[0].title,
            ends(self.measures[0])?,
            if second.unit == Unit::Percent {
                format!("share {}", second.title)
            } else {
                second.title.into()
            },
            ends(second)?,
            if second.unit == Unit::Times {
                " the limit"
            } else {
                ""
            }
        ))
    }
}

/// Builds the report. `start` holds the first variant's results with no setting varied, and is
/// empty if no files are written.
pub fn sweep<'a>(
    scenario: &Scenario,
    loaded: &Loaded,
    swept: &Swept,
    start: &'a [Series],
) -> Report<'a> {
    let mut report = about(scenario, loaded);
    report.title = format!("Sweep of {}", scenario.title);
    let mut intro = traffic_line(loaded);
    if let Some(rule) = &swept.rule {
        let rule = quoted(rule);
        intro += &format!(" The rule {rule} is followed, and the others stay as they are.");
    }
    if swept.seeds > 1 {
        intro += &format!(" Figures are means over {}.", plural(swept.seeds, "seed"));
    }
    report.intro.push(Block::Paragraph(intro));
    for slice in slices(scenario, swept) {
        report.tables.extend(
            slice.measures[..2]
                .iter()
                .filter_map(|&measure| slice.table(measure))
                .flatten(),
        );
        report.findings.extend(slice.finding());
        let values: Vec<String> = slice
            .values()
            .map(|value| slice.setting.show(value))
            .collect();
        report.settings.push((
            slice.named(&slice.setting.to_string()),
            shortened(&values.join(", "), 200),
        ));
    }
    let clock = loaded.workload.facts.clock();
    report
        .sheets
        .push(throttled_sheet(start.iter().collect(), clock));
    add_doubts(&mut report, &swept.doubts);
    let of_the_first_seed = swept
        .points
        .iter()
        .filter(|point| point.seed == scenario.seed);
    let label = |point: &Point| format!("{} {}", point.setting, point.setting.show(point.value));
    let along = Vec::from_iter(of_the_first_seed.map(|point| (label(point), &point.series)));
    add_classes_along(&mut report, &along, &scenario.classes);
    let results = add_points(&mut report, scenario, swept);
    let server = swept.server.as_deref();
    report.set_result(&SweepResult { server, results });
    report
}

/// Adds a scenario's sweep to the report of its run.
pub fn add_sweep(report: &mut Report, scenario: &Scenario, swept: &Swept) {
    let sweep = add_points(report, scenario, swept);
    report.set_result(&SweepInARun { sweep });
}

/// Adds the sweep's memory tables, its charts and `sweep.csv`. Returns the rows of that file.
fn add_points<'a>(
    report: &mut Report,
    scenario: &Scenario,
    swept: &'a Swept,
) -> Vec<PointResult<'a>> {
    let slices = slices(scenario, swept);
    let algorithms = || legend(swept.points.iter().map(|point| point.series.algorithm));
    let of_rule = swept
        .rule
        .as_ref()
        .map(|rule| format!(", following the rule {}", printable(rule)))
        .unwrap_or_default();
    let caption = match swept.seeds {
        1 if swept.doubts.is_empty() => "The other settings stay as they are.".into(),
        1 => {
            "The line is the likeliest reading of the inputs, and the band holds the others.".into()
        }
        seeds => format!(
            "The line is the mean over {seeds} seeds, and the band goes from the lowest to \
             the highest."
        ),
    };
    for same in slices.chunk_by(|one, other| one.setting == other.setting) {
        let setting = same[0].setting.to_string();
        let columns = same
            .iter()
            .map(|slice| slice.measures.len())
            .min()
            .unwrap_or(1);
        let drawn = same.iter().take(MOST_VARIANTS_DRAWN);
        let panels = drawn
            .flat_map(|slice| {
                slice.measures[..columns]
                    .iter()
                    .map(|&measure| slice.panel(measure))
            })
            .flatten();
        let chart = Chart::new(
            &LeadChart::OfSweep(setting.replace('_', "-")).name(),
            format!("Sweep: {}{of_rule}", setting.replace('_', " ")),
            &caption,
        );
        let chart = chart
            .with_legend(algorithms())
            .with_panels(columns, panels.collect());
        report.charts.push(chart);
    }
    let kinds: Vec<Measure> = [MODELLED, MEASURED]
        .into_iter()
        .filter(|&kind| slices.iter().all(|slice| slice.curves(kind).is_some()))
        .collect();
    if let Some(&best) = kinds.last() {
        report.tables.extend(
            slices
                .iter()
                .filter_map(|slice| slice.table(best))
                .flatten(),
        );
        let panels = slices
            .iter()
            .take(MOST_VARIANTS_DRAWN)
            .flat_map(|slice| kinds.iter().filter_map(|&kind| slice.panel(kind)));
        let caption = match &swept.server {
            Some(server) => {
                format!("State at its fullest instant: by the model, and as {server} reports it.")
            }
            None => "State at its fullest instant, by the model. With Redis installed, it is \
                 measured too."
                .into(),
        };
        let chart = Chart::new("sweep-memory", "Memory as the settings grow", caption)
            .with_legend(algorithms())
            .with_panels(kinds.len(), panels.collect());
        report.charts.push(chart);
    }
    for warning in &swept.warnings {
        if !report.warnings.contains(warning) {
            report.warnings.push(warning.clone());
        }
    }
    let mut rows = Vec::new();
    for point in &swept.points {
        let backends = point.series.backends();
        rows.extend(backends.map(|backend| PointResult::of(point, &scenario.classes, backend)));
    }
    report.sheets.push(Sheet::of_objects("sweep.csv", &rows));
    rows
}
