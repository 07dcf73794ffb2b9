//! Every figure of a result. A new figure is one more entry here.

use super::definition::Shown::{AsShareOfRequests, AsTimesTheLimit, PerRequest};
use super::definition::TableName::{Comparison, Fleet, Retries};
use super::definition::Unit::{Bytes, Count, Time};
use super::definition::Value::{AgainstTheLimit, InFleet, Run};
use super::definition::When::{AnyCasRetried, AnyQueues, AnyStoreFailed};
use super::definition::{Column, Definition, figures};

figures! {
    Accepted = "accepted" {
        unit: Count,
        meaning: "Requests that were let through.",
        value: Run(|run| Some(run.audit.accepted)),
        columns: &[Column::new(Comparison, 1, "accepted")],
    }
    Rejected = "rejected" {
        unit: Count,
        meaning: "Requests that were refused.",
        value: Run(|run| Some(run.audit.rejected)),
        columns: &[Column::new(Comparison, 2, "rejected")],
    }
    PeakWindow = "peak_window" {
        unit: Count,
        meaning: "The most that one key was served in any stretch as long as the window.",
        value: AgainstTheLimit(|audit| audit.worst.peak),
        columns: &[
            Column::new(Comparison, 3, "worst\nwindow"),
            Column::new(Comparison, 4, "times\nlimit").shown(AsTimesTheLimit),
        ],
    }
    Leaked = "leaked" {
        unit: Count,
        meaning: "Requests that were served although they took their key past the limit.",
        value: AgainstTheLimit(|audit| audit.leaked),
        columns: &[Column::new(Comparison, 5, "leaked")],
    }
    WronglyRejected = "wrongly_rejected" {
        unit: Count,
        meaning: "Requests that were refused although their key had room under the limit.",
        value: AgainstTheLimit(|audit| audit.wrongly_rejected),
        columns: &[Column::new(Comparison, 6, "wrongly\nrejected")],
    }
    KeysThrottled = "keys_throttled" {
        unit: Count,
        meaning: "Clients that had at least one request refused.",
        value: Run(|run| Some(run.audit.keys_throttled)),
        columns: &[Column::new(Comparison, 7, "keys\nthrottled")],
    }
    MaxDelay = "max_delay_us" {
        unit: Time,
        meaning: "The longest that an accepted request waited in the queue.",
        value: Run(|run| Some(run.audit.max_delay.0)),
        columns: &[],
    }
    P50Delay = "p50_delay_us" {
        unit: Time,
        meaning: "Half of the accepted requests waited no longer than this.",
        value: Run(|run| Some(run.full_audit()?.delays().percentile(50.0).0)),
        columns: &[],
    }
    P99Delay = "p99_delay_us" {
        unit: Time,
        meaning: "99% of the accepted requests waited no longer than this.",
        value: Run(|run| Some(run.full_audit()?.delays().percentile(99.0).0)),
        columns: &[Column::new(Comparison, 8, "queue\np99").when(AnyQueues)],
    }
    QueueDepth = "queue_depth" {
        unit: Count,
        meaning: "The most requests of one key that were waiting at once.",
        value: Run(|run| Some(run.full_audit()?.queue_depth)),
        columns: &[],
    }
    AcceptedCost = "accepted_cost" {
        unit: Count,
        meaning: "The total cost of the accepted requests.",
        value: Run(|run| run.accepted_cost()),
        columns: &[],
    }
    RejectedCost = "rejected_cost" {
        unit: Count,
        meaning: "The total cost of the refused requests.",
        value: Run(|run| Some(run.offered_cost - run.accepted_cost()?)),
        columns: &[],
    }
    MemoryBytes = "memory_bytes" {
        unit: Bytes,
        meaning: "The size of all the live keys' state at its fullest instant.",
        value: Run(|run| run.memory_bytes),
        columns: &[Column::new(Comparison, 9, "state\nmodel")],
    }
    Attempts = "attempts" {
        unit: Count,
        meaning: "Everything that clients sent, retries included.",
        value: InFleet(|fleet| fleet.attempts),
        columns: &[Column::new(Retries, 4, "attempts\na request").shown(PerRequest)],
    }
    StoreCalls = "store_calls" {
        unit: Count,
        meaning: "Calls from the gateways to their store.",
        value: InFleet(|fleet| fleet.store_calls),
        columns: &[Column::new(Fleet, 3, "store calls\na request").shown(PerRequest)],
    }
    BusiestShardCalls = "busiest_shard_calls" {
        unit: Count,
        meaning: "Calls to the shard that got the most.",
        value: InFleet(|fleet| fleet.shards.iter().map(|shard| shard.calls).max().unwrap_or(0)),
        columns: &[],
    }
    PolicyAccepted = "policy_accepted" {
        unit: Count,
        meaning: "Attempts that were let through because the store gave no answer.",
        value: InFleet(|fleet| fleet.policy_accepted),
        columns: &[Column::new(Fleet, 5, "no answer:\naccepted").when(AnyStoreFailed)],
    }
    PolicyRejected = "policy_rejected" {
        unit: Count,
        meaning: "Attempts that were refused because the store gave no answer.",
        value: InFleet(|fleet| fleet.policy_rejected),
        columns: &[Column::new(Fleet, 6, "no answer:\nrejected").when(AnyStoreFailed)],
    }
    ReachedApplication = "reached_application" {
        unit: Count,
        meaning: "Attempts that got as far as an application server.",
        value: InFleet(|fleet| fleet.reached_application),
        columns: &[Column::new(Fleet, 4, "reached\nthe app")],
    }
    P50Latency = "p50_latency_us" {
        unit: Time,
        meaning: "Half of the attempts waited no longer than this for their decision.",
        value: InFleet(|fleet| fleet.added_latency.percentile(50.0).0),
        columns: &[Column::new(Fleet, 1, "added latency\np50")],
    }
    P99Latency = "p99_latency_us" {
        unit: Time,
        meaning: "99% of the attempts waited no longer than this for their decision.",
        value: InFleet(|fleet| fleet.added_latency.percentile(99.0).0),
        columns: &[Column::new(Fleet, 2, "added latency\np99")],
    }
    P50TimeToSuccess = "p50_time_to_success_us" {
        unit: Time,
        meaning: "Half of the requests that succeeded did so within this time of their first attempt.",
        value: InFleet(|fleet| fleet.time_to_success.percentile(50.0).0),
        columns: &[Column::new(Retries, 2, "to success\np50")],
    }
    P99TimeToSuccess = "p99_time_to_success_us" {
        unit: Time,
        meaning: "99% of the requests that succeeded did so within this time of their first attempt.",
        value: InFleet(|fleet| fleet.time_to_success.percentile(99.0).0),
        columns: &[Column::new(Retries, 3, "to success\np99")],
    }
    PeakAttemptRate = "peak_attempts_per_second" {
        unit: Count,
        meaning: "The attempts in the busiest 100 ms, as a rate for a second.",
        value: InFleet(|fleet| fleet.attempt_rate.per_second()),
        columns: &[Column::new(Retries, 5, "peak\nattempts/s")],
    }
    PeakRetryRate = "peak_retries_per_second" {
        unit: Count,
        meaning: "The retries in the busiest 100 ms, as a rate for a second.",
        value: InFleet(|fleet| fleet.retry_rate.per_second()),
        columns: &[Column::new(Retries, 6, "peak\nretries/s")],
    }
    KeysMoved = "keys_moved" {
        unit: Count,
        meaning: "The keys that went to another shard when the number of shards changed.",
        value: InFleet(|fleet| fleet.resharded.as_ref().map_or(0, |change| change.keys_moved)),
        columns: &[],
    }
    FullestShardKeys = "fullest_shard_keys" {
        unit: Count,
        meaning: "The keys on the shard that has the most at the end.",
        value: InFleet(|fleet| fleet.shards.iter().map(|shard| shard.keys).max().unwrap_or(0)),
        columns: &[],
    }
    ExtraAccepted = "extra_accepted" {
        unit: Count,
        meaning: "How many more requests were accepted than if moved keys had kept their state.",
        value: InFleet(|fleet| fleet.resharded.as_ref().map_or(0, |change| change.extra_accepted)),
        columns: &[],
    }
    CasRetries = "cas_retries" {
        unit: Count,
        meaning: "How many times a decision started again, because another had written first.",
        value: InFleet(|fleet| fleet.cas_retries),
        columns: &[Column::new(Fleet, 7, "cas\nretries").when(AnyCasRetried)],
    }
    Succeeded = "succeeded" {
        unit: Count,
        meaning: "Requests that were let through in the end, and that any upstream completed.",
        value: InFleet(|fleet| fleet.time_to_success.len()),
        columns: &[Column::new(Retries, 1, "succeeded\nin the end").shown(AsShareOfRequests)],
    }
}
