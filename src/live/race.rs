//! Shows a race by sending the same load through an atomic script, and then through a read followed
//! by a separate write.

use std::time::{Duration, Instant, SystemTime};

use redis::cmd;

use super::gateway::{Gateway, TTL, all_at_once};
use crate::algorithm::Algorithm;
use crate::backend::redis::{Deployment, Keyspace};
use crate::model::time::DAY;
use crate::model::{Histogram, Micros, OptionName, Policy, Result, failed, interrupt};
use crate::rules::Rule;

/// The capacity is bounded so that no token is gained during a race. With a window of a year, a
/// bucket of this size takes over five minutes to gain one.
pub const MAX_RACE_CAPACITY: u64 = 100_000;
const LONGEST: Duration = Duration::from_secs(60);
const KEY: &[u8] = b"client";

pub struct Race {
    /// The algorithm whose script ran, or `None` for the naive read followed by a write.
    pub algorithm: Option<Algorithm>,
    pub requests: u64,
    pub accepted: u64,
    pub took: Micros,
    /// How long each script call took, or each read in the naive race.
    pub round_trip: Histogram,
}

/// Makes a policy under which no allowance comes back during the race. Its window is about a year
/// long, and neither began nor ends within a day of now.
fn frozen_policy(capacity: u64) -> Result<Policy> {
    let now = Micros::from(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
    let is_calm = |&window: &Micros| (DAY..window - DAY).contains(&(now % window));
    Policy::per(
        capacity,
        (360..=366)
            .rev()
            .map(|days| days * DAY)
            .find(is_calm)
            .unwrap_or(366 * DAY),
    )
}

/// Runs one race for each algorithm's script, and then one with the naive read and write.
pub fn race(
    deployment: &Deployment,
    algorithms: &[Algorithm],
    gateways: usize,
    capacity: u64,
    requests: u64,
) -> Result<Vec<Race>> {
    let policy = frozen_policy(capacity)?;
    let shard = deployment.topology.shard_of(KEY);
    let one_race = |algorithm: Option<Algorithm>| {
        let keyspace = Keyspace::new(TTL)?;
        let rule = Rule {
            algorithm: algorithm.unwrap_or(algorithms[0]),
            policy,
        };
        let opened = (0..gateways)
            .map(|_| Gateway::open(deployment, rule))
            .collect::<Result<_>>()?;
        let key = keyspace.name(KEY);
        let started = Instant::now();
        let tallies = all_at_once(opened, |index, mut gateway| {
            let mut accepted = 0;
            let mut round_trip = Histogram::default();
            for _ in (index as u64..requests).step_by(gateways) {
                interrupt::check()?;
                if started.elapsed() > LONGEST {
                    return Err(failed!([
                        "the race is not over after 60 s: give fewer ",
                        OptionName::Requests
                    ]));
                }
                let sent = Instant::now();
                if algorithm.is_some() {
                    accepted += u64::from(gateway.decide(shard, &key)?.accepted);
                    round_trip.record(Micros::from(sent.elapsed()));
                    continue;
                }
                let link = &mut gateway.links[shard];
                let used = link
                    .query::<Option<u64>>(cmd("GET").arg(&key))?
                    .unwrap_or(0);
                round_trip.record(Micros::from(sent.elapsed()));
                if used < capacity {
                    link.query::<()>(
                        cmd("SET")
                            .arg(&key)
                            .arg(used + 1)
                            .arg("PX")
                            .arg(keyspace.ttl_ms()),
                    )?;
                    accepted += 1;
                }
            }
            Ok((accepted, round_trip))
        });
        let mut race = Race {
            algorithm,
            requests,
            accepted: 0,
            took: Micros::from(started.elapsed()),
            round_trip: Histogram::default(),
        };
        for (accepted, round_trip) in
            keyspace.clear_after(tallies, deployment, [KEY].into_iter())?
        {
            race.accepted += accepted;
            race.round_trip.merge(&round_trip);
        }
        Ok(race)
    };
    algorithms
        .iter()
        .copied()
        .map(Some)
        .chain([None])
        .map(one_race)
        .collect()
}
