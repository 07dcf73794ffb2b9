//! A gateway's or a store's answer to one attempt.

use crate::model::Micros;
use crate::policy::{Accounts, Claim, Refusal, Ruling, Settlement, admit_or_settle, report};

pub struct Reply {
    /// The wait in the queue, or the refusal. The refusal is `None` if the gateway failed closed.
    pub verdict: Result<Micros, Option<Refusal>>,
    pub ruling: Option<Ruling>,
    /// The reading of the clock by which the attempt was decided.
    pub stamp: Micros,
}

/// What is asked about the attempt in hand.
#[derive(Clone, Copy, Default)]
pub struct Question {
    /// This is set if the attempt has ended, and is to be settled.
    pub settlement: Option<Settlement>,
    /// Whether anything reads the whole ruling, which is slow to work out.
    pub wants_ruling: bool,
}

impl Reply {
    /// Decides or settles an attempt. Every way of sharing calls this function, each with its own accounts.
    #[inline(always)]
    pub fn decide(
        claims: &[Claim],
        accounts: &mut impl Accounts,
        stamp: Micros,
        question: Question,
    ) -> Self {
        let verdict = admit_or_settle(claims, accounts, stamp, question.settlement);
        let wants_ruling = question.wants_ruling && question.settlement.is_none();
        Self {
            verdict: verdict.map_err(Some),
            ruling: wants_ruling.then(|| report(claims, accounts, stamp, verdict)),
            stamp,
        }
    }
}
