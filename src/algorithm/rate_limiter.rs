//! The limiter for Rust callers.

use super::{Algorithm, AnyState, Limiter};
use crate::model::{Decision, Micros, Policy, Result, check_request};

/// Decides one key's requests, one at a time.
///
/// ```
/// use ratesim::{Algorithm, RateLimiter};
///
/// let mut limiter = RateLimiter::new(Algorithm::TokenBucket, "1/10s".parse()?);
/// assert!(limiter.decide(0, 1)?.accepted);
/// let refusal = limiter.decide(4_000_000, 1)?;
/// assert!(!refusal.accepted);
/// assert_eq!(refusal.retry_after_us, Some(6_000_000));
/// # Ok::<(), ratesim::Error>(())
/// ```
pub struct RateLimiter {
    policy: Policy,
    state: AnyState,
}

impl RateLimiter {
    /// A limiter for a key that has sent nothing yet.
    pub fn new(algorithm: Algorithm, policy: Policy) -> Self {
        Self {
            policy,
            state: algorithm.new_state(),
        }
    }

    /// Decides a request, and charges it if it is accepted.
    ///
    /// It is an error only if the time is after the year 2200 or the cost is above 10^12.
    pub fn decide(&mut self, time_us: u64, cost: u64) -> Result<Decision> {
        check_request(Micros(time_us), cost)?;
        Ok(self.state.decide(&self.policy, Micros(time_us), cost))
    }
}
