//! The charts of `verify`.

use crate::audit::Timeline;
use crate::model::{Clock, Micros};
use crate::report::chart::palette::{EDGE, HUES, INK};
use crate::report::chart::{Axis, Chart, Colour, Mark, Panel, Shape, Swatch, Unit};
use crate::report::plots::steps::Steps;
use crate::verify::server::Verdict;

const WRONGLY_SERVED: Colour = HUES[0];
const WRONGLY_REFUSED: Colour = HUES[1];

/// Three panels on one scale: the logged refusals, and the two kinds of difference.
pub fn log_chart(timelines: [&Timeline; 3], end: Micros, width: &str, clock: Clock) -> Chart {
    let start = timelines[0].start;
    let steps = timelines.map(|timeline| Steps::of(timeline, &(start..end), usize::MAX));
    let highest = steps.iter().map(Steps::highest).max().unwrap_or(0);
    let looks = [
        ("refused in the log", EDGE),
        ("served, but predicted to be refused", WRONGLY_SERVED),
        ("refused, but predicted to be served", WRONGLY_REFUSED),
    ];
    let panel = |(steps, (title, colour)): (&Steps, (&str, Colour))| {
        let amount = Axis::up_to(highest as f64, Unit::Count, "requests");
        Panel {
            marks: steps.above(0, colour),
            ..Panel::new(title, Axis::time(start, end, clock), amount)
        }
    };
    let caption = format!(
        "Requests in each {width}. The lower two panels are empty if the log follows the policy."
    );
    Chart::new("differences", "Where the log and the policy part", caption)
        .with_panels(1, steps.iter().zip(looks).map(panel).collect())
}

/// A mark for each request.
pub fn server_chart(verdict: &Verdict) -> Chart {
    let start = verdict
        .replies
        .iter()
        .map(|reply| reply.sent)
        .min()
        .unwrap_or_default();
    let end = verdict
        .replies
        .iter()
        .map(|reply| reply.sent - start)
        .max()
        .unwrap_or_default();
    let contradictions = &verdict.closest().judgement.contradictions;
    let outcomes = [
        ("served", false, false, INK, Shape::Circle),
        ("refused", true, false, EDGE, Shape::Cross),
        (
            "served with no room",
            false,
            true,
            WRONGLY_SERVED,
            Shape::Diamond,
        ),
        (
            "refused with room",
            true,
            true,
            WRONGLY_REFUSED,
            Shape::Square,
        ),
    ];
    let mut panel = Panel::new(
        "",
        Axis::time(Micros::ZERO, end + end / 30, Clock::Relative),
        Axis::up_to(verdict.replies.len() as f64, Unit::Count, "request"),
    );
    let mut legend = Vec::new();
    for (name, is_refused, is_wrong, colour, shape) in outcomes {
        let rows = (0..verdict.replies.len()).filter(|&row| {
            verdict.is_refused(row) == is_refused && contradictions[row].is_some() == is_wrong
        });
        let points: Vec<_> = rows
            .map(|row| {
                (
                    (verdict.replies[row].sent - start).as_f64(),
                    row as f64 + 1.0,
                )
            })
            .collect();
        if !points.is_empty() {
            legend.push((Swatch::Dot(colour, shape), name.to_owned()));
            panel.marks.push(Mark::Dots {
                points,
                colour,
                shape,
                radius: 3.0,
            });
        }
    }
    let caption =
        "Each request at the time when it was sent. An upright run is a simultaneous burst.";
    Chart {
        legend,
        ..Chart::new("replies", "What the server answered", caption).with_panels(1, vec![panel])
    }
}
