//! When to send requests, so that a few of them test a limit well.
//!
//! The times are fixed beforehand and do not wait for answers. A server that queues would otherwise
//! slow the test down to its own limit, and never have to refuse.

use super::plan::{Phase, Settings};
use crate::model::text::count;
use crate::model::time::MILLISECOND;
use crate::model::{Micros, OptionName, Result, bad_input};

/// The simultaneous burst holds at most this many requests that fit, and as many that do not.
const HALF_A_BURST: u64 = 20;
/// This is long enough for the requests before it to have been answered, as a rule.
const PAUSE: Micros = MILLISECOND.times(100);
const ONE_BY_ONE_GAP: Micros = MILLISECOND.times(40);

/// The limit that is reached first, counted in requests.
#[derive(Clone, Copy)]
pub struct Aim {
    pub capacity: u64,
    /// The time in which the limit earns one request.
    pub interval: Micros,
    pub window: Micros,
}

pub struct Slot {
    pub at: Micros,
    /// It is 0 or 1.
    pub client: usize,
    pub phase: Phase,
}

/// The phases come in the order of their worth, and the later ones take what the caps leave.
pub fn schedule(aim: Aim, has_two_clients: bool, settings: &Settings) -> Result<Vec<Slot>> {
    let most = settings.most_requests as u64;
    let mut slots = Vec::new();
    let mut send = |phase, client, start: Micros, gap: Micros, requests: u64| {
        let times = start.every(gap).take(requests as usize);
        slots.extend(times.map(|at| Slot { at, client, phase }));
        start + gap * requests
    };

    // One request goes alone, so that a server that is down gets no more.
    let fill = aim.capacity.saturating_sub(1 + HALF_A_BURST);
    let fill_gap = (aim.interval / 10).min(2 * MILLISECOND);
    let refilled = fill / 10;
    let beyond = HALF_A_BURST
        .min(most.saturating_sub(aim.capacity + refilled))
        .max(2);
    let burst = aim.capacity.saturating_sub(1 + fill) + beyond;
    let needed = 1 + fill + refilled + burst;
    if needed > most {
        return Err(bad_input!([
            format!("it takes {} requests to reach this limit, ", count(needed)),
            format!("and the cap is {}: raise ", count(most)),
            OptionName::MaxRequests
        ]));
    }
    send(Phase::Fill, 0, Micros::ZERO, Micros::ZERO, 1);
    let mut now = send(Phase::Fill, 0, PAUSE, fill_gap, fill + refilled);
    send(Phase::Simultaneous, 0, now, Micros::ZERO, burst);
    now += PAUSE;
    let mut left = most - needed;

    let past_the_limit = aim.capacity + aim.capacity / 3 + 3;
    if has_two_clients {
        let gap = (aim.interval / 4).min(ONE_BY_ONE_GAP);
        let is_affordable =
            2 * past_the_limit <= left && 3 * gap * past_the_limit < settings.most_time;
        let requests = if is_affordable {
            past_the_limit
        } else {
            left.min(3)
        };
        send(Phase::OneByOne, 1, now, gap, requests);
        now += gap * requests * u64::from(aim.interval > 4 * ONE_BY_ONE_GAP);
        left -= requests;
    }

    // Two windows show an edge and what follows it. Twice the rate keeps the limiter full.
    let span = (aim.window * 11 / 5).min(settings.most_time.saturating_sub(now));
    if span > aim.interval {
        let rested = aim.capacity + 3;
        let rested = rested * u64::from(has_two_clients && span > aim.window && 3 * rested <= left);
        let requests = (2 * span / aim.interval + 2).min(left - rested);
        send(Phase::Steady, 0, now, span / requests.max(1), requests);
        send(Phase::Rested, 1, now + span, Micros::ZERO, rested);
    }
    slots.sort_by_key(|slot| slot.at);
    Ok(slots)
}
