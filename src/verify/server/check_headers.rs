//! Holds the figures in replies' headers against what the policy could have given.

use std::ops::RangeInclusive;

use serde::Serialize;

use super::headers::{Meaning, Statement, Value, statements};
use super::send::Reply;
use crate::model::Micros;
use crate::model::text::{count, quoted};
use crate::model::time::SECOND;
use crate::verify::timing::{Plausible, Sighting};

/// How one header fared over all the replies.
#[derive(Serialize)]
pub struct HeaderResult {
    pub header: String,
    pub checked: u64,
    pub wrong: u64,
    /// The first that is wrong, in words.
    pub example: Option<String>,
    /// Whether it is a `Retry-After` that is always the policy's longest wait. That is never too
    /// short, and is all that nginx can send, so it passes.
    pub is_constant: bool,
}

/// The sightings are on the server's clock, and `plausible` has the ranges for each.
pub fn check_headers(
    replies: &[Reply],
    sightings: &[Sighting],
    plausible: &[Vec<Plausible>],
) -> Vec<HeaderResult> {
    let mut by_source: Vec<Vec<(usize, Statement)>> = Vec::new();
    for (row, reply) in replies.iter().enumerate() {
        let is_judged = |said: &Statement| {
            !plausible[row].is_empty()
                && (said.meaning != Meaning::RetryAfter || sightings[row].is_refused)
        };
        for said in statements(&reply.headers).into_iter().filter(is_judged) {
            match by_source
                .iter_mut()
                .find(|known| known[0].1.source == said.source)
            {
                Some(known) => known.push((row, said)),
                None => by_source.push(vec![(row, said)]),
            }
        }
    }
    let result = |all: Vec<(usize, Statement)>| {
        let wrong = all.iter().filter_map(|(row, said)| {
            let expected = objection(said, sightings[*row], &plausible[*row])?;
            let number = count(*row as u64 + 1);
            Some(format!(
                "request {number} got {}, where the policy gives {expected}",
                quoted(&said.text)
            ))
        });
        let mut wrong: Vec<String> = wrong.collect();
        let is_constant = !wrong.is_empty()
            && all
                .iter()
                .all(|(row, said)| is_the_longest_wait(said, &plausible[*row]));
        wrong.retain(|_| !is_constant);
        HeaderResult {
            header: all[0].1.source.clone(),
            checked: all.len() as u64,
            wrong: wrong.len() as u64,
            example: wrong.into_iter().next(),
            is_constant,
        }
    };
    by_source.into_iter().map(result).collect()
}

fn is_the_longest_wait(said: &Statement, rules: &[Plausible]) -> bool {
    let waits = rules.iter().filter_map(|rule| rule.wait.as_ref());
    let needed = waits.map(|wait| *wait.start()).max().unwrap_or_default();
    let is_longest = |rule: &Plausible| {
        let longest = rule.longest_wait.next_multiple_of(SECOND);
        said.value == Value::Span(longest) && longest >= needed
    };
    said.meaning == Meaning::RetryAfter && rules.iter().any(is_longest)
}

/// Says what the figure should have been, unless it is right. A figure may be about any of the
/// rules that apply, but a wait must cover them all.
fn objection(said: &Statement, sighting: Sighting, rules: &[Plausible]) -> Option<String> {
    let counts = |range: fn(&Plausible) -> Vec<RangeInclusive<u64>>| {
        let ranges: Vec<_> = rules.iter().flat_map(range).collect();
        let is_right = matches!(said.value, Value::Count(given) if ranges.iter().any(|range| range.contains(&given)));
        (!is_right).then(|| in_words(ranges, ""))
    };
    let times = |ranges: Vec<RangeInclusive<Micros>>| {
        let is_right = ranges.iter().any(|range| match said.value {
            Value::Span(given) => range.contains(&given),
            // The server's clock is known only to the second.
            Value::Time(given) => {
                let earliest = (sighting.earliest + *range.start()).saturating_sub(2 * SECOND);
                (earliest..=sighting.latest + *range.end() + 2 * SECOND).contains(&given)
            }
            Value::Count(_) | Value::Unreadable => false,
        });
        let in_seconds =
            |range: &RangeInclusive<Micros>| range.start().div_ceil(SECOND)..=*range.end() / SECOND;
        (!is_right).then(|| in_words(ranges.iter().map(in_seconds).collect(), " s"))
    };
    // A server may round a wait up, or add one to its whole seconds.
    let rounded_up = |wait: Micros| (wait / SECOND + 1) * SECOND;
    let rounded_down = |wait: Micros| wait - wait % SECOND;
    match said.meaning {
        Meaning::Limit => counts(|rule| {
            [rule.terms.policy.limit, rule.terms.capacity()]
                .map(|limit| limit..=limit)
                .into()
        }),
        Meaning::Remaining => counts(|rule| vec![rule.remaining.clone()]),
        Meaning::Window => {
            let windows = rules.iter().map(|rule| rule.terms.policy.window);
            times(
                windows
                    .map(|window| window..=window.next_multiple_of(SECOND))
                    .collect(),
            )
        }
        Meaning::Reset => {
            let resets = rules.iter().map(|rule| &rule.reset);
            times(
                resets
                    .map(|reset| rounded_down(*reset.start())..=rounded_up(*reset.end()))
                    .collect(),
            )
        }
        Meaning::RetryAfter => {
            let waits: Vec<_> = rules
                .iter()
                .map(|rule| rule.wait.as_ref())
                .collect::<Option<_>>()?;
            let least = waits.iter().map(|wait| *wait.start()).max()?;
            let most = waits.iter().map(|wait| *wait.end()).max()?;
            times(vec![least..=rounded_up(most)])
        }
    }
}

fn in_words(mut ranges: Vec<RangeInclusive<u64>>, unit: &str) -> String {
    ranges.dedup();
    let words = ranges
        .iter()
        .map(|range| match range.start() >= range.end() {
            true => format!("{}{unit}", count(*range.start())),
            false => format!("{} to {}{unit}", count(*range.start()), count(*range.end())),
        });
    words.collect::<Vec<_>>().join(" or ")
}
