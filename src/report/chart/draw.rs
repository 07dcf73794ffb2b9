//! Draws a picture as SVG or as PNG.

use std::io;

use plotters::prelude::{BitMapBackend, DrawingBackend, SVGBackend};

use super::canvas::{Align, Canvas, Font, SCALE};
use super::layout::{Frame, LABEL, LABEL_GAP, LINE, Layout, MARGIN, PANEL_TITLE, SWATCH, TICK};
use super::palette::{EDGE, GRID, HUES, INK};
use super::picture::Picture;
use super::{Axis, Colour, Mark, Panel, Point, Swatch};

/// Returns every nth tick, for the smallest n at which their labels do not touch.
fn ticks_that_fit(axis: &Axis, length: f64, extent: impl Fn(&str) -> f64) -> Vec<&(f64, String)> {
    let every = |nth| axis.ticks.iter().step_by(nth).collect::<Vec<_>>();
    let is_clear = |pair: &[&(f64, String)]| {
        (axis.share(pair[1].0) - axis.share(pair[0].0)).abs() * length
            >= extent(&pair[0].1).midpoint(extent(&pair[1].1))
    };
    (1..=axis.ticks.len())
        .map(every)
        .find(|ticks| ticks.windows(2).all(is_clear))
        .unwrap_or_default()
}

/// Each line with the height of its middle, when all of them are centred on `middle`.
fn centred(lines: &[String], middle: f64) -> impl Iterator<Item = (&String, f64)> {
    let first = middle - LINE * (lines.len() as f64 - 1.0) / 2.0;
    lines
        .iter()
        .zip((0..).map(move |line| first + LINE * f64::from(line)))
}

fn device_size(layout: &Layout) -> (u32, u32) {
    (
        (layout.width * SCALE) as u32,
        (layout.height * SCALE) as u32,
    )
}

impl Picture<'_> {
    pub fn svg(&self) -> io::Result<String> {
        let layout = self.lay_out();
        let mut svg = String::new();
        let (width, height) = device_size(&layout);
        self.draw(
            &layout,
            Canvas(SVGBackend::with_string(&mut svg, (width, height))),
        )?;
        let drawn = format!("width=\"{width}\" height=\"{height}\"");
        let natural = format!("width=\"{}\" height=\"{}\"", layout.width, layout.height);
        Ok(svg
            .replacen(&drawn, &natural, 1)
            .replace(" opacity=\"1\"", ""))
    }

    pub fn png(&self) -> io::Result<Vec<u8>> {
        let layout = self.lay_out();
        let (width, height) = device_size(&layout);
        let mut pixels = vec![0; 3 * width as usize * height as usize];
        let mut file = Vec::new();
        self.draw(
            &layout,
            Canvas(BitMapBackend::with_buffer(&mut pixels, (width, height))),
        )?;
        let mut encoder = png::Encoder::new(&mut file, width, height);
        encoder.set_color(png::ColorType::Rgb);
        encoder.set_compression(png::Compression::Fast);
        encoder.set_filter(png::Filter::Up);
        encoder.write_header()?.write_image_data(&pixels)?;
        Ok(file)
    }

    fn draw<B: DrawingBackend>(&self, layout: &Layout, mut canvas: Canvas<B>) -> io::Result<()> {
        canvas.block(
            (0.0, 0.0),
            (layout.width, layout.height),
            Colour(255, 255, 255),
        )?;
        for (text, font, y) in &layout.heading {
            canvas.text(text, (MARGIN, *y), *font, Align::Left)?;
        }
        for ((swatch, text), &(x, y)) in self.legend().zip(&layout.legend) {
            canvas.swatch(*swatch, (x, y))?;
            let left = x + SWATCH + LABEL_GAP;
            canvas.text(
                &LABEL.fit(text, layout.width - left),
                (left, y),
                LABEL,
                Align::Left,
            )?;
        }
        for (panel, frame) in self.panels.iter().zip(&layout.frames) {
            let column = layout
                .frames
                .iter()
                .filter(|other| other.left == frame.left);
            canvas.title(
                frame,
                column.map(Frame::title_start).fold(frame.left, f64::min),
            )?;
            canvas.y_axis(panel, frame)?;
            canvas.x_axis(panel, frame)?;
            for mark in &panel.marks {
                canvas.mark(mark, &|point| frame.place(panel, *point))?;
            }
        }
        // Panels above one another share one y-axis label if theirs are the same.
        for column in 0..self.columns {
            let stack = Vec::from_iter(layout.frames.iter().skip(column).step_by(self.columns));
            for alike in stack.chunk_by(|one, other| one.y_label == other.y_label) {
                let (first, last) = (alike[0], alike[alike.len() - 1]);
                let middle = first.y_label_left + LINE * first.y_label.len() as f64 / 2.0 - 4.0;
                let y = first.top.midpoint(last.top + last.height);
                for (text, x) in centred(&first.y_label, middle) {
                    canvas.text(text, (x, y), LABEL, Align::Turned)?;
                }
            }
        }
        canvas.finish()
    }
}

impl<B: DrawingBackend> Canvas<B> {
    fn swatch(&mut self, swatch: Swatch, (x, y): Point) -> io::Result<()> {
        match swatch {
            Swatch::Fill(colour) => self.block((x, y - 7.0), (x + SWATCH, y + 7.0), colour),
            Swatch::Algorithms => (0..5).zip(HUES).try_for_each(|(stripe, colour)| {
                self.block(
                    (x + SWATCH * f64::from(stripe) / 5.0, y - 7.0),
                    (x + SWATCH, y + 7.0),
                    colour,
                )
            }),
            Swatch::Dashes(colour) => self.dashes((x, y), (x + SWATCH, y), colour),
            Swatch::Dot(colour, shape) => self.dot((x + SWATCH / 2.0, y), shape, 7.0, colour),
        }
    }

    fn title(&mut self, frame: &Frame, left: f64) -> io::Result<()> {
        let middle = frame.top - 3.0 - LINE * frame.title.len() as f64 / 2.0;
        centred(&frame.title, middle)
            .try_for_each(|(line, y)| self.text(line, (left, y), PANEL_TITLE, Align::Left))
    }

    fn y_axis(&mut self, panel: &Panel, frame: &Frame) -> io::Result<()> {
        let axis = &panel.y;
        let with_room = ticks_that_fit(axis, frame.height, |_| LINE - 3.0);
        let colour = if axis.is_of_rows { INK } else { TICK.colour };
        let ticks = axis.ticks.iter().zip(&frame.y_ticks);
        for ((value, _), lines) in ticks.filter(|(tick, _)| with_room.contains(tick)) {
            let (left, y) = frame.place(panel, (panel.x.min, *value));
            if axis.has_grid {
                self.line([(left, y), (left + frame.width, y)].into_iter(), GRID, 1.0)?;
            }
            for (line, y) in centred(lines, y) {
                self.text(line, (left - 8.0, y), Font { colour, ..TICK }, Align::Right)?;
            }
        }
        Ok(())
    }

    fn x_axis(&mut self, panel: &Panel, frame: &Frame) -> io::Result<()> {
        let (left, right) = (frame.left, frame.left + frame.width);
        let bottom = frame.top + frame.height;
        let within_the_column = |x: f64, width: f64| {
            x.min(frame.column.1 + 8.0 - width / 2.0)
                .max(frame.column.0 + width / 2.0)
        };
        for (value, text) in ticks_that_fit(&panel.x, frame.width, |text| TICK.width(text) + 18.0) {
            let (x, _) = frame.place(panel, (*value, panel.y.min));
            if panel.x.has_grid {
                self.line([(x, frame.top), (x, bottom)].into_iter(), GRID, 1.0)?;
            }
            self.line([(x, bottom), (x, bottom + 4.0)].into_iter(), EDGE, 1.0)?;
            // A label that had to move far to stay in its column would run into its neighbour.
            let centre = within_the_column(x, TICK.width(text));
            if frame.has_x_ticks && (centre - x).abs() < 12.0 {
                self.text(text, (centre, bottom + 16.0), TICK, Align::Centre)?;
            }
        }
        let middle = bottom + 28.0 + LINE * frame.x_label.len() as f64 / 2.0;
        for (line, y) in centred(&frame.x_label, middle) {
            let x = within_the_column(left.midpoint(right), LABEL.width(line));
            self.text(line, (x, y), LABEL, Align::Centre)?;
        }
        self.line([(left, bottom), (right, bottom)].into_iter(), EDGE, 1.0)
    }

    fn mark(&mut self, mark: &Mark, place: &dyn Fn(&Point) -> Point) -> io::Result<()> {
        match mark {
            Mark::Area { outline, colour } => self.area(outline.iter().map(place), *colour),
            Mark::Block { from, to, colour } => self.block(place(from), place(to), *colour),
            Mark::Line {
                points,
                colour,
                width,
            } => self.line(points.iter().map(place), *colour, *width),
            Mark::Dashes { from, to, colour } => self.dashes(place(from), place(to), *colour),
            Mark::Dots {
                points,
                colour,
                shape,
                radius,
            } => points
                .iter()
                .try_for_each(|point| self.dot(place(point), *shape, *radius, *colour)),
            Mark::Label { at, text } => self.text(
                text,
                (place(at).0 + LABEL_GAP, place(at).1),
                LABEL,
                Align::Left,
            ),
        }
    }
}
