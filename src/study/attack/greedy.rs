//! The greedy attacker, who sends whatever the limits would accept, as soon as they would.
//!
//! What matters is when it starts. Against one limit that is a microsecond before a window's edge.
//! To use an hourly limit twice, it must begin early enough for a limit per second to let the first
//! hour's allowance through.

use super::bound::most_served;
use crate::algorithm::{AnyState, Limiter};
use crate::audit::peak;
use crate::model::Micros;
use crate::model::time::MICROSECOND;
use crate::policy::Terms;
use crate::trace::Requests;

/// The limits, and the span in which as much as possible is to be served.
#[derive(Clone, Copy)]
pub struct Attacker<'a> {
    pub rules: &'a [Terms],
    pub span: Micros,
    /// No request costs more than this.
    pub bundle: u64,
}

#[derive(Default)]
pub struct Sent {
    /// Each request's time and cost.
    pub requests: Vec<(Micros, u64)>,
    /// The most that they are served in any span.
    pub peak: u64,
}

impl Attacker<'_> {
    /// Yields the attacks that are worth trying. Against one limit, one of them is its worst case.
    pub fn attempts(self) -> impl Iterator<Item = Sent> {
        let edge = common_edge(self.rules);
        let mut starts = Vec::new();
        for lead in self.leads(edge) {
            starts.push((None, edge - lead));
            // A window that opens at a key's first request ends at the edge if it is opened in time.
            let openings = self.rules.iter().map(|terms| edge - terms.quota.window);
            starts.extend(
                openings
                    .filter(|&time| time < edge - lead)
                    .map(|time| (Some(time), edge - lead)),
            );
        }
        // Sub-windows may differ in length by a microsecond, and the first is never shorter.
        for Terms { quota, .. } in self.rules {
            starts.push((
                None,
                edge + quota.window.part_rounded_up(quota.sub_windows) - MICROSECOND,
            ));
        }
        starts
            .into_iter()
            .map(move |(opening, start)| self.send(opening, start))
    }

    /// How long before the edge an attack may start: at once, or just in time to use up some rule.
    fn leads(self, edge: Micros) -> Vec<Micros> {
        let mut leads = vec![MICROSECOND];
        if self.rules.len() == 1 {
            return leads;
        }
        let from_the_edge = self.send(None, edge).requests;
        let time_to_fill = |terms: &Terms| {
            let (time, _) =
                from_the_edge.get(terms.capacity().div_ceil(self.bundle) as usize - 1)?;
            Some(*time - edge)
        };
        for time in self
            .rules
            .iter()
            .filter_map(time_to_fill)
            .chain([self.span / 2])
        {
            leads.push(time + MICROSECOND);
            for Terms { quota, .. } in self.rules {
                let whole_windows = time.next_multiple_of(quota.window);
                leads.extend(
                    [whole_windows, whole_windows + quota.window].map(|lead| lead + MICROSECOND),
                );
            }
        }
        leads.retain(|&lead| lead <= self.span);
        leads.sort_unstable();
        leads.dedup();
        leads
    }

    /// Sends one request at `opening`, and then all that fits for a span from `start`.
    fn send(self, opening: Option<Micros>, start: Micros) -> Sent {
        let mut limiter = Limits::new(self.rules);
        if let Some(time) = opening {
            limiter.charge(time, 1);
        }
        let last = start + self.span - MICROSECOND;
        let mut left = most_served(self.rules, self.span);
        let mut now = start;
        loop {
            let room = limiter.room(now).min(left);
            for sent in (0..room).step_by(self.bundle as usize) {
                limiter.charge(now, self.bundle.min(room - sent));
            }
            left -= room;
            if left == 0 || now == last {
                return limiter.into_sent(self.span);
            }
            now = last.min(
                now + limiter
                    .wait_for(now, self.bundle.min(left))
                    .max(MICROSECOND),
            );
        }
    }
}

/// The attacker's own copy of the limiter, with what it has been sent.
struct Limits<'a> {
    states: Vec<(AnyState, &'a Terms)>,
    requests: Vec<(Micros, u64)>,
    /// When each request is served, and its cost.
    served: Vec<(Micros, u64)>,
}

impl<'a> Limits<'a> {
    fn new(rules: &'a [Terms]) -> Self {
        Self {
            states: rules
                .iter()
                .map(|terms| (terms.new_state(), terms))
                .collect(),
            requests: Vec::new(),
            served: Vec::new(),
        }
    }

    fn room(&self, now: Micros) -> u64 {
        let each = self
            .states
            .iter()
            .map(|(state, terms)| state.remaining(&terms.quota, now));
        each.min().unwrap_or(0)
    }

    fn wait_for(&self, now: Micros, cost: u64) -> Micros {
        let each = self.states.iter().map(|(state, terms)| {
            state
                .wait_for(&terms.quota, now, cost)
                .unwrap_or(terms.quota.window)
        });
        each.max().unwrap_or_default()
    }

    fn charge(&mut self, now: Micros, cost: u64) {
        let waits = self
            .states
            .iter_mut()
            .map(|(state, terms)| state.charge(&terms.quota, now, cost));
        self.served
            .push((now + waits.max().unwrap_or_default(), cost));
        self.requests.push((now, cost));
    }

    fn into_sent(mut self, span: Micros) -> Sent {
        self.served.sort_unstable();
        let (times, costs): (Vec<_>, Vec<_>) = self.served.into_iter().unzip();
        Sent {
            peak: peak(
                Requests {
                    times: &times,
                    costs: Some(&costs),
                },
                span,
            ),
            requests: self.requests,
        }
    }
}

/// A time at which as many of the rules' windows end as can be arranged within a few years.
fn common_edge(rules: &[Terms]) -> Micros {
    let mut windows: Vec<Micros> = rules.iter().map(|terms| terms.quota.window).collect();
    windows.sort_unstable_by(|one, other| other.cmp(one));
    let latest = 100 * windows[0];
    windows.iter().fold(windows[0], |edge, &window| {
        let mut multiples = edge.every(edge).take_while(|&time| time <= latest);
        multiples
            .find(|time| time.is_multiple_of(window))
            .unwrap_or(edge)
    })
}
