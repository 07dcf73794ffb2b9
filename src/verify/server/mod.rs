//! Sends real requests to the user's server, and compares its replies with the policy.
//!
//! A request reached the limiter between its sending and its answer. A difference is reported only
//! if no such timing explains it, so a busy machine weakens the test but raises no false alarm. If
//! the test could not have caught a setting that is wrong by a fifth, the server does not pass.

mod blind_spots;
mod check_headers;
mod clock;
mod evidence;
mod headers;
mod plan;
mod probe;
mod replay;
mod schedule;
mod send;
mod target;

pub use self::blind_spots::{BlindSpot, Sensitivity, Setting};
pub use self::check_headers::HeaderResult;
pub use self::plan::{Caps, Phase, Plan, Settings};
pub use self::probe::probe;
pub use self::replay::Replay;
pub use self::send::{Reply, send};
pub use self::target::{Target, header_name};

use self::check_headers::check_headers;
use self::clock::ServerClock;
use self::evidence::Evidence;
use super::RefusalStatuses;
use super::timing::{Accounts, Judgement};
use crate::model::{Micros, Result};
use crate::policy::RuleSet;
use crate::scenario::Variant;
use crate::trace::Workload;

/// How the replies compare with the policy under one algorithm.
pub struct Comparison {
    pub set: RuleSet,
    pub judgement: Judgement,
    /// The headers are checked only if the statuses are right.
    pub headers: Vec<HeaderResult>,
}

impl Comparison {
    pub fn wrong_headers(&self) -> u64 {
        self.headers.iter().map(|header| header.wrong).sum()
    }

    /// How far the replies are from this algorithm; lower is closer. Wrong statuses count before
    /// wrong headers. A header counts once, since an algorithm with wide ranges lets more of a
    /// wrong header's values through.
    pub fn distance(&self) -> (u64, usize) {
        let wrong = self.headers.iter().filter(|header| header.wrong > 0);
        (self.judgement.count(), wrong.count())
    }

    pub fn matches(&self) -> bool {
        self.distance() == (0, 0)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Follows,
    Departs,
    /// The replies fit the policy, but they would fit a wrong one too.
    Untested,
}

pub struct Verdict {
    pub outcome: Outcome,
    pub plan: Plan,
    pub replies: Vec<Reply>,
    pub refusals: RefusalStatuses,
    /// The algorithm that fits the replies best comes first.
    pub comparisons: Vec<Comparison>,
    /// Which errors the test would have caught. This is worked out only if the replies fit the
    /// policy.
    pub sensitivity: Sensitivity,
}

impl Verdict {
    pub fn closest(&self) -> &Comparison {
        &self.comparisons[0]
    }

    pub fn slowest_answer(&self) -> Micros {
        self.replies
            .iter()
            .map(Reply::took)
            .max()
            .unwrap_or_default()
    }

    pub fn is_refused(&self, row: usize) -> bool {
        self.refusals.contains(self.replies[row].status)
    }

    pub fn refused(&self) -> u64 {
        (0..self.replies.len())
            .filter(|&row| self.is_refused(row))
            .count() as u64
    }
}

/// The trace and the plan each have an item for every request, in the same order. There may be
/// fewer replies, since the last requests may not have been sent.
pub fn judge(
    variant: &Variant,
    workload: &Workload,
    mut plan: Plan,
    replies: Vec<Reply>,
    refusals: RefusalStatuses,
    settings: &Settings,
) -> Result<Verdict> {
    let sets: Vec<RuleSet> = variant.sets().collect();
    let mut accounts = Accounts::of(&sets[0], workload)?;
    accounts.truncate(replies.len());
    plan.requests.truncate(replies.len());
    let evidence = Evidence {
        replies: &replies,
        refusals: &refusals,
        accounts: &accounts,
        clock: &ServerClock::from_replies(&replies),
        arrives_within: None,
    };
    let has_figures = |reply: &Reply| !headers::statements(&reply.headers).is_empty();
    let checks_headers = settings.checks_headers && replies.iter().any(has_figures);
    let compare = |set| compare(evidence, set, checks_headers);
    let mut comparisons: Vec<Comparison> = sets.iter().map(compare).collect();
    comparisons.sort_by_key(Comparison::distance);

    let (outcome, sensitivity) = if comparisons[0].matches() {
        let sensitivity = Sensitivity::of(evidence, &sets);
        // Slow answers let nearly any algorithm fit, so one that fits prompt arrivals is named.
        let prompt = evidence.as_prompt_as_refusals();
        comparisons.sort_by_cached_key(|found| (found.distance(), !prompt.fits(&found.set)));
        if sensitivity.is_enough() || settings.allows_untested {
            (Outcome::Follows, sensitivity)
        } else {
            (Outcome::Untested, sensitivity)
        }
    } else {
        (Outcome::Departs, Sensitivity::default())
    };
    Ok(Verdict {
        outcome,
        plan,
        replies,
        refusals,
        comparisons,
        sensitivity,
    })
}

/// Compares on whichever of the server's possible clocks suits these rules best.
fn compare(evidence: Evidence, set: &RuleSet, checks_headers: bool) -> Comparison {
    let starting_at = |start: Micros| {
        let judgement = evidence.judge(set, start);
        let mut headers = Vec::new();
        if checks_headers && judgement.count() == 0 {
            let sightings = evidence.sightings(start);
            let plausible = evidence.accounts.plausible(set, &sightings);
            let doubt = evidence.clock.doubt(set);
            headers = check_headers(evidence.replies, &sightings, &plausible, doubt);
        }
        Comparison {
            set: set.clone(),
            judgement,
            headers,
        }
    };
    let mut starts = evidence.clock.possible_starts(set).into_iter();
    let mut best = starting_at(starts.next().expect("there is a likeliest"));
    while !best.matches()
        && let Some(start) = starts.next()
    {
        let other = starting_at(start);
        if other.distance() < best.distance() {
            best = other;
        }
    }
    best
}
