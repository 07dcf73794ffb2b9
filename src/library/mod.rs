//! The items for Rust callers. What is public here must keep working, so there is little of it.

mod rules;
mod rules_limiter;
mod trace;

pub use rules::{RuleSummary, Rules, RulesSummary, simulate_rules};
pub use rules_limiter::{RulesDecision, RulesLimiter};
pub use trace::{Summary, Trace, TraceBuilder, simulate};
