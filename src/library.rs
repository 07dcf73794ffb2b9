//! Whole traces for Rust callers. What is public here must keep working, so there is little of it.

use crate::algorithm::Algorithm;
use crate::audit::{Detail, Grid};
use crate::figures::Figure;
use crate::model::{Micros, Policy, Result, Silent, bad_input, check_request};
use crate::run::Measurer;
use crate::scenario::Variant;
use crate::trace::{Budget, Collector, MAX_KEY_BYTES, Workload};

/// Requests, sorted by time and ready for any number of simulations.
pub struct Trace(Workload);

/// Gathers a [`Trace`]. Past 2 GiB the requests go to a temporary file.
pub struct TraceBuilder(Collector);

impl Trace {
    /// Starts an empty trace.
    pub fn builder() -> TraceBuilder {
        TraceBuilder(Collector::new(Budget::default()))
    }

    /// How many requests it holds.
    pub fn requests(&self) -> u64 {
        self.0.facts.requests
    }

    /// How many different keys they have.
    pub fn keys(&self) -> u64 {
        self.0.facts.keys
    }
}

impl TraceBuilder {
    /// Adds a request, in any order; those at one time keep the order in which they were added.
    ///
    /// It is an error if the time is after the year 2200, the cost above 10^12, or the key empty or
    /// over 16 KiB.
    ///
    /// ```
    /// let mut trace = ratesim::Trace::builder();
    /// trace.push(2_000_000, "alice", 1)?;
    /// trace.push(1_000_000, b"\xff any bytes", 30)?;
    /// assert!(trace.push(0, "", 1).is_err());
    /// assert_eq!(trace.build()?.keys(), 2);
    /// # Ok::<(), ratesim::Error>(())
    /// ```
    pub fn push(&mut self, time_us: u64, key: impl AsRef<[u8]>, cost: u64) -> Result<()> {
        check_request(Micros(time_us), cost)?;
        if !(1..=MAX_KEY_BYTES).contains(&key.as_ref().len()) {
            return Err(bad_input!("a key must be from 1 byte to 16 KiB long"));
        }
        self.0.push(Micros(time_us), key.as_ref(), cost)
    }

    /// Finishes the trace. It is an error if there are no requests.
    pub fn build(self) -> Result<Trace> {
        self.0.finish().map(Trace)
    }
}

/// What an algorithm did to a trace.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// Requests that were accepted.
    pub accepted: u64,
    /// Requests that were rejected.
    pub rejected: u64,
    /// The most cost served for one key in any span as long as the window.
    pub peak_window: u64,
    /// Served requests that an exact limiter behind this one would have refused.
    pub leaked: u64,
    /// Rejected requests that had room in their window.
    pub wrongly_rejected: u64,
    /// Keys with at least one rejection.
    pub keys_throttled: u64,
    /// The longest wait in the leaky bucket's queue.
    pub max_delay_us: u64,
    /// The state of all live keys at its fullest, by the memory model.
    pub memory_bytes: u64,
}

/// Replays the trace through the algorithm, each key on its own, and audits the outcome.
///
/// It fails only if a trace in a temporary file cannot be read back.
pub fn simulate(trace: &Trace, algorithm: Algorithm, policy: Policy) -> Result<Summary> {
    let workload = &trace.0;
    let detail = Detail::Full(Grid::covering(&trace.0.facts, policy.window));
    let measurer = Measurer::plain(workload, detail, &Silent);
    let series = measurer
        .measure(&[Variant::plain(policy, &[algorithm])], None)?
        .remove(0);
    Ok(Summary {
        accepted: series.audit.accepted,
        rejected: series.audit.rejected,
        peak_window: series.audit.worst.peak,
        leaked: series.audit.leaked,
        wrongly_rejected: series.audit.wrongly_rejected,
        keys_throttled: series.audit.keys_throttled,
        max_delay_us: series.audit.max_delay.0,
        memory_bytes: series.figure(Figure::MemoryBytes),
    })
}
