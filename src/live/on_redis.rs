//! Gateways that ask Redis, which makes each decision in one script.

use redis::cmd;

use super::gateway::{Effort, Gateway, TTL, Venue};
use crate::algorithm::Algorithm;
use crate::backend::redis::{Deployment, Keyspace, Link, Script};
use crate::model::parse::scaled_decimal;
use crate::model::time::{MILLISECOND, SECOND};
use crate::model::{Micros, Result};
use crate::policy::{Rule, RuleSet, Scope};

const TTL_MS: u64 = TTL.0 / MILLISECOND.0;

struct RedisGateway<'a> {
    /// One connection to each shard.
    links: Vec<Link>,
    script: Script,
    /// Each client's shard and key.
    keys: &'a [(usize, String)],
    effort: Effort,
}

impl<'a> RedisGateway<'a> {
    fn open(deployment: &Deployment, rule: Rule, keys: &'a [(usize, String)]) -> Result<Self> {
        let mut links: Vec<Link> = (0..deployment.shards())
            .map(|shard| deployment.connect(shard))
            .collect::<Result<_>>()?;
        let scripts: Result<Vec<Script>> = links
            .iter_mut()
            .map(|link| Script::load(link, RuleSet::of_one(rule, Scope::Key), Some(TTL_MS)))
            .collect();
        Ok(Self {
            script: scripts?.swap_remove(0),
            links,
            keys,
            effort: Effort::default(),
        })
    }
}

impl Gateway for RedisGateway<'_> {
    fn decide(&mut self, client: usize) -> Result<bool> {
        let (shard, key) = &self.keys[client];
        self.effort.round_trips += 1;
        Ok(self.script.decide(&mut self.links[*shard], key)?.accepted)
    }

    fn read_count(&mut self, client: usize) -> Result<u64> {
        let (shard, key) = &self.keys[client];
        self.effort.round_trips += 1;
        let count: Option<u64> = self.links[*shard].query(cmd("GET").arg(key))?;
        Ok(count.unwrap_or(0))
    }

    fn write_count(&mut self, client: usize, count: u64) -> Result<()> {
        let (shard, key) = &self.keys[client];
        self.effort.round_trips += 1;
        self.links[*shard].query(cmd("SET").arg(key).arg(count).arg("PX").arg(TTL_MS))
    }

    fn effort(&self) -> Effort {
        self.effort
    }
}

impl Venue for Deployment {
    fn processor_time(&self) -> Result<Option<Micros>> {
        let mut total = Micros::ZERO;
        for shard in 0..self.shards() {
            let reply = self.connect(shard)?.ask(cmd("INFO").arg("cpu"))?;
            let info: Option<String> = reply
                .ok()
                .and_then(|text| redis::from_redis_value(text).ok());
            match info.as_deref().and_then(time_of_main_thread) {
                Some(time) => total += time,
                None => return Ok(None),
            }
        }
        Ok(Some(total))
    }

    fn method(&self, algorithm: Option<Algorithm>) -> &'static str {
        algorithm.map_or("GET, then SET", |_| "script")
    }

    fn with_gateways(
        &self,
        rule: Rule,
        clients: &[Vec<u8>],
        gateways: usize,
        work: &mut dyn FnMut(Vec<&mut dyn Gateway>) -> Result<()>,
    ) -> Result<()> {
        let keyspace = Keyspace::new(TTL)?;
        let keys: Vec<_> = clients
            .iter()
            .map(|client| (self.topology.shard_of(client), keyspace.name(client)))
            .collect();
        let mut opened: Vec<_> = (0..gateways)
            .map(|_| RedisGateway::open(self, rule, &keys))
            .collect::<Result<_>>()?;
        let outcome = work(opened.iter_mut().map(|gateway| gateway as _).collect());
        keyspace.clear_after(outcome, self, clients.iter().map(Vec::as_slice))
    }
}

/// One thread runs all scripts, so it is what fills a shard. Some servers give only the time of the
/// whole process.
fn time_of_main_thread(info: &str) -> Option<Micros> {
    let field = |name: String| {
        let seconds = info.lines().find_map(|line| line.strip_prefix(&name))?;
        scaled_decimal(seconds, SECOND.0).map(Micros)
    };
    let total = |of: &str| {
        Some(field(format!("used_cpu_user{of}:"))? + field(format!("used_cpu_sys{of}:"))?)
    };
    total("_main_thread").or_else(|| total(""))
}
