//! `AnyState` holds the state of an algorithm that is chosen at run time, and passes each call on
//! to it.

use super::{AnyState, Entry, HasInfo, Info, Limiter, Reasoning, with_inner};
use crate::model::{Clock, Micros, Quota};

impl HasInfo for AnyState {
    #[inline(always)]
    fn info(&self) -> &'static Info {
        with_inner!(self, state => state.info())
    }
}

impl Limiter for AnyState {
    fn remaining(&self, quota: &Quota, now: Micros) -> u64 {
        with_inner!(self, state => state.remaining(quota, now))
    }

    #[inline(always)]
    fn allows(&self, quota: &Quota, now: Micros, cost: u64) -> bool {
        with_inner!(self, state => state.allows(quota, now, cost))
    }

    #[inline(always)]
    fn charge(&mut self, quota: &Quota, now: Micros, cost: u64) -> Micros {
        with_inner!(self, state => state.charge(quota, now, cost))
    }

    #[inline]
    fn give_back(&mut self, quota: &Quota, now: Micros, reserved_at: Micros, amount: u64) {
        with_inner!(self, state => state.give_back(quota, now, reserved_at, amount));
    }

    #[inline]
    fn wait_in_queue(&self, quota: &Quota, now: Micros) -> Micros {
        with_inner!(self, state => state.wait_in_queue(quota, now))
    }

    fn note_refusal(&mut self, quota: &Quota, now: Micros) {
        with_inner!(self, state => state.note_refusal(quota, now));
    }

    #[inline(always)]
    fn ready_at(&self, quota: &Quota, now: Micros, cost: u64) -> Micros {
        with_inner!(self, state => state.ready_at(quota, now, cost))
    }

    fn describe(&self, quota: &Quota, now: Micros, cost: u64, clock: Clock) -> Reasoning {
        with_inner!(self, state => state.describe(quota, now, cost, clock))
    }

    #[inline(always)]
    fn newest_entry(&self) -> Option<Entry> {
        with_inner!(self, state => state.newest_entry())
    }
}
