//! Checks that the two replay paths agree, and that a set of rules behaves as defined.

use std::collections::HashMap;
use std::ops::ControlFlow;

use super::*;
use crate::algorithm::{Algorithm, Limiter};
use crate::audit::{Detail, Grid};
use crate::model::random::Random;
use crate::model::{Decision, Silent};
use crate::rules::{Rule, RuleSet, Scope, ScopedRule};
use crate::testing::{cases, one_of, requests, small_policy, workload};
use crate::trace::Workload;

fn any_case(random: &mut Random, scopes: &[Scope]) -> (RuleSet, Workload) {
    let any_rule = |&scope: &Scope| {
        let rule = Rule {
            algorithm: one_of(random, Algorithm::ALL),
            policy: small_policy(random),
        };
        ScopedRule { rule, scope }
    };
    let rules: Vec<ScopedRule> = scopes.iter().map(any_rule).collect();
    let keys =
        [true, false, true].map(|weighted| requests(random, &rules[0].rule.policy, weighted));
    (RuleSet::new(rules[0], &rules[1..]), workload(&keys))
}

fn decisions(workload: &Workload, set: &RuleSet) -> Vec<Decision> {
    let mut decisions = Vec::new();
    let keep = |decided: Decided| {
        decisions.extend(decided.decision);
        Ok(ControlFlow::Continue(()))
    };
    in_time_order(
        workload,
        set,
        Wanted {
            decisions: true,
            footprint: None,
        },
        keep,
    )
    .unwrap();
    decisions
}

#[test]
fn rules_that_share_a_key_give_the_same_figures_on_both_paths() {
    let figures = |Measured { audit, memory, .. }: Measured| {
        let counts = [
            audit.accepted,
            audit.leaked,
            audit.wrongly_rejected,
            audit.keys_throttled,
        ];
        (
            counts,
            audit.worst.peak,
            audit.max_delay,
            memory.unwrap().bytes,
        )
    };
    for (case, mut random) in cases(300) {
        let scope = one_of(&mut random, &[Scope::Key, Scope::Global]);
        let (set, workload) = any_case(&mut random, &vec![scope; 1 + case as usize % 3]);
        let detail = Detail::Full(Grid::covering(
            &workload.facts,
            set.first().rule.policy.window,
        ));
        let by_key = measure(&workload, std::slice::from_ref(&set), detail, &Silent)
            .unwrap()
            .remove(0);
        let in_order = measure::through_outcomes(&workload, &set, detail).unwrap();
        assert_eq!(figures(by_key), figures(in_order), "case {case}");
    }
}

#[test]
fn a_request_passes_only_if_every_rule_has_room_and_a_refusal_charges_none() {
    let mut split_verdicts = 0;
    for (case, mut random) in cases(300) {
        let (set, workload) = any_case(&mut random, &[Scope::Key, Scope::Global, Scope::Key]);
        let mut states = HashMap::new();
        for (request, found) in workload
            .in_memory()
            .unwrap()
            .0
            .iter()
            .zip(decisions(&workload, &set))
        {
            // Each rule decides on a copy of its state, and the copies are kept only if all accept.
            let mut tried = Vec::new();
            for (index, ScopedRule { rule, scope }) in set.rules().iter().enumerate() {
                let place = (index, (*scope == Scope::Key).then_some(request.key));
                let mut state = states
                    .get(&place)
                    .cloned()
                    .unwrap_or_else(|| rule.algorithm.new_state());
                let decision = state.decide(&rule.policy, request.time, request.cost);
                tried.push((place, state, decision));
            }
            let alone: Vec<Decision> = tried.iter().map(|(.., decision)| *decision).collect();
            let waits: Option<Vec<u64>> = alone
                .iter()
                .map(|decision| decision.retry_after_us)
                .collect();
            assert_eq!(
                found.accepted,
                alone.iter().all(|decision| decision.accepted),
                "case {case}"
            );
            assert_eq!(
                found.retry_after_us,
                waits.and_then(|waits| waits.into_iter().max()),
                "case {case}"
            );
            if found.accepted {
                assert_eq!(
                    Some(found.delay_us),
                    alone.iter().map(|decision| decision.delay_us).max()
                );
                states.extend(tried.into_iter().map(|(place, state, _)| (place, state)));
            }
            split_verdicts += usize::from(
                alone
                    .iter()
                    .any(|decision| decision.accepted != found.accepted),
            );
        }
    }
    assert!(split_verdicts > 1000, "{split_verdicts}");
}
