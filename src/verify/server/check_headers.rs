//! Compares the figures in replies' headers with what the policy could have given.

use std::ops::RangeInclusive;

use serde::Serialize;

use super::clock::Doubt;
use super::headers::{Meaning, Statement, Value, statements};
use super::send::Reply;
use crate::model::Micros;
use crate::model::text::{count, quoted};
use crate::model::time::{MILLISECOND, SECOND, approximate};
use crate::policy::Terms;
use crate::verify::timing::{Plausible, Sighting};

/// How one header fared over all the replies.
#[derive(Serialize)]
pub struct HeaderResult {
    pub header: String,
    pub checked: u64,
    pub wrong: u64,
    /// Describes the first wrong value of this header.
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
    doubt: Doubt,
) -> Vec<HeaderResult> {
    let mut by_source: Vec<Vec<(usize, Statement)>> = Vec::new();
    for (row, reply) in replies.iter().enumerate() {
        let is_judged = |said: &Statement| {
            let has_a_right_value = !plausible[row].is_empty()
                && (said.meaning != Meaning::RetryAfter || sightings[row].is_refused);
            has_a_right_value || matches!(said.value, Value::Malformed(_))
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
            let objection = objection(said, sightings[*row], &plausible[*row], doubt)?;
            let number = count(*row as u64 + 1);
            Some(format!(
                "request {number} got {}, {objection}",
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

/// Says what the figure should have been, unless it is right.
fn objection(
    said: &Statement,
    sighting: Sighting,
    rules: &[Plausible],
    doubt: Doubt,
) -> Option<String> {
    let in_seconds = |spans: Vec<RangeInclusive<Micros>>| {
        let whole =
            |span: &RangeInclusive<Micros>| span.start().div_ceil(SECOND)..=*span.end() / SECOND;
        in_words(spans.iter().map(whole).collect(), " s")
    };
    match said.value {
        Value::Malformed(syntax) => Some(format!("but it must be {syntax}")),
        Value::Count(given) => {
            let counts = right_counts(said.meaning, rules);
            let is_right = counts.iter().any(|range| range.contains(&given));
            (!is_right).then(|| format!("where the policy gives {}", in_words(counts, "")))
        }
        Value::Span(given) => {
            let spans = right_spans(said.meaning, rules)?;
            let is_right = spans.iter().any(|range| range.contains(&given));
            (!is_right).then(|| format!("where the policy gives {}", in_seconds(spans)))
        }
        Value::Time(given) => {
            let is_right = waits(said.meaning, rules)?
                .iter()
                .any(|wait| right_times(said.meaning, wait, sighting, doubt).contains(&given));
            let when = match given.checked_sub(sighting.earliest) {
                Some(later) => format!("{} after", approximate(later)),
                None => format!("{} before", approximate(sighting.earliest - given)),
            };
            let spans = in_seconds(right_spans(said.meaning, rules)?);
            (!is_right).then(|| {
                format!("which is {when} it was sent, where the policy gives {spans} after")
            })
        }
    }
}

/// A server may round a wait up, or add one to its whole seconds.
fn rounded_up(time: Micros) -> Micros {
    (time / SECOND + 1) * SECOND
}

fn rounded_down(time: Micros) -> Micros {
    time - time % SECOND
}

/// The quotas and windows that describe a rule. A bucket may give its burst and the time that this
/// takes to refill, which is the same rate.
fn descriptions(rule: &Plausible) -> [(u64, RangeInclusive<Micros>); 2] {
    let Terms { quota, .. } = rule.terms;
    let capacity = rule.terms.capacity();
    let refill = quota.rate().time_of(capacity);
    [(quota.limit, quota.window), (capacity, refill)].map(|(quota, window)| {
        (
            quota,
            rounded_down(window).max(SECOND)..=window.next_multiple_of(SECOND),
        )
    })
}

/// A figure may be about any of the rules that apply.
fn right_counts(meaning: Meaning, rules: &[Plausible]) -> Vec<RangeInclusive<u64>> {
    if meaning == Meaning::Remaining {
        return rules.iter().map(|rule| rule.remaining.clone()).collect();
    }
    let mut quotas: Vec<_> = rules.iter().flat_map(descriptions).collect();
    // A window that matches no rule is reported as wrong already, so the quota beside it may be any
    // rule's.
    if let Meaning::LimitPer(given) = meaning
        && quotas.iter().any(|(_, window)| window.contains(&given))
    {
        quotas.retain(|(_, window)| window.contains(&given));
    }
    quotas.into_iter().map(|(quota, _)| quota..=quota).collect()
}

/// The exact waits that a reset or a `Retry-After` may stand for. A reset may be that of any rule,
/// but a `Retry-After` must cover them all. It is `None` if the request would never fit.
fn waits(meaning: Meaning, rules: &[Plausible]) -> Option<Vec<RangeInclusive<Micros>>> {
    if meaning == Meaning::Reset {
        return Some(rules.iter().map(|rule| rule.reset.clone()).collect());
    }
    let waits: Vec<_> = rules
        .iter()
        .map(|rule| rule.wait.as_ref())
        .collect::<Option<_>>()?;
    let least = waits.iter().map(|wait| *wait.start()).max()?;
    let most = waits.iter().map(|wait| *wait.end()).max()?;
    Some(vec![least..=most])
}

/// A reset may be cut to a whole second. A client that obeys `Retry-After` must not come too soon.
fn soonest(meaning: Meaning, exact: Micros) -> Micros {
    if meaning == Meaning::Reset {
        rounded_down(exact)
    } else {
        exact
    }
}

fn right_spans(meaning: Meaning, rules: &[Plausible]) -> Option<Vec<RangeInclusive<Micros>>> {
    if meaning == Meaning::Window {
        return Some(
            rules
                .iter()
                .flat_map(descriptions)
                .map(|(_, window)| window)
                .collect(),
        );
    }
    let rounded =
        |wait: RangeInclusive<Micros>| soonest(meaning, *wait.start())..=rounded_up(*wait.end());
    Some(waits(meaning, rules)?.into_iter().map(rounded).collect())
}

/// The instants on the server's clock that may stand for the end of this wait.
fn right_times(
    meaning: Meaning,
    wait: &RangeInclusive<Micros>,
    sighting: Sighting,
    doubt: Doubt,
) -> RangeInclusive<Micros> {
    // The least wait is that of a request that came as late as it can.
    let first = match *wait.start() {
        Micros::ZERO => sighting.earliest,
        least => sighting.latest + least,
    };
    let first = soonest(meaning, first.saturating_sub(doubt.behind));
    let last = rounded_up(sighting.latest + doubt.ahead + rounded_up(*wait.end()));
    // A server may name the last millisecond of a window in place of the first of the next.
    first.saturating_sub(MILLISECOND)..=last
}

fn in_words(mut ranges: Vec<RangeInclusive<u64>>, unit: &str) -> String {
    ranges.dedup();
    let words = ranges.iter().map(|range| {
        if range.start() >= range.end() {
            format!("{}{unit}", count(*range.start()))
        } else {
            format!("{} to {}{unit}", count(*range.start()), count(*range.end()))
        }
    });
    words.collect::<Vec<_>>().join(" or ")
}
