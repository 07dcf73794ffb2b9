//! A policy whose every rule has an algorithm, ready to decide.

use super::{Contender, Rule, Rulebook, Scope, WrittenRule};
use crate::algorithm::Algorithm;
use crate::model::{Micros, Policy};

/// A rule's place in its policy, counted from 0.
pub type RuleId = u16;

/// All that a decision needs to know of a rule.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Terms {
    pub algorithm: Algorithm,
    pub policy: Policy,
    pub ban: Option<Micros>,
    pub counts_refused: bool,
}

impl Terms {
    pub fn rule(&self) -> Rule {
        Rule {
            algorithm: self.algorithm,
            policy: self.policy,
        }
    }

    pub fn capacity(&self) -> u64 {
        self.algorithm.capacity(&self.policy)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct RuleSet {
    pub book: Rulebook,
    pub contender: Contender,
    pub terms: Vec<Terms>,
}

impl RuleSet {
    pub(super) fn new(book: Rulebook, contender: Contender, unpinned: Algorithm) -> Self {
        let terms = |rule: &WrittenRule| Terms {
            algorithm: rule.algorithm.unwrap_or(unpinned),
            policy: rule.policy,
            ban: rule.ban,
            counts_refused: rule.counts_refused,
        };
        Self {
            terms: book.rules().iter().map(terms).collect(),
            book,
            contender,
        }
    }

    #[cfg(test)]
    pub fn of_one(rule: Rule, scope: Scope) -> Self {
        Rulebook::bare(rule.policy, scope).following(rule.algorithm)
    }

    pub fn lead(&self) -> Rule {
        self.terms[self.book.lead_index()].rule()
    }

    /// Returns the scope of a bare limit. Such a limit needs no selector, and has faster paths.
    pub fn bare_scope(&self) -> Option<Scope> {
        self.book.is_bare().then(|| self.book.lead().scope())
    }

    pub fn name_of(&self, rule: RuleId) -> &str {
        &self.book.rules()[usize::from(rule)].name
    }

    /// The longest that any rule can make a request wait.
    pub fn longest_queue(&self) -> Micros {
        let queues = self.terms.iter().filter(|terms| terms.algorithm.queues());
        let waits = queues.map(|Terms { policy, .. }| policy.rate().time_of(policy.burst));
        waits.max().unwrap_or_default()
    }

    /// Whether any rule makes requests wait.
    pub fn queues(&self) -> bool {
        self.terms.iter().any(|terms| terms.algorithm.queues())
    }
}
