//! A policy of rules, one request at a time.

use super::Rules;
use super::trace::{check_whole_request, wanted_values};
use crate::algorithm::Algorithm;
use crate::model::{Micros, Result};
use crate::policy::OnlineLimiter;

/// Decides the requests of any number of clients under [`Rules`], one at a time. It remembers every
/// key that it has seen.
///
/// ```
/// use ratesim::{Algorithm, Rules, RulesLimiter};
/// const SECOND: u64 = 1_000_000;
///
/// let rules = Rules::stacked("1/1s+2/10s")?;
/// let mut limiter = RulesLimiter::new(Algorithm::SlidingLog, &rules);
/// let mut refused_by = |time| limiter.decide(time, "alice", 1, &[]).map(|made| made.refused_by);
///
/// assert_eq!(refused_by(0)?, None);
/// assert_eq!(refused_by(0)?.as_deref(), Some("1/1s"));
/// // That refusal was not charged to the second limit, so it still has room.
/// assert_eq!(refused_by(SECOND)?, None);
/// assert_eq!(refused_by(2 * SECOND)?.as_deref(), Some("2/10s"));
/// # Ok::<(), ratesim::Error>(())
/// ```
pub struct RulesLimiter(OnlineLimiter);

/// The answer of several rules to one request. Times are microseconds.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct RulesDecision {
    /// Whether the request may go ahead.
    pub accepted: bool,
    /// The longest wait in any rule's queue.
    pub delay_us: u64,
    /// What is left under the rule with the least share of its capacity left, or `None` if no rule
    /// applies.
    pub remaining: Option<u64>,
    /// The least wait after which every rule would let this request pass, or 0 if it was accepted.
    /// It is `None` if a cost is above a rule's capacity.
    pub retry_after_us: Option<u64>,
    /// The least wait until that `remaining` is back at capacity.
    pub reset_us: Option<u64>,
    /// The name of the first rule in the policy that refused.
    pub refused_by: Option<String>,
}

impl RulesLimiter {
    /// A limiter that has seen no request. `algorithm` is for the rules that name none.
    pub fn new(algorithm: Algorithm, rules: &Rules) -> Self {
        Self(OnlineLimiter::new(rules.0.following(algorithm)))
    }

    /// Decides a request, and charges the rules that are to be charged.
    ///
    /// It takes and refuses what
    /// [`TraceBuilder::push_with_fields`](crate::TraceBuilder::push_with_fields) does.
    pub fn decide(
        &mut self,
        time_us: u64,
        key: impl AsRef<[u8]>,
        cost: u64,
        fields: &[(&str, &str)],
    ) -> Result<RulesDecision> {
        let key = key.as_ref();
        check_whole_request(time_us, key, cost)?;
        let values = wanted_values(self.0.wants(), fields)?;
        let ruling = self.0.decide(Micros(time_us), key, cost, &values[..])?;
        let decision = ruling.decision;
        Ok(RulesDecision {
            accepted: decision.accepted,
            delay_us: decision.delay_us,
            remaining: ruling.tightest.map(|_| decision.remaining),
            retry_after_us: decision.retry_after_us,
            reset_us: ruling.tightest.map(|_| decision.reset_us),
            refused_by: ruling
                .refusal
                .map(|refusal| self.0.set.name_of(refusal.rule).into()),
        })
    }
}
