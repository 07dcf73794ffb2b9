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

/// The result of `ratesim live`. An experiment that was not run is left out.
#[derive(Default, serde::Serialize)]
pub struct Experiments {
    /// The servers, as in "Memcached 1.6 and Redis 7.0".
    pub server: String,
    pub gateways: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub race: Vec<Race>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cost: Vec<Cost>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outage: Option<Outage>,
}

impl Experiments {
    /// Whether the experiments ran on two kinds of store, side by side.
    pub fn compares_stores(&self) -> bool {
        self.race
            .iter()
            .any(|race| race.backend != self.race[0].backend)
            || self
                .cost
                .iter()
                .any(|cost| cost.backend != self.cost[0].backend)
    }
}
