//! The Redis keys that one replay or experiment writes. They have a prefix of their own, and are
//! removed afterwards.

use redis::cmd;

use super::Deployment;
use super::deployment::at_node;
use super::link::Link;
use super::slots::hash_tag;
use crate::backend::prefix::{Prefix, REMOVAL_TIMEOUT};
use crate::model::time::MILLISECOND;
use crate::model::{Micros, Result};

const REMOVED_AT_ONCE: usize = 512;

pub struct Keyspace {
    prefix: Prefix,
}

impl Keyspace {
    pub fn new(ttl: Micros) -> Result<Self> {
        Prefix::new(ttl).map(|prefix| Self { prefix })
    }

    pub fn name(&self, key: &[u8]) -> String {
        format!("{}{{{}}}", self.prefix, hash_tag(key))
    }

    pub fn ttl_ms(&self) -> u64 {
        self.prefix.ttl / MILLISECOND
    }

    /// Removes `keys` whether `outcome` is a success or an error. Fails if any key is left.
    pub fn clear_after<'k, T>(
        self,
        outcome: Result<T>,
        deployment: &Deployment,
        keys: impl Iterator<Item = &'k [u8]>,
    ) -> Result<T> {
        let names: Vec<_> = keys
            .map(|key| (deployment.topology.shard_of(key), self.name(key)))
            .collect();
        self.clear_names_after(outcome, deployment, names.into_iter())
    }

    /// Works like `clear_after`, for keys that are given by their shards and their whole names.
    pub fn clear_names_after<T>(
        self,
        outcome: Result<T>,
        deployment: &Deployment,
        names: impl Iterator<Item = (usize, String)>,
    ) -> Result<T> {
        let mut by_shard = vec![Vec::new(); deployment.shards()];
        names.for_each(|(shard, name)| by_shard[shard].push(name));
        // After a failure, a private server is about to be stopped, so its keys need no removal.
        let shards = by_shard
            .iter()
            .enumerate()
            .filter(|_| outcome.is_ok() || deployment.private.is_empty());
        let removed = shards
            .map(|(shard, keys)| Self::remove(&deployment.topology.shards[shard], keys))
            .fold(Ok(()), Result::and);
        self.prefix.conclude(outcome, removed)
    }

    /// Deletes the keys by name. Finding them with SCAN would walk everyone's keys on a shared
    /// server.
    fn remove(node: &redis::ConnectionInfo, keys: &[String]) -> Result<()> {
        let mut link = Link::open(node, REMOVAL_TIMEOUT)?;
        for batch in keys.chunks(REMOVED_AT_ONCE) {
            let removals: Vec<redis::Cmd> = batch
                .iter()
                .map(|key| cmd("DEL").arg(key).clone())
                .collect();
            link.send(
                &removals
                    .iter()
                    .flat_map(redis::Cmd::get_packed_command)
                    .collect::<Vec<u8>>(),
            )?;
            for removal in &removals {
                let Err(refusal) = link.receive()? else {
                    continue;
                };
                // If the key's slot has moved, the error names its new node: "MOVED 42 host:port".
                let target = refusal
                    .detail
                    .split_once(' ')
                    .and_then(|(_, address)| address.rsplit_once(':'));
                let (Some((host, Ok(port))), "MOVED" | "ASK") = (
                    target.map(|(host, port)| (host, port.parse())),
                    &*refusal.code,
                ) else {
                    return Err(link.explain(&refusal));
                };
                let mut other = Link::open(&at_node(node, host, port), REMOVAL_TIMEOUT)?;
                other.query::<()>(&cmd("ASKING"))?;
                other.query::<()>(removal)?;
            }
        }
        Ok(())
    }
}
