//! Many gateways, one limit: a deterministic event simulation on the virtual clock, with the same
//! algorithms and the same audit as a plain run.

mod config;
mod events;
mod figures;
mod racy;
mod replica;
mod reshard;
mod retry;
mod sharding;
mod simulation;
mod store;
mod synced;
#[cfg(test)]
mod tests;
mod when;

pub use config::{Fleet, Routing, Sharing, Skew};
pub use figures::{FleetFigures, PeakRate, Resharded};
pub use simulation::{
    Attempt, BYTES_PER_REQUEST, FleetRun, Observer, simulate, simulate_unprotected,
};
