//! A gateway's or a store's answer to one attempt.

use crate::algorithm::Limiter;
use crate::model::{Decision, Micros, Policy};
use crate::replay::Applying;

pub struct Verdict {
    /// The wait in the queue, or `None` for a refusal.
    pub admitted: Option<Micros>,
    pub decision: Option<Decision>,
    /// Whether the gateway's fallback decided, because the store did not answer.
    pub is_fallback: bool,
}

impl Verdict {
    /// Decides an attempt. Every kind of store goes through here, and differs only in the states
    /// that it passes.
    #[inline(always)]
    pub fn reach(
        states: &mut impl Applying,
        stamp: Micros,
        cost: u64,
        wants_decision: bool,
    ) -> Self {
        let admitted = states.admit(stamp, cost);
        Self {
            admitted,
            decision: wants_decision.then(|| states.report(stamp, cost, admitted)),
            is_fallback: false,
        }
    }

    pub fn has_charged(&self, cost: u64) -> bool {
        self.admitted.is_some() && cost > 0
    }
}

/// A state that is checked and charged in place, so that no other write can come between the two.
pub struct InPlace<'a, State> {
    pub state: &'a mut State,
    pub policy: Policy,
}

impl<State: Limiter> Applying for InPlace<'_, State> {
    type State = State;

    fn rule_count(&self) -> usize {
        1
    }

    fn policy(&self, _: usize) -> Policy {
        self.policy
    }

    fn state(&self, _: usize) -> &State {
        self.state
    }

    fn state_mut(&mut self, _: usize) -> &mut State {
        self.state
    }
}

/// A shared state that is copied when first charged, which leaves the original untouched.
pub struct CopyOnCharge<'a, State> {
    pub original: &'a State,
    pub copy: Option<State>,
    pub policy: Policy,
}

impl<State: Limiter + Clone> Applying for CopyOnCharge<'_, State> {
    type State = State;

    fn rule_count(&self) -> usize {
        1
    }

    fn policy(&self, _: usize) -> Policy {
        self.policy
    }

    fn state(&self, _: usize) -> &State {
        self.copy.as_ref().unwrap_or(self.original)
    }

    fn state_mut(&mut self, _: usize) -> &mut State {
        self.copy.get_or_insert_with(|| self.original.clone())
    }
}
