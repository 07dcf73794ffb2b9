//! Each gateway keeps its own accounts, and applies its own share of each limit.

use super::interface::{Characteristics, Enforcement, SharedState};
use super::local::Local;
use crate::algorithm::Algorithm;
use crate::fleet::events::Flight;
use crate::fleet::figures::FleetFigures;
use crate::fleet::reply::Reply;
use crate::fleet::world::World;
use crate::model::Micros;
use crate::policy::{Claim, Counting, Terms};
use crate::replay::{Footprint, Slot};

pub(super) static SPLIT: Characteristics = Characteristics {
    enforcement: Enforcement::ShareAlone,
    is_waited_for: false,
    is_exact: false,
    can_fail: false,
    decides_on_copies: false,
    takes_several_rules: true,
    usual_round_trip: Micros::ZERO,
    settings: &[],
    copies_in_memory: |_| 1,
    start: |_| Box::new(Split::default()),
};

#[derive(Default)]
struct Split(Local);

fn share_of(whole: &Terms, gateway: usize, gateways: usize) -> Terms {
    let mut share = Terms {
        quota: whole.quota.share(gateway, gateways),
        ..*whole
    };
    // With more gateways than the limit, some have no share at all. A window can count to 0, but a
    // bucket cannot refill at that rate.
    if share.quota.limit == 0 {
        share.algorithm = Algorithm::FixedWindow;
        share.counting = Counting::ByAlgorithm;
    }
    share
}

impl<'a> SharedState<'a> for Split {
    fn decide(&mut self, world: &mut World<'a>, flight: Flight, now: Micros) -> Option<Reply> {
        let share =
            |claim: &Claim| share_of(claim.terms, flight.gateway.into(), world.gateways.len());
        let shares: Vec<Terms> = world.claims.iter().map(share).collect();
        let on_shares = world.claims.iter().zip(&shares);
        let claims: Vec<Claim> = on_shares
            .map(|(&claim, terms)| Claim { terms, ..claim })
            .collect();
        Some(self.0.decide_claims(&claims, world, flight, now))
    }

    fn only_slot(&mut self, claim: &Claim, gateway: u16) -> Option<&mut Slot> {
        self.0.only_slot(claim, gateway)
    }

    fn finish(&self, footprint: &mut Footprint, figures: &mut FleetFigures) {
        self.0.finish(footprint, figures);
    }
}
