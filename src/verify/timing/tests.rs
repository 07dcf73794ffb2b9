use rand::RngExt;

use super::{Accounts, Sighting};
use crate::algorithm::Algorithm;
use crate::gateway::{haproxy, nginx};
use crate::model::random::{Random, stream};
use crate::model::{Micros, Quota};
use crate::policy::{Counting, Policy, RuleSet, Ruling, WrittenRule};
use crate::replay::{Wanted, in_time_order};
use crate::trace::{Budget, Collector, Workload};

const WINDOW: u64 = 10_000;

fn traffic(random: &mut Random, highest_cost: u64) -> Workload {
    let mut collector = Collector::new(Budget::unlimited());
    let mut time = 10 * WINDOW;
    for _ in 0..150 {
        let scale = [0, 200, 200, WINDOW / 3, 3 * WINDOW][random.random_range(0..5)];
        time +=
            random.random_range(0..=scale) * u64::from(scale < WINDOW || random.random_bool(0.1));
        let cost = random.random_range(1..=highest_cost);
        collector.push(Micros(time), b"key", cost).unwrap();
    }
    collector.finish().unwrap()
}

fn rule(limit: u64, window: u64) -> WrittenRule {
    WrittenRule::new(limit.to_string(), Quota::new(limit, window).unwrap())
}

fn set(rules: Vec<WrittenRule>, algorithm: Algorithm) -> RuleSet {
    Policy::new("policy".into(), rules, Vec::new()).following(algorithm)
}

/// Decides the requests, and sees each through an interval that is at most `blur` to either side.
fn seen(
    set: &RuleSet,
    workload: &Workload,
    blur: u64,
    random: &mut Random,
) -> (Vec<Sighting>, Vec<Ruling>) {
    let (mut sightings, mut rulings) = (Vec::new(), Vec::new());
    let wanted = Wanted {
        rulings: true,
        footprint: None,
    };
    in_time_order(workload, set, wanted, |decided| {
        // A few slow requests among fast ones give intervals that lie inside one another.
        let blur = if random.random_bool(0.2) {
            blur
        } else {
            blur / 50
        };
        sightings.push(Sighting {
            earliest: decided.request.time - Micros(random.random_range(0..=blur)),
            latest: decided.request.time + Micros(random.random_range(0..=blur)),
            is_refused: decided.verdict.is_err(),
        });
        rulings.extend(decided.ruling);
        Ok(std::ops::ControlFlow::Continue(()))
    })
    .unwrap();
    (sightings, rulings)
}

#[test]
fn a_right_limiter_is_never_contradicted() {
    for seed in 0..150 {
        let random = &mut stream(seed, "right", 0);
        let workload = traffic(random, [1, 7][seed as usize % 2]);
        let blur = [0, 30, 1000, 2 * WINDOW][random.random_range(0..4)];
        for &algorithm in Algorithm::ALL {
            let first = WrittenRule {
                ban: random.random_bool(0.3).then_some(Micros(WINDOW * 3 / 2)),
                counts_refused: !algorithm.has_burst() && random.random_bool(0.3),
                ..rule(6, WINDOW)
            };
            let second = random.random_bool(0.4).then(|| rule(14, 4 * WINDOW));
            let set = set([first].into_iter().chain(second).collect(), algorithm);
            let (sightings, rulings) = seen(&set, &workload, blur, random);
            let accounts = Accounts::of(&set, &workload).unwrap();
            assert_eq!(
                accounts.judge(&set, &sightings).count(),
                0,
                "{algorithm}, seed {seed}"
            );

            let ranges = accounts.plausible(&set, &sightings);
            for (row, (ruling, ranges)) in rulings.iter().zip(ranges).enumerate() {
                let place = format!("{algorithm}, seed {seed}, row {row}");
                let told = ruling.decision;
                let tightest = &ranges[usize::from(ruling.tightest.unwrap())];
                assert!(tightest.remaining.contains(&told.remaining), "{place}");
                assert!(Micros(told.reset_us) <= *tightest.reset.end(), "{place}");
                if let Some(wait) = told.retry_after_us.filter(|_| !told.accepted).map(Micros) {
                    let waits = || ranges.iter().flat_map(|range| range.wait.clone());
                    assert!(waits().all(|range| *range.start() <= wait), "{place}");
                    assert!(waits().any(|range| *range.end() >= wait), "{place}");
                }
            }
        }
    }
}

#[test]
fn a_wrong_limit_or_a_missing_ban_is_contradicted() {
    for seed in 0..10 {
        let random = &mut stream(seed, "wrong", 0);
        let workload = traffic(random, 1);
        for &algorithm in Algorithm::ALL {
            let banning = WrittenRule {
                ban: Some(Micros(2 * WINDOW)),
                ..rule(6, WINDOW)
            };
            for (claimed, real_limit) in [(rule(6, WINDOW), 3), (rule(6, WINDOW), 12), (banning, 6)]
            {
                let real = set(vec![rule(real_limit, WINDOW)], algorithm);
                let (sightings, _) = seen(&real, &workload, 30, random);
                let claimed = set(vec![claimed], algorithm);
                let accounts = Accounts::of(&claimed, &workload).unwrap();
                let found = accounts.judge(&claimed, &sightings).count();
                assert!(found > 0, "{algorithm} at {real_limit}, seed {seed}");
            }
        }
    }
}

#[test]
fn a_gateways_own_counting_is_never_contradicted() {
    const SCALE: u64 = 200;
    for seed in 0..60 {
        let random = &mut stream(seed, "native", 0);
        let mut collector = Collector::new(Budget::unlimited());
        for &time in &traffic(random, 1).in_memory().unwrap().0.times {
            collector
                .push(time * SCALE / 1000 * 1000, b"key", 1)
                .unwrap();
        }
        let workload = collector.finish().unwrap();
        for (native, algorithm) in [
            (&nginx::COUNTING, Algorithm::TokenBucket),
            (&haproxy::COUNTING, Algorithm::SlidingCounter),
        ] {
            let set = set(
                vec![WrittenRule {
                    counting: Counting::Natively(native),
                    ..rule(1 + seed % 7, WINDOW * SCALE)
                }],
                algorithm,
            );
            let (sightings, _) = seen(&set, &workload, 50_000 * (seed % 2), random);
            let accounts = Accounts::of(&set, &workload).unwrap();
            assert_eq!(
                accounts.judge(&set, &sightings).count(),
                0,
                "{native:?}, seed {seed}"
            );
        }
    }
}
