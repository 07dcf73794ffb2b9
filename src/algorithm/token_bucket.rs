//! **Token bucket**: a bucket of `B` tokens refills at `L` per `W`, and a request takes its cost.
//!
//! - *State:* how many tokens are spent, and when that was last worked out. No timer refills the
//!   bucket: the next request does.
//! - *Guarantee:* at most `B + L × t / W` in any time `t`. Burst and rate are separate dials.
//! - *Worst case:* `B + L − 1` in one window: a full bucket, then all that refills.
//!
//! A token is counted as `W` parts and each microsecond refills `L` parts, so nothing is ever rounded.
//! Tokens kept in a float drift: ten tenths are less than one.

use super::limiter::divide_rounding_up;
use super::reasoning::decimal;
use super::{Info, KeyState, Kind, Limiter, Reasoning};
use crate::model::text::count;
use crate::model::{Clock, Micros, Policy};

#[derive(Clone, Default)]
pub struct TokenBucket {
    /// Parts missing from a full bucket.
    spent: u128,
    pub(super) updated_at: Micros,
}

impl KeyState for TokenBucket {
    const INFO: Info = Info {
        name: "token-bucket",
        kind: Kind::Bucket,
        bound: |policy| policy.burst + policy.limit - 1,
        bound_formula: "B+L-1",
        key_bytes: 24,
        entry_bytes: 0,
        lua: include_str!("token_bucket.lua"),
        redis_layout: "a hash: whole tokens spent, a part of one, and a time",
    };
}

#[inline]
fn parts(policy: &Policy, tokens: u64) -> u128 {
    tokens as u128 * policy.window as u128
}

impl TokenBucket {
    /// The state as of `now`, refilled. The stored time never moves backwards.
    #[inline]
    pub(super) fn refilled(&self, policy: &Policy, now: Micros) -> Self {
        let refill = now.saturating_sub(self.updated_at) as u128 * policy.limit as u128;
        Self { spent: self.spent.saturating_sub(refill), updated_at: now.max(self.updated_at) }
    }

    #[inline]
    fn held(&self, policy: &Policy, now: Micros) -> u128 {
        parts(policy, policy.burst).saturating_sub(self.refilled(policy, now).spent)
    }
}

impl Limiter for TokenBucket {
    fn remaining(&self, policy: &Policy, now: Micros) -> u64 {
        (self.held(policy, now) / parts(policy, 1)) as u64
    }

    #[inline]
    fn allows(&self, policy: &Policy, now: Micros, cost: u64) -> bool {
        parts(policy, cost) <= self.held(policy, now)
    }

    #[inline]
    fn charge(&mut self, policy: &Policy, now: Micros, cost: u64) -> Micros {
        *self = self.refilled(policy, now);
        self.spent += parts(policy, cost);
        0
    }

    #[inline]
    fn ready_at(&self, policy: &Policy, _now: Micros, cost: u64) -> Micros {
        let lacking = self.spent - parts(policy, policy.burst - cost);
        self.updated_at + divide_rounding_up(lacking, policy.limit)
    }

    fn describe(&self, policy: &Policy, now: Micros, cost: u64, clock: Clock) -> Reasoning {
        let tokens = |parts| decimal(parts, policy.window);
        let (before, held) = (self.held(policy, self.updated_at), self.held(policy, now));
        let state = match self.spent {
            0 => format!("full, {} tokens", count(policy.burst)),
            _ => format!("{} tokens left at {}", tokens(before), clock.show_briefly(self.updated_at)),
        };
        let refill = match held - before {
            0 => String::new(),
            refilled => format!("{} + {} refilled = ", tokens(before), tokens(refilled)),
        };
        let verdict = if self.allows(policy, now, cost) { "enough for" } else { "short of" };
        Reasoning {
            state,
            arithmetic: format!("{refill}{} tokens, {verdict} {}", tokens(held), count(cost)),
            gauge: vec![held as f64 / policy.window as f64],
        }
    }
}
