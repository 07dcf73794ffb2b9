//! Finds the few clients, if any, without whom a far lower limit would meet the target.

use super::answer::{self, Edge};
use super::other_traces;
use super::question::Question;
use crate::audit::{Audit, Throttled};
use crate::model::{Progress, Result};
use crate::policy::Rule;
use crate::run::OpenPoints;
use crate::study::search::{Searcher, Shape};
use crate::trace::Workload;

/// "A few" is at most this many clients, and at most a quarter of them all.
const MOST_CLIENTS: u64 = 5;

pub struct Drivers {
    pub keys: Vec<Vec<u8>>,
    /// How many requests they sent, and how many everyone else did.
    pub requests: u64,
    pub other_requests: u64,
    /// Each algorithm's answer without them.
    pub edges: Vec<Edge>,
    /// The recommended algorithm's answer without them.
    pub rule: Rule,
}

/// Finds the clients that drive the answer: those whose removal at least halves it. The search then
/// repeats on the rest, who may have drivers of their own.
pub fn find(
    of_all: &Searcher,
    open: &OpenPoints,
    question: &Question,
    recommended: Rule,
    progress: &dyn Progress,
) -> Result<Option<Drivers>> {
    let workload = of_all.workload;
    let most =
        (workload.facts.keys / 4).clamp(u64::from(workload.facts.keys > 2), MOST_CLIENTS) as usize;
    // The question is what the others need if the drivers use up none of their limits.
    let open = open.without_neighbours();
    let edges_without = |rest: &Workload, shapes: &[Shape]| {
        let other_traces = other_traces(question, &open, rest)?;
        let searcher = Searcher::under_every_reading(rest, &question.setup, &other_traces)?;
        answer::edges(question, &searcher, shapes, progress)
    };
    let shape = question.shape_of(recommended.algorithm);
    let mut keys: Vec<Vec<u8>> = Vec::new();
    let mut rule = recommended;
    let mut rest: Option<Workload> = None;
    while keys.len() < most {
        let of_the_rest = rest
            .as_ref()
            .map(|rest| Searcher::new(rest, &question.setup))
            .transpose()?;
        let searcher = of_the_rest.as_ref().unwrap_or(of_all);
        let half = question.given.sought_in(&rule.quota) / 2;
        let Some(halved) = searcher.rule(shape, half) else {
            break;
        };
        let audit = searcher.measure(&[halved], progress)?.remove(0).audit;
        let suspects = suspects(question, &audit, searcher.keys, most - keys.len());
        let more_keys: Vec<Vec<u8>> = keys
            .iter()
            .cloned()
            .chain(suspects.iter().map(|client| client.key.to_vec()))
            .collect();
        if suspects.is_empty() {
            break;
        }
        let Some(others) = workload.without(&more_keys)? else {
            break;
        };
        let lower = edges_without(&others, &[shape])?[0].rule();
        let Some(lower) = lower.filter(|lower| question.given.sought_in(&lower.quota) <= half)
        else {
            break;
        };
        keys = more_keys;
        rule = lower;
        rest = Some(others);
    }
    let Some(rest) = rest else { return Ok(None) };
    let edges = edges_without(&rest, &question.shapes())?;
    let other_requests = rest.facts.requests;
    Ok(Some(Drivers {
        keys,
        requests: workload.facts.requests - other_requests,
        other_requests,
        edges,
        rule,
    }))
}

/// Returns the shortest run of the most throttled clients whose removal might let the audited rule
/// meet the target.
fn suspects<'a>(question: &Question, audit: &'a Audit, keys: u64, most: usize) -> &'a [Throttled] {
    let ranked = &audit.throttled.top()[..most.min(audit.throttled.top().len())];
    if question.setup.policy.mixes_clients() {
        // Under one limit for all, a heavy client gets others refused too, so only its own share
        // can be judged.
        return &ranked[..ranked.partition_point(|client| 5 * client.rejected >= audit.rejected)];
    }
    let others_meet_the_target = |&count: &usize| {
        let left_out = &ranked[..count];
        let requests = audit.requests() - left_out.iter().map(|client| client.offered).sum::<u64>();
        let rejected = audit.rejected - left_out.iter().map(|client| client.rejected).sum::<u64>();
        let throttled = audit.keys_throttled - count as u64;
        question
            .target
            .rejected
            .is_none_or(|share| rejected <= share.of(requests))
            && question
                .target
                .throttled_keys
                .is_none_or(|share| throttled <= share.of(keys - count as u64))
    };
    &ranked[..(1..=ranked.len()).find(others_meet_the_target).unwrap_or(0)]
}
