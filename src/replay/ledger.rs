//! Accounts that are checked and changed where they are stored, with their memory measured.

use super::footprint::{Footprint, Lifetime};
use crate::algorithm::AnyState;
use crate::model::{Micros, prefetch_whole};
use crate::policy::{Account, Accounts, Change, Claim, RuleId, Tables};
use crate::trace::KeyId;

/// A stored account, and for how long it has been taking up memory.
pub struct Slot {
    pub account: Account,
    pub lifetime: Lifetime,
}

impl Slot {
    pub fn new(claim: &Claim) -> Self {
        Self {
            account: Account::new(claim.terms),
            lifetime: Lifetime::default(),
        }
    }

    /// Call this when the slot will be changed no more.
    pub fn close(&self, footprint: &mut Footprint) {
        footprint.close(&self.account.state, self.lifetime);
    }
}

/// A way to store slots.
pub trait Slots {
    fn slot(&mut self, claim: &Claim) -> &mut Slot;
}

impl Tables<Slot> {
    /// Starts to fetch a slot that will soon be used, since it is seldom in the cache.
    #[inline(always)]
    pub fn prefetch(&self, rule: RuleId, key: KeyId) {
        if let Some(slot) = self.in_array(rule, key) {
            prefetch_whole(slot);
        }
    }

    /// Starts to fetch a log's entries, which lie outside its slot. Fetch the slot first.
    #[inline(always)]
    pub fn prefetch_log(&self, rule: RuleId, key: KeyId) {
        let state = self.in_array(rule, key).map(|slot| &slot.account.state);
        if let Some(AnyState::SlidingLog(log)) = state {
            log.prefetch();
        }
    }
}

impl Slots for Tables<Slot> {
    #[inline(always)]
    fn slot(&mut self, claim: &Claim) -> &mut Slot {
        self.entry(claim, || Slot::new(claim))
    }
}

pub struct Ledger<'a, 'f, Stored> {
    pub slots: &'a mut Stored,
    pub footprint: Option<&'a mut Footprint<'f>>,
    /// The true time, from which a limiter's own clock may differ.
    pub at: Micros,
}

impl<Stored: Slots> Accounts for Ledger<'_, '_, Stored> {
    #[inline(always)]
    fn get(&mut self, claim: &Claim) -> &Account {
        &self.slots.slot(claim).account
    }

    #[inline(always)]
    fn change(&mut self, claim: &Claim, change: Change, now: Micros) -> Micros {
        let Slot { account, lifetime } = self.slots.slot(claim);
        let wait = account.apply(claim, change, now);
        if let Some(footprint) = &mut self.footprint {
            footprint.changed(account, lifetime, claim, change, self.at, now);
        }
        wait
    }
}
