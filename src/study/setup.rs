//! The limiter whose limit is sought.

use crate::fleet::Fleet;
use crate::model::Quota;
use crate::policy::{Classes, Policy, Rule, Scope};
use crate::scenario::Variant;

/// Everything about a limiter that a search leaves as it is.
#[derive(Clone)]
pub struct Setup {
    /// The search changes only the limit and the burst of this template.
    pub template: Quota,
    /// The search moves the lead rule.
    pub policy: Policy,
    pub fleet: Option<Fleet>,
    pub classes: Classes,
    pub seed: u64,
}

impl Setup {
    /// One limiter with a limit for each key.
    pub fn plain(template: Quota) -> Self {
        Self {
            template,
            policy: Policy::of_limit(template, Scope::Key),
            fleet: None,
            classes: Classes::default(),
            seed: 0,
        }
    }

    pub fn scope(&self) -> Scope {
        self.policy.lead().scope()
    }

    /// Puts `rule` in the place of the lead rule. The other rules that are not pinned follow its
    /// algorithm.
    pub(super) fn policy_with(&self, rule: Rule) -> Policy {
        let mut policy = self.policy.clone();
        let lead = policy.lead_index();
        policy.rules_mut()[lead].quota = rule.quota;
        policy
    }

    pub fn variants(&self, rules: &[Rule]) -> Vec<Variant> {
        let variant = |&rule: &Rule| Variant {
            fleet: self.fleet.clone(),
            ..Variant::of(self.policy_with(rule), &[rule.algorithm])
        };
        rules.iter().map(variant).collect()
    }
}
