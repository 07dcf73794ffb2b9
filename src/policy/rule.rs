//! A limit on one key.

use crate::algorithm::Algorithm;
use crate::model::{Decision, HttpReply, Micros, Quota};

/// An algorithm under a policy.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
pub struct Rule {
    pub algorithm: Algorithm,
    #[serde(flatten)]
    pub quota: Quota,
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
        decision.http(time, self.algorithm.capacity(&self.quota))
    }
}
