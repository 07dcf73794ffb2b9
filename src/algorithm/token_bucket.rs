//! **Token bucket**: a bucket refills with tokens at a steady rate, and each request takes some
//! out.
//!
//! The policy is a limit `L` for each window of length `W`, and a burst `B`.
//!
//! # Idea
//!
//! The bucket starts full, with `B` tokens. It gains `L` tokens in every `W`, continuously, and
//! what does not fit is lost. A request takes as many tokens as it costs, and is refused if there
//! are too few. A quiet client therefore saves up for a burst, while a busy one is held to the rate
//! of the refill.
//!
//! # State
//!
//! A key stores its tokens and the time at which they were counted. No timer refills the bucket:
//! each request works out what has been added since that time.
//!
//! Tokens kept in a float would drift, since ten float tenths add up to less than one. Here a token
//! is `W` *parts*, with `W` in microseconds, so each microsecond adds exactly `L` parts and nothing
//! is rounded. The Lua twin stores what is missing from a full bucket instead, so that an absent
//! key reads as full.
//!
//! # Example
//!
//! ```
//! use ratesim::{Algorithm, Policy, RateLimiter};
//! const SECOND: u64 = 1_000_000;
//!
//! // The bucket holds 3 tokens, and gains one every 2 s.
//! let policy = "5/10s".parse::<Policy>()?.with_burst(3)?;
//! let mut limiter = RateLimiter::new(Algorithm::TokenBucket, policy);
//!
//! // A request of cost 3 empties it.
//! assert_eq!(limiter.decide(0, 3)?.remaining, 0);
//!
//! // At 1 s it holds half a token, and the other half is 1 s away.
//! let refusal = limiter.decide(SECOND, 1)?;
//! assert!(!refusal.accepted);
//! assert_eq!(refusal.retry_after_us, Some(SECOND));
//!
//! // At 3 s it holds 1.5 tokens. The half that is left over makes a whole token by 4 s.
//! assert!(limiter.decide(3 * SECOND, 1)?.accepted);
//! assert!(limiter.decide(4 * SECOND, 1)?.accepted);
//!
//! // A long rest fills it to 3 and no further, so one request leaves 2.
//! assert_eq!(limiter.decide(60 * SECOND, 1)?.remaining, 2);
//! # Ok::<(), ratesim::Error>(())
//! ```
//!
//! # Guarantee
//!
//! In any span of time it accepts at most `B + span × L / W`. The burst and the rate are set
//! separately.
//!
//! # Worst case
//!
//! It accepts `B + L − 1` in one span of length `W`: a full bucket, and then each token as it
//! comes. The `L`th new token comes just as the span ends, too late to count.

use serde::{Deserialize, Serialize};

use super::limiter::{LONGEST_DEBT, divide_rounding_up};
use super::reasoning::decimal;
use super::{Info, KeyState, Kind, Limiter, Reasoning};
use crate::model::text::{count, plural};
use crate::model::{Clock, Micros, Quota};

/// An exact number of tokens, counted in parts of `1/W` token.
type Parts = i128;

#[derive(Clone, Serialize, Deserialize)]
pub struct TokenBucket {
    /// The tokens in the bucket. They go below zero if a request turns out to cost more than it
    /// reserved, or if racing gateways take more than there are.
    tokens: Parts,
    /// When the tokens were counted.
    pub(super) updated_at: Micros,
}

impl Default for TokenBucket {
    /// A new bucket is full. `B` is not known here, so it starts overfull and a refill cuts it down
    /// to `B`.
    fn default() -> Self {
        const MORE_THAN_ANY_BURST: Parts = Parts::MAX / 2;
        Self {
            tokens: MORE_THAN_ANY_BURST,
            updated_at: Micros::ZERO,
        }
    }
}

impl KeyState for TokenBucket {
    const INFO: Info = Info {
        name: "token-bucket",
        kind: Kind::Bucket,
        bound: |quota| quota.burst + quota.limit - 1,
        bound_formula: "B+L-1",
        key_bytes: 24,
        entry_bytes: 0,
        lua: include_str!("token_bucket.lua"),
        redis_layout: "a hash: whole tokens spent, a part of one, and a time",
    };
}

#[inline]
fn to_parts(quota: &Quota, whole_tokens: u64) -> Parts {
    whole_tokens as Parts * quota.window.0 as Parts
}

impl TokenBucket {
    /// The bucket as it is at `now`, with the tokens that it has gained since they were last
    /// counted.
    #[inline]
    pub(super) fn refilled(&self, quota: &Quota, now: Micros) -> Self {
        let elapsed = now.saturating_sub(self.updated_at);
        let gained = elapsed.0 as Parts * quota.limit as Parts;
        let full = to_parts(quota, quota.burst);
        Self {
            tokens: (self.tokens + gained).min(full),
            // The stored time never moves backwards, or the same seconds could earn tokens twice.
            updated_at: now.max(self.updated_at),
        }
    }

    /// The tokens that a request could take at `now`. A bucket that is in debt has none.
    #[inline]
    fn available(&self, quota: &Quota, now: Micros) -> Parts {
        self.refilled(quota, now).tokens.max(0)
    }
}

impl Limiter for TokenBucket {
    fn remaining(&self, quota: &Quota, now: Micros) -> u64 {
        (self.available(quota, now) / to_parts(quota, 1)) as u64
    }

    #[inline]
    fn allows(&self, quota: &Quota, now: Micros, cost: u64) -> bool {
        // A request that costs nothing fits even in a bucket that is in debt.
        cost == 0 || to_parts(quota, cost) <= self.refilled(quota, now).tokens
    }

    #[inline]
    fn charge(&mut self, quota: &Quota, now: Micros, cost: u64) -> Micros {
        *self = self.refilled(quota, now);
        let deepest_debt = LONGEST_DEBT.0 as Parts * quota.limit as Parts;
        self.tokens = (self.tokens - to_parts(quota, cost)).max(-deepest_debt);
        Micros::ZERO
    }

    /// A bucket does not remember who took its tokens, so a refund counts however late it comes.
    #[inline]
    fn give_back(&mut self, quota: &Quota, now: Micros, _reserved_at: Micros, amount: u64) {
        self.tokens += to_parts(quota, amount);
        *self = self.refilled(quota, now);
    }

    /// The cost fits once the missing parts have come in, at `L` parts a microsecond.
    #[inline]
    fn ready_at(&self, quota: &Quota, _now: Micros, cost: u64) -> Micros {
        let missing = to_parts(quota, cost) - self.tokens;
        self.updated_at + Micros(divide_rounding_up(missing as u128, quota.limit))
    }

    fn describe(&self, quota: &Quota, now: Micros, cost: u64, clock: Clock) -> Reasoning {
        let show = |tokens: Parts| {
            let sign = if tokens < 0 { "−" } else { "" };
            format!("{sign}{}", decimal(tokens.unsigned_abs(), quota.window.0))
        };
        let in_words = |tokens: Parts| {
            if tokens == to_parts(quota, 1) {
                "1 token".into()
            } else {
                format!("{} tokens", show(tokens))
            }
        };
        let before = self.refilled(quota, self.updated_at).tokens;
        let available = self.refilled(quota, now).tokens;
        let state = if self.tokens >= to_parts(quota, quota.burst) {
            format!("full, {}", plural(quota.burst, "token"))
        } else {
            format!(
                "{} left at {}",
                in_words(before),
                clock.show_briefly(self.updated_at)
            )
        };
        let refill = match available - before {
            0 => String::new(),
            gained => format!("{} + {} refilled = ", show(before), show(gained)),
        };
        let verdict = if self.allows(quota, now, cost) {
            "enough for"
        } else {
            "short of"
        };
        Reasoning {
            state,
            arithmetic: format!("{refill}{}, {verdict} {}", in_words(available), count(cost)),
            gauge: vec![available.max(0) as f64 / quota.window.as_f64()],
        }
    }
}
