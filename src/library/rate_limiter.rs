//! A policy of one rule with one key, one request at a time.

use crate::Policy;
use crate::algorithm::Algorithm;
use crate::model::{Decision, Micros, Result, check_request};
use crate::policy::{Account, Claim, Rule, RuleSet, Scope, Tables, Terms, admit, report};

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
    terms: Terms,
    accounts: Tables<Account>,
}

impl RateLimiter {
    /// A limiter for a key that has sent nothing yet.
    pub fn new(algorithm: Algorithm, policy: Policy) -> Self {
        Self {
            terms: RuleSet::of_one(
                Rule {
                    algorithm,
                    quota: policy,
                },
                Scope::Key,
            )
            .terms[0],
            accounts: Tables::for_rules(1),
        }
    }

    /// Decides a request, and charges it if it is accepted.
    ///
    /// It is an error only if the time is after the year 2200 or the cost is above 10^12.
    pub fn decide(&mut self, time_us: u64, cost: u64) -> Result<Decision> {
        let now = Micros(time_us);
        check_request(now, cost)?;
        let claims = [Claim::alone(&self.terms, cost)];
        let verdict = admit(&claims, &mut self.accounts, now);
        Ok(report(&claims, &mut self.accounts, now, verdict).decision)
    }
}
