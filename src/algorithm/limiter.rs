//! What an algorithm must provide, and the decision that follows from it.

use super::reasoning::Reasoning;
use crate::model::{Clock, Decision, Micros, Policy};

/// One key's state under one algorithm. It knows no storage and no clock: `now` is passed in.
///
/// Checking never changes the state, and charging never checks. A race or a late sync is then only a
/// charge that comes after a stale check.
pub trait Limiter: HasInfo + Send + Sync {
    /// The largest cost that would be accepted now.
    fn remaining(&self, policy: &Policy, now: Micros) -> u64;

    /// Whether `cost <= remaining`. Overridden where that can be told without dividing.
    #[inline]
    fn allows(&self, policy: &Policy, now: Micros, cost: u64) -> bool {
        cost <= self.remaining(policy, now)
    }

    /// Takes `cost`, even past capacity. Returns the request's wait in the queue.
    fn charge(&mut self, policy: &Policy, now: Micros, cost: u64) -> Micros;

    /// When `cost` will first fit. Asked only about a cost within capacity that does not fit now.
    fn ready_at(&self, policy: &Policy, now: Micros, cost: u64) -> Micros;

    /// The state and the arithmetic of the check, in words.
    fn describe(&self, policy: &Policy, now: Micros, cost: u64, clock: Clock) -> Reasoning;

    /// The newest entry, for an algorithm that keeps a list of them.
    fn newest_entry(&self) -> Option<Entry> {
        None
    }

    /// Stores `now` even if it is before the stored time: a known bug, there to be shown.
    fn store_time_naively(&mut self, _policy: &Policy, _now: Micros) {}

    /// Check, then charge. Returns the wait in the queue, or `None` for a refusal.
    #[inline(always)]
    fn admit(&mut self, policy: &Policy, now: Micros, cost: u64) -> Option<Micros> {
        if cost == 0 {
            return Some(0);
        }
        self.allows(policy, now, cost).then(|| self.charge(policy, now, cost))
    }

    /// The least wait until `cost` fits; `None` if it never will.
    fn wait_for(&self, policy: &Policy, now: Micros, cost: u64) -> Option<Micros> {
        if cost > self.capacity(policy) {
            return None;
        }
        let fits = cost == 0 || self.allows(policy, now, cost);
        Some(if fits { 0 } else { self.ready_at(policy, now, cost) - now })
    }

    /// The whole decision for a request that `admit` has just answered with `admitted`.
    fn report(&self, policy: &Policy, now: Micros, cost: u64, admitted: Option<Micros>) -> Decision {
        Decision {
            accepted: admitted.is_some(),
            delay_us: admitted.unwrap_or(0),
            remaining: self.remaining(policy, now),
            retry_after_us: if admitted.is_some() { Some(0) } else { self.wait_for(policy, now, cost) },
            reset_us: self.wait_for(policy, now, self.capacity(policy)).unwrap_or(0),
        }
    }

    fn decide(&mut self, policy: &Policy, now: Micros, cost: u64) -> Decision {
        let admitted = self.admit(policy, now, cost);
        self.report(policy, now, cost, admitted)
    }
}

/// A limiter that loops can hold by value. Its default is a key never seen.
pub trait KeyState: Limiter + Clone + Default {
    const INFO: Info;
}

/// What is known of a state's algorithm. Each state type has it from its `INFO`.
pub trait HasInfo {
    fn info(&self) -> &'static Info;

    /// The most that can be accepted at once.
    #[inline]
    fn capacity(&self, policy: &Policy) -> u64 {
        self.info().kind.capacity(policy)
    }
}

impl<State: KeyState> HasInfo for State {
    #[inline]
    fn info(&self) -> &'static Info {
        &State::INFO
    }
}

pub struct Info {
    pub name: &'static str,
    pub kind: Kind,
    /// The most served in any one window at unit costs, and the same as a formula.
    pub bound: fn(&Policy) -> u64,
    pub bound_formula: &'static str,
    /// The memory model: bytes for each live key, and for each entry it lists. A word is 8 bytes.
    pub key_bytes: u64,
    pub entry_bytes: u64,
    pub lua: &'static str,
    /// What the script keeps under its key.
    pub redis_layout: &'static str,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Window,
    Bucket,
    /// A bucket that makes accepted requests wait.
    Queue,
}

impl Kind {
    #[inline]
    pub fn capacity(self, policy: &Policy) -> u64 {
        if self == Self::Window { policy.limit } else { policy.burst }
    }
}

/// `amount / divisor`, rounded up. Dividing 64 bits is one instruction, and 128 a long call.
#[inline(always)]
pub(super) fn div_up(amount: u128, divisor: u64) -> u64 {
    u64::try_from(amount)
        .map_or_else(|_| amount.div_ceil(divisor.into()) as u64, |small| small.div_ceil(divisor))
}

/// Accepted cost that counts for one window from its time.
#[derive(Clone, Copy)]
pub struct Entry {
    pub time: Micros,
    pub cost: u64,
}
