//! A chart is described as data: panels that hold marks, placed in the units of their axes. It is
//! arranged as a `picture` for each place where it is shown, and then laid out and drawn.

mod axis;
mod canvas;
mod draw;
mod layout;
pub mod palette;
mod picture;

pub use axis::{Axis, Unit};
pub use palette::Colour;
pub use picture::{ChartSize, Picture, Place};

pub type Point = (f64, f64);

pub struct Chart {
    /// The name of the chart's files, without the extension.
    pub name: String,
    pub title: String,
    /// Explains how to read the chart. It is drawn under the title, and is also the chart's text in
    /// the HTML report.
    pub caption: String,
    pub legend: Vec<(Swatch, String)>,
    /// The panels, listed row by row.
    pub panels: Vec<Panel>,
    pub columns: usize,
    /// The height of each panel's plotting area, where there is room.
    pub panel_height: f64,
}

impl Chart {
    pub fn new(name: &str, title: impl Into<String>, caption: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            title: title.into(),
            caption: caption.into(),
            legend: Vec::new(),
            panels: Vec::new(),
            columns: 1,
            panel_height: 400.0,
        }
    }

    pub fn with_legend(self, legend: Vec<(Swatch, String)>) -> Self {
        Self { legend, ..self }
    }

    /// Gives every panel the horizontal axis that reaches furthest, so that they can be compared.
    /// Each keeps its own label.
    pub fn on_one_scale(mut self) -> Self {
        let widest = self
            .panels
            .iter()
            .map(|panel| &panel.x)
            .max_by(|one, other| one.max.total_cmp(&other.max))
            .cloned();
        for (panel, widest) in self.panels.iter_mut().zip(widest.iter().cycle()) {
            let label = std::mem::take(&mut panel.x.label);
            panel.x = widest.clone();
            panel.x.label = label;
        }
        self
    }

    /// Sets the panels. The more rows there are, the shorter each is, so that the chart stays close
    /// to the shape of a slide.
    pub fn with_panels(self, columns: usize, panels: Vec<Panel>) -> Self {
        let rows = panels.len().div_ceil(columns) as f64;
        Self {
            columns,
            panels,
            panel_height: (520.0 / rows - 40.0).clamp(84.0, 420.0),
            ..self
        }
    }
}

pub struct Panel {
    pub title: String,
    /// What the panel's row is about, if only a panel to its left says so.
    pub row: Option<String>,
    pub x: Axis,
    pub y: Axis,
    /// The marks are drawn in order, so later ones cover earlier ones.
    pub marks: Vec<Mark>,
}

impl Panel {
    pub fn new(title: impl Into<String>, x: Axis, y: Axis) -> Self {
        Self {
            title: title.into(),
            row: None,
            x,
            y,
            marks: Vec::new(),
        }
    }

    /// Adds a horizontal dashed line at `y`.
    pub fn level(&mut self, y: f64, colour: Colour) {
        self.marks.push(Mark::Dashes {
            from: (self.x.min, y),
            to: (self.x.max, y),
            colour,
        });
    }

    /// Adds a vertical dashed line at `x`.
    pub fn upright(&mut self, x: f64, colour: Colour) {
        self.marks.push(Mark::Dashes {
            from: (x, self.y.min),
            to: (x, self.y.max),
            colour,
        });
    }
}

pub enum Mark {
    Area {
        outline: Vec<Point>,
        colour: Colour,
    },
    Block {
        from: Point,
        to: Point,
        colour: Colour,
    },
    Line {
        points: Vec<Point>,
        colour: Colour,
        width: f64,
    },
    Dashes {
        from: Point,
        to: Point,
        colour: Colour,
    },
    Dots {
        points: Vec<Point>,
        colour: Colour,
        shape: Shape,
        radius: f64,
    },
    /// Text that is drawn to the right of its point.
    Label {
        at: Point,
        text: String,
    },
}

#[derive(Clone, Copy)]
pub enum Shape {
    Circle,
    Square,
    Diamond,
    Up,
    Down,
    Cross,
}

#[derive(Clone, Copy)]
pub enum Swatch {
    Fill(Colour),
    /// A striped swatch, for marks that are drawn in each algorithm's own colour.
    Algorithms,
    Dashes(Colour),
    Dot(Colour, Shape),
}
