//! Where decisions are made: in this process, or by the Lua twins on real Redis.

pub mod redis;

use crate::model::parse::word_enum;
use crate::model::{Decision, Micros};
use crate::trace::KeyId;

word_enum! {
    pub enum Backend {
        Memory = "memory",
        Redis = "redis",
        RedisCluster = "redis-cluster",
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
