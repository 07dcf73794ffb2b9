//! Finds served requests that a rule cannot have had room for.

use super::bounds::{closes_after, forgets_after, lenient};
use super::{Event, OnRoute};
use crate::algorithm::{Algorithm, AnyState, Limiter};
use crate::model::time::MICROSECOND;
use crate::model::{Micros, Quota};
use crate::policy::{Rule, Terms};

/// Returns the rows of served requests that must be taken away for the rest to fit.
pub fn beyond_the_limit(terms: &Terms, events: &[Event]) -> Vec<usize> {
    let (too_costly, served): (Vec<Event>, Vec<Event>) = events
        .iter()
        .filter(|event| event.is_surely_charged())
        .partition(|event| event.cost > terms.capacity());
    let rule = lenient(&roomiest(terms, &served));
    let mut rows = if rule.algorithm == Algorithm::AnchoredWindow {
        // Wherever its windows fall, this algorithm accepts nothing that a bucket of twice the
        // limit would refuse.
        let bucket = bucket_of(2 * rule.quota.limit, rule.quota);
        let lists = (
            unplaced(bucket, served),
            ahead_of_the_windows(terms, events),
        );
        std::cmp::max_by_key(lists.0, lists.1, Vec::len)
    } else if let Some(silence) = forgets_after(terms) {
        let spells = served.chunk_by(|one, next| next.latest < one.earliest + silence);
        spells
            .flat_map(|spell| unplaced(rule, spell.into()))
            .collect()
    } else {
        unplaced(rule, served)
    };
    rows.extend(too_costly.iter().map(|event| event.row));
    rows
}

/// A queue lets out no more than a bucket that holds `at_once`. Returns the rows that do not fit
/// that.
pub fn ahead_of_the_queue(terms: &Terms, events: &[Event]) -> Vec<usize> {
    let served: Vec<Event> = events
        .iter()
        .copied()
        .filter(Event::is_surely_charged)
        .collect();
    let Rule { quota, .. } = lenient(&roomiest(terms, &served));
    let highest_cost = served.iter().map(|event| event.cost).max().unwrap_or(1);
    if terms.algorithm.queues() && quota.at_once < quota.burst {
        unplaced(bucket_of(quota.at_once - 1 + highest_cost, quota), served)
    } else {
        Vec::new()
    }
}

/// The terms with the most room that any of these requests' routes gives.
fn roomiest(terms: &Terms, events: &[Event]) -> Terms {
    let most = |of: fn(OnRoute) -> u32| {
        events
            .iter()
            .map(|event| of(event.route))
            .max()
            .unwrap_or(0)
    };
    let route = OnRoute {
        burst: most(|route| route.burst),
        at_once: most(|route| route.at_once),
        is_dry_run: false,
    };
    route.applied_to(*terms)
}

fn bucket_of(burst: u64, quota: Quota) -> Rule {
    Rule {
        algorithm: Algorithm::TokenBucket,
        quota: Quota { burst, ..quota },
    }
}

/// Places the requests in the order of their deadlines, each as early as there is room. Returns the
/// rows that find no room within their intervals.
fn unplaced(rule: Rule, mut served: Vec<Event>) -> Vec<usize> {
    // No other placing fits more, provided that no interval lies inside another. Moving starts back
    // ensures that, and only gives more freedom.
    served.sort_by_key(|event| event.latest);
    let mut earliest = Micros::MAX;
    for event in served.iter_mut().rev() {
        earliest = earliest.min(event.earliest);
        event.earliest = earliest;
    }
    let mut state = rule.algorithm.new_state();
    let mut now = Micros::ZERO;
    served.retain(|event| {
        now = now.max(event.earliest);
        !place(rule, &mut state, &mut now, event)
    });
    served.iter().map(|event| event.row).collect()
}

/// Moves `now` on until the request is charged. Returns false if that would pass its deadline.
///
/// A cost may be charged in parts here. That only makes more fit, and spares a search of the
/// orders.
fn place(rule: Rule, state: &mut AnyState, now: &mut Micros, event: &Event) -> bool {
    let quota = &rule.quota;
    let mut cost = event.cost;
    while state.admit(quota, *now, cost).is_none() {
        // A bucket keeps its room while the request waits for more. A window may end and lose it.
        let room = state.remaining(quota, *now);
        if room > 0 && !rule.algorithm.has_burst() {
            state.charge(quota, *now, room);
            cost -= room;
        }
        match next_try(rule, state, *now, cost) {
            time if time > event.latest => return false,
            time => *now = time,
        }
    }
    true
}

/// The next time at which it is worth charging some of a cost that does not fit now.
fn next_try(Rule { algorithm, quota }: Rule, state: &AnyState, now: Micros, cost: u64) -> Micros {
    match algorithm {
        // Its room grows all the time, so only the end of a window can take any away.
        Algorithm::SlidingCounter => {
            let last_moment = quota.window_start(now) + quota.window - MICROSECOND;
            let ready = state.ready_at(&quota, now, cost);
            ready.min(last_moment).max(now + MICROSECOND)
        }
        _ if algorithm.has_burst() => state.ready_at(&quota, now, cost),
        _ => state.ready_at(&quota, now, 1),
    }
}

/// For the anchored window. After a whole window of silence, the first window opens no sooner than
/// the first request, and each later one a window after that. Returns the rows that come too soon.
fn ahead_of_the_windows(terms: &Terms, events: &[Event]) -> Vec<usize> {
    let Quota { limit, window, .. } = terms.quota;
    let mut spells: Vec<Vec<&Event>> = Vec::new();
    let mut surely_closed_at = Micros::ZERO;
    for event in events.iter().filter(|event| event.may_be_charged(terms)) {
        match spells.last_mut() {
            Some(spell) if event.earliest < surely_closed_at => spell.push(event),
            _ => spells.push(vec![event]),
        }
        surely_closed_at = surely_closed_at.max(event.latest + closes_after(terms));
    }
    let mut rows = Vec::new();
    for mut spell in spells {
        let start = spell[0].earliest;
        spell.retain(|event| !event.is_refused && event.cost <= limit);
        spell.sort_by_key(|event| event.latest);
        let mut served = 0;
        for event in spell {
            let windows = (event.latest - start) / window + 1;
            if served + event.cost <= limit.saturating_mul(windows) {
                served += event.cost;
            } else {
                rows.push(event.row);
            }
        }
    }
    rows
}
