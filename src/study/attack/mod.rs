//! Builds the trace that gets the most past a policy in each of its windows, and replays it.
//!
//! Against one limit the attack is the worst case. Against several it is not proved to be, and is
//! shown beside a bound that is proved.

mod afterwards;
mod bound;
mod greedy;

use std::sync::Arc;

use rayon::prelude::*;

pub use self::afterwards::{Means, Volley};
use self::bound::most_served;
pub use self::greedy::Attacker;
use self::greedy::Sent;
use crate::algorithm::Algorithm;
use crate::audit::{Detail, Grid};
use crate::model::text::{count, quoted};
use crate::model::time::seconds;
use crate::model::{Micros, Result, Silent, bad_input};
use crate::option_name::OptionName;
use crate::policy::{Policy, RuleCost, Terms, WrittenRule};
use crate::run::{Measurer, Series};
use crate::scenario::Variant;
use crate::trace::extras::Wants;
use crate::trace::{Budget, Collector, Workload};

const MOST_RULES: usize = 6;
/// A larger attack is sent as fewer requests with larger costs.
const MOST_UNIT_REQUESTS: u64 = 2_000_000;
const BUNDLES: u64 = 100_000;

/// The best attack that was found on one rule's window.
pub struct Attack {
    /// A real replay of the attack. Its lead rule is the one under attack.
    pub series: Series,
    pub bound: u64,
    /// This is set for an attack on a limit that charges afterwards.
    pub volley: Option<Volley>,
    requests: Vec<Timed>,
}

/// A request's time, its cost and its duration.
type Timed = (Micros, u64, Micros);

/// Returns the attacks in the order of the rules, and for each rule in that of the algorithms.
pub fn attack(variant: &Variant, means: &Means) -> Result<Vec<Attack>> {
    if variant.policy.settled_rule().is_some() {
        return afterwards::attack(variant, means);
    }
    if !means.in_flight.is_empty() || means.highest_cost.is_some() {
        return Err(bad_input!([
            OptionName::InFlight,
            " and ",
            OptionName::MaxCost,
            " bear only on a limit that charges afterwards: give ",
            OptionName::Reserve.set_to(0)
        ]));
    }
    let mut variant = Variant::of(on_one_key(&variant.policy)?, &variant.algorithms);
    let mut targets = Vec::new();
    for rule in variant.policy.clone().rules() {
        variant.policy.choose_lead(Some(&rule.name))?;
        let tried = variant.algorithms.iter().take(variant.sets().count());
        targets.extend(tried.map(|&algorithm| (variant.policy.clone(), algorithm)));
    }
    targets
        .into_par_iter()
        .map(|(policy, algorithm)| on_the_lead_rule(policy, algorithm))
        .collect()
}

/// Returns the rules as limits on the attacker's own key, or says why they are not stacked limits.
fn on_one_key(policy: &Policy) -> Result<Policy> {
    let first = &policy.rules()[0];
    let how =
        "attack takes limits that count every request under one key, such as --limit 10/1s+1000/1h";
    if policy.rules().len() > MOST_RULES {
        return Err(bad_input!("{how}, and at most {MOST_RULES} of them"));
    }
    let has_routes = policy
        .routing()
        .is_some_and(|routing| routing.routes.len() > 1 || routing.has_a_dry_run());
    let mut rules = Vec::new();
    for rule in policy.rules() {
        let problem = if !rule.conditions.is_empty() || rule.group.is_some() || has_routes {
            "applies to only some requests"
        } else if !matches!(rule.cost, RuleCost::Request | RuleCost::Fixed(1)) {
            "has a cost of its own"
        } else if !rule.key.is_same_as(&first.key) {
            "has another key than the first rule"
        } else {
            // The attacker is never refused, so bans and counted refusals play no part.
            rules.push(WrittenRule {
                algorithm: rule.algorithm,
                ..WrittenRule::new(rule.name.clone(), rule.quota)
            });
            continue;
        };
        return Err(bad_input!(
            "{how}, but the rule {} {problem}",
            quoted(&rule.name)
        ));
    }
    Ok(Policy::new(policy.label(), rules, Vec::new()))
}

fn on_the_lead_rule(policy: Policy, algorithm: Algorithm) -> Result<Attack> {
    let set = policy.following(algorithm);
    let span = set.lead().quota.window;
    let bound = most_served(&set.terms, span);
    let attacker = Attacker {
        rules: &set.terms,
        span,
        bundle: bundle_for(&set.terms, bound),
    };
    let most = if set.terms.len() == 1 {
        5 * MOST_UNIT_REQUESTS
    } else {
        MOST_UNIT_REQUESTS
    };
    if bound / attacker.bundle > most {
        return Err(bad_input!(
            "an attack on {} under {algorithm} takes about {} requests, and the most is {}: scale \
             the limits down, or raise the burst",
            policy.label(),
            count(bound / attacker.bundle),
            count(most)
        ));
    }
    let mut best = Sent::default();
    for tried in attacker.attempts() {
        best = std::cmp::max_by_key(tried, best, |sent| sent.peak);
        if best.peak == bound {
            break;
        }
    }
    let requests = Vec::from_iter(
        best.requests
            .into_iter()
            .map(|(time, cost)| (time, cost, Micros::ZERO)),
    );
    let workload = &trace_of([(set.contender.to_string(), &requests[..])], false)?;
    let grid = Grid {
        start: Micros::ZERO,
        end: 3 * span,
        width: span.part_rounded_up(60),
    };
    let detail = if policy.is_plain() {
        Detail::Full(grid)
    } else {
        Detail::Figures
    };
    let mut replayed = Measurer::plain(workload, detail, &Silent)
        .measure(&[Variant::of(policy, &[algorithm])], None)?;
    Ok(Attack {
        series: replayed.remove(0),
        bound,
        volley: None,
        requests,
    })
}

/// The cost of each request in an attack. Among several limits, a large cost could waste room.
fn bundle_for(rules: &[Terms], bound: u64) -> u64 {
    match rules {
        [only] if bound > MOST_UNIT_REQUESTS => (bound / BUNDLES).min(only.capacity().div_ceil(2)),
        _ => 1,
    }
}

/// Makes one trace of several attacks, each under its own key.
fn trace_of<'a>(
    attacks: impl IntoIterator<Item = (String, &'a [Timed])>,
    has_durations: bool,
) -> Result<Workload> {
    let mut wants = Wants::default();
    if has_durations {
        wants.add_duration(&OptionName::InFlight.into(), false);
    }
    let mut collector = Collector::wanting(Arc::new(wants), Budget::unlimited());
    for (key, requests) in attacks {
        for &(time, cost, duration) in requests {
            if has_durations {
                collector.push_with(time, key.as_bytes(), cost, &[seconds(duration)][..])?;
            } else {
                collector.push(time, key.as_bytes(), cost)?;
            }
        }
    }
    collector.finish()
}

/// Joins the attacks into one trace. Each one's key is its algorithm, and its rule if there are
/// several.
pub fn joined_trace(attacks: &[Attack]) -> Result<Workload> {
    let key = |attack: &Attack| {
        let set = &attack.series.set;
        match (attack.volley, set.terms.len()) {
            (Some(volley), _) => format!(
                "{} with {} in flight",
                set.contender.name(),
                volley.requests
            ),
            (None, 1) => set.contender.name().into(),
            _ => format!("{} on {}", set.contender.name(), set.policy.lead().name),
        }
    };
    let keyed = attacks
        .iter()
        .map(|attack| (key(attack), &attack.requests[..]));
    trace_of(keyed, attacks[0].volley.is_some())
}

impl Attack {
    pub fn peak(&self) -> u64 {
        self.series.audit.worst.peak
    }

    pub fn is_bundled(&self) -> bool {
        self.requests.iter().any(|&(_, cost, _)| cost > 1)
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::replay::measure;
    use crate::testing::{cases, one_of, requests, small_quota, workload};

    #[test]
    fn neither_the_attack_nor_random_traffic_passes_the_bound() {
        let mut reached = 0;
        let mut tried = 0;
        for (case, mut random) in cases(300) {
            let mut rules = Vec::new();
            for number in 0..random.random_range(2..=3) {
                let quota = small_quota(&mut random).with_at_once(one_of(&mut random, &[1, 3]));
                let algorithm = Some(one_of(&mut random, Algorithm::ALL));
                rules.push(WrittenRule {
                    algorithm,
                    ..WrittenRule::new(number.to_string(), quota.unwrap())
                });
            }
            let traffic = workload(&[requests(&mut random, &rules[0].quota, false)]);
            let variant = Variant::of(
                Policy::new("test".into(), rules, Vec::new()),
                Algorithm::ALL,
            );
            for attack in attack(&variant, &Means::default()).unwrap() {
                let by_chance =
                    measure(&traffic, &[&attack.series.set], Detail::Figures, &Silent).unwrap();
                let by_chance = by_chance[0].audit.worst.peak;
                assert!(attack.peak().max(by_chance) <= attack.bound, "case {case}");
                tried += 1;
                reached += usize::from(attack.peak() == attack.bound);
            }
        }
        assert!(2 * reached > tried, "{reached} of {tried}");
    }
}
