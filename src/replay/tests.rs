//! Checks that the replay paths agree, and that each rule's audit is right.

use std::collections::{BTreeMap, BTreeSet};

use super::*;
use crate::algorithm::Algorithm;
use crate::audit::{Audit, Detail, Grid};
use crate::model::{Micros, Silent};
use crate::policy::{Policy, Rule, RuleSet, Scope, Selector};
use crate::testing::{
    any_rules, brute_peak, cases, one_of, requests, rulings, small_quota, workload,
};
use crate::trace::Workload;

fn full_detail(workload: &Workload, set: &RuleSet) -> Detail {
    Detail::Full(Grid::covering(&workload.facts, set.lead().quota.window))
}

fn measured(workload: &Workload, set: &RuleSet) -> Measured {
    measure(workload, &[set], full_detail(workload, set), &Silent)
        .unwrap()
        .remove(0)
}

fn figures(audit: &Audit) -> [u64; 7] {
    [
        audit.accepted,
        audit.rejected,
        audit.leaked,
        audit.wrongly_rejected,
        audit.keys_throttled,
        audit.worst.peak,
        audit.max_delay.0,
    ]
}

#[test]
fn the_fast_loop_gives_the_figures_of_the_general_one() {
    for (case, mut random) in cases(300) {
        let rule = Rule {
            algorithm: one_of(&mut random, Algorithm::ALL),
            quota: small_quota(&mut random),
        };
        let plain = RuleSet::of_one(rule, one_of(&mut random, &[Scope::Key, Scope::Global]));
        // A group of one changes no decision, but makes the policy more than plain.
        let mut general = plain.policy.clone();
        general.rules_mut()[0].group = Some("alone".into());
        let general = general.following(rule.algorithm);
        let workload = workload(
            &[true, false, true].map(|weighted| requests(&mut random, &rule.quota, weighted)),
        );
        let [plain, general] = [plain, general].map(|set| {
            let Measured {
                audit,
                rules,
                memory,
                ..
            } = measured(&workload, &set);
            let rule = &rules[0];
            let of_the_rule = (
                rule.audit.worst.peak,
                rule.audit.leaked,
                rule.rejected,
                rule.refused_alone,
                rule.keys_throttled,
            );
            let refused = rule.refused.top().to_vec();
            (
                figures(&audit),
                audit.burst_profile,
                memory.unwrap().bytes,
                of_the_rule,
                refused,
            )
        });
        assert_eq!(plain, general, "case {case}");
    }
}

/// Algorithms that run together share one audit of the keys that are far below the limit.
#[test]
fn algorithms_give_the_same_figures_together_as_alone() {
    let all_figures = |Measured { audit, memory, .. }: Measured| {
        let worst = (audit.worst.key.clone(), audit.worst.start);
        let served = audit.served.clone().unwrap().bins;
        let memory = memory.map(|peak| (peak.bytes, peak.at));
        (figures(&audit), audit.burst_profile, worst, served, memory)
    };
    let mut calm_cases = 0;
    for (case, mut random) in cases(300) {
        let quota = small_quota(&mut random);
        let weighted = case % 3 == 0;
        let keys = [1, 3, 7, 20].map(|thinning| {
            let all = requests(&mut random, &quota, weighted);
            all.into_iter().step_by(thinning).collect::<Vec<_>>()
        });
        let reach = |key: &Vec<_>| brute_peak(key, 2 * quota.window);
        calm_cases += u32::from(keys.iter().any(|key| is_out_of_reach(reach(key), &quota)));
        let workload = workload(&keys);
        let set_of = |&algorithm| RuleSet::of_one(Rule { algorithm, quota }, Scope::Key);
        let sets: Vec<RuleSet> = Algorithm::ALL.iter().map(set_of).collect();
        let detail = full_detail(&workload, &sets[0]);
        let together = measure(&workload, &Vec::from_iter(&sets), detail, &Silent).unwrap();
        for (set, together) in sets.iter().zip(together) {
            let alone = measured(&workload, set);
            assert_eq!(all_figures(together), all_figures(alone), "case {case}");
        }
    }
    assert!(calm_cases > 100, "{calm_cases}");
}

/// The quick path for this policy must give the figures of a replay in time order.
fn assert_as_in_time_order(workload: &Workload, set: &RuleSet, case: u64) {
    let all_figures = |Measured {
                           audit,
                           rules,
                           memory,
                           ..
                       }: Measured| {
        let of_rule = |rule: &RuleAudit| {
            (
                figures(&rule.audit),
                rule.rejected,
                rule.refused_alone,
                rule.refused.count(),
            )
        };
        (
            figures(&audit),
            rules.iter().map(of_rule).collect::<Vec<_>>(),
            memory.unwrap().bytes,
        )
    };
    let in_order = measure::through_outcomes(workload, set, full_detail(workload, set));
    assert_eq!(
        all_figures(measured(workload, set)),
        all_figures(in_order.unwrap()),
        "case {case}"
    );
}

#[test]
fn rules_that_share_a_key_give_the_same_figures_on_both_paths() {
    for (case, mut random) in cases(300) {
        let (set, workload) = any_rules(&mut random, small_quota, true);
        assert_as_in_time_order(&workload, &set, case);
    }
}

#[test]
fn stacked_limits_give_the_same_figures_on_both_paths() {
    for (case, mut random) in cases(300) {
        let quotas = [(); 3].map(|()| small_quota(&mut random));
        let limit_of = |quota| Policy::of_limit(quota, Scope::Key).lead().clone();
        let policy = Policy::new("stack".into(), quotas.map(limit_of).into(), Vec::new());
        let set = policy.following(one_of(&mut random, Algorithm::ALL));
        let workload = workload(&quotas.map(|quota| requests(&mut random, &quota, false)));
        assert_as_in_time_order(&workload, &set, case);
    }
}

#[test]
fn each_rules_figures_are_those_of_a_plain_count_over_the_rulings() {
    for (case, mut random) in cases(200) {
        let (set, workload) = any_rules(&mut random, small_quota, false);
        let selector = Selector::new(&set, &workload.legend);
        let rulings = rulings(&workload, &set);
        let columns = workload.in_memory().unwrap().0;
        let found = measured(&workload, &set);
        for (rule, found) in (0..).zip(&found.rules) {
            let mut applied = 0;
            let mut refused_keys = Vec::new();
            let mut served = BTreeMap::<_, Vec<_>>::new();
            let mut claims = Vec::new();
            for (row, ruling) in rulings.iter().enumerate() {
                selector.select_row(&mut claims, columns, row);
                let Some(claim) = claims.iter().find(|claim| claim.rule == rule) else {
                    continue;
                };
                applied += 1;
                let at = columns.times[row] + Micros(ruling.decision.delay_us);
                match ruling.refusal {
                    None => served
                        .entry(claim.key)
                        .or_default()
                        .push((at, claim.final_cost)),
                    Some(refusal) if refusal.rule == rule => refused_keys.push(claim.key),
                    Some(_) => {}
                }
            }
            let window = found.audit.reference.window;
            let peak = served.values().map(|key| brute_peak(key, window)).max();
            let keys = BTreeSet::from_iter(&refused_keys).len() as u64;
            assert_eq!(
                [
                    found.audit.requests(),
                    found.rejected,
                    found.keys_throttled,
                    found.audit.worst.peak
                ],
                [applied, refused_keys.len() as u64, keys, peak.unwrap_or(0)],
                "case {case}, rule {rule}"
            );
        }
        assert_eq!(
            found.audit.rejected,
            found.rules.iter().map(|rule| rule.rejected).sum::<u64>()
        );
    }
}

#[test]
fn the_order_of_the_rules_changes_no_outcome() {
    let mut renamed_refusals = 0;
    for (case, mut random) in cases(200) {
        let (mut set, workload) = any_rules(&mut random, small_quota, false);
        set.policy
            .rules_mut()
            .iter_mut()
            .for_each(|rule| rule.group = None);
        let mut reversed = set.policy.clone();
        reversed.rules_mut().reverse();
        let reversed = reversed.following(Algorithm::Gcra);
        for (one, other) in rulings(&workload, &set)
            .iter()
            .zip(rulings(&workload, &reversed))
        {
            let [ours, theirs] = [one.decision, other.decision].map(|decision| {
                (
                    decision.accepted,
                    decision.delay_us,
                    decision.retry_after_us,
                )
            });
            assert_eq!(ours, theirs, "case {case}");
            if let Some((first, last)) = one.refusal.zip(other.refusal) {
                let is_renamed = set.name_of(first.rule) != reversed.name_of(last.rule);
                assert_eq!(is_renamed, !first.is_alone, "case {case}");
                renamed_refusals += usize::from(is_renamed);
            }
        }
    }
    assert!(renamed_refusals > 1000, "{renamed_refusals}");
}
