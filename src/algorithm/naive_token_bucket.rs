//! **Naive token bucket**: a token bucket with a common bug. It is wrong on purpose, so do not copy
//! it.
//!
//! The policy is a limit `L` for each window of length `W`, and a burst `B`.
//!
//! # The bug
//!
//! Many published scripts end their refill with `updated_at = now`, where `now` comes from the
//! caller. That is right while there is one clock. When gateways share a bucket and their clocks
//! disagree, a slow clock winds the stored time back. The next request from a fast clock then earns
//! tokens for seconds that have been paid for already.
//!
//! # State
//!
//! The state is that of the correct [`TokenBucket`]. Only the refill differs.
//!
//! # Example
//!
//! The policy is 2 per 10 s, so a token takes 5 s to refill. One gateway's clock reads 10 s and
//! another's reads 5 s. No real time passes between these requests, and the test below replays
//! them.
//!
//! | Clock | Correct bucket | Naive bucket |
//! |---|---|---|
//! | 10 s | It accepts, and 1 token is left | It accepts, and 1 token is left |
//! | 5 s | It accepts, and the time stays 10 s | It accepts, and the time becomes 5 s |
//! | 10 s | It refuses | It sees 5 s pass, adds a token and accepts |
//! | 5 s | It refuses | It refuses, but the time becomes 5 s |
//! | 10 s | It refuses | It sees the same 5 s pass, and accepts |
//!
//! `ratesim run clock-skew` shows the same on a minute of traffic.
//!
//! # Guarantee and worst case
//!
//! There is no guarantee. Each change from the slow clock to the fast one earns `skew × L / W`
//! tokens, up to `B`, so a client gains more the faster it sends.
//!
//! # The cure
//!
//! Store `max(updated_at, now)` as the correct bucket does, or take the time from the store's own
//! clock.

use super::AnyState;
use super::token_bucket::TokenBucket;
use crate::model::{Micros, Quota};

/// A stored token bucket in the hands of the faulty script.
pub struct NaiveTokenBucket<'a> {
    stored: &'a mut TokenBucket,
}

impl<'a> NaiveTokenBucket<'a> {
    /// Takes hold of a key's state, or returns `None` if that state is not a token bucket.
    pub fn over(state: &'a mut AnyState) -> Option<Self> {
        match state {
            AnyState::TokenBucket(stored) => Some(Self { stored }),
            _ => None,
        }
    }

    /// Refills the bucket. The faulty script does this before every check, even one that then
    /// refuses.
    pub fn refill(self, quota: &Quota, now: Micros) {
        *self.stored = self.stored.refilled(quota, now);
        // This line is the bug, because `now` may be earlier than the stored time.
        self.stored.updated_at = now;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::algorithm::Limiter;
    use crate::model::time::SECOND;

    #[test]
    fn two_clocks_are_paid_again_for_the_same_seconds() {
        let quota: Quota = "2/10s".parse().unwrap();
        let times = [10, 5, 10, 5, 10].map(|seconds| seconds * SECOND);

        let mut correct = TokenBucket::default();
        let accepted = times.map(|now| correct.decide(&quota, now, 1).accepted);
        assert_eq!(accepted, [true, true, false, false, false]);

        let mut naive = AnyState::TokenBucket(TokenBucket::default());
        let accepted = times.map(|now| {
            NaiveTokenBucket::over(&mut naive)
                .unwrap()
                .refill(&quota, now);
            naive.decide(&quota, now, 1).accepted
        });
        assert_eq!(accepted, [true, true, true, false, true]);
    }
}
