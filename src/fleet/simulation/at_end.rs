//! The end of an accepted attempt. Its gateway settles it, by the same way as it was charged.

use super::Simulation;
use crate::fleet::events::{EventKind, Flight};
use crate::model::Micros;
use crate::policy::Settlement;

impl Flight {
    /// The flight that settles this attempt at `end`.
    pub(super) fn ending(self, end: Micros, settlement: Settlement) -> Self {
        Self {
            arrived: end,
            restarts: 0,
            settlement: Some(settlement),
            ..self
        }
    }
}

impl Simulation<'_, '_> {
    /// Sees to it that an attempt which was served at `served` is settled. The world must still
    /// hold the attempt's claims.
    pub(super) fn expect_end(&mut self, flight: Flight, served: Micros, stamp: Micros) {
        let settlement = Settlement::of_served(stamp);
        if settlement.corrects_any(&self.world.claims) {
            let end = served + self.world.claims[0].duration;
            self.world
                .queue
                .schedule(end, EventKind::End, flight.ending(end, settlement));
        }
    }

    pub(super) fn settle(&mut self, flight: Flight) {
        let world = &mut self.world;
        world.select(flight);
        if flight.abandoned {
            // The fallback accepted this attempt. If that has no accounts, nothing was charged.
            if let Some(own) = &mut self.fallback {
                own.decide(world, flight, flight.arrived);
            }
        } else if world.fleet.store.is_waited_for() {
            self.send_to_store(flight);
        } else {
            self.state.decide(world, flight, flight.arrived);
        }
    }
}
