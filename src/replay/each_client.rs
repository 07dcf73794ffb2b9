//! What became of each client's requests, for a caller that does its own counting.

use std::ops::ControlFlow;

use super::streamed::{VerdictColumn, stream};
use super::{ClientReplay, Wanted, in_time_order};
use crate::model::{Micros, Result};
use crate::policy::{KeyColumn, RuleId, RuleSet, Selector, Verdict};
use crate::trace::{Grouped, KeyId, Workload};

/// A request's wait in a queue, or the rule that refused it. A gateway's fallback is no rule.
pub type Ending = Result<Micros, Option<RuleId>>;

fn ending_of(verdict: Verdict) -> Ending {
    verdict.map_err(|refusal| Some(refusal.rule))
}

/// Replays the policy, and gives `visit` each client with the endings of its requests.
pub fn replay_each_client(
    clients: &Workload,
    set: &RuleSet,
    mut visit: impl FnMut(&Grouped, KeyId, &[Ending]),
) -> Result<()> {
    let selector = Selector::new(set, &clients.legend);
    let mut endings = Vec::new();
    let is_by_client = selector.shared_column() == Some(KeyColumn::Clients);
    if !is_by_client && clients.is_split() {
        let visit_part = |part: &Grouped, verdicts: VerdictColumn| {
            for client in part.keys() {
                let of_place = |place| ending_of(verdicts.get(&part.extras, place));
                endings.clear();
                endings.extend(part.places(client).map(of_place));
                visit(part, client, &endings);
            }
        };
        return stream(clients, &selector, None, |_, _| {}, visit_part);
    }
    if !is_by_client {
        in_time_order(clients, set, Wanted::default(), |decided| {
            endings.push(ending_of(decided.verdict));
            Ok(ControlFlow::Continue(()))
        })?;
        return visit_each_client(clients, |row| endings[row], visit);
    }
    let mut replay = ClientReplay::new(&selector, None);
    clients.for_each_part(|part| {
        for client in part.keys() {
            endings.clear();
            endings.extend(replay.decide(part, client).iter().copied().map(ending_of));
            visit(part, client, &endings);
        }
        Ok(())
    })
}

/// The same, for endings that are known already by the rows of the trace in time order.
pub fn visit_each_client(
    clients: &Workload,
    ending_of_row: impl Fn(usize) -> Ending,
    mut visit: impl FnMut(&Grouped, KeyId, &[Ending]),
) -> Result<()> {
    let grouped = clients.in_memory()?.1;
    let by_client = clients.rows_by_client()?;
    let mut endings = Vec::new();
    for client in grouped.keys() {
        let rows = by_client.rows_of(client).iter();
        endings.clear();
        endings.extend(rows.map(|&row| ending_of_row(row as usize)));
        visit(grouped, client, &endings);
    }
    Ok(())
}
