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
use crate::model::{Clock, Micros, Quota};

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
        bound: |quota| 2 * quota.limit,
        bound_formula: "2L",
        key_bytes: 24,
        entry_bytes: 0,
        // Only predictions count this way, and they use no real store.
        lua: "",
        redis_layout: "",
    };
}

impl Haproxy {
    fn as_of(&self, quota: &Quota, now: Micros) -> Self {
        let (now, window) = (now / MILLISECOND, quota.window / MILLISECOND);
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

    fn reading(&self, quota: &Quota, now: Micros) -> u64 {
        let Self {
            start,
            previous,
            current,
        } = self.as_of(quota, now);
        if (previous, current) == (1, 0) {
            return 1;
        }
        let window = quota.window / MILLISECOND;
        let time_left = start + window - (now / MILLISECOND).max(start);
        (u128::from(previous) * u128::from(time_left) / u128::from(window)) as u64 + current
    }
}

impl Limiter for Haproxy {
    fn remaining(&self, quota: &Quota, now: Micros) -> u64 {
        quota.limit.saturating_sub(self.reading(quota, now))
    }

    fn charge(&mut self, quota: &Quota, now: Micros, cost: u64) -> Micros {
        *self = self.as_of(quota, now);
        self.current += cost;
        Micros::ZERO
    }

    /// The reading only falls as time passes, and is 0 after two windows. So a search finds the
    /// time.
    fn ready_at(&self, quota: &Quota, now: Micros, cost: u64) -> Micros {
        let mut too_early = now / MILLISECOND;
        let mut ready = self.start + 2 * (quota.window / MILLISECOND);
        while too_early + 1 < ready {
            let middle = too_early.midpoint(ready);
            if self.allows(quota, MILLISECOND * middle, cost) {
                ready = middle
            } else {
                too_early = middle
            }
        }
        MILLISECOND * ready
    }

    fn describe(&self, quota: &Quota, now: Micros, cost: u64, _clock: Clock) -> Reasoning {
        let reading = self.reading(quota, now);
        Reasoning {
            state: format!("a rate of {}", count(reading)),
            arithmetic: sum_against(reading, cost, quota.limit),
            gauge: vec![reading as f64],
        }
    }
}

impl NativeState for Haproxy {
    fn bounds(quota: &Quota) -> Bounds {
        let window = 2 * quota.window;
        Bounds {
            strict: (Algorithm::SlidingLog, Quota { window, ..*quota }),
            closes_after: window,
            ..Bounds::exactly(Algorithm::AnchoredWindow, *quota)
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
