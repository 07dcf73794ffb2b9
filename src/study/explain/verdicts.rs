//! Each rule's part in deciding a request.

use serde::Serialize;

use crate::algorithm::{Limiter, Reasoning};
use crate::model::{Micros, Result};
use crate::policy::{
    Account, Accounts, Claim, RuleId, RuleSet, Ruling, Selector, Tables, Terms, Unsettled, admit,
    charge_for, report, settle_rows,
};
use crate::trace::Workload;

pub struct RuleVerdict {
    pub ruling: Ruling,
    pub checks: Vec<RuleCheck>,
    /// The exemption that kept every rule away, if one did.
    pub exemption: Option<String>,
}

/// What one rule made of a request.
pub struct RuleCheck {
    pub rule: RuleId,
    pub terms: Terms,
    pub key: Vec<u8>,
    pub cost: u64,
    pub standing: Standing,
    pub reasoning: Reasoning,
    /// When the ban ends, if the key is banned after this decision.
    pub banned_until: Option<Micros>,
    pub is_charged: bool,
    /// This is set for an accepted request under a rule that settles.
    pub settles: Option<Settles>,
}

#[derive(Clone, Copy, Serialize)]
pub struct Settles {
    #[serde(rename = "at_us")]
    pub at: Micros,
    pub reserved: u64,
    pub final_cost: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    HasRoom,
    LacksRoom,
    /// A ban had started before this request.
    Banned,
}

/// Replays the trace up to the last of `rows`, and notes each rule's part in deciding those.
pub fn verdicts(workload: &Workload, set: &RuleSet, rows: &[usize]) -> Result<Vec<RuleVerdict>> {
    let columns = workload.in_memory()?.0;
    let selector = Selector::new(set, &workload.legend);
    let mut accounts = Tables::<Account>::for_rules(set.terms.len());
    let mut claims = Vec::new();
    let mut verdicts = Vec::new();
    let mut unsettled = Unsettled::default();
    for (row, &now) in columns.times.iter().enumerate() {
        let Some(&next_shown) = rows.get(verdicts.len()) else {
            break;
        };
        settle_rows(&mut unsettled, &selector, columns, &mut accounts, now);
        selector.select_row(&mut claims, columns, row);
        if row != next_shown {
            unsettled.add(row, &claims, now, admit(&claims, &mut accounts, now));
            continue;
        }
        let check = |claim: &Claim| {
            let account = accounts.get(claim);
            RuleCheck {
                rule: claim.rule,
                terms: *claim.terms,
                key: selector.key_name(claim, &columns.names).into(),
                cost: claim.cost,
                standing: match (account.is_banned(now), account.has_room(claim, now)) {
                    (true, _) => Standing::Banned,
                    (false, true) => Standing::HasRoom,
                    (false, false) => Standing::LacksRoom,
                },
                reasoning: account.state.describe(
                    &claim.terms.quota,
                    now,
                    claim.cost,
                    workload.facts.clock(),
                ),
                banned_until: None,
                is_charged: false,
                settles: None,
            }
        };
        let mut checks: Vec<RuleCheck> = claims.iter().map(check).collect();
        let verdict = admit(&claims, &mut accounts, now);
        unsettled.add(row, &claims, now, verdict);
        let mut rates = checks.iter().filter(|check| !check.terms.is_concurrent());
        let rates_have_room = rates.all(|check| check.standing == Standing::HasRoom);
        for (check, claim) in checks.iter_mut().zip(&claims) {
            let account = accounts.get(claim);
            check.banned_until = account.is_banned(now).then_some(account.banned_until);
            let is_accepted = verdict.is_ok() && (rates_have_room || !claim.terms.is_dry_run);
            let has_passed = claim.terms.has_passed(is_accepted, rates_have_room);
            check.is_charged = charge_for(claim, has_passed, || account.is_banned(now)) > 0;
            let wait = verdict.ok().filter(|_| claim.terms.settles);
            check.settles = wait.map(|wait| Settles {
                at: now + wait + claim.duration,
                reserved: claim.reserved,
                final_cost: claim.final_cost,
            });
        }
        verdicts.push(RuleVerdict {
            ruling: report(&claims, &mut accounts, now, verdict),
            checks,
            exemption: selector
                .exemption(columns.extras.profile(row))
                .map(|condition| condition.text.clone()),
        });
    }
    Ok(verdicts)
}
