//! One variant under one algorithm, ready to be replayed.

use std::sync::LazyLock;

use crate::audit::Grid;
use crate::fleet::{Fleet, FleetRun};
use crate::model::Result;
use crate::model::text::quoted;
use crate::policy::{RuleSet, Selector};
use crate::scenario::Variant;
use crate::trace::{Workload, add_costs};

pub(super) struct Job<'a> {
    pub variant: &'a Variant,
    pub set: RuleSet,
    pub workload: &'a Workload,
}

impl<'a> Job<'a> {
    /// Makes one job for each variant and algorithm, ordered by variant and then by algorithm.
    pub fn all(variants: &'a [Variant], workload: &'a Workload) -> Result<Vec<Self>> {
        let jobs_of = |variant: &'a Variant| {
            variant.sets().map(move |set| Self {
                variant,
                set,
                workload,
            })
        };
        let jobs: Vec<Self> = variants.iter().flat_map(jobs_of).collect();
        jobs.iter().try_for_each(Self::check_costs)?;
        Ok(jobs)
    }

    /// What to simulate. An upstream with no fleet stands behind one gateway.
    pub fn fleet_run(&self, seed: u64, grid: Grid) -> FleetRun<'_> {
        static ONE_GATEWAY: LazyLock<Fleet> = LazyLock::new(Fleet::default);
        FleetRun {
            workload: self.workload,
            fleet: self.variant.fleet.as_ref().unwrap_or(&ONE_GATEWAY),
            set: &self.set,
            upstream: self.variant.upstream,
            seed,
            grid,
        }
    }

    /// A rule's own costs may add up to more than the trace's, which were checked as they were
    /// read.
    fn check_costs(&self) -> Result<()> {
        let selector = Selector::new(&self.set, &self.workload.legend);
        let attempts = self.variant.fleet.as_ref().map_or(1, Fleet::most_attempts);
        for (rule, terms) in (0..).zip(&self.set.terms) {
            let times_charged = if terms.counts_refused { attempts } else { 1 };
            let total = selector
                .total_cost(rule, &self.workload.facts)
                .saturating_mul(times_charged);
            add_costs(0, total).map_err(|error| {
                error.at(format!("the rule {}", quoted(self.set.name_of(rule))))
            })?;
        }
        Ok(())
    }
}
