//! Deciding on copies of the store's accounts, whose changes reach the store later.

use crate::fleet::reply::Reply;
use crate::fleet::world::World;
use crate::model::Micros;
use crate::policy::{Account, Accounts, Change, Claim, Tables, Terms};
use crate::replay::{Footprint, Slot, Slots};

/// A changed copy of an account, on its way to the store.
pub(super) struct Write<'a> {
    pub claim: Claim<'a>,
    pub change: Change,
    pub account: Account,
}

impl Write<'_> {
    /// Replaces the whole stored account, and with it whatever was written since the copy was read.
    /// The attempt arrived at the true time `arrived`, and was decided by a clock that read
    /// `stamp`.
    pub fn overwrite(
        self,
        stored: &mut Tables<Slot>,
        footprint: &mut Footprint,
        arrived: Micros,
        stamp: Micros,
    ) {
        let Slot { account, lifetime } = stored.slot(&self.claim);
        *account = self.account;
        footprint.changed(account, lifetime, &self.claim, self.change, arrived, stamp);
    }
}

/// Decides on the stored accounts, and returns the changes without making them.
pub(super) fn decide_on_copies<'a>(
    stored: &mut Tables<Slot>,
    world: &World<'a>,
    stamp: Micros,
) -> (Reply, Vec<Write<'a>>) {
    let mut read = Read {
        stored,
        terms: &world.selector.set.terms,
        writes: Vec::new(),
    };
    let reply = Reply::decide(&world.claims, &mut read, stamp, world.question);
    (reply, read.writes)
}

/// The store's accounts as they were read. An account is copied only when it is changed.
struct Read<'s, 'a> {
    stored: &'s mut Tables<Slot>,
    terms: &'a [Terms],
    writes: Vec<Write<'a>>,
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
