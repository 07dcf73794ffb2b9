//! **Requests in flight**: count the requests that have begun and not yet ended.
//!
//! # Idea
//!
//! A rate limit protects a server only while requests take as long as they did when the limit was
//! chosen. What a server runs out of is workers, and the number in use is the rate times the
//! duration (Little's law). This limiter caps that number itself, so when requests slow down it lets
//! fewer in.
//!
//! # State
//!
//! A key stores the time at which each of its requests ends, in order. A real limiter keeps only a
//! count, and takes one off as each response goes out; a replay knows each end beforehand.
//!
//! # Guarantee
//!
//! At no instant are more requests in flight than it has places, which are the quota's burst. It
//! has no window, and so no worst case: requests that take no time all pass.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use serde::{Deserialize, Serialize};

use super::reasoning::sum_against;
use super::{Info, KeyState, Kind, Limiter, Reasoning};
use crate::model::text::count;
use crate::model::{Clock, MAX_AMOUNT, Micros, Quota};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct InFlight {
    /// How many requests end at each time. Those that have ended stay until the next one comes.
    ends: BTreeMap<Micros, u64>,
    /// The sum of those numbers.
    stored: u64,
}

impl KeyState for InFlight {
    const INFO: Info = Info {
        name: "concurrent",
        kind: Kind::Bucket,
        bound: |_| MAX_AMOUNT,
        bound_formula: "none",
        key_bytes: 0,
        entry_bytes: 8,
        lua: include_str!("in_flight.lua"),
        redis_layout: "a sorted set: a member for each request, scored by its end",
    };
}

impl InFlight {
    /// A request that ends at `now` has left, so its place is free at that very instant.
    fn ended_by(&self, now: Micros) -> impl Iterator<Item = u64> {
        self.ends.range(..=now).map(|(_, &requests)| requests)
    }

    fn in_flight(&self, now: Micros) -> u64 {
        self.stored - self.ended_by(now).sum::<u64>()
    }

    /// Takes a place from `now` until `end`.
    pub fn hold(&mut self, now: Micros, end: Micros) {
        while let Some(ended) = self.ends.first_entry().filter(|first| *first.key() <= now) {
            self.stored -= ended.remove();
        }
        if end > now {
            *self.ends.entry(end).or_default() += 1;
            self.stored += 1;
        }
    }

    /// Gives back a place that was taken until `end`.
    pub fn release(&mut self, end: Micros) {
        if let Entry::Occupied(mut requests) = self.ends.entry(end) {
            self.stored -= 1;
            *requests.get_mut() -= 1;
            if *requests.get() == 0 {
                requests.remove();
            }
        }
    }
}

impl Limiter for InFlight {
    fn remaining(&self, quota: &Quota, now: Micros) -> u64 {
        quota.burst.saturating_sub(self.in_flight(now))
    }

    /// It counts only as many of the ended requests as it needs, since there may be a million.
    fn allows(&self, quota: &Quota, now: Micros, places: u64) -> bool {
        let lacking = (self.stored + places).saturating_sub(quota.burst);
        self.ended_by(now).take(lacking as usize).sum::<u64>() >= lacking
    }

    /// A cost plays no part. It is `hold` that takes a place.
    fn charge(&mut self, _policy: &Quota, _now: Micros, _cost: u64) -> Micros {
        Micros::ZERO
    }

    /// There are `places` free once only the last `burst - places` requests are still in flight.
    fn ready_at(&self, quota: &Quota, _now: Micros, places: u64) -> Micros {
        let mut staying = self.stored;
        let frees_enough = |(_, requests): &(&Micros, &u64)| {
            staying -= **requests;
            staying <= quota.burst - places
        };
        let last_to_leave = if places == quota.burst {
            self.ends.last_key_value()
        } else {
            self.ends.iter().find(frees_enough)
        };
        *last_to_leave.expect("some request is in flight").0
    }

    fn describe(&self, quota: &Quota, now: Micros, places: u64, _clock: Clock) -> Reasoning {
        let in_flight = self.in_flight(now);
        Reasoning {
            state: format!("{} in flight", count(in_flight)),
            arithmetic: sum_against(in_flight, places, quota.burst),
            gauge: vec![in_flight as f64],
        }
    }
}
