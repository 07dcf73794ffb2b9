//! What is limited, by which key, and how several limits decide together.
//!
//! ```text
//! request ─▶ selector ─▶ a claim for each rule that applies ─▶ check all ─▶ charge all ─▶ ruling
//! ```
//!
//! A [`Rulebook`] is a policy as it was written, and a [`RuleSet`] is one with every algorithm
//! settled. The [`Selector`] turns a request into [`Claim`]s, and nothing after it knows of fields
//! or conditions. [`admit`] decides them against [`Accounts`], wherever those are kept.

mod contender;
mod counting;
mod coverage;
mod decide;
mod matcher;
mod online;
mod routing;
mod rule;
mod rulebook;
mod scope;
mod script;
mod selector;
mod set;
mod stack;
mod tables;
#[cfg(test)]
mod tests;
mod written;

pub use contender::Contender;
pub use counting::Counting;
pub use coverage::{Coverage, Unmatched};
pub use decide::{
    Account, Accounts, Change, Claim, Refusal, Ruling, Verdict, admit, enforce, is_charged, report,
};
pub use online::OnlineLimiter;
pub use routing::{Route, Routing, RuleUse};
pub use rule::Rule;
pub use rulebook::Rulebook;
pub use scope::{Keyed, Scope, select};
pub use selector::{KeyColumn, Selector};
pub use set::{RuleId, RuleSet, Terms};
pub use stack::Stack;
pub use tables::Tables;
pub use written::{Condition, RuleCost, RuleKey, WrittenRule};
