//! One decision under several rules: check them all, and then charge them all.

use super::footprint::Lifetime;
use crate::algorithm::{AnyState, HasInfo, Limiter};
use crate::model::{Decision, Micros, Policy};
use crate::rules::RuleSet;

/// The states that one request is checked against: one for each rule that applies to it.
///
/// A state is asked for mutably only when it is about to be charged, so a store may wait until then
/// to copy it.
pub trait Applying {
    type State: Limiter;

    fn rule_count(&self) -> usize;
    fn policy(&self, rule: usize) -> Policy;
    fn state(&self, rule: usize) -> &Self::State;
    fn state_mut(&mut self, rule: usize) -> &mut Self::State;

    /// Decides a request, and charges every rule if all have room. Returns the longest wait in any
    /// rule's queue, or `None` for a refusal, which charges no rule.
    #[inline(always)]
    fn admit(&mut self, now: Micros, cost: u64) -> Option<Micros> {
        let mut longest_wait = Micros::ZERO;
        if cost == 0 {
            return Some(longest_wait);
        }
        for rule in 0..self.rule_count() {
            if !self.state(rule).allows(&self.policy(rule), now, cost) {
                return None;
            }
        }
        for rule in 0..self.rule_count() {
            let policy = self.policy(rule);
            longest_wait = longest_wait.max(self.state_mut(rule).charge(&policy, now, cost));
        }
        Some(longest_wait)
    }

    /// The whole decision for a request that `admit` has just answered with `admitted`.
    ///
    /// The client must wait until every rule has room, and hears about the rule with the least
    /// share left.
    fn report(&self, now: Micros, cost: u64, admitted: Option<Micros>) -> Decision {
        let under = |rule: usize| {
            self.state(rule)
                .report(&self.policy(rule), now, cost, admitted)
        };
        let capacity = |rule: usize| u128::from(self.state(rule).capacity(&self.policy(rule)));
        let mut decision = under(0);
        let mut tightest = 0;
        for rule in 1..self.rule_count() {
            let other = under(rule);
            let retry_after_us = decision
                .retry_after_us
                .zip(other.retry_after_us)
                .map(|(one, two)| one.max(two));
            if u128::from(other.remaining) * capacity(tightest)
                < u128::from(decision.remaining) * capacity(rule)
            {
                decision = other;
                tightest = rule;
            }
            decision.retry_after_us = retry_after_us;
        }
        decision
    }
}

/// One key's state under one rule.
#[derive(Clone)]
pub struct RuleState<State> {
    pub policy: Policy,
    pub state: State,
    pub lifetime: Lifetime,
}

impl<State> RuleState<State> {
    pub fn new(policy: Policy, state: State) -> Self {
        Self {
            policy,
            state,
            lifetime: Lifetime::default(),
        }
    }
}

/// When all the rules share a key, that key's states are simply a slice.
impl<State: Limiter> Applying for [RuleState<State>] {
    type State = State;

    #[inline(always)]
    fn rule_count(&self) -> usize {
        self.len()
    }

    #[inline(always)]
    fn policy(&self, rule: usize) -> Policy {
        self[rule].policy
    }

    #[inline(always)]
    fn state(&self, rule: usize) -> &State {
        &self[rule].state
    }

    #[inline(always)]
    fn state_mut(&mut self, rule: usize) -> &mut State {
        &mut self[rule].state
    }
}

/// The states of a key that has sent nothing yet.
pub fn fresh_states(set: &RuleSet) -> Vec<RuleState<AnyState>> {
    set.rules()
        .iter()
        .map(|each| RuleState::new(each.rule.policy, each.rule.algorithm.new_state()))
        .collect()
}

/// Runs `body` with `states` as the fresh states of a set. For a set of one rule they are an array
/// of that algorithm's own type, so that a loop over requests is compiled for it and can keep the
/// state in registers.
macro_rules! with_states {
    ($set:expr, $states:pat => $body:expr) => {
        match $set.rules() {
            [only] => $crate::algorithm::with_state!(only.rule.algorithm, State => {
                let $states = [$crate::replay::RuleState::new(only.rule.policy, State::default())];
                $body
            }),
            _ => {
                let $states = $crate::replay::fresh_states($set);
                $body
            }
        }
    };
}

pub(crate) use with_states;
