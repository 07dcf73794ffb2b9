//! One variant under one algorithm, ready to be replayed.

use crate::rules::RuleSet;
use crate::scenario::Variant;
use crate::trace::Workload;

pub(super) struct Job<'a> {
    pub variant: &'a Variant,
    pub set: RuleSet,
    pub workload: &'a Workload,
}

impl<'a> Job<'a> {
    /// Makes one job for each variant and algorithm, ordered by variant and then by algorithm.
    pub fn all(variants: &'a [Variant], workload: &'a Workload) -> Vec<Self> {
        let jobs_of = |variant: &'a Variant| {
            variant.sets().map(move |set| Self {
                variant,
                set,
                workload,
            })
        };
        variants.iter().flat_map(jobs_of).collect()
    }
}
