//! One chart, arranged for the place where it is shown. Text keeps its size everywhere, so a small
//! place gets fewer panels side by side.

use super::{Chart, Mark, Panel, Swatch};
use crate::model::parse::word_enum;

/// More panels than this on a slide would be too flat to read.
const MOST_ON_A_SLIDE: usize = 5;

word_enum! {
    /// What the charts' files are drawn for.
    #[derive(Default)]
    pub enum ChartSize {
        #[default]
        Page = "page",
        Slide = "slide",
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    File,
    /// A page on a laptop or a projector.
    Screen,
    /// The same, where the chart must be seen without scrolling.
    FirstScreen,
    Phone,
    Slide,
}

pub struct Picture<'a> {
    /// The name of its files, without the extension.
    pub name: String,
    pub(super) chart: &'a Chart,
    pub(super) place: Place,
    /// The panels, listed row by row.
    pub(super) panels: Vec<&'a Panel>,
    pub(super) columns: usize,
}

impl Chart {
    /// A picture of all the panels.
    pub fn picture(&self, place: Place) -> Picture<'_> {
        let (columns, panels) = match place {
            Place::Phone => (1, self.panels_by_column().concat()),
            _ => (self.columns, self.panels.iter().collect()),
        };
        Picture {
            name: self.name.clone(),
            chart: self,
            place,
            panels,
            columns,
        }
    }

    /// The pictures to write as files. A column shows one figure, so each gets its own slide.
    pub fn files(&self, size: ChartSize) -> Vec<Picture<'_>> {
        if size == ChartSize::Page {
            return vec![self.picture(Place::File)];
        }
        let mut slides = Vec::new();
        for column in self.panels_by_column() {
            let even_share = column
                .len()
                .div_ceil(column.len().div_ceil(MOST_ON_A_SLIDE));
            for panels in column.chunks(even_share) {
                slides.push(Picture {
                    name: match slides.len() {
                        0 => self.name.clone(),
                        before => format!("{}-{}", self.name, before + 1),
                    },
                    chart: self,
                    place: Place::Slide,
                    panels: panels.to_vec(),
                    columns: 1,
                });
            }
        }
        slides
    }

    fn panels_by_column(&self) -> Vec<Vec<&Panel>> {
        let column = |first| Vec::from_iter(self.panels[first..].iter().step_by(self.columns));
        (0..self.columns.min(self.panels.len()))
            .map(column)
            .collect()
    }
}

impl Picture<'_> {
    /// A panel that has left its row must say itself what the row is about.
    pub(super) fn title_of(&self, panel: &Panel) -> String {
        match &panel.row {
            Some(row) if self.columns < self.chart.columns => format!("{row}: {}", panel.title),
            _ => panel.title.clone(),
        }
    }

    /// The legend, without what only another slide of the chart shows.
    pub(super) fn legend(&self) -> impl Iterator<Item = &(Swatch, String)> {
        let is_among = |swatch: Swatch, mark: &Mark| match (swatch, mark) {
            (Swatch::Fill(own), Mark::Area { colour, .. } | Mark::Block { colour, .. })
            | (Swatch::Dashes(own), Mark::Dashes { colour, .. }) => own == *colour,
            _ => false,
        };
        self.chart.legend.iter().filter(move |(swatch, _)| {
            let shows_it = |panel: &Panel| panel.marks.iter().any(|mark| is_among(*swatch, mark));
            self.panels.iter().any(|panel| shows_it(panel))
                || !self.chart.panels.iter().any(shows_it)
        })
    }
}
