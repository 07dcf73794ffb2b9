//! The server that the limiter protects: some workers, and a queue in front of them.

mod figures;
#[cfg(test)]
mod tests;
mod workers;

use std::fmt;

use serde::Deserialize;

pub use figures::{OverTime, Tally, UpstreamFigures};
pub use workers::{Turn, Workers};

use crate::model::text::{count, plural};
use crate::model::time::DAY;
use crate::model::{Micros, Result, Span, bad_input};

const MOST_WORKERS: u64 = 1_000_000;

/// A scenario's `[upstream]` table.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Upstream {
    pub workers: u64,
    /// How many requests can wait for a worker. Without this setting, the queue has no bound.
    pub queue: Option<u64>,
    /// How long a client waits for its answer. The work is done even after the client has given up.
    pub timeout: Option<Span>,
}

impl Upstream {
    pub fn check(&self) -> Result<()> {
        let is_unfit = |Span(timeout)| timeout == Micros::ZERO || timeout > 366 * DAY;
        if !(1..=MOST_WORKERS).contains(&self.workers) {
            Err(bad_input!(
                "an upstream has from 1 to 1,000,000 workers, not {}",
                count(self.workers)
            ))
        } else if self.timeout.is_some_and(is_unfit) {
            Err(bad_input!(
                "an upstream's timeout is over 0 and at most 366d. For no timeout, leave the \
                 setting out"
            ))
        } else {
            Ok(())
        }
    }
}

impl fmt::Display for Upstream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let queue = match self.queue {
            None => "an unbounded queue".into(),
            Some(0) => "no queue".into(),
            Some(places) => format!("a queue of {}", count(places)),
        };
        write!(f, "{}, {queue}", plural(self.workers, "worker"))?;
        self.timeout
            .map_or(Ok(()), |timeout| write!(f, ", a timeout of {timeout}"))
    }
}
