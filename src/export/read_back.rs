//! Holds a patched configuration against the policy that it is to enforce, request by request.
//!
//! It compares the limits that each request meets, and not the decisions. A request that the gateway
//! answers before its limiter uses nothing up, and so would change later decisions.

use foldhash::HashMap;

use super::Export;
use crate::algorithm::Algorithm;
use crate::gateway::Patched;
use crate::model::text::{listed, quoted};
use crate::model::{Result, bad_input};
use crate::option_name::OptionName;
use crate::policy::{Claim, RuleId, Selector};
use crate::trace::{KeyId, Workload};

/// Which of the patched configuration's keys stands for each of the policy's, and the other way round.
#[derive(Default)]
struct Pairing([HashMap<(RuleId, KeyId), KeyId>; 2]);

impl Pairing {
    /// Returns whether the two keys have always come together.
    fn holds(&mut self, rule: RuleId, keys: [KeyId; 2]) -> bool {
        (0..2).all(|side| {
            *self.0[side]
                .entry((rule, keys[side]))
                .or_insert(keys[1 - side])
                == keys[1 - side]
        })
    }
}

/// Returns how many requests the gateway answers before its limiter.
pub fn check(export: &Export, patched: &Patched, workload: &Workload) -> Result<u64> {
    let columns = workload.in_memory()?.0;
    let [meant_set, found_set] =
        [&export.counted, &patched.policy].map(|policy| policy.following(Algorithm::TokenBucket));
    let [meant, found] = [&meant_set, &found_set].map(|set| Selector::new(set, &workload.legend));
    let rule_for = |claim: &Claim| {
        patched
            .rule_names
            .iter()
            .position(|name| name == found_set.name_of(claim.rule))
    };
    let (mut meant_claims, mut found_claims) = (Vec::new(), Vec::new());
    let (mut pairing, mut answered_early) = (Pairing::default(), 0);
    for row in 0..columns.len() {
        if found.route(columns.extras.profile(row)).is_none() {
            answered_early += 1;
            continue;
        }
        meant.select_row(&mut meant_claims, columns, row);
        found.select_row(&mut found_claims, columns, row);
        meant_claims.retain(|claim| {
            !export.written.passes_keyless || meant.key_name(claim, &columns.names) != b"-"
        });
        // The files' own limits on requests in flight may have stayed.
        found_claims.retain(|claim| rule_for(claim).is_some() || !claim.terms.is_concurrent());
        let mut is_the_same = |one: &Claim, other: &Claim| {
            let [ours, theirs] = [one, other].map(|claim| claim.terms.quota);
            rule_for(other) == Some(one.rule.into())
                && ours.burst == theirs.burst
                && ours.rate().time_of(1) == theirs.rate().time_of(1)
                && pairing.holds(one.rule, [one.key, other.key])
        };
        let all_agree = meant_claims.len() == found_claims.len()
            && meant_claims
                .iter()
                .all(|one| found_claims.iter().any(|other| is_the_same(one, other)));
        if !all_agree {
            let describe = |selector: &Selector, claims: &[Claim]| {
                let each = |claim: &Claim| {
                    format!(
                        "{} as {}",
                        quoted(selector.set.name_of(claim.rule)),
                        quoted(selector.key_name(claim, &columns.names))
                    )
                };
                if claims.is_empty() {
                    "no limit".into()
                } else {
                    listed(claims.iter().map(each))
                }
            };
            return Err(bad_input!([
                format!(
                    "the patch is not printed, since read back it differs from the policy. The request \
                     from {} at {} should meet {}, but would meet {}. Check that each field is what \
                     nginx has when a request comes; behind a proxy, give ",
                    quoted(columns.names.name(columns.keys[row])),
                    workload.facts.clock().show(columns.times[row]),
                    describe(&meant, &meant_claims),
                    describe(&found, &found_claims)
                ),
                OptionName::TrustedProxies
            ]));
        }
    }
    Ok(answered_early)
}
