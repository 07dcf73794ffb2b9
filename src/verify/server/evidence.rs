//! The replies, in the form that the tests of timing take.

use super::clock::{SLACK, ServerClock};
use super::send::Reply;
use crate::model::Micros;
use crate::policy::RuleSet;
use crate::verify::RefusalStatuses;
use crate::verify::timing::{Accounts, Judgement, Sighting};

#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    pub replies: &'a [Reply],
    pub refusals: &'a RefusalStatuses,
    pub accounts: &'a Accounts,
    pub clock: &'a ServerClock,
    /// If set, every request is taken to have reached the limiter within this time. That is an
    /// assumption, so no difference that rests on it may be reported.
    pub arrives_within: Option<Micros>,
}

impl Evidence<'_> {
    /// Returns the interval from each request's sending to its answer, given that the first request
    /// was sent at `start` on the server's clock.
    pub fn sightings(&self, start: Micros) -> Vec<Sighting> {
        let first_sent = self.replies[0].sent;
        let sighting = |reply: &Reply| Sighting {
            earliest: (start + reply.sent).saturating_sub(first_sent + SLACK),
            latest: (start + reply.answered + SLACK).saturating_sub(first_sent),
            is_refused: self.refusals.contains(reply.status),
        };
        self.replies.iter().map(sighting).collect()
    }

    pub fn judge(&self, set: &RuleSet, start: Micros) -> Judgement {
        let until_answered = self.sightings(start);
        let mut arrivals = until_answered.clone();
        if let Some(within) = self.arrives_within {
            for arrival in &mut arrivals {
                arrival.latest = arrival.latest.min(arrival.earliest + within + 2 * SLACK);
            }
        }
        let mut judgement = self.accounts.judge(set, &arrivals);
        self.accounts
            .check_queues(set, &until_answered, &mut judgement);
        judgement
    }

    /// Whether these rules could have given every status.
    pub fn fits(&self, set: &RuleSet) -> bool {
        self.fits_from_any(set, &self.clock.possible_starts(set))
    }

    pub fn fits_from_any(&self, set: &RuleSet, starts: &[Micros]) -> bool {
        starts
            .iter()
            .any(|&start| self.judge(set, start).count() == 0)
    }

    /// A slow handler or a queue holds a request after the limiter has decided. Refusals skip both,
    /// so they show how long the way to the limiter takes.
    pub fn as_prompt_as_refusals(self) -> Self {
        let refused = self
            .replies
            .iter()
            .filter(|reply| self.refusals.contains(reply.status));
        Self {
            arrives_within: refused.map(Reply::took).max(),
            ..self
        }
    }
}
