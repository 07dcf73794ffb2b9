//! Replays a job again, this time working out every field of every decision.

use std::ops::ControlFlow;

use super::job::Job;
use crate::audit::Grid;
use crate::backend::{Backend, Call};
use crate::fleet::{self, Attempt, FleetRun, Observer};
use crate::model::{Decision, Micros, Result, Silent, interrupt};
use crate::replay::{Decided, Wanted, in_time_order};
use crate::rules::Rule;
use crate::scenario::Variant;

pub struct DecisionRow<'a> {
    pub variant: &'a Variant,
    pub rule: Rule,
    pub backend: Backend,
    pub time: Micros,
    pub key: &'a [u8],
    pub cost: u64,
    pub accepted: bool,
    /// This is `None` if the store did not answer and the gateway failed open or closed.
    pub decision: Option<Decision>,
    pub attempt: Option<&'a Attempt>,
}

pub type DecisionSink<'a> = &'a mut dyn FnMut(DecisionRow) -> Result<()>;

impl<'a> DecisionRow<'a> {
    pub(super) fn of_call(job: Job<'a>, backend: Backend, key: &'a [u8], call: &Call) -> Self {
        Self {
            variant: job.variant,
            rule: job.rule,
            backend,
            time: call.stamp,
            key,
            cost: call.cost,
            accepted: call.decision.accepted,
            decision: Some(call.decision),
            attempt: None,
        }
    }
}

/// Gives each decision to the sink. If `calls` is given, also records the calls that a real store
/// would have to repeat.
pub(super) fn replay_in_full(
    job: Job,
    seed: u64,
    grid: Grid,
    sink: &mut Option<DecisionSink>,
    mut calls: Option<&mut Vec<Call>>,
) -> Result<()> {
    let clients = &job.keyed.clients.in_memory()?.0.names;
    if let Some(fleet) = &job.variant.fleet {
        let mut observe = |attempt: Attempt| {
            let Some(sink) = sink else { return Ok(()) };
            sink(DecisionRow {
                variant: job.variant,
                rule: job.rule,
                backend: Backend::MEMORY,
                time: attempt.request.time,
                key: clients.name(attempt.request.key),
                cost: attempt.request.cost,
                accepted: attempt.accepted,
                decision: attempt.decision,
                attempt: Some(&attempt),
            })
        };
        let run = FleetRun {
            workload: job.keyed.traffic,
            fleet,
            rule: job.rule,
            seed,
            grid,
        };
        let observer = Observer {
            attempts: Some(&mut observe),
            store_calls: calls,
        };
        return fleet::simulate(run, observer, &Silent).map(drop);
    }
    let wanted = Wanted {
        decisions: true,
        footprint: None,
    };
    in_time_order(
        job.keyed.clients,
        &job.rule_set(),
        wanted,
        |Decided {
             request,
             rule_key,
             decision,
             ..
         }| {
            interrupt::check()?;
            let decision = decision.expect("decisions were asked for");
            let call = Call {
                at: request.time,
                stamp: request.time,
                key: rule_key,
                cost: request.cost,
                decision,
            };
            if let Some(calls) = &mut calls {
                calls.push(call);
            }
            if let Some(sink) = sink {
                sink(DecisionRow::of_call(
                    job,
                    Backend::MEMORY,
                    clients.name(request.key),
                    &call,
                ))?;
            }
            Ok(ControlFlow::Continue(()))
        },
    )
}
