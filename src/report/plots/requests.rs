//! The requests of a very short trace on one time line, with a row for each algorithm.

use super::time::{Drawn, Timelines, assemble};
use crate::audit::Grid;
use crate::model::Micros;
use crate::model::text::count;
use crate::model::time::MICROSECOND;
use crate::replay::Fate;
use crate::report::chart::palette::{INK, MUTED, OFFERED, colour_of};
use crate::report::chart::{Axis, Chart, Colour, Mark, Shape, Swatch};
use crate::run::Recording;

/// More requests than this could not be told apart, and more bursts would cover each other's counts.
const MOST_DOTS: usize = 30;
const MOST_BURSTS: usize = 3;

fn bursts_of(fates: &[Fate]) -> impl Iterator<Item = &[Fate]> {
    fates.chunk_by(|one, other| one.time == other.time)
}

fn dot(at: (f64, f64), colour: Colour, shape: Shape, radius: f64) -> Mark {
    Mark::Dots {
        points: vec![at],
        colour,
        shape,
        radius,
    }
}

impl Timelines<'_> {
    /// There is a chart only if the requests are a few single ones, or a few bursts.
    pub fn requests(&self, recording: &Recording, grid: Grid) -> Option<Chart> {
        let fates = &recording.0[0].1;
        match bursts_of(fates).count() {
            _ if self.compared.has_groups() => None,
            instants if instants == fates.len() && instants <= MOST_DOTS => {
                self.one_by_one(recording, grid)
            }
            2..=MOST_BURSTS => self.burst_by_burst(recording),
            _ => None,
        }
    }

    /// An empty panel from `first` to `last`, and `margin` beyond them.
    fn time_line(&self, first: Micros, last: Micros, margin: Micros) -> Drawn {
        let shown = first.saturating_sub(margin)..last + margin;
        let mut drawn = self.backdrop(&self.compared.all[0], String::new(), &shown, 1);
        drawn.panel.x.min = first.as_f64() - margin.as_f64();
        drawn
    }

    fn one_by_one(&self, Recording(rows): &Recording, grid: Grid) -> Option<Chart> {
        let all_fates = rows.iter().flat_map(|(_, fates)| fates);
        let last_served = all_fates
            .map(|fate| fate.time + fate.queued.unwrap_or_default())
            .max()?;
        let margin = (last_served - grid.start) / 12 + MICROSECOND;
        let mut drawn = self.time_line(grid.start, last_served, margin);
        let panel = &mut drawn.panel;
        panel.y = Axis::rows(rows.iter().map(|(rule, _)| rule.algorithm.to_string()));
        for (row, (rule, fates)) in (0..).zip(rows) {
            let colour = colour_of(rule.algorithm);
            for fate in fates {
                let at = (fate.time.as_f64(), -f64::from(row));
                if let Some(wait) = fate.queued.filter(|&wait| wait > Micros::ZERO) {
                    let served = (at.0 + wait.as_f64(), at.1 - 0.3);
                    panel.marks.push(Mark::Line {
                        points: vec![at, served],
                        colour,
                        width: 1.5,
                    });
                    panel.marks.push(dot(served, colour, Shape::Diamond, 6.0));
                }
                panel.marks.push(match fate.queued {
                    Some(_) => dot(at, colour, Shape::Circle, 9.0),
                    None => dot(at, INK, Shape::Cross, 9.0),
                });
            }
        }
        let legend = [
            (MUTED, Shape::Circle, "accepted"),
            (INK, Shape::Cross, "refused"),
            (MUTED, Shape::Diamond, "served after a wait"),
        ];
        let legend = legend.map(|(colour, shape, text)| (Swatch::Dot(colour, shape), text.into()));
        let quota = self.compared.all[0].quota();
        let caption = format!("Each request under {quota}, as each algorithm decided it.");
        let chart = Chart::new("requests", "Request by request", caption);
        assemble(chart.with_legend(legend.into()), 1, vec![drawn])
    }

    /// Each burst is a grey block, which is coloured as far as it was accepted.
    fn burst_by_burst(&self, Recording(rows): &Recording) -> Option<Chart> {
        let sent = &rows[0].1;
        let (first, last) = (sent.first()?.time, sent.last()?.time);
        let starts: Vec<Micros> = bursts_of(sent).map(|burst| burst[0].time).collect();
        let nearest = starts.windows(2).map(|pair| pair[1] - pair[0]).min()?;
        if nearest < (last - first) / 3 {
            return None;
        }
        let half_width = (last - first).as_f64() / 12.0;
        let largest = bursts_of(sent).map(<[Fate]>::len).max()? as f64;
        let accepted = |fates: &[Fate]| fates.iter().filter(|fate| fate.queued.is_some()).count();
        let mut drawn = self.time_line(first, last, (last - first) / 4 + MICROSECOND);
        let panel = &mut drawn.panel;
        panel.y =
            Axis::rows(rows.iter().map(|(rule, fates)| {
                format!("{}: {}", rule.algorithm, count(accepted(fates) as u64))
            }));
        for (row, (rule, fates)) in (0..).zip(rows) {
            let middle = -f64::from(row);
            for burst in bursts_of(fates) {
                let (time, through) = (burst[0].time.as_f64(), accepted(burst));
                let parts = [(burst.len(), OFFERED), (through, colour_of(rule.algorithm))];
                for (requests, colour) in parts.into_iter().filter(|part| part.0 > 0) {
                    panel.marks.push(Mark::Block {
                        from: (time - half_width, middle - 0.4),
                        to: (
                            time + half_width,
                            middle - 0.4 + 0.8 * requests as f64 / largest,
                        ),
                        colour,
                    });
                }
                panel.marks.push(Mark::Label {
                    at: (time + half_width, middle),
                    text: count(through as u64),
                });
            }
        }
        let legend = vec![
            (self.compared.swatch(), "accepted".into()),
            (Swatch::Fill(OFFERED), "refused".into()),
        ];
        let quota = self.compared.all[0].quota();
        let title = format!(
            "{} requests against a limit of {}",
            count(sent.len() as u64),
            quota.rate()
        );
        let caption = "Each block is a burst, with the number of its requests that got through.";
        let chart = Chart::new("requests", title, caption).with_legend(legend);
        assemble(chart, 1, vec![drawn])
    }
}
