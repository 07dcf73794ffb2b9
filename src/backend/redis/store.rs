//! Redis as one of the stores that can repeat a run.

use super::deployment::{Deployment, RedisUrl};
use super::replay::replay;
use super::server::{INSTALL_HINT, server_program};
use crate::algorithm::Algorithm;
use crate::backend::store::{Backend, Calls, Replayed, Servers, Store, StoreKind};
use crate::model::{Progress, Result, bad_input};
use crate::option_name::OptionName;
use crate::policy::Rule;
use crate::trace::Facts;

const ONE_SERVER: Backend = Backend("redis");
const CLUSTER: Backend = Backend("redis-cluster");

pub static REDIS: StoreKind = StoreKind {
    product: "Redis",
    one_server: ONE_SERVER,
    cluster: Some(CLUSTER),
    url_forms: "redis://, rediss:// or unix://",
    check_url: |url| url.parse::<RedisUrl>().map(drop),
    is_installed: || server_program().is_some(),
    install_hint: INSTALL_HINT,
    memory_command: "MEMORY USAGE",
    work_in_a_call,
    // The sliding log's running total wraps at 2 × 10^15.
    most_counted: 1_000_000_000_000_000,
    is_atomic_across_keys: true,
    open: |servers| Ok(Box::new(deploy(servers)?)),
};

/// Starts the private servers, or reaches the user's.
pub fn deploy(servers: &Servers) -> Result<Deployment> {
    let Some(url) = &servers.url else {
        return Deployment::private(servers.cluster_size);
    };
    let deployment = Deployment::named(&url.parse()?)?;
    if servers.cluster_size.is_some() && !deployment.topology.is_cluster() {
        return Err(bad_input!([
            "the server in the URL is not a cluster, or denies CLUSTER SLOTS: give ",
            OptionName::Backend,
            " redis"
        ]));
    }
    Ok(deployment)
}

fn work_in_a_call(Rule { algorithm, quota }: Rule, facts: &Facts) -> u64 {
    // A script reads about this many fields, or bytes of a key, in the time that a simple call
    // takes.
    const FIELDS_IN_A_CALL: u64 = 8;
    const KEY_BYTES_IN_A_CALL: u64 = 1024;
    let parts_in_use = quota
        .sub_windows
        .min(quota.limit)
        .min(facts.busiest_requests);
    let fields = if algorithm == Algorithm::SubWindow {
        parts_in_use
    } else {
        0
    };
    1 + fields / FIELDS_IN_A_CALL + facts.busiest_key.len() as u64 / KEY_BYTES_IN_A_CALL
}

impl Store for Deployment {
    fn kind(&self) -> &'static StoreKind {
        &REDIS
    }

    fn backend(&self) -> Backend {
        if self.topology.is_cluster() {
            CLUSTER
        } else {
            ONE_SERVER
        }
    }

    fn describe(&self) -> String {
        let product = self
            .product
            .as_deref()
            .unwrap_or("Redis (version missing: INFO is denied)");
        if self.topology.is_cluster() {
            format!("a cluster of {} {product} masters", self.shards())
        } else {
            product.into()
        }
    }

    fn repeat(&self, calls: Calls, progress: &dyn Progress) -> Result<Replayed> {
        replay(self, calls, progress)
    }
}
