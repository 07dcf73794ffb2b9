//! Measures what a decision costs: how many a store makes in a second, and how long each takes.

use std::time::{Duration, Instant};

use super::gateway::{Effort, Gateway, Observed, Venue, all_at_once, sleep_until};
use crate::algorithm::Algorithm;
use crate::backend::Backend;
use crate::model::time::{MICROSECOND, SECOND};
use crate::model::{Micros, Rate, Result};
use crate::policy::Rule;

const KEYS: usize = 1000;
/// The percentage of one core that a shard is assumed to use, when estimating how many shards a
/// load needs.
pub const PLANNED_UTILISATION: u64 = 70;

#[derive(Clone, Copy)]
pub struct CostPlan {
    pub gateways: usize,
    /// The rate to send at. `None` sends as fast as the store answers.
    pub rate: Option<Rate>,
    pub duration: Micros,
    pub most_requests: u64,
    /// The decisions a second to estimate shards for.
    pub load: u64,
}

#[derive(serde::Serialize)]
pub struct Cost {
    pub backend: Backend,
    pub algorithm: Algorithm,
    pub decisions: u64,
    pub accepted: u64,
    /// Requests that were due but not sent, because the time was up.
    pub unsent: u64,
    pub decisions_per_second: u64,
    /// Latency is measured from when each request was due, so that a stall counts against every
    /// request that it held up.
    pub p50_latency_us: Micros,
    pub p99_latency_us: Micros,
    pub p999_latency_us: Micros,
    /// The processor time that the servers used meanwhile, by their own count.
    pub server_cpu_us: Option<Micros>,
    pub estimated_shards: Option<u64>,
    #[serde(flatten)]
    pub effort: Effort,
}

impl Cost {
    /// The servers' processor time for one decision, in microseconds.
    pub fn server_micros_each(&self) -> Option<f64> {
        let time = self.server_cpu_us.filter(|_| self.decisions > 0)?;
        Some(time.as_f64() / self.decisions as f64)
    }
}

/// Estimates how many shards `load` decisions a second would need. The rate that was reached plays
/// no part, since it also depends on the gateways and on all else that the machine does.
fn shards_for(load: u64, server_time: Micros, decisions: u64) -> Option<u64> {
    let needed = u128::from(server_time) * u128::from(load) * 100;
    let of_a_shard = u128::from(SECOND * PLANNED_UTILISATION) * u128::from(decisions);
    (of_a_shard > 0).then(|| needed.div_ceil(of_a_shard) as u64)
}

/// Sends up to `planned` requests. Returns what the gateways saw, and how long it took.
fn measure(
    gateways: Vec<&mut dyn Gateway>,
    plan: CostPlan,
    planned: u64,
) -> Result<(Observed, Micros)> {
    let CostPlan { rate, duration, .. } = plan;
    let start = Instant::now() + Duration::from_millis(20);
    // A run at a set rate gets extra time, so that a short stall near the end leaves no request
    // unsent.
    let end = start + Duration::from(duration + rate.map_or(Micros::ZERO, |_| duration / 4));
    let each = all_at_once(gateways, |index, gateway| {
        let mut seen = Observed::default();
        let numbers = (index as u64..planned).step_by(plan.gateways);
        for number in numbers.take_while(|_| Instant::now() < end) {
            let due = rate.map_or(start.max(Instant::now()), |rate| {
                start + Duration::from(rate.time_of(number))
            });
            sleep_until(due)?;
            seen.accepted += u64::from(gateway.decide(number as usize % KEYS)?);
            seen.latency.record(Micros::from(due.elapsed()));
        }
        seen.effort = gateway.effort();
        Ok(seen)
    })?;
    // At a set rate, the last request is answered before its interval ends. Counting that whole
    // interval keeps the measured rate from being overstated.
    let least = rate.map_or(Micros::ZERO, |rate| rate.time_of(planned));
    let took = Micros::from(start.elapsed()).max(least);
    Ok((Observed::total(each), took))
}

pub fn cost(venue: &dyn Venue, rule: Rule, plan: CostPlan) -> Result<Cost> {
    let clients: Vec<Vec<u8>> = (0..KEYS)
        .map(|number| format!("client-{number}").into())
        .collect();
    let planned = plan.rate.map_or(plan.most_requests, |rate| {
        rate.count_in(plan.duration).min(plan.most_requests)
    });
    let mut seen = Observed::default();
    let mut took = Micros::ZERO;
    let mut server_time = None;
    venue.with_gateways(rule, &clients, plan.gateways, &mut |gateways| {
        let before = venue.processor_time()?;
        (seen, took) = measure(gateways, plan, planned)?;
        let both = before.zip(venue.processor_time()?);
        let used = both.and_then(|(before, after)| after.checked_sub(before));
        server_time = used.filter(|&used| used > Micros::ZERO);
        Ok(())
    })?;
    let decisions = seen.latency.len();
    Ok(Cost {
        backend: venue.backend(),
        algorithm: rule.algorithm,
        decisions,
        accepted: seen.accepted,
        unsent: plan.rate.map_or(0, |_| planned - decisions),
        decisions_per_second: decisions * SECOND / took.max(MICROSECOND),
        p50_latency_us: seen.latency.percentile(50.0),
        p99_latency_us: seen.latency.percentile(99.0),
        p999_latency_us: seen.latency.percentile(99.9),
        server_cpu_us: server_time,
        estimated_shards: server_time.and_then(|time| shards_for(plan.load, time, decisions)),
        effort: seen.effort,
    })
}
