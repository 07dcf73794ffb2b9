//! The second half of a decision. A rule that settles charges a guess when a request arrives, and
//! corrects it when the request ends.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;

use super::{Accounts, Change, Claim, Selector, Verdict, admit};
use crate::model::Micros;
use crate::trace::Columns;

/// What is known of an accepted request when it ends, beside its claims.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Settlement {
    /// When the request was accepted, by the clock that decided it.
    pub reserved_at: Micros,
    /// Whether an upstream dropped the request, which then costs nothing.
    pub is_dropped: bool,
}

impl Settlement {
    pub fn of_served(reserved_at: Micros) -> Self {
        Self {
            reserved_at,
            is_dropped: false,
        }
    }

    /// What the request has cost under a rule that settles.
    #[inline(always)]
    pub fn final_cost(self, claim: &Claim) -> u64 {
        if self.is_dropped { 0 } else { claim.final_cost }
    }

    /// The change that turns a claim's reservation into its final cost, unless the guess was right.
    #[inline(always)]
    pub fn correction(self, claim: &Claim) -> Option<Change> {
        let final_cost = self.final_cost(claim);
        match final_cost.cmp(&claim.reserved) {
            _ if !claim.terms.settles => None,
            Ordering::Equal => None,
            Ordering::Greater => Some(Change::Charge(final_cost - claim.reserved)),
            Ordering::Less => Some(Change::GiveBack {
                amount: claim.reserved - final_cost,
                reserved_at: self.reserved_at,
            }),
        }
    }

    #[inline(always)]
    pub fn corrects_any(self, claims: &[Claim]) -> bool {
        claims.iter().any(|claim| self.correction(claim).is_some())
    }

    /// Makes the corrections. Nothing is checked, so neither a lack of room nor a ban stops them.
    #[inline(always)]
    pub fn apply(self, claims: &[Claim], accounts: &mut impl Accounts, now: Micros) {
        for claim in claims {
            if let Some(change) = self.correction(claim) {
                accounts.change(claim, change, now);
            }
        }
    }
}

/// Answers one call to a store, which either decides a request or settles one.
#[inline(always)]
pub fn admit_or_settle(
    claims: &[Claim],
    accounts: &mut impl Accounts,
    now: Micros,
    settlement: Option<Settlement>,
) -> Verdict {
    match settlement {
        None => admit(claims, accounts, now),
        Some(settlement) => {
            settlement.apply(claims, accounts, now);
            Ok(Micros::ZERO)
        }
    }
}

/// The requests in flight that will need a correction, each by its number. Those that end together
/// are settled in the order of their numbers, which must be the order in which they were accepted.
#[derive(Default)]
pub struct Unsettled(BinaryHeap<Reverse<(Micros, usize)>>);

impl Unsettled {
    /// Notes a request that has just been decided. Returns whether it will need a correction.
    #[inline(always)]
    pub fn add(&mut self, number: usize, claims: &[Claim], now: Micros, verdict: Verdict) -> bool {
        match verdict {
            Ok(wait) if Settlement::of_served(now).corrects_any(claims) => {
                self.0
                    .push(Reverse((now + wait + claims[0].duration, number)));
                true
            }
            _ => false,
        }
    }

    /// Takes the next request that has ended by `now`, and returns its end and its number.
    #[inline(always)]
    pub fn next_ended(&mut self, now: Micros) -> Option<(Micros, usize)> {
        self.0.peek().filter(|Reverse((end, _))| *end <= now)?;
        self.0.pop().map(|Reverse(ended)| ended)
    }
}

/// Settles a trace's requests that have ended by `now`, for a caller that numbers them by their rows.
pub fn settle_rows(
    unsettled: &mut Unsettled,
    selector: &Selector,
    columns: &Columns,
    accounts: &mut impl Accounts,
    now: Micros,
) {
    let mut claims = Vec::new();
    while let Some((end, row)) = unsettled.next_ended(now) {
        selector.select_row(&mut claims, columns, row);
        Settlement::of_served(columns.times[row]).apply(&claims, accounts, end);
    }
}
