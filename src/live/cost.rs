//! Measures what a decision costs: how many Redis makes in a second, and how long each takes.

use std::time::{Duration, Instant};

use super::gateway::{Gateway, TTL, all_at_once, sleep_until};
use crate::algorithm::Algorithm;
use crate::backend::redis::{Deployment, Keyspace};
use crate::model::time::{MICROSECOND, SECOND};
use crate::model::{Histogram, Micros, Rate, Result};
use crate::rules::Rule;

const KEYS: usize = 1000;
/// The percentage of its measured speed at which a shard is assumed to run, when estimating how
/// many shards a load needs.
pub const PLANNED_UTILISATION: u64 = 70;

#[derive(Clone, Copy)]
pub struct CostPlan {
    pub gateways: usize,
    /// The rate to send at. `None` sends as fast as Redis answers.
    pub rate: Option<Rate>,
    pub duration: Micros,
    pub most_requests: u64,
}

pub struct Cost {
    pub algorithm: Algorithm,
    pub accepted: u64,
    pub took: Micros,
    /// Latency is measured from when each request was due, so that a stall counts against every
    /// request that it held up.
    pub latency: Histogram,
    /// Requests that were due but not sent, because the time was up.
    pub unsent: u64,
}

impl Cost {
    pub fn per_second(&self) -> u64 {
        self.latency.len() * SECOND / self.took.max(MICROSECOND)
    }

    /// Estimates how many shards `load` decisions a second would need, given that this measurement
    /// ran on `shards` shards.
    pub fn shards_for(&self, load: u64, shards: usize) -> u64 {
        (load * shards as u64 * 100).div_ceil((self.per_second() * PLANNED_UTILISATION).max(1))
    }
}

pub fn cost(deployment: &Deployment, rule: Rule, plan: CostPlan) -> Result<Cost> {
    let keyspace = Keyspace::new(TTL)?;
    let CostPlan {
        gateways,
        rate,
        duration,
        most_requests,
    } = plan;
    let clients: Vec<Vec<u8>> = (0..KEYS)
        .map(|number| format!("client-{number}").into())
        .collect();
    let keys: Vec<_> = clients
        .iter()
        .map(|client| (deployment.topology.shard_of(client), keyspace.name(client)))
        .collect();
    let planned = rate.map_or(most_requests, |rate| {
        rate.count_in(duration).min(most_requests)
    });
    let opened = (0..gateways)
        .map(|_| Gateway::open(deployment, rule))
        .collect::<Result<_>>()?;
    let start = Instant::now() + Duration::from_millis(20);
    // A run at a set rate gets extra time, so that a short stall near the end leaves no request
    // unsent.
    let end = start + Duration::from(duration + rate.map_or(Micros::ZERO, |_| duration / 4));
    let tallies = all_at_once(opened, |index, mut gateway| {
        let mut accepted = 0;
        let mut latency = Histogram::default();
        for number in (index as u64..planned)
            .step_by(gateways)
            .take_while(|_| Instant::now() < end)
        {
            let due = rate.map_or(start.max(Instant::now()), |rate| {
                start + Duration::from(rate.time_of(number))
            });
            sleep_until(due)?;
            let (shard, key) = &keys[number as usize % KEYS];
            accepted += u64::from(gateway.decide(*shard, key)?.accepted);
            latency.record(Micros::from(due.elapsed()));
        }
        Ok((accepted, latency))
    });
    // At a set rate, the last request is answered before its interval ends. Counting that whole
    // interval keeps the measured rate from being overstated.
    let took =
        Micros::from(start.elapsed()).max(rate.map_or(Micros::ZERO, |rate| rate.time_of(planned)));
    let mut cost = Cost {
        algorithm: rule.algorithm,
        accepted: 0,
        took,
        latency: Histogram::default(),
        unsent: 0,
    };
    for (accepted, latency) in
        keyspace.clear_after(tallies, deployment, clients.iter().map(Vec::as_slice))?
    {
        cost.accepted += accepted;
        cost.latency.merge(&latency);
    }
    cost.unsent = rate.map_or(0, |_| planned - cost.latency.len());
    Ok(cost)
}
