//! What can be proved when each request's time is known only to lie in an interval.
//!
//! An outcome *contradicts* a policy if no choice of times explains it. Each test here gives the
//! limiter the benefit of every doubt, so a contradiction is certain. The reverse does not hold: a
//! small fault can hide in wide intervals.
//!
//! The tests rest on one fact: the earlier a request is charged, the sooner its room comes back.
//! Only the anchored window breaks that, and it is bounded by other algorithms.

mod accepts;
mod bounds;
mod plausible;
mod refusals;
#[cfg(test)]
mod tests;

use rayon::prelude::*;

pub use self::plausible::Plausible;

use crate::model::{Micros, Quota, Result};
use crate::policy::{RuleId, RuleSet, Selector, Terms};
use crate::trace::{KeyId, Workload};

/// What was seen of one request.
#[derive(Debug, Clone, Copy)]
pub struct Sighting {
    pub earliest: Micros,
    pub latest: Micros,
    pub is_refused: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Contradiction {
    /// The request was served, although this rule cannot have had room.
    Served(RuleId),
    /// The request was answered before its turn in this rule's queue can have come.
    NotHeld(RuleId),
    /// The request was refused, although every rule must have had room.
    Refused,
}

/// A sighting, as one rule saw it under one key.
#[derive(Clone, Copy)]
struct Event {
    row: usize,
    earliest: Micros,
    latest: Micros,
    is_refused: bool,
    cost: u64,
    route: OnRoute,
}

/// What a route brings to a rule's terms.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct OnRoute {
    /// These are 0 if the policy has no routes.
    burst: u32,
    at_once: u32,
    is_dry_run: bool,
}

impl OnRoute {
    fn of(terms: &Terms) -> Self {
        let Quota { burst, at_once, .. } = terms.quota;
        let [burst, at_once] = [burst, at_once].map(|number| number.try_into().unwrap_or(u32::MAX));
        Self {
            burst,
            at_once,
            is_dry_run: terms.is_dry_run,
        }
    }

    fn applied_to(self, mut terms: Terms) -> Terms {
        if self.burst > 0 {
            terms.quota.burst = self.burst.into();
            terms.quota.at_once = self.at_once.into();
        }
        terms
    }
}

impl Event {
    /// A dry run serves a request whether or not it charges it.
    fn is_surely_charged(&self) -> bool {
        self.cost > 0 && !self.is_refused && !self.route.is_dry_run
    }

    fn may_be_charged(&self, terms: &Terms) -> bool {
        self.cost > 0 && (!self.is_refused || terms.counts_refused)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    account: (RuleId, KeyId),
    row: u32,
    cost: u64,
    route: OnRoute,
}

/// The requests that each rule sees of each key. They do not depend on the algorithm.
#[derive(Clone)]
pub struct Accounts {
    /// These are sorted, so that the entries of one account are together.
    entries: Vec<Entry>,
}

pub struct Judgement {
    /// There is one for each row of the trace.
    pub contradictions: Vec<Option<Contradiction>>,
    /// For each rule, whether it may have been the cause of some refusal.
    pub may_have_refused: Vec<bool>,
}

impl Judgement {
    pub fn count(&self) -> u64 {
        self.contradictions.iter().flatten().count() as u64
    }
}

impl Accounts {
    pub const BYTES_PER_CLAIM: u64 = size_of::<Entry>() as u64;

    pub fn of(set: &RuleSet, workload: &Workload) -> Result<Self> {
        let columns = workload.in_memory()?.0;
        let selector = Selector::new(set, &workload.legend);
        let counts = (0..).zip(workload.requests_by_profile()?);
        let claims: u64 = counts
            .map(|(profile, requests)| selector.rules_for(profile).len() as u64 * requests)
            .sum();
        workload
            .budget
            .require_room("verify", claims * Self::BYTES_PER_CLAIM)?;
        let (mut claims, mut entries) = (Vec::new(), Vec::with_capacity(claims as usize));
        for row in 0..columns.len() {
            selector.select_row(&mut claims, columns, row);
            entries.extend(claims.iter().map(|claim| {
                Entry {
                    account: (claim.rule, claim.key),
                    row: row as u32,
                    cost: claim.cost,
                    route: set
                        .policy
                        .routing()
                        .map_or(OnRoute::default(), |_| OnRoute::of(claim.terms)),
                }
            }));
        }
        entries.par_sort_unstable();
        Ok(Self { entries })
    }

    /// Leaves out the rows from `rows` on.
    pub fn truncate(&mut self, rows: usize) {
        self.entries.retain(|entry| (entry.row as usize) < rows);
    }

    /// The requests that this rule could refuse.
    fn enforced(&self, rule: RuleId) -> impl Iterator<Item = &Entry> {
        let is_enforced = move |entry: &&Entry| {
            entry.account.0 == rule && entry.cost > 0 && !entry.route.is_dry_run
        };
        self.entries.iter().filter(is_enforced)
    }

    pub fn is_enforced(&self, rule: RuleId) -> bool {
        self.enforced(rule).next().is_some()
    }

    /// It is `None` if the policy has no routes.
    pub fn largest_route_burst(&self, rule: RuleId) -> Option<u64> {
        let bursts = self
            .enforced(rule)
            .map(|entry| u64::from(entry.route.burst));
        bursts.max().filter(|&burst| burst > 0)
    }

    pub fn change_route_bursts(&mut self, rule: RuleId, change: fn(u64) -> u64) {
        for Entry { account, route, .. } in &mut self.entries {
            if account.0 == rule && route.burst > 0 {
                route.burst = change(route.burst.into()).try_into().unwrap_or(u32::MAX);
            }
        }
    }

    /// Yields each account's rule, and its events in the order of their earliest times.
    fn each<'a>(
        &'a self,
        sightings: &'a [Sighting],
    ) -> impl ParallelIterator<Item = (RuleId, Vec<Event>)> {
        let event = |entry: &Entry| {
            let row = entry.row as usize;
            Event {
                row,
                earliest: sightings[row].earliest,
                latest: sightings[row].latest,
                is_refused: sightings[row].is_refused,
                cost: entry.cost,
                route: entry.route,
            }
        };
        let accounts = self
            .entries
            .par_chunk_by(|one, other| one.account == other.account);
        accounts.map(move |entries| {
            let mut events: Vec<Event> = entries.iter().map(event).collect();
            events.sort_by_key(|event| event.earliest);
            (entries[0].account.0, events)
        })
    }

    /// There must be a sighting for each row of the trace.
    pub fn judge(&self, set: &RuleSet, sightings: &[Sighting]) -> Judgement {
        let terms = |rule: RuleId| &set.terms[usize::from(rule)];
        let mut may_have_refused = vec![false; set.terms.len()];
        // This counts, for each refusal, the rules that could have made it.
        let mut causes = vec![0u16; sightings.len()];
        let explained = self.each(sightings).flat_map_iter(|(rule, events)| {
            let rows = refusals::possible(terms(rule), &events);
            rows.into_iter().map(move |row| (rule, row))
        });
        for (rule, row) in explained.collect::<Vec<_>>() {
            causes[row] += 1;
            may_have_refused[usize::from(rule)] = true;
        }

        let refusal = |(sighting, &causes): (&Sighting, &u16)| {
            (sighting.is_refused && causes == 0).then_some(Contradiction::Refused)
        };
        let mut contradictions: Vec<_> = sightings.iter().zip(&causes).map(refusal).collect();
        let served = self.each(sightings).flat_map_iter(|(rule, events)| {
            let mut rows = accepts::beyond_the_limit(terms(rule), &events);
            rows.extend(refusals::served_in_a_ban(terms(rule), &events, &causes));
            rows.into_iter().map(move |row| (rule, row))
        });
        for (rule, row) in served.collect::<Vec<_>>() {
            contradictions[row].get_or_insert(Contradiction::Served(rule));
        }
        Judgement {
            contradictions,
            may_have_refused,
        }
    }

    /// Adds the requests that were answered sooner than a queue allows. Each sighting must last
    /// until the request was served, and not only until it arrived.
    pub fn check_queues(&self, set: &RuleSet, sightings: &[Sighting], judgement: &mut Judgement) {
        let too_soon = self.each(sightings).flat_map_iter(|(rule, events)| {
            let rows = accepts::ahead_of_the_queue(&set.terms[usize::from(rule)], &events);
            rows.into_iter().map(move |row| (rule, row))
        });
        for (rule, row) in too_soon.collect::<Vec<_>>() {
            judgement.contradictions[row].get_or_insert(Contradiction::NotHeld(rule));
        }
    }

    /// For each row, what each rule that applies could have told the client. The work grows with
    /// the square of an account's requests.
    pub fn plausible(&self, set: &RuleSet, sightings: &[Sighting]) -> Vec<Vec<Plausible>> {
        let found = self.each(sightings).flat_map_iter(|(rule, events)| {
            let terms = set.terms[usize::from(rule)];
            (0..events.len())
                .map(move |index| (events[index].row, Plausible::of(terms, &events, index)))
        });
        let mut by_row = vec![Vec::new(); sightings.len()];
        for (row, plausible) in found.collect::<Vec<_>>() {
            by_row[row].push(plausible);
        }
        by_row
    }
}
