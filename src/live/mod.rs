//! Experiments on the real clock: a thread and a connection for each gateway, against real Redis.

mod cost;
mod gateway;
mod outage;
mod race;

pub use cost::{Cost, CostPlan, PLANNED_UTILISATION, cost};
pub use outage::{Fault, Outage, OutagePlan, Tally, outage};
pub use race::{MAX_RACE_CAPACITY, Race, race};
