//! The load balancer, which sends each attempt to a gateway.

use rand::RngExt;

use crate::fleet::config::Routing;
use crate::fleet::events::Flight;
use crate::fleet::world::World;
use crate::model::random::{Random, stable_hash, stream};
use crate::trace::KeyId;

pub(super) enum Balancer {
    RoundRobin,
    Random(Random),
    /// This holds each key's gateway.
    Hash(Vec<u16>),
}

impl Balancer {
    pub fn new(world: &World, seed: u64) -> Self {
        let names = &world.columns.names;
        let home = |key| (stable_hash(names.name(key)) % world.gateways.len() as u64) as u16;
        match world.fleet.routing {
            Routing::RoundRobin => Self::RoundRobin,
            Routing::Random => Self::Random(stream(seed, "routing", 0)),
            Routing::Hash => Self::Hash((0..names.len() as KeyId).map(home).collect()),
        }
    }

    #[inline]
    pub fn choose(&mut self, flight: Flight, key: KeyId, gateways: usize) -> u16 {
        match self {
            Self::RoundRobin => {
                ((flight.row + u32::from(flight.number) - 1) % gateways as u32) as u16
            }
            Self::Random(random) => random.random_range(0..gateways as u16),
            Self::Hash(homes) => homes[key as usize],
        }
    }
}
