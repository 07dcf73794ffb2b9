//! The most that one client can be served under several limits at once, in each limit's window.
//!
//! The attacker is greedy, as against one limit. Here it also matters when it starts: to use an
//! hourly limit twice, it must begin early enough for a limit per second to let the first hour's
//! allowance through. So several starts are tried. The best is not proved to be the best possible,
//! and is shown beside a bound that is proved.

use rayon::prelude::*;

use crate::algorithm::{AnyState, Limiter};
use crate::audit::{Detail, peak};
use crate::model::text::{count, quoted};
use crate::model::time::MICROSECOND;
use crate::model::{Micros, Policy, Result, Silent, bad_input};
use crate::replay::measure;
use crate::rules::{RuleCost, RuleId, RuleSet, Rulebook, Terms, WrittenRule};
use crate::scenario::Variant;
use crate::trace::{Budget, Collector, Requests, Workload};

const MOST_RULES: usize = 6;
const MOST_REQUESTS: u64 = 2_000_000;

/// The best attack that was found on one rule's window.
pub struct StackedAttack {
    pub set: RuleSet,
    pub rule: RuleId,
    /// The most that was served in one such window, by the audit of a real replay.
    pub peak: u64,
    pub bound: u64,
    sent: Vec<Micros>,
}

/// Returns the rules as limits on the attacker's own key, or says why they are not stacked limits.
fn on_one_key(book: &Rulebook) -> Result<Rulebook> {
    let first = &book.rules()[0];
    let how =
        "attack takes limits that count every request under one key, such as --limit 10/1s+1000/1h";
    if book.rules().len() > MOST_RULES {
        return Err(bad_input!("{how}, and at most {MOST_RULES} of them"));
    }
    let has_routes = book
        .routing()
        .is_some_and(|routing| routing.routes.len() > 1 || routing.has_a_dry_run());
    let mut rules = Vec::new();
    for rule in book.rules() {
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
                ..WrittenRule::new(rule.name.clone(), rule.policy)
            });
            continue;
        };
        return Err(bad_input!(
            "{how}, but the rule {} {problem}",
            quoted(&rule.name)
        ));
    }
    Ok(Rulebook::new(book.label(), rules, Vec::new()))
}

/// Returns the attacks in the order of the rules, and for each rule in that of the algorithms.
pub fn attack_stacked(variant: &Variant) -> Result<Vec<StackedAttack>> {
    let variant = Variant::of(on_one_key(&variant.book)?, &variant.algorithms);
    let rules = 0..variant.book.rules().len() as RuleId;
    let targets: Vec<_> = rules
        .flat_map(|rule| variant.sets().map(move |set| (set, rule)))
        .collect();
    targets
        .into_par_iter()
        .map(|(set, rule)| attack(set, rule))
        .collect()
}

fn attack(set: RuleSet, rule: RuleId) -> Result<StackedAttack> {
    let span = set.terms[usize::from(rule)].policy.window;
    let bound = most_served(&set.terms, span);
    if bound > MOST_REQUESTS {
        return Err(bad_input!(
            "an attack on {} may take {} requests, and for stacked limits the most is {}: scale \
             the limits down",
            set.book.label(),
            count(bound),
            count(MOST_REQUESTS)
        ));
    }
    let edge = common_edge(&set.terms);
    let mut best = Sent::default();
    'search: for lead in leads(&set.terms, edge, span, bound) {
        // A window that opens at a key's first request ends at the edge if it is opened in time.
        let openings = set
            .terms
            .iter()
            .map(|terms| Some(edge - terms.policy.window));
        for opening in [None]
            .into_iter()
            .chain(openings.filter(|&time| time < Some(edge - lead)))
        {
            let tried = greedy(&set.terms, opening, edge - lead, span, bound);
            best = std::cmp::max_by_key(tried, best, |sent| sent.peak);
            if best.peak == bound {
                break 'search;
            }
        }
    }
    let workload = trace_of([(String::from("attacker"), &best.times[..])])?;
    let replayed = measure(&workload, &[&set], Detail::Figures, &Silent)?.remove(0);
    Ok(StackedAttack {
        peak: replayed.rules[usize::from(rule)].audit.worst.peak,
        set,
        rule,
        bound,
        sent: best.times,
    })
}

/// A time at which as many of the rules' windows end as can be arranged within a few years.
fn common_edge(rules: &[Terms]) -> Micros {
    let mut windows: Vec<Micros> = rules.iter().map(|terms| terms.policy.window).collect();
    windows.sort_unstable_by(|one, other| other.cmp(one));
    let latest = 100 * windows[0];
    windows.iter().fold(windows[0], |edge, &window| {
        let mut multiples = edge.every(edge).take_while(|&time| time <= latest);
        multiples
            .find(|time| time.is_multiple_of(window))
            .unwrap_or(edge)
    })
}

/// How long before the edge an attack may start: at once, or just in time to use up some rule.
fn leads(rules: &[Terms], edge: Micros, span: Micros, most: u64) -> Vec<Micros> {
    let from_the_edge = greedy(rules, None, edge, span, most).times;
    let times_to_fill = rules
        .iter()
        .filter_map(|terms| from_the_edge.get(terms.capacity() as usize - 1))
        .map(|&time| time - edge);
    let mut leads = vec![MICROSECOND];
    for time in times_to_fill.chain([span / 2]) {
        leads.push(time + MICROSECOND);
        for Terms { policy, .. } in rules {
            let whole_windows = time.next_multiple_of(policy.window);
            leads.extend(
                [whole_windows, whole_windows + policy.window].map(|lead| lead + MICROSECOND),
            );
        }
    }
    leads.retain(|&lead| lead <= span);
    leads.sort_unstable();
    leads.dedup();
    leads
}

#[derive(Default)]
struct Sent {
    times: Vec<Micros>,
    /// The most of them that are served in the span under attack.
    peak: u64,
}

/// From `start` on and for `span`, sends a request whenever every rule has room, up to `most`.
fn greedy(
    rules: &[Terms],
    opening: Option<Micros>,
    start: Micros,
    span: Micros,
    most: u64,
) -> Sent {
    let mut states: Vec<(AnyState, &Policy)> = rules
        .iter()
        .map(|terms| (terms.algorithm.new_state(), &terms.policy))
        .collect();
    let mut times = Vec::new();
    let mut served = Vec::new();
    let mut now = opening.unwrap_or(start);
    while now < start + span && times.len() as u64 <= most {
        let waits = states
            .iter()
            .filter_map(|(state, policy)| state.wait_for(policy, now, 1));
        let wait = waits.max().unwrap_or_default();
        if wait == Micros::ZERO {
            let delays = states
                .iter_mut()
                .map(|(state, policy)| state.charge(policy, now, 1));
            served.push(now + delays.max().unwrap_or_default());
            times.push(now);
        }
        now = start.max(now + wait);
    }
    served.sort_unstable();
    Sent {
        peak: peak(
            Requests {
                times: &served,
                costs: None,
            },
            span,
        ),
        times,
    }
}

/// What a rate lets through in a span, rounded up.
fn at_the_rate(policy: &Policy, span: Micros) -> u64 {
    policy.rate().count_in(span)
}

/// The most that one rule accepts in any span of this length.
fn most_accepted(
    Terms {
        algorithm, policy, ..
    }: &Terms,
    span: Micros,
) -> u64 {
    if algorithm.has_burst() {
        return at_the_rate(policy, span).saturating_add(policy.burst - 1);
    }
    // Every window algorithm accepts at most the limit in each of its own windows.
    let windows_touched = (span - MICROSECOND).div_ceil(policy.window) + 1;
    let by_worst_case = algorithm
        .bound(policy)
        .saturating_mul(span.div_ceil(policy.window));
    by_worst_case.min(policy.limit.saturating_mul(windows_touched))
}

/// No attacker is served more than this in any span of this length.
fn most_served(rules: &[Terms], span: Micros) -> u64 {
    let queues = || {
        rules
            .iter()
            .filter(|terms| terms.algorithm.queues())
            .map(|terms| terms.policy)
    };
    // What is served in the span came in the span, or at most the longest wait before it.
    let longest_wait = queues()
        .map(|policy| policy.rate().time_of(policy.burst - 1) + MICROSECOND)
        .max();
    let arrival_span = span + longest_wait.unwrap_or_default();
    let accepted = rules.iter().map(|terms| most_accepted(terms, arrival_span));
    // A request is served at its turn in the slowest queue, and each queue spaces its turns.
    let turns = queues().map(|policy| {
        at_the_rate(&policy, span).saturating_add(policy.at_once.min(policy.burst) - 1)
    });
    accepted
        .chain(turns.reduce(u64::saturating_add))
        .min()
        .unwrap_or(0)
}

fn trace_of<'a>(attacks: impl IntoIterator<Item = (String, &'a [Micros])>) -> Result<Workload> {
    let mut collector = Collector::new(Budget::unlimited());
    for (key, times) in attacks {
        times
            .iter()
            .try_for_each(|&time| collector.push(time, key.as_bytes(), 1))?;
    }
    collector.finish()
}

/// Joins the attacks into one trace, each under its algorithm and rule as the key.
pub fn joined_trace(attacks: &[StackedAttack]) -> Result<Workload> {
    let key = |attack: &StackedAttack| {
        format!(
            "{} on {}",
            attack.set.contender,
            attack.set.name_of(attack.rule)
        )
    };
    trace_of(attacks.iter().map(|attack| (key(attack), &attack.sent[..])))
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::algorithm::Algorithm;
    use crate::testing::{cases, one_of, requests, small_policy, workload};

    #[test]
    fn neither_the_attack_nor_random_traffic_passes_the_bound() {
        let mut reached = 0;
        let mut tried = 0;
        for (case, mut random) in cases(300) {
            let mut rules = Vec::new();
            for number in 0..random.random_range(2..=3) {
                let policy = small_policy(&mut random).with_at_once(one_of(&mut random, &[1, 3]));
                let algorithm = Some(one_of(&mut random, Algorithm::ALL));
                rules.push(WrittenRule {
                    algorithm,
                    ..WrittenRule::new(number.to_string(), policy.unwrap())
                });
            }
            let traffic = workload(&[requests(&mut random, &rules[0].policy, false)]);
            let variant = Variant::of(
                Rulebook::new("test".into(), rules, Vec::new()),
                Algorithm::ALL,
            );
            for attack in attack_stacked(&variant).unwrap() {
                let by_chance =
                    measure(&traffic, &[&attack.set], Detail::Figures, &Silent).unwrap();
                let by_chance = by_chance[0].rules[usize::from(attack.rule)]
                    .audit
                    .worst
                    .peak;
                assert!(attack.peak.max(by_chance) <= attack.bound, "case {case}");
                tried += 1;
                reached += usize::from(attack.peak == attack.bound);
            }
        }
        assert!(2 * reached > tried, "{reached} of {tried}");
    }
}
