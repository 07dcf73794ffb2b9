//! The Lua twins against the Rust algorithms, on real servers. Faults are in
//! `tests/cli/redis_faults.rs`.

use rand::RngExt;

use super::*;
use crate::algorithm::Algorithm;
use crate::backend::{Call, Calls, Mismatches, Store};
use crate::model::random::Random;
use crate::model::time::MAX_TIME;
use crate::model::{Micros, Policy, Silent};
use crate::rules::{Account, Rule, RuleSet, Scope, Selector, Tables, admit, report};
use crate::testing::{any_rules, cases, extreme_policy, requests, small_policy, workload};
use crate::trace::Workload;

/// Decides the workload in Rust. `skew` gives how far ahead the clock is at each call.
fn calls(set: &RuleSet, workload: &Workload, mut skew: impl FnMut() -> Micros) -> Vec<Call> {
    let trace = workload.in_memory().unwrap().0;
    let selector = Selector::new(set, &workload.legend);
    let mut accounts = Tables::<Account>::for_rules(set.terms.len());
    let mut claims = Vec::new();
    let call = |(row, &at): (u32, &Micros)| {
        let stamp = MAX_TIME.min(at + skew());
        selector.select_row(&mut claims, trace, row as usize);
        let verdict = admit(&claims, &mut accounts, stamp);
        Call {
            at,
            stamp,
            row,
            ruling: report(&claims, &mut accounts, stamp, verdict),
        }
    };
    (0..).zip(&trace.times).map(call).collect()
}

fn mismatches(
    deployment: &Deployment,
    set: &RuleSet,
    workload: &Workload,
    list: &[Call],
) -> Mismatches {
    let calls = Calls {
        selector: &Selector::new(set, &workload.legend),
        trace: workload.in_memory().unwrap().0,
        list,
        measure_at: list[list.len() / 2].at,
    };
    Mismatches::between(calls, &deployment.repeat(calls, &Silent).unwrap(), "Redis")
}

/// In every fourth case, the clocks differ by up to four thirds of a window.
fn first_mismatch(
    deployment: &Deployment,
    set: &RuleSet,
    workload: &Workload,
    case: u64,
    random: &mut Random,
) -> Option<String> {
    let most_steps = if case.is_multiple_of(4) { 2 } else { 0 };
    let skew = || random.random_range(0..=most_steps) * set.lead().policy.window * 2 / 3;
    mismatches(deployment, set, workload, &calls(set, workload, skew)).first
}

#[test]
fn lua_equals_rust_up_to_the_stated_limits_and_under_skewed_clocks() {
    let deployment = Deployment::private(None).unwrap();
    for (case, mut random) in cases(240) {
        let policy = if case % 3 == 0 {
            small_policy(&mut random)
        } else {
            extreme_policy(&mut random)
        };
        let workload = workload(&[requests(&mut random, &policy, case % 6 != 0)]);
        for &algorithm in Algorithm::ALL {
            let set = RuleSet::of_one(Rule { algorithm, policy }, Scope::Key);
            assert_eq!(
                first_mismatch(&deployment, &set, &workload, case, &mut random),
                None,
                "case {case}: {policy}"
            );
        }
    }
}

#[test]
fn the_script_for_a_policy_equals_rust_under_every_kind_of_rule() {
    let deployment = Deployment::private(None).unwrap();
    for (case, mut random) in cases(400) {
        let any_policy = if case % 3 == 0 {
            extreme_policy
        } else {
            small_policy
        };
        let (set, workload) = any_rules(&mut random, any_policy, false);
        assert_eq!(
            first_mismatch(&deployment, &set, &workload, case, &mut random),
            None,
            "case {case}: {:?}",
            set.terms
        );
    }
}

#[test]
fn a_difference_in_any_field_is_found() {
    let deployment = Deployment::private(None).unwrap();
    let rule = Rule {
        algorithm: Algorithm::LeakyBucket,
        policy: Policy::new(3, 10_000).unwrap(),
    };
    let set = RuleSet::of_one(rule, Scope::Key);
    let workload = workload(&[vec![(Micros(5), 1); 6]]);
    let mut calls = calls(&set, &workload, || Micros::ZERO);
    calls[1].ruling.decision.delay_us += 1;
    calls[2].ruling.decision.remaining += 1;
    calls[3].ruling.decision.retry_after_us = None;
    calls[4].ruling.decision.reset_us += 1;
    calls[5].ruling.decision.accepted = true;
    let found = mismatches(&deployment, &set, &workload, &calls);
    assert_eq!(found.count, 5);
    assert!(found.first.unwrap().contains("delay_us: 3335"));
}

#[test]
fn keys_go_to_the_slot_that_redis_gives_them_and_cannot_steer_it() {
    let deployment = Deployment::private(Some(1)).unwrap();
    let keyspace = Keyspace::new(Micros(1000)).unwrap();
    let mut link = deployment.connect(0).unwrap();
    let keys: [&[u8]; 9] = [
        b"a",
        b"{a}",
        b"{a}1",
        b"{a}2",
        b"a}x",
        b"a}y",
        b"%7Ba%7D",
        b"a:b",
        b"\xff\0\r\n",
    ];
    let mut slots = keys.map(|key| {
        let theirs: usize = link
            .query(
                ::redis::cmd("CLUSTER")
                    .arg("KEYSLOT")
                    .arg(keyspace.name(key)),
            )
            .unwrap();
        assert_eq!(slot_of(key), theirs);
        theirs
    });
    slots.sort_unstable();
    assert!(slots.windows(2).all(|pair| pair[0] != pair[1]));
}
