//! **Anchored window**: a fixed window that opens at the key's first request, which is what Redis's
//! `INCR` with an `EXPIRE` on the first call gives.
//!
//! - *State:* the window's end and its count.
//! - *Guarantee:* at most `L` in each of the key's own windows. Keys do not all reset together.
//! - *Worst case:* `2L − 1` in an instant. One request opens the window, `L − 1` come just before it
//!   ends, and `L` just after.

use super::reasoning::sum_against;
use super::{Info, KeyState, Kind, Limiter, Reasoning};
use crate::model::text::count;
use crate::model::{Clock, Micros, Policy};

#[derive(Clone, Default)]
pub struct AnchoredWindow {
    ends_at: Micros,
    count: u64,
}

impl KeyState for AnchoredWindow {
    const INFO: Info = Info {
        name: "anchored-window",
        kind: Kind::Window,
        bound: |policy| 2 * policy.limit - 1,
        bound_formula: "2L-1",
        key_bytes: 16,
        entry_bytes: 0,
        lua: include_str!("anchored_window.lua"),
        redis_layout: "a hash: the window's end and its count",
    };
}

impl AnchoredWindow {
    #[inline]
    fn used(&self, now: Micros) -> u64 {
        if now < self.ends_at { self.count } else { 0 }
    }
}

impl Limiter for AnchoredWindow {
    #[inline]
    fn remaining(&self, policy: &Policy, now: Micros) -> u64 {
        policy.limit.saturating_sub(self.used(now))
    }

    #[inline]
    fn charge(&mut self, policy: &Policy, now: Micros, cost: u64) -> Micros {
        self.count = self.used(now) + cost;
        if now >= self.ends_at {
            self.ends_at = now + policy.window;
        }
        0
    }

    #[inline]
    fn ready_at(&self, _policy: &Policy, _now: Micros, _cost: u64) -> Micros {
        self.ends_at
    }

    fn describe(&self, policy: &Policy, now: Micros, cost: u64, clock: Clock) -> Reasoning {
        let used = self.used(now);
        let state = match used {
            0 => "no window open".into(),
            _ => format!("{} in the window until {}", count(used), clock.show_briefly(self.ends_at)),
        };
        Reasoning { state, arithmetic: sum_against(used, cost, policy.limit), gauge: vec![used as f64] }
    }
}
