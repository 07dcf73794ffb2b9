//! What an algorithm must provide, and the decision that follows from it.

use super::reasoning::Reasoning;
use crate::model::time::DAY;
use crate::model::{Clock, Decision, Micros, Quota};

/// A late charge is made whatever room there is. A bucket's debt stops growing when it would take
/// this long to pay off.
pub(super) const LONGEST_DEBT: Micros = DAY.times(3653);
/// A window's count stops growing here, since Lua's numbers are exact no further.
pub(super) const HIGHEST_COUNT: u64 = (1 << 53) - 1;

/// One key's state under one algorithm. It knows no storage and no clock: `now` is passed in.
///
/// A decision has two steps: `allows` checks and changes nothing, and `charge` records and checks
/// nothing. A race between gateways can therefore be simulated as a charge that follows an
/// out-of-date check.
pub trait Limiter: HasInfo + Send + Sync {
    /// The largest cost that would be accepted now.
    fn remaining(&self, quota: &Quota, now: Micros) -> u64;

    /// Whether `cost` would be accepted now. An algorithm overrides this if it has a faster way to
    /// tell.
    #[inline]
    fn allows(&self, quota: &Quota, now: Micros, cost: u64) -> bool {
        cost <= self.remaining(quota, now)
    }

    /// Records `cost` as accepted, even if it does not fit, and returns the request's wait in the
    /// queue.
    fn charge(&mut self, quota: &Quota, now: Micros, cost: u64) -> Micros;

    /// Takes back `amount` of what was charged at `reserved_at`, for a request that has ended and
    /// used less than it reserved.
    fn give_back(&mut self, _quota: &Quota, _now: Micros, _reserved_at: Micros, _amount: u64) {
        unreachable!("a rule that settles counts by one of the algorithms")
    }

    /// How long a request that is accepted now waits for its turn.
    #[inline]
    fn wait_in_queue(&self, _quota: &Quota, _now: Micros) -> Micros {
        Micros::ZERO
    }

    /// Hears of a request that was refused. Only a limiter that forgets idle keys has use for that.
    fn note_refusal(&mut self, _policy: &Quota, _now: Micros) {}

    /// The first time at which `cost` will fit, if nothing else is charged.
    ///
    /// The cost must be within capacity, and must not fit now.
    fn ready_at(&self, quota: &Quota, now: Micros, cost: u64) -> Micros;

    /// The state and the arithmetic of the check, in words.
    fn describe(&self, quota: &Quota, now: Micros, cost: u64, clock: Clock) -> Reasoning;

    /// The newest entry, for an algorithm that keeps a list of them.
    fn newest_entry(&self) -> Option<Entry> {
        None
    }

    /// Checks a request and charges it if it fits. Returns its wait in the queue, or `None` for a
    /// refusal.
    #[inline(always)]
    fn admit(&mut self, quota: &Quota, now: Micros, cost: u64) -> Option<Micros> {
        if cost == 0 {
            return Some(Micros::ZERO);
        }
        self.allows(quota, now, cost)
            .then(|| self.charge(quota, now, cost))
    }

    /// The least wait until `cost` fits, or `None` if it never will.
    fn wait_for(&self, quota: &Quota, now: Micros, cost: u64) -> Option<Micros> {
        if cost > self.capacity(quota) {
            return None;
        }
        let fits = cost == 0 || self.allows(quota, now, cost);
        Some(if fits {
            Micros::ZERO
        } else {
            self.ready_at(quota, now, cost) - now
        })
    }

    /// The whole decision for a request that `admit` has just answered with `admitted`.
    fn report(&self, quota: &Quota, now: Micros, cost: u64, admitted: Option<Micros>) -> Decision {
        Decision {
            accepted: admitted.is_some(),
            delay_us: admitted.unwrap_or(Micros::ZERO).0,
            remaining: self.remaining(quota, now),
            retry_after_us: if admitted.is_some() {
                Some(0)
            } else {
                self.wait_for(quota, now, cost).map(|wait| wait.0)
            },
            reset_us: self
                .wait_for(quota, now, self.capacity(quota))
                .unwrap_or(Micros::ZERO)
                .0,
        }
    }

    /// Admits or refuses a request, and reports the whole decision.
    fn decide(&mut self, quota: &Quota, now: Micros, cost: u64) -> Decision {
        let admitted = self.admit(quota, now, cost);
        self.report(quota, now, cost, admitted)
    }
}

/// The state type of one particular algorithm. Its default is the state of a key that has sent
/// nothing.
pub trait KeyState: Limiter + Clone + Default + 'static {
    const INFO: Info;
}

/// Gives the facts about a state's algorithm, even where the state's type is not known.
pub trait HasInfo {
    fn info(&self) -> &'static Info;

    /// The most that can be accepted at once.
    #[inline]
    fn capacity(&self, quota: &Quota) -> u64 {
        self.info().kind.capacity(quota)
    }
}

impl<State: KeyState> HasInfo for State {
    #[inline]
    fn info(&self) -> &'static Info {
        &State::INFO
    }
}

/// The facts about an algorithm that do not depend on any key's state.
pub struct Info {
    /// The name that users write, such as `token-bucket`.
    pub name: &'static str,
    pub kind: Kind,
    /// The worst case: the most requests of cost 1 that one key can be served in any span of length
    /// `W`.
    pub bound: fn(&Quota) -> u64,
    /// The worst case as reports print it, such as `2L`.
    pub bound_formula: &'static str,
    /// The bytes that the memory model counts for each live key, at 8 bytes a word.
    pub key_bytes: u64,
    /// The bytes that the memory model counts for each entry in a key's log.
    pub entry_bytes: u64,
    /// The same algorithm in Lua, for Redis to run.
    pub lua: &'static str,
    /// What the script keeps under its key.
    pub redis_layout: &'static str,
}

/// The family that an algorithm belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// It counts the cost in a window, and accepts at most `L` at once.
    Window,
    /// It regains room at a steady rate, and accepts at most `B` at once.
    Bucket,
    /// It accepts what a bucket does, but makes the accepted requests wait their turn.
    Queue,
}

impl Kind {
    #[inline]
    pub fn capacity(self, quota: &Quota) -> u64 {
        if self == Self::Window {
            quota.limit
        } else {
            quota.burst
        }
    }
}

/// Returns `amount / divisor`, rounded up. The result must fit in 64 bits.
#[inline(always)]
pub fn divide_rounding_up(amount: u128, divisor: u64) -> u64 {
    // A 64-bit division is one instruction, while a 128-bit division is a slow function call.
    match u64::try_from(amount) {
        Ok(small_amount) => small_amount.div_ceil(divisor),
        Err(_) => amount.div_ceil(divisor.into()) as u64,
    }
}

/// Returns `amount / divisor` rounded down, or the highest 64-bit number if that is less.
#[inline(always)]
pub fn divide(amount: u128, divisor: u64) -> u64 {
    match u64::try_from(amount) {
        Ok(small_amount) => small_amount / divisor,
        Err(_) => u64::try_from(amount / u128::from(divisor)).unwrap_or(u64::MAX),
    }
}

/// An entry in a log: accepted cost that counts against the limit until `W` after its time.
#[derive(Clone, Copy)]
pub struct Entry {
    pub time: Micros,
    pub cost: u64,
}
