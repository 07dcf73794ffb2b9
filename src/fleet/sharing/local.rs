//! Each gateway keeps its own accounts, and applies the whole limit to the requests that it sees.

use super::interface::{Characteristics, Enforcement, SharedState};
use super::own_slots::{OwnSlots, SlotsByMachine, slot_on};
use crate::fleet::events::Flight;
use crate::fleet::figures::FleetFigures;
use crate::fleet::reply::Reply;
use crate::fleet::world::World;
use crate::model::Micros;
use crate::policy::Claim;
use crate::replay::{Footprint, Ledger, Slot};

pub(super) static LOCAL: Characteristics = Characteristics {
    enforcement: Enforcement::WholeLimitAlone,
    is_waited_for: false,
    is_exact: false,
    can_fail: false,
    decides_on_copies: false,
    takes_several_rules: true,
    usual_round_trip: Micros::ZERO,
    settings: &[],
    copies_in_memory: |_| 1,
    start: |_| Box::new(Local::default()),
};

#[derive(Default)]
pub(super) struct Local {
    slots: SlotsByMachine,
}

impl Local {
    /// Decides on the gateway's own accounts, under the terms that these claims bring.
    #[inline]
    pub fn decide_claims(
        &mut self,
        claims: &[Claim],
        world: &mut World,
        flight: Flight,
        now: Micros,
    ) -> Reply {
        let stamp = world.gateway(flight).clock(now);
        let mut ledger = Ledger {
            slots: &mut OwnSlots {
                of_all: &mut self.slots,
                machine: flight.gateway,
            },
            footprint: Some(&mut world.footprint),
            at: now,
        };
        Reply::decide(claims, &mut ledger, stamp, world.question)
    }
}

impl<'a> SharedState<'a> for Local {
    fn decide(&mut self, world: &mut World<'a>, flight: Flight, now: Micros) -> Option<Reply> {
        let claims = std::mem::take(&mut world.claims);
        let reply = self.decide_claims(&claims, world, flight, now);
        world.claims = claims;
        Some(reply)
    }

    fn only_slot(&mut self, claim: &Claim, gateway: u16) -> Option<&mut Slot> {
        Some(slot_on(gateway, claim, &mut self.slots))
    }

    fn finish(&self, footprint: &mut Footprint, _: &mut FleetFigures) {
        for slot in self.slots.values() {
            slot.close(footprint);
        }
    }
}
