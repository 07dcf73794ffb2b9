//! Puts one workload through variants: in memory or through a fleet, and then on Redis.

use rayon::prelude::*;

use super::redis::obstacle;
use super::{OnRedis, Series};
use crate::audit::{Detail, Grid, Served, Throttled, throttled_clients};
use crate::backend::memory::{self, Measured};
use crate::backend::redis::{self, Deployment};
use crate::backend::{Backend, Call, Outcome, Rule, audit_outcomes};
use crate::fleet::{self, Attempt, Fleet, Observer};
use crate::model::{Decision, Micros, Progress, Result, interrupt};
use crate::scenario::{Scope, Variant};
use crate::trace::Workload;

/// The memory budget allows for this many fleets at once.
const FLEETS_AT_ONCE: usize = 2;

pub struct DecisionRow<'a> {
    pub variant: &'a Variant,
    pub rule: Rule,
    pub backend: Backend,
    pub time: Micros,
    pub key: &'a [u8],
    pub cost: u64,
    pub accepted: bool,
    /// `None` if failing open or closed decided.
    pub decision: Option<Decision>,
    pub attempt: Option<&'a Attempt>,
}

pub type DecisionSink<'a> = &'a mut dyn FnMut(DecisionRow) -> Result<()>;

/// A workload, and the means to measure on it.
pub struct Bench<'a> {
    pub workload: &'a Workload,
    pub seed: u64,
    pub detail: Detail,
    pub redis: Option<&'a Deployment>,
    pub progress: &'a dyn Progress,
}

/// A variant under one algorithm, and the trace as its limiter sees it.
#[derive(Clone, Copy)]
struct Job<'a> {
    variant: &'a Variant,
    rule: Rule,
    seen: &'a Workload,
}

impl<'a> Bench<'a> {
    /// Without Redis, for variants that have no fleet and so need no seed.
    pub fn plain(workload: &'a Workload, detail: Detail, progress: &'a dyn Progress) -> Self {
        Self { workload, seed: 0, detail, redis: None, progress }
    }

    /// One series for each variant and algorithm, in that order.
    pub fn measure(&self, variants: &[Variant], mut decisions: Option<DecisionSink>) -> Result<Vec<Series>> {
        let is_global = |variant: &Variant| variant.scope == Scope::Global;
        let global = variants.iter().any(is_global).then(|| self.workload.under_one_key()).transpose()?;
        let mut jobs = Vec::new();
        for variant in variants {
            let seen = global.as_ref().filter(|_| is_global(variant)).unwrap_or(self.workload);
            jobs.extend(variant.rules().map(|rule| Job { variant, rule, seen }));
        }
        self.progress.stage("replaying", jobs.len() as u64 * self.workload.facts.requests);
        let mut all = Vec::new();
        let alike = |one: &Job, other: &Job| {
            (one.variant.scope, one.variant.fleet.is_some())
                == (other.variant.scope, other.variant.fleet.is_some())
        };
        for batch in jobs.chunk_by(alike) {
            all.extend(if batch[0].variant.fleet.is_some() {
                self.through_fleets(batch)?
            } else {
                self.in_memory(batch)?
            });
        }
        all.par_iter_mut().try_for_each(|series| series.audit.throttled.finish())?;

        if self.redis.is_none() && decisions.is_none() {
            return Ok(all);
        }
        let redis_for = |job: &Job| self.redis.filter(|_| obstacle(job.variant).is_none());
        if self.redis.is_some() {
            let requests = |(_, series): (_, &Series)| {
                series.fleet.as_ref().map_or(self.workload.facts.requests, |fleet| fleet.store_calls)
            };
            let calls = jobs.iter().zip(&all).filter(|(job, _)| redis_for(job).is_some()).map(requests);
            self.progress.stage("on Redis", calls.sum());
        }
        for (job, series) in jobs.iter().zip(&mut all) {
            let calls = self.each_decision(*job, redis_for(job).is_some(), &mut decisions)?;
            if let Some(deployment) = redis_for(job) {
                series.redis = Some(self.on_redis(deployment, (*job, series), &calls, &mut decisions)?);
            }
        }
        Ok(all)
    }

    fn grid(&self, job: Job) -> Grid {
        match self.detail {
            Detail::Full(grid) => grid,
            Detail::Figures => Grid::covering(&self.workload.facts, job.rule.policy.window),
        }
    }

    fn series(&self, job: Job, Measured { audit, memory }: Measured) -> Series {
        Series {
            variant: job.variant.clone(),
            algorithm: job.rule.algorithm,
            offered_cost: self.workload.facts.total_cost,
            audit,
            memory,
            episode: None,
            fleet: None,
            redis: None,
        }
    }

    fn in_memory(&self, jobs: &[Job]) -> Result<Vec<Series>> {
        let rules: Vec<Rule> = jobs.iter().map(|job| job.rule).collect();
        let measured = memory::replay(jobs[0].seen, &rules, self.detail, self.progress)?;
        let finish = |(&job, measured): (&Job, Measured)| {
            let mut series = self.series(job, measured);
            if let Detail::Full(grid) = self.detail {
                series.episode = memory::episode(job.seen, job.rule, &series.audit, grid)?;
            }
            if job.variant.scope == Scope::Global {
                let (Rule { algorithm, policy }, requests) = (job.rule, self.workload.in_memory()?.0.iter());
                let mut state = algorithm.new_state();
                let refused: Vec<bool> = requests
                    .map(|request| state.admit(&policy, request.time, request.cost).is_none())
                    .collect();
                series.audit.set_throttled(self.clients_refused(policy.window, |row| refused[row])?);
            }
            Ok(series)
        };
        // Each close look at a key of a split trace loads a part, and the budget allows for one.
        match self.workload.is_split() {
            true => jobs.iter().zip(measured).map(finish).collect(),
            false => jobs.par_iter().zip(measured).map(finish).collect(),
        }
    }

    /// Who a limit on all the traffic together refuses. `refused` takes a row of the trace in time order.
    fn clients_refused(
        &self,
        window: Micros,
        refused: impl Fn(usize) -> bool,
    ) -> Result<impl Iterator<Item = Throttled>> {
        let (clients, rows) = (self.workload.in_memory()?.1, self.workload.source_rows());
        Ok(throttled_clients(clients, window, move |place| refused(rows[place] as usize)))
    }

    fn through_fleets(&self, jobs: &[Job]) -> Result<Vec<Series>> {
        let simulate = |(job, fleet): (Job, &Fleet)| {
            let (grid, observer) = (self.grid(job), Observer::default());
            let (outcomes, figures, memory) =
                fleet::simulate(job.seen, (fleet, job.rule), (self.seed, grid), observer, self.progress)?;
            let (audit, episode) = audit_outcomes(job.seen, &outcomes, job.rule.policy, grid)?;
            Ok(Series {
                episode,
                fleet: Some(figures),
                ..self.series(job, Measured { audit, memory: Some(memory) })
            })
        };
        let fleets: Vec<(Job, &Fleet)> =
            jobs.iter().filter_map(|job| Some((*job, job.variant.fleet.as_ref()?))).collect();
        fleets.par_iter().copied().with_min_len(fleets.len() / FLEETS_AT_ONCE).map(simulate).collect()
    }

    /// Goes through the job again, with every field of every decision. Returns the store's calls if
    /// they are to be kept.
    fn each_decision(
        &self,
        job: Job,
        keep_calls: bool,
        sink: &mut Option<DecisionSink>,
    ) -> Result<Vec<Call>> {
        let (columns, mut calls) = (self.workload.in_memory()?.0, Vec::new());
        let Some(fleet) = &job.variant.fleet else {
            let mut keys = columns.keys.iter();
            memory::for_each_call(job.seen.in_memory()?.0, job.rule, &mut |call| {
                interrupt::check()?;
                calls.extend(keep_calls.then_some(call));
                let Some((sink, &key)) = sink.as_mut().zip(keys.next()) else { return Ok(()) };
                sink(job.row(Backend::Memory, columns.names.name(key), &call))
            })?;
            return Ok(calls);
        };
        let mut observe = |attempt: Attempt| {
            let Some(sink) = sink else { return Ok(()) };
            let Attempt { request, accepted, decision, .. } = attempt;
            let (Job { variant, rule, .. }, key) = (job, columns.names.name(request.key));
            let (backend, time, cost) = (Backend::Memory, request.time, request.cost);
            sink(DecisionRow {
                variant,
                rule,
                backend,
                time,
                key,
                cost,
                accepted,
                decision,
                attempt: Some(&attempt),
            })
        };
        let observer =
            Observer { attempts: Some(&mut observe), store_calls: keep_calls.then_some(&mut calls) };
        fleet::simulate(
            job.seen,
            (fleet, job.rule),
            (self.seed, self.grid(job)),
            observer,
            &crate::model::Silent,
        )?;
        Ok(calls)
    }

    fn on_redis(
        &self,
        deployment: &Deployment,
        (job, series): (Job, &Series),
        calls: &[Call],
        sink: &mut Option<DecisionSink>,
    ) -> Result<OnRedis> {
        let (clients, names) = (self.workload.in_memory()?.0, &job.seen.in_memory()?.0.names);
        let fullest = series.memory.map_or(self.workload.facts.end, |memory| memory.at);
        let replayed = redis::replay(deployment, job.rule, (calls, names), fullest, self.progress)?;
        let backend = if deployment.layout.is_cluster() { Backend::RedisCluster } else { Backend::Redis };
        let answered =
            || calls.iter().zip(&replayed.decisions).map(|(call, &decision)| Call { decision, ..*call });
        if let Some(sink) = sink {
            for (row, call) in answered().enumerate() {
                let key = if series.fleet.is_some() { call.key } else { clients.keys[row] };
                sink(job.row(backend, clients.names.name(key), &call))?;
            }
        }
        let mut audit = match series.fleet {
            // A fleet's outcomes follow from the store's answers, and any that differs fails the run.
            Some(_) => series.audit.clone(),
            None => {
                let served = |Call { at, decision, .. }| {
                    decision.accepted.then(|| Served::after(at, decision.delay_us))
                };
                let outcomes: Vec<Outcome> =
                    answered().map(|call| Outcome::new(call.at, served(call))).collect();
                audit_outcomes(job.seen, &outcomes, job.rule.policy, self.grid(job))?.0
            }
        };
        if job.variant.scope == Scope::Global {
            let refused = |row: usize| !replayed.decisions[row].accepted;
            audit.set_throttled(self.clients_refused(job.rule.policy.window, refused)?);
        }
        audit.throttled.finish()?;
        let redis::Replayed { mismatches, first_mismatch, shards, .. } = replayed;
        Ok(OnRedis { backend, audit, mismatches, first_mismatch, shards })
    }
}

impl<'a> Job<'a> {
    fn row(self, backend: Backend, key: &'a [u8], call: &Call) -> DecisionRow<'a> {
        let (Self { variant, rule, .. }, &Call { stamp, cost, decision, .. }) = (self, call);
        let (accepted, decision) = (decision.accepted, Some(decision));
        DecisionRow { variant, rule, backend, time: stamp, key, cost, accepted, decision, attempt: None }
    }
}
