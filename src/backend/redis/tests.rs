//! The Lua twins against the Rust algorithms, on real servers. Faults are in
//! `tests/cli/redis_faults.rs`.

use rand::RngExt;

use super::*;
use crate::algorithm::{Algorithm, Limiter};
use crate::backend::{Call, Calls, Mismatches, Store};
use crate::model::time::MAX_TIME;
use crate::model::{Micros, Policy, Silent};
use crate::rules::Rule;
use crate::testing::{cases, extreme_policy, requests, small_policy};
use crate::trace::KeyTable;

fn calls(Rule { algorithm, policy }: Rule, requests: &[(Micros, u64)]) -> Vec<Call> {
    let mut state = algorithm.new_state();
    let call = |&(stamp, cost)| Call {
        at: Micros(1),
        stamp,
        key: 0,
        cost,
        decision: state.decide(&policy, stamp, cost),
    };
    requests.iter().map(call).collect()
}

fn mismatches(deployment: &Deployment, rule: Rule, list: &[Call]) -> Mismatches {
    let mut names = KeyTable::default();
    names.intern(b"key");
    let calls = Calls {
        rule,
        list,
        names: &names,
        measure_at: Micros::ZERO,
    };
    Mismatches::between(calls, &deployment.repeat(calls, &Silent).unwrap(), "Redis")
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
        let mut requests = requests(&mut random, &policy, case % 6 != 0);
        for (time, _) in requests.iter_mut().filter(|_| case % 4 == 0) {
            *time = MAX_TIME.min(*time + random.random_range(0..=2) * policy.window * 2 / 3);
        }
        for &algorithm in Algorithm::ALL {
            let rule = Rule { algorithm, policy };
            let found = mismatches(&deployment, rule, &calls(rule, &requests));
            assert_eq!(requests.len(), 80);
            assert_eq!(found.first, None, "case {case}: {policy}");
        }
    }
}

#[test]
fn a_difference_in_any_field_is_found() {
    let deployment = Deployment::private(None).unwrap();
    let rule = Rule {
        algorithm: Algorithm::LeakyBucket,
        policy: Policy::new(3, 10_000).unwrap(),
    };
    let mut calls = calls(rule, &[(Micros(5), 1); 6]);
    calls[1].decision.delay_us += 1;
    calls[2].decision.remaining += 1;
    calls[3].decision.retry_after_us = None;
    calls[4].decision.reset_us += 1;
    calls[5].decision.accepted = true;
    let found = mismatches(&deployment, rule, &calls);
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
