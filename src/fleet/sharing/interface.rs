//! What a way of sharing state declares about itself, and what the simulation asks of it.

use crate::fleet::events::{Event, Flight};
use crate::fleet::figures::FleetFigures;
use crate::fleet::reply::Reply;
use crate::fleet::world::World;
use crate::model::Micros;
use crate::policy::Claim;
use crate::replay::{Footprint, Slot};

pub(in crate::fleet) struct Characteristics {
    pub enforcement: Enforcement,
    /// Whether each decision waits for a call to the store. Otherwise the gateway decides at once.
    pub is_waited_for: bool,
    /// Whether the gateways together decide just as one limiter would, and as a real store does.
    pub is_exact: bool,
    /// Whether outages of the store are modelled.
    pub can_fail: bool,
    /// Whether a decision reads a copy of an account, which may be out of date.
    pub decides_on_copies: bool,
    /// Whether one decision can change the accounts of several rules, all or nothing.
    pub takes_several_rules: bool,
    /// The round trip when none is set. A race needs time between a read and its write.
    pub usual_round_trip: Micros,
    pub settings: &'static [StoreSetting],
    /// How many machines hold each account, in a fleet of this many nodes.
    pub copies_in_memory: fn(u64) -> u64,
    /// Makes the empty state for one run.
    pub start: for<'a> fn(&World<'a>) -> Box<dyn SharedState<'a> + 'a>,
}

/// Which limit a gateway applies, and to whose requests.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::fleet) enum Enforcement {
    /// Each gateway applies the whole limit to the requests that it sees.
    WholeLimitAlone,
    /// Each gateway applies its share of the limit to the requests that it sees.
    ShareAlone,
    /// The gateways apply the whole limit to all their requests together.
    Together,
}

/// The fleet's settings that only some ways of sharing take.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StoreSetting {
    SyncInterval,
    ReplicaLag,
    /// An outage's `lose`.
    Failover,
    Reshard,
    NaiveClock,
}

/// The accounts of one run, kept as one way of sharing keeps them.
pub(in crate::fleet) trait SharedState<'a> {
    /// Decides the attempt whose claims the world holds. If the store is waited for, `now` is when
    /// the call reaches the store, and otherwise it is when the attempt reaches its gateway.
    ///
    /// Returns `None` if the reply depends on a write that has been scheduled.
    fn decide(&mut self, world: &mut World<'a>, flight: Flight, now: Micros) -> Option<Reply>;

    /// Lands a write that `decide` scheduled. If that settles the attempt, returns the reply and
    /// the time at which the gateway has it.
    fn write(&mut self, _world: &mut World<'a>, _event: Event) -> Option<(Reply, Micros)> {
        unreachable!("this way of sharing schedules no write")
    }

    /// Starts to fetch these claims' accounts into the cache, while their call is on its way.
    fn prefetch(&self, _claims: &[Claim]) {}

    /// The one slot that a gateway's claim is decided on, or `None` if decisions read copies.
    fn only_slot(&mut self, _claim: &Claim, _gateway: u16) -> Option<&mut Slot> {
        None
    }

    /// Ends the run, by closing every account's lifetime and adding any figures of this way's own.
    fn finish(&self, footprint: &mut Footprint, figures: &mut FleetFigures);
}
