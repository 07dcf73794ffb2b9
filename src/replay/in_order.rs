//! Requests in time order, with a table of accounts for each rule. Any policy can be replayed this
//! way.

use std::ops::ControlFlow;

use super::footprint::Footprint;
use super::ledger::{Ledger, Slot, Slots};
use crate::algorithm::{Algorithm, Limiter};
use crate::model::{Micros, Result};
use crate::policy::{
    Claim, KeyColumn, RuleSet, Ruling, Selector, Settlement, Tables, Unsettled, Verdict, admit,
    report,
};
use crate::trace::{Columns, KeyTable, Request, Watch, Workload};

const ROWS_FETCHED_AHEAD: usize = 8;
/// Up to this many accounts stay in the cache, and need no fetching.
const CACHED_ACCOUNTS: usize = 32 * 1024;

/// The optional results, which are slow to work out and so are computed only on request.
#[derive(Default)]
pub struct Wanted<'a, 'f> {
    pub rulings: bool,
    pub footprint: Option<&'a mut Footprint<'f>>,
}

pub struct Decided<'a> {
    /// The requests that were settled since the decision before this one, in order.
    pub settled: &'a [Settled],
    pub row: usize,
    pub request: Request,
    pub verdict: Verdict,
    pub ruling: Option<Ruling>,
}

/// The end of a request whose charge was corrected.
#[derive(Clone, Copy)]
pub struct Settled {
    pub row: usize,
    pub at: Micros,
    pub settlement: Settlement,
}

/// The requests that are yet to be settled, and those that just were.
struct Ending<'a> {
    selector: &'a Selector<'a>,
    columns: &'a Columns,
    unsettled: Unsettled,
    claims: Vec<Claim<'a>>,
    settled: Vec<Settled>,
}

impl Ending<'_> {
    #[inline(always)]
    fn settle_until(&mut self, now: Micros, ledger: &mut Ledger<Tables<Slot>>) {
        self.settled.clear();
        while let Some((at, row)) = self.unsettled.next_ended(now) {
            let settlement = Settlement::of_served(self.columns.times[row]);
            self.selector
                .select_row(&mut self.claims, self.columns, row);
            ledger.at = at;
            settlement.apply(&self.claims, ledger, at);
            self.settled.push(Settled {
                row,
                at,
                settlement,
            });
        }
        ledger.at = now;
    }
}

/// Decides each request and shows it to `visit`, until that says to stop. Returns the requests
/// that were settled after the last decision.
pub fn in_time_order(
    clients: &Workload,
    set: &RuleSet,
    mut wanted: Wanted,
    visit: impl FnMut(Decided) -> Result<ControlFlow<()>>,
) -> Result<Vec<Settled>> {
    let selector = Selector::new(set, &clients.legend);
    let mut replay = InOrder::new(clients, &selector);
    let settled = replay.decide(clients.in_memory()?.0, &mut wanted, visit)?;
    replay.close(wanted.footprint);
    Ok(settled)
}

/// The accounts of a replay, which may be given its requests a stretch at a time.
pub(super) struct InOrder<'a> {
    selector: &'a Selector<'a>,
    slots: Tables<Slot>,
    watch: Watch,
}

impl<'a> InOrder<'a> {
    pub fn new(clients: &Workload, selector: &'a Selector<'a>) -> Self {
        Self {
            selector,
            slots: Tables::for_rules(selector.set.terms.len()),
            watch: clients
                .budget
                .watch("an account for each rule and key", clients.facts.requests),
        }
    }

    /// Every request is settled by the end, so a rule that settles needs them all in one call.
    pub fn decide(
        &mut self,
        columns: &Columns,
        wanted: &mut Wanted,
        mut visit: impl FnMut(Decided) -> Result<ControlFlow<()>>,
    ) -> Result<Vec<Settled>> {
        let (selector, slots) = (self.selector, &mut self.slots);
        let terms = &selector.set.terms;
        let keys_of = |rule| {
            selector
                .names(selector.account_column(rule), &columns.names)
                .len()
        };
        let fetches = selector.rule_ids().map(keys_of).sum::<usize>() > CACHED_ACCOUNTS;
        let fetches_logs = fetches
            && terms
                .iter()
                .any(|terms| terms.algorithm == Algorithm::SlidingLog);
        let accounts_of = |row: usize| {
            let row = row.min(columns.len() - 1);
            let key = move |rule| {
                selector
                    .account_column(rule)
                    .key(&columns.extras, row, columns.keys[row])
            };
            let rules = selector.rules_for(columns.extras.profile(row));
            rules.iter().map(move |&rule| (rule, key(rule)))
        };
        let mut claims = Vec::new();
        let mut ending = Ending {
            selector,
            columns,
            unsettled: Unsettled::default(),
            claims: Vec::new(),
            settled: Vec::new(),
        };
        for (row, request) in columns.iter().enumerate() {
            self.watch.count_request(terms.len())?;
            if fetches {
                accounts_of(row + 2 * ROWS_FETCHED_AHEAD)
                    .for_each(|(rule, key)| slots.prefetch(rule, key));
            }
            if fetches_logs {
                accounts_of(row + ROWS_FETCHED_AHEAD)
                    .for_each(|(rule, key)| slots.prefetch_log(rule, key));
            }
            let now = request.time;
            let mut ledger = Ledger {
                slots: &mut *slots,
                footprint: wanted.footprint.as_deref_mut(),
                at: now,
            };
            ending.settle_until(now, &mut ledger);
            selector.select(&mut claims, &columns.extras, row, request.key, request.cost);
            let verdict = admit(&claims, &mut ledger, now);
            ending.unsettled.add(row, &claims, now, verdict);
            let ruling = wanted
                .rulings
                .then(|| report(&claims, &mut ledger, now, verdict));
            if visit(Decided {
                settled: &ending.settled,
                row,
                request,
                verdict,
                ruling,
            })?
            .is_break()
            {
                break;
            }
        }
        let mut ledger = Ledger {
            slots: &mut *slots,
            footprint: wanted.footprint.as_deref_mut(),
            at: Micros::MAX,
        };
        ending.settle_until(Micros::MAX, &mut ledger);
        Ok(ending.settled)
    }

    /// Drops the accounts that are as good as new at the end of this stretch. Returns the clients
    /// that still have one, under the ids that the next stretch must give them.
    pub fn keep_only_live(
        &mut self,
        stretch: &Columns,
        mut footprint: Option<&mut Footprint>,
    ) -> KeyTable {
        let all_terms = &self.selector.set.terms;
        let now = stretch.times[stretch.len() - 1];
        let mut live_clients = KeyTable::default();
        let earlier = std::mem::replace(&mut self.slots, Tables::for_rules(all_terms.len()));
        for (rule, key, slot) in earlier.into_entries() {
            let (terms, account) = (&all_terms[usize::from(rule)], &slot.account);
            let is_as_new = account.state.remaining(&terms.quota, now) == terms.capacity();
            if is_as_new && !account.is_banned(now) {
                footprint
                    .iter_mut()
                    .for_each(|footprint| slot.close(footprint));
                continue;
            }
            let key = match self.selector.account_column(rule) {
                KeyColumn::Clients => live_clients.intern(stretch.names.name(key)),
                KeyColumn::Everyone | KeyColumn::Other(_) => key,
            };
            let claim = Claim {
                rule,
                key,
                ..Claim::alone(terms, 0)
            };
            *self.slots.slot(&claim) = slot;
        }
        live_clients
    }

    pub fn close(self, footprint: Option<&mut Footprint>) {
        if let Some(footprint) = footprint {
            self.slots.values().for_each(|slot| slot.close(footprint));
        }
    }
}
