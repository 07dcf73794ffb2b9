//! One decision under several rules: check them all, and then charge them all or none.
//!
//! Charging each rule as soon as it is checked would be a fault. A request that a later rule
//! refuses would still use up the earlier ones, and the order of the rules would change the answer.

use serde::{Deserialize, Serialize};

use super::{RuleId, Terms};
use crate::algorithm::{AnyState, Limiter};
use crate::model::{Decision, Micros};
use crate::trace::KeyId;

/// What one request asks of one rule. It brings the rule's terms along, so that two requests could
/// draw on one account under different terms.
#[derive(Clone, Copy)]
pub struct Claim<'a> {
    pub rule: RuleId,
    pub terms: &'a Terms,
    pub key: KeyId,
    /// The room that the request needs when it arrives.
    pub cost: u64,
    /// What it is charged on being accepted, and what it has cost when it ends. Both equal `cost`
    /// unless the rule settles.
    pub reserved: u64,
    pub final_cost: u64,
    /// How long the request takes. It is 0 unless something has use for it.
    pub duration: Micros,
}

impl<'a> Claim<'a> {
    /// A claim on a policy's only rule, by its only key.
    pub fn alone(terms: &'a Terms, cost: u64) -> Self {
        Self {
            rule: 0,
            terms,
            key: 0,
            cost,
            reserved: cost,
            final_cost: cost,
            duration: Micros::ZERO,
        }
    }

    /// Makes this the claim of a rule that settles. Even a request that reserves nothing needs some
    /// room, or no debt would ever stop one.
    #[inline(always)]
    pub fn settling(self, reserved: u64, final_cost: u64) -> Self {
        Self {
            cost: reserved.max(1),
            reserved,
            final_cost,
            ..self
        }
    }
}

/// All that a rule remembers of one key.
#[derive(Clone, Serialize, Deserialize)]
pub struct Account {
    pub state: AnyState,
    pub banned_until: Micros,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Change {
    Charge(u64),
    /// A request has ended, and used less than it reserved.
    GiveBack {
        amount: u64,
        reserved_at: Micros,
    },
    Ban,
    /// A refusal keeps an idle key from being forgotten.
    Touch,
    /// The request takes a place among those in flight, until this time.
    Hold(Micros),
    /// A place that was taken until this time is given back.
    Release(Micros),
}

impl Account {
    pub fn new(terms: &Terms) -> Self {
        Self {
            state: terms.new_state(),
            banned_until: Micros::ZERO,
        }
    }

    #[inline(always)]
    pub fn is_banned(&self, now: Micros) -> bool {
        now < self.banned_until
    }

    #[inline(always)]
    pub fn has_room(&self, claim: &Claim, now: Micros) -> bool {
        claim.cost == 0 || self.state.allows(&claim.terms.quota, now, claim.cost)
    }

    /// Makes the change, and returns the request's wait in this rule's queue.
    #[inline(always)]
    pub fn apply(&mut self, claim: &Claim, change: Change, now: Micros) -> Micros {
        match change {
            Change::Charge(cost) => return self.state.charge(&claim.terms.quota, now, cost),
            Change::GiveBack {
                amount,
                reserved_at,
            } => {
                self.state
                    .give_back(&claim.terms.quota, now, reserved_at, amount);
            }
            Change::Ban if self.is_banned(now) => {}
            Change::Ban => self.banned_until = now + claim.terms.ban.unwrap_or_default(),
            Change::Touch => self.state.note_refusal(&claim.terms.quota, now),
            Change::Hold(_) | Change::Release(_) => self.change_places(change, now),
        }
        Micros::ZERO
    }

    fn change_places(&mut self, change: Change, now: Micros) {
        match (&mut self.state, change) {
            (AnyState::InFlight(places), Change::Hold(end)) => places.hold(now, end),
            (AnyState::InFlight(places), Change::Release(end)) => places.release(end),
            _ => unreachable!("only a concurrent rule has places"),
        }
    }
}

/// A place where accounts are kept. Memory and each kind of fleet differ only in this.
pub trait Accounts {
    fn get(&mut self, claim: &Claim) -> &Account;

    /// Makes the change, and returns the request's wait in the rule's queue.
    fn change(&mut self, claim: &Claim, change: Change, now: Micros) -> Micros;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Refusal {
    /// The first rule in the policy that refused.
    pub rule: RuleId,
    /// Whether every other rule would have let the request through.
    pub is_alone: bool,
}

/// A request's wait in the queue, or its refusal.
pub type Verdict = Result<Micros, Refusal>;

/// Decides a request. Its claims are in the policy's order.
#[inline(always)]
pub fn admit(claims: &[Claim], accounts: &mut impl Accounts, now: Micros) -> Verdict {
    let (dry_run, enforced) = dry_run_apart(claims);
    let verdict = enforce(enforced, accounts, now);
    if !dry_run.is_empty() {
        rehearse(dry_run, verdict, accounts, now);
    }
    verdict
}

/// The claims of a dry run come first, and are decided by themselves.
#[inline(always)]
pub fn dry_run_apart<'c, 'a>(claims: &'c [Claim<'a>]) -> (&'c [Claim<'a>], &'c [Claim<'a>]) {
    claims.split_at(
        claims
            .iter()
            .take_while(|claim| claim.terms.is_dry_run)
            .count(),
    )
}

/// A dry run charges what it would have accepted. Returns its own verdict, or `None` if the request
/// meets no dry run, or was refused before it got there.
#[cold]
pub fn rehearse(
    claims: &[Claim],
    enforced: Verdict,
    accounts: &mut impl Accounts,
    now: Micros,
) -> Option<Verdict> {
    let is_reached = !claims.first()?.terms.comes_after_places || enforced.is_ok();
    is_reached.then(|| enforce(claims, accounts, now))
}

/// Decides as if no claim were a dry run.
#[inline(always)]
pub fn enforce(claims: &[Claim], accounts: &mut impl Accounts, now: Micros) -> Verdict {
    let mut refusal: Option<Refusal> = None;
    let mut rates_have_room = true;
    for claim in claims {
        let account = accounts.get(claim);
        let is_banned = account.is_banned(now);
        if !is_banned && account.has_room(claim, now) {
            continue;
        }
        rates_have_room &= claim.terms.is_concurrent();
        refusal = Some(Refusal {
            rule: refusal.map_or(claim.rule, |first| first.rule),
            is_alone: refusal.is_none(),
        });
        if !is_banned && claim.terms.ban.is_some() {
            accounts.change(claim, Change::Ban, now);
        } else if claim.terms.notes_refusals() {
            accounts.change(claim, Change::Touch, now);
        }
    }

    let mut longest_wait = Micros::ZERO;
    let mut takes_a_place = false;
    for claim in claims {
        let has_passed = claim.terms.has_passed(refusal.is_none(), rates_have_room);
        if claim.terms.is_concurrent() {
            takes_a_place = has_passed;
            continue;
        }
        let wait = match charge_for(claim, has_passed, || accounts.get(claim).is_banned(now)) {
            // A request that reserves nothing takes no place in a queue, but still waits its turn.
            0 if has_passed && claim.cost > 0 => accounts
                .get(claim)
                .state
                .wait_in_queue(&claim.terms.quota, now),
            0 => Micros::ZERO,
            charge => accounts.change(claim, Change::Charge(charge), now),
        };
        longest_wait = longest_wait.max(wait);
    }
    // A request is in flight while it waits too, so its end is known only now.
    if takes_a_place {
        for claim in claims.iter().filter(|claim| claim.terms.is_concurrent()) {
            accounts.change(
                claim,
                Change::Hold(now + longest_wait + claim.duration),
                now,
            );
        }
    }
    refusal.map_or(Ok(longest_wait), Err)
}

/// What a rule charges a request that has just been decided.
#[inline(always)]
pub fn charge_for(claim: &Claim, is_accepted: bool, is_banned: impl FnOnce() -> bool) -> u64 {
    if is_accepted {
        claim.reserved
    } else if claim.terms.counts_refused && !is_banned() {
        claim.cost
    } else {
        0
    }
}

/// A whole decision, with the rules that it is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Ruling {
    pub decision: Decision,
    pub refusal: Option<Refusal>,
    /// The rule whose `remaining` and `reset_us` the decision gives. If no rule applies, this is
    /// `None` and those two mean nothing.
    pub tightest: Option<RuleId>,
}

impl Ruling {
    /// The ruling on a request that no rule applies to.
    pub const UNLIMITED: Self = Self {
        decision: Decision {
            accepted: true,
            delay_us: 0,
            remaining: 0,
            retry_after_us: Some(0),
            reset_us: 0,
        },
        refusal: None,
        tightest: None,
    };

    /// The ruling of a policy that has a single rule.
    pub fn of_only_rule(decision: Decision) -> Self {
        let refusal = Refusal {
            rule: 0,
            is_alone: true,
        };
        Self {
            decision,
            refusal: (!decision.accepted).then_some(refusal),
            tightest: Some(0),
        }
    }

    pub fn verdict(&self) -> Verdict {
        self.refusal.map_or(Ok(Micros(self.decision.delay_us)), Err)
    }
}

/// Works out the whole ruling for a request that `admit` has just answered.
///
/// The client must wait until every rule has room, and hears about the rule with the least share of
/// its capacity left.
pub fn report(
    claims: &[Claim],
    accounts: &mut impl Accounts,
    now: Micros,
    verdict: Verdict,
) -> Ruling {
    let mut ruling = Ruling {
        refusal: verdict.err(),
        ..Ruling::UNLIMITED
    };
    let mut tightest_capacity = 1;
    for claim in claims {
        let account = accounts.get(claim);
        let mut own = account
            .state
            .report(&claim.terms.quota, now, claim.cost, verdict.ok());
        if account.is_banned(now) {
            let ban_left = (account.banned_until - now).0;
            own.remaining = 0;
            own.retry_after_us = own.retry_after_us.map(|wait| wait.max(ban_left));
            own.reset_us = own.reset_us.max(ban_left);
        }
        let waits = ruling.decision.retry_after_us.zip(own.retry_after_us);
        // A gateway's share of a limit may be 0.
        let capacity = u128::from(claim.terms.capacity().max(1));
        let is_tighter = u128::from(own.remaining) * tightest_capacity
            < u128::from(ruling.decision.remaining) * capacity;
        if is_tighter || ruling.tightest.is_none() {
            ruling.decision = own;
            ruling.tightest = Some(claim.rule);
            tightest_capacity = capacity;
        }
        ruling.decision.retry_after_us = waits.map(|(one, other)| one.max(other));
    }
    ruling
}
