//! Decides requests as they come, with no trace behind them.

use std::sync::Arc;

use foldhash::HashMap;

use super::costs::CostColumns;
use super::matcher::{Matcher, key_number};
use super::{
    Account, Accounts, Change, Claim, RuleId, RuleKey, RuleSet, Ruling, Settlement, Tables,
    Unsettled, admit, report,
};
use crate::model::{Micros, Result, bad_input};
use crate::trace::extras::{Extractor, Fields, PendingExtras, Wants};
use crate::trace::{KeyId, KeyTable, ONE_KEY, add_costs};

pub struct OnlineLimiter {
    pub set: RuleSet,
    extractor: Extractor,
    matcher: Matcher,
    scratch: PendingExtras,
    /// The keys of all the rules, in one numbering.
    keys: KeyTable,
    accounts: Tables<Account>,
    /// All that rules which count refusals or settle have been sent. Only they go past a limit.
    counted: u64,
    decided: usize,
    unsettled: Unsettled,
    /// The corrections that each unsettled request will make, by the request's number.
    corrections: HashMap<usize, Vec<(RuleId, KeyId, Change)>>,
}

impl OnlineLimiter {
    pub fn new(set: RuleSet) -> Self {
        let mut wants = Wants::default();
        set.policy
            .add_to(&mut wants)
            .expect("a policy is held to the limits when it is read");
        Self {
            matcher: Matcher::new(&set.policy, &wants),
            extractor: Extractor::new(Arc::new(wants)),
            scratch: PendingExtras::default(),
            keys: KeyTable::default(),
            accounts: Tables::Map(Default::default()),
            counted: 0,
            decided: 0,
            unsettled: Unsettled::default(),
            corrections: HashMap::default(),
            set,
        }
    }

    pub fn wants(&self) -> &Wants {
        &self.extractor.wants
    }

    pub fn decide(
        &mut self,
        now: Micros,
        client: &[u8],
        own_cost: u64,
        fields: &(impl Fields + ?Sized),
    ) -> Result<Ruling> {
        let wants = &self.extractor.wants;
        let found = self
            .extractor
            .draft(fields, client, &mut self.scratch)
            .map_err(|problem| bad_input!([problem]))?;
        let claim = |rule: RuleId| {
            let written = &self.set.policy.rules()[usize::from(rule)];
            let key = match key_number(&self.set.policy, written, wants) {
                _ if written.key == RuleKey::Global => ONE_KEY,
                Some(number) if !found.keys[number].is_empty() => &found.keys[number],
                _ => client,
            };
            let CostColumns { cost, reserve } = CostColumns::of(written, wants);
            let wanted = |number: usize| found.costs[number];
            let terms = &self.set.terms[usize::from(rule)];
            let claim = Claim {
                rule,
                key: self.keys.intern(key),
                duration: Micros(wants.number_of_duration().map_or(0, wanted)),
                ..Claim::alone(terms, cost.amount(own_cost, wanted))
            };
            if !terms.settles {
                return claim;
            }
            let counts = self.matcher.rules[usize::from(rule)].counts(&found.marks);
            let final_cost = if counts { claim.cost } else { 0 };
            claim.settling(reserve.amount(own_cost, wanted), final_cost)
        };
        let claims: Vec<Claim> = self.matcher.applying(&found.marks).map(claim).collect();
        for claim in &claims {
            if claim.terms.counts_refused || claim.terms.settles {
                self.counted = add_costs(self.counted, claim.cost.max(claim.final_cost))?;
            }
        }

        while let Some((end, number)) = self.unsettled.next_ended(now) {
            for (rule, key, change) in self.corrections.remove(&number).unwrap_or_default() {
                let terms = &self.set.terms[usize::from(rule)];
                let account = Claim {
                    rule,
                    key,
                    ..Claim::alone(terms, 0)
                };
                self.accounts.change(&account, change, end);
            }
        }
        let verdict = admit(&claims, &mut self.accounts, now);
        self.decided += 1;
        if self.unsettled.add(self.decided, &claims, now, verdict) {
            let correction = |claim: &Claim| {
                Some((
                    claim.rule,
                    claim.key,
                    Settlement::of_served(now).correction(claim)?,
                ))
            };
            self.corrections
                .insert(self.decided, claims.iter().filter_map(correction).collect());
        }
        Ok(report(&claims, &mut self.accounts, now, verdict))
    }
}
