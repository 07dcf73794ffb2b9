//! A gateway that reads its accounts from the store, decides on copies, and writes them back later.

use crate::model::Micros;
use crate::replay::{Slot, Slots};
use crate::rules::{Account, Accounts, Change, Claim, Tables, Terms};

/// A changed copy of an account, on its way to the store.
pub(super) struct Write<'a> {
    pub claim: Claim<'a>,
    pub change: Change,
    pub account: Account,
}

/// The store's accounts as they were read. One is copied only when it is changed.
pub(super) struct Read<'s, 'a> {
    pub stored: &'s mut Tables<Slot>,
    pub terms: &'a [Terms],
    pub writes: Vec<Write<'a>>,
}

impl Accounts for Read<'_, '_> {
    fn get(&mut self, claim: &Claim) -> &Account {
        match self
            .writes
            .iter()
            .find(|write| write.claim.rule == claim.rule)
        {
            Some(write) => &write.account,
            None => &self.stored.slot(claim).account,
        }
    }

    /// One decision changes an account at most once.
    fn change(&mut self, claim: &Claim, change: Change, now: Micros) -> Micros {
        let mut account = self.stored.slot(claim).account.clone();
        let wait = account.apply(claim, change, now);
        let claim = Claim {
            terms: &self.terms[usize::from(claim.rule)],
            ..*claim
        };
        self.writes.push(Write {
            claim,
            change,
            account,
        });
        wait
    }
}
