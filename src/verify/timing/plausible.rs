//! The range of what a rule could have told a client.

use std::ops::RangeInclusive;

use super::Event;
use super::bounds::{forgets_after, lenient, strict};
use crate::algorithm::{Algorithm, AnyState, Limiter};
use crate::model::Micros;
use crate::policy::{Rule, Terms};

#[derive(Clone)]
pub struct Plausible {
    pub terms: Terms,
    pub remaining: RangeInclusive<u64>,
    /// The wait until the request would fit. It is `None` if it never would.
    pub wait: Option<RangeInclusive<Micros>>,
    /// Servers differ on whether a reset is when some room comes back or all of it, so this covers
    /// both.
    pub reset: RangeInclusive<Micros>,
    /// The longest that a request of this cost can ever have to wait under the rule.
    pub longest_wait: Micros,
}

impl Plausible {
    /// The range lies between two readings of the past: one in which the other requests came as
    /// late as they can, and one in which they came as early.
    pub(super) fn of(terms: Terms, events: &[Event], index: usize) -> Self {
        let own = events[index];
        let terms = own.route.applied_to(terms);
        let (Rule { algorithm, quota }, strict) = (&lenient(&terms), &strict(&terms).quota);
        let fullest = fullest(&terms, events, own);
        let emptiest = emptiest(&terms, events, own);
        let full_after = fullest.wait_for(strict, own.earliest, terms.capacity());

        let mut most_reset = full_after.unwrap_or_default();
        let mut least_wait = emptiest.wait_for(quota, own.latest, own.cost);
        let mut most_wait = fullest
            .wait_for(strict, own.earliest, own.cost)
            .unwrap_or_default();
        let mut least_reset = least_wait.filter(|_| own.is_refused).unwrap_or_default();
        let first_possible_end = events[0].earliest + quota.window;
        let next_edge = quota.window_start(own.earliest) + quota.window;
        match algorithm {
            Algorithm::AnchoredWindow => {
                least_reset = first_possible_end.saturating_sub(own.latest);
                least_wait = least_wait.map(|wait| wait.min(least_reset));
                most_wait = most_reset;
            }
            Algorithm::FixedWindow | Algorithm::SlidingCounter if own.latest >= next_edge => {
                most_wait += quota.window;
                most_reset += quota.window;
            }
            Algorithm::FixedWindow => least_reset = next_edge - own.latest,
            Algorithm::SubWindow => {
                most_wait += quota.window.part_rounded_up(quota.sub_windows);
                most_reset += quota.window.part_rounded_up(quota.sub_windows);
            }
            _ => {}
        }

        let ban = terms.ban.filter(|_| own.is_refused).unwrap_or_default();
        let least_remaining = match ban {
            Micros::ZERO => fullest.remaining(strict, own.earliest),
            _ => 0,
        };
        Self {
            terms,
            remaining: least_remaining..=emptiest.remaining(quota, own.latest),
            wait: least_wait.map(|least| least..=most_wait.max(ban)),
            reset: least_reset..=most_reset.max(ban),
            longest_wait: terms.longest_wait(own.cost),
        }
    }
}

/// The state after `own`, if it came as early as it can and the others as late.
fn fullest(terms: &Terms, events: &[Event], own: Event) -> AnyState {
    let may_be_before =
        |event: &&Event| event.earliest <= own.latest && event.may_be_charged(terms);
    let charges = events.iter().filter(may_be_before);
    let charges = charges.map(|event| (event.latest.min(own.earliest), event.cost));
    charged(strict(terms), charges.collect())
}

/// The state after `own`, if it came as late as it can and the others as early.
fn emptiest(terms: &Terms, events: &[Event], own: Event) -> AnyState {
    // Once its first window may have ended, an anchored window may have opened anew at any time.
    let rule = lenient(terms);
    let window = (rule.algorithm == Algorithm::AnchoredWindow).then_some(rule.quota.window);
    let memory = window.or(forgets_after(terms));
    let may_forget = memory.is_some_and(|memory| own.latest >= events[0].earliest + memory);
    let is_before =
        |event: &&Event| event.latest < own.earliest && event.is_surely_charged() && !may_forget;
    let others = events
        .iter()
        .filter(is_before)
        .map(|event| (event.earliest, event.cost));
    let itself = own.is_surely_charged().then_some((own.latest, own.cost));
    charged(rule, others.chain(itself).collect())
}

fn charged(Rule { algorithm, quota }: Rule, mut charges: Vec<(Micros, u64)>) -> AnyState {
    charges.sort();
    let mut state = algorithm.new_state();
    for (time, cost) in charges {
        state.charge(&quota, time, cost);
    }
    state
}
