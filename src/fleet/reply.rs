//! A gateway's or a store's answer to one attempt.

use crate::model::Micros;
use crate::policy::{Accounts, Claim, Refusal, Ruling, admit, report};

pub struct Reply {
    /// The wait in the queue, or the refusal. The refusal is `None` if the gateway failed closed.
    pub verdict: Result<Micros, Option<Refusal>>,
    pub ruling: Option<Ruling>,
    /// The reading of the clock by which the attempt was decided.
    pub stamp: Micros,
}

impl Reply {
    /// Decides an attempt. Every way of sharing calls this function, each with its own accounts.
    #[inline(always)]
    pub fn decide(
        claims: &[Claim],
        accounts: &mut impl Accounts,
        stamp: Micros,
        wants_ruling: bool,
    ) -> Self {
        let verdict = admit(claims, accounts, stamp);
        Self {
            verdict: verdict.map_err(Some),
            ruling: wants_ruling.then(|| report(claims, accounts, stamp, verdict)),
            stamp,
        }
    }
}
