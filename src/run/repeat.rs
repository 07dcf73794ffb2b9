//! Has a real store repeat the decisions that memory made, and audits its answers too.

use super::decisions::{DecisionRow, DecisionSink};
use super::job::Job;
use super::series::{OnStore, Series};
use crate::audit::{Grid, Served};
use crate::backend::{Call, Calls, Mismatches, Store};
use crate::model::{Micros, Progress, Result};
use crate::replay::{Outcome, audit_outcomes, count_clients};

pub(super) struct Repetition<'a> {
    pub job: Job<'a>,
    /// The job's result in memory, and the calls that produced it.
    pub series: &'a Series,
    pub calls: &'a [Call],
    pub grid: Grid,
}

impl Repetition<'_> {
    pub fn run(
        self,
        store: &dyn Store,
        sink: &mut Option<DecisionSink>,
        progress: &dyn Progress,
    ) -> Result<OnStore> {
        let Self {
            job,
            series,
            calls,
            grid,
        } = self;
        let clients = job.keyed.clients.in_memory()?.0;
        let names = &job.keyed.traffic.in_memory()?.0.names;
        let fullest = series
            .memory
            .map_or(job.keyed.clients.facts.end, |memory| memory.at);
        let asked = Calls {
            rule: job.rule,
            list: calls,
            names,
            measure_at: fullest,
        };
        let answers = store.repeat(asked, progress)?;
        let backend = store.backend();
        let answered = || {
            calls
                .iter()
                .zip(&answers.decisions)
                .map(|(call, &decision)| Call { decision, ..*call })
        };
        if let Some(sink) = sink {
            for (row, call) in answered().enumerate() {
                // A fleet's calls are not the trace's rows, since clients retry.
                let client = if series.fleet.is_some() {
                    call.key
                } else {
                    clients.keys[row]
                };
                sink(DecisionRow::of_call(
                    job,
                    backend,
                    clients.names.name(client),
                    &call,
                ))?;
            }
        }
        let audit = match series.fleet {
            // A fleet's outcomes follow from the store's answers, and any answer that differs fails
            // the run, so memory's audit can be reused.
            Some(_) => series.audit.clone(),
            None => {
                let outcome = |Call { at, decision, .. }| {
                    Outcome::new(
                        at,
                        decision
                            .accepted
                            .then(|| Served::after(at, Micros(decision.delay_us))),
                    )
                };
                let outcomes: Vec<Outcome> = answered().map(outcome).collect();
                let mut audit =
                    audit_outcomes(job.keyed.traffic, &outcomes, job.rule.policy, grid)?.0;
                count_clients(&mut audit, job.keyed, |row| outcomes[row].is_refusal())?;
                audit.throttled.finish()?;
                audit
            }
        };
        let kind = store.kind();
        let mismatches = Mismatches::between(asked, &answers, kind.product);
        Ok(OnStore {
            kind,
            backend,
            audit,
            mismatches,
            shards: answers.shards,
        })
    }
}
