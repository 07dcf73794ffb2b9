//! Finds the refusals that a rule could have made, and the bans that they prove.

use super::Event;
use super::bounds::strict;
use crate::algorithm::Limiter;
use crate::model::Micros;
use crate::policy::{Rule, Terms};

/// Returns the rows of the refusals that the rule could have made.
pub fn possible(terms: &Terms, events: &[Event]) -> Vec<usize> {
    let lacking = may_lack_room(terms, events);
    let Some(ban) = terms.ban else {
        return lacking.iter().map(|event| event.row).collect();
    };
    let mut starts = lacking.iter().peekable();
    let mut banned_until = Micros::ZERO;
    let mut refusals: Vec<&Event> = events.iter().filter(|event| event.is_refused).collect();
    refusals.sort_by_key(|event| event.latest);
    refusals.retain(|refusal| {
        while let Some(start) = starts.next_if(|start| start.earliest <= refusal.latest) {
            banned_until = banned_until.max(start.latest + ban);
        }
        refusal.earliest < banned_until
    });
    refusals.iter().map(|event| event.row).collect()
}

/// Returns the refusals for which the rule may have lacked room, in the order of `events`.
///
/// The rule is at its fullest if the refusal comes as early as it can, each request that was surely
/// before it comes as late as it can, and all that may have been before it come at the same
/// instant.
fn may_lack_room<'a>(terms: &Terms, events: &'a [Event]) -> Vec<&'a Event> {
    if !events.iter().any(|event| event.is_refused) {
        return Vec::new();
    }
    let Rule { algorithm, quota } = strict(terms);
    let mut charged: Vec<&Event> = events
        .iter()
        .filter(|event| event.may_be_charged(terms))
        .collect();
    let running_totals = charged.iter().scan(0, |total, event| {
        *total += u128::from(event.cost);
        Some((event.earliest, *total))
    });
    let begun: Vec<(Micros, u128)> = running_totals.collect();
    let cost_begun_by = |time: Micros| {
        let count = begun.partition_point(|&(earliest, _)| earliest <= time);
        count.checked_sub(1).map_or(0, |last| begun[last].1)
    };
    charged.sort_by_key(|event| event.latest);
    let mut charged = charged.into_iter().peekable();

    let mut state = algorithm.new_state();
    let mut cost_ended = 0;
    let may_lack_room = |refusal: &&Event| {
        while let Some(event) = charged.next_if(|event| event.latest < refusal.earliest) {
            state.charge(&quota, event.latest, event.cost);
            cost_ended += u128::from(event.cost);
        }
        let own = if refusal.may_be_charged(terms) {
            0
        } else {
            refusal.cost
        };
        let needed = cost_begun_by(refusal.latest) - cost_ended + u128::from(own);
        let on_its_route = strict(&refusal.route.applied_to(*terms)).quota;
        needed > state.remaining(&on_its_route, refusal.earliest).into()
    };
    let refusals = events
        .iter()
        .filter(|event| event.is_refused && event.cost > 0);
    refusals.filter(may_lack_room).collect()
}

/// Returns the rows of requests that were served while their key must have been banned. `causes`
/// gives the number of rules that could have refused each row.
pub fn served_in_a_ban(terms: &Terms, events: &[Event], causes: &[u16]) -> Vec<usize> {
    let Some(ban) = terms.ban else {
        return Vec::new();
    };
    let starts = may_lack_room(terms, events);
    // A refusal that only this rule explains shows that a ban is on. Take the earliest refusal
    // whose ban, if it started one, would still be running. The ban began no earlier than that
    // refusal.
    let mut first_start = 0;
    let mut sure_bans = Vec::new();
    for refusal in starts.iter().filter(|refusal| causes[refusal.row] == 1) {
        while starts[first_start].latest + ban <= refusal.earliest {
            first_start += 1;
        }
        sure_bans.push((refusal.latest, starts[first_start].earliest + ban));
    }
    sure_bans.sort();
    let mut sure_bans = sure_bans.into_iter().peekable();
    let mut banned_until = Micros::ZERO;
    let is_in_a_ban = |served: &&Event| {
        while let Some((_, end)) = sure_bans.next_if(|&(start, _)| start < served.earliest) {
            banned_until = banned_until.max(end);
        }
        served.latest < banned_until
    };
    let served = events.iter().filter(|event| !event.is_refused);
    served.filter(is_in_a_ban).map(|event| event.row).collect()
}
