//! Runs one rule over one key after another, and adds up the audit and the memory.

use std::ops::Range;

use super::footprint::{Charge, Footprint, Lifetime};
use super::reach::is_out_of_reach;
use crate::algorithm::{KeyState, Kind};
use crate::audit::{Audit, Scratch, Served};
use crate::trace::{Grouped, KeyId, Requests};

/// What is known of each key in a task, and may save work on it.
#[derive(Clone, Copy)]
pub enum Shortcut<'a> {
    None,
    /// Only the figures are wanted, so a key that cannot change them is skipped.
    Reaches(&'a [u64]),
    /// The calm keys are audited already, and only their memory is left to measure.
    Calm(&'a [bool]),
}

/// What one rule has done to the keys so far.
pub struct Tally<'a> {
    pub audit: Audit,
    pub footprint: Option<Footprint<'a>>,
}

impl Tally<'_> {
    #[inline(never)]
    pub fn add<State: KeyState>(
        &mut self,
        part: &Grouped,
        keys: Range<KeyId>,
        shortcut: Shortcut,
        scratch: &mut Scratch,
    ) {
        let queues = State::INFO.kind == Kind::Queue;
        for (index, key) in keys.enumerate() {
            let requests = part.requests(key);
            match shortcut {
                Shortcut::Reaches(reaches) if self.would_learn_nothing(reaches[index], queues) => {
                    self.audit.accepted += requests.len() as u64;
                }
                Shortcut::Calm(are_calm) if are_calm[index] => self.measure_calm::<State>(requests),
                _ => self.replay::<State>(|| part.names.name(key), requests, scratch),
            }
        }
    }

    #[inline(always)]
    fn replay<'n, State: KeyState>(
        &mut self,
        name: impl Fn() -> &'n [u8],
        requests: Requests,
        scratch: &mut Scratch,
    ) {
        let quota = self.audit.reference;
        let mut state = State::default();
        let mut lifetime = Lifetime::default();
        let footprint = &mut self.footprint;
        self.audit.add_key(
            name,
            requests,
            scratch,
            #[inline(always)]
            |_, time, cost| {
                let queued = state.admit(&quota, time, cost)?;
                if let Some(footprint) = footprint.as_mut().filter(|_| cost > 0) {
                    footprint.charged(&state, &quota, &mut lifetime, Charge::on_time(time, cost));
                }
                Some(Served::after(time, queued))
            },
        );
        if let Some(footprint) = footprint {
            footprint.close(&state, lifetime);
        }
    }

    /// Measures the memory of a key whose requests are all sure to be accepted.
    #[inline(always)]
    fn measure_calm<State: KeyState>(&mut self, requests: Requests) {
        let Some(footprint) = &mut self.footprint else {
            return;
        };
        let quota = self.audit.reference;
        let mut state = State::default();
        let mut lifetime = Lifetime::default();
        for (time, cost) in requests.iter().filter(|&(_, cost)| cost > 0) {
            debug_assert!(state.allows(&quota, time, cost));
            state.charge(&quota, time, cost);
            footprint.charged(&state, &quota, &mut lifetime, Charge::on_time(time, cost));
        }
        footprint.close(&state, lifetime);
    }

    /// Whether a key with this reach can be skipped: all its requests are sure to be accepted, and
    /// it cannot set a new worst window or longest delay.
    fn would_learn_nothing(&self, reach: u64, queues: bool) -> bool {
        let quota = &self.audit.reference;
        let delay_is_covered = || {
            reach as u128 * quota.window.0 as u128
                <= self.audit.max_delay.0 as u128 * quota.limit as u128
        };
        is_out_of_reach(reach, quota)
            && reach <= self.audit.worst.peak
            && (!queues || delay_is_covered())
    }

    pub fn merge(&mut self, other: Self) {
        self.audit.merge(other.audit);
        if let (Some(mine), Some(theirs)) = (&mut self.footprint, other.footprint) {
            mine.merge(theirs);
        }
    }
}
