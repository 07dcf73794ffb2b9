//! The memory model: an algorithm's stated bytes for each live key and entry, at the fullest
//! instant.

use crate::algorithm::in_flight::InFlight;
use crate::algorithm::{Algorithm, HasInfo, KeyState, Limiter};
use crate::audit::{Detail, Gauge, Instants};
use crate::model::{Micros, Quota};
use crate::policy::{Account, Change, Claim, Terms};

#[derive(Debug, Clone, Copy, Default)]
pub struct MemoryPeak {
    pub bytes: u64,
    pub at: Micros,
}

pub struct Footprint<'a> {
    gauge: Gauge<'a>,
    /// How many machines hold each state.
    copies: u64,
    /// Behind an upstream, a place is counted only once it is known when its request ends.
    pub learns_ends_later: bool,
}

/// The span for which a state has been live without a break. It is added to the gauge when it
/// closes.
#[derive(Clone, Copy, Default)]
pub struct Lifetime {
    from: Micros,
    until: Micros,
}

#[derive(Clone, Copy)]
pub struct Charge {
    /// The true time of the charge.
    pub at: Micros,
    /// The time that the algorithm was told, which differs under a skewed clock.
    pub stamp: Micros,
    pub cost: u64,
}

impl Charge {
    /// Makes a charge whose clock has no skew.
    #[inline(always)]
    pub fn on_time(at: Micros, cost: u64) -> Self {
        Self {
            at,
            stamp: at,
            cost,
        }
    }
}

impl<'a> Footprint<'a> {
    pub fn new(instants: &'a Instants, copies: u64) -> Self {
        Self {
            gauge: Gauge::new(instants),
            copies,
            learns_ends_later: false,
        }
    }

    /// Makes one machine's footprint, if this much detail includes the memory.
    pub fn if_wanted(detail: Detail, instants: &'a Instants) -> Option<Self> {
        matches!(detail, Detail::Full(_)).then(|| Self::new(instants, 1))
    }

    /// Accounts for the memory that a charge takes. Call it just after `state` was charged.
    #[inline(always)]
    pub fn charged(
        &mut self,
        state: &impl Limiter,
        quota: &Quota,
        lifetime: &mut Lifetime,
        charge: Charge,
    ) {
        let Charge { at, stamp, cost } = charge;
        if at > lifetime.until {
            self.close(state, *lifetime);
            lifetime.from = at;
        }
        lifetime.until = at + (state.ready_at(quota, stamp, state.capacity(quota)) - stamp);
        // A charge has made a new entry only if the newest entry holds exactly the cost charged. An
        // entry that holds more was there before, and has been counted.
        if state.newest_entry().is_some_and(|entry| entry.cost == cost) {
            self.gauge
                .hold(at, lifetime.until, self.copies * state.info().entry_bytes);
        }
    }

    /// Accounts for the memory that a change takes. Call it just after `account` was changed at the
    /// true time `at`, by a clock that read `stamp`.
    #[inline(always)]
    pub fn changed(
        &mut self,
        account: &Account,
        lifetime: &mut Lifetime,
        claim: &Claim,
        change: Change,
        at: Micros,
        stamp: Micros,
    ) {
        let Terms { quota, ban, .. } = claim.terms;
        match change {
            Change::Charge(cost) => {
                self.charged(&account.state, quota, lifetime, Charge { at, stamp, cost });
            }
            Change::GiveBack {
                amount,
                reserved_at,
            } => {
                let rest = account.state.wait_for(quota, stamp, claim.terms.capacity());
                lifetime.until = lifetime.until.min(at + rest.unwrap_or_default());
                // A log drops an entry of which nothing is left.
                if amount == claim.reserved && claim.terms.algorithm == Algorithm::SlidingLog {
                    let until = at + (reserved_at + quota.window).saturating_sub(stamp);
                    let bytes = self.copies * account.state.info().entry_bytes;
                    self.gauge.release(at, until, bytes);
                }
            }
            Change::Hold(end) if !self.learns_ends_later => self.in_flight(at, at + (end - stamp)),
            Change::Touch | Change::Hold(_) | Change::Release(_) => {}
            Change::Ban => self.banned(at, ban.unwrap_or_default()),
        }
    }

    /// Accounts for a request that holds one rule's place for this stretch.
    pub fn in_flight(&mut self, from: Micros, until: Micros) {
        if until > from {
            self.gauge
                .hold(from, until, self.copies * InFlight::INFO.entry_bytes);
        }
    }

    /// Accounts for a ban that starts at `at`. It is kept as the time at which it ends.
    fn banned(&mut self, at: Micros, ban: Micros) {
        self.gauge
            .hold(at, at + ban, self.copies * size_of::<Micros>() as u64);
    }

    /// Adds a finished lifetime to the gauge. Call it when a state will be charged no more.
    #[inline(always)]
    pub fn close(&mut self, state: &impl Limiter, lifetime: Lifetime) {
        if lifetime.until > lifetime.from {
            self.gauge.hold(
                lifetime.from,
                lifetime.until,
                self.copies * state.info().key_bytes,
            );
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.gauge.merge(other.gauge);
    }

    pub fn peak(self) -> MemoryPeak {
        let (bytes, at) = self.gauge.fullest();
        MemoryPeak { bytes, at }
    }
}
