//! Decides requests as they come, with no trace behind them.

use std::sync::Arc;

use super::matcher::{Matcher, WANTED, key_number};
use super::{Account, Claim, RuleCost, RuleId, RuleKey, RuleSet, Ruling, Tables, admit, report};
use crate::model::{Micros, Result, bad_input};
use crate::trace::extras::{Extractor, Fields, PendingExtras, Wants};
use crate::trace::{KeyTable, ONE_KEY, add_costs};

pub struct OnlineLimiter {
    pub set: RuleSet,
    extractor: Extractor,
    matcher: Matcher,
    scratch: PendingExtras,
    /// The keys of all the rules, in one numbering.
    keys: KeyTable,
    accounts: Tables<Account>,
    /// All that rules which count refusals have been sent. Only their counts have no ceiling.
    counted: u64,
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
            let cost = match &written.cost {
                RuleCost::Request => own_cost,
                RuleCost::Fixed(cost) => *cost,
                RuleCost::Fields(terms, _) => {
                    found.costs[wants.number_of_cost(terms).expect(WANTED)]
                }
            };
            Claim {
                rule,
                terms: &self.set.terms[usize::from(rule)],
                key: self.keys.intern(key),
                cost,
                duration: Micros(
                    wants
                        .number_of_duration()
                        .map_or(0, |number| found.costs[number]),
                ),
            }
        };
        let claims: Vec<Claim> = self.matcher.applying(&found.marks).map(claim).collect();
        for claim in claims.iter().filter(|claim| claim.terms.counts_refused) {
            self.counted = add_costs(self.counted, claim.cost)?;
        }
        let verdict = admit(&claims, &mut self.accounts, now);
        Ok(report(&claims, &mut self.accounts, now, verdict))
    }
}
