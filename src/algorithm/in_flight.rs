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

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::reasoning::sum_against;
use super::{Info, KeyState, Kind, Limiter, Reasoning};
use crate::model::text::count;
use crate::model::{Clock, MAX_AMOUNT, Micros, Quota};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct InFlight {
    /// When each request ends, earliest first. Those that have ended stay until the next one comes.
    ends: VecDeque<Micros>,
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
    fn ended_by(&self, now: Micros) -> usize {
        self.ends.partition_point(|&end| end <= now)
    }

    fn in_flight(&self, now: Micros) -> u64 {
        (self.ends.len() - self.ended_by(now)) as u64
    }

    /// Takes a place from `now` until `end`.
    pub fn hold(&mut self, now: Micros, end: Micros) {
        self.ends.drain(..self.ended_by(now));
        if end > now {
            self.ends.insert(self.ended_by(end), end);
        }
    }

    /// Gives back a place that was taken until `end`.
    pub fn release(&mut self, end: Micros) {
        if let Ok(place) = self.ends.binary_search(&end) {
            self.ends.remove(place);
        }
    }
}

impl Limiter for InFlight {
    fn remaining(&self, quota: &Quota, now: Micros) -> u64 {
        quota.burst.saturating_sub(self.in_flight(now))
    }

    /// A cost plays no part. It is `hold` that takes a place.
    fn charge(&mut self, _policy: &Quota, _now: Micros, _cost: u64) -> Micros {
        Micros::ZERO
    }

    /// There are `places` free once only the last `burst - places` requests are still in flight.
    fn ready_at(&self, quota: &Quota, _now: Micros, places: u64) -> Micros {
        let may_stay = (quota.burst - places) as usize;
        self.ends[self.ends.len() - may_stay - 1]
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
