//! What an upstream would meet with no limiter, to hold the limiters against.

use super::job::Job;
use crate::audit::Grid;
use crate::fleet;
use crate::model::Result;
use crate::scenario::{Scenario, Variant};
use crate::trace::Workload;
use crate::upstream::UpstreamFigures;

pub struct Unprotected {
    /// The first variant with this upstream and these clients.
    pub variant: Variant,
    pub figures: UpstreamFigures,
}

impl Unprotected {
    /// Makes one run for each different upstream and way of retrying.
    pub(super) fn all(scenario: &Scenario, workload: &Workload, grid: Grid) -> Result<Vec<Self>> {
        let mut all: Vec<Self> = Vec::new();
        for job in Job::all(&scenario.variants, workload)? {
            if job.variant.upstream.is_none() || all.iter().any(|known| known.is_for(job.variant)) {
                continue;
            }
            let figures = fleet::simulate_unprotected(job.fleet_run(scenario.seed, grid))?;
            all.extend(figures.map(|figures| Self {
                variant: job.variant.clone(),
                figures,
            }));
        }
        Ok(all)
    }

    pub fn is_for(&self, variant: &Variant) -> bool {
        let retry = |variant: &Variant| variant.fleet.as_ref()?.retry.clone();
        self.variant.upstream == variant.upstream && retry(&self.variant) == retry(variant)
    }
}
