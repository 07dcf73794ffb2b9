//! Shows a race by sending the same load through an atomic decision, and then through a read
//! followed by a separate write.

use std::time::{Duration, Instant, SystemTime};

use super::gateway::{Effort, Gateway, Observed, Venue, all_at_once};
use crate::algorithm::Algorithm;
use crate::backend::Backend;
use crate::model::time::DAY;
use crate::model::{Histogram, Micros, Quota, Result, failed};
use crate::option_name::OptionName;
use crate::policy::Rule;
use crate::system::interrupt;

/// The capacity is bounded so that no token is gained during a race. With a window of a year, a
/// bucket of this size takes over five minutes to gain one.
pub const MAX_RACE_CAPACITY: u64 = 100_000;
const LONGEST: Duration = Duration::from_secs(60);
const KEY: &[u8] = b"client";

#[derive(serde::Serialize)]
pub struct Race {
    pub backend: Backend,
    /// The commands that made each decision.
    #[serde(skip)]
    pub method: &'static str,
    /// The algorithm that ran, or `None` for the naive read followed by a write.
    pub algorithm: Option<Algorithm>,
    pub atomic: bool,
    pub requests: u64,
    pub capacity: u64,
    pub accepted: u64,
    /// How many more were accepted than there was room for.
    pub overshoot: u64,
    /// In the naive race, only the reads are timed.
    pub p50_round_trip_us: Micros,
    pub took_us: Micros,
    #[serde(flatten)]
    pub effort: Effort,
}

/// Makes a policy under which no allowance comes back during the race. Its window is about a year
/// long, and neither began nor ends within a day of now.
fn frozen_quota(capacity: u64) -> Result<Quota> {
    let now = Micros::from(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
    let is_calm = |&window: &Micros| (DAY..window - DAY).contains(&(now % window));
    Quota::per(
        capacity,
        (360..=366)
            .rev()
            .map(|days| days * DAY)
            .find(is_calm)
            .unwrap_or(366 * DAY),
    )
}

/// Runs one race for each algorithm, and then one with the naive read and write.
pub fn race(
    venue: &dyn Venue,
    algorithms: &[Algorithm],
    gateways: usize,
    capacity: u64,
    requests: u64,
) -> Result<Vec<Race>> {
    let quota = frozen_quota(capacity)?;
    let one_race = |algorithm: Option<Algorithm>| {
        let rule = Rule {
            algorithm: algorithm.unwrap_or(algorithms[0]),
            quota,
        };
        let mut seen = Observed::default();
        let mut took = Micros::ZERO;
        venue.with_gateways(rule, &[KEY.into()], gateways, &mut |opened| {
            let started = Instant::now();
            let each = all_at_once(opened, |index, gateway| {
                let own_requests = (index as u64..requests).step_by(gateways).count();
                let naive_capacity = algorithm.is_none().then_some(capacity);
                send(gateway, own_requests, naive_capacity, started)
            })?;
            took = Micros::from(started.elapsed());
            seen = Observed::total(each);
            Ok(())
        })?;
        Ok(Race {
            backend: venue.backend(),
            method: venue.method(algorithm),
            algorithm,
            atomic: algorithm.is_some(),
            requests,
            capacity,
            accepted: seen.accepted,
            overshoot: seen.accepted.saturating_sub(capacity),
            p50_round_trip_us: seen.latency.percentile(50.0),
            took_us: took,
            effort: seen.effort,
        })
    };
    algorithms
        .iter()
        .copied()
        .map(Some)
        .chain([None])
        .map(one_race)
        .collect()
}

/// Sends one gateway's requests, and times each round trip. Given a `naive_capacity`, the
/// gateway reads a count and then writes it, in two steps.
fn send(
    gateway: &mut dyn Gateway,
    requests: usize,
    naive_capacity: Option<u64>,
    started: Instant,
) -> Result<Observed> {
    let mut accepted = 0;
    let mut round_trip = Histogram::default();
    for _ in 0..requests {
        interrupt::check()?;
        if started.elapsed() > LONGEST {
            return Err(failed!([
                "the race is not over after 60 s: give fewer ",
                OptionName::Requests
            ]));
        }
        let sent = Instant::now();
        let Some(capacity) = naive_capacity else {
            let trips_before = gateway.effort().round_trips;
            accepted += u64::from(gateway.decide(0)?);
            let trips = gateway.effort().round_trips - trips_before;
            round_trip.record(Micros::from(sent.elapsed()) / trips);
            continue;
        };
        let used = gateway.read_count(0)?;
        round_trip.record(Micros::from(sent.elapsed()));
        if used < capacity {
            gateway.write_count(0, used + 1)?;
            accepted += 1;
        }
    }
    Ok(Observed {
        accepted,
        latency: round_trip,
        effort: gateway.effort(),
    })
}
