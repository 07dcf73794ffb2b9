//! A quicker loop for limits that are only stacked, as in `10/1s+100/1m`. It is compiled for their
//! one algorithm, and gives the verdicts of `policy::admit`.

use smallvec::SmallVec;

use super::footprint::{Charge, Footprint, Lifetime};
use crate::algorithm::{Algorithm, KeyState};
use crate::model::Micros;
use crate::policy::{Claim, Refusal, Verdict};

/// The algorithm of these claims, if they all have the same and ask for nothing but room under it.
pub fn algorithm_of_a_stack(claims: &[Claim]) -> Option<Algorithm> {
    let algorithm = claims.first()?.terms.algorithm;
    let is_plain = |Claim { terms, cost, .. }: &Claim| {
        terms.algorithm == algorithm && terms.is_only_a_rate() && *cost > 0
    };
    claims.iter().all(is_plain).then_some(algorithm)
}

/// Decides one client's requests, each of which makes these same claims.
#[inline(never)]
pub fn decide_stacked<State: KeyState>(
    claims: &[Claim],
    times: &[Micros],
    mut footprint: Option<&mut Footprint>,
    verdicts: &mut Vec<Verdict>,
) {
    let new = |claim| (claim, State::default(), Lifetime::default());
    let mut accounts = SmallVec::<[_; 4]>::from_iter(claims.iter().map(new));
    let accounts = &mut accounts[..];
    verdicts.extend(times.iter().map(|&now| {
        let mut full = accounts
            .iter()
            .filter(|(claim, state, _)| !state.allows(&claim.terms.quota, now, claim.cost));
        if let Some((first, ..)) = full.next() {
            return Err(Refusal {
                rule: first.rule,
                is_alone: full.next().is_none(),
            });
        }
        let mut longest_wait = Micros::ZERO;
        for (Claim { terms, cost, .. }, state, lifetime) in accounts.iter_mut() {
            longest_wait = longest_wait.max(state.charge(&terms.quota, now, *cost));
            if let Some(footprint) = &mut footprint {
                footprint.charged(state, &terms.quota, lifetime, Charge::on_time(now, *cost));
            }
        }
        Ok(longest_wait)
    }));
    if let Some(footprint) = footprint {
        for (_, state, lifetime) in accounts {
            footprint.close(state, *lifetime);
        }
    }
}
