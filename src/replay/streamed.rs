//! Replays a policy whose keys differ on a trace that is on disk.
//!
//! The requests are decided in time order, a stretch at a time, and only the clients that a limiter
//! still remembers are carried over. The verdicts go back to disk, to be read client by client.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use super::footprint::{Footprint, MemoryPeak};
use super::in_order::{InOrder, Wanted};
use super::outcomes::Outcome;
use super::rule_audit::{ColumnAuditor, OneKey, RuleAudit, SetAudit};
use crate::algorithm::Algorithm;
use crate::audit::{Detail, Instants, RunningAudit, Throttled};
use crate::model::{Micros, Result};
use crate::policy::{KeyColumn, Refusal, RuleId, RuleSet, Selector, Verdict};
use crate::trace::extras::Extras;
use crate::trace::{Columns, Grouped, KeyId, KeyTable, Regrouper, Workload};

/// A verdict travels with its request as one more cost, after those that are wanted.
#[derive(Clone, Copy)]
pub struct VerdictColumn(usize);

impl VerdictColumn {
    const REFUSED: u64 = 1;
    const ALONE: u64 = 2;

    fn set(self, extras: &mut Extras, row: usize, verdict: Verdict) {
        let word = match verdict {
            Ok(wait) => wait.0 << 2,
            Err(Refusal { rule, is_alone }) => {
                u64::from(rule) << 2 | Self::REFUSED | if is_alone { Self::ALONE } else { 0 }
            }
        };
        extras.set_cost(self.0, row, word);
    }

    #[inline]
    pub fn get(self, extras: &Extras, row: usize) -> Verdict {
        let word = extras.cost(self.0, row);
        if word & Self::REFUSED == 0 {
            return Ok(Micros(word >> 2));
        }
        Err(Refusal {
            rule: (word >> 2) as RuleId,
            is_alone: word & Self::ALONE != 0,
        })
    }
}

/// Decides every request. `in_time_order` sees each stretch, and afterwards `by_client` sees each
/// part of the trace. Both find the verdicts among the extras.
pub fn stream(
    clients: &Workload,
    selector: &Selector,
    mut footprint: Option<&mut Footprint>,
    mut in_time_order: impl FnMut(&Columns, VerdictColumn),
    mut by_client: impl FnMut(&Grouped, VerdictColumn),
) -> Result<()> {
    let column = VerdictColumn(clients.legend.wants().cost_count());
    let mut replay = InOrder::new(clients, selector);
    let mut stretches = clients.stretches()?;
    let mut regrouper = Regrouper::new(clients)?;
    let mut live_clients = KeyTable::default();
    let mut verdicts = Vec::new();
    while let Some(mut stretch) = stretches.next(live_clients)? {
        let mut wanted = Wanted {
            rulings: false,
            footprint: footprint.as_deref_mut(),
        };
        replay.decide(&stretch, &mut wanted, |decided| {
            verdicts.push(decided.verdict);
            Ok(ControlFlow::Continue(()))
        })?;
        live_clients = replay.keep_only_live(&stretch, wanted.footprint);
        for (row, verdict) in verdicts.drain(..).enumerate() {
            column.set(&mut stretch.extras, row, verdict);
        }
        in_time_order(&stretch, column);
        regrouper.add(&stretch)?;
    }
    replay.close(footprint);
    regrouper.for_each_part(|part| by_client(part, column))
}

/// The audit of a rule whose keys are not the clients'. One of them may hold the whole trace.
struct SharedRule {
    running: RunningAudit,
    /// For each key that the rule refused: how often, and when first.
    refused: BTreeMap<KeyId, (u64, Micros)>,
    refused_alone: u64,
    highest_cost: u64,
}

impl SharedRule {
    fn add(&mut self, rule: RuleId, key: KeyId, time: Micros, cost: u64, verdict: Verdict) {
        self.running
            .add(key, time, cost, Outcome::of(time, verdict).served());
        self.highest_cost = self.highest_cost.max(cost);
        if let Some(refusal) = verdict.err().filter(|refusal| refusal.rule == rule) {
            self.refused.entry(key).or_insert((0, time)).0 += 1;
            self.refused_alone += u64::from(refusal.is_alone);
        }
    }

    fn finish(self, names: &KeyTable, lists_keys: bool, tally: &mut RuleAudit) {
        let (audit, keys) = self.running.finish(names);
        tally.audit = audit;
        for (&key, &(rejected, first_refusal)) in &self.refused {
            tally.rejected += rejected;
            if lists_keys {
                tally.refused.push(Throttled {
                    key: names.name(key).into(),
                    offered: keys[key as usize].requests,
                    rejected,
                    peak: keys[key as usize].peak_offered,
                    first_refusal,
                });
            }
        }
        tally.keys_throttled = self.refused.len() as u64;
        tally.refused_alone = self.refused_alone;
        tally.highest_cost = self.highest_cost;
    }
}

pub fn audit_stream(
    clients: &Workload,
    set: &RuleSet,
    detail: Detail,
) -> Result<(SetAudit, Option<MemoryPeak>)> {
    let selector = &Selector::new(set, &clients.legend);
    let instants = Instants::new(&clients.instants);
    let mut footprint = Footprint::if_wanted(detail, &instants);
    // A run keeps the audits of all its algorithms at once, so they share the budget.
    let overflow = SetAudit::overflow(clients.budget, &[set; Algorithm::ALL.len()]);
    let blank = SetAudit::new(set, detail, &overflow);
    let shared_rule = |(rule, tally): (RuleId, &RuleAudit)| {
        (selector.key_column(rule) != KeyColumn::Clients).then(|| SharedRule {
            running: RunningAudit::new(tally.audit.clone()),
            refused: BTreeMap::new(),
            refused_alone: 0,
            highest_cost: 0,
        })
    };
    let mut shared = Vec::from_iter(selector.rule_ids().zip(&blank.rules).map(shared_rule));
    let judge_shared_rules = |stretch: &Columns, verdicts: VerdictColumn| {
        let extras = &stretch.extras;
        for (row, request) in stretch.iter().enumerate() {
            for &rule in selector.rules_for(extras.profile(row)) {
                if let Some(audit) = &mut shared[usize::from(rule)] {
                    let key = selector.key_column(rule).key(extras, row, request.key);
                    let cost = selector.cost(rule, extras, row, request.cost);
                    audit.add(rule, key, request.time, cost, verdicts.get(extras, row));
                }
            }
        }
        for audit in shared.iter_mut().flatten() {
            audit
                .running
                .forget_idle_keys(stretch.times[stretch.len() - 1]);
        }
    };
    let mut auditor = ColumnAuditor::new(selector, KeyColumn::Clients, blank);
    let audit_clients = |part: &Grouped, verdicts: VerdictColumn| {
        for client in part.keys() {
            let (requests, first) = (part.requests(client), part.places(client).start);
            auditor.add_key(&OneKey {
                name: part.names.name(client),
                requests,
                extras: &part.extras,
                row_in_extras: |index| first + index,
                outcome: |index: usize| {
                    Outcome::of(
                        requests.times[index],
                        verdicts.get(&part.extras, first + index),
                    )
                },
            });
        }
    };
    stream(
        clients,
        selector,
        footprint.as_mut(),
        judge_shared_rules,
        audit_clients,
    )?;

    let mut audit = auditor.audit;
    let no_clients = KeyTable::default();
    for ((rule, shared), tally) in (0..).zip(shared).zip(&mut audit.rules) {
        let column = selector.key_column(rule);
        // A global rule lists the clients that it refused, and their audit has done that.
        let lists_keys = audit.clients.served.is_some() && column != KeyColumn::Everyone;
        if let Some(shared) = shared {
            shared.finish(selector.names(column, &no_clients), lists_keys, tally);
        }
    }
    Ok((audit, footprint.map(Footprint::peak)))
}
