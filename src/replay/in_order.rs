//! Requests in time order, with a table of accounts for each rule. Any policy can be replayed this
//! way.

use std::ops::ControlFlow;

use super::footprint::Footprint;
use super::ledger::{Ledger, Slot};
use crate::algorithm::Algorithm;
use crate::model::text::bytes;
use crate::model::{Micros, Result, bad_input};
use crate::option_name::OptionName;
use crate::policy::{
    Claim, RuleSet, Ruling, Selector, Settlement, Tables, Unsettled, Verdict, admit, report,
};
use crate::system::interrupt;
use crate::trace::{Budget, Columns, Request, Workload};

const ROWS_BETWEEN_CHECKS: usize = 1024;
const ROWS_FETCHED_AHEAD: usize = 8;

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

/// Fails if the accounts have outgrown the budget, as those of many rules on many keys can.
pub fn check_room(accounts_bytes: u64, budget: Budget) -> Result<()> {
    if accounts_bytes <= budget.bytes {
        return interrupt::check();
    }
    Err(bad_input!([
        format!(
            "an account for each rule and key needs more than the budget of {}: raise ",
            bytes(budget.bytes)
        ),
        OptionName::MaxMemory,
        " or use fewer rules"
    ]))
}

/// Decides each request and shows it to `visit`, until that says to stop. Returns the requests
/// that were settled after the last decision.
pub fn in_time_order(
    clients: &Workload,
    set: &RuleSet,
    mut wanted: Wanted,
    mut visit: impl FnMut(Decided) -> Result<ControlFlow<()>>,
) -> Result<Vec<Settled>> {
    let columns = clients.in_memory()?.0;
    let selector = &Selector::new(set, &clients.legend);
    let has_logs = set
        .terms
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
    let mut slots = Tables::<Slot>::for_rules(set.terms.len());
    let mut claims = Vec::new();
    let mut ending = Ending {
        selector,
        columns,
        unsettled: Unsettled::default(),
        claims: Vec::new(),
        settled: Vec::new(),
    };
    for (row, request) in columns.iter().enumerate() {
        if row.is_multiple_of(ROWS_BETWEEN_CHECKS) {
            check_room(slots.bytes(), clients.budget)?;
        }
        accounts_of(row + 2 * ROWS_FETCHED_AHEAD).for_each(|(rule, key)| slots.prefetch(rule, key));
        if has_logs {
            accounts_of(row + ROWS_FETCHED_AHEAD)
                .for_each(|(rule, key)| slots.prefetch_log(rule, key));
        }
        let now = request.time;
        let mut ledger = Ledger {
            slots: &mut slots,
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
        slots: &mut slots,
        footprint: wanted.footprint.as_deref_mut(),
        at: Micros::MAX,
    };
    ending.settle_until(Micros::MAX, &mut ledger);
    if let Some(footprint) = wanted.footprint {
        slots.values().for_each(|slot| slot.close(footprint));
    }
    Ok(ending.settled)
}
