//! The points that a trace leaves open, and copies of it in which they are taken another way.

use std::sync::Arc;

use super::Doubt;
use crate::algorithm::Algorithm;
use crate::logs::Reading;
use crate::model::text::{listed, plural};
use crate::model::time::{MICROSECOND, MINUTE, SECOND, approximate};
use crate::model::{Micros, Place, Result, message};
use crate::option_name::OptionName;
use crate::policy::{Point, Selector, WrittenRule, assumption_flag};
use crate::run::forgetting::forget_keys;
use crate::scenario::{Scenario, Variant};
use crate::trace::Workload;

/// How long a request takes under the strictest reading of a log with no durations.
const LONG_DURATION: Micros = SECOND;
/// The same under a reservation, which is mostly made for the answer of a language model.
const LONG_ANSWER: Micros = MINUTE;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TraceDoubt {
    /// The requests of one tick may have been spread over it.
    CoarseTimes,
    /// Requests that began together may have come in the order of their ends.
    Order,
    /// Clients that were left out may share a limit with the rest.
    Neighbours,
    /// Requests that are not logged may use up a limit.
    Unlogged,
    /// The requests may have taken time, and so been in flight together.
    Durations,
}

#[derive(Clone)]
pub struct OtherTrace {
    /// The points that are taken another way here.
    pub doubts: Vec<TraceDoubt>,
    pub workload: Arc<Workload>,
}

#[derive(Clone, Default)]
pub struct OpenPoints {
    seed: u64,
    variants: Vec<Variant>,
    has_rounded_times: bool,
    /// How many requests were moved to put the longest of each instant first.
    reordered: u64,
    /// Whether clients that are left out of a run may still use up its limits.
    has_shared_limits: bool,
    with_neighbours: Option<Arc<Workload>>,
    unlogged: Vec<Place>,
    lacks_durations: bool,
}

fn rules_of(variants: &[Variant]) -> impl Iterator<Item = &WrittenRule> {
    variants.iter().flat_map(|variant| variant.policy.rules())
}

fn limits_requests_in_flight(scenario: &Scenario) -> bool {
    let mut policies = scenario.variants.iter().map(|variant| &variant.policy);
    policies.any(|policy| policy.concurrent_rule().is_some())
}

impl OpenPoints {
    pub fn has_shared_limits(scenario: &Scenario) -> bool {
        scenario.assumed.on(Point::Filtered).is_none()
            && scenario
                .variants
                .iter()
                .any(|variant| variant.policy.mixes_clients())
    }

    /// Makes the trace what the likeliest reading has it be, and finds what stays open.
    /// `unfiltered` also holds the rows that filters left out.
    pub fn settle(
        scenario: &Scenario,
        reading: &Reading,
        workload: Workload,
        unfiltered: Option<Workload>,
    ) -> Result<(Workload, Self)> {
        let assumed = &scenario.assumed;
        let is_open = |point| assumed.on(point).is_none();
        let routings = || {
            scenario
                .variants
                .iter()
                .filter_map(|variant| variant.policy.routing())
        };
        let (workload, reordered) = likeliest(scenario, reading, workload)?;
        let mut with_neighbours = None;
        if let Some(unfiltered) = unfiltered.filter(|_| reading.filtered > 0) {
            let mut whole =
                likeliest(scenario, reading, unfiltered.hiding_only_whole_clients()?)?.0;
            if whole.facts.requests > workload.facts.requests {
                forget_keys(&mut whole, &scenario.variants)?;
                with_neighbours = Some(Arc::new(whole));
            }
        }
        let unlogged = routings().flat_map(|routing| routing.unlogged.iter());
        let needs_limit_conn = routings().next().is_some()
            && limits_requests_in_flight(scenario)
            && reading.requests > 0;
        let settles = rules_of(&scenario.variants).any(WrittenRule::settles);
        let open = Self {
            seed: scenario.seed,
            has_rounded_times: scenario.has_raw_times()
                && workload.facts.tick > MICROSECOND
                && is_open(Point::Times),
            reordered: if is_open(Point::Order) { reordered } else { 0 },
            has_shared_limits: Self::has_shared_limits(scenario),
            with_neighbours,
            unlogged: unlogged
                .filter(|_| is_open(Point::Unlogged) && reading.requests > 0)
                .map(|(place, _)| place.clone())
                .collect(),
            lacks_durations: (needs_limit_conn || settles && workload.takes_no_time())
                && !reading.has_durations
                && is_open(Point::RequestTime),
            variants: scenario.variants.clone(),
        };
        Ok((workload, open))
    }

    /// The same points, once these clients are left out of `whole`.
    pub fn leaving_out(&self, clients: &[Vec<u8>], whole: &Workload) -> Result<Self> {
        let mut open = self.clone();
        if self.has_shared_limits && !clients.is_empty() {
            let fullest = self.with_neighbours.as_deref().unwrap_or(whole);
            open.with_neighbours = Some(self.with_keys_forgotten(fullest.hiding(clients)?)?);
        }
        Ok(open)
    }

    /// The same points, if no limit applies to the clients that are left out.
    pub fn without_neighbours(&self) -> Self {
        Self {
            with_neighbours: None,
            ..self.clone()
        }
    }

    pub fn has_unlogged_requests(&self) -> bool {
        !self.unlogged.is_empty()
    }

    pub fn with_neighbours(&self) -> Option<&Workload> {
        self.with_neighbours.as_deref()
    }

    /// Makes a trace for each open point, and one for all that make a limit stricter together. A
    /// trace is made only when the iterator gets to it.
    pub fn other_traces<'a>(
        &'a self,
        workload: &'a Workload,
        times_may_matter: bool,
    ) -> impl Iterator<Item = Result<OtherTrace>> + 'a {
        let open = |candidates: &[(TraceDoubt, bool)]| -> Vec<TraceDoubt> {
            let open = candidates.iter().filter(|(_, is_open)| *is_open);
            open.map(|&(doubt, _)| doubt).collect()
        };
        let of_time = open(&[
            (
                TraceDoubt::CoarseTimes,
                self.has_rounded_times && times_may_matter,
            ),
            (TraceDoubt::Order, self.reordered > 0),
        ]);
        let stricter = open(&[
            (TraceDoubt::Neighbours, self.with_neighbours.is_some()),
            (TraceDoubt::Unlogged, self.has_unlogged_requests()),
            (TraceDoubt::Durations, self.lacks_durations),
        ]);
        let singles = of_time.iter().chain(&stricter).map(|&doubt| vec![doubt]);
        let mut plans: Vec<Vec<TraceDoubt>> = singles.collect();
        if stricter.len() > 1 {
            plans.push(stricter);
        }
        plans.into_iter().map(move |doubts| {
            let mut made = self.taken_otherwise(doubts[0], workload)?;
            for &doubt in &doubts[1..] {
                made = self.taken_otherwise(doubt, &made)?;
            }
            Ok(OtherTrace {
                doubts,
                workload: made,
            })
        })
    }

    fn long_duration(&self) -> Micros {
        if rules_of(&self.variants).any(|rule| rule.reserve.is_some()) {
            LONG_ANSWER
        } else {
            LONG_DURATION
        }
    }

    fn with_keys_forgotten(&self, mut copy: Workload) -> Result<Arc<Workload>> {
        forget_keys(&mut copy, &self.variants)?;
        Ok(Arc::new(copy))
    }

    fn taken_otherwise(&self, doubt: TraceDoubt, workload: &Workload) -> Result<Arc<Workload>> {
        self.with_keys_forgotten(match doubt {
            TraceDoubt::Neighbours => return Ok(self.with_neighbours.clone().expect("it is open")),
            TraceDoubt::CoarseTimes => workload.spread(self.seed)?,
            TraceDoubt::Order => workload.with_ties_by_duration(false)?,
            TraceDoubt::Durations => workload.with_every_duration(self.long_duration())?,
            TraceDoubt::Unlogged => {
                let has_a_twin = self.sharing_with_the_unlogged(workload);
                workload.with_hidden_twins(|profile| has_a_twin[profile as usize])?
            }
        })
    }

    /// Says for each profile whether its requests meet a rule that unlogged requests meet too.
    fn sharing_with_the_unlogged(&self, workload: &Workload) -> Vec<bool> {
        let legend = &workload.legend;
        let mut shares = vec![false; legend.profiles().len()];
        for Variant { policy, .. } in &self.variants {
            let set = policy.following(Algorithm::TokenBucket);
            let selector = Selector::new(&set, legend);
            let unlogged = policy
                .routing()
                .into_iter()
                .flat_map(|routing| routing.unlogged.iter());
            for (_, rules) in unlogged {
                for profile in legend.profiles() {
                    let mut met = selector.rules_for(profile).iter();
                    shares[profile as usize] |= met.any(|rule| rules.contains(rule));
                }
            }
        }
        shares
    }

    pub fn describe(&self, doubt: TraceDoubt, workload: &Workload) -> Result<Doubt> {
        let facts = &workload.facts;
        Ok(match doubt {
            TraceDoubt::CoarseTimes => {
                let text = message![
                    format!("The times are rounded to {}. ", approximate(facts.tick)),
                    "Requests with one time are taken to have come at once, as ",
                    Point::Times.flag(),
                    " would confirm, but they may have been spread out"
                ];
                Doubt::new(text, facts.requests, OptionName::Spread.into())
            }
            TraceDoubt::Order => {
                let text = "Requests that began together are logged in the order of their ends. \
                            The longest is taken to have come first";
                Doubt::new(text.into(), self.reordered, Point::Order.flag())
            }
            TraceDoubt::Neighbours => {
                let whole = self.with_neighbours().expect("it is open");
                let clients = plural(whole.facts.keys - facts.keys, "client");
                let text = message![
                    "Leaving out {clients} frees the limits that the rest share with them. Name the \
                     traffic that matters with ",
                    OptionName::Spare,
                    " instead, or give ",
                    Point::Filtered.flag(),
                    " if no limit will apply to what is left out"
                ];
                let left_out = whole.facts.requests - facts.requests;
                Doubt::new(text, left_out, OptionName::Spare.set_to("CONDITION").into())
            }
            TraceDoubt::Unlogged => {
                let shares = self.sharing_with_the_unlogged(workload);
                let requests = workload.requests_by_profile()?.into_iter().zip(shares);
                let requests = requests
                    .filter(|&(_, shares)| shares)
                    .map(|(count, _)| count);
                let places = listed(self.unlogged.iter().take(3).map(Place::to_string));
                let text = message![
                    "Some requests use up limits but are not logged ({places}). They are taken to \
                     be none, and at the strictest as many as those that are logged"
                ];
                Doubt::new(text, requests.sum(), Point::Unlogged.flag())
            }
            TraceDoubt::Durations if rules_of(&self.variants).any(WrittenRule::settles) => {
                let text = message![
                    "The traffic has no durations, and a request is settled only when it ends. Each \
                     is taken to end at once, as ",
                    Point::RequestTime.flag(),
                    " would confirm, and at the longest after ",
                    approximate(self.long_duration())
                ];
                Doubt::new(
                    text,
                    facts.requests,
                    OptionName::Duration.set_to("FIELD").into(),
                )
            }
            TraceDoubt::Durations => {
                let text = message![
                    "The log has no durations, which limit_conn needs and $request_time would give. \
                     Each request is taken to last no time, and at the strictest ",
                    approximate(LONG_DURATION)
                ];
                let flag = assumption_flag(&Point::RequestTime.to_string(), "0.1");
                Doubt::new(text, facts.requests, flag)
            }
        })
    }
}

/// Returns the trace under the likeliest reading, and how many requests that has put in another
/// order.
fn likeliest(
    scenario: &Scenario,
    reading: &Reading,
    mut workload: Workload,
) -> Result<(Workload, u64)> {
    let assumed = &scenario.assumed;
    if let Some(duration) = assumed.request_time().filter(|_| !reading.has_durations) {
        workload = workload.with_every_duration(duration)?;
    }
    // A log is in the order of the ends, and a request that is refused ends at once. So of those
    // that began together, the longer ones most likely came first.
    let may_be_misordered = reading.has_times_from_ends
        && limits_requests_in_flight(scenario)
        && assumed
            .answer(Point::Order)
            .is_none_or(|answer| answer == 0);
    let moved = if may_be_misordered {
        workload.ties_not_longest_first()?
    } else {
        0
    };
    if moved > 0 {
        workload = workload.with_ties_by_duration(true)?;
    }
    Ok((workload, moved))
}
