//! Which accounts still matter at the instant when a store's memory is measured.

use foldhash::HashMap;

use super::store::{Call, Calls};
use crate::algorithm::Limiter;
use crate::model::Micros;
use crate::policy::{Account, Accounts, Claim, Tables, admit_or_settle};

/// An account with state or a ban that could still change a decision.
pub struct LiveAccount<'a> {
    /// The last claim on the account, and the call that made it.
    pub claim: Claim<'a>,
    pub call: &'a Call,
    pub has_state: bool,
    pub has_ban: bool,
}

impl<'a> Calls<'a> {
    /// A ruling describes only one rule, so the calls are decided again to learn every account.
    pub fn live_accounts(&self, so_far: impl Iterator<Item = &'a Call>) -> Vec<LiveAccount<'a>> {
        let mut accounts = Tables::<Account>::for_rules(self.selector.set.terms.len());
        let mut last_calls = HashMap::default();
        for call in so_far {
            let claims = self.claims(call);
            let _ = admit_or_settle(&claims, &mut accounts, call.stamp, call.settlement);
            for claim in claims {
                last_calls.insert((claim.rule, claim.key), (claim, call));
            }
        }
        let mut live = Vec::new();
        for (claim, call) in last_calls.into_values() {
            let account = accounts.get(&claim);
            let lasts = |wait: Micros| call.at + wait > self.measure_at;
            let terms = claim.terms;
            let reset = account
                .state
                .wait_for(&terms.quota, call.stamp, terms.capacity());
            let has_state = reset.is_some_and(lasts);
            let has_ban = lasts(account.banned_until.saturating_sub(call.stamp));
            if has_state || has_ban {
                live.push(LiveAccount {
                    claim,
                    call,
                    has_state,
                    has_ban,
                });
            }
        }
        live
    }
}
