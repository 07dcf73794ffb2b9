use rand::RngExt;

use super::attack::attack;
use super::search::{Searcher, Shape};
use super::*;
use crate::algorithm::{Algorithm, KeyState, with_state};
use crate::audit::{Audit, Detail, Grid};
use crate::model::{Micros, Quota, Silent, Span};
use crate::policy::{Rule, RuleSet, Scope};
use crate::replay;
use crate::scenario::Variant;
use crate::testing::{brute_peak, cases, one_of, requests, small_quota, workload};
use crate::trace::Workload;

fn achieved(rule: Rule) -> u64 {
    attack(
        &Variant::plain(rule.quota, &[rule.algorithm]),
        &Default::default(),
    )
    .unwrap()[0]
        .peak()
}

#[test]
fn an_attack_reaches_each_bound() {
    for (limit, burst) in [
        ("100/60s", 100),
        ("3/10s", 2),
        ("7/1ms", 50),
        ("1000/1d", 20),
        ("5000000/1h", 5_000_000),
    ] {
        let quota = limit.parse::<Quota>().unwrap().with_burst(burst).unwrap();
        for &algorithm in Algorithm::ALL {
            assert_eq!(
                achieved(Rule { algorithm, quota }),
                algorithm.bound(&quota),
                "{algorithm} at {quota}"
            );
        }
    }
}

/// Returns the worst window over every trace that continues `served` at `now` or later. Refused
/// requests change nothing, so only accepted ones are tried.
fn worst<State: KeyState>(
    state: &State,
    quota: &Quota,
    now: Micros,
    served: &mut Vec<(Micros, u64)>,
) -> u64 {
    let mut most = brute_peak(served, quota.window);
    for time in (now.0..=2 * quota.window.0).map(Micros) {
        let mut next = state.clone();
        if let Some(wait) = next.admit(quota, time, 1) {
            served.push((time + wait, 1));
            most = most.max(worst(&next, quota, time, served));
            served.pop();
        }
    }
    most
}

#[test]
fn exhaustive_search_finds_nothing_worse_than_the_attack() {
    // Windows of a few microseconds, which users cannot set, so that every trace can be tried.
    for (limit, window, burst) in [
        (1, 3, 1),
        (1, 4, 3),
        (2, 5, 1),
        (2, 5, 2),
        (2, 6, 3),
        (3, 7, 2),
    ] {
        let quota = Quota {
            limit,
            window: Micros(window),
            burst,
            sub_windows: 3,
            at_once: 1,
        };
        for &algorithm in Algorithm::ALL {
            let found = with_state!(algorithm, State => worst(&State::default(), &quota, Micros::ZERO, &mut Vec::new()));
            assert!(found <= algorithm.bound(&quota), "{algorithm} at {quota}");
            assert_eq!(
                achieved(Rule { algorithm, quota }),
                found,
                "{algorithm} at {quota}"
            );
        }
    }
}

fn audits(workload: &Workload, rules: &[Rule], detail: Detail) -> Vec<Audit> {
    let sets: Vec<RuleSet> = rules
        .iter()
        .map(|&rule| RuleSet::of_one(rule, Scope::Key))
        .collect();
    replay::measure(workload, &sets.iter().collect::<Vec<_>>(), detail, &Silent)
        .unwrap()
        .into_iter()
        .map(|found| found.audit)
        .collect()
}

fn in_full(workload: &Workload, rule: Rule) -> Audit {
    audits(
        workload,
        &[rule],
        Detail::Full(Grid::covering(&workload.facts, rule.quota.window)),
    )
    .remove(0)
}

/// Makes keys that range from idle to busy, so that some can be skipped and some cannot.
fn mixed_keys(
    random: &mut crate::model::random::Random,
    quota: &Quota,
    weighted: bool,
) -> Workload {
    let key = |length| requests(random, quota, weighted)[..length].to_vec();
    workload(&[80, 80, 40, 20, 9, 5, 3, 2, 1, 1].map(key))
}

#[test]
fn a_tuned_limit_meets_the_target_and_one_less_does_not() {
    let mut answers = 0;
    for (case, mut random) in cases(60) {
        let template = small_quota(&mut random);
        let workload = mixed_keys(&mut random, &template, case % 2 == 0);
        let target = Target {
            rejected: one_of(&mut random, &["0%", "2%", "30%"]).parse().ok(),
            throttled_keys: one_of(&mut random, &["none", "10%", "30%"]).parse().ok(),
            delay: one_of(&mut random, &[None, Some(Span(template.window / 2))]),
        };
        let meets = |rule| {
            let audit = in_full(&workload, rule);
            target
                .rejected
                .is_none_or(|share| audit.rejected <= share.of(workload.facts.requests))
                && target
                    .throttled_keys
                    .is_none_or(|share| audit.keys_throttled <= share.of(10))
                && target.delay.is_none_or(|delay| audit.max_delay <= delay.0)
        };
        let burst = random.random_bool(0.3).then_some(template.burst);
        let step = one_of(&mut random, &[1, 1, 3]);
        let shapes: Vec<Shape> = Algorithm::ALL
            .iter()
            .map(|&algorithm| Shape {
                algorithm,
                given: burst.map_or(Given::Neither, Given::Burst),
            })
            .collect();
        let setup = Setup::plain(template);
        let searcher = Searcher::new(&workload, &setup).unwrap();
        for (shape, found) in shapes
            .iter()
            .zip(searcher.solve(&shapes, target, step, &Silent).unwrap())
        {
            let Some(rule) = found else {
                assert!(
                    !meets(searcher.rule(*shape, 1_000_000).unwrap()),
                    "case {case}: {shape:?}"
                );
                continue;
            };
            assert!(
                meets(rule) && rule.quota.limit % step == 0,
                "case {case}: {rule:?}"
            );
            assert!(
                !searcher
                    .rule(*shape, rule.quota.limit - step)
                    .is_some_and(meets),
                "case {case}: {rule:?}"
            );
            answers += 1;
        }
    }
    assert!(answers > 400);
}

#[test]
fn skipping_keys_that_cannot_reach_the_limit_changes_no_figure() {
    let figures = |audit: &Audit| {
        let Audit {
            accepted,
            rejected,
            leaked,
            wrongly_rejected,
            keys_throttled,
            max_delay,
            ..
        } = *audit;
        [
            accepted,
            rejected,
            leaked,
            wrongly_rejected,
            keys_throttled,
            max_delay.0,
            audit.worst.peak,
        ]
    };
    for (case, mut random) in cases(100) {
        let quota = small_quota(&mut random);
        let workload = mixed_keys(&mut random, &quota, case % 2 == 0);
        let rules: Vec<Rule> = Algorithm::ALL
            .iter()
            .map(|&algorithm| Rule { algorithm, quota })
            .collect();
        for (&rule, quick) in rules.iter().zip(audits(&workload, &rules, Detail::Figures)) {
            assert_eq!(
                figures(&quick),
                figures(&in_full(&workload, rule)),
                "case {case}: {rule:?}"
            );
        }
    }
}
