//! `ratesim sweep`.

use std::collections::BTreeMap;

use serde_json::json;

use super::results::{Object, each_rule, figures, object, throttled_sheet};
use super::{about, traffic_line};
use crate::backend::Backend;
use crate::model::Message;
use crate::model::text::{plural, printable, quoted};
use crate::report::Report;
use crate::report::chart::{Axis, Chart, Panel, Unit};
use crate::report::document::{Block, Table};
use crate::report::plots::curves::{Curve, curve_panel, highest, legend};
use crate::report::sheet::Sheet;
use crate::rules::Contender;
use crate::run::{Loaded, Series};
use crate::scenario::{LeadChart, Scenario, Setting, Variant};
use crate::study::sweep::{Point, Swept};

const MOST_ROWS: usize = 25;
const MOST_VARIANTS_DRAWN: usize = 6;

/// A figure that can be followed along a sweep.
#[derive(Clone, Copy)]
struct Measure {
    title: &'static str,
    unit: Unit,
    label: &'static str,
    of: fn(&Point) -> Option<f64>,
}

fn share_of_requests(point: &Point, amount: u64) -> Option<f64> {
    Some(100.0 * amount as f64 / point.requests as f64)
}

const REJECTED: Measure = Measure {
    title: "rejected",
    unit: Unit::Percent,
    label: "share of requests",
    of: |point| share_of_requests(point, point.series.audit.rejected),
};
const LEAKED: Measure = Measure {
    title: "leaked",
    of: |point| share_of_requests(point, point.series.audit.leaked),
    ..REJECTED
};
const THROTTLED: Measure = Measure {
    title: "keys throttled",
    unit: Unit::Count,
    label: "keys",
    of: |point| Some(point.series.audit.keys_throttled as f64),
};
const WORST_WINDOW: Measure = Measure {
    title: "worst window",
    unit: Unit::Times,
    label: "times the limit",
    of: |point| Some(point.series.audit.worst.peak as f64 / point.series.policy().limit as f64),
};
const COMPLETED: Measure = Measure {
    title: "completed upstream",
    of: |point| share_of_requests(point, point.series.upstream.as_ref()?.completed),
    ..REJECTED
};
const LATENCY: Measure = Measure {
    title: "upstream latency",
    unit: Unit::Micros,
    label: "p99",
    of: |point| Some(point.series.upstream.as_ref()?.p99_latency.as_f64()),
};
const MODELLED: Measure = Measure {
    title: "modelled memory",
    unit: Unit::Bytes,
    label: "bytes",
    of: |point| Some(point.series.memory?.bytes as f64),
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
        .and_then(|name| variant.book.position(name).ok());
    variant.book.rules()[named.unwrap_or(0)].is_concurrent()
}

fn slices<'a>(scenario: &'a Scenario, swept: &'a Swept) -> Vec<Slice<'a>> {
    let mut settings: Vec<Setting> = Vec::new();
    swept.points.iter().for_each(|point| {
        settings.extend((!settings.contains(&point.setting)).then_some(point.setting))
    });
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
            measures: match (variant.book.rules(), &swept.rule) {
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
                let ends = found.iter().fold((f64::MAX, 0.0f64), |(low, high), &one| {
                    (low.min(one), high.max(one))
                });
                curve.spread.extend((found.len() > 1).then_some(ends));
            }
            Some(curve)
        };
        self.points.iter().map(curve).collect()
    }

    fn panel(&self, measure: Measure) -> Option<Panel> {
        let curves = self.curves(measure)?;
        let lead = self.points[0].1.values().next()?[0].series.set.book.lead();
        let policy = lead.policy;
        let (unit, label) = match self.setting {
            Setting::Limit if lead.is_concurrent() => (Unit::Count, "requests in flight".into()),
            Setting::Limit => (
                Unit::Count,
                format!(
                    "limit per {}",
                    crate::model::time::approximate(policy.window)
                ),
            ),
            Setting::Load => (Unit::Times, "offered load".into()),
            other => (
                if other.is_duration() {
                    Unit::Micros
                } else {
                    Unit::Count
                },
                other.to_string().replace('_', " "),
            ),
        };
        let x = Axis::fitting(self.values().map(|value| self.x(value)), unit, label);
        // A log takes a hundred times what a counter does, which would press the counters flat.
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
                .map(|curve| measure.unit.show(curve.points[index].1));
            table.push([self.setting.show(value)].into_iter().chain(cells));
        }
        let thinned = if stride > 1 {
            format!("; one value in {stride} is shown")
        } else {
            String::new()
        };
        let heading = format!("{} ({}{thinned})", self.named(measure.title), measure.label);
        let mut blocks = vec![Block::Heading(heading), Block::Table(table)];
        blocks
            .extend((stride > 1).then(|| Block::AboutFile("Every value is in sweep.csv.".into())));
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
            "{} {} goes from {} to {}, the share rejected goes {}, and the {} {}{}.",
            self.variant
                .map_or("As".into(), |variant| format!("{}: as", printable(variant))),
            self.setting,
            self.setting.show(first),
            self.setting.show(last),
            ends(REJECTED)?,
            second.title,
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
    let rule = swept
        .rule
        .as_ref()
        .map(|rule| {
            format!(
                " The rule {} is followed, and the others stay as they are.",
                quoted(rule)
            )
        })
        .unwrap_or_default();
    let seeds = if swept.seeds > 1 {
        format!(" Figures are means over {}.", plural(swept.seeds, "seed"))
    } else {
        String::new()
    };
    report.intro.push(Block::Paragraph(format!(
        "{}{rule}{seeds}",
        traffic_line(loaded)
    )));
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
            crate::model::text::shortened(&values.join(", "), 200),
        ));
    }
    let clock = loaded.workload.facts.clock();
    report
        .sheets
        .push(throttled_sheet(start.iter().collect(), clock));
    report.set("server", &swept.server);
    add_sweep(&mut report, scenario, swept, "results");
    report
}

/// Adds the sweep's memory tables, its charts and its rows, which go under `field` in the JSON.
pub fn add_sweep(report: &mut Report, scenario: &Scenario, swept: &Swept, field: &str) {
    let slices = slices(scenario, swept);
    let algorithms = || legend(swept.points.iter().map(|point| point.series.algorithm));
    let of_rule = swept
        .rule
        .as_ref()
        .map(|rule| format!(", following the rule {}", printable(rule)))
        .unwrap_or_default();
    let caption = match swept.seeds {
        1 => "The other settings stay as they are.".into(),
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
        report.charts.push(
            Chart {
                legend: algorithms(),
                ..chart
            }
            .with_panels(columns, panels.collect()),
        );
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
        let chart = Chart {
            legend: algorithms(),
            ..Chart::new("sweep-memory", "Memory as the settings grow", caption)
        };
        report
            .charts
            .push(chart.with_panels(kinds.len(), panels.collect()));
    }
    let rows: Vec<Object> = swept
        .points
        .iter()
        .flat_map(|point| point.series.backends().map(|backend| row(point, backend)))
        .collect();
    report.set(field, &rows);
    report.sheets.push(Sheet::of_objects("sweep.csv", rows));
    let unsaid: Vec<Message> = swept
        .warnings
        .iter()
        .filter(|warning| !report.warnings.contains(warning))
        .cloned()
        .collect();
    report.warnings.extend(unsaid);
}

fn row(
    Point {
        setting,
        value,
        seed,
        requests,
        series,
        ..
    }: &Point,
    backend: Backend,
) -> Object {
    let number = setting.number(*value);
    let value = if number.fract() == 0.0 {
        json!(number as u64)
    } else {
        json!(number)
    };
    let mut row =
        object(json!({ "setting": setting, "value": value, "seed": seed, "requests": requests }));
    row.extend(figures(series, backend));
    if !series.set.book.is_unnamed() {
        row.insert("rules".into(), json!(each_rule(series, backend)));
    }
    row
}
