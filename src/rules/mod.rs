//! What is limited, and by which key.
//!
//! A policy is a [`RuleSet`]. The selector ([`select`]) gives each request its key under each rule,
//! and nothing after it knows whether that key is a client's or everyone's.

mod rule;
mod selector;

#[cfg(test)]
pub use rule::ScopedRule;
pub use rule::{Rule, RuleSet};
pub use selector::{Keyed, Scope, select};
