//! Policies of several rules, and whole traces under them.

use std::str::FromStr;

use super::Trace;
use crate::algorithm::Algorithm;
use crate::audit::{Detail, Grid};
use crate::backend::Backend;
use crate::figures::{Figure, RuleFigure};
use crate::model::{Error, Result, Silent, bad_input};
use crate::rules::{Rulebook, WrittenRule};
use crate::run::Measurer;
use crate::scenario::{Variant, parse_policy};
use crate::trace::extras::Wants;

/// Several limits that decide each request together. It parses from the text of a policy file.
///
/// ```
/// use ratesim::{Algorithm, Rules, Trace, simulate_rules};
///
/// let rules: Rules = r#"
///     [[rule]]
///     name = "login"
///     where = "path=/login"
///     limit = "2/1m"
///
///     [[rule]]
///     name = "everyone"
///     scope = "global"
///     limit = "4/1m"
/// "#
/// .parse()?;
///
/// let mut trace = Trace::builder_for(&[&rules])?;
/// for (client, path) in [("alice", "/login"), ("bob", "/search")] {
///     for _ in 0..3 {
///         trace.push_with_fields(0, client, 1, &[("path", path)])?;
///     }
/// }
/// assert!(trace.push_with_fields(0, "eve", 1, &[("pth", "/login")]).is_err());
///
/// // Alice's third login is refused and charges nothing, which leaves room for two of Bob's.
/// let summary = simulate_rules(&trace.build()?, Algorithm::SlidingLog, &rules)?;
/// assert_eq!((summary.accepted, summary.keys_throttled), (4, 2));
/// assert_eq!((summary.rules[0].applied, summary.rules[0].rejected), (3, 1));
/// assert_eq!((summary.rules[1].applied, summary.rules[1].rejected), (6, 1));
/// # Ok::<(), ratesim::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Rules(pub(super) Rulebook);

impl FromStr for Rules {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse_policy("policy", text).map(Self)
    }
}

impl Rules {
    /// Makes limits on each client's own key from text such as `10/1s+1000/1h`. Each is named by
    /// its text.
    pub fn stacked(limits: &str) -> Result<Self> {
        Rulebook::stacked(&limits.parse()?).map(Self)
    }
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
    let workload = &trace.workload;
    let detail = Detail::Full(Grid::covering(
        &workload.facts,
        rules.0.lead().policy.window,
    ));
    let variant = Variant::of(rules.0.clone(), &[algorithm]);
    let series = Measurer::plain(workload, detail, &Silent)
        .measure(&[variant], None)?
        .remove(0);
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
