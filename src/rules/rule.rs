//! A limit on one key, and a set of such limits.

use super::selector::Scope;
use crate::algorithm::Algorithm;
use crate::model::{Decision, HttpReply, Micros, Policy};

/// An algorithm under a policy.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Rule {
    pub algorithm: Algorithm,
    pub policy: Policy,
}

impl Rule {
    /// Removes duplicate rules, keeping the order of first appearance.
    pub fn distinct(all: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut rules = Vec::new();
        for rule in all {
            if !rules.contains(&rule) {
                rules.push(rule);
            }
        }
        rules
    }

    /// What the client is told of a decision made at `time`.
    pub fn http(&self, time: Micros, decision: &Decision) -> HttpReply {
        decision.http(time, self.algorithm.capacity(&self.policy))
    }
}

/// A rule with its scope, which says whose requests share a key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ScopedRule {
    pub rule: Rule,
    pub scope: Scope,
}

/// Rules that decide each request together: it is accepted only if all of them have room.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RuleSet {
    rules: Vec<ScopedRule>,
}

impl RuleSet {
    /// Makes a set of rules. The audit judges the set's outcomes against `first`.
    pub fn new(first: ScopedRule, others: &[ScopedRule]) -> Self {
        Self {
            rules: [&[first], others].concat(),
        }
    }

    pub fn of_one(rule: Rule, scope: Scope) -> Self {
        Self::new(ScopedRule { rule, scope }, &[])
    }

    pub fn rules(&self) -> &[ScopedRule] {
        &self.rules
    }

    pub fn first(&self) -> ScopedRule {
        self.rules[0]
    }

    /// Returns the scope if all the rules have the same one. Each request then has the same key
    /// under every rule.
    pub fn shared_scope(&self) -> Option<Scope> {
        Some(self.first().scope)
            .filter(|&scope| self.rules.iter().all(|other| other.scope == scope))
    }
}
