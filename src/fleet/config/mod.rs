//! A scenario's `[fleet]` table, and what follows from its settings.

mod check;
mod gateways;
mod outage;
mod reshard;
mod retry;
mod when;

use serde::Deserialize;

pub(super) use self::gateways::Gateway;
use self::gateways::Region;
pub use self::gateways::Skew;
pub(super) use self::outage::Outage;
use self::reshard::Reshard;
pub(super) use self::retry::{Advice, Retry};
use super::sharding::Sharding;
use super::sharing::{Sharing, StoreSetting};
use crate::backend::OnFailure;
use crate::logs::OneOrMany;
use crate::model::parse::word_enum;
use crate::model::text::plural;
use crate::model::time::MILLISECOND;
use crate::model::{Micros, Span};
use crate::policy::Scope;

const DEFAULT_REPLICA_LAG: Micros = MILLISECOND.times(100);

word_enum! {
    #[derive(Default)]
    pub enum Routing {
        #[default]
        RoundRobin = "round-robin",
        Random = "random",
        Hash = "hash",
    }
}

word_enum! {
    #[derive(Default)]
    pub enum Placement {
        /// The limiter runs inside the application, which therefore receives the refused requests
        /// too.
        InProcess = "in-process",
        #[default]
        Gateway = "gateway",
        /// The limiter is a separate service between the gateways and the store.
        Service = "service",
    }
}

word_enum! {
    #[derive(Default)]
    pub enum TimeSource {
        #[default]
        Gateway = "gateway",
        Store = "store",
    }
}

word_enum! {
    #[derive(Default)]
    pub enum BucketClock {
        #[default]
        Monotonic = "monotonic",
        Naive = "naive",
    }
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Fleet {
    pub gateways: Option<usize>,
    pub routing: Routing,
    pub store: Sharing,
    pub placement: Placement,
    /// The round trip to the store, if it is set.
    pub latency: Option<Span>,
    /// The round trip to a limiter service.
    pub hop: Span,
    pub sync_interval: Option<Span>,
    pub replica_lag: Option<Span>,
    pub shards: Option<usize>,
    pub sharding: Sharding,
    /// The points that each shard has on a ring.
    pub virtual_nodes: Option<usize>,
    #[serde(rename = "reshard")]
    pub reshards: Vec<Reshard>,
    pub skew: OneOrMany<Skew>,
    pub clock: TimeSource,
    pub token_bucket_clock: BucketClock,
    pub timeout: Option<Span>,
    pub on_failure: OnFailure,
    #[serde(rename = "region")]
    pub regions: Vec<Region>,
    #[serde(rename = "outage")]
    pub outages: Vec<Outage>,
    pub retry: Option<Retry>,
}

impl Fleet {
    /// The number of shards at the start.
    pub fn shard_count(&self) -> usize {
        self.shards.unwrap_or(1)
    }

    /// How many independent limiters see one key's requests. Returns `None` unless each limiter
    /// is exact and applies the whole limit.
    pub fn exact_limiters_for_a_key(&self, scope: Scope) -> Option<u64> {
        let is_undisturbed = !self.skew.is_given()
            && self.outages.is_empty()
            && !self.leaves_state_behind()
            && self.regions.is_empty()
            && !self.always_times_out();
        if !self.store.applies_whole_limit_alone() {
            (self.store.is_exact() && is_undisturbed).then_some(1)
        } else if self.routing == Routing::Hash && !scope.mixes_clients() {
            Some(1)
        } else {
            Some(self.gateway_count() as u64)
        }
    }

    /// The most attempts that a client makes for one request.
    pub fn most_attempts(&self) -> u64 {
        self.retry.as_ref().map_or(1, |retry| retry.attempts.into())
    }

    /// Whether this is one plain gateway, whose clients retry.
    pub fn is_only_retries(&self) -> bool {
        let plain = Self {
            retry: self.retry.clone(),
            ..Self::default()
        };
        self.retry.is_some() && *self == plain
    }

    /// The round trip to the store, for a gateway whose region sets none of its own.
    fn round_trip(&self) -> Micros {
        let usual = self.store.characteristics().usual_round_trip;
        self.latency.map_or(usual, |set| set.0)
    }

    /// How a gateway decides when the store gives no answer, unless it just fails open or closed.
    pub(super) fn fallback(&self) -> Option<Sharing> {
        match self.on_failure {
            OnFailure::Open | OnFailure::Closed => None,
            OnFailure::Local => Some(Sharing::Local),
            OnFailure::Split => Some(Sharing::Split),
        }
    }

    /// How long a charge takes to get from the primary to its replica.
    pub(super) fn lag_of_replica(&self) -> Micros {
        self.replica_lag.map_or(DEFAULT_REPLICA_LAG, |lag| lag.0)
    }

    /// Describes the fleet, as in "50 gateways, round-robin routing, shared store".
    pub fn summary(&self) -> String {
        let needs_a_round_trip = self.store.characteristics().usual_round_trip > Micros::ZERO;
        let delay = if self.store.takes(StoreSetting::ReplicaLag) {
            format!(" with a lag of {}", Span(self.lag_of_replica()))
        } else if needs_a_round_trip && self.regions.is_empty() {
            format!(" with a round trip of {}", Span(self.round_trip()))
        } else {
            String::new()
        };
        format!(
            "{}, {} routing, {} store{delay}",
            plural(self.gateway_count() as u64, "gateway"),
            self.routing,
            self.store
        )
    }

    /// Why a real store cannot repeat this fleet's calls, if it cannot.
    pub fn obstacle_to_real_store(&self) -> Option<String> {
        if !self.store.is_exact() {
            Some(format!("the {} store", self.store))
        } else if self.token_bucket_clock == BucketClock::Naive {
            Some("the naive clock".into())
        } else if !self.reshards.is_empty() {
            Some("a change in the number of shards".into())
        } else if self.sharding != Sharding::Slots {
            Some(format!("{} sharding", self.sharding))
        } else if self.has_a_failover() {
            Some("a failover that loses writes".into())
        } else {
            None
        }
    }
}
