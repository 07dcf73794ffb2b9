//! Works out where each part of a picture goes, in the chart's own pixels.

use super::canvas::Font;
use super::palette::{INK, MUTED};
use super::picture::{Picture, Place};
use super::{Axis, Mark, Panel, Point};

pub const MARGIN: f64 = 14.0;
pub const LINE: f64 = 20.0;
pub const SWATCH: f64 = 22.0;
/// The space between a mark and its label.
pub const LABEL_GAP: f64 = 7.0;
const COLUMN_GAP: f64 = 22.0;
const LOWEST_PANEL: f64 = 42.0;
const HIGHEST_ON_A_PHONE: f64 = 240.0;
/// With the answer above it, this fills a screen of 1280 by 720.
const FIRST_SCREEN_HEIGHT: f64 = 560.0;
/// A slide takes the first of these widths that holds its panels, so its text is as large as it can be.
const SLIDE_WIDTHS: [f64; 6] = [640.0, 768.0, 896.0, 1024.0, 1280.0, 1920.0];

pub const TITLE: Font = Font::bold(24.0, INK);
pub const CAPTION: Font = Font::regular(17.0, MUTED);
pub const PANEL_TITLE: Font = Font::bold(17.0, INK);
pub const LABEL: Font = Font::regular(17.0, INK);
pub const TICK: Font = Font::regular(16.5, MUTED);

pub struct Layout {
    pub width: f64,
    pub height: f64,
    /// The title and the caption: each line, with its font and the height of its middle.
    pub heading: Vec<(String, Font, f64)>,
    pub legend: Vec<Point>,
    pub frames: Vec<Frame>,
}

/// A panel's plotting area, and the text around it.
#[derive(Default)]
pub struct Frame {
    pub left: f64,
    pub top: f64,
    pub width: f64,
    pub height: f64,
    pub y_label_left: f64,
    /// Where the room for its title and its x-axis begins and ends.
    pub column: (f64, f64),
    pub title: Vec<String>,
    /// The lines of each tick's label. There are none if the panel to the left has them.
    pub y_ticks: Vec<Vec<String>>,
    pub y_label: Vec<String>,
    pub has_x_ticks: bool,
    pub x_label: Vec<String>,
}

impl Frame {
    pub fn place(&self, panel: &Panel, (x, y): Point) -> Point {
        (
            self.left + panel.x.share(x) * self.width,
            self.top + (1.0 - panel.y.share(y)) * self.height,
        )
    }

    /// A title starts above the plotting area, or further left if it needs the room.
    pub fn title_start(&self) -> f64 {
        let widest = highest(self.title.iter().map(|line| PANEL_TITLE.width(line)));
        self.left.min(self.column.1 - widest)
    }

    /// The room that it needs to the left of its plotting area.
    fn gutter(&self) -> f64 {
        let ticks = self.y_ticks.iter().flatten();
        highest(ticks.map(|text| TICK.width(text))) + 10.0 + height_of(&self.y_label)
    }

    /// The room that it needs under its plotting area.
    fn foot(&self) -> f64 {
        height_of(&self.x_label) + if self.has_x_ticks { 28.0 } else { 4.0 }
    }

    /// Rows must all keep their names, where a scale can do with fewer ticks.
    fn least_height(&self, y: &Axis) -> f64 {
        let lines = highest(self.y_ticks.iter().map(|lines| height_of(lines)));
        if y.is_of_rows {
            (y.max - y.min) * lines.max(LINE)
        } else {
            LOWEST_PANEL
        }
    }
}

fn highest(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().fold(0.0, f64::max)
}

fn height_of(lines: &[String]) -> f64 {
    LINE * lines.len() as f64
}

/// The widest that the plotting area can be, if it and the labels of its marks share `room`.
fn width_within(room: f64, panel: &Panel) -> f64 {
    let widths = panel.marks.iter().filter_map(|mark| match mark {
        Mark::Label { at, text } => {
            Some((room - LABEL_GAP - LABEL.width(text)) / panel.x.share(at.0).max(0.01))
        }
        _ => None,
    });
    widths.fold(room, f64::min).max(room / 4.0)
}

impl Picture<'_> {
    pub(super) fn lay_out(&self) -> Layout {
        match self.place {
            Place::File => self.lay_out_in(1200.0, None),
            Place::Screen => self.lay_out_in(900.0, None),
            Place::FirstScreen => self.lay_out_in(900.0, Some(FIRST_SCREEN_HEIGHT)),
            Place::Phone => self.lay_out_in(420.0, None),
            Place::Slide => {
                let height = |width: f64| width * 9.0 / 16.0;
                let in_width = |width| self.lay_out_in(width, Some(height(width)));
                let mut layouts = SLIDE_WIDTHS.into_iter().map(in_width);
                let layout = layouts
                    .find(|layout| layout.height <= height(layout.width))
                    .unwrap_or_else(|| in_width(SLIDE_WIDTHS[SLIDE_WIDTHS.len() - 1]));
                Layout {
                    height: height(layout.width).max(layout.height),
                    ..layout
                }
            }
        }
    }

    /// The panels are made flatter to keep within `most_height`, as far as they can be.
    fn lay_out_in(&self, width: f64, most_height: Option<f64>) -> Layout {
        let room = width - 2.0 * MARGIN;
        let mut top = MARGIN;
        let heading = self.heading(room, &mut top);
        let legend = self.legend_places(width, &mut top);
        let mut frames: Vec<Frame> = (0..self.panels.len())
            .map(|index| self.frame(index, room, most_height.is_some()))
            .collect();
        self.place_columns(&mut frames, room);

        let head = |row: &[Frame]| 8.0 + highest(row.iter().map(|frame| height_of(&frame.title)));
        let foot = |row: &[Frame]| highest(row.iter().map(Frame::foot));
        let rows = || frames.chunks(self.columns);
        let without_panels = top + rows().map(|row| head(row) + foot(row)).sum::<f64>() + MARGIN;
        let both = frames.iter().zip(&self.panels);
        let least = highest(both.map(|(frame, panel)| frame.least_height(&panel.y)));
        let fitting = most_height.map_or(f64::MAX, |most| {
            ((most - without_panels) / rows().count() as f64).floor()
        });
        let panel_height = self.usual_height().min(fitting).max(least);
        for row in frames.chunks_mut(self.columns) {
            top += head(row);
            for frame in row.iter_mut() {
                (frame.top, frame.height) = (top, panel_height);
            }
            top += panel_height + foot(row);
        }
        Layout {
            width,
            height: (top + MARGIN).ceil(),
            heading,
            legend,
            frames,
        }
    }

    fn usual_height(&self) -> f64 {
        match self.place {
            Place::File | Place::Screen | Place::FirstScreen => self.chart.panel_height,
            Place::Phone => self.chart.panel_height.min(HIGHEST_ON_A_PHONE),
            Place::Slide => f64::MAX,
        }
    }

    /// A slide has no caption, since a speaker says it.
    fn heading(&self, room: f64, top: &mut f64) -> Vec<(String, Font, f64)> {
        let caption = Some((&self.chart.caption, CAPTION)).filter(|_| self.place != Place::Slide);
        let mut lines = Vec::new();
        for (text, font) in [(&self.chart.title, TITLE)].into_iter().chain(caption) {
            let height = (font.size * 1.2).round();
            for line in font.wrap(text, room, usize::MAX) {
                lines.push((line, font, *top + height / 2.0));
                *top += height;
            }
        }
        lines
    }

    fn legend_places(&self, width: f64, top: &mut f64) -> Vec<Point> {
        let mut places = Vec::new();
        let mut left = width;
        for (_, text) in self.legend() {
            let needed = SWATCH + LABEL_GAP + LABEL.width(text);
            if left + needed > width - MARGIN {
                left = MARGIN;
                *top += LINE + 4.0;
            }
            places.push((left, *top - LINE / 2.0));
            left += needed + COLUMN_GAP;
        }
        places
    }

    /// Starts a panel's frame with the text of its axes, less what its neighbours show already.
    fn frame(&self, index: usize, room: f64, saves_height: bool) -> Frame {
        let panel = self.panels[index];
        let below = self.panels.get(index + self.columns);
        let repeats_names = panel.y.is_of_rows
            && !index.is_multiple_of(self.columns)
            && self.panels[index - 1].y.ticks == panel.y.ticks;
        let ticks = panel.y.ticks.iter().filter(|_| !repeats_names);
        let column = self.panels[index % self.columns..]
            .iter()
            .step_by(self.columns);
        let sharing_the_label = column.filter(|other| other.y.label == panel.y.label);
        let stack = sharing_the_label.count() as f64 * (self.usual_height() + 2.0 * LINE);
        let longest_label = if saves_height { room * 0.4 } else { f64::MAX };
        let has_own_label = below.is_none_or(|below| below.x.label != panel.x.label);
        let has_own_scale = below.is_none_or(|below| below.x.ticks != panel.x.ticks);
        Frame {
            y_ticks: Vec::from_iter(ticks.map(|(_, text)| TICK.wrap(text, room * 0.42, 3))),
            y_label: LABEL.wrap(&panel.y.label, stack.min(longest_label), 3),
            has_x_ticks: !saves_height || has_own_label || has_own_scale,
            x_label: Vec::from_iter(has_own_label.then(|| panel.x.label.clone())),
            ..Frame::default()
        }
    }

    /// Shares the width among the columns, and wraps the text that must fit one.
    fn place_columns(&self, frames: &mut [Frame], room: f64) {
        let gutter = |column| {
            highest(
                frames
                    .iter()
                    .skip(column)
                    .step_by(self.columns)
                    .map(Frame::gutter),
            )
        };
        let gutters: Vec<f64> = (0..self.columns).map(gutter).collect();
        let each = (room + COLUMN_GAP - gutters.iter().sum::<f64>()) / self.columns as f64;
        let each = each - COLUMN_GAP;
        // One width for all keeps panels that share a scale comparable.
        let widths = self.panels.iter().map(|panel| width_within(each, panel));
        let width = widths.fold(each, f64::min);
        for (index, (frame, panel)) in frames.iter_mut().zip(&self.panels).enumerate() {
            let column = index % self.columns;
            let before = gutters[..column].iter().sum::<f64>();
            let start = MARGIN + before + column as f64 * (each + COLUMN_GAP);
            let for_the_label = height_of(&frame.y_label);
            let whole = gutters[column] + each - for_the_label;
            frame.y_label_left = start;
            frame.column = (start + for_the_label, start + for_the_label + whole);
            (frame.left, frame.width) = (start + gutters[column], width);
            frame.title = PANEL_TITLE.wrap(&self.title_of(panel), whole, 3);
            frame.x_label = LABEL.wrap(&frame.x_label.concat(), whole, 2);
        }
    }
}
