//! The chart of what a rule that settles held, against what was really used.

use super::time::Timelines;
use crate::audit::HeldAndUsed;
use crate::model::text::{printable, shortened};
use crate::report::chart::palette::{INK, OFFERED, colour_of};
use crate::report::chart::{Axis, Chart, Mark, Panel, Point, Swatch, Unit};
use crate::run::Series;

const MOST_PANELS: usize = 15;

fn points(close_up: &HeldAndUsed, amounts: &[u64]) -> Vec<Point> {
    let time = |index: u64| (close_up.start + close_up.step * index).as_f64();
    (0..)
        .zip(amounts)
        .map(|(index, &amount)| (time(index), amount as f64))
        .collect()
}

/// The rule that settles and refused most, with its worst key up close.
fn close_up_of(series: &Series) -> Option<(usize, &HeldAndUsed)> {
    let rule = *series.settled_rules(1).first()?;
    Some((
        rule,
        series.rules[rule].settled.as_ref()?.close_up.as_ref()?,
    ))
}

impl Timelines<'_> {
    pub fn held_and_used(&self) -> Option<Chart> {
        let (columns, all) = self.compared.grid();
        let shown = all
            .iter()
            .filter_map(|&series| Some((series, close_up_of(series)?)));
        let shown = Vec::from_iter(shown.take(MOST_PANELS));
        let heights = shown.iter().flat_map(|(series, (rule, close_up))| {
            let limit = &series.set.terms[*rule].quota.limit;
            close_up.held.iter().chain(&close_up.used).chain([limit])
        });
        let highest = *heights.max()? as f64;
        let panel = |&(series, (rule, close_up)): &(&Series, (usize, &HeldAndUsed))| {
            let written = &series.set.policy.rules()[rule];
            let mut names = Vec::new();
            if self.compared.all.len() > 1 || series.set.policy.is_unnamed() {
                names.push(self.compared.series(series));
            }
            if series.rules.len() > 1 || names.is_empty() {
                names.push(shortened(&written.name, 20));
            }
            if self.has_many_keys && !written.scope().mixes_clients() && columns == 1 {
                names.push(shortened(
                    &printable(&series.rules[rule].audit.worst.key),
                    24,
                ));
            }
            let end = close_up.start + close_up.step * (close_up.used.len() as u64 - 1);
            let mut panel = Panel::new(
                names.join(": "),
                Axis::time(close_up.start, end, self.clock),
                Axis::up_to(highest, Unit::Count, "cost in the last window"),
            );
            let mut outline = points(close_up, &close_up.used);
            outline.extend([(end.as_f64(), 0.0), (close_up.start.as_f64(), 0.0)]);
            panel.marks.push(Mark::Area {
                outline,
                colour: OFFERED,
            });
            panel.marks.push(Mark::Line {
                points: points(close_up, &close_up.held),
                colour: colour_of(series.algorithm),
                width: 2.5,
            });
            panel.level(written.quota.limit as f64, INK);
            panel
        };
        let caption = "The requests that the worst key was served in the window before each moment. A request is \
                       held at its reservation until it ends, and then at its final cost.";
        let legend = vec![
            (Swatch::Fill(OFFERED), "really used".into()),
            (self.compared.swatch(), "held by the limiter".into()),
            (Swatch::Dashes(INK), "limit".into()),
        ];
        let columns = if shown.len() == all.len() { columns } else { 1 };
        let chart = Chart::new("held", "Held against used", caption).with_legend(legend);
        Some(chart.with_panels(columns, shown.iter().map(panel).collect()))
    }
}
