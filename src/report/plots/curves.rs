//! A curve for each algorithm in one panel.

use crate::algorithm::Algorithm;
use crate::policy::Contender;
use crate::report::chart::palette::{colour_of, pale, shape_of};
use crate::report::chart::{Axis, Mark, Panel, Point, Swatch};

const MOST_DOTS: usize = 30;

pub struct Curve {
    pub algorithm: Contender,
    pub points: Vec<Point>,
    /// The lowest and highest value at each point, where there were several.
    pub spread: Vec<(f64, f64)>,
}

impl Curve {
    pub fn new(algorithm: impl Into<Contender>, points: impl IntoIterator<Item = Point>) -> Self {
        Self {
            algorithm: algorithm.into(),
            points: points.into_iter().collect(),
            spread: Vec::new(),
        }
    }
}

pub fn highest<'a>(curves: impl IntoIterator<Item = &'a Curve>) -> f64 {
    let heights = |curve: &'a Curve| {
        curve
            .points
            .iter()
            .chain(&curve.spread)
            .map(|point| point.1)
    };
    curves.into_iter().flat_map(heights).fold(0.0, f64::max)
}

pub fn legend<C: Into<Contender>>(
    contenders: impl IntoIterator<Item = C>,
) -> Vec<(Swatch, String)> {
    let used: Vec<Contender> = contenders.into_iter().map(C::into).collect();
    let entry = |contender: Contender| {
        (
            Swatch::Dot(colour_of(contender), shape_of(contender)),
            contender.to_string(),
        )
    };
    let all = Algorithm::ALL
        .iter()
        .copied()
        .map(Contender::from)
        .chain([Contender::AsWritten]);
    all.filter(|contender| used.contains(contender))
        .map(entry)
        .collect()
}

/// Where curves coincide the earlier curve is drawn wider, so that it shows on both sides of the
/// later curve.
pub fn curve_panel(title: impl Into<String>, x: Axis, y: Axis, curves: &[Curve]) -> Panel {
    let mut panel = Panel::new(title, x, y);
    for curve in curves.iter().filter(|curve| !curve.spread.is_empty()) {
        let ends = || curve.points.iter().zip(&curve.spread);
        let outline = ends()
            .map(|(at, ends)| (at.0, ends.0))
            .chain(ends().rev().map(|(at, ends)| (at.0, ends.1)));
        panel.marks.push(Mark::Area {
            outline: outline.collect(),
            colour: pale(colour_of(curve.algorithm)),
        });
    }
    let mut dots = Vec::new();
    for (index, curve) in curves.iter().enumerate() {
        let is_near = |one: &Point, other: &Point| {
            one.0 == other.0 && (panel.y.share(one.1) - panel.y.share(other.1)).abs() < 0.008
        };
        let covering = |points: &[Point]| {
            let covers = |later: &&Curve| {
                points
                    .iter()
                    .all(|point| later.points.iter().any(|other| is_near(point, other)))
            };
            curves[index + 1..].iter().filter(covers).count() as f64
        };
        let colour = colour_of(curve.algorithm);
        let shape = shape_of(curve.algorithm);
        let segment = |ends: &[Point]| Mark::Line {
            points: ends.into(),
            colour,
            width: 2.5 + 2.5 * covering(ends),
        };
        let segments: Vec<Mark> = curve.points.windows(2).map(segment).collect();
        let dot = |&point: &Point| Mark::Dots {
            points: vec![point],
            colour,
            shape,
            radius: 4.5 + 1.6 * covering(&[point]),
        };
        dots.extend(
            curve
                .points
                .iter()
                .filter(|_| curve.points.len() <= MOST_DOTS)
                .map(dot),
        );
        panel.marks.extend(segments);
    }
    panel.marks.extend(dots);
    panel
}
