//! Experiments against real stores on the real clock. Each gateway has its own thread and
//! connections.

mod cost;
mod gateway;
mod on_memcached;
mod on_redis;
mod outage;
mod race;

pub use cost::{Cost, CostPlan, PLANNED_UTILISATION, cost};
pub use gateway::{Effort, Venue};
pub use outage::{Fault, Outage, OutagePlan, Tally, outage};
pub use race::{MAX_RACE_CAPACITY, Race, race};
