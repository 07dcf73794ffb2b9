//! The memory model: an algorithm's stated bytes for each live key and entry, at the fullest instant.

use crate::algorithm::KeyState;
use crate::audit::{Gauge, Instants};
use crate::model::{Micros, Policy};

#[derive(Debug, Clone, Copy, Default)]
pub struct MemoryPeak {
    pub bytes: u64,
    pub at: Micros,
}

pub struct Footprint<'a> {
    gauge: Gauge<'a>,
    /// How many machines hold each state.
    copies: u64,
}

/// The stretch for which one state has been live without a break, not yet in the gauge.
#[derive(Clone, Copy, Default)]
pub struct Lifetime {
    from: Micros,
    until: Micros,
}

impl<'a> Footprint<'a> {
    pub fn new(instants: &'a Instants, copies: u64) -> Self {
        Self { gauge: Gauge::new(instants), copies }
    }

    /// Call after `state` was charged `cost`, at the true time `at` and by a clock that said `stamp`.
    #[inline(always)]
    pub fn charged<State: KeyState>(
        &mut self,
        (state, policy): (&State, &Policy),
        lifetime: &mut Lifetime,
        (at, stamp): (Micros, Micros),
        cost: u64,
    ) {
        if at > lifetime.until {
            self.close::<State>(*lifetime);
            lifetime.from = at;
        }
        lifetime.until = at + (state.ready_at(policy, stamp, state.capacity(policy)) - stamp);
        // An entry that holds more than this cost was there before.
        if state.newest_entry().is_some_and(|entry| entry.cost == cost) {
            self.gauge.hold(at, lifetime.until, self.copies * State::INFO.entry_bytes);
        }
    }

    /// Call when a state will be charged no more.
    #[inline(always)]
    pub fn close<State: KeyState>(&mut self, lifetime: Lifetime) {
        if lifetime.until > lifetime.from {
            self.gauge.hold(lifetime.from, lifetime.until, self.copies * State::INFO.key_bytes);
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
