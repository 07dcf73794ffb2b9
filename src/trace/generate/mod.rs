//! Generates synthetic traffic. Each request's time, key and cost are chosen independently.

mod arrivals;
mod costs;
mod keys;

pub use arrivals::Arrivals;
pub use costs::Costs;
pub use keys::Keys;

use super::Collector;
use crate::model::random::stream;
use crate::model::text::compact;
use crate::model::{Policy, Progress, Result, bad_input};

pub const MAX_GENERATED: f64 = 100e6;

#[derive(Debug, Clone)]
pub struct Generator {
    pub arrivals: Arrivals,
    pub keys: Keys,
    pub costs: Costs,
    /// Multiplies the number of requests. It is 1 unless a sweep varies it.
    pub load: f64,
}

impl Generator {
    /// Returns how many requests this source makes, on average.
    pub fn expected(&self, policy: &Policy) -> f64 {
        self.arrivals.expected(policy) * self.load
    }

    /// Adds this source's requests to `collector`. `index` gives it random streams that differ from
    /// those of the scenario's other sources.
    pub fn generate(
        &self,
        policy: &Policy,
        seed: u64,
        index: u64,
        collector: &mut Collector,
        progress: &dyn Progress,
    ) -> Result<()> {
        let mut keys = self.keys.drawer(stream(seed, "keys", index));
        let mut costs = self.costs.drawer(stream(seed, "costs", index));
        let mut made = 0u64;
        self.arrivals.for_each(
            policy,
            self.load,
            stream(seed, "arrivals", index),
            &mut |time| {
                made += 1;
                if made.is_multiple_of(1 << 16) {
                    progress.advance(1 << 16);
                }
                collector.push(time, keys.next_name(), costs())
            },
        )
    }
}

pub fn check_size(expected: f64) -> Result<()> {
    if expected > MAX_GENERATED {
        return Err(bad_input!(
            "this would make about {} requests, and the most is {}: lower a rate, a duration \
             or the limit",
            compact(expected),
            compact(MAX_GENERATED)
        ));
    }
    Ok(())
}
