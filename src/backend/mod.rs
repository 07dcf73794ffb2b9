//! Where decisions are made: in this process, or by the Lua twins on real Redis.

mod footprint;
pub mod memory;
mod outcomes;
pub mod redis;

pub use footprint::{Footprint, Lifetime, MemoryPeak};
pub use outcomes::{Outcome, audit_outcomes};

use crate::algorithm::Algorithm;
use crate::model::parse::word_enum;
use crate::model::{Decision, HttpReply, Micros, Policy};
use crate::trace::KeyId;

word_enum! {
    pub enum Backend {
        Memory = "memory",
        Redis = "redis",
        RedisCluster = "redis-cluster",
    }
}

/// An algorithm under a policy.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Rule {
    pub algorithm: Algorithm,
    pub policy: Policy,
}

impl Rule {
    /// Each once, in the order in which they first come.
    pub fn distinct(all: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut rules = Vec::new();
        for rule in all {
            if !rules.contains(&rule) {
                rules.push(rule);
            }
        }
        rules
    }

    /// What the client is told of a decision made at `time`.
    pub fn http(&self, time: Micros, decision: &Decision) -> HttpReply {
        decision.http(time, self.algorithm.capacity(&self.policy))
    }
}

/// One question put to the limiter's store, and the answer that the Rust algorithm gave.
#[derive(Debug, Clone, Copy)]
pub struct Call {
    /// True time.
    pub at: Micros,
    /// The time that the algorithm was told, which differs under a skewed clock.
    pub stamp: Micros,
    pub key: KeyId,
    pub cost: u64,
    pub decision: Decision,
}
