use serde::Serialize;

use super::Micros;
use super::time::SECOND;

/// A limiter's answer to one request. Times are microseconds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Decision {
    /// Whether the request may go ahead.
    pub accepted: bool,
    /// How long the request first waits in the queue. This is 0 except for the leaky bucket.
    pub delay_us: u64,
    /// The largest cost that would be accepted now, after this decision.
    pub remaining: u64,
    /// The least wait after which this request would pass, or 0 if it was accepted. It is `None` if
    /// the cost is above capacity, so that no wait helps.
    pub retry_after_us: Option<u64>,
    /// The least wait until `remaining` is back at capacity.
    pub reset_us: u64,
}

/// A decision as an HTTP client sees it.
#[derive(Serialize)]
pub struct HttpReply {
    pub status: u16,
    pub limit: u64,
    pub remaining: u64,
    /// When the allowance is full again, in Unix seconds.
    pub reset: u64,
    /// How many seconds to wait. The header is sent only if waiting would let the request pass.
    pub retry_after: Option<u64>,
}

impl Decision {
    /// Builds the HTTP reply. `reset` and `retry_after` round up, since a client that comes back
    /// early is only refused again.
    pub(crate) fn http(&self, now: Micros, capacity: u64) -> HttpReply {
        HttpReply {
            status: if self.accepted { 200 } else { 429 },
            limit: capacity,
            remaining: self.remaining,
            reset: (now + Micros(self.reset_us)).div_ceil(SECOND),
            retry_after: self
                .retry_after_us
                .filter(|_| !self.accepted)
                .map(|wait| Micros(wait).div_ceil(SECOND)),
        }
    }
}
