//! The accounts of machines that share nothing: gateways that count alone, or shards that hand no
//! keys over.

use crate::policy::{AccountMap, Claim, RuleId};
use crate::replay::{Slot, Slots};
use crate::trace::KeyId;

pub(super) type SlotsByMachine = AccountMap<(u16, RuleId, KeyId), Slot>;

/// The slots that one machine keeps for itself.
pub(super) struct OwnSlots<'a> {
    pub of_all: &'a mut SlotsByMachine,
    pub machine: u16,
}

impl Slots for OwnSlots<'_> {
    #[inline(always)]
    fn slot(&mut self, claim: &Claim) -> &mut Slot {
        slot_on(self.machine, claim, self.of_all)
    }
}

#[inline(always)]
pub(super) fn slot_on<'s>(
    machine: u16,
    claim: &Claim,
    of_all: &'s mut SlotsByMachine,
) -> &'s mut Slot {
    let slot = of_all.entry((machine, claim.rule, claim.key));
    slot.or_insert_with(|| Slot::new(claim))
}
