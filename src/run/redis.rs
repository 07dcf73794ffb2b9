//! Whether Redis takes part in a run, and which.

use crate::algorithm::Algorithm;
use crate::backend::redis::{Deployment, INSTALL_HINT, RedisUrl, server_program};
use crate::fleet::Fleet;
use crate::model::parse::word_enum;
use crate::model::text::{compact, listed};
use crate::model::{Result, bad_input};
use crate::rules::Rule;
use crate::scenario::Variant;
use crate::trace::{Budget, Facts, Workload};

/// `auto` leaves Redis out past the work of this many simple script calls, which take a few seconds.
const MOST_WORK_UNASKED: u64 = 300_000;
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

/// How many simple calls take as long as one call of this rule's script on this trace.
fn work_in_a_call(Rule { algorithm, policy }: Rule, facts: &Facts) -> u64 {
    // A script reads about this many fields, or bytes of a key, in the time that a simple call takes.
    const FIELDS_IN_A_CALL: u64 = 8;
    const KEY_BYTES_IN_A_CALL: u64 = 1024;
    let parts_in_use = policy.sub_windows.min(policy.limit).min(facts.busiest_requests);
    let fields = if algorithm == Algorithm::SubWindow { parts_in_use } else { 0 };
    1 + fields / FIELDS_IN_A_CALL + facts.busiest_key.len() as u64 / KEY_BYTES_IN_A_CALL
}

/// The most work that replaying `requests` under the variant can take, in simple calls.
fn work(variant: &Variant, facts: &Facts, requests: u64) -> u64 {
    let attempts = variant.fleet.as_ref().map_or(1, Fleet::most_attempts);
    requests * attempts * variant.rules().map(|rule| work_in_a_call(rule, facts)).sum::<u64>()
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
        if wants_cluster && !deployment.topology.is_cluster() {
            return Err(bad_input!(
                "the server in the URL is not a cluster, or denies CLUSTER SLOTS: give --backend redis"
            ));
        }
        Ok(deployment)
    }

    /// The servers for replaying `requests` like the workload's under `variants`, if there are to be any.
    /// Whatever is left out is named in `warnings`.
    pub fn deploy(
        &self,
        variants: &[Variant],
        workload: &Workload,
        requests: u64,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Deployment>> {
        let able = || variants.iter().filter(|variant| obstacle(variant).is_none());
        let work: u64 = able().map(|variant| work(variant, &workload.facts, requests)).sum();
        let mut unable: Vec<String> = variants.iter().filter_map(obstacle).collect();
        unable.sort();
        unable.dedup();
        let cannot = format!("Redis cannot repeat {}", listed(&unable));
        let skipped = match self.backend {
            BackendChoice::Memory => return Ok(None),
            BackendChoice::Auto if work == 0 => format!("{cannot}, so this ran in memory only"),
            BackendChoice::Auto if server_program().is_none() => {
                format!("this ran in memory only. To prove it on real Redis too, {INSTALL_HINT}")
            }
            BackendChoice::Auto if !workload.has_room_for(BYTES_PER_REQUEST) => {
                "this ran in memory only, since a replay on Redis would not fit --max-memory".into()
            }
            BackendChoice::Auto if work > MOST_WORK_UNASKED => format!(
                "this ran in memory only. To prove it on real Redis too (the work of {} simple script calls), \
                 give --backend redis",
                compact(work as f64)
            ),
            _ if work == 0 => {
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
