//! Every store against memory, on real servers.

use rand::RngExt;

use super::*;
use crate::algorithm::Algorithm;
use crate::model::random::Random;
use crate::model::time::MAX_TIME;
use crate::model::{Micros, Quota, Silent};
use crate::policy::{
    Account, Rule, RuleSet, Ruling, Scope, Selector, Settlement, Tables, Unsettled,
    admit_or_settle, report,
};
use crate::testing::{any_rules, cases, extreme_quota, requests, small_quota, workload};
use crate::trace::Workload;

fn on_each_store(check: impl Fn(&dyn Store)) {
    for kind in STORES {
        check(&*(kind.open)(&Servers::default()).unwrap());
    }
}

/// Decides the workload in Rust. `skew` gives how far ahead the clock is at each call.
fn calls(set: &RuleSet, workload: &Workload, mut skew: impl FnMut() -> Micros) -> Vec<Call> {
    let trace = workload.in_memory().unwrap().0;
    let selector = Selector::new(set, &workload.legend);
    let mut accounts = Tables::<Account>::for_rules(set.terms.len());
    let (mut claims, mut calls, mut stamps) = (Vec::new(), Vec::new(), Vec::new());
    let mut unsettled = Unsettled::default();
    for (row, &arrives) in trace.times.iter().enumerate() {
        loop {
            let ended = unsettled.next_ended(arrives);
            let (at, row) = ended.unwrap_or((arrives, row));
            let settlement = ended.map(|_| Settlement::of_served(stamps[row]));
            let stamp = MAX_TIME.min(at + skew());
            selector.select_row(&mut claims, trace, row);
            let verdict = admit_or_settle(&claims, &mut accounts, stamp, settlement);
            let ruling = match settlement {
                Some(_) => Ruling::UNLIMITED,
                None => report(&claims, &mut accounts, stamp, verdict),
            };
            calls.push(Call {
                at,
                stamp,
                row: row as u32,
                settlement,
                ruling,
            });
            if ended.is_none() {
                stamps.push(stamp);
                unsettled.add(row, &claims, at, verdict);
                break;
            }
        }
    }
    calls
}

fn mismatches(store: &dyn Store, set: &RuleSet, workload: &Workload, list: &[Call]) -> Mismatches {
    let calls = Calls {
        selector: &Selector::new(set, &workload.legend),
        trace: workload.in_memory().unwrap().0,
        list,
        measure_at: list[list.len() / 2].at,
    };
    Mismatches::between(
        calls,
        &store.repeat(calls, &Silent).unwrap(),
        store.kind().product,
    )
}

/// In every fourth case, the clocks differ by up to four thirds of a window.
fn first_mismatch(
    store: &dyn Store,
    set: &RuleSet,
    workload: &Workload,
    case: u64,
    random: &mut Random,
) -> Option<String> {
    let most_steps = if case.is_multiple_of(4) { 2 } else { 0 };
    let skew = || random.random_range(0..=most_steps) * set.lead().quota.window * 2 / 3;
    mismatches(store, set, workload, &calls(set, workload, skew)).first
}

#[test]
fn stores_equal_memory_up_to_the_stated_limits_and_under_skewed_clocks() {
    on_each_store(|store| {
        for (case, mut random) in cases(240) {
            let quota = if case % 3 == 0 {
                small_quota(&mut random)
            } else {
                extreme_quota(&mut random)
            };
            let workload = workload(&[requests(&mut random, &quota, case % 6 != 0)]);
            for &algorithm in Algorithm::ALL {
                let set = RuleSet::of_one(Rule { algorithm, quota }, Scope::Key);
                assert_eq!(
                    first_mismatch(store, &set, &workload, case, &mut random),
                    None,
                    "case {case}: {quota}"
                );
            }
        }
    });
}

#[test]
fn stores_equal_memory_under_every_kind_of_rule() {
    on_each_store(|store| {
        for (case, mut random) in cases(400) {
            let any_quota = if case % 3 == 0 {
                extreme_quota
            } else {
                small_quota
            };
            let (set, workload) = any_rules(&mut random, any_quota, false);
            assert_eq!(
                first_mismatch(store, &set, &workload, case, &mut random),
                None,
                "case {case}: {:?}",
                set.terms
            );
        }
    });
}

#[test]
fn a_difference_in_any_field_is_found() {
    on_each_store(|store| {
        let rule = Rule {
            algorithm: Algorithm::LeakyBucket,
            quota: Quota::new(3, 10_000).unwrap(),
        };
        let set = RuleSet::of_one(rule, Scope::Key);
        let workload = workload(&[vec![(Micros(5), 1); 6]]);
        let mut calls = calls(&set, &workload, || Micros::ZERO);
        calls[1].ruling.decision.delay_us += 1;
        calls[2].ruling.decision.remaining += 1;
        calls[3].ruling.decision.retry_after_us = None;
        calls[4].ruling.decision.reset_us += 1;
        calls[5].ruling.decision.accepted = true;
        let found = mismatches(store, &set, &workload, &calls);
        assert_eq!(found.count, 5);
        assert!(found.first.unwrap().contains("delay_us: 3335"));
    });
}
