//! When to send requests, so that a few of them test a limit well.
//!
//! The times are fixed beforehand and do not wait for answers. A server that queues would otherwise
//! slow the test down to its own limit, and never have to refuse.

use super::plan::{Caps, Phase};
use crate::model::text::count;
use crate::model::time::{MICROSECOND, MILLISECOND, SECOND};
use crate::model::{Micros, Result, bad_input};
use crate::option_name::OptionName;

/// The simultaneous burst holds at most this many requests that fit, and as many that do not.
const HALF_A_BURST: u64 = 20;
/// This is long enough for the requests before it to have been answered, as a rule.
const PAUSE: Micros = MILLISECOND.times(100);
const ONE_BY_ONE_GAP: Micros = MILLISECOND.times(40);
/// However low the limit, this many requests place the edges of two windows to within a twelfth.
const FEWEST_IN_AN_OVERLOAD: u64 = 27;
/// The windows that are added to the overload if answers are slow.
const PROLONGED_WINDOWS: u64 = 10;

/// The limit that is reached first, counted in requests.
#[derive(Clone, Copy)]
pub struct Aim {
    pub capacity: u64,
    /// The time in which the limit earns one request.
    pub interval: Micros,
    pub window: Micros,
    /// A bucket shows its rate at any time, but a window must be waited out.
    pub is_bucket: bool,
}

impl Aim {
    /// An answer that takes longer than this blurs the time of its request enough to hide an error.
    pub fn slow_answer(&self) -> Micros {
        (self.window / 5).max(250 * MILLISECOND)
    }
}

pub struct Slot {
    pub at: Micros,
    /// Which of the two clients sends the request: 0 or 1.
    pub client: usize,
    pub phase: Phase,
}

/// The most telling phases come first. The later phases get whatever requests and time the caps
/// leave.
pub fn schedule(aim: Aim, has_two_clients: bool, caps: Caps) -> Result<Vec<Slot>> {
    let most = caps.most_requests as u64;
    let mut slots = Vec::new();
    let mut send = |phase, client, start: Micros, gap: Micros, requests: u64| {
        let times = start.every(gap).take(requests as usize);
        slots.extend(times.map(|at| Slot { at, client, phase }));
        start + gap * requests
    };

    // One request goes alone, so that nothing more is sent if the server is down.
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
        let is_affordable = 2 * past_the_limit <= left && 3 * gap * past_the_limit < caps.most_time;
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
    let time_left = caps.most_time.saturating_sub(now);
    let span = (aim.window * 11 / 5).min(time_left);
    if span > aim.interval {
        let rested = aim.capacity + 3;
        let rested = rested * u64::from(has_two_clients && span > aim.window && 3 * rested <= left);
        left -= rested;
        // Requests that are spread too thinly overload nothing, so if the cap leaves too few, they
        // are sent over a shorter time.
        let affordable = aim.interval.saturating_mul(left) / 3 * 2;
        let shortest = if aim.is_bucket {
            aim.interval
        } else {
            aim.window * 6 / 5
        };
        let span = span.min(affordable.max(shortest));
        let requests = (2 * span / aim.interval + 2)
            .max(FEWEST_IN_AN_OVERLOAD)
            .min(left);
        let gap = (span / requests.max(1)).max(MICROSECOND);
        send(Phase::Steady, 0, now, gap, requests);
        let end = now + span.max(gap * requests);
        send(Phase::Rested, 1, end, Micros::ZERO, rested);

        // A slow answer leaves open which window its request fell in. Over many windows that
        // matters less, since the total is still bounded.
        let longer = (aim.window * PROLONGED_WINDOWS).min(time_left - span);
        send(
            Phase::Prolonged,
            0,
            end,
            gap,
            (longer / gap).min(left - requests),
        );
    }
    slots.sort_by_key(|slot| slot.at);
    // The requests that may be left out must be the last.
    let last_usual = slots
        .iter()
        .rposition(|slot| slot.phase != Phase::Prolonged);
    let tail = slots.split_off(last_usual.map_or(0, |last| last + 1));
    slots.retain(|slot| slot.phase != Phase::Prolonged);
    slots.extend(tail);
    Ok(slots)
}

/// The caps under which no phase is cut short, as far as they can be raised.
pub fn wanted_caps(aim: Aim, has_two_clients: bool) -> Result<Caps> {
    let mut slots = schedule(aim, has_two_clients, Caps::HIGHEST)?;
    slots.retain(|slot| slot.phase != Phase::Prolonged);
    let duration = slots.last().map_or(Micros::ZERO, |last| last.at);
    Ok(Caps {
        most_requests: slots.len(),
        most_time: duration.next_multiple_of(SECOND),
    })
}
