//! Replays sets of rules by whichever path suits each, and audits what they did.

use std::ops::ControlFlow;

use rayon::prelude::*;

use super::by_key::{audit_each_key, replay_key};
use super::decide::{fresh_states, with_states};
use super::footprint::{Footprint, MemoryPeak};
use super::in_order::{Wanted, in_time_order};
use super::outcomes::{Outcome, audit_outcomes};
use crate::audit::{Audit, Detail, Episode, Grid, Instants, throttled_clients};
use crate::model::{Progress, Result};
use crate::rules::{Keyed, RuleSet, select};
use crate::trace::Workload;

/// What one set of rules did to a trace.
pub struct Measured {
    pub audit: Audit,
    /// `memory` and `episode` may be `None` if only figures were asked for.
    pub memory: Option<MemoryPeak>,
    pub episode: Option<Episode>,
}

/// Replays and audits each set of rules, and returns the results in the same order.
pub fn measure(
    clients: &Workload,
    sets: &[RuleSet],
    detail: Detail,
    progress: &dyn Progress,
) -> Result<Vec<Measured>> {
    let mut all = Vec::new();
    for alike in sets.chunk_by(|one, other| one.shared_scope() == other.shared_scope()) {
        match alike[0].shared_scope() {
            Some(scope) => all.extend(key_by_key(
                select(clients, scope)?,
                alike,
                detail,
                progress,
            )?),
            None => {
                for set in alike {
                    all.push(through_outcomes(clients, set, detail)?);
                    progress.advance(clients.facts.requests);
                }
            }
        }
    }
    Ok(all)
}

fn key_by_key(
    keyed: Keyed,
    sets: &[RuleSet],
    detail: Detail,
    progress: &dyn Progress,
) -> Result<Vec<Measured>> {
    let audited = audit_each_key(keyed.traffic, sets, detail, progress)?;
    let finish = |(set, (mut audit, memory)): (&RuleSet, (Audit, Option<MemoryPeak>))| {
        let episode = match detail {
            Detail::Full(grid) => worst_episode(keyed.traffic, set, &audit, grid)?,
            Detail::Figures => None,
        };
        if !keyed.keys_are_clients() {
            let is_refused = refusals_of_the_only_key(keyed.traffic, set)?;
            count_clients(&mut audit, keyed, |row| is_refused[row])?;
        }
        Ok(Measured {
            audit,
            memory,
            episode,
        })
    };
    // Replaying the worst key of a split trace loads a part, and the budget allows only one part at
    // a time.
    match keyed.traffic.is_split() {
        true => sets.iter().zip(audited).map(finish).collect(),
        false => sets.par_iter().zip(audited).map(finish).collect(),
    }
}

/// Says for each row whether it was refused. With one key, the grouped order is the time order.
fn refusals_of_the_only_key(traffic: &Workload, set: &RuleSet) -> Result<Vec<bool>> {
    let grouped = traffic.in_memory()?.1;
    assert_eq!(
        grouped.keys().count(),
        1,
        "other keys than clients' are constant"
    );
    Ok(with_states!(set, mut states => {
        replay_key(&mut states, grouped.requests(0)).map(|fate| fate.is_refusal()).collect()
    }))
}

/// Replays the audit's worst key, to see it up close. `None` if nothing was served.
fn worst_episode(
    traffic: &Workload,
    set: &RuleSet,
    audit: &Audit,
    grid: Grid,
) -> Result<Option<Episode>> {
    let Some(history) = traffic.history_of(&audit.worst.key)? else {
        return Ok(None);
    };
    let mut states = fresh_states(set);
    let mut fates = replay_key(&mut states, history.requests());
    Ok(Some(Episode::of(
        audit,
        grid,
        history.requests(),
        |_, _, _| fates.next()?.served(),
    )))
}

/// Rules with different keys are decided in time order, and the outcomes are grouped by key
/// afterwards.
pub(super) fn through_outcomes(
    clients: &Workload,
    set: &RuleSet,
    detail: Detail,
) -> Result<Measured> {
    let instants = Instants::new(&clients.instants);
    let mut footprint = Footprint::new(&instants, 1);
    let mut outcomes = Vec::new();
    in_time_order(
        clients,
        set,
        Wanted {
            decisions: false,
            footprint: Some(&mut footprint),
        },
        |decided| {
            outcomes.push(Outcome::new(decided.fate.time, decided.fate.served()));
            Ok(ControlFlow::Continue(()))
        },
    )?;
    let first = set.first();
    let keyed = select(clients, first.scope)?;
    let grid = detail.grid_for(&clients.facts, first.rule.policy.window);
    let (mut audit, episode) = audit_outcomes(keyed.traffic, &outcomes, first.rule.policy, grid)?;
    count_clients(&mut audit, keyed, |row| outcomes[row].is_refusal())?;
    Ok(Measured {
        audit,
        memory: Some(footprint.peak()),
        episode,
    })
}

/// Where a rule's keys are not the clients' own, replaces the audit's throttled keys with the
/// clients who were refused. `is_refused` takes a row of the trace in time order.
pub fn count_clients(
    audit: &mut Audit,
    keyed: Keyed,
    is_refused: impl Fn(usize) -> bool,
) -> Result<()> {
    if !keyed.keys_are_clients() {
        let rows = &keyed.clients.rows_by_client()?.rows;
        let clients = keyed.clients.in_memory()?.1;
        let window = audit.reference.window;
        audit.set_throttled(throttled_clients(clients, window, |place| {
            is_refused(rows[place] as usize)
        }));
    }
    Ok(())
}
