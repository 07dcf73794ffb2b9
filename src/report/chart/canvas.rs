//! Draws shapes and text, in the chart's own pixels, on plotters' SVG or bitmap backend.

use std::io;
use std::sync::Once;

use plotters::prelude::{DrawingBackend, FontDesc, FontFamily, FontStyle, FontTransform};
use plotters::style::text_anchor::{HPos, Pos, VPos};
use plotters::style::{Color, TextStyle, register_font};

use super::{Colour, Point, Shape};
use crate::model::text::printable;

/// How many device pixels make one chart pixel. plotters takes only whole coordinates and does not
/// smooth edges, so charts are drawn larger to look sharp.
pub const SCALE: f64 = 2.0;

#[derive(Clone, Copy)]
pub struct Font {
    pub size: f64,
    pub bold: bool,
    pub colour: Colour,
}

impl Font {
    pub const fn regular(size: f64, colour: Colour) -> Self {
        Self {
            size,
            bold: false,
            colour,
        }
    }

    pub const fn bold(size: f64, colour: Colour) -> Self {
        Self {
            size,
            bold: true,
            colour,
        }
    }

    fn style(self) -> TextStyle<'static> {
        static REGISTERED: Once = Once::new();
        REGISTERED.call_once(|| {
            for (style, bytes) in [
                (FontStyle::Normal, dejavu::sans::regular()),
                (FontStyle::Bold, dejavu::sans::bold()),
            ] {
                assert!(
                    register_font("sans-serif", style, bytes).is_ok(),
                    "the embedded font is valid"
                );
            }
        });
        let style = if self.bold {
            FontStyle::Bold
        } else {
            FontStyle::Normal
        };
        FontDesc::new(FontFamily::SansSerif, self.size * SCALE, style).color(&self.colour)
    }

    pub fn width(self, text: &str) -> f64 {
        self.style()
            .font
            .box_size(&printable(text))
            .map_or(0.0, |(width, _)| f64::from(width) / SCALE)
    }

    /// Returns `text`, shortened if it is wider than `room`.
    pub fn fit(self, text: &str, room: f64) -> String {
        let text = printable(text);
        let candidates = (4..=text.chars().count().clamp(4, 200)).rev();
        let mut shorter = candidates.map(|length| crate::model::text::shortened(&text, length));
        shorter
            .find(|text| self.width(text) <= room)
            .unwrap_or_default()
    }

    /// Breaks `text` into lines that fit `room`. The last line is shortened if they run out.
    pub fn wrap(self, text: &str, room: f64, most_lines: usize) -> Vec<String> {
        let mut lines: Vec<String> = Vec::new();
        for word in text.split_whitespace() {
            let is_the_last = lines.len() == most_lines;
            match lines.last_mut() {
                Some(line) if is_the_last || self.width(&format!("{line} {word}")) <= room => {
                    *line += &format!(" {word}")
                }
                _ => lines.push(word.into()),
            }
        }
        lines.iter().map(|line| self.fit(line, room)).collect()
    }
}

#[derive(Clone, Copy)]
pub enum Align {
    Left,
    Centre,
    Right,
    /// The text is centred, and turned to read upwards.
    Turned,
}

pub struct Canvas<B>(pub B);

fn device((x, y): Point) -> (i32, i32) {
    ((x * SCALE).round() as i32, (y * SCALE).round() as i32)
}

fn drawn<E: std::fmt::Display>(result: Result<(), E>) -> io::Result<()> {
    result.map_err(|cause| io::Error::other(format!("a chart could not be drawn: {cause}")))
}

fn path(points: impl Iterator<Item = Point>) -> Vec<(i32, i32)> {
    let mut path: Vec<_> = points.map(device).collect();
    path.dedup();
    path
}

impl<B: DrawingBackend> Canvas<B> {
    /// Draws text, centred vertically on `at`.
    pub fn text(&mut self, text: &str, at: Point, font: Font, align: Align) -> io::Result<()> {
        let anchored = |side| font.style().pos(Pos::new(side, VPos::Center));
        let style = match align {
            Align::Left => anchored(HPos::Left),
            Align::Centre => anchored(HPos::Center),
            Align::Right => anchored(HPos::Right),
            Align::Turned => anchored(HPos::Center).transform(FontTransform::Rotate270),
        };
        if text.is_empty() {
            Ok(())
        } else {
            drawn(self.0.draw_text(&printable(text), &style, device(at)))
        }
    }

    pub fn block(&mut self, from: Point, to: Point, colour: Colour) -> io::Result<()> {
        let top_left = (from.0.min(to.0), from.1.min(to.1));
        let bottom_right = (from.0.max(to.0), from.1.max(to.1));
        drawn(
            self.0
                .draw_rect(device(top_left), device(bottom_right), &colour, true),
        )
    }

    pub fn area(&mut self, outline: impl Iterator<Item = Point>, colour: Colour) -> io::Result<()> {
        let outline = path(outline);
        if outline.len() < 3 {
            Ok(())
        } else {
            drawn(self.0.fill_polygon(outline, &colour))
        }
    }

    pub fn line(
        &mut self,
        points: impl Iterator<Item = Point>,
        colour: Colour,
        width: f64,
    ) -> io::Result<()> {
        let points = path(points);
        let style = colour.stroke_width((width * SCALE) as u32);
        // Each segment is drawn alone, since plotters' joins make spikes at sharp corners.
        points
            .windows(2)
            .try_for_each(|ends| drawn(self.0.draw_line(ends[0], ends[1], &style)))
    }

    /// Draws a dashed line, which is meant to be horizontal or vertical.
    pub fn dashes(&mut self, from: Point, to: Point, colour: Colour) -> io::Result<()> {
        let length = (to.0 - from.0).hypot(to.1 - from.1);
        let along = |distance: f64| {
            let share = (distance / length).min(1.0);
            (
                from.0 + (to.0 - from.0) * share,
                from.1 + (to.1 - from.1) * share,
            )
        };
        (0..length as usize).step_by(14).try_for_each(|start| {
            self.line(
                [along(start as f64), along(start as f64 + 8.0)].into_iter(),
                colour,
                1.5,
            )
        })
    }

    pub fn dot(
        &mut self,
        (x, y): Point,
        shape: Shape,
        radius: f64,
        colour: Colour,
    ) -> io::Result<()> {
        let scaled = |corners: &'static [Point]| {
            corners
                .iter()
                .map(move |(dx, dy)| (x + dx * radius, y + dy * radius))
        };
        match shape {
            Shape::Circle => {
                drawn(
                    self.0
                        .draw_circle(device((x, y)), (radius * SCALE) as u32, &colour, true),
                )
            }
            Shape::Square => self.area(
                scaled(&[(-0.9, -0.9), (0.9, -0.9), (0.9, 0.9), (-0.9, 0.9)]),
                colour,
            ),
            Shape::Diamond => self.area(
                scaled(&[(0.0, -1.2), (1.2, 0.0), (0.0, 1.2), (-1.2, 0.0)]),
                colour,
            ),
            Shape::Up => self.area(scaled(&[(0.0, -1.2), (1.1, 0.8), (-1.1, 0.8)]), colour),
            Shape::Down => self.area(scaled(&[(0.0, 1.2), (1.1, -0.8), (-1.1, -0.8)]), colour),
            Shape::Cross => {
                self.line(scaled(&[(-0.9, -0.9), (0.9, 0.9)]), colour, radius / 2.5)?;
                self.line(scaled(&[(-0.9, 0.9), (0.9, -0.9)]), colour, radius / 2.5)
            }
        }
    }

    pub fn finish(mut self) -> io::Result<()> {
        drawn(self.0.present())
    }
}
