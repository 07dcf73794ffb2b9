//! Properties that every algorithm in the list must have. The timelines are in
//! `tests/timelines.txt`.

use std::num::NonZeroU32;
use std::time::Duration;

use governor::clock::FakeRelativeClock;
use rand::RngExt;

use super::*;
use crate::RateLimiter;
use crate::model::random::Random;
use crate::model::time::SECOND;
use crate::model::{Clock, Decision, Micros};
use crate::testing::{self, brute_peak, cases, extreme_quota, small_quota};

#[derive(Clone, Copy)]
struct Request {
    time: Micros,
    cost: u64,
}

#[derive(PartialEq)]
enum Costs {
    Unit,
    Weighted,
}

fn random_requests(random: &mut Random, quota: &Quota, costs: Costs) -> Vec<Request> {
    let requests = testing::requests(random, quota, costs == Costs::Weighted);
    requests
        .into_iter()
        .map(|(time, cost)| Request { time, cost })
        .collect()
}

fn unit_requests_at(seconds: &[u64]) -> Vec<Request> {
    seconds
        .iter()
        .map(|&second| Request {
            time: second * SECOND,
            cost: 1,
        })
        .collect()
}

fn decisions(algorithm: Algorithm, quota: &Quota, requests: &[Request]) -> Vec<Decision> {
    let mut state = algorithm.new_state();
    requests
        .iter()
        .map(|request| state.decide(quota, request.time, request.cost))
        .collect()
}

/// Calls `check` with each algorithm, on small and on extreme policies with weighted costs.
///
/// The last argument of `check` names the case, for the message of a failure.
fn for_each_case(check: impl Fn(Algorithm, &Quota, &[Request], &str)) {
    for (case, mut random) in cases(300) {
        let quota = if case % 2 == 0 {
            small_quota(&mut random)
        } else {
            extreme_quota(&mut random)
        };
        let requests = random_requests(&mut random, &quota, Costs::Weighted);
        for &algorithm in Algorithm::ALL {
            check(
                algorithm,
                &quota,
                &requests,
                &format!("case {case}: {algorithm} at {quota}"),
            );
        }
    }
}

#[test]
fn each_keeps_its_bound_at_unit_costs() {
    for (case, mut random) in cases(500) {
        let quota = small_quota(&mut random);
        let requests = random_requests(&mut random, &quota, Costs::Unit);
        for &algorithm in Algorithm::ALL {
            let mut state = algorithm.new_state();
            let mut served = Vec::new();
            for &Request { time, cost } in &requests {
                if let Some(wait) = state.admit(&quota, time, cost) {
                    served.push((time + wait, cost));
                }
            }
            let peak = brute_peak(&served, quota.window);
            assert!(peak <= algorithm.bound(&quota), "case {case}: {algorithm}");
        }
    }
}

#[test]
fn a_retry_passes_at_the_promised_microsecond_and_not_before() {
    for_each_case(|algorithm, quota, requests, case| {
        let mut state = algorithm.new_state();
        for &Request { time, cost } in requests {
            match state.decide(quota, time, cost) {
                Decision {
                    accepted: true,
                    retry_after_us,
                    ..
                } => {
                    assert_eq!(retry_after_us, Some(0), "{case}")
                }
                Decision {
                    retry_after_us: None,
                    ..
                } => assert!(cost > algorithm.capacity(quota), "{case}"),
                Decision {
                    retry_after_us: Some(wait),
                    ..
                } => {
                    assert!(state.allows(quota, time + Micros(wait), cost), "{case}");
                    assert!(
                        !state.allows(quota, time + Micros(wait) - Micros(1), cost),
                        "{case}"
                    );
                }
            }
        }
    });
}

#[test]
fn remaining_and_reset_are_exact() {
    for_each_case(|algorithm, quota, requests, case| {
        let mut state = algorithm.new_state();
        let capacity = algorithm.capacity(quota);
        for &Request { time, cost } in requests {
            let Decision {
                remaining,
                reset_us,
                ..
            } = state.decide(quota, time, cost);
            assert!(
                remaining == 0 || state.allows(quota, time, remaining),
                "{case}"
            );
            assert!(!state.allows(quota, time, remaining + 1), "{case}");
            assert_eq!(
                state.remaining(quota, time + Micros(reset_us)),
                capacity,
                "{case}"
            );
            assert!(
                reset_us == 0
                    || state.remaining(quota, time + Micros(reset_us) - Micros(1)) < capacity,
                "{case}"
            );
        }
    });
}

#[test]
fn a_refused_or_free_request_changes_nothing() {
    for_each_case(|algorithm, quota, requests, case| {
        let mut sees_all = algorithm.new_state();
        let mut sees_only_charged = algorithm.new_state();
        for &Request { time, cost } in requests {
            let decision = sees_all.decide(quota, time, cost);
            if decision.accepted && cost > 0 {
                assert_eq!(
                    sees_only_charged.decide(quota, time, cost),
                    decision,
                    "{case}"
                );
            }
        }
    });
}

#[test]
fn the_three_buckets_differ_only_in_the_wait() {
    for_each_case(|algorithm, quota, requests, case| {
        if algorithm.has_burst() {
            let without_wait = |decision| Decision {
                delay_us: 0,
                ..decision
            };
            let found: Vec<_> = decisions(algorithm, quota, requests)
                .into_iter()
                .map(without_wait)
                .collect();
            assert_eq!(
                found,
                decisions(Algorithm::TokenBucket, quota, requests),
                "{case}"
            );
        }
    });
}

#[test]
fn the_words_agree_with_the_decision() {
    for_each_case(|algorithm, quota, requests, case| {
        let mut state = algorithm.new_state();
        for &Request { time, cost } in requests.iter().filter(|request| request.cost > 0).take(20) {
            let words = state
                .describe(quota, time, cost, Clock::Relative)
                .arithmetic;
            let says_no = words.contains("over") || words.contains("short of");
            assert_eq!(
                says_no,
                state.admit(quota, time, cost).is_none(),
                "{case}: {words}"
            );
        }
    });
}

#[test]
fn one_sub_window_is_the_fixed_window_and_one_a_microsecond_is_the_log() {
    for (case, mut random) in cases(200) {
        let quota = Quota::per(random.random_range(1..=12), Micros(1000)).unwrap();
        let requests = random_requests(&mut random, &quota, Costs::Weighted);
        let cut_into = |parts| {
            decisions(
                Algorithm::SubWindow,
                &quota.with_sub_windows(parts).unwrap(),
                &requests,
            )
        };
        assert_eq!(
            cut_into(1),
            decisions(Algorithm::FixedWindow, &quota, &requests),
            "case {case}"
        );
        assert_eq!(
            cut_into(1000),
            decisions(Algorithm::SlidingLog, &quota, &requests),
            "case {case}"
        );
    }
}

#[test]
fn an_anchored_window_opens_at_the_first_request() {
    let requests = unit_requests_at(&[7, 8, 12, 16, 17, 17, 26]);
    let found = decisions(
        Algorithm::AnchoredWindow,
        &"2/10s".parse().unwrap(),
        &requests,
    );
    let accepted: Vec<bool> = found.iter().map(|decision| decision.accepted).collect();
    assert_eq!(accepted, [true, true, false, false, true, true, false]);
}

#[test]
fn a_clock_that_goes_back_earns_nothing() {
    let quota: Quota = "2/10s".parse().unwrap();
    let requests = unit_requests_at(&[25, 25, 5, 25, 15, 25]);
    for &algorithm in Algorithm::ALL {
        let accepted = decisions(algorithm, &quota, &requests)
            .iter()
            .filter(|found| found.accepted)
            .count();
        assert_eq!(accepted, 2, "{algorithm}");
    }
}

#[test]
fn the_token_bucket_equals_governor_where_its_interval_is_whole_nanoseconds() {
    let nonzero = |amount: u64| NonZeroU32::new(amount as u32).unwrap();
    let mut compared = 0;
    for (case, mut random) in cases(500) {
        let quota = small_quota(&mut random);
        if !(quota.window * 1000).is_multiple_of(Micros(quota.limit)) {
            continue;
        }
        let period = Duration::from_nanos((quota.window * 1000 / quota.limit).0);
        let their_quota = governor::Quota::with_period(period)
            .unwrap()
            .allow_burst(nonzero(quota.burst));
        let clock = FakeRelativeClock::default();
        let theirs = governor::RateLimiter::direct_with_clock(their_quota, clock.clone());
        let mut ours = RateLimiter::new(Algorithm::TokenBucket, quota);
        let mut previous_time = 0;
        let requests = random_requests(&mut random, &quota, Costs::Weighted);
        for &Request { time, cost } in requests.iter().filter(|request| request.cost > 0) {
            clock.advance(Duration::from_micros((time - Micros(previous_time)).0));
            previous_time = time.0;
            let accepted = matches!(theirs.check_n(nonzero(cost)), Ok(Ok(())));
            assert_eq!(
                ours.decide(time.0, cost).unwrap().accepted,
                accepted,
                "case {case} at {time}"
            );
            compared += 1;
        }
    }
    assert!(compared > 10_000);
}
