//! What became of the requests upstream, behind each limiter and with none.

use std::cmp::Reverse;

use crate::figures::{Unit, UpstreamFigure};
use crate::model::Micros;
use crate::model::parse::Words;
use crate::model::text::{count, percent};
use crate::model::time::approximate;

use crate::report::document::{Block, Table};
use crate::report::plots::upstream::Protection;

use crate::upstream::UpstreamFigures;

pub fn cell(figures: &UpstreamFigures, figure: UpstreamFigure) -> String {
    match figure.unit() {
        Unit::Time if figures.reached() == figures.dropped => "-".into(),
        Unit::Time => approximate(Micros(figure.of(figures))),
        _ => count(figure.of(figures)),
    }
}

pub fn table(rows: &[Protection]) -> Vec<Block> {
    let Some(first) = rows.first() else {
        return Vec::new();
    };
    let headings = UpstreamFigure::all().map(UpstreamFigure::heading);
    let mut table = Table::new(1, ["", "reached it"].into_iter().chain(headings));
    table.meanings = vec!["Requests that the limiter let through, retries included."];
    table
        .meanings
        .extend(UpstreamFigure::all().map(UpstreamFigure::meaning));
    let is_one_upstream = rows
        .iter()
        .all(|row| row.figures.upstream == first.figures.upstream);
    for Protection { name, figures, .. } in rows {
        if !is_one_upstream {
            table.group(&figures.upstream.to_string());
        }
        let cells = UpstreamFigure::all().map(|figure| cell(figures, figure));
        table.push(
            [name.clone(), count(figures.reached())]
                .into_iter()
                .chain(cells),
        );
    }
    let heading = if is_one_upstream {
        format!("The upstream: {}", first.figures.upstream)
    } else {
        "The upstreams".into()
    };
    vec![Block::Heading(heading), Block::Table(table)]
}

/// Compares each run that has no limiter with the limiter behind which the fewest requests failed.
pub fn findings(rows: &[Protection], requests: u64) -> Vec<String> {
    let failures = |figures: &UpstreamFigures| figures.dropped + figures.timed_out;
    let outcome = |figures: &UpstreamFigures| {
        format!(
            "{} dropped or timed out, {} of requests completed, and a mean wait of {}",
            count(failures(figures)),
            percent(figures.completed, requests),
            cell(figures, UpstreamFigure::MeanWait)
        )
    };
    let sentence = |rows: &[Protection]| {
        let (unprotected, limiters) = rows.split_first()?;
        let rank = |Protection { figures, .. }: &&Protection| {
            (
                failures(figures),
                Reverse(figures.completed),
                figures.mean_wait,
            )
        };
        let best = limiters.iter().min_by_key(rank)?;
        let which = if limiters.len() > 1 {
            ", where the fewest failed"
        } else {
            ""
        };
        Some(format!(
            "With {}: {}. Behind {}{which}: {}.",
            unprotected.name,
            outcome(unprotected.figures),
            best.name,
            outcome(best.figures)
        ))
    };
    rows.chunk_by(|_, next| next.has_a_limiter)
        .filter_map(sentence)
        .collect()
}
