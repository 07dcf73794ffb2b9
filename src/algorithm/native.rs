//! A gateway's own way of counting. Each comes near one of the algorithms and differs in details.
//!
//! A rule counts natively when it was read from a gateway's configuration, or when `export`
//! predicts what that gateway would do. The code for each is in the gateway's own folder.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Algorithm, HasInfo, Info, KeyState, Limiter, Reasoning};
use crate::model::{Clock, Micros, Quota};

/// A key's state, packed so that any gateway's fits in an account with no allocation.
pub type Packed = [u64; 3];

/// One key's state as a gateway keeps it, and the gateway's habits. The default state must pack to
/// zeros.
pub trait NativeState: KeyState + From<Packed> + Into<Packed> {
    /// Whether a request stays charged if a limit on requests in flight then refuses it.
    const IS_CHARGED_FIRST: bool = false;
    /// Whether a refused request changes the state, through [`Limiter::note_refusal`].
    const NOTES_REFUSALS: bool = false;

    fn bounds(quota: &Quota) -> Bounds;
}

/// Plain algorithms that a way of counting lies between. `verify` needs them to allow for inexact
/// times, since their room never shrinks when a request comes earlier.
pub struct Bounds {
    /// It accepts all that the gateway does, unless the gateway forgets a key.
    pub lenient: (Algorithm, Quota),
    /// It never has more room than the gateway, after the same requests.
    pub strict: (Algorithm, Quota),
    /// The shortest silence after which a key may be forgotten while its state still matters.
    pub forgets_after: Option<Micros>,
    /// For windows that start at a key's first request, the silence after which none is open.
    pub closes_after: Micros,
}

impl Bounds {
    /// The bounds of a way of counting that is exactly this algorithm.
    pub fn exactly(algorithm: Algorithm, quota: Quota) -> Self {
        Self {
            lenient: (algorithm, quota),
            strict: (algorithm, quota),
            forgets_after: None,
            closes_after: quota.window,
        }
    }
}

/// A [`NativeState`] with its type left behind, so that a rule can hold any.
pub struct Native {
    pub info: &'static Info,
    pub is_charged_first: bool,
    pub notes_refusals: bool,
    pub bounds: fn(&Quota) -> Bounds,
    remaining: fn(Packed, &Quota, Micros) -> u64,
    charge: fn(Packed, &Quota, Micros, u64) -> (Packed, Micros),
    note_refusal: fn(Packed, &Quota, Micros) -> Packed,
    ready_at: fn(Packed, &Quota, Micros, u64) -> Micros,
    describe: fn(Packed, &Quota, Micros, u64, Clock) -> Reasoning,
}

impl Native {
    pub const fn of<State: NativeState>() -> Self {
        Self {
            info: &State::INFO,
            is_charged_first: State::IS_CHARGED_FIRST,
            notes_refusals: State::NOTES_REFUSALS,
            bounds: State::bounds,
            remaining: |packed, quota, now| State::from(packed).remaining(quota, now),
            charge: |packed, quota, now, cost| {
                let mut state = State::from(packed);
                let wait = state.charge(quota, now, cost);
                (state.into(), wait)
            },
            note_refusal: |packed, quota, now| {
                let mut state = State::from(packed);
                state.note_refusal(quota, now);
                state.into()
            },
            ready_at: |packed, quota, now, cost| State::from(packed).ready_at(quota, now, cost),
            describe: |packed, quota, now, cost, clock| {
                State::from(packed).describe(quota, now, cost, clock)
            },
        }
    }
}

impl PartialEq for Native {
    fn eq(&self, other: &Self) -> bool {
        self.info.name == other.info.name
    }
}

impl fmt::Debug for Native {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.info.name)
    }
}

/// One key's state under whichever gateway's way of counting.
#[derive(Clone, Serialize, Deserialize)]
pub struct NativeKey {
    /// A store keeps only the numbers, so whoever reads them back must set this again.
    #[serde(skip)]
    pub native: Option<&'static Native>,
    packed: Packed,
}

impl NativeKey {
    pub fn new(native: &'static Native) -> Self {
        Self {
            native: Some(native),
            packed: Packed::default(),
        }
    }

    #[inline]
    fn native(&self) -> &'static Native {
        self.native.expect("it is set when the state is read back")
    }
}

impl HasInfo for NativeKey {
    fn info(&self) -> &'static Info {
        self.native().info
    }
}

impl Limiter for NativeKey {
    fn remaining(&self, quota: &Quota, now: Micros) -> u64 {
        (self.native().remaining)(self.packed, quota, now)
    }

    fn charge(&mut self, quota: &Quota, now: Micros, cost: u64) -> Micros {
        let (packed, wait) = (self.native().charge)(self.packed, quota, now, cost);
        self.packed = packed;
        wait
    }

    fn note_refusal(&mut self, quota: &Quota, now: Micros) {
        self.packed = (self.native().note_refusal)(self.packed, quota, now);
    }

    fn ready_at(&self, quota: &Quota, now: Micros, cost: u64) -> Micros {
        (self.native().ready_at)(self.packed, quota, now, cost)
    }

    fn describe(&self, quota: &Quota, now: Micros, cost: u64, clock: Clock) -> Reasoning {
        (self.native().describe)(self.packed, quota, now, cost, clock)
    }
}
