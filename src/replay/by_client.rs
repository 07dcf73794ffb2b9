//! Rules that all have the client's own key. Each client is replayed and audited in one run, so the
//! trace may be split on disk.

use std::ops::Range;

use super::footprint::{Footprint, MemoryPeak};
use super::ledger::{Ledger, Slot, Slots};
use super::outcomes::Outcome;
use super::rule_audit::{ColumnAuditor, OneKey, SetAudit};
use super::stacked::{algorithm_of_a_stack, decide_stacked};
use super::threads::share_out;
use crate::algorithm::with_state;
use crate::audit::{Detail, Instants};
use crate::model::{Micros, Progress, Result};
use crate::policy::{Claim, KeyColumn, RuleId, Selector, Settlement, Unsettled, Verdict, admit};
use crate::trace::{Grouped, KeyId, Workload};

/// One client's slot under each rule that it has met.
struct ClientSlots {
    by_rule: Vec<Option<Slot>>,
    met: Vec<RuleId>,
}

impl Slots for ClientSlots {
    #[inline(always)]
    fn slot(&mut self, claim: &Claim) -> &mut Slot {
        self.by_rule[usize::from(claim.rule)].get_or_insert_with(|| {
            self.met.push(claim.rule);
            Slot::new(claim)
        })
    }
}

/// Decides one client's requests after another's.
pub struct ClientReplay<'a> {
    selector: &'a Selector<'a>,
    footprint: Option<Footprint<'a>>,
    slots: ClientSlots,
    claims: Vec<Claim<'a>>,
    unsettled: Unsettled,
    /// The claims of the request that is being settled.
    ended: Vec<Claim<'a>>,
    verdicts: Vec<Verdict>,
}

impl<'a> ClientReplay<'a> {
    pub fn new(selector: &'a Selector<'a>, footprint: Option<Footprint<'a>>) -> Self {
        let slots = ClientSlots {
            by_rule: selector.rule_ids().map(|_| None).collect(),
            met: Vec::new(),
        };
        Self {
            selector,
            footprint,
            slots,
            claims: Vec::new(),
            unsettled: Unsettled::default(),
            ended: Vec::new(),
            verdicts: Vec::new(),
        }
    }

    /// Returns the verdict on each of the client's requests.
    pub fn decide(&mut self, part: &Grouped, client: KeyId) -> &[Verdict] {
        self.verdicts.clear();
        let requests = part.requests(client);
        let are_all_alike = part.extras.is_empty() && requests.costs.is_none();
        if are_all_alike {
            self.selector
                .select(&mut self.claims, &part.extras, 0, client, 1);
            if let Some(algorithm) = algorithm_of_a_stack(&self.claims) {
                let (footprint, verdicts) = (self.footprint.as_mut(), &mut self.verdicts);
                with_state!(algorithm, State => {
                    decide_stacked::<State>(&self.claims, requests.times, footprint, verdicts)
                });
                return &self.verdicts;
            }
        }
        for (row, (now, cost)) in part.places(client).zip(requests.iter()) {
            self.settle_until(now, part, client);
            if !are_all_alike {
                self.selector
                    .select(&mut self.claims, &part.extras, row, client, cost);
            }
            let mut ledger = Ledger {
                slots: &mut self.slots,
                footprint: self.footprint.as_mut(),
                at: now,
            };
            let verdict = admit(&self.claims, &mut ledger, now);
            self.unsettled
                .add(self.verdicts.len(), &self.claims, now, verdict);
            self.verdicts.push(verdict);
        }
        self.settle_until(Micros::MAX, part, client);
        for rule in self.slots.met.drain(..) {
            let slot = self.slots.by_rule[usize::from(rule)].take();
            if let Some((slot, footprint)) = slot.zip(self.footprint.as_mut()) {
                slot.close(footprint);
            }
        }
        &self.verdicts
    }

    #[inline(always)]
    fn settle_until(&mut self, now: Micros, part: &Grouped, client: KeyId) {
        while let Some((end, index)) = self.unsettled.next_ended(now) {
            let requests = part.requests(client);
            let row = part.places(client).start + index;
            self.selector.select(
                &mut self.ended,
                &part.extras,
                row,
                client,
                requests.cost(index),
            );
            let mut ledger = Ledger {
                slots: &mut self.slots,
                footprint: self.footprint.as_mut(),
                at: end,
            };
            Settlement::of_served(requests.times[index]).apply(&self.ended, &mut ledger, end);
        }
    }
}

/// One thread's work on one set of rules.
struct Worker<'a> {
    replay: ClientReplay<'a>,
    auditor: ColumnAuditor<'a>,
}

impl Worker<'_> {
    fn add(&mut self, part: &Grouped, clients: Range<KeyId>) {
        for client in clients {
            let requests = part.requests(client);
            let first_row = part.places(client).start;
            let verdicts = self.replay.decide(part, client);
            self.auditor.add_key(&OneKey {
                name: part.names.name(client),
                requests,
                extras: &part.extras,
                row_in_extras: |index| first_row + index,
                outcome: |index: usize| Outcome::of(requests.times[index], verdicts[index]),
            });
        }
    }
}

/// Runs each selector's rules over the traffic and audits them. The memory is measured only for a
/// full audit.
pub fn audit_each_client(
    clients: &Workload,
    selectors: &[Selector],
    detail: Detail,
    progress: &dyn Progress,
) -> Result<Vec<(SetAudit, Option<MemoryPeak>)>> {
    let instants = Instants::new(&clients.instants);
    let sets: Vec<_> = selectors.iter().map(|selector| selector.set).collect();
    let overflow = SetAudit::overflow(clients.budget, &sets);
    let new_audit = |set: usize| SetAudit::new(sets[set], detail, &overflow);
    let new_footprint = || Footprint::if_wanted(detail, &instants);
    let new_worker = |set: usize| Worker {
        replay: ClientReplay::new(&selectors[set], new_footprint()),
        auditor: ColumnAuditor::new(&selectors[set], KeyColumn::Clients, new_audit(set)),
    };
    let mut totals: Vec<_> = (0..sets.len())
        .map(|set| (new_audit(set), new_footprint()))
        .collect();
    clients.for_each_part(|part| {
        let runs = part.work_runs();
        // A thread keeps buffers as long as its busiest client, so it works on one set at a time.
        for (set, (audit, footprint)) in totals.iter_mut().enumerate() {
            let workers = share_out(
                runs.len(),
                || new_worker(set),
                |worker, run| {
                    let (keys, requests) = &runs[run];
                    worker.add(part, keys.clone());
                    progress.advance(*requests);
                },
            );
            for worker in workers {
                audit.merge(worker.auditor.audit);
                if let Some((total, own)) = footprint.as_mut().zip(worker.replay.footprint) {
                    total.merge(own);
                }
            }
        }
        Ok(())
    })?;
    Ok(totals
        .into_iter()
        .map(|(audit, footprint)| (audit, footprint.map(Footprint::peak)))
        .collect())
}
