//! Sends real requests to the user's server, and holds its replies against the policy.
//!
//! A request reached the limiter between its sending and its answer. A difference is reported only
//! if no such timing explains it, so a busy machine weakens the test but raises no false alarm.

mod check_headers;
mod clock;
mod headers;
mod plan;
mod probe;
mod replay;
mod schedule;
mod send;
mod target;

pub use self::check_headers::HeaderResult;
pub use self::plan::{Phase, Plan, Settings};
pub use self::probe::probe;
pub use self::replay::Replay;
pub use self::send::{Reply, send};
pub use self::target::{Target, header_name};

use self::clock::{SLACK, ServerClock};
use super::RefusalStatuses;
use super::timing::{Accounts, Judgement, Sighting};
use crate::model::{Micros, Result};
use crate::rules::RuleSet;
use crate::scenario::Variant;
use crate::trace::Workload;

/// The replies against one choice of algorithm.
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

    /// The fewer, the closer. Wrong statuses count before wrong headers.
    fn distance(&self) -> (u64, u64) {
        (self.judgement.count(), self.wrong_headers())
    }

    pub fn matches(&self) -> bool {
        self.distance() == (0, 0)
    }
}

pub struct Verdict {
    pub plan: Plan,
    pub replies: Vec<Reply>,
    pub refusals: RefusalStatuses,
    /// The closest comes first.
    pub comparisons: Vec<Comparison>,
}

impl Verdict {
    pub fn closest(&self) -> &Comparison {
        &self.comparisons[0]
    }

    pub fn matches(&self) -> bool {
        self.closest().matches()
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

/// The trace, the plan and the replies each have an item for every request, in the same order.
pub fn judge(
    variant: &Variant,
    workload: &Workload,
    plan: Plan,
    replies: Vec<Reply>,
    refusals: RefusalStatuses,
    checks_headers: bool,
) -> Result<Verdict> {
    let sets: Vec<RuleSet> = variant.sets().collect();
    let accounts = Accounts::of(&sets[0], workload)?;
    let clock = ServerClock::from_replies(&replies);
    // The first request was sent at `start` on the server's clock.
    let sightings = |start: Micros| -> Vec<Sighting> {
        let first_sent = replies[0].sent;
        let sighting = |reply: &Reply| Sighting {
            earliest: (start + reply.sent).saturating_sub(first_sent + SLACK),
            latest: (start + reply.answered + SLACK).saturating_sub(first_sent),
            is_refused: refusals.contains(reply.status),
        };
        replies.iter().map(sighting).collect()
    };
    let compare = |set: &RuleSet, start: Micros| {
        let sightings = sightings(start);
        let mut judgement = accounts.judge(set, &sightings);
        accounts.check_queues(set, &sightings, &mut judgement);
        let has_figures = replies
            .iter()
            .any(|reply| !headers::statements(&reply.headers).is_empty());
        let headers = match checks_headers && has_figures && judgement.count() == 0 {
            true => check_headers::check_headers(
                &replies,
                &sightings,
                &accounts.plausible(set, &sightings),
                clock.doubt(set),
            ),
            false => Vec::new(),
        };
        Comparison {
            set: set.clone(),
            judgement,
            headers,
        }
    };

    let mut comparisons = Vec::new();
    for set in &sets {
        let mut starts = clock.possible_starts(set).into_iter();
        let mut best = compare(set, starts.next().expect("there is a likeliest"));
        while !best.matches()
            && let Some(start) = starts.next()
        {
            // A less likely clock that only moves the blame to another header is no better.
            let other = compare(set, start);
            if other.matches() || other.judgement.count() < best.judgement.count() {
                best = other;
            }
        }
        comparisons.push(best);
    }
    comparisons.sort_by_key(Comparison::distance);
    Ok(Verdict {
        plan,
        replies,
        refusals,
        comparisons,
    })
}
