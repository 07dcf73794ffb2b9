//! Seeded inputs for the property tests. A failure names its case, which is also its seed.

use std::ops::ControlFlow;
use std::sync::Arc;

use rand::RngExt;
use rand::seq::IndexedRandom;

use crate::algorithm::Algorithm;
use crate::model::random::{Random, stream};
use crate::model::time::{DAY, MAX_DURATION, MAX_TIME, MICROSECOND, seconds};
use crate::model::{MAX_AMOUNT, Micros, Place, Quota};
use crate::policy::{Condition, Policy, RuleCost, RuleKey, RuleSet, Ruling, WrittenRule};
use crate::replay::{Wanted, in_time_order};
use crate::trace::extras::{KeyRecipe, Wants};
use crate::trace::{Budget, Collector, Workload};

pub fn cases(count: u64) -> impl Iterator<Item = (u64, Random)> {
    (0..count).map(|case| (case, stream(case, "test", 0)))
}

pub fn one_of<T: Clone>(random: &mut Random, choices: &[T]) -> T {
    choices.choose(random).unwrap().clone()
}

pub fn small_quota(random: &mut Random) -> Quota {
    let quota = Quota::per(
        random.random_range(1..=12),
        one_of(
            random,
            &[Micros(1000), Micros(1001), Micros(7919), Micros(10_000_000)],
        ),
    );
    let quota = quota
        .unwrap()
        .with_sub_windows(one_of(random, &[1, 3, 60]))
        .unwrap();
    if random.random() {
        quota.with_burst(random.random_range(1..=20)).unwrap()
    } else {
        quota
    }
}

/// Makes a policy that is often at the extremes allowed, where products exceed 2^53 and 2^64.
pub fn extreme_quota(random: &mut Random) -> Quota {
    let amount = |random: &mut Random| {
        let any = random.random_range(1..=MAX_AMOUNT);
        one_of(random, &[1, 3, 999_999_937, MAX_AMOUNT, any])
    };
    let any_window = random.random_range(1000..=366 * DAY.0);
    let quota = Quota::per(
        amount(random),
        one_of(random, &[Micros(1000), DAY, 366 * DAY, Micros(any_window)]),
    )
    .unwrap();
    let quota = quota
        .with_sub_windows(one_of(random, &[1, 7, 60, 1000]))
        .unwrap();
    quota.with_burst(amount(random)).unwrap_or(quota)
}

/// Generates one key's times and costs. The times bunch up, and fall on and beside the instants
/// where decisions change.
pub fn requests(random: &mut Random, quota: &Quota, weighted: bool) -> Vec<(Micros, u64)> {
    let Quota {
        limit,
        window,
        burst,
        ..
    } = *quota;
    let mut time = one_of(
        random,
        &[
            Micros::ZERO,
            Micros(1_800_000_000_000_000),
            MAX_TIME - 20 * window,
        ],
    );
    let request = |_| {
        let to_edge = window - time % window;
        let step = window / limit;
        let any = Micros(random.random_range(0..window.0));
        let gaps = [
            Micros::ZERO,
            Micros::ZERO,
            Micros::ZERO,
            Micros::ZERO,
            Micros::ZERO,
            MICROSECOND,
            step,
            step + MICROSECOND,
            any / 8,
            any / 3,
            to_edge - MICROSECOND,
            to_edge,
            window - MICROSECOND,
            window,
        ];
        time = MAX_TIME.min(time + one_of(random, &gaps));
        let any = random.random_range(0..=limit.max(burst));
        let costs = [0, 1, 1, 2, any, any / 4, limit, burst, limit + 1];
        (
            time,
            if weighted {
                one_of(random, &costs).min(MAX_AMOUNT)
            } else {
                1
            },
        )
    };
    (0..80).map(request).collect()
}

/// Builds a workload from each key's times and costs. The keys are named `k0`, `k1` and so on.
pub fn workload(keys: &[Vec<(Micros, u64)>]) -> Workload {
    let mut collector = Collector::new(Budget::default());
    for (number, requests) in keys.iter().enumerate() {
        let name = format!("k{number}");
        requests
            .iter()
            .for_each(|&(time, cost)| collector.push(time, name.as_bytes(), cost).unwrap());
    }
    collector.finish().unwrap()
}

/// Finds the most cost in any half-open span, in the slow and obvious way.
pub fn brute_peak(served: &[(Micros, u64)], span: Micros) -> u64 {
    let from = |start| {
        served
            .iter()
            .filter(move |(time, _)| (start..start + span).contains(time))
    };
    served
        .iter()
        .map(|&(start, _)| from(start).map(|(_, cost)| cost).sum())
        .max()
        .unwrap_or(0)
}

fn condition(text: &str) -> Condition {
    Condition {
        filter: text.parse().unwrap(),
        text: text.into(),
        place: Place::default(),
    }
}

fn any_rule(random: &mut Random, name: String, quota: Quota, shares_a_key: bool) -> WrittenRule {
    let algorithm = one_of(random, Algorithm::ALL);
    let field = |name: &str| {
        RuleKey::Made(
            KeyRecipe {
                fields: vec![name.into()],
                prefix: None,
            },
            Place::default(),
        )
    };
    let keys = [
        RuleKey::Client,
        field("key"),
        RuleKey::Global,
        field("account"),
    ];
    let costs = [
        RuleCost::Request,
        RuleCost::Fixed(2),
        RuleCost::parse("tokens", Place::default()).unwrap(),
    ];
    let conditions = one_of(
        random,
        &[&[][..], &[], &["path=/a"], &["path!=/a", "account~1"]],
    );
    // Counted refusals may add up to more than the scripts hold exactly.
    let may_count = !algorithm.has_burst() && quota.limit < 1000;
    let settles = random.random_bool(0.4);
    let reserves = ["0", "1", "guess", "guess - tokens + 2"];
    let reserve = RuleCost::parse(one_of(random, &reserves), Place::default()).unwrap();
    let rate = WrittenRule {
        reserve: Some(reserve).filter(|_| settles),
        count_if: Vec::from_iter((settles && random.random()).then(|| condition("account!=a2"))),
        algorithm: Some(algorithm),
        key: one_of(random, &keys[..if shares_a_key { 2 } else { 4 }]),
        cost: one_of(random, &costs),
        conditions: conditions.iter().copied().map(condition).collect(),
        group: random.random_bool(0.3).then(|| "tier".into()),
        ban: random.random_bool(0.3).then(|| quota.window / 2),
        counts_refused: may_count && random.random_bool(0.4),
        ..WrittenRule::new(
            name,
            quota
                .with_at_once(one_of(random, &[1, 1, 3, MAX_AMOUNT]))
                .unwrap(),
        )
    };
    if random.random_bool(0.8) {
        return rate;
    }
    WrittenRule {
        key: rate.key,
        conditions: rate.conditions,
        group: rate.group,
        ban: rate.ban,
        ..WrittenRule::concurrent(rate.name, random.random_range(1..=4)).unwrap()
    }
}

/// Makes one to six rules of every kind, and three clients' requests with fields for them.
pub fn any_rules(
    random: &mut Random,
    any_quota: fn(&mut Random) -> Quota,
    shares_a_key: bool,
) -> (RuleSet, Workload) {
    let first = any_quota(random);
    let mut rules = Vec::new();
    for number in 0..random.random_range(1..=6) {
        let other = any_quota(random);
        let is_alike = number == 0 || (other.limit < 1000) != (first.limit < 1000);
        let name = format!("it's \\ \u{e9} {number}");
        rules.push(any_rule(
            random,
            name,
            if is_alike { first } else { other },
            shares_a_key,
        ));
    }
    let policy = Policy::new("test".into(), rules, vec![condition("path=/health")]);
    let mut wants = Wants::default();
    policy.add_to(&mut wants).unwrap();
    let wants = Arc::new(wants);
    let mut collector = Collector::wanting(Arc::clone(&wants), Budget::default());
    for client in ["k0", "k1", "k2"] {
        let weighted = random.random();
        for (time, cost) in requests(random, &first, weighted) {
            let value = |field: &crate::trace::extras::WantedField| match field.name.as_str() {
                "key" => client.into(),
                "path" => one_of(random, &["/a", "/a", "/b", "/b", "/health"]).into(),
                "account" => one_of(random, &["a1", "a2", "k1", "-"]).into(),
                "duration" => {
                    seconds((first.window / 4 * random.random_range(0..=4)).min(MAX_DURATION))
                }
                _ => random.random_range(0..=first.limit / 2 + 1).to_string(),
            };
            let fields: Vec<String> = wants.fields.iter().map(value).collect();
            collector
                .push_with(time, client.as_bytes(), cost, &fields[..])
                .unwrap();
        }
    }
    (
        policy.following(Algorithm::Gcra),
        collector.finish().unwrap(),
    )
}

/// The whole ruling on each request, in time order.
pub fn rulings(workload: &Workload, set: &RuleSet) -> Vec<Ruling> {
    let mut rulings = Vec::new();
    let wanted = Wanted {
        rulings: true,
        footprint: None,
    };
    in_time_order(workload, set, wanted, |decided| {
        rulings.extend(decided.ruling);
        Ok(ControlFlow::Continue(()))
    })
    .unwrap();
    rulings
}
