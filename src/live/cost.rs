//! Measures what a decision costs: how many a store makes in a second, and how long each takes.

use std::time::{Duration, Instant};

use super::gateway::{Effort, Gateway, Venue, all_at_once, sleep_until};
use crate::algorithm::Algorithm;
use crate::backend::Backend;
use crate::model::time::{MICROSECOND, SECOND};
use crate::model::{Histogram, Micros, Rate, Result};
use crate::rules::Rule;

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
}

pub struct Cost {
    pub backend: Backend,
    pub algorithm: Algorithm,
    pub accepted: u64,
    pub took: Micros,
    /// Latency is measured from when each request was due, so that a stall counts against every
    /// request that it held up.
    pub latency: Histogram,
    /// Requests that were due but not sent, because the time was up.
    pub unsent: u64,
    pub effort: Effort,
    /// The processor time that the servers used meanwhile, by their own count.
    pub server_time: Option<Micros>,
}

impl Cost {
    pub fn per_second(&self) -> u64 {
        self.latency.len() * SECOND / self.took.max(MICROSECOND)
    }

    /// The servers' processor time for one decision, in microseconds.
    pub fn server_micros_each(&self) -> Option<f64> {
        let time = self.server_time.filter(|_| self.latency.len() > 0)?;
        Some(time.as_f64() / self.latency.len() as f64)
    }

    /// Estimates how many shards `load` decisions a second would need. The rate that was reached
    /// plays no part, since it also depends on the gateways and on all else that the machine does.
    pub fn shards_for(&self, load: u64) -> Option<u64> {
        let needed = u128::from(self.server_time?) * u128::from(load) * 100;
        let of_a_shard = u128::from(SECOND * PLANNED_UTILISATION) * u128::from(self.latency.len());
        (of_a_shard > 0).then(|| needed.div_ceil(of_a_shard) as u64)
    }

    fn measure(&mut self, gateways: Vec<&mut dyn Gateway>, plan: CostPlan) -> Result<()> {
        let CostPlan { rate, duration, .. } = plan;
        let planned = rate.map_or(plan.most_requests, |rate| {
            rate.count_in(duration).min(plan.most_requests)
        });
        let start = Instant::now() + Duration::from_millis(20);
        // A run at a set rate gets extra time, so that a short stall near the end leaves no request
        // unsent.
        let end = start + Duration::from(duration + rate.map_or(Micros::ZERO, |_| duration / 4));
        let tallies = all_at_once(gateways, |index, gateway| {
            let mut accepted = 0;
            let mut latency = Histogram::default();
            for number in (index as u64..planned)
                .step_by(plan.gateways)
                .take_while(|_| Instant::now() < end)
            {
                let due = rate.map_or(start.max(Instant::now()), |rate| {
                    start + Duration::from(rate.time_of(number))
                });
                sleep_until(due)?;
                accepted += u64::from(gateway.decide(number as usize % KEYS)?);
                latency.record(Micros::from(due.elapsed()));
            }
            Ok((accepted, latency, gateway.effort()))
        })?;
        // At a set rate, the last request is answered before its interval ends. Counting that whole
        // interval keeps the measured rate from being overstated.
        self.took = Micros::from(start.elapsed())
            .max(rate.map_or(Micros::ZERO, |rate| rate.time_of(planned)));
        for (accepted, latency, effort) in tallies {
            self.accepted += accepted;
            self.latency.merge(&latency);
            self.effort += effort;
        }
        self.unsent = rate.map_or(0, |_| planned - self.latency.len());
        Ok(())
    }
}

pub fn cost(venue: &dyn Venue, rule: Rule, plan: CostPlan) -> Result<Cost> {
    let clients: Vec<Vec<u8>> = (0..KEYS)
        .map(|number| format!("client-{number}").into())
        .collect();
    let mut cost = Cost {
        backend: venue.backend(),
        algorithm: rule.algorithm,
        accepted: 0,
        took: Micros::ZERO,
        latency: Histogram::default(),
        unsent: 0,
        effort: Effort::default(),
        server_time: None,
    };
    venue.with_gateways(rule, &clients, plan.gateways, &mut |gateways| {
        let before = venue.processor_time()?;
        cost.measure(gateways, plan)?;
        let both = before.zip(venue.processor_time()?);
        let used = both.and_then(|(before, after)| after.checked_sub(before));
        cost.server_time = used.filter(|&used| used > Micros::ZERO);
        Ok(())
    })?;
    Ok(cost)
}
