//! The most that any attacker can be served under some limits, by proof and not by trial.

use crate::model::Micros;
use crate::model::time::MICROSECOND;
use crate::policy::Terms;

/// The most that one rule accepts in any span of this length.
pub fn most_accepted(
    Terms {
        algorithm, quota, ..
    }: &Terms,
    span: Micros,
) -> u64 {
    if algorithm.has_burst() {
        return quota.rate().count_in(span).saturating_add(quota.burst - 1);
    }
    // Every window algorithm accepts at most the limit in each of its own windows.
    let windows_touched = (span - MICROSECOND).div_ceil(quota.window) + 1;
    let by_worst_case = algorithm
        .bound(quota)
        .saturating_mul(span.div_ceil(quota.window));
    by_worst_case.min(quota.limit.saturating_mul(windows_touched))
}

/// No attacker is served more than this in any span of this length.
pub fn most_served(rules: &[Terms], span: Micros) -> u64 {
    let queues = || {
        rules
            .iter()
            .filter(|terms| terms.algorithm.queues())
            .map(|terms| terms.quota)
    };
    // What is served in the span came in the span, or at most the longest wait before it.
    let longest_wait = queues()
        .map(|quota| quota.rate().time_of(quota.burst - 1) + MICROSECOND)
        .max();
    let arrival_span = span + longest_wait.unwrap_or_default();
    let accepted = rules.iter().map(|terms| most_accepted(terms, arrival_span));
    // A request is served at its turn in the slowest queue, and each queue spaces its turns.
    let turns = queues().map(|quota| {
        quota
            .rate()
            .count_in(span)
            .saturating_add(quota.at_once.min(quota.burst) - 1)
    });
    accepted
        .chain(turns.reduce(u64::saturating_add))
        .min()
        .unwrap_or(0)
}
