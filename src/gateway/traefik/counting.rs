//! **Traefik's `rateLimit`**: a token bucket that waits a little for a token, and forgets idle
//! keys.
//!
//! A request that finds no token is held and then served, if one is due within about half the time
//! between tokens. A key that sends nothing for a second or two is forgotten, and comes back with a
//! full bucket however large that is. Traefik uses floats, and this model exact numbers.

use crate::algorithm::gcra::Gcra;
use crate::algorithm::native::{Bounds, Native, NativeState, Packed};
use crate::algorithm::{Algorithm, Info, KeyState, Kind, Limiter, Reasoning};
use crate::model::time::SECOND;
use crate::model::{Clock, Micros, Quota};

pub static COUNTING: Native = Native::of::<Traefik>();

#[derive(Clone, Default)]
pub struct Traefik {
    bucket: Gcra,
    /// When the key will be forgotten. Every request postpones that, even a refused request.
    forgotten_at: Micros,
}

impl KeyState for Traefik {
    const INFO: Info = Info {
        name: "traefik",
        kind: Kind::Queue,
        bound: |quota| quota.burst + quota.limit,
        bound_formula: "B+L",
        key_bytes: 24,
        entry_bytes: 0,
        // Only predictions count this way, and they use no real store.
        lua: "",
        redis_layout: "",
    };
}

/// The longest that a request is held for a token.
pub fn longest_hold(quota: &Quota) -> Micros {
    SECOND
        / 2
        / (u128::from(SECOND) * u128::from(quota.limit) / u128::from(quota.window)).max(1) as u64
}

/// How long a key is remembered, counted from the start of the second of its last request.
pub fn memory(quota: &Quota) -> Micros {
    SECOND * (1 + (quota.window / quota.limit / SECOND).max(1))
}

impl Traefik {
    fn bucket_at(&self, now: Micros) -> Gcra {
        if now < self.forgotten_at {
            self.bucket.clone()
        } else {
            Gcra::default()
        }
    }
}

impl Limiter for Traefik {
    fn remaining(&self, quota: &Quota, now: Micros) -> u64 {
        self.bucket_at(now)
            .remaining(quota, now + longest_hold(quota))
    }

    fn charge(&mut self, quota: &Quota, now: Micros, cost: u64) -> Micros {
        self.note_refusal(quota, now);
        let hold = self.bucket.wait_for(quota, now, cost).unwrap_or_default();
        self.bucket.charge(quota, now, cost);
        hold
    }

    fn note_refusal(&mut self, quota: &Quota, now: Micros) {
        self.bucket = self.bucket_at(now);
        self.forgotten_at = now - now % SECOND + memory(quota);
    }

    /// This is when the tokens are there with no hold, which is what Traefik tells the client.
    fn ready_at(&self, quota: &Quota, now: Micros, cost: u64) -> Micros {
        self.bucket.ready_at(quota, now, cost)
    }

    fn describe(&self, quota: &Quota, now: Micros, cost: u64, clock: Clock) -> Reasoning {
        self.bucket_at(now).describe(quota, now, cost, clock)
    }
}

impl NativeState for Traefik {
    const NOTES_REFUSALS: bool = true;

    fn bounds(quota: &Quota) -> Bounds {
        Bounds {
            forgets_after: Some(memory(quota) - SECOND),
            ..Bounds::exactly(Algorithm::Gcra, *quota)
        }
    }
}

impl From<Packed> for Traefik {
    fn from([high, low, forgotten_at]: Packed) -> Self {
        let theoretical_arrival_time = u128::from(high) << 64 | u128::from(low);
        Self {
            bucket: Gcra {
                theoretical_arrival_time,
            },
            forgotten_at: Micros(forgotten_at),
        }
    }
}

impl From<Traefik> for Packed {
    fn from(state: Traefik) -> Self {
        let ticks = state.bucket.theoretical_arrival_time;
        [(ticks >> 64) as u64, ticks as u64, state.forgotten_at.0]
    }
}
