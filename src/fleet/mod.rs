//! Many gateways, one limit: a deterministic event simulation on the virtual clock, with the same
//! algorithms and the same audit as a plain run.

mod config;
mod events;
mod figures;
mod reply;
mod sharding;
mod shards;
mod sharing;
mod simulation;
#[cfg(test)]
mod tests;
mod world;

pub use config::{Fleet, Routing, Skew};
pub use figures::{FleetFigures, PeakRate, Resharded};
pub use sharing::{Sharing, StoreSetting};
pub use simulation::{
    Attempt, BYTES_PER_REQUEST, FleetRun, Observer, simulate, simulate_unprotected,
};
