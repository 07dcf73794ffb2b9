//! A replay in time order records one outcome for each request. This module regroups them by key
//! for the audit.

use crate::algorithm::Algorithm;
use crate::audit::{Audit, Detail, Episode, Grid, Overflow, Scratch, Served};
use crate::model::{Micros, Quota, Result};
use crate::policy::{Refusal, Verdict};
use crate::trace::{KeyHistory, KeyId, Workload};

/// What became of one request in the end.
#[derive(Debug, Clone, Copy)]
pub struct Outcome {
    /// When the request's last attempt arrived.
    pub arrived: Micros,
    /// A refusal names no rule if it was a gateway's fallback.
    pub ending: Result<Served, Option<Refusal>>,
    /// This is noted only under a rule that settles.
    pub at_upstream: AtUpstream,
}

/// How long an accepted request waited for a worker, or that it was dropped. It is one word, since
/// every request has one.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct AtUpstream(Micros);

impl AtUpstream {
    pub const DROPPED: Self = Self(Micros::MAX);

    pub fn waited(wait: Micros) -> Self {
        Self(wait)
    }

    /// Returns `None` if the request was dropped.
    pub fn wait(self) -> Option<Micros> {
        (self != Self::DROPPED).then_some(self.0)
    }
}

impl Outcome {
    /// The outcome of a request that is decided as it arrives.
    #[inline(always)]
    pub fn of(arrived: Micros, verdict: Verdict) -> Self {
        Self {
            arrived,
            ending: verdict
                .map(|queued| Served::after(arrived, queued))
                .map_err(Some),
            at_upstream: AtUpstream::default(),
        }
    }

    #[inline(always)]
    pub fn served(&self) -> Option<Served> {
        self.ending.ok()
    }
}

/// Audits one outcome for each row of the workload, and looks closely at the worst key.
pub fn audit_outcomes(
    workload: &Workload,
    outcomes: &[Outcome],
    quota: Quota,
    grid: Grid,
) -> Result<(Audit, Option<Episode>)> {
    let (columns, grouped) = workload.in_memory()?;
    let source_rows = &workload.rows_by_client()?.rows;
    let mut gathered = Vec::new();
    let mut history = KeyHistory::default();
    let gather = |key: KeyId, gathered: &mut Vec<(Outcome, u64)>, history: &mut KeyHistory| {
        let rows = source_rows[grouped.places(key)].iter();
        gathered.clear();
        gathered.extend(rows.map(|&row| {
            (
                outcomes[row as usize],
                columns
                    .costs
                    .as_ref()
                    .map_or(1, |costs| costs[row as usize]),
            )
        }));
        // A retried request arrives later than its row says, so the order must be restored.
        gathered.sort_by_key(|(outcome, _)| outcome.arrived);
        history.times.clear();
        history
            .times
            .extend(gathered.iter().map(|(outcome, _)| outcome.arrived));
        history.costs = columns
            .costs
            .as_ref()
            .map(|_| gathered.iter().map(|&(_, cost)| cost).collect());
    };
    // A run keeps the audits of all its algorithms at once, so they share the budget.
    let overflow = Overflow::within(workload.budget, Algorithm::ALL.len());
    let mut audit = Audit::new(quota, Detail::Full(grid), &overflow);
    let mut scratch = Scratch::default();
    for key in grouped.keys() {
        gather(key, &mut gathered, &mut history);
        audit.add_key(
            || grouped.names.name(key),
            history.requests(),
            &mut scratch,
            |index, _, _| gathered[index].0.served(),
        );
    }
    let episode = grouped.names.find(&audit.worst.key).map(|key| {
        gather(key, &mut gathered, &mut history);
        Episode::of(&audit, grid, history.requests(), |index, _, _| {
            gathered[index].0.served()
        })
    });
    Ok((audit, episode))
}
