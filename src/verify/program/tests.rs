use super::imitation::Imitation;
use super::request::expected;
use super::trials::{Setup, trials};
use crate::algorithm::Algorithm;
use crate::model::Quota;
use crate::model::time::{MICROSECOND, MILLISECOND};
use crate::policy::Rule;

fn setups() -> impl Iterator<Item = Setup> {
    let quota = |text: &str, burst| text.parse::<Quota>().unwrap().with_burst(burst).unwrap();
    let policies = [
        quota("10/1s", 10),
        quota("3/7s", 8),
        quota("100/1m", 2),
        quota("2/366d", 2),
    ];
    let manners = [
        (false, MICROSECOND),
        (true, MICROSECOND),
        (true, MILLISECOND),
    ];
    policies.into_iter().flat_map(move |quota| {
        manners.map(|(is_weighted, tick)| Setup {
            quota,
            is_weighted,
            tick,
            seed: 1,
        })
    })
}

/// An algorithm's decisions on all the trials.
fn decisions(setup: Setup, algorithm: Algorithm) -> Vec<bool> {
    let quota = setup.quota;
    let mut all = Vec::new();
    for trial in trials(setup).unwrap() {
        let decided = expected(Rule { algorithm, quota }, &trial.requests);
        all.extend(decided.map(|decision| decision.accepted));
    }
    all
}

#[test]
fn an_imitation_with_no_quirk_is_the_real_algorithm() {
    for setup in setups() {
        for &algorithm in Algorithm::ALL {
            let quota = setup.quota;
            let imitation = Imitation::plain(Rule { algorithm, quota });
            let trials = trials(setup).unwrap();
            let imitated = trials
                .iter()
                .flat_map(|trial| imitation.decide(&trial.requests));
            assert!(
                imitated.eq(decisions(setup, algorithm)),
                "{algorithm} at {quota}"
            );
        }
    }
}

#[test]
fn the_trials_tell_all_algorithms_apart_but_the_buckets() {
    for setup in setups() {
        for (index, &one) in Algorithm::ALL.iter().enumerate() {
            for &other in &Algorithm::ALL[..index] {
                assert_eq!(
                    decisions(setup, one) == decisions(setup, other),
                    one.has_burst() && other.has_burst(),
                    "{one} and {other} at {}",
                    setup.quota
                );
            }
        }
    }
}

#[test]
fn trials_keep_to_the_clock_and_to_unit_costs() {
    for setup in setups() {
        for trial in trials(setup).unwrap() {
            assert!(trial.requests.is_sorted_by_key(|request| request.time));
            for request in trial.requests {
                assert!(request.time.is_multiple_of(setup.tick));
                assert!(request.cost == 1 || setup.is_weighted && request.cost > 0);
            }
        }
    }
}
