//! How much memory a command may take, and what it says when that is not enough.

use std::str::FromStr;

use crate::model::text::{bytes, count, quoted};
use crate::model::{Error, Result, bad_input};
use crate::option_name::OptionName;
use crate::system::{interrupt, memory};

/// The memory of the process that no budget covers, such as the buffers for reading.
const OUTSIDE_THE_BUDGET: u64 = 32 << 20;

/// How much memory the requests and the work on them may take.
#[derive(Debug, Clone, Copy)]
pub struct Budget {
    pub bytes: u64,
    /// The name of the work that needs the whole trace in time order, if there is any. The trace
    /// cannot then be split.
    pub(super) whole_for: Option<&'static str>,
    /// Whether rules that mix clients can be replayed from disk, a stretch at a time.
    pub(super) may_stream: bool,
    /// Whether the requests must be decided in time order.
    pub(super) mixes_clients: bool,
    extra_per_request: u64,
    /// What a request's extras take.
    pub(super) for_extras: u64,
    /// Whether it covers the whole process, as a user's flag does, and not only one trace in it.
    is_of_the_process: bool,
}

impl Default for Budget {
    fn default() -> Self {
        Self::of_a_trace(2 << 30)
    }
}

impl FromStr for Budget {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        match text.parse() {
            Ok(bytesize::ByteSize(bytes)) if bytes >= 1_000_000 => Ok(Self {
                is_of_the_process: true,
                ..Self::of_a_trace(bytes)
            }),
            _ => Err(bad_input!(
                "{} is not a size of at least 1MB: write one such as 512MiB",
                quoted(text)
            )),
        }
    }
}

/// A size that can be given to the flag, and is not less than `needed`.
fn enough_for(needed: u64) -> String {
    format!("{}MiB", needed.div_ceil(1 << 20))
}

impl Budget {
    pub fn of_a_trace(bytes: u64) -> Self {
        Self {
            bytes,
            whole_for: None,
            may_stream: false,
            mixes_clients: false,
            extra_per_request: 0,
            for_extras: 0,
            is_of_the_process: false,
        }
    }

    /// Sets no limit. Use it only for a trace whose size the caller has bounded already.
    pub fn unlimited() -> Self {
        Self::of_a_trace(u64::MAX)
    }

    /// Forbids splitting the trace, because `work` cannot be done one key at a time. It also
    /// reserves the `bytes_per_request` that this work keeps for each request.
    pub fn whole_for(self, work: &'static str, bytes_per_request: u64) -> Self {
        Self {
            whole_for: Some(work),
            extra_per_request: self.extra_per_request + bytes_per_request,
            ..self
        }
    }

    /// Lets a trace that does not fit be kept on disk in time order, for rules that mix clients.
    pub fn with_streaming(self) -> Self {
        Self {
            may_stream: true,
            ..self
        }
    }

    /// Allows for `work`, in which one client's requests can get another's refused.
    pub fn mixing_clients(self, work: &'static str) -> Self {
        /// This covers the verdicts, the rows by other keys, and a copy of the trace for a doubt.
        const BYTES_PER_REQUEST: u64 = 64;
        let more = if self.mixes_clients {
            0
        } else {
            BYTES_PER_REQUEST
        };
        Self {
            whole_for: self.whole_for.or(Some(work).filter(|_| !self.may_stream)),
            mixes_clients: true,
            extra_per_request: self.extra_per_request + more,
            ..self
        }
    }

    /// Estimates the bytes needed for the columns, their copy grouped by key, and either sorting or
    /// auditing, whichever takes more.
    pub(super) fn needed(&self, requests: u64, weighted: bool, keys: u64, name_bytes: u64) -> u64 {
        requests * (if weighted { 72 } else { 40 } + self.extra_per_request + self.for_extras)
            + keys * 64
            + 2 * name_bytes
    }

    /// How many requests a stream takes at a time. Most of the budget is left for the live keys.
    pub(super) fn rows_in_a_stretch(&self) -> usize {
        const MOST: u64 = 1 << 20;
        (self.bytes / 4 / self.needed(1, true, 1, 16)).clamp(1, MOST) as usize
    }

    /// Returns the bytes that are reserved for the lists of throttled keys.
    pub fn for_lists(&self) -> u64 {
        self.bytes / 8
    }

    /// Whether so many requests, which need so many bytes, can be in memory together. A trace that
    /// can be split must also leave room for the lists of throttled keys.
    pub(super) fn admits(&self, requests: u64, needed: u64) -> bool {
        let reserved = if self.whole_for.is_some() {
            0
        } else {
            self.for_lists()
        };
        needed <= self.bytes - reserved && requests < u64::from(u32::MAX / 2)
    }

    /// `is_all` says whether those are all the requests, or only the first of them.
    pub(super) fn exceeded_by(
        &self,
        work: &str,
        requests: u64,
        needed: u64,
        is_all: bool,
    ) -> Error {
        let (which, advice) = if is_all {
            ("its", "to")
        } else {
            ("its first", "well past")
        };
        bad_input!([
            format!(
                "{work} needs the whole trace in memory, and {which} {} requests need {}, over \
                 the budget of {}: raise ",
                count(requests),
                bytes(needed),
                bytes(self.bytes)
            ),
            OptionName::MaxMemory,
            format!(" {advice} {}, or use less traffic", enough_for(needed))
        ])
    }

    /// Fails if `needed` bytes more would not fit. It is for work whose size is known beforehand.
    pub fn require_room(&self, work: &str, needed: u64) -> Result<()> {
        match self.in_use().map(|in_use| in_use + needed) {
            Some(total) if self.is_overrun_by(total) => Err(self.outgrown_by(work, total)),
            _ => Ok(()),
        }
    }

    /// Starts to watch the memory of work whose size cannot be known beforehand.
    pub fn watch(self, work: &'static str, requests: u64) -> Watch {
        Watch {
            budget: self,
            work,
            requests,
            done: 0,
            at_the_start: self.in_use().unwrap_or(0),
        }
    }

    fn in_use(&self) -> Option<u64> {
        self.is_of_the_process.then(memory::in_use).flatten()
    }

    fn is_overrun_by(&self, in_use: u64) -> bool {
        in_use.saturating_sub(OUTSIDE_THE_BUDGET) > self.bytes
    }

    fn outgrown_by(&self, work: &str, needed: u64) -> Error {
        bad_input!([
            format!(
                "{work} may need {}, over the budget of {}: raise ",
                bytes(needed),
                bytes(self.bytes)
            ),
            OptionName::MaxMemory,
            format!(
                " to {}, or use fewer rules or less traffic",
                enough_for(needed)
            )
        ])
    }
}

/// Holds a replay to the budget by what the process really takes. That counts all that limiters
/// keep, however many rules, gateways and entries of logs there are.
pub struct Watch {
    budget: Budget,
    work: &'static str,
    requests: u64,
    done: u64,
    at_the_start: u64,
}

impl Watch {
    /// A look costs a system call, so it is made only after about this many claims.
    const CLAIMS_BETWEEN_LOOKS: u64 = 16 * 1024;

    /// Call it for each request, with the number of rules that it can meet.
    #[inline]
    pub fn count_request(&mut self, rules: usize) -> Result<()> {
        self.done += 1;
        let between_looks = Self::CLAIMS_BETWEEN_LOOKS >> rules.max(1).ilog2();
        if self.done & between_looks.saturating_sub(1) == 0 {
            self.look()
        } else {
            Ok(())
        }
    }

    #[cold]
    fn look(&self) -> Result<()> {
        let Some(in_use) = self
            .budget
            .in_use()
            .filter(|&in_use| self.budget.is_overrun_by(in_use))
        else {
            return interrupt::check();
        };
        // The state seldom grows faster than it has so far. A table needs half as much again while
        // it doubles.
        let growth = in_use.saturating_sub(self.at_the_start) as f64;
        let at_the_end = 1.5 * growth * self.requests as f64 / self.done as f64;
        Err(self
            .budget
            .outgrown_by(self.work, in_use.max(self.at_the_start + at_the_end as u64)))
    }
}
