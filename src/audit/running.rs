//! Gives the auditor a rule's keys a piece at a time, for a trace that is too long to group by them.
//!
//! Each piece begins with the earlier requests that can still bear on a figure. The figures are
//! therefore those of [`Audit::add_key`], but only about the last window of each key is held.

use super::auditor::{Audit, Scratch, Served, Worst, leaked};
use super::peak_above;
use crate::model::Micros;
use crate::trace::{KeyId, KeyTable, Requests};

#[derive(Clone, Copy)]
struct Request {
    time: Micros,
    cost: u64,
    served: Option<Served>,
}

impl Request {
    /// When it was served or refused.
    fn end(&self) -> Micros {
        self.served.map_or(self.time, |served| served.at)
    }
}

/// Times and their costs.
#[derive(Clone, Default)]
struct Costs {
    times: Vec<Micros>,
    costs: Vec<u64>,
}

impl Costs {
    fn of<'r>(requests: impl IntoIterator<Item = &'r Request>) -> Self {
        let pairs = requests
            .into_iter()
            .map(|request| (request.time, request.cost));
        let (times, costs) = pairs.unzip();
        Self { times, costs }
    }

    fn requests(&self) -> Requests<'_> {
        Requests {
            times: &self.times,
            costs: Some(&self.costs),
        }
    }
}

/// The requests of a live key that are yet to be judged, or that bear on those.
#[derive(Clone, Default)]
struct Piece {
    requests: Vec<Request>,
    /// How many of the requests have been counted already.
    counted: usize,
    /// The requests that were served before this time have been judged.
    judged_until: Micros,
    /// What an exact limiter would have let through in the window before that time.
    passed: Costs,
    last_end: Micros,
}

#[derive(Clone, Default)]
pub struct KeyFigures {
    pub requests: u64,
    /// The most cost that the key sent in one window.
    pub peak_offered: u64,
    is_throttled: bool,
    /// The most that it was served in one window, and when that began.
    peak_served: (u64, Micros),
    piece: Option<Box<Piece>>,
}

pub struct RunningAudit {
    audit: Audit,
    keys: Vec<KeyFigures>,
    /// For how long after its end a request bears on a figure.
    longest_span: Micros,
    scratch: Scratch,
}

impl RunningAudit {
    /// `audit` must be empty. It gets no timeline and no list of keys.
    pub fn new(mut audit: Audit) -> Self {
        audit.served = None;
        let spans = audit.burst_profile.iter().map(|best| best.span_us);
        Self {
            longest_span: spans.fold(audit.reference.window, Micros::max),
            audit,
            keys: Vec::new(),
            scratch: Scratch::default(),
        }
    }

    /// Takes the requests in time order. `served` is `None` for one that was refused.
    #[inline]
    pub fn add(&mut self, key: KeyId, time: Micros, cost: u64, served: Option<Served>) {
        const SMALLEST_PIECE: usize = 16;
        if self.keys.len() <= key as usize {
            self.keys.resize(key as usize + 1, KeyFigures::default());
        }
        let figures = &mut self.keys[key as usize];
        figures.requests += 1;
        figures.is_throttled |= served.is_none();
        let piece = figures.piece.get_or_insert_default();
        let request = Request { time, cost, served };
        piece.requests.push(request);
        piece.last_end = piece.last_end.max(request.end());
        // Waiting until half of the requests are new keeps the work in proportion to the trace.
        if piece.requests.len() >= SMALLEST_PIECE.max(2 * piece.counted) {
            self.judge(key as usize, time);
        }
    }

    /// Judges and frees the keys whose requests no longer bear on any that may follow.
    pub fn forget_idle_keys(&mut self, now: Micros) {
        let long_ago = now.saturating_sub(self.longest_span);
        for key in 0..self.keys.len() {
            if self.keys[key]
                .piece
                .as_ref()
                .is_some_and(|piece| piece.last_end < long_ago)
            {
                self.judge(key, now);
                self.keys[key].piece = None;
            }
        }
    }

    /// Counts the key's new requests, and judges what it was served before `now`.
    fn judge(&mut self, key: usize, now: Micros) {
        let (audit, figures) = (&mut self.audit, &mut self.keys[key]);
        let piece = figures.piece.as_mut().expect("the key is live");
        let window = audit.reference.window;
        let offered = Costs::of(&piece.requests);
        if let Some((peak, _)) = peak_above(offered.requests(), window, figures.peak_offered) {
            figures.peak_offered = peak;
        }

        // A refusal bears on no later request, so only the accepted ones are walked through again.
        let (old, new) = piece.requests.split_at(piece.counted);
        let accepted_before = old.iter().filter(|request| request.served.is_some());
        let walked = Vec::from_iter(accepted_before.chain(new));
        let costs = Costs::of(walked.iter().copied());
        let fate = |index: usize, _, _| walked[index].served;
        audit.count_key(|| &[], costs.requests(), &mut self.scratch, fate);
        audit.accepted -= (walked.len() - new.len()) as u64;

        let served = self.scratch.served(true).between(Micros::ZERO, now);
        audit.raise_burst_profile(served, served.total_cost());
        let higher = peak_above(served, window, figures.peak_served.0);
        figures.peak_served = higher.unwrap_or(figures.peak_served);

        let Costs { times, costs } = &mut piece.passed;
        for (time, cost) in served.between(piece.judged_until, now).iter() {
            times.push(time);
            costs.push(cost);
        }
        if !times.is_empty() {
            let leaked = leaked(times, costs, audit.reference);
            audit.leaked += leaked;
            times.truncate(times.len() - leaked as usize);
            costs.truncate(times.len());
        }
        let expired = times.partition_point(|&time| time + window <= now);
        times.drain(..expired);
        costs.drain(..expired);

        piece
            .requests
            .retain(|request| request.end() + self.longest_span > now);
        piece.counted = piece.requests.len();
        piece.judged_until = now;
    }

    /// Returns the audit, and the figures of each key.
    pub fn finish(mut self, names: &KeyTable) -> (Audit, Vec<KeyFigures>) {
        self.forget_idle_keys(Micros::MAX);
        let throttled = self.keys.iter().filter(|figures| figures.is_throttled);
        self.audit.keys_throttled = throttled.count() as u64;
        for (key, figures) in (0..).zip(&self.keys) {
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
        (self.audit, self.keys)
    }
}
