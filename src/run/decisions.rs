//! Replays a job again, this time working out every field of every decision.

use std::ops::ControlFlow;

use super::job::Job;
use crate::audit::Grid;
use crate::backend::{Backend, Call};
use crate::fleet::{self, Attempt, Observer};
use crate::model::{Micros, Result, Silent};
use crate::policy::{Ruling, Selector};
use crate::replay::{Decided, Settled, Wanted, in_time_order};
use crate::scenario::Variant;
use crate::trace::Columns;
use crate::trace::extras::Profile;

pub struct DecisionRow<'a> {
    pub variant: &'a Variant,
    pub selector: &'a Selector<'a>,
    pub profile: Profile,
    pub backend: Backend,
    pub time: Micros,
    pub key: &'a [u8],
    pub cost: u64,
    pub accepted: bool,
    /// This is `None` if the store did not answer and the gateway failed open or closed.
    pub ruling: Option<Ruling>,
    pub attempt: Option<&'a Attempt>,
}

pub type DecisionSink<'a> = &'a mut dyn FnMut(DecisionRow) -> Result<()>;

impl<'a> DecisionRow<'a> {
    pub(super) fn of_call(
        job: &'a Job,
        selector: &'a Selector,
        backend: Backend,
        trace: &'a Columns,
        call: &Call,
    ) -> Self {
        let request = trace.get(call.row as usize);
        Self {
            variant: job.variant,
            selector,
            profile: trace.extras.profile(call.row as usize),
            backend,
            time: call.stamp,
            key: trace.names.name(request.key),
            cost: request.cost,
            accepted: call.ruling.decision.accepted,
            ruling: Some(call.ruling),
            attempt: None,
        }
    }
}

fn call_to_settle(settled: &Settled) -> Call {
    Call {
        at: settled.at,
        stamp: settled.at,
        row: settled.row as u32,
        settlement: Some(settled.settlement),
        ruling: Ruling::UNLIMITED,
    }
}

/// Gives each decision to the sink. If `calls` is given, also records the calls that a real store
/// would have to repeat.
pub(super) fn replay_in_full(
    job: &Job,
    seed: u64,
    grid: Grid,
    sink: &mut Option<DecisionSink>,
    mut calls: Option<&mut Vec<Call>>,
) -> Result<()> {
    let trace = job.workload.in_memory()?.0;
    let selector = &Selector::new(&job.set, &job.workload.legend);
    if job.variant.is_simulated() {
        let mut observe = |attempt: Attempt| {
            let Some(sink) = sink else { return Ok(()) };
            sink(DecisionRow {
                variant: job.variant,
                selector,
                profile: trace.extras.profile(attempt.row),
                backend: Backend::MEMORY,
                time: attempt.request.time,
                key: trace.names.name(attempt.request.key),
                cost: attempt.request.cost,
                accepted: attempt.accepted,
                ruling: attempt.ruling,
                attempt: job.variant.fleet.as_ref().map(|_| &attempt),
            })
        };
        let run = job.fleet_run(seed, grid);
        let observer = Observer {
            attempts: Some(&mut observe),
            store_calls: calls,
        };
        return fleet::simulate(run, observer, &Silent).map(drop);
    }
    let wanted = Wanted {
        rulings: true,
        footprint: None,
    };
    let settled_last = in_time_order(
        job.workload,
        &job.set,
        wanted,
        |Decided {
             settled,
             row,
             request,
             ruling,
             ..
         }| {
            let call = Call {
                at: request.time,
                stamp: request.time,
                row: row as u32,
                ruling: ruling.expect("rulings were asked for"),
                settlement: None,
            };
            if let Some(calls) = &mut calls {
                calls.extend(settled.iter().map(call_to_settle));
                calls.push(call);
            }
            if let Some(sink) = sink {
                sink(DecisionRow::of_call(
                    job,
                    selector,
                    Backend::MEMORY,
                    trace,
                    &call,
                ))?;
            }
            Ok(ControlFlow::Continue(()))
        },
    )?;
    if let Some(calls) = calls {
        calls.extend(settled_last.iter().map(call_to_settle));
    }
    Ok(())
}
