//! Audits a policy of rules from outcomes in time order, by grouping them under each of its keys.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::outcomes::Outcome;
use super::rule_audit::{ColumnAuditor, OneKey, SetAudit};
use super::threads::share_out;
use crate::audit::{Detail, Overflow};
use crate::model::{Micros, Result};
use crate::policy::{KeyColumn, RuleSet, Selector};
use crate::trace::{Columns, KeyHistory, KeyId, RowsByKey, Workload};

/// What became of each request of a trace.
pub trait Outcomes: Sync {
    /// The form in which one outcome is kept.
    type Stored: Copy + Send;

    /// Whether any request's last attempt came later than its row says.
    fn has_retries(&self) -> bool;

    fn of_row(&self, row: usize) -> Self::Stored;

    /// `time` is when the request arrived, which not every form holds.
    fn outcome(stored: Self::Stored, time: Micros) -> Outcome;
}

/// The rows of a trace under each of the keys that a policy has, other than the clients'.
pub struct Groupings(BTreeMap<KeyColumn, RowsByKey>);

impl Groupings {
    /// This needs no outcome, so it can be done while the requests are decided.
    pub fn of(clients: &Workload, set: &RuleSet) -> Result<Self> {
        let selector = Selector::new(set, &clients.legend);
        let columns = clients.in_memory()?.0;
        clients.rows_by_client()?;
        let mut groupings = BTreeMap::new();
        for column in selector.rule_ids().map(|rule| selector.key_column(rule)) {
            if matches!(column, KeyColumn::Other(_)) {
                groupings.entry(column).or_insert_with(|| {
                    let key_of = |(row, &client)| column.key(&columns.extras, row, client);
                    let keys: Vec<KeyId> = columns.keys.iter().enumerate().map(key_of).collect();
                    RowsByKey::of(&keys, selector.names(column, &columns.names).len())
                });
            }
        }
        Ok(Self(groupings))
    }
}

struct Regrouping<'a, O> {
    clients: &'a Workload,
    columns: &'a Columns,
    groupings: Groupings,
    selector: &'a Selector<'a>,
    outcomes: &'a O,
    detail: Detail,
    overflow: Overflow,
}

pub fn audit_by_rule(
    clients: &Workload,
    set: &RuleSet,
    groupings: Groupings,
    outcomes: &impl Outcomes,
    detail: Detail,
) -> Result<SetAudit> {
    let selector = &Selector::new(set, &clients.legend);
    // A run keeps the audits of all its algorithms at once, so they share the budget.
    let overflow = SetAudit::overflow(
        clients.budget,
        &[set; crate::algorithm::Algorithm::ALL.len()],
    );
    let regrouping = Regrouping {
        clients,
        columns: clients.in_memory()?.0,
        groupings,
        selector,
        outcomes,
        detail,
        overflow,
    };
    let mut key_columns: Vec<KeyColumn> = selector
        .rule_ids()
        .map(|rule| selector.key_column(rule))
        .collect();
    key_columns.push(KeyColumn::Clients);
    key_columns.sort();
    key_columns.dedup();
    let audited = key_columns
        .into_par_iter()
        .map(|column| regrouping.audit(column));
    let mut total = SetAudit::new(set, detail, &regrouping.overflow);
    for auditor in audited.collect::<Result<Vec<_>>>()?.into_iter().flatten() {
        total.merge(auditor);
    }
    Ok(total)
}

impl<'a, O: Outcomes> Regrouping<'a, O> {
    /// Audits the keys of one column, and returns the audit of each thread that took part.
    fn audit(&self, column: KeyColumn) -> Result<Vec<SetAudit>> {
        let Self {
            columns, outcomes, ..
        } = *self;
        let names = self.selector.names(column, &columns.names);
        let new_auditor = || {
            ColumnAuditor::new(
                self.selector,
                column,
                SetAudit::new(self.selector.set, self.detail, &self.overflow),
            )
        };
        if column == KeyColumn::Everyone {
            let mut auditor = new_auditor();
            if outcomes.has_retries() {
                let rows = Vec::from_iter(0..columns.len() as u32);
                self.gather_and_add(&mut auditor, names.name(0), &rows);
            } else {
                auditor.add_key(&OneKey {
                    name: names.name(0),
                    requests: columns.requests(),
                    extras: &columns.extras,
                    row_in_extras: |row| row,
                    outcome: |row| O::outcome(outcomes.of_row(row), columns.times[row]),
                });
            }
            return Ok(vec![auditor.audit]);
        }

        let by_key = match self.groupings.0.get(&column) {
            Some(by_key) => by_key,
            None => self.clients.rows_by_client()?,
        };
        let grouped = self.clients.in_memory()?.1;
        let runs = by_key.work_runs();
        let new_worker = || (new_auditor(), Vec::new());
        let workers = share_out(runs.len(), new_worker, |(auditor, stored), run| {
            for key in runs[run].0.clone() {
                let rows = by_key.rows_of(key);
                let name = names.name(key);
                let is_the_lack_of_a_key = matches!(column, KeyColumn::Other(_)) && name.is_empty();
                if is_the_lack_of_a_key {
                    continue;
                }
                if column != KeyColumn::Clients || outcomes.has_retries() {
                    self.gather_and_add(auditor, name, rows);
                    continue;
                }
                let requests = grouped.requests(key);
                stored.clear();
                stored.extend(self.gather(rows));
                let first_place = grouped.places(key).start;
                auditor.add_key(&OneKey {
                    name,
                    requests,
                    extras: &grouped.extras,
                    row_in_extras: |index| first_place + index,
                    outcome: |index: usize| O::outcome(stored[index], requests.times[index]),
                });
            }
        });
        Ok(workers
            .into_iter()
            .map(|(auditor, _)| auditor.audit)
            .collect())
    }

    /// Fetches scattered outcomes. Collect them before use, so that the cache misses overlap.
    fn gather(&self, rows: &[u32]) -> impl Iterator<Item = O::Stored> {
        rows.iter().map(|&row| self.outcomes.of_row(row as usize))
    }

    /// Audits a key whose requests do not lie together anywhere yet.
    fn gather_and_add(&self, auditor: &mut ColumnAuditor, name: &[u8], rows: &[u32]) {
        let Self {
            columns, outcomes, ..
        } = *self;
        let arrival = |&row: &u32| {
            O::outcome(outcomes.of_row(row as usize), columns.times[row as usize]).arrived
        };
        let mut rows = std::borrow::Cow::Borrowed(rows);
        if outcomes.has_retries() {
            rows.to_mut().sort_by_key(arrival);
        }
        let stored: Vec<O::Stored> = self.gather(&rows).collect();
        let history = KeyHistory {
            times: rows.iter().map(arrival).collect(),
            costs: columns
                .costs
                .as_ref()
                .map(|costs| rows.iter().map(|&row| costs[row as usize]).collect()),
        };
        auditor.add_key(&OneKey {
            name,
            requests: history.requests(),
            extras: &columns.extras,
            row_in_extras: |index: usize| rows[index] as usize,
            outcome: |index: usize| O::outcome(stored[index], history.times[index]),
        });
    }
}
