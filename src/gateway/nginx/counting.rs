//! **nginx's `limit_req`**: a leaky bucket in whole milliseconds and thousandths of a request.
//!
//! The rate is rounded down to thousandths of a request a second, so `2r/m` is 33. What has drained
//! since the last accepted request is rounded down too. The state does not depend on the burst, so
//! locations with different bursts can share it.
//!
//! nginx's `burst=N` is a burst of `N + 1` here, and its `delay=N` is an `at_once` of `N + 1`.

use crate::algorithm::native::{Bounds, Native, NativeState, Packed};
use crate::algorithm::reasoning::decimal;
use crate::algorithm::{
    Algorithm, Info, KeyState, Kind, Limiter, Reasoning, divide, divide_rounding_up,
};
use crate::model::text::count;
use crate::model::time::{MILLISECOND, MINUTE, SECOND};
use crate::model::{Clock, Micros, Quota};

/// One request, in the thousandths that nginx counts.
const REQUEST: u64 = 1000;

pub static COUNTING: Native = Native::of::<Nginx>();

#[derive(Clone, Default)]
pub struct Nginx {
    /// The thousandths in the bucket. nginx stores this less one request, and calls it the excess.
    level: u64,
    /// The millisecond of the last accepted request.
    last: u64,
}

impl KeyState for Nginx {
    const INFO: Info = Info {
        name: "nginx",
        kind: Kind::Queue,
        bound: |quota| quota.burst + quota.limit,
        bound_formula: "B+L",
        key_bytes: 16,
        entry_bytes: 0,
        lua: include_str!("counting.lua"),
        redis_layout: "a hash: the thousandths in the bucket, and a millisecond",
    };
}

/// The thousandths of a request that drain in a second.
fn rate_of(quota: &Quota) -> u64 {
    let a_second = u128::from(quota.limit * REQUEST) * u128::from(SECOND);
    // nginx writes a rate in only these two ways, and to divide by a constant is far quicker.
    let rate = match quota.window {
        SECOND => divide(a_second, SECOND.0),
        MINUTE => divide(a_second, MINUTE.0),
        window => divide(a_second, window.0),
    };
    rate.max(1)
}

impl Nginx {
    fn level_at(&self, quota: &Quota, now: Micros) -> u64 {
        let elapsed = (now / MILLISECOND).saturating_sub(self.last);
        let drained = divide(u128::from(rate_of(quota)) * u128::from(elapsed), 1000);
        self.level.saturating_sub(drained)
    }
}

impl Limiter for Nginx {
    fn remaining(&self, quota: &Quota, now: Micros) -> u64 {
        (quota.burst * REQUEST).saturating_sub(self.level_at(quota, now)) / REQUEST
    }

    fn charge(&mut self, quota: &Quota, now: Micros, cost: u64) -> Micros {
        let ahead = self.level_at(quota, now);
        self.level = ahead + cost * REQUEST;
        self.last = self.last.max(now / MILLISECOND);
        match ahead.saturating_sub((quota.at_once - 1) * REQUEST) {
            0 => Micros::ZERO,
            to_wait_for => MILLISECOND * (to_wait_for * 1000 / rate_of(quota)),
        }
    }

    fn ready_at(&self, quota: &Quota, _now: Micros, cost: u64) -> Micros {
        let to_drain = self.level - (quota.burst - cost) * REQUEST;
        MILLISECOND * (self.last + divide_rounding_up(u128::from(to_drain) * 1000, rate_of(quota)))
    }

    fn describe(&self, quota: &Quota, now: Micros, cost: u64, _clock: Clock) -> Reasoning {
        let excess = self.level_at(quota, now);
        let verdict = if self.allows(quota, now, cost) {
            "within"
        } else {
            "over"
        };
        Reasoning {
            state: format!("excess {}", decimal(excess.into(), REQUEST)),
            arithmetic: format!("{verdict} burst={}", count(quota.burst - 1)),
            gauge: vec![excess as f64 / REQUEST as f64],
        }
    }
}

impl NativeState for Nginx {
    /// `limit_conn` comes after `limit_req`.
    const IS_CHARGED_FIRST: bool = true;

    fn bounds(quota: &Quota) -> Bounds {
        let rate = rate_of(quota);
        let with_a_request_of = |thousandths: u64| Quota {
            limit: rate,
            window: thousandths * SECOND,
            ..*quota
        };
        let mut bounds = Bounds::exactly(Algorithm::Gcra, with_a_request_of(REQUEST));
        // Rounding loses less than a thousandth of a request each time that one is accepted.
        if !rate.is_multiple_of(1000) {
            bounds.strict.1 = with_a_request_of(REQUEST + 1);
        }
        bounds
    }
}

impl From<Packed> for Nginx {
    fn from([level, last, _]: Packed) -> Self {
        Self { level, last }
    }
}

impl From<Nginx> for Packed {
    fn from(state: Nginx) -> Self {
        [state.level, state.last, 0]
    }
}
