//! Has a real store repeat the decisions that memory made, and audits its answers too.

use super::decisions::{DecisionRow, DecisionSink};
use super::job::Job;
use super::series::{OnStore, Series};
use crate::audit::Grid;
use crate::backend::{Call, Calls, Mismatches, Store};
use crate::model::{Progress, Result};
use crate::policy::Selector;
use crate::replay::{Outcome, audit_in_order};

pub(super) struct Repetition<'a> {
    pub job: &'a Job<'a>,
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
        let trace = job.workload.in_memory()?.0;
        let asked = Calls {
            selector: &Selector::new(&job.set, &job.workload.legend),
            trace,
            list: calls,
            measure_at: series
                .memory
                .map_or(job.workload.facts.end, |memory| memory.at),
        };
        let answers = store.repeat(asked, progress)?;
        let backend = store.backend();
        let answered = || {
            calls
                .iter()
                .zip(&answers.rulings)
                .filter(|(call, _)| call.settlement.is_none())
                .map(|(call, &ruling)| Call { ruling, ..*call })
        };
        if let Some(sink) = sink {
            answered().try_for_each(|call| {
                sink(DecisionRow::of_call(
                    job,
                    asked.selector,
                    backend,
                    trace,
                    &call,
                ))
            })?;
        }
        let (audit, rules) = if job.variant.is_simulated() {
            (series.audit.clone(), series.rules.clone())
        } else {
            let outcome = |call: Call| Outcome::of(call.at, call.ruling.verdict());
            let outcomes: Vec<Outcome> = answered().map(outcome).collect();
            let measured = audit_in_order(job.workload, &job.set, &outcomes, grid)?;
            (measured.audit, measured.rules)
        };
        let kind = store.kind();
        let mismatches = Mismatches::between(asked, &answers, kind.product);
        Ok(OnStore {
            kind,
            backend,
            audit,
            rules,
            mismatches,
            shards: answers.shards,
        })
    }
}
