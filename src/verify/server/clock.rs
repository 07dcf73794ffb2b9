//! What the server's clock may have shown. That matters where windows start on the clock.

use super::headers::server_time;
use super::send::Reply;
use crate::algorithm::Algorithm;
use crate::model::Micros;
use crate::model::time::{MILLISECOND, SECOND};
use crate::policy::RuleSet;

/// Servers read their clocks in ticks of a few milliseconds, so every interval is widened by this.
pub const SLACK: Micros = MILLISECOND.times(10);
/// How far the limiter's clock may be from ours, or from the one behind the `Date` header.
const DOUBT: Micros = MILLISECOND.times(100);
const DOUBT_WITH_NO_DATE: Micros = MILLISECOND.times(1500);

/// How far the limiter's clock may be from the one on which a comparison is made.
#[derive(Clone, Copy, Default)]
pub struct Doubt {
    pub behind: Micros,
    pub ahead: Micros,
}

/// What the server's clock may have shown when the first request was sent.
pub struct ServerClock {
    likeliest: Micros,
    ranges: Vec<(Micros, Micros)>,
}

impl ServerClock {
    pub fn from_replies(replies: &[Reply]) -> Self {
        let ours = replies[0].sent;
        // Each date is the second that the clock showed at some time between sending and answer.
        let by_each_date = replies.iter().filter_map(|reply| {
            let second = server_time(&reply.headers)? + ours;
            Some((
                second.saturating_sub(reply.answered),
                (second + SECOND).saturating_sub(reply.sent),
            ))
        });
        let by_dates = by_each_date.reduce(|one, other| (one.0.max(other.0), one.1.min(other.1)));
        let around = |time: Micros, doubt| (time.saturating_sub(doubt), time + doubt);
        let (likeliest, ranges) = match by_dates {
            None => (ours, vec![around(ours, DOUBT_WITH_NO_DATE)]),
            Some((earliest, latest)) => {
                // Some servers renew the date only once a second, so it may lag behind a right
                // clock.
                let is_near =
                    (earliest.saturating_sub(SECOND)..=earliest + 2 * SECOND).contains(&ours);
                let end = if latest < earliest {
                    earliest + SECOND
                } else {
                    latest
                };
                let mut ranges = vec![(earliest.saturating_sub(DOUBT), end + DOUBT)];
                if is_near {
                    ranges.push(around(ours, DOUBT));
                }
                (if is_near { ours } else { earliest }, ranges)
            }
        };
        Self { likeliest, ranges }
    }

    /// The times of the first request that are worth trying for these rules, the likeliest first.
    pub fn possible_starts(&self, set: &RuleSet) -> Vec<Micros> {
        let mut starts = vec![self.likeliest];
        if is_on_the_clock(set) {
            for &(first, last) in &self.ranges {
                starts.extend(first.every(SLACK).take_while(|&start| start <= last));
            }
        }
        starts.sort_by_key(|start| start.0.abs_diff(self.likeliest.0));
        starts
    }

    /// If every possible start is tried, then no single try needs to allow for an error in the
    /// clock.
    pub fn doubt(&self, set: &RuleSet) -> Doubt {
        let mut doubt = Doubt::default();
        if !is_on_the_clock(set) {
            for &(first, last) in &self.ranges {
                doubt.behind = doubt.behind.max(self.likeliest.saturating_sub(first));
                doubt.ahead = doubt.ahead.max(last.saturating_sub(self.likeliest));
            }
        }
        doubt
    }
}

/// Whether any rule's windows start at multiples of their length.
pub fn is_on_the_clock(set: &RuleSet) -> bool {
    set.terms.iter().any(|terms| {
        use Algorithm::{FixedWindow, SlidingCounter, SubWindow};
        matches!(terms.algorithm, FixedWindow | SlidingCounter | SubWindow)
            && terms.counts_by_algorithm()
    })
}
