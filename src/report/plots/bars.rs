//! Rows of bars: a row for each thing compared, and a panel for each figure.

use crate::report::chart::palette::INK;
use crate::report::chart::{Axis, Chart, Colour, Mark, Panel, Unit};

pub struct Bars {
    pub title: String,
    pub unit: Unit,
    pub label: String,
    /// There is one value for each row, which is `None` if it was not measured.
    pub values: Vec<Option<f64>>,
    /// Where to draw a dashed line, such as at the limit.
    pub reference: Option<f64>,
}

impl Bars {
    pub fn new(
        title: &str,
        unit: Unit,
        label: &str,
        values: impl IntoIterator<Item = Option<f64>>,
    ) -> Self {
        Self {
            title: title.into(),
            unit,
            label: label.into(),
            values: values.into_iter().collect(),
            reference: None,
        }
    }

    pub fn of_counts(
        title: &str,
        unit: Unit,
        label: &str,
        values: impl IntoIterator<Item = u64>,
    ) -> Self {
        let values = values.into_iter().map(|value| Some(value as f64));
        Self::new(title, unit, label, values)
    }

    pub fn counting(title: &str, label: &str, values: impl IntoIterator<Item = u64>) -> Self {
        Self::of_counts(title, Unit::Count, label, values)
    }

    pub fn against(self, reference: f64) -> Self {
        Self {
            reference: Some(reference),
            ..self
        }
    }

    pub fn is_all_zero(&self) -> bool {
        self.values.iter().flatten().all(|&value| value == 0.0)
    }
}

pub fn bar_chart(chart: Chart, rows: &[(String, Colour)], figures: Vec<Bars>) -> Chart {
    let columns = figures.len();
    let panel = |bars: Bars| {
        let lengths = bars.values.iter().flatten().chain(&bars.reference);
        let highest = lengths.copied().fold(0.0, f64::max);
        let x = Axis {
            has_grid: false,
            ..Axis::up_to(highest, bars.unit, bars.label)
        };
        let names = rows.iter().map(|(name, _)| name.clone());
        let mut panel = Panel::new(bars.title, x, Axis::rows(names));
        for ((y, value), &(_, colour)) in
            (0..).map(|row| -f64::from(row)).zip(&bars.values).zip(rows)
        {
            let length = value.unwrap_or(0.0);
            panel.marks.push(Mark::Block {
                from: (0.0, y - 0.33),
                to: (length, y + 0.33),
                colour,
            });
            // A label moves past the dashed line if the line could strike through it.
            let crossed = bars
                .reference
                .filter(|line| (length..length + 0.4 * highest).contains(line));
            let text = value.map_or("not measured".into(), |value| bars.unit.show(value));
            panel.marks.push(Mark::Label {
                at: (crossed.unwrap_or(length), y),
                text,
            });
        }
        if let Some(line) = bars.reference {
            panel.upright(line, INK);
        }
        panel
    };
    let panel_height = (rows.len() as f64 * 64.0)
        .min(380.0)
        .max(rows.len() as f64 * 25.0);
    let panels = figures.into_iter().map(panel).collect();
    Chart {
        panel_height,
        ..chart.with_panels(columns, panels)
    }
}
