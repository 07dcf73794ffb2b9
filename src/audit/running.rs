//! Judges a rule's keys request by request, for a trace that is too long to group by those keys.
//!
//! It gives the figures of [`Audit::add_key`], but holds only the last window of each key.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use super::auditor::{Audit, Served, Worst};
use crate::model::Micros;
use crate::trace::{KeyId, KeyTable};

/// The costs in a span of time that ends now.
#[derive(Clone, Default)]
struct Recent {
    costs: VecDeque<(Micros, u64)>,
    total: u64,
}

impl Recent {
    #[inline]
    fn total_at(&mut self, now: Micros, span: Micros) -> u64 {
        while let Some((_, cost)) = self.costs.pop_front_if(|(time, _)| *time + span <= now) {
            self.total -= cost;
        }
        self.total
    }

    /// Returns the new total.
    #[inline]
    fn add(&mut self, now: Micros, cost: u64, span: Micros) -> u64 {
        self.total = self.total_at(now, span) + cost;
        match self.costs.back_mut() {
            Some((time, earlier)) if *time == now => *earlier += cost,
            _ => self.costs.push_back((now, cost)),
        }
        self.total
    }
}

/// What only a live key needs.
#[derive(Clone, Default)]
struct Windows {
    offered: Recent,
    accepted: Recent,
    served: Recent,
    /// What an exact limiter would have let through of the served requests.
    passed: Recent,
    /// What was served in each span of the burst profile.
    in_spans: Vec<Recent>,
    last_used: Micros,
}

#[derive(Clone, Default)]
pub struct KeyFigures {
    pub requests: u64,
    /// The most cost that the key sent in one window.
    pub peak_offered: u64,
    is_throttled: bool,
    /// The most that it was served in one window, and when that began.
    peak_served: (u64, Micros),
    windows: Option<Box<Windows>>,
}

pub struct RunningAudit {
    audit: Audit,
    keys: Vec<KeyFigures>,
    /// The accepted requests that are still in a queue: when each is served, its turn, its key and
    /// its cost.
    waiting: BinaryHeap<Reverse<(Micros, u64, KeyId, u64)>>,
}

impl RunningAudit {
    /// `audit` must be empty.
    pub fn new(audit: Audit) -> Self {
        Self {
            audit,
            keys: Vec::new(),
            waiting: BinaryHeap::new(),
        }
    }

    pub fn key(&self, key: KeyId) -> &KeyFigures {
        &self.keys[key as usize]
    }

    /// Takes the requests in time order. `served` is `None` for one that was refused.
    #[inline]
    pub fn add(&mut self, key: KeyId, now: Micros, cost: u64, served: Option<Served>) {
        self.serve_until(now);
        if self.keys.len() <= key as usize {
            self.keys.resize(key as usize + 1, KeyFigures::default());
        }
        let (audit, figures) = (&mut self.audit, &mut self.keys[key as usize]);
        let (limit, window) = (audit.reference.limit, audit.reference.window);
        let windows = figures.windows.get_or_insert_default();
        windows.last_used = windows
            .last_used
            .max(served.map_or(now, |served| served.at));
        figures.requests += 1;
        figures.peak_offered = figures
            .peak_offered
            .max(windows.offered.add(now, cost, window));
        let Some(Served { at, queued }) = served else {
            audit.rejected += 1;
            audit.wrongly_rejected +=
                u64::from(windows.accepted.total_at(now, window) + cost <= limit);
            figures.is_throttled = true;
            return;
        };
        audit.accepted += 1;
        audit.max_delay = audit.max_delay.max(queued);
        windows.accepted.add(now, cost, window);
        if at > now {
            self.waiting.push(Reverse((at, audit.accepted, key, cost)));
        } else if cost > 0 {
            self.serve(key, now, cost);
        }
    }

    #[inline]
    fn serve_until(&mut self, now: Micros) {
        while let Some(&Reverse((at, _, key, cost))) =
            self.waiting.peek().filter(|next| next.0.0 <= now)
        {
            self.waiting.pop();
            self.serve(key, at, cost);
        }
    }

    #[inline]
    fn serve(&mut self, key: KeyId, at: Micros, cost: u64) {
        let (audit, figures) = (&mut self.audit, &mut self.keys[key as usize]);
        let (limit, window) = (audit.reference.limit, audit.reference.window);
        let windows = figures
            .windows
            .as_mut()
            .expect("a key is live until it is served");
        let in_the_window = windows.served.add(at, cost, window);
        if in_the_window > figures.peak_served.0 {
            figures.peak_served = (in_the_window, windows.served.costs[0].0);
        }
        if windows.passed.total_at(at, window) + cost <= limit {
            windows.passed.add(at, cost, window);
        } else {
            audit.leaked += 1;
        }
        windows
            .in_spans
            .resize(audit.burst_profile.len(), Recent::default());
        for (best, recent) in audit.burst_profile.iter_mut().zip(&mut windows.in_spans) {
            best.peak = best.peak.max(recent.add(at, cost, best.span_us));
        }
    }

    /// Frees the windows of the keys whose requests no longer bear on any figure.
    pub fn forget_idle_keys(&mut self, now: Micros) {
        self.serve_until(now);
        let spans = self.audit.burst_profile.iter().map(|best| best.span_us);
        let longest = spans.fold(self.audit.reference.window, Micros::max);
        for figures in &mut self.keys {
            figures
                .windows
                .take_if(|windows| windows.last_used + longest <= now);
        }
    }

    pub fn finish(mut self, names: &KeyTable) -> Audit {
        self.serve_until(Micros::MAX);
        for (key, figures) in (0..).zip(&self.keys) {
            self.audit.keys_throttled += u64::from(figures.is_throttled);
            let (peak, start) = figures.peak_served;
            if peak > 0 && peak >= self.audit.worst.peak {
                self.audit.worst.give_way_to(Worst {
                    key: names.name(key).into(),
                    peak,
                    start,
                    requests: figures.requests as usize,
                });
            }
        }
        self.audit
    }
}
