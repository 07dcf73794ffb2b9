//! Puts one workload through variants: in memory or through a fleet, and then on a real store.

use rayon::prelude::*;

use super::decisions::{DecisionSink, replay_in_full};
use super::job::Job;
use super::repeat::Repetition;
use super::series::Series;
use super::store_choice::obstacle;
use crate::audit::{Detail, Grid};
use crate::backend::Store;
use crate::fleet::{self, Observer};
use crate::model::{Progress, Result};
use crate::policy::RuleSet;
use crate::replay::{self, Measured, audit_in_order};
use crate::scenario::Variant;
use crate::trace::Workload;

/// The memory budget allows for this many fleets at once.
const FLEETS_AT_ONCE: usize = 2;

/// Measures what variants do to one workload.
pub struct Measurer<'a> {
    pub workload: &'a Workload,
    pub seed: u64,
    pub detail: Detail,
    pub store: Option<&'a dyn Store>,
    pub progress: &'a dyn Progress,
}

impl<'a> Measurer<'a> {
    /// Makes a measurer that uses no real store. It is for variants without a fleet, which need no
    /// seed.
    pub fn plain(workload: &'a Workload, detail: Detail, progress: &'a dyn Progress) -> Self {
        Self {
            workload,
            seed: 0,
            detail,
            store: None,
            progress,
        }
    }

    /// Returns one series for each variant and algorithm, ordered by variant and then by algorithm.
    pub fn measure(
        &self,
        variants: &[Variant],
        decisions: Option<DecisionSink>,
    ) -> Result<Vec<Series>> {
        let jobs = Job::all(variants, self.workload)?;
        self.progress.stage(
            "replaying",
            jobs.len() as u64 * self.workload.facts.requests,
        );
        let has_fleet = |job: &Job| job.variant.is_simulated();
        let mut all = Vec::new();
        for alike in jobs.chunk_by(|one, other| has_fleet(one) == has_fleet(other)) {
            all.extend(if has_fleet(&alike[0]) {
                self.through_fleets(alike)?
            } else {
                self.in_memory(alike)?
            });
        }

        if self.store.is_some() || decisions.is_some() {
            self.decision_by_decision(&jobs, &mut all, decisions)?;
        }
        Ok(all)
    }

    fn grid(&self, job: &Job) -> Grid {
        self.detail
            .grid_for(&self.workload.facts, job.set.lead().quota.window)
    }

    fn series(&self, job: &Job, measured: Measured) -> Series {
        Series {
            variant: job.variant.clone(),
            algorithm: job.set.contender,
            set: job.set.clone(),
            rules: measured.rules,
            offered_cost: self.workload.facts.total_cost,
            audit: measured.audit,
            memory: measured.memory,
            episode: measured.episode,
            requests: self.workload.facts.requests,
            fleet: None,
            upstream: None,
            on_store: None,
            tolls: Vec::new(),
        }
    }

    fn in_memory(&self, jobs: &[Job]) -> Result<Vec<Series>> {
        let sets: Vec<&RuleSet> = jobs.iter().map(|job| &job.set).collect();
        let measured = replay::measure(self.workload, &sets, self.detail, self.progress)?;
        Ok(jobs
            .iter()
            .zip(measured)
            .map(|(job, measured)| self.series(job, measured))
            .collect())
    }

    fn through_fleets(&self, jobs: &[Job]) -> Result<Vec<Series>> {
        let each = jobs.par_iter().with_min_len(jobs.len() / FLEETS_AT_ONCE);
        each.map(|job| self.through_a_fleet(job)).collect()
    }

    fn through_a_fleet(&self, job: &Job) -> Result<Series> {
        let run = job.fleet_run(self.seed, self.grid(job));
        let simulated = fleet::simulate(run, Observer::default(), self.progress)?;
        // A request that the limiter let through twice is two requests to the audit.
        let (mut outcomes, mut with_repeats) = (simulated.outcomes, None);
        if !simulated.sent_again.is_empty() {
            let mut all = simulated.sent_again;
            all.extend((0..).zip(outcomes));
            all.sort_by_key(|&(row, outcome)| (outcome.arrived, row));
            let times = all.iter().map(|&(row, outcome)| (row, outcome.arrived));
            with_repeats = Some(self.workload.at_other_times(times)?);
            outcomes = all.into_iter().map(|(_, outcome)| outcome).collect();
        }
        let audited = with_repeats.as_ref().unwrap_or(self.workload);
        let measured = Measured {
            memory: Some(simulated.memory),
            ..audit_in_order(audited, &job.set, &outcomes, run.grid)?
        };
        Ok(Series {
            offered_cost: audited.facts.total_cost,
            fleet: job.variant.fleet.as_ref().map(|_| simulated.figures),
            upstream: simulated.upstream,
            ..self.series(job, measured)
        })
    }

    /// Replays each job again, to give every decision to the sink and to have the real store repeat
    /// it.
    fn decision_by_decision(
        &self,
        jobs: &[Job],
        all: &mut [Series],
        mut sink: Option<DecisionSink>,
    ) -> Result<()> {
        let store_for = |variant: &Variant| {
            self.store
                .filter(|store| obstacle(store.kind(), variant, self.workload).is_none())
        };
        if let Some(store) = self.store {
            let calls = |series: &Series| {
                series
                    .fleet
                    .as_ref()
                    .map_or(self.workload.facts.requests, |fleet| fleet.store_calls)
            };
            let repeated = all
                .iter()
                .filter(|series| store_for(&series.variant).is_some());
            self.progress.stage(
                &format!("on {}", store.kind().product),
                repeated.map(calls).sum(),
            );
        }
        for (job, series) in jobs.iter().zip(all) {
            let store = store_for(job.variant);
            let grid = self.grid(job);
            let mut calls = Vec::new();
            replay_in_full(job, self.seed, grid, &mut sink, store.map(|_| &mut calls))?;
            if let Some(store) = store {
                let repetition = Repetition {
                    job,
                    series,
                    calls: &calls,
                    grid,
                };
                series.on_store = Some(repetition.run(store, &mut sink, self.progress)?);
            }
        }
        Ok(())
    }
}
