//! One variant under one algorithm, ready to be replayed.

use crate::model::Result;
use crate::rules::{Keyed, Rule, RuleSet, select};
use crate::scenario::Variant;
use crate::trace::Workload;

#[derive(Clone, Copy)]
pub(super) struct Job<'a> {
    pub variant: &'a Variant,
    pub rule: Rule,
    pub keyed: Keyed<'a>,
}

impl<'a> Job<'a> {
    /// Makes one job for each variant and algorithm, ordered by variant and then by algorithm.
    pub fn all(variants: &'a [Variant], workload: &'a Workload) -> Result<Vec<Self>> {
        let mut jobs = Vec::new();
        for variant in variants {
            let keyed = select(workload, variant.scope)?;
            jobs.extend(variant.rules().map(|rule| Self {
                variant,
                rule,
                keyed,
            }));
        }
        Ok(jobs)
    }

    pub fn rule_set(&self) -> RuleSet {
        self.variant.rule_set(self.rule)
    }
}
