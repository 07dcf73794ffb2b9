//! The algorithms that count in a window, with their quirks.

use std::collections::VecDeque;

use super::{Quirk, State, Terms};
use crate::algorithm::Algorithm;

/// The start of the window that holds `now`, among those that follow one another from `origin`.
fn window_start(terms: &Terms, origin: i128, now: i128) -> i128 {
    now - (now - origin).rem_euclid(terms.window)
}

fn origin(terms: &Terms, first_seen: i128) -> i128 {
    if terms.has(Quirk::OwnWindows) || terms.has(Quirk::KeyOffsets) {
        first_seen
    } else {
        0
    }
}

/// Whether something that began at `start` has run out by `now`.
fn has_expired(terms: &Terms, start: i128, now: i128) -> bool {
    now >= start + terms.window + i128::from(terms.has(Quirk::ClosedEdge))
}

/// The fixed window and the anchored window.
#[derive(Clone, PartialEq)]
pub struct Count {
    /// It is `None` until an anchored window has been opened.
    start: Option<i128>,
    count: i128,
}

impl Count {
    fn as_of(&self, terms: &Terms, now: i128) -> Self {
        let start = match self.start {
            Some(start) if !has_expired(terms, start, now) => return self.clone(),
            Some(start) if terms.algorithm == Algorithm::FixedWindow => {
                window_start(terms, start, now)
            }
            _ => now,
        };
        Self {
            start: Some(start),
            count: 0,
        }
    }
}

impl State for Count {
    const HAS_EDGES: bool = true;

    fn new(terms: &Terms, first_seen: i128) -> Self {
        // This is the window before the first, so that the first request may fall on either side
        // of an edge.
        let start = (terms.algorithm == Algorithm::FixedWindow)
            .then(|| window_start(terms, origin(terms, first_seen), first_seen) - terms.window);
        Self { start, count: 0 }
    }

    fn allows(&self, terms: &Terms, now: i128, cost: i128) -> bool {
        self.as_of(terms, now).count + cost <= terms.capacity
    }

    fn record(&mut self, terms: &Terms, now: i128, cost: i128, is_accepted: bool) {
        if terms.is_charged(is_accepted) {
            *self = self.as_of(terms, now);
            self.count += cost;
            if terms.has(Quirk::RenewsExpiry) {
                self.start = Some(now);
            }
        } else if terms.has(Quirk::RefusalOpensWindow) {
            *self = self.as_of(terms, now);
        }
    }
}

/// The sliding log, and sub-windows.
#[derive(Clone, PartialEq)]
pub struct Log {
    /// Each instant at which something was charged, and how much.
    entries: VecDeque<(i128, i128)>,
    total: i128,
}

impl State for Log {
    const HAS_EDGES: bool = false;

    fn new(_: &Terms, _: i128) -> Self {
        Self {
            entries: VecDeque::new(),
            total: 0,
        }
    }

    fn allows(&self, terms: &Terms, now: i128, cost: i128) -> bool {
        let entries = self.entries.iter();
        let expired = entries.take_while(|&&(time, _)| has_expired(terms, time, now));
        self.total - expired.map(|(_, cost)| cost).sum::<i128>() + cost <= terms.capacity
    }

    fn record(&mut self, terms: &Terms, now: i128, cost: i128, is_accepted: bool) {
        // An entry is kept for longer than any tolerance reaches back.
        const KEPT_FOR: i128 = 1000;
        while let Some(&(time, old_cost)) = self.entries.front()
            && has_expired(terms, time, now - KEPT_FOR)
        {
            self.entries.pop_front();
            self.total -= old_cost;
        }
        if !terms.is_charged(is_accepted) {
            return;
        }
        let time = if terms.algorithm == Algorithm::SubWindow {
            let start = window_start(terms, 0, now);
            let parts_passed = (now - start) * terms.sub_windows / terms.window;
            start + (parts_passed * terms.window + terms.sub_windows - 1) / terms.sub_windows
        } else {
            now
        };
        match self.entries.back_mut() {
            Some((newest, _)) if *newest == time && terms.has(Quirk::MergesTies) => return,
            Some((newest, charged)) if *newest == time => *charged += cost,
            _ => self.entries.push_back((time, cost)),
        }
        self.total += cost;
    }
}

/// The sliding counter.
#[derive(Clone, PartialEq)]
pub struct TwoCounts {
    start: i128,
    previous: i128,
    current: i128,
}

impl TwoCounts {
    fn as_of(&self, terms: &Terms, now: i128) -> Self {
        if !has_expired(terms, self.start, now) {
            return self.clone();
        }
        let was_idle = has_expired(terms, self.start + terms.window, now);
        let forgets = was_idle && !terms.has(Quirk::StalePrevious);
        Self {
            start: if terms.has(Quirk::RestartsWindow) {
                now
            } else {
                window_start(terms, self.start, now)
            },
            previous: if forgets { 0 } else { self.current },
            current: 0,
        }
    }
}

impl State for TwoCounts {
    const HAS_EDGES: bool = true;

    fn new(terms: &Terms, first_seen: i128) -> Self {
        Self {
            start: window_start(terms, origin(terms, first_seen), first_seen) - terms.window,
            previous: 0,
            current: 0,
        }
    }

    fn allows(&self, terms: &Terms, now: i128, cost: i128) -> bool {
        let counts = self.as_of(terms, now);
        let passed = now - counts.start;
        let weight = if terms.has(Quirk::ReversedWeight) {
            passed
        } else {
            terms.window - passed
        };
        let scaled_estimate = counts.previous * weight + counts.current * terms.window;
        let room = terms.capacity - cost;
        if terms.has(Quirk::UnroundedEstimate) {
            scaled_estimate <= room * terms.window
        } else if terms.has(Quirk::NearestEstimate) {
            2 * scaled_estimate < (2 * room + 1) * terms.window
        } else {
            scaled_estimate < (room + 1) * terms.window
        }
    }

    fn record(&mut self, terms: &Terms, now: i128, cost: i128, is_accepted: bool) {
        *self = self.as_of(terms, now);
        if terms.is_charged(is_accepted) {
            self.current += cost;
        }
    }
}
