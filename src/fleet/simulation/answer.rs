//! A gateway's or a store's answer to one attempt.

use crate::model::Micros;
use crate::rules::{Accounts, Claim, Refusal, Ruling, admit, report};

pub struct Answer {
    /// The wait in the queue, or the refusal. A refusal names no rule if none was asked.
    pub verdict: Result<Micros, Option<Refusal>>,
    pub ruling: Option<Ruling>,
    /// Whether the gateway's fallback decided, because the store did not answer.
    pub is_fallback: bool,
    /// The time that the rules were told.
    pub stamp: Micros,
}

impl Answer {
    /// Decides an attempt. Every kind of store goes through here, and differs only in the accounts
    /// that it passes.
    #[inline(always)]
    pub fn reach(
        claims: &[Claim],
        accounts: &mut impl Accounts,
        stamp: Micros,
        wants_ruling: bool,
    ) -> Self {
        let verdict = admit(claims, accounts, stamp);
        Self {
            verdict: verdict.map_err(Some),
            ruling: wants_ruling.then(|| report(claims, accounts, stamp, verdict)),
            is_fallback: false,
            stamp,
        }
    }
}
