//! The most that any attacker can be served under some limits, by proof and not by trial.

use crate::model::Micros;
use crate::model::time::MICROSECOND;
use crate::rules::Terms;

/// The most that one rule accepts in any span of this length.
fn most_accepted(
    Terms {
        algorithm, policy, ..
    }: &Terms,
    span: Micros,
) -> u64 {
    if algorithm.has_burst() {
        return policy
            .rate()
            .count_in(span)
            .saturating_add(policy.burst - 1);
    }
    // Every window algorithm accepts at most the limit in each of its own windows.
    let windows_touched = (span - MICROSECOND).div_ceil(policy.window) + 1;
    let by_worst_case = algorithm
        .bound(policy)
        .saturating_mul(span.div_ceil(policy.window));
    by_worst_case.min(policy.limit.saturating_mul(windows_touched))
}

/// No attacker is served more than this in any span of this length.
pub fn most_served(rules: &[Terms], span: Micros) -> u64 {
    let queues = || {
        rules
            .iter()
            .filter(|terms| terms.algorithm.queues())
            .map(|terms| terms.policy)
    };
    // What is served in the span came in the span, or at most the longest wait before it.
    let longest_wait = queues()
        .map(|policy| policy.rate().time_of(policy.burst - 1) + MICROSECOND)
        .max();
    let arrival_span = span + longest_wait.unwrap_or_default();
    let accepted = rules.iter().map(|terms| most_accepted(terms, arrival_span));
    // A request is served at its turn in the slowest queue, and each queue spaces its turns.
    let turns = queues().map(|policy| {
        policy
            .rate()
            .count_in(span)
            .saturating_add(policy.at_once.min(policy.burst) - 1)
    });
    accepted
        .chain(turns.reduce(u64::saturating_add))
        .min()
        .unwrap_or(0)
}
