//! The items for Rust callers. What is public here must keep working, so there is little of it.

mod rate_limiter;
mod rules;
mod rules_limiter;
mod summary;
mod trace;

pub use rate_limiter::RateLimiter;
pub use rules::Rules;
pub use rules_limiter::{RulesDecision, RulesLimiter};
pub use summary::{RuleSummary, RulesSummary, Summary, simulate, simulate_rules};
pub use trace::{Trace, TraceBuilder};
