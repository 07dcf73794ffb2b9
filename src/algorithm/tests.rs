//! Properties that every algorithm in the list must have. The timelines are in `tests/timelines.txt`.

use std::num::NonZeroU32;
use std::time::Duration;

use governor::clock::FakeRelativeClock;
use rand::RngExt;

use super::*;
use crate::model::{Clock, Decision, Micros};
use crate::testing::{brute_peak, cases, extreme_policy, requests, small_policy};

fn decisions(algorithm: Algorithm, policy: &Policy, requests: &[(Micros, u64)]) -> Vec<Decision> {
    let mut state = algorithm.new_state();
    requests.iter().map(|&(time, cost)| state.decide(policy, time, cost)).collect()
}

/// Calls `check` with each algorithm, on small and on extreme policies with weighted costs.
fn for_each_case(check: impl Fn(Algorithm, &Policy, &[(Micros, u64)], &str)) {
    for (case, mut random) in cases(300) {
        let policy = if case % 2 == 0 { small_policy(&mut random) } else { extreme_policy(&mut random) };
        let requests = requests(&mut random, &policy, true);
        for &algorithm in Algorithm::ALL {
            check(algorithm, &policy, &requests, &format!("case {case}: {algorithm} at {policy}"));
        }
    }
}

#[test]
fn each_keeps_its_bound_at_unit_costs() {
    for (case, mut random) in cases(500) {
        let policy = small_policy(&mut random);
        let requests = requests(&mut random, &policy, false);
        for &algorithm in Algorithm::ALL {
            let outcomes = requests.iter().zip(decisions(algorithm, &policy, &requests));
            let accepted = outcomes.filter(|(_, decision)| decision.accepted);
            let served: Vec<_> =
                accepted.map(|(&(time, _), decision)| (time + decision.delay_us, 1)).collect();
            assert!(
                brute_peak(&served, policy.window) <= algorithm.bound(&policy),
                "case {case}: {algorithm}"
            );
        }
    }
}

#[test]
fn a_retry_passes_at_the_promised_microsecond_and_not_before() {
    for_each_case(|algorithm, policy, requests, case| {
        let mut state = algorithm.new_state();
        for &(time, cost) in requests {
            match state.decide(policy, time, cost) {
                Decision { accepted: true, retry_after_us, .. } => {
                    assert_eq!(retry_after_us, Some(0), "{case}")
                }
                Decision { retry_after_us: None, .. } => assert!(cost > algorithm.capacity(policy), "{case}"),
                Decision { retry_after_us: Some(wait), .. } => {
                    assert!(state.allows(policy, time + wait, cost), "{case}");
                    assert!(!state.allows(policy, time + wait - 1, cost), "{case}");
                }
            }
        }
    });
}

#[test]
fn remaining_and_reset_are_exact() {
    for_each_case(|algorithm, policy, requests, case| {
        let (mut state, capacity) = (algorithm.new_state(), algorithm.capacity(policy));
        for &(time, cost) in requests {
            let Decision { remaining, reset_us, .. } = state.decide(policy, time, cost);
            assert!(remaining == 0 || state.allows(policy, time, remaining), "{case}");
            assert!(!state.allows(policy, time, remaining + 1), "{case}");
            assert_eq!(state.remaining(policy, time + reset_us), capacity, "{case}");
            assert!(reset_us == 0 || state.remaining(policy, time + reset_us - 1) < capacity, "{case}");
        }
    });
}

#[test]
fn a_refused_or_free_request_changes_nothing() {
    for_each_case(|algorithm, policy, requests, case| {
        let all = requests.iter().copied().zip(decisions(algorithm, policy, requests));
        let (charged, answers): (Vec<_>, Vec<_>) =
            all.filter(|&((_, cost), decision)| decision.accepted && cost > 0).unzip();
        assert_eq!(decisions(algorithm, policy, &charged), answers, "{case}");
    });
}

#[test]
fn the_three_buckets_differ_only_in_the_wait() {
    for_each_case(|algorithm, policy, requests, case| {
        if algorithm.has_burst() {
            let unqueued = |decision| Decision { delay_us: 0, ..decision };
            let found: Vec<_> = decisions(algorithm, policy, requests).into_iter().map(unqueued).collect();
            assert_eq!(found, decisions(Algorithm::TokenBucket, policy, requests), "{case}");
        }
    });
}

#[test]
fn the_words_agree_with_the_decision() {
    for_each_case(|algorithm, policy, requests, case| {
        let mut state = algorithm.new_state();
        for &(time, cost) in requests.iter().filter(|(_, cost)| *cost > 0).take(20) {
            let words = state.describe(policy, time, cost, Clock::Relative).arithmetic;
            let says_no = words.contains("over") || words.contains("short of");
            assert_eq!(says_no, state.admit(policy, time, cost).is_none(), "{case}: {words}");
        }
    });
}

#[test]
fn one_sub_window_is_the_fixed_window_and_one_a_microsecond_is_the_log() {
    for (case, mut random) in cases(200) {
        let policy = Policy::new(random.random_range(1..=12), 1000).unwrap();
        let requests = requests(&mut random, &policy, true);
        for (parts, twin) in [(1, Algorithm::FixedWindow), (1000, Algorithm::SlidingLog)] {
            let found = decisions(Algorithm::SubWindow, &policy.with_sub_windows(parts).unwrap(), &requests);
            assert_eq!(found, decisions(twin, &policy, &requests), "case {case}: {twin}");
        }
    }
}

#[test]
fn an_anchored_window_opens_at_the_first_request() {
    let requests = [7, 8, 12, 16, 17, 17, 26].map(|seconds| (seconds * 1_000_000, 1));
    let found = decisions(Algorithm::AnchoredWindow, &"2/10s".parse().unwrap(), &requests);
    let accepted: Vec<bool> = found.iter().map(|decision| decision.accepted).collect();
    assert_eq!(accepted, [true, true, false, false, true, true, false]);
}

#[test]
fn a_clock_that_goes_back_earns_nothing() {
    let policy: Policy = "2/10s".parse().unwrap();
    let requests = [25, 25, 5, 25, 15, 25].map(|seconds| (seconds * 1_000_000, 1));
    for &algorithm in Algorithm::ALL {
        let accepted = decisions(algorithm, &policy, &requests).iter().filter(|found| found.accepted).count();
        assert_eq!(accepted, 2, "{algorithm}");
    }
}

#[test]
fn the_token_bucket_equals_governor_where_its_interval_is_whole_nanoseconds() {
    let nonzero = |amount: u64| NonZeroU32::new(amount as u32).unwrap();
    let mut compared = 0;
    for (case, mut random) in cases(500) {
        let policy = small_policy(&mut random);
        if !(policy.window * 1000).is_multiple_of(policy.limit) {
            continue;
        }
        let period = Duration::from_nanos(policy.window * 1000 / policy.limit);
        let quota = governor::Quota::with_period(period).unwrap().allow_burst(nonzero(policy.burst));
        let clock = FakeRelativeClock::default();
        let (theirs, mut now) = (governor::RateLimiter::direct_with_clock(quota, clock.clone()), 0);
        let mut ours = RateLimiter::new(Algorithm::TokenBucket, policy);
        for (time, cost) in requests(&mut random, &policy, true).into_iter().filter(|&(_, cost)| cost > 0) {
            clock.advance(Duration::from_micros(time - std::mem::replace(&mut now, time)));
            let accepted = matches!(theirs.check_n(nonzero(cost)), Ok(Ok(())));
            assert_eq!(ours.decide(time, cost).unwrap().accepted, accepted, "case {case} at {time}");
            compared += 1;
        }
    }
    assert!(compared > 10_000);
}
