//! The charts of `tune`.

use crate::model::time::approximate;
use crate::policy::Rule;
use crate::report::chart::palette::{INK, colour_of};
use crate::report::chart::{Axis, Chart, Swatch, Unit};
use crate::report::plots::bars::{Bars, bar_chart};
use crate::report::plots::curves::{Curve, curve_panel, highest, legend};
use crate::study::Harm;
use crate::study::tune::{Edge, Question, Tuning};

fn sought_label(question: &Question) -> String {
    if question.given.seeks_burst() {
        "burst".into()
    } else {
        format!("limit per {}", approximate(question.window()))
    }
}

pub fn limits_chart(question: &Question, tuning: &Tuning) -> Option<Chart> {
    let all = || tuning.answers.iter().map(|answer| &answer.series);
    let per_window = format!("per {}", approximate(all().next()?.quota().window));
    let name = question.given.sought_name();
    let algorithms = all().map(|series| series.rule().algorithm);
    let rows: Vec<_> = algorithms
        .map(|algorithm| (algorithm.to_string(), colour_of(algorithm)))
        .collect();
    let sought = all().map(|series| question.given.sought_in(&series.quota()));
    let peaks = all().map(|series| series.audit.worst.peak);
    let bounds = all().map(|series| series.bound().unwrap_or(0));
    let unit = if question.given.seeks_burst() {
        "at once"
    } else {
        &per_window
    };
    let figures = vec![
        Bars::counting(name, unit, sought),
        Bars::counting("worst window", &per_window, peaks),
        Bars::counting("proven worst case", &per_window, bounds),
    ];
    let caption = format!(
        "The {name} that just meets the target, the most that one key was served under it, \
         and the most that an attacker could be. A lower {name} is not always the tighter one."
    );
    let title = format!("The {name} that each algorithm needs");
    Some(bar_chart(Chart::new("limits", title, caption), &rows, figures).on_one_scale())
}

pub fn curves_chart(question: &Question, tuning: &Tuning) -> Option<Chart> {
    let most = tuning
        .curves
        .iter()
        .map(|(rule, _)| question.given.sought_in(&rule.quota))
        .max()?;
    let panel = |title: &str, is_keys: bool, target: Option<f64>| {
        let (whole, noun) = if is_keys {
            (tuning.keys, "keys")
        } else {
            (tuning.requests, "requests")
        };
        let curve = |tried: &[(Rule, Harm)]| {
            let share = |harm: Harm| {
                100.0 * if is_keys { harm.keys } else { harm.rejected } as f64 / whole as f64
            };
            Curve::new(
                tried[0].0.algorithm,
                tried.iter().map(|&(rule, harm)| {
                    (question.given.sought_in(&rule.quota) as f64, share(harm))
                }),
            )
        };
        let curves: Vec<Curve> = tuning
            .curves
            .chunk_by(|one, other| one.0.algorithm == other.0.algorithm)
            .map(curve)
            .collect();
        let y = Axis::up_to(
            highest(&curves).max(target.unwrap_or(0.0)),
            Unit::Percent,
            format!("share of {noun}"),
        );
        let mut panel = curve_panel(
            title,
            Axis::up_to(most as f64, Unit::Count, sought_label(question)),
            y,
            &curves,
        );
        if let Some(share) = target {
            panel.level(share, INK);
        }
        panel
    };
    let [rejected, keys] = [question.target.rejected, question.target.throttled_keys]
        .map(|share| Some(100.0 * share?.fraction()));
    let mut chart = Chart::new(
        "harm",
        format!("What each {} would cost", question.given.sought_name()),
        "Each answer is where its curve comes down to the target.",
    );
    chart.legend = legend(question.algorithms.iter().copied());
    chart.legend.push((Swatch::Dashes(INK), "target".into()));
    Some(chart.with_panels(
        2,
        vec![
            panel("requests rejected", false, rejected),
            panel("keys throttled", true, keys),
        ],
    ))
}

pub fn frontier_chart(question: &Question, tuning: &Tuning) -> Option<Chart> {
    let point = |edge: &Edge| {
        edge.found
            .map(|(quota, _)| (quota.burst as f64, quota.limit as f64))
    };
    let curve =
        |edges: &[Edge]| Curve::new(edges[0].shape.algorithm, edges.iter().filter_map(point));
    let curves: Vec<Curve> = tuning
        .frontier
        .chunk_by(|one, other| one.shape.algorithm == other.shape.algorithm)
        .map(curve)
        .collect();
    let points = || curves.iter().flat_map(|curve| &curve.points);
    let x = Axis::log(
        points().map(|point| point.0).reduce(f64::min)?,
        points().map(|point| point.0).reduce(f64::max)?,
        Unit::Count,
        "burst",
    );
    let y = Axis::fitting(
        points().map(|point| point.1),
        Unit::Count,
        sought_label(question),
    );
    let caption = "Every point just meets the target. A larger burst absorbs the peaks, so a lower rate \
         will do.";
    let chart = Chart {
        legend: legend(curves.iter().map(|curve| curve.algorithm)),
        ..Chart::new("frontier", "Rate against burst", caption)
    };
    Some(chart.with_panels(1, vec![curve_panel("", x, y, &curves)]))
}
