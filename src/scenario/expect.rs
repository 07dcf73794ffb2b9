//! The figures of a result, by the names that `[expect]`, the JSON and the CSV share.

use std::ops::RangeInclusive;

use serde::Deserialize;

use crate::algorithm::Algorithm;
use crate::model::parse::word_enum;
use crate::model::text::count;

word_enum! {
    pub enum Figure {
        Accepted = "accepted",
        Rejected = "rejected",
        PeakWindow = "peak_window",
        Leaked = "leaked",
        WronglyRejected = "wrongly_rejected",
        KeysThrottled = "keys_throttled",
        MaxDelay = "max_delay_us",
        P50Delay = "p50_delay_us",
        P99Delay = "p99_delay_us",
        QueueDepth = "queue_depth",
        AcceptedCost = "accepted_cost",
        RejectedCost = "rejected_cost",
        MemoryBytes = "memory_bytes",
        // From here on, a fleet's.
        Attempts = "attempts",
        StoreCalls = "store_calls",
        BusiestShardCalls = "busiest_shard_calls",
        PolicyAccepted = "policy_accepted",
        PolicyRejected = "policy_rejected",
        ReachedApplication = "reached_application",
        P50Latency = "p50_latency_us",
        P99Latency = "p99_latency_us",
        P50TimeToSuccess = "p50_time_to_success_us",
        P99TimeToSuccess = "p99_time_to_success_us",
        PeakAttemptRate = "peak_attempts_per_second",
        PeakRetryRate = "peak_retries_per_second",
    }
}

impl Figure {
    pub fn needs_fleet(self) -> bool {
        self as usize >= Self::Attempts as usize
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Expectation {
    pub algorithm: Algorithm,
    pub figure: Figure,
    pub range: RangeInclusive<u64>,
}

impl Expectation {
    pub fn wanted(&self) -> String {
        match (*self.range.start(), *self.range.end()) {
            (min, max) if min == max => count(min),
            (min, u64::MAX) => format!("at least {}", count(min)),
            (0, max) => format!("at most {}", count(max)),
            (min, max) => format!("from {} to {}", count(min), count(max)),
        }
    }
}

#[derive(Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "write a whole number, a range such as [90, 110], or { min = 90 } or { max = 110 }"
)]
pub enum Bounds {
    Exact(u64),
    Pair([u64; 2]),
    AtLeast { min: u64, max: Option<u64> },
    AtMost { max: u64 },
}

impl Bounds {
    pub fn range(self) -> RangeInclusive<u64> {
        match self {
            Self::Exact(value) => value..=value,
            Self::Pair([min, max]) => min..=max,
            Self::AtLeast { min, max } => min..=max.unwrap_or(u64::MAX),
            Self::AtMost { max } => 0..=max,
        }
    }
}
