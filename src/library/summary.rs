//! Replays a whole trace, and sums up what happened.

use super::{Rules, Trace};
use crate::algorithm::Algorithm;
use crate::audit::{Detail, Grid};
use crate::backend::Backend;
use crate::figures::{Figure, RuleFigure};
use crate::model::{Result, Silent, bad_input};
use crate::policy::{Policy, Scope, WrittenRule};
use crate::run::{Measurer, Series};
use crate::scenario::Variant;
use crate::trace::extras::Wants;

/// What an algorithm did to a trace.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// Requests that were accepted.
    pub accepted: u64,
    /// Requests that were rejected.
    pub rejected: u64,
    /// The most cost served for one key in any span as long as the window.
    pub peak_window: u64,
    /// Served requests that an exact limiter behind this one would have refused.
    pub leaked: u64,
    /// Rejected requests that had room in their window.
    pub wrongly_rejected: u64,
    /// Keys with at least one rejection.
    pub keys_throttled: u64,
    /// The longest wait in the leaky bucket's queue.
    pub max_delay_us: u64,
    /// The state of all live keys at its fullest, by the memory model.
    pub memory_bytes: u64,
}

/// What a policy of rules did to a trace.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct RulesSummary {
    /// Requests that were accepted.
    pub accepted: u64,
    /// Requests that were rejected.
    pub rejected: u64,
    /// The trace's own keys that had at least one rejection.
    pub keys_throttled: u64,
    /// The longest wait in any rule's queue.
    pub max_delay_us: u64,
    /// The state of all the rules' live keys at its fullest, by the memory model.
    pub memory_bytes: u64,
    /// Each rule's own figures, in the policy's order.
    pub rules: Vec<RuleSummary>,
}

/// What one rule saw and refused.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct RuleSummary {
    /// The rule's name.
    pub name: String,
    /// Requests that it applied to.
    pub applied: u64,
    /// Requests that it was the first in the policy to refuse.
    pub rejected: u64,
    /// How many of its own keys those requests had.
    pub keys_throttled: u64,
    /// The most cost served for one of its keys in any span as long as its window. This and
    /// `leaked` are 0 for a `concurrent` rule, which has no window.
    pub peak_window: u64,
    /// Served requests that an exact limiter with this rule's limit would have refused.
    pub leaked: u64,
}

/// Replays the trace through the algorithm, each key on its own, and audits the outcome.
///
/// It fails only if a trace in a temporary file cannot be read back.
pub fn simulate(trace: &Trace, algorithm: Algorithm, policy: crate::Policy) -> Result<Summary> {
    let series = replay(trace, algorithm, Policy::of_limit(policy, Scope::Key))?;
    Ok(Summary {
        accepted: series.audit.accepted,
        rejected: series.audit.rejected,
        peak_window: series.audit.worst.peak,
        leaked: series.audit.leaked,
        wrongly_rejected: series.audit.wrongly_rejected,
        keys_throttled: series.audit.keys_throttled,
        max_delay_us: series.audit.max_delay.0,
        memory_bytes: series.figure(Figure::MemoryBytes),
    })
}

/// Replays the trace through the rules, and audits the outcome. `algorithm` is for the rules that
/// name none.
///
/// Rules that name fields need a trace from [`Trace::builder_for`]. Rules with different keys need
/// one that fits in 2 GiB. A `concurrent` rule needs the field `duration`, in seconds.
pub fn simulate_rules(trace: &Trace, algorithm: Algorithm, rules: &Rules) -> Result<RulesSummary> {
    let mut wants = Wants::default();
    rules.0.add_to(&mut wants)?;
    if !wants.is_empty() && !trace.built_for.contains(rules) {
        return Err(bad_input!(
            "the trace has not kept the fields that these rules need: start it with \
             Trace::builder_for"
        ));
    }
    let series = replay(trace, algorithm, rules.0.clone())?;
    let summary = |(index, rule): (usize, &WrittenRule)| {
        let figure = |figure| {
            series
                .rule_figure(Backend::MEMORY, index, figure)
                .unwrap_or(0)
        };
        RuleSummary {
            name: rule.name.clone(),
            applied: figure(RuleFigure::Applied),
            rejected: figure(RuleFigure::Rejected),
            keys_throttled: figure(RuleFigure::KeysThrottled),
            peak_window: figure(RuleFigure::PeakWindow),
            leaked: figure(RuleFigure::Leaked),
        }
    };
    Ok(RulesSummary {
        accepted: series.audit.accepted,
        rejected: series.audit.rejected,
        keys_throttled: series.audit.keys_throttled,
        max_delay_us: series.audit.max_delay.0,
        memory_bytes: series.figure(Figure::MemoryBytes),
        rules: rules.0.rules().iter().enumerate().map(summary).collect(),
    })
}

fn replay(Trace { workload, .. }: &Trace, algorithm: Algorithm, policy: Policy) -> Result<Series> {
    let detail = Detail::Full(Grid::covering(&workload.facts, policy.lead().quota.window));
    let variant = Variant::of(policy, &[algorithm]);
    Ok(Measurer::plain(workload, detail, &Silent)
        .measure(&[variant], None)?
        .remove(0))
}
