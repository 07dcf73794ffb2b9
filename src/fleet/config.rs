//! A scenario's `[fleet]` table.

use std::ops::Range;

use serde::Deserialize;

use super::reshard::Reshard;
use super::retry::Retry;
use super::sharding::Sharding;
use super::when::When;
use crate::algorithm::Algorithm;
use crate::backend::OnFailure;
use crate::model::parse::{deserialize_from_text, word_enum};
use crate::model::text::{plural, quoted};
use crate::model::time::{DAY, MAX_TIME, MILLISECOND};
use crate::model::{Error, Micros, Result, Span, bad_input};
use crate::rules::Scope;
use crate::trace::read::OneOrMany;

const MAX_GATEWAYS: usize = 10_000;
pub(super) const MAX_SHARDS: usize = 1000;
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
    /// Where the limiter's state lives, and how the gateways share it.
    #[derive(Default)]
    pub enum Sharing {
        Local = "local",
        Split = "split",
        #[default]
        Shared = "shared",
        Racy = "racy",
        Synced = "synced",
        Replicated = "replicated",
        CompareAndSwap = "cas",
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

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Region {
    name: String,
    gateways: usize,
    /// The region's round trip to the global store. It defaults to the fleet's `latency`.
    latency: Option<Span>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Outage {
    from: When,
    until: When,
    /// The shard that fails, counted from 1. If it is not set, all shards fail.
    pub shard: Option<usize>,
    /// If set, the store still answers, but this much later than usual.
    pub slow: Option<Span>,
    /// If set, a replica takes over that lacks the writes made in this span before the outage.
    pub lose: Option<Span>,
}

impl Outage {
    /// Returns when the outage starts and ends. `origin` is the time that offsets count from.
    pub fn stretch(&self, origin: Micros) -> Range<Micros> {
        self.from.time(origin)..self.until.time(origin)
    }

    pub fn hits(&self, shard: usize) -> bool {
        self.shard.is_none_or(|only| only == shard + 1)
    }
}

/// How far a clock is ahead of true time, in microseconds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Skew(pub i64);

impl std::str::FromStr for Skew {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        let Span(size) = text.trim_start_matches(['+', '-']).parse()?;
        Ok(Self(if text.starts_with('-') {
            -(size.0 as i64)
        } else {
            size.0 as i64
        }))
    }
}

deserialize_from_text!(Skew);

/// One gateway's place in the fleet.
#[derive(Clone, Copy)]
pub(super) struct Gateway {
    /// Gateways on one node share their synced state. A node is a region, or else a single gateway.
    pub node: u32,
    pub latency: Micros,
    skew: i64,
}

impl Gateway {
    #[inline]
    pub fn clock(&self, true_time: Micros) -> Micros {
        Micros(true_time.0.saturating_add_signed(self.skew)).min(MAX_TIME)
    }
}

impl Fleet {
    pub fn gateway_count(&self) -> usize {
        let in_regions = self
            .regions
            .iter()
            .map(|region| region.gateways)
            .reduce(usize::saturating_add);
        self.gateways.or(in_regions).unwrap_or(1)
    }

    /// The number of shards at the start.
    pub fn shard_count(&self) -> usize {
        self.shards.unwrap_or(1)
    }

    /// How many independent limiters see one key's requests. Returns `None` unless each is exact
    /// and applies the whole limit.
    pub fn exact_limiters_for_a_key(&self, scope: Scope) -> Option<u64> {
        let is_undisturbed = !self.skew.is_given()
            && self.outages.is_empty()
            && !self.leaves_state_behind()
            && self.regions.is_empty()
            && !self.always_times_out();
        match self.store {
            Sharing::Local if self.routing == Routing::Hash && !scope.mixes_clients() => Some(1),
            Sharing::Local => Some(self.gateway_count() as u64),
            Sharing::Shared if is_undisturbed => Some(1),
            _ => None,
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

    /// Whether each decision waits for the store.
    pub fn asks_store(&self) -> bool {
        matches!(
            self.store,
            Sharing::Shared | Sharing::Racy | Sharing::Replicated | Sharing::CompareAndSwap
        )
    }

    /// A race needs time between a read and its write, so the stores that show one have some.
    fn round_trip(&self) -> Micros {
        let can_race = matches!(self.store, Sharing::Racy | Sharing::CompareAndSwap);
        let usual = if can_race { MILLISECOND } else { Micros::ZERO };
        self.latency.map_or(usual, |set| set.0)
    }

    /// How long a charge takes to get from the primary to its replica.
    pub(super) fn lag_of_replica(&self) -> Micros {
        self.replica_lag.map_or(DEFAULT_REPLICA_LAG, |lag| lag.0)
    }

    /// Whether some gateway is too far from the store ever to hear from it in time.
    pub fn always_times_out(&self) -> bool {
        let is_too_far = |gateway: &Gateway| {
            self.timeout
                .is_some_and(|timeout| timeout.0 < gateway.latency + self.hop.0)
        };
        self.asks_store() && self.lay_out().iter().any(is_too_far)
    }

    pub(super) fn lay_out(&self) -> Vec<Gateway> {
        let count = self.gateway_count();
        let mut homes = (0..)
            .zip(&self.regions)
            .flat_map(|(node, region)| vec![(node, region.latency); region.gateways]);
        let gateway = |index: usize| {
            let (node, latency) = homes.next().unwrap_or((index as u32, None));
            let skew = match self.skew.0[..] {
                [] => 0,
                // A single value is the gap between the slowest clock and the fastest, and the rest
                // are spaced evenly between them.
                [Skew(spread)] if count > 1 => spread * index as i64 / (count as i64 - 1),
                ref each => each[index % each.len()].0,
            };
            Gateway {
                node,
                latency: latency.map_or(self.round_trip(), |own| own.0),
                skew,
            }
        };
        (0..count).map(gateway).collect()
    }

    pub fn check(&self, algorithms: &[Algorithm]) -> Result<()> {
        self.check_sizes()?;
        self.check_sharding()?;
        self.check_outages()?;
        self.retry.as_ref().map_or(Ok(()), Retry::check)?;
        let store = self.store;
        let clash = if store == Sharing::Synced
            && self
                .sync_interval
                .is_some_and(|interval| interval.0 == Micros::ZERO)
        {
            "`sync_interval` must be longer than 0; for no lag at all, use the shared store".into()
        } else if self.replica_lag.is_some() && store != Sharing::Replicated {
            format!(
                "the {store} store has no replica to lag: set store = \"replicated\", or drop \
                 `replica_lag`"
            )
        } else if store == Sharing::CompareAndSwap
            && (self.timeout.is_some() || !self.outages.is_empty() || self.hop.0 > Micros::ZERO)
        {
            "the cas store takes no `timeout`, `outage` or `hop`: drop them, or use racy or shared"
                .into()
        } else if self.placement == Placement::Service && !self.asks_store() {
            format!("a limiter service cannot go with the {store} store: use shared or racy")
        } else if self.clock == TimeSource::Store && !self.asks_store() {
            format!(
                "clock = \"store\" cannot go with the {store} store, which decides at the \
                 gateway"
            )
        } else if self.hop.0 > Micros::ZERO && self.placement != Placement::Service {
            "`hop` is the round trip to a limiter service: set placement = \"service\", or \
             drop it"
                .into()
        } else if self.token_bucket_clock == BucketClock::Naive
            && !algorithms.contains(&Algorithm::TokenBucket)
        {
            "the naive clock is an option of token-bucket, which is not among the algorithms".into()
        } else if self.token_bucket_clock == BucketClock::Naive && store != Sharing::Shared {
            format!("the naive clock cannot go with the {store} store: use shared")
        } else {
            return Ok(());
        };
        Err(bad_input!("{}", clash as String))
    }

    fn check_sizes(&self) -> Result<()> {
        let gateways = self.gateway_count();
        if !(1..=MAX_GATEWAYS).contains(&gateways) {
            return Err(bad_input!(
                "gateways must be from 1 to 10,000, not {gateways}"
            ));
        }
        if let Some(empty) = self
            .regions
            .iter()
            .find(|region| !(1..=MAX_GATEWAYS).contains(&region.gateways))
        {
            return Err(bad_input!(
                "region {} must have from 1 to 10,000 gateways",
                quoted(&empty.name)
            ));
        }
        let in_regions: usize = self.regions.iter().map(|region| region.gateways).sum();
        if in_regions > 0 && in_regions != gateways {
            return Err(bad_input!(
                "the regions have {in_regions} gateways, not {gateways}: set the number in \
                 the regions only"
            ));
        }
        if !(1..=MAX_SHARDS).contains(&self.shard_count()) {
            return Err(bad_input!(
                "shards must be from 1 to 1,000, not {}",
                self.shard_count()
            ));
        }
        if self.skew.0.len() > gateways {
            return Err(bad_input!(
                "`skew` lists {} clocks for {gateways} gateways",
                self.skew.0.len()
            ));
        }
        let waits = [self.latency, Some(self.hop), self.timeout, self.replica_lag];
        let waits = waits
            .into_iter()
            .chain(self.regions.iter().map(|region| region.latency))
            .chain(self.outages.iter().map(|outage| outage.slow));
        let skews = self.skew.0.iter().map(|skew| Micros(skew.0.unsigned_abs()));
        if waits
            .flatten()
            .map(|wait| wait.0)
            .chain(skews)
            .any(|size| size > DAY)
        {
            return Err(bad_input!(
                "a latency, hop, timeout, lag, slowness or skew is at most 1d"
            ));
        }
        Ok(())
    }

    fn check_outages(&self) -> Result<()> {
        let mut ends = self
            .outages
            .iter()
            .flat_map(|outage| [outage.from, outage.until]);
        if ends.clone().any(When::is_dated) && !ends.all(When::is_dated) {
            return Err(bad_input!(
                "the outages mix dates and durations: write them all one way"
            ));
        }
        for (index, outage) in self.outages.iter().enumerate() {
            let Range {
                start: from,
                end: until,
            } = outage.stretch(Micros::ZERO);
            let start = |outage: &Outage| {
                outage
                    .stretch(Micros::ZERO)
                    .start
                    .saturating_sub(outage.lose.unwrap_or_default().0)
            };
            let overlaps = |other: &Outage| {
                let same_shard = other
                    .shard
                    .is_none_or(|shard| outage.hits(shard.saturating_sub(1)));
                same_shard
                    && start(other) < until
                    && start(outage) < other.stretch(Micros::ZERO).end
            };
            let problem = if matches!(self.store, Sharing::Local | Sharing::Split) {
                format!(
                    "the {} store has nothing that can fail: use shared, racy or synced, or \
                     set outage = []",
                    self.store
                )
            } else if from > until || (from == until && outage.lose.is_none()) {
                "`until` must be after `from`".into()
            } else if outage
                .shard
                .is_some_and(|shard| !(1..=self.most_shards()).contains(&shard))
            {
                format!(
                    "`shard` must be from 1 to {}, the number of shards",
                    self.most_shards()
                )
            } else if outage.lose.is_some()
                && (outage.slow.is_some() || !matches!(self.store, Sharing::Shared | Sharing::Racy))
            {
                "`lose` is a failover of a shared or racy store, and cannot go with `slow`, \
                 synced or replicated"
                    .into()
            } else if self.outages[..index].iter().any(overlaps) {
                "it overlaps an earlier outage of the same shard: join the two".into()
            } else {
                continue;
            };
            return Err(bad_input!("outage {}: {problem}", index + 1));
        }
        Ok(())
    }

    /// Describes the fleet, as in "50 gateways, round-robin routing, shared store".
    pub fn summary(&self) -> String {
        let lag = match self.store {
            Sharing::Replicated => format!(" with a lag of {}", Span(self.lag_of_replica())),
            Sharing::Racy | Sharing::CompareAndSwap if self.regions.is_empty() => {
                format!(" with a round trip of {}", Span(self.round_trip()))
            }
            _ => String::new(),
        };
        format!(
            "{}, {} routing, {} store{lag}",
            plural(self.gateway_count() as u64, "gateway"),
            self.routing,
            self.store
        )
    }

    /// Why a real store cannot repeat this fleet's calls, if it cannot.
    pub fn obstacle_to_real_store(&self) -> Option<String> {
        if self.store != Sharing::Shared {
            Some(format!("the {} store", self.store))
        } else if self.token_bucket_clock == BucketClock::Naive {
            Some("the naive clock".into())
        } else if !self.reshards.is_empty() {
            Some("a change in the number of shards".into())
        } else if self.sharding != Sharding::Slots {
            Some(format!("{} sharding", self.sharding))
        } else {
            self.outages
                .iter()
                .any(|outage| outage.lose.is_some())
                .then(|| "a failover that loses writes".into())
        }
    }
}
