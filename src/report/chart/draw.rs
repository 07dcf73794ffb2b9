//! Lays a chart out and draws it.

use std::io;

use plotters::prelude::{BitMapBackend, DrawingBackend, SVGBackend};

use super::canvas::{Align, Canvas, Font, SCALE};
use super::palette::{EDGE, GRID, HUES, INK, MUTED};
use super::{Axis, Chart, Colour, Mark, Panel, Point, Swatch};

const WIDTH: f64 = 1200.0;
const MARGIN: f64 = 28.0;
const LINE: f64 = 23.0;
const SWATCH: f64 = 22.0;
const WIDEST_TICK: f64 = 380.0;

const TITLE: Font = Font {
    size: 27.0,
    bold: true,
    colour: INK,
};
const CAPTION: Font = Font {
    size: 18.0,
    bold: false,
    colour: MUTED,
};
const PANEL_TITLE: Font = Font {
    size: 18.0,
    bold: true,
    colour: INK,
};
const LABEL: Font = Font {
    size: 17.5,
    bold: false,
    colour: INK,
};
const TICK: Font = Font {
    size: 16.5,
    bold: false,
    colour: MUTED,
};

/// The positions of a chart's parts, worked out before it is drawn.
struct Placement {
    caption: Vec<String>,
    legend: Vec<Point>,
    frames: Vec<Frame>,
    height: f64,
}

/// A panel's plotting area.
#[derive(Clone, Copy)]
struct Frame {
    left: f64,
    top: f64,
    width: f64,
    height: f64,
    /// The room to its left for ticks and a label.
    gutter: f64,
    has_x_label: bool,
}

impl Frame {
    fn place(&self, panel: &Panel, (x, y): Point) -> Point {
        (
            self.left + panel.x.share(x) * self.width,
            self.top + (1.0 - panel.y.share(y)) * self.height,
        )
    }
}

fn wrapped(text: &str, font: Font, room: f64) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut() {
            Some(line) if font.width(&format!("{line} {word}")) <= room => {
                *line += &format!(" {word}")
            }
            _ => lines.push(word.into()),
        }
    }
    lines
}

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

impl Chart {
    pub fn svg(&self) -> io::Result<String> {
        let placement = self.lay_out();
        let mut svg = String::new();
        let (width, height) = placement.device_size();
        self.draw(
            &placement,
            Canvas(SVGBackend::with_string(&mut svg, (width, height))),
        )?;
        let natural = format!("width=\"{WIDTH}\" height=\"{}\"", placement.height);
        Ok(svg
            .replacen(
                &format!("width=\"{width}\" height=\"{height}\""),
                &natural,
                1,
            )
            .replace(" opacity=\"1\"", ""))
    }

    pub fn png(&self) -> io::Result<Vec<u8>> {
        let placement = self.lay_out();
        let (width, height) = placement.device_size();
        let mut pixels = vec![0; 3 * width as usize * height as usize];
        let mut file = Vec::new();
        self.draw(
            &placement,
            Canvas(BitMapBackend::with_buffer(&mut pixels, (width, height))),
        )?;
        let mut encoder = png::Encoder::new(&mut file, width, height);
        encoder.set_color(png::ColorType::Rgb);
        encoder.set_compression(png::Compression::Fast);
        encoder.set_filter(png::Filter::Up);
        encoder.write_header()?.write_image_data(&pixels)?;
        Ok(file)
    }

    fn lay_out(&self) -> Placement {
        let caption = wrapped(&self.caption, CAPTION, WIDTH - 2.0 * MARGIN);
        let mut top = MARGIN + 32.0 + LINE * caption.len() as f64;
        let mut legend = Vec::new();
        let mut left = MARGIN;
        for (_, text) in &self.legend {
            let width = SWATCH + 32.0 + LABEL.width(text);
            if left + width > WIDTH {
                left = MARGIN;
                top += LINE;
            }
            legend.push((left, top + 14.0));
            left += width;
        }
        top += if legend.is_empty() { 6.0 } else { 34.0 };

        let gutter = |column: usize| {
            let axes = self
                .panels
                .iter()
                .skip(column)
                .step_by(self.columns)
                .map(|panel| &panel.y);
            let needed = |axis: &Axis| {
                let widest = axis
                    .ticks
                    .iter()
                    .map(|(_, text)| TICK.width(text))
                    .fold(0.0, f64::max);
                widest.min(WIDEST_TICK) + if axis.label.is_empty() { 12.0 } else { 40.0 }
            };
            axes.map(needed).fold(0.0, f64::max)
        };
        let gutters: Vec<f64> = (0..self.columns).map(gutter).collect();
        let width =
            (WIDTH - MARGIN - 8.0 - gutters.iter().sum::<f64>()) / self.columns as f64 - MARGIN;
        let mut frames = Vec::new();
        for (row, panels) in self.panels.chunks(self.columns).enumerate() {
            // If the row below has the same x-axis labels, only that row shows them.
            let below = self
                .panels
                .iter()
                .skip((row + 1) * self.columns)
                .map(|panel| &panel.x.label);
            let has_x_label = !panels
                .iter()
                .map(|panel| &panel.x.label)
                .eq(below.take(panels.len()));
            top += if panels.iter().all(|panel| panel.title.is_empty()) {
                10.0
            } else {
                30.0
            };
            let mut left = MARGIN;
            for &gutter in &gutters[..panels.len()] {
                frames.push(Frame {
                    left: left + gutter,
                    top,
                    width,
                    height: self.panel_height,
                    gutter,
                    has_x_label,
                });
                left += gutter + width + MARGIN;
            }
            top += self.panel_height + if has_x_label { 54.0 } else { 28.0 };
        }
        Placement {
            caption,
            legend,
            frames,
            height: (top + 12.0).ceil(),
        }
    }

    fn draw<B: DrawingBackend>(
        &self,
        placement: &Placement,
        mut canvas: Canvas<B>,
    ) -> io::Result<()> {
        canvas.block((0.0, 0.0), (WIDTH, placement.height), Colour(255, 255, 255))?;
        canvas.text(
            &TITLE.fit(&self.title, WIDTH - 2.0 * MARGIN),
            (MARGIN, MARGIN + 8.0),
            TITLE,
            Align::Left,
        )?;
        for (line, text) in (0..).zip(&placement.caption) {
            canvas.text(
                text,
                (MARGIN, MARGIN + 41.0 + LINE * f64::from(line)),
                CAPTION,
                Align::Left,
            )?;
        }
        for ((swatch, text), &(x, y)) in self.legend.iter().zip(&placement.legend) {
            canvas.swatch(*swatch, (x, y))?;
            canvas.text(text, (x + SWATCH + 7.0, y), LABEL, Align::Left)?;
        }
        for (panel, frame) in self.panels.iter().zip(&placement.frames) {
            canvas.panel(panel, frame)?;
        }
        // Panels above one another share one y-axis label if theirs are the same.
        for column in 0..self.columns {
            let stack: Vec<_> = self
                .panels
                .iter()
                .zip(&placement.frames)
                .skip(column)
                .step_by(self.columns)
                .collect();
            for alike in stack.chunk_by(|one, other| one.0.y.label == other.0.y.label) {
                let (panel, first) = alike[0];
                let (_, last) = alike[alike.len() - 1];
                let at = (
                    first.left - first.gutter + 9.0,
                    first.top.midpoint(last.top + last.height),
                );
                canvas.text(&panel.y.label, at, LABEL, Align::Turned)?;
            }
        }
        canvas.finish()
    }
}

impl Placement {
    fn device_size(&self) -> (u32, u32) {
        ((WIDTH * SCALE) as u32, (self.height * SCALE) as u32)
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

    fn panel(&mut self, panel: &Panel, frame: &Frame) -> io::Result<()> {
        let Frame { left, top, .. } = *frame;
        let right = frame.left + frame.width;
        let bottom = frame.top + frame.height;
        self.text(
            &PANEL_TITLE.fit(&panel.title, frame.width + MARGIN),
            (left, top - 15.0),
            PANEL_TITLE,
            Align::Left,
        )?;
        for (value, text) in ticks_that_fit(&panel.y, frame.height, |_| 20.0) {
            let (_, y) = frame.place(panel, (panel.x.min, *value));
            if panel.y.has_grid {
                self.line([(left, y), (right, y)].into_iter(), GRID, 1.0)?;
            }
            let font = if panel.y.has_grid {
                TICK
            } else {
                Font {
                    colour: INK,
                    ..TICK
                }
            };
            self.text(
                &font.fit(text, WIDEST_TICK),
                (left - 8.0, y),
                font,
                Align::Right,
            )?;
        }
        for (value, text) in ticks_that_fit(&panel.x, frame.width, |text| TICK.width(text) + 18.0) {
            let (x, _) = frame.place(panel, (*value, panel.y.min));
            if panel.x.has_grid {
                self.line([(x, top), (x, bottom)].into_iter(), GRID, 1.0)?;
            }
            self.line([(x, bottom), (x, bottom + 4.0)].into_iter(), EDGE, 1.0)?;
            let x = x.min(WIDTH - 6.0 - TICK.width(text) / 2.0);
            self.text(text, (x, bottom + 16.0), TICK, Align::Centre)?;
        }
        if frame.has_x_label {
            let text = LABEL.fit(&panel.x.label, frame.width + MARGIN);
            self.text(
                &text,
                (left.midpoint(right), bottom + 40.0),
                LABEL,
                Align::Centre,
            )?;
        }
        self.line([(left, bottom), (right, bottom)].into_iter(), EDGE, 1.0)?;
        panel
            .marks
            .iter()
            .try_for_each(|mark| self.mark(mark, &|point| frame.place(panel, *point)))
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
            Mark::Label { at, text } => {
                self.text(text, (place(at).0 + 7.0, place(at).1), LABEL, Align::Left)
            }
        }
    }
}
