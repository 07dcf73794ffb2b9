//! Checks the fleet against plain limiters, in the cases where they must agree.

use super::*;
use crate::algorithm::{Algorithm, Limiter};
use crate::audit::{Audit, Grid};
use crate::model::time::{MILLISECOND, SECOND};
use crate::model::{Decision, Micros, Quota, Silent};
use crate::policy::{Rule, RuleSet, Scope};
use crate::replay::audit_in_order;
use crate::testing::{any_rules, cases, requests, rulings, small_quota, workload};
use crate::trace::Workload;

struct Run {
    /// The attempts, in the order in which they were decided.
    attempts: Vec<Attempt>,
    figures: FleetFigures,
    audit: Audit,
}

fn run(settings: &str, rule: Rule, workload: &Workload) -> Run {
    run_set(settings, &RuleSet::of_one(rule, Scope::Key), workload)
}

fn run_set(settings: &str, set: &RuleSet, workload: &Workload) -> Run {
    let rule = set.lead();
    let fleet: Fleet = toml::from_str(&settings.replace("; ", "\n")).unwrap();
    fleet.check(&[rule.algorithm]).unwrap();
    let grid = Grid::covering(&workload.facts, rule.quota.window);
    let mut attempts = Vec::new();
    let mut keep = |attempt| {
        attempts.push(attempt);
        Ok(())
    };
    let observer = Observer {
        attempts: Some(&mut keep),
        store_calls: None,
    };
    let run = FleetRun {
        workload,
        fleet: &fleet,
        set,
        upstream: None,
        seed: 1,
        grid,
    };
    let simulation::Simulated {
        outcomes, figures, ..
    } = simulate(run, observer, &Silent).unwrap();
    Run {
        attempts,
        figures,
        audit: audit_in_order(workload, set, &outcomes, grid)
            .unwrap()
            .audit,
    }
}

fn decisions(settings: &str, rule: Rule, workload: &Workload) -> Vec<Decision> {
    run(settings, rule, workload)
        .attempts
        .iter()
        .map(|attempt| attempt.ruling.unwrap().decision)
        .collect()
}

/// Decides the requests with `count` independent limiters, sending request `i` to limiter
/// `i mod count`.
fn separate_limiters(
    count: usize,
    Rule { algorithm, quota }: Rule,
    workload: &Workload,
) -> Vec<Decision> {
    let columns = workload.in_memory().unwrap().0;
    let mut states = std::collections::HashMap::new();
    let decide = |(row, request): (usize, crate::trace::Request)| {
        let state = states
            .entry((row % count, request.key))
            .or_insert_with(|| algorithm.new_state());
        state.decide(&quota, request.time, request.cost)
    };
    columns.iter().enumerate().map(decide).collect()
}

fn for_each_case(check: impl Fn(Rule, &Workload, &str)) {
    for (case, mut random) in cases(30) {
        let quota = small_quota(&mut random);
        let keys: Vec<_> = (0..5)
            .map(|_| requests(&mut random, &quota, case % 2 == 0))
            .collect();
        for &algorithm in Algorithm::ALL {
            check(
                Rule { algorithm, quota },
                &workload(&keys),
                &format!("case {case}: {algorithm}"),
            );
        }
    }
}

fn rule(algorithm: Algorithm, quota: &str) -> Rule {
    Rule {
        algorithm,
        quota: quota.parse::<Quota>().unwrap(),
    }
}

/// Makes `count` requests from one key, `gap` apart.
fn every(gap: Micros, count: u64) -> Workload {
    workload(&[(0..count).map(|index| (index * gap, 1)).collect()])
}

#[test]
fn these_fleets_equal_the_plain_run() {
    for_each_case(|rule, workload, case| {
        for settings in [
            "store = 'local'",
            "store = 'split'",
            "store = 'synced'",
            "gateways = 7; store = 'shared'; routing = 'random'; shards = 3",
            "gateways = 7; store = 'shared'; latency = '3ms'",
            "gateways = 7; store = 'racy'; latency = '0s'",
            "gateways = 7; store = 'replicated'; replica_lag = '0s'; latency = '3ms'",
            "gateways = 7; store = 'local'; routing = 'hash'",
            "gateways = 2; clock = 'store'; skew = '1h'",
            "shards = 3; reshard = [{ at = '20us', shards = 7 }]",
            "shards = 3; sharding = 'ring'; reshard = [{ at = '20us', shards = 3 }]",
        ] {
            assert_eq!(
                decisions(settings, rule, workload),
                separate_limiters(1, rule, workload),
                "{case}: {settings}"
            );
        }
    });
}

#[test]
fn local_with_round_robin_equals_separate_limiters() {
    for_each_case(|rule, workload, case| {
        let found = decisions("gateways = 3; store = 'local'", rule, workload);
        assert_eq!(found, separate_limiters(3, rule, workload), "{case}");
    });
}

#[test]
fn split_shares_add_up_to_the_limit() {
    for &algorithm in Algorithm::ALL {
        for gateways in [3, 10, 25] {
            let found = run(
                &format!("gateways = {gateways}; store = 'split'"),
                rule(algorithm, "10/1h"),
                &every(Micros::ZERO, 500),
            );
            assert_eq!(found.audit.accepted, 10, "{algorithm} on {gateways}");
        }
    }
}

#[test]
fn two_readers_at_99_overshoot_to_101() {
    let mut requests: Vec<_> = (0..99).map(|index| (index * 10 * MILLISECOND, 1)).collect();
    requests.extend([
        (2 * SECOND, 1),
        (2 * SECOND + Micros(100), 1),
        (3 * SECOND, 1),
    ]);
    let workload = workload(&[requests]);
    for &algorithm in Algorithm::ALL {
        let accepted = |store| {
            let settings = format!("gateways = 2; latency = '1ms'; store = '{store}'");
            run(&settings, rule(algorithm, "100/1d"), &workload)
                .audit
                .accepted
        };
        assert_eq!(
            (accepted("racy"), accepted("shared")),
            (101, 100),
            "{algorithm}"
        );
    }
}

#[test]
fn synced_goes_from_shared_to_local_as_its_interval_grows() {
    let workload = every(7 * MILLISECOND, 3000);
    for &algorithm in Algorithm::ALL {
        let rule = rule(algorithm, "100/10s");
        let synced =
            |interval| format!("gateways = 4; store = 'synced'; sync_interval = '{interval}'");
        assert_eq!(
            decisions(&synced("1ms"), rule, &workload),
            separate_limiters(1, rule, &workload)
        );
        assert_eq!(
            decisions(&synced("1d"), rule, &workload),
            separate_limiters(4, rule, &workload)
        );
        let peaks = ["1ms", "500ms", "1d"]
            .map(|interval| run(&synced(interval), rule, &workload).audit.worst.peak);
        assert!(
            peaks[0] < peaks[1] && peaks[1] < peaks[2],
            "{algorithm}: {peaks:?}"
        );
    }
}

#[test]
fn a_replica_leaks_what_arrives_within_its_lag() {
    // The hundredth request comes at 99 ms, and the replica learns of it one lag later.
    let workload = every(MILLISECOND, 1000);
    for &algorithm in Algorithm::ALL {
        for (lag, accepted) in [(0, 100), (1, 100), (2, 101), (50, 149), (5000, 1000)] {
            let settings = format!("store = 'replicated'; replica_lag = '{lag}ms'");
            let found = run(&settings, rule(algorithm, "100/1d"), &workload);
            assert_eq!(found.audit.accepted, accepted, "{algorithm}, {lag} ms");
            assert_eq!(found.figures.store_calls, 1000 + accepted);
        }
    }
}

#[test]
fn a_replica_decides_on_the_charges_that_are_a_lag_old() {
    for_each_case(|rule, workload, case| {
        let lag = rule.quota.window / 3;
        let settings = format!("store = 'replicated'; replica_lag = '{}us'", lag.0);
        let mut accepted: Vec<crate::trace::Request> = Vec::new();
        for attempt in run(&settings, rule, workload).attempts {
            let request = attempt.request;
            let mut seen = rule.algorithm.new_state();
            for earlier in &accepted {
                if earlier.key == request.key && earlier.time + lag <= request.time {
                    seen.charge(&rule.quota, earlier.time, earlier.cost);
                }
            }
            let has_room =
                request.cost == 0 || seen.allows(&rule.quota, request.time, request.cost);
            assert_eq!(attempt.accepted, has_room, "{case}");
            if has_room && request.cost > 0 {
                accepted.push(request);
            }
        }
    });
}

#[test]
fn every_request_and_attempt_is_accounted_for() {
    let strategies = [
        "immediate",
        "fixed",
        "exponential",
        "full-jitter",
        "equal-jitter",
        "decorrelated-jitter",
        "retry-after",
    ];
    let workload = workload(&[0, 3].map(|start| {
        (0..300)
            .map(|at| (Micros(start) + MILLISECOND * 10 * at, 1))
            .collect()
    }));
    for (index, strategy) in strategies.into_iter().enumerate() {
        for (store, on_failure) in [
            ("shared", "closed"),
            ("racy", "local"),
            ("shared", "open"),
            ("synced", "open"),
        ] {
            let settings = format!(
                "gateways = 3; routing = 'random'; latency = '2ms'; timeout = '5ms'; store = \
                 '{store}'; on_failure = '{on_failure}'; outage = [{{ from = '1s', until = '2s' \
                 }}]; retry = {{ strategy = '{strategy}', attempts = 4 }}"
            );
            let Run {
                attempts,
                figures,
                audit,
            } = run(&settings, rule(Algorithm::ALL[index], "20/1s"), &workload);
            let count = |test: fn(&&Attempt) -> bool| attempts.iter().filter(test).count() as u64;
            assert_eq!(figures.attempts, attempts.len() as u64, "{settings}");
            assert_eq!(count(|attempt| attempt.number == 1), 600, "{settings}");
            assert_eq!(
                count(|attempt| attempt.accepted),
                audit.accepted,
                "{settings}"
            );
            assert_eq!(
                count(|attempt| !attempt.accepted && attempt.number == 4),
                audit.rejected,
                "{settings}"
            );
            assert_eq!(audit.accepted + audit.rejected, 600, "{settings}");
            assert_eq!(
                count(|attempt| attempt.is_fallback),
                figures.policy_accepted + figures.policy_rejected
            );
            assert_eq!(
                figures.retries.bins.iter().sum::<u64>() + 600,
                figures.attempts,
                "{settings}"
            );
        }
    }
}

#[test]
fn each_retry_strategy_waits_as_it_says() {
    // The waits in ms after the first three refusals, as the least and the most over many clients.
    for (strategy, least, most) in [
        ("immediate", [0, 0, 0], [0, 0, 0]),
        ("fixed", [100, 100, 100], [100, 100, 100]),
        ("exponential", [100, 200, 300], [100, 200, 300]),
        ("full-jitter", [0, 0, 0], [100, 200, 300]),
        ("equal-jitter", [50, 100, 150], [100, 200, 300]),
        ("decorrelated-jitter", [100, 100, 100], [300, 300, 300]),
    ] {
        let settings = format!(
            "retry = {{ strategy = '{strategy}', attempts = 4, base = '100ms', cap = '300ms' }}"
        );
        let found = run(
            &settings,
            rule(Algorithm::FixedWindow, "1/1h"),
            &workload(&vec![vec![(Micros::ZERO, 1); 2]; 4000]),
        );
        let mut times = vec![[Micros::ZERO; 4]; 4000];
        for attempt in &found.attempts {
            times[attempt.request.key as usize][usize::from(attempt.number) - 1] =
                attempt.request.time;
        }
        let waits = |made: usize| {
            times
                .iter()
                .map(move |times| (times[made + 1] - times[made] + Micros(500)) / MILLISECOND)
        };
        assert_eq!(
            [0, 1, 2].map(|made| waits(made).min().unwrap()),
            least,
            "{strategy}"
        );
        assert_eq!(
            [0, 1, 2].map(|made| waits(made).max().unwrap()),
            most,
            "{strategy}"
        );
    }
    let found = run(
        "retry.strategy = 'retry-after'",
        rule(Algorithm::TokenBucket, "2/5s"),
        &every(Micros::ZERO, 3),
    );
    assert_eq!(
        (found.attempts[3].request.time, found.audit.rejected),
        (3 * SECOND, 0)
    );
}

#[test]
fn the_failure_policy_decides_only_for_the_shard_that_is_down() {
    let workload = workload(&vec![(0..30).map(|at| (at * SECOND, 1)).collect(); 40]);
    let settings =
        "shards = 2; on_failure = 'closed'; outage = [{ from = '10s', until = '20s', shard = 2 }]";
    let Run { figures, audit, .. } =
        run(settings, rule(Algorithm::SlidingLog, "100/60s"), &workload);
    let keys_down = figures.shards[1].keys;
    assert!((10..30).contains(&keys_down));
    assert_eq!(
        (audit.keys_throttled, figures.policy_rejected),
        (keys_down, 10 * keys_down)
    );
}

#[test]
fn a_slow_store_is_waited_for_only_within_the_timeout() {
    for (timeout, by_policy, longest) in [("50ms", 0, 21_000), ("5ms", 10, 5000)] {
        let settings = format!(
            "latency = '1ms'; timeout = '{timeout}'; outage = [{{ from = '10s', until = '20s', \
             slow = '20ms' }}]"
        );
        let figures = run(
            &settings,
            rule(Algorithm::FixedWindow, "100/60s"),
            &every(SECOND, 30),
        )
        .figures;
        assert_eq!(
            (
                figures.policy_accepted,
                figures.added_latency.percentile(100.0)
            ),
            (by_policy, Micros(longest))
        );
    }
}

#[test]
fn a_failover_gives_back_the_writes_that_it_lost() {
    for &algorithm in Algorithm::ALL {
        let settings = "outage = [{ from = '10s', until = '10s', lose = '3s' }]";
        assert_eq!(
            run(settings, rule(algorithm, "10/1d"), &every(SECOND, 30))
                .audit
                .accepted,
            13,
            "{algorithm}"
        );
    }
}

#[test]
fn only_the_naive_clock_makes_tokens_out_of_skew() {
    let accepted = |clock| {
        let settings = format!("gateways = 2; skew = '5s'; token_bucket_clock = '{clock}'");
        run(
            &settings,
            rule(Algorithm::TokenBucket, "10/10s"),
            &every(MILLISECOND, 1000),
        )
        .audit
        .accepted
    };
    assert_eq!((accepted("naive"), accepted("monotonic")), (1000, 11));
}

#[test]
fn rules_decide_as_in_one_limiter_wherever_every_gateway_knows_everything() {
    let fleets = [
        "gateways = 3",
        "gateways = 3; store = 'racy'; latency = '0s'",
        "store = 'local'",
        "store = 'split'",
        "store = 'synced'",
    ];
    for (case, mut random) in cases(100) {
        let (set, workload) = any_rules(&mut random, small_quota, false);
        for settings in fleets {
            let attempts = run_set(settings, &set, &workload).attempts;
            let found: Vec<_> = attempts.iter().flat_map(|attempt| attempt.ruling).collect();
            let mut found_in_order = found.clone();
            let mut expected = rulings(&workload, &set);
            // A request that meets no rule is answered before others of its instant reach the
            // store.
            for rulings in [&mut found_in_order, &mut expected] {
                rulings.retain(|ruling| ruling.tightest.is_some());
            }
            assert_eq!(found.len() as u64, workload.facts.requests);
            assert_eq!(found_in_order, expected, "case {case}: {settings}");
        }
    }
}

/// Many keys, each of which sends one request at each of these seconds.
fn many_keys(count: usize, seconds: &[u64]) -> Workload {
    let requests: Vec<_> = seconds.iter().map(|&second| (second * SECOND, 1)).collect();
    workload(&vec![requests; count])
}

#[test]
fn a_change_of_shards_moves_the_share_that_theory_gives() {
    let workload = many_keys(10_000, &[0, 2]);
    for (sharding, from, to, share, most_imbalance) in [
        ("'modulo'", 4, 5, 0.8, 1.06),
        ("'modulo'", 4, 8, 0.5, 1.08),
        ("'ring'; virtual_nodes = 1000", 4, 5, 0.2, 1.1),
        ("'ring'; virtual_nodes = 1000", 5, 4, 0.2, 1.1),
        ("'slots'", 4, 5, 0.2, 1.06),
        ("'slots'", 5, 4, 0.2, 1.06),
        ("'slots'", 1, 4, 0.75, 1.06),
    ] {
        let settings = format!(
            "sharding = {sharding}; shards = {from}; reshard = [{{ at = '1s', shards = {to} }}]"
        );
        let found = run(&settings, rule(Algorithm::SlidingLog, "1/1h"), &workload);
        let change = found.figures.resharded.unwrap();
        let moved = change.keys_moved as f64 / 10_000.0;
        assert!((moved - share).abs() < 0.02, "{settings}: {moved}");
        let fullest = found
            .figures
            .shards
            .iter()
            .map(|shard| shard.keys)
            .max()
            .unwrap();
        assert!(
            (fullest * to) as f64 / 10_000.0 < most_imbalance,
            "{settings}: {fullest}"
        );
        // Each key has used its limit, so its second request passes only if it starts afresh.
        let afresh = if sharding == "'slots'" {
            0
        } else {
            change.keys_moved
        };
        assert_eq!(
            (change.extra_accepted, found.audit.accepted),
            (afresh, 10_000 + afresh),
            "{settings}"
        );
    }
}

#[test]
fn a_key_that_moves_back_finds_its_state_unless_the_shard_was_removed() {
    let workload = many_keys(500, &[0, 2, 4]);
    for (ends, middle, fresh_starts) in [(4, 5, 1), (5, 4, 2)] {
        let settings = format!(
            "sharding = 'ring'; shards = {ends}; reshard = [{{ at = '1s', shards = {middle} }}, \
             {{ at = '3s', shards = {ends} }}]"
        );
        let found = run(&settings, rule(Algorithm::SlidingLog, "1/1h"), &workload);
        let change = found.figures.resharded.unwrap();
        assert!(change.keys_moved > 0);
        assert_eq!(change.extra_accepted, fresh_starts * change.keys_moved);
    }
}

#[test]
fn settings_of_shards_and_replicas_that_clash_are_refused() {
    for (settings, words) in [
        ("replica_lag = '1s'", "no replica to lag"),
        ("virtual_nodes = 5", "only a ring has"),
        ("sharding = 'ring'; virtual_nodes = 0", "from 1 to 1,000"),
        ("reshard = [{ at = '1s', shards = 0 }]", "must leave from 1"),
        (
            "reshard = [{ at = '2s', shards = 2 }, { at = '1s', shards = 3 }]",
            "in order",
        ),
        (
            "store = 'racy'; reshard = [{ at = '1s', shards = 2 }]",
            "needs the shared store",
        ),
    ] {
        let fleet: Fleet = toml::from_str(&settings.replace("; ", "\n")).unwrap();
        let error = fleet.check(Algorithm::ALL).unwrap_err().to_string();
        assert!(error.contains(words), "{settings}: {error}");
    }
}

#[test]
fn cas_with_no_latency_decides_as_the_shared_store_does() {
    for (case, mut random) in cases(40) {
        let quota = small_quota(&mut random);
        let workload = workload(&[requests(&mut random, &quota, true)]);
        for &algorithm in Algorithm::ALL {
            let on = |store| decisions(store, Rule { algorithm, quota }, &workload);
            assert_eq!(
                on("store = 'cas'; latency = '0s'"),
                on("store = 'shared'"),
                "case {case}"
            );
        }
    }
}

#[test]
fn cas_lets_one_of_several_rivals_through_in_each_round() {
    let rule = Rule {
        algorithm: Algorithm::SlidingLog,
        quota: Quota::per(3, SECOND).unwrap(),
    };
    let settings = "store = 'cas'; latency = '1ms'; on_failure = 'closed'";
    let five = run(settings, rule, &workload(&[vec![(Micros::ZERO, 1); 5]]));
    // Of five, then four, then three rivals, one wins. The last two then find no room.
    assert_eq!(
        (five.audit.accepted, five.figures.cas_retries),
        (3, 4 + 3 + 2)
    );
    assert_eq!(five.figures.store_calls, 2 * (5 + 4 + 3) + 2);
    assert_eq!(
        five.figures.added_latency.percentile(100.0) / MILLISECOND,
        7
    );

    let roomy = Rule {
        quota: Quota::per(100, SECOND).unwrap(),
        ..rule
    };
    let crowd = run(settings, roomy, &workload(&[vec![(Micros::ZERO, 1); 30]]));
    assert_eq!(
        (crowd.audit.accepted, crowd.figures.policy_rejected),
        (21, 9)
    );
}
