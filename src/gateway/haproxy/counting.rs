//! **HAProxy's `http_req_rate`**: a sliding counter whose windows start at the key's first request.
//!
//! It differs from the [sliding counter](crate::algorithm::sliding_counter) in three ways. Its
//! clock counts milliseconds. Its windows follow one another from a key's first request, and start
//! anew after an empty one. And a lone request in the previous window never fades, so a limit of 1
//! a second passes one every 2 s.

use crate::algorithm::native::{Bounds, Native, NativeState, Packed};
use crate::algorithm::reasoning::sum_against;
use crate::algorithm::{Algorithm, Info, KeyState, Kind, Limiter, Reasoning};
use crate::model::text::count;
use crate::model::time::MILLISECOND;
use crate::model::{Clock, Micros, Policy};

pub static COUNTING: Native = Native::of::<Haproxy>();

#[derive(Clone, Default)]
pub struct Haproxy {
    /// The millisecond at which the current window started.
    start: u64,
    previous: u64,
    current: u64,
}

impl KeyState for Haproxy {
    const INFO: Info = Info {
        name: "haproxy",
        kind: Kind::Window,
        bound: |policy| 2 * policy.limit,
        bound_formula: "2L",
        key_bytes: 24,
        entry_bytes: 0,
        // Only predictions count this way, and they use no real store.
        lua: "",
        redis_layout: "",
    };
}

impl Haproxy {
    fn as_of(&self, policy: &Policy, now: Micros) -> Self {
        let (now, window) = (now / MILLISECOND, policy.window / MILLISECOND);
        if self.current == 0 || now >= self.start + 2 * window {
            Self {
                start: now,
                previous: 0,
                current: 0,
            }
        } else if now >= self.start + window {
            Self {
                start: self.start + window,
                previous: self.current,
                current: 0,
            }
        } else {
            self.clone()
        }
    }

    fn reading(&self, policy: &Policy, now: Micros) -> u64 {
        let Self {
            start,
            previous,
            current,
        } = self.as_of(policy, now);
        if (previous, current) == (1, 0) {
            return 1;
        }
        let window = policy.window / MILLISECOND;
        let time_left = start + window - (now / MILLISECOND).max(start);
        (u128::from(previous) * u128::from(time_left) / u128::from(window)) as u64 + current
    }
}

impl Limiter for Haproxy {
    fn remaining(&self, policy: &Policy, now: Micros) -> u64 {
        policy.limit.saturating_sub(self.reading(policy, now))
    }

    fn charge(&mut self, policy: &Policy, now: Micros, cost: u64) -> Micros {
        *self = self.as_of(policy, now);
        self.current += cost;
        Micros::ZERO
    }

    /// The reading only falls as time passes, and is 0 after two windows. So a search finds the
    /// time.
    fn ready_at(&self, policy: &Policy, now: Micros, cost: u64) -> Micros {
        let mut too_early = now / MILLISECOND;
        let mut ready = self.start + 2 * (policy.window / MILLISECOND);
        while too_early + 1 < ready {
            let middle = too_early.midpoint(ready);
            if self.allows(policy, MILLISECOND * middle, cost) {
                ready = middle
            } else {
                too_early = middle
            }
        }
        MILLISECOND * ready
    }

    fn describe(&self, policy: &Policy, now: Micros, cost: u64, _clock: Clock) -> Reasoning {
        let reading = self.reading(policy, now);
        Reasoning {
            state: format!("a rate of {}", count(reading)),
            arithmetic: sum_against(reading, cost, policy.limit),
            gauge: vec![reading as f64],
        }
    }
}

impl NativeState for Haproxy {
    fn bounds(policy: &Policy) -> Bounds {
        let window = 2 * policy.window;
        Bounds {
            strict: (Algorithm::SlidingLog, Policy { window, ..*policy }),
            closes_after: window,
            ..Bounds::exactly(Algorithm::AnchoredWindow, *policy)
        }
    }
}

impl From<Packed> for Haproxy {
    fn from([start, previous, current]: Packed) -> Self {
        Self {
            start,
            previous,
            current,
        }
    }
}

impl From<Haproxy> for Packed {
    fn from(state: Haproxy) -> Self {
        [state.start, state.previous, state.current]
    }
}
