//! The worst case of a limit that charges afterwards.
//!
//! Such a limit sees no cost until a request ends. So the attacker uses all its room but 1, and then
//! sends a *volley*: as many requests as it can have in flight, each as costly as a request can be.

use super::bound::most_accepted;
use super::{Attack, Attacker, MOST_UNIT_REQUESTS, Timed, bundle_for, trace_of};
use crate::algorithm::{Algorithm, Limiter};
use crate::audit::{Detail, peak_above};
use crate::model::text::{count, quoted};
use crate::model::time::MICROSECOND;
use crate::model::{MAX_AMOUNT, Micros, Result, Silent, bad_input};
use crate::option_name::OptionName;
use crate::policy::{Policy, RuleCost, Scope, Terms, WrittenRule};
use crate::run::Measurer;
use crate::scenario::Variant;
use crate::trace::Requests;

const USUAL_IN_FLIGHT: [u64; 3] = [1, 10, 100];
const MOST_IN_FLIGHT: u64 = 100_000;

/// What the user says of the attacker.
#[derive(Default)]
pub struct Means {
    pub in_flight: Vec<u64>,
    pub highest_cost: Option<u64>,
}

#[derive(Clone, Copy)]
pub struct Volley {
    pub requests: u64,
    pub cost: u64,
}

pub fn attack(variant: &Variant, means: &Means) -> Result<Vec<Attack>> {
    let rule = only_rule(&variant.policy)?;
    let cost = means.highest_cost.unwrap_or(match rule.cost {
        RuleCost::Fixed(cost) => cost,
        RuleCost::Request if !rule.count_if.is_empty() => 1,
        _ => rule.quota.limit.div_ceil(10),
    });
    let counts = if means.in_flight.is_empty() {
        &USUAL_IN_FLIGHT[..]
    } else {
        &means.in_flight
    };
    if !(1..=MAX_AMOUNT).contains(&cost)
        || !counts
            .iter()
            .all(|count| (1..=MOST_IN_FLIGHT).contains(count))
    {
        return Err(bad_input!([
            OptionName::InFlight,
            " is from 1 to 100,000, and ",
            OptionName::MaxCost,
            " from 1 to 10^12"
        ]));
    }
    // Every request of the attacker counts, and has a cost of its own choosing.
    let mut policy = Policy::of_limit(rule.quota, Scope::Key);
    policy.set_settling(Some(RuleCost::Fixed(0)), Vec::new())?;
    let mut attacks = Vec::new();
    for &requests in counts {
        for set in variant.sets() {
            attacks.push(with_volley(
                &policy,
                set.lead().algorithm,
                Volley { requests, cost },
            )?);
        }
    }
    Ok(attacks)
}

fn only_rule(policy: &Policy) -> Result<&WrittenRule> {
    let how = "against a limit that settles, attack takes one that charges afterwards, such as \
               --limit 100k/1m --reserve 0";
    match policy.rules() {
        [rule]
            if rule
                .reserve
                .as_ref()
                .is_none_or(|reserve| *reserve == RuleCost::Fixed(0)) =>
        {
            Ok(rule)
        }
        [rule] => Err(bad_input!(
            "{how}, but {} makes a reservation",
            quoted(&rule.name)
        )),
        _ => Err(bad_input!("{how}, but this policy has several rules")),
    }
}

/// The last request to be accepted needs a room of 1, and then the whole volley is still unknown.
fn bound(terms: &Terms, volley: Volley) -> u64 {
    let Terms {
        algorithm, quota, ..
    } = terms;
    let unknown = volley.requests * volley.cost - 1;
    if algorithm.queues() {
        // What is served in a window came in it, or at most the longest wait before it.
        let longest_wait = quota.rate().time_of(quota.burst - 1) + MICROSECOND;
        most_accepted(terms, quota.window + longest_wait) + unknown
    } else if algorithm.has_burst() || *algorithm == Algorithm::SlidingLog {
        algorithm.bound(quota) + unknown
    } else {
        // A span lies across two of the algorithm's own windows, and each can take a volley.
        2 * (quota.limit + unknown)
    }
}

fn with_volley(policy: &Policy, algorithm: Algorithm, volley: Volley) -> Result<Attack> {
    let terms = policy.following(algorithm).terms[0];
    let usual_bound = algorithm.bound(&terms.quota);
    let bundle = bundle_for(&[terms], usual_bound).min(volley.cost);
    if usual_bound / bundle > MOST_UNIT_REQUESTS {
        return Err(bad_input!([
            format!(
                "this attack takes about {} requests: scale the limit down, or raise ",
                count(usual_bound / bundle)
            ),
            OptionName::MaxCost
        ]));
    }
    let mut tried = vec![after_the_usual_attack(&terms, bundle, volley)];
    if !algorithm.has_burst() {
        tried.push(on_both_sides_of_an_edge(&terms, volley));
    }
    let mut attacks = Vec::new();
    for requests in tried {
        let workload = trace_of([(algorithm.to_string(), &requests[..])], true)?;
        let variant = Variant::of(policy.clone(), &[algorithm]);
        let mut replayed =
            Measurer::plain(&workload, Detail::Figures, &Silent).measure(&[variant], None)?;
        attacks.push(Attack {
            series: replayed.remove(0),
            bound: bound(&terms, volley),
            volley: Some(volley),
            requests,
        });
    }
    Ok(attacks
        .into_iter()
        .max_by_key(Attack::peak)
        .expect("one attack is always tried"))
}

impl Volley {
    /// Its requests last a microsecond, so none has ended when the last comes.
    fn at(self, time: Micros) -> impl Iterator<Item = Timed> {
        (0..self.requests).map(move |_| (time, self.cost, MICROSECOND))
    }
}

/// The worst case of charging on arrival, with a volley in place of the last 1 of its worst window.
fn after_the_usual_attack(terms: &Terms, bundle: u64, volley: Volley) -> Vec<Timed> {
    // A queue serves nothing early, so its arrivals are attacked as a bucket's are.
    let algorithm = if terms.algorithm.queues() {
        Algorithm::TokenBucket
    } else {
        terms.algorithm
    };
    let span = terms.quota.window;
    let attacker = Attacker {
        rules: &[Terms {
            algorithm,
            ..*terms
        }],
        span,
        bundle,
    };
    let usual = attacker
        .attempts()
        .max_by_key(|sent| sent.peak)
        .unwrap_or_default();
    let (times, costs): (Vec<_>, Vec<_>) = usual.requests.iter().copied().unzip();
    let worst = peak_above(
        Requests {
            times: &times,
            costs: Some(&costs),
        },
        span,
        0,
    );
    let end = worst.map_or(Micros::MAX, |(_, start)| start + span);
    let in_time = usual.requests.iter().take_while(|&&(time, _)| time < end);
    let mut requests = Vec::from_iter(in_time.map(|&(time, cost)| (time, cost, Micros::ZERO)));
    if let Some((time, cost, duration)) = requests.pop() {
        requests.extend((cost > 1).then_some((time, cost - 1, duration)));
        requests.extend(volley.at(time));
    }
    requests
}

/// One volley ends just before a window's edge, and another comes as late as the same span allows.
fn on_both_sides_of_an_edge(terms: &Terms, volley: Volley) -> Vec<Timed> {
    let quota = &terms.quota;
    let mut state = terms.new_state();
    let mut requests = Vec::new();
    if terms.algorithm == Algorithm::AnchoredWindow {
        requests.push((Micros::ZERO, 1, Micros::ZERO));
        state.charge(quota, Micros::ZERO, 1);
    }
    let first = quota.window - 2 * MICROSECOND;
    for time in [first, first + quota.window - MICROSECOND] {
        let Some(mut to_use) = state.remaining(quota, time).checked_sub(1) else {
            continue;
        };
        state.charge(quota, time, to_use + volley.requests * volley.cost);
        while to_use > 0 {
            let cost = to_use.min(volley.cost);
            requests.push((time, cost, Micros::ZERO));
            to_use -= cost;
        }
        requests.extend(volley.at(time));
    }
    requests
}
