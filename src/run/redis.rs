//! Whether Redis takes part in a run, and which.

use crate::backend::redis::{Deployment, INSTALL_HINT, RedisUrl, server_program};
use crate::fleet::Fleet;
use crate::model::parse::word_enum;
use crate::model::text::{compact, listed};
use crate::model::{Result, bad_input};
use crate::scenario::Variant;
use crate::trace::Budget;

/// A few seconds' worth of script calls.
const MOST_CALLS_UNASKED: u64 = 300_000;
/// Each call with memory's answer, Redis's answer twice over while shards are joined, and its outcome.
const BYTES_PER_REQUEST: u64 = 216;

word_enum! {
    #[derive(Default)]
    pub enum BackendChoice {
        #[default]
        Auto = "auto",
        Memory = "memory",
        Redis = "redis",
        RedisCluster = "redis-cluster",
    }
}

#[derive(Clone, Default)]
pub struct RedisChoice {
    pub backend: BackendChoice,
    /// The user's server. Without it, private ones are started.
    pub url: Option<RedisUrl>,
    /// Of a private cluster.
    pub masters: usize,
}

pub(super) fn obstacle(variant: &Variant) -> Option<String> {
    variant.fleet.as_ref().and_then(Fleet::redis_obstacle)
}

impl RedisChoice {
    pub fn is_required(&self) -> bool {
        matches!(self.backend, BackendChoice::Redis | BackendChoice::RedisCluster)
    }

    pub fn budget(&self, budget: Budget) -> Budget {
        if self.is_required() { budget.whole_for("a replay on Redis", BYTES_PER_REQUEST) } else { budget }
    }

    /// Starts the private servers, or reaches the user's.
    pub fn connect(&self) -> Result<Deployment> {
        let wants_cluster = self.backend == BackendChoice::RedisCluster;
        let Some(url) = &self.url else { return Deployment::private(wants_cluster.then_some(self.masters)) };
        let deployment = Deployment::named(url)?;
        if wants_cluster && !deployment.layout.is_cluster() {
            return Err(bad_input!(
                "the server in the URL is not a cluster, or denies CLUSTER SLOTS: give --backend redis"
            ));
        }
        Ok(deployment)
    }

    /// The servers for replaying `requests` under `variants`, if there are to be any. Whatever is left
    /// out is named in `warnings`.
    pub fn deploy(
        &self,
        variants: &[Variant],
        requests: u64,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Deployment>> {
        let able = || variants.iter().filter(|variant| obstacle(variant).is_none());
        let calls = able().map(|variant| variant.algorithms.len() as u64 * requests).sum::<u64>();
        let mut unable: Vec<String> = variants.iter().filter_map(obstacle).collect();
        unable.sort();
        unable.dedup();
        let cannot = format!("Redis cannot repeat {}", listed(&unable));
        let skipped = match self.backend {
            BackendChoice::Memory => return Ok(None),
            BackendChoice::Auto if calls == 0 => format!("{cannot}, so this ran in memory only"),
            BackendChoice::Auto if server_program().is_none() => {
                format!("this ran in memory only. To prove it on real Redis too, {INSTALL_HINT}")
            }
            BackendChoice::Auto if calls > MOST_CALLS_UNASKED => format!(
                "this ran in memory only. To prove it on real Redis too ({} script calls), give --backend redis",
                compact(calls as f64)
            ),
            _ if calls == 0 => {
                return Err(bad_input!("{cannot}: use the shared store, or give --backend memory"));
            }
            _ => {
                warnings.extend((!unable.is_empty()).then(|| format!("{cannot}, which ran in memory only")));
                return match self.connect() {
                    Err(error) if !self.is_required() => {
                        crate::model::interrupt::check()?;
                        warnings.push(format!("this ran in memory only, since {error}"));
                        Ok(None)
                    }
                    connected => connected.map(Some),
                };
            }
        };
        warnings.push(skipped);
        Ok(None)
    }
}
