//! The whiteboard's sizing question: how much memory, and how many shards, for so many users.

use serde::Serialize;

use crate::algorithm::{Algorithm, Limiter};
use crate::backend::Store;
use crate::backend::redis::{Deployment, Filling, growth};
use crate::model::text::{bytes, compact};
use crate::model::time::SECOND;
use crate::model::{Micros, Progress, Quota, Rate, Result, bad_input};
use crate::policy::{Rule, RuleSet, Scope};

/// The scripts let a key stay this long after its state has stopped mattering.
const GRACE: Micros = SECOND;
/// A sample has about this many requests, and never fewer keys than the second.
const SAMPLE_REQUESTS: u64 = 16_384;
const FEWEST_SAMPLED_KEYS: u64 = 16;
/// A longer log is measured at this length, and scaled.
pub const MOST_SAMPLED_ENTRIES: u64 = 1000;
pub const RECORDED_ON: &str = "Redis 7.0.15";
/// More than this could not be counted, let alone bought.
const MOST_BYTES: f64 = 1e18;

#[derive(Clone, Copy, Serialize)]
pub struct Assumptions {
    pub users: u64,
    #[serde(skip)]
    pub rate: Rate,
    #[serde(rename = "policy")]
    pub quota: Quota,
    /// How long a key stays after a request, if not as long as the scripts keep it.
    #[serde(rename = "key_life_us")]
    pub key_life: Option<Micros>,
    pub key_length: u64,
    pub replicas: u64,
    pub shard_memory_bytes: u64,
    pub shard_calls_per_second: u64,
    /// How much of a shard's memory and speed may be used, from 0 to 1.
    pub utilisation: f64,
    pub call_bytes: u64,
}

#[derive(Serialize)]
pub struct Sizing {
    pub algorithm: Algorithm,
    pub key_life_us: Micros,
    pub live_keys: u64,
    pub entries_per_key: u64,
    pub bytes_per_key: u64,
    /// One copy of all the keys.
    pub memory_bytes: u64,
    pub memory_with_replicas_bytes: u64,
    pub calls_per_second: u64,
    pub network_bytes_per_second: u64,
    pub shards_for_memory: u64,
    pub shards_for_load: u64,
    pub shards: u64,
    /// The shards and their replicas.
    pub servers: u64,
}

#[derive(Serialize)]
pub struct Sized {
    pub assumptions: Assumptions,
    /// The server on which the keys were measured. Without one, the figures are recorded ones.
    pub measured_on: Option<String>,
    pub results: Vec<Sizing>,
}

pub fn size(
    assumptions: Assumptions,
    algorithms: &[Algorithm],
    server: Option<&Deployment>,
    progress: &dyn Progress,
) -> Result<Sized> {
    progress.stage("measuring keys", algorithms.len() as u64);
    let of_algorithm = |&algorithm| {
        let sizing = assumptions.sizing(algorithm, server);
        progress.advance(1);
        sizing
    };
    Ok(Sized {
        assumptions,
        measured_on: server.map(Store::describe),
        results: algorithms.iter().map(of_algorithm).collect::<Result<_>>()?,
    })
}

impl Assumptions {
    fn requests_in(&self, span: Micros) -> f64 {
        self.rate.amount as f64 * span.as_f64() / self.rate.per.as_f64()
    }

    fn sizing(&self, algorithm: Algorithm, server: Option<&Deployment>) -> Result<Sizing> {
        let rule = Rule {
            algorithm,
            quota: self.quota,
        };
        // The most keys are live when each request comes from another user.
        let matters_for = algorithm
            .new_state()
            .decide(&self.quota, Micros::ZERO, 1)
            .reset_us;
        let key_life = self.key_life.unwrap_or(Micros(matters_for) + GRACE);
        let live_keys = (self.requests_in(key_life).ceil() as u64).min(self.users);
        let most_entries = match algorithm {
            Algorithm::SlidingLog => self.quota.limit,
            Algorithm::SubWindow => self.quota.limit.min(self.quota.sub_windows),
            _ => 1,
        };
        let requests_each = self.requests_in(self.quota.window) / live_keys as f64;
        let entries_per_key = (requests_each.ceil() as u64).clamp(1, most_entries);
        let bytes_per_key = match server {
            Some(server) => self.measured_bytes(server, rule, live_keys, entries_per_key)?,
            None => recorded_bytes(algorithm, entries_per_key) + self.key_length,
        };

        let copies = 1 + self.replicas;
        let calls = self.requests_in(SECOND);
        let memory = live_keys as f64 * bytes_per_key as f64;
        if (memory * copies as f64).max(calls * self.call_bytes as f64) > MOST_BYTES {
            return Err(bad_input!(
                "that is over an exabyte under {algorithm}: check the users and the rate"
            ));
        }
        let usable = |each: u64| each as f64 * self.utilisation;
        let calls_each = calls / self.users as f64;
        if calls_each > usable(self.shard_calls_per_second)
            || bytes_per_key as f64 > usable(self.shard_memory_bytes)
        {
            return Err(bad_input!(
                "one user's key takes {} calls a second and {}, which is more than a shard has. A key \
                 stays on one shard, so more shards would not help: see `ratesim run hot-key`",
                compact(calls_each),
                bytes(bytes_per_key)
            ));
        }
        let shards_for = |needed: f64, each: u64| (needed / usable(each)).ceil() as u64;
        let shards_for_memory = shards_for(memory, self.shard_memory_bytes);
        let shards_for_load = shards_for(calls, self.shard_calls_per_second);
        let shards = shards_for_memory.max(shards_for_load);
        Ok(Sizing {
            algorithm,
            key_life_us: key_life,
            live_keys,
            entries_per_key,
            bytes_per_key,
            memory_bytes: live_keys * bytes_per_key,
            memory_with_replicas_bytes: live_keys * bytes_per_key * copies,
            calls_per_second: calls.ceil() as u64,
            network_bytes_per_second: calls.ceil() as u64 * self.call_bytes,
            shards_for_memory,
            shards_for_load,
            shards,
            servers: shards.saturating_mul(copies),
        })
    }

    fn measured_bytes(
        &self,
        server: &Deployment,
        rule: Rule,
        live_keys: u64,
        entries: u64,
    ) -> Result<u64> {
        let requests_each = entries.min(MOST_SAMPLED_ENTRIES);
        let most_keys = (SAMPLE_REQUESTS / requests_each).max(2 * FEWEST_SAMPLED_KEYS) as f64;
        // Redis doubles its tables as they fill. The sample is the live keys, halved or doubled
        // until it has the right size, so its tables are as full as theirs.
        let halvings = (live_keys as f64 / most_keys).log2().ceil();
        let filling = Filling {
            keys: (live_keys as f64 / halvings.exp2()) as u64,
            name_length: self.key_length as usize,
            requests_each,
        };
        let grown = growth(server, &RuleSet::of_one(rule, Scope::Key), filling)?;
        let scale = entries as f64 / requests_each as f64;
        Ok((grown as f64 * scale / filling.keys as f64).round() as u64)
    }
}

/// What a key cost on [`RECORDED_ON`], less its name. A test holds these against a real server.
fn recorded_bytes(algorithm: Algorithm, entries: u64) -> u64 {
    /// Past this, a sorted set turns from a packed list into a skip list.
    const MOST_PACKED: u64 = 128;
    match algorithm {
        Algorithm::SlidingLog if entries > MOST_PACKED => 126 * entries,
        Algorithm::SlidingLog => 132 + 29 * entries,
        Algorithm::SubWindow => 133 + 11 * entries,
        Algorithm::Gcra => 112,
        Algorithm::FixedWindow
        | Algorithm::AnchoredWindow
        | Algorithm::SlidingCounter
        | Algorithm::TokenBucket
        | Algorithm::LeakyBucket => 160,
    }
}
