//! How long a refused client waits before it tries again. The strategies with jitter, or randomness
//! in the wait, are those of AWS's backoff simulator.

use rand::RngExt;
use serde::Deserialize;

use crate::model::parse::word_enum;
use crate::model::random::Random;
use crate::model::time::{DAY, MILLISECOND, MINUTE, SECOND};
use crate::model::{Micros, Result, Span, bad_input};

word_enum! {
    pub enum Strategy {
        Immediate = "immediate",
        Fixed = "fixed",
        Exponential = "exponential",
        FullJitter = "full-jitter",
        EqualJitter = "equal-jitter",
        DecorrelatedJitter = "decorrelated-jitter",
        RetryAfter = "retry-after",
    }
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Retry {
    strategy: Strategy,
    /// The most attempts that a client makes for one request, counting the first.
    #[serde(default = "default_attempts")]
    pub attempts: u8,
    base: Option<Span>,
    cap: Option<Span>,
}

fn default_attempts() -> u8 {
    5
}

/// What a refusal tells the client about retrying: nothing, how long to wait, or that the request
/// can never be accepted.
#[derive(Debug, Clone, Copy)]
pub enum Advice {
    None,
    Wait(Micros),
    Never,
}

impl Retry {
    fn base_and_cap(&self) -> (Micros, Micros) {
        let base = self.base.map_or(100 * MILLISECOND, |base| base.0);
        (base, self.cap.map_or(MINUTE.max(base), |cap| cap.0))
    }

    pub fn check(&self) -> Result<()> {
        let (base, cap) = self.base_and_cap();
        if !(1..=100).contains(&self.attempts) {
            return Err(bad_input!(
                "retry: `attempts` must be from 1 to 100, not {}",
                self.attempts
            ));
        }
        if base == Micros::ZERO || base > cap || cap > DAY {
            return Err(bad_input!(
                "retry: `base` must be over 0 and at most `cap`, and `cap` at most 1d"
            ));
        }
        Ok(())
    }

    pub fn reads_advice(&self) -> bool {
        self.strategy == Strategy::RetryAfter
    }

    /// Returns the wait after attempt number `made`, or `None` if the client gives up. `last_wait`
    /// is the wait that came before that attempt.
    pub fn wait(
        &self,
        made: u8,
        last_wait: Micros,
        advice: Advice,
        random: &mut Random,
    ) -> Option<Micros> {
        if made >= self.attempts {
            return None;
        }
        let (base, cap) = self.base_and_cap();
        let backoff = cap.min(base.saturating_mul(2u64.saturating_pow(u32::from(made) - 1)));
        let mut between = |low: Micros, high: Micros| Micros(random.random_range(low.0..=high.0));
        Some(match (self.strategy, advice) {
            (Strategy::Immediate, _) => Micros::ZERO,
            (Strategy::Fixed, _) | (Strategy::RetryAfter, Advice::None) => base,
            (Strategy::Exponential, _) => backoff,
            (Strategy::FullJitter, _) => between(Micros::ZERO, backoff),
            (Strategy::EqualJitter, _) => {
                backoff / 2 + between(Micros::ZERO, backoff - backoff / 2)
            }
            (Strategy::DecorrelatedJitter, _) => cap.min(between(base, 3 * last_wait.max(base))),
            // The `Retry-After` header is in whole seconds, so the wait is rounded up.
            (Strategy::RetryAfter, Advice::Wait(wait)) => wait.next_multiple_of(SECOND),
            (Strategy::RetryAfter, Advice::Never) => return None,
        })
    }
}
