//! Limiters that have quirks on purpose. If one of them gives all of a program's answers, then its
//! quirks are the program's.
//!
//! An imitation follows the program: it is charged for what the program accepted. Times are signed
//! here, so that it can be asked what it would have said a moment earlier.

mod bucket;
mod windows;

use self::bucket::Bucket;
use self::windows::{Count, Log, TwoCounts};
use super::quirk::{Quirk, Quirks};
use super::request::{Exchange, Request, key_count};
use crate::algorithm::Algorithm;
use crate::model::Micros;
use crate::model::time::{MILLISECOND, SECOND};
use crate::policy::Rule;

/// With a tolerance, several states may explain a key's answers so far. An imitation keeps at most
/// this many.
const MOST_READINGS: usize = 8;

#[derive(Debug, Clone, Copy)]
pub struct Imitation {
    pub rule: Rule,
    pub quirks: Quirks,
    /// An answer also passes if it would be right this much earlier or later.
    pub tolerance: Micros,
}

/// The policy's numbers, as an imitation uses them.
struct Terms {
    algorithm: Algorithm,
    quirks: Quirks,
    limit: i128,
    window: i128,
    capacity: i128,
    sub_windows: i128,
}

impl Terms {
    fn has(&self, quirk: Quirk) -> bool {
        self.quirks.has(quirk)
    }

    fn is_charged(&self, is_accepted: bool) -> bool {
        is_accepted || self.has(Quirk::CountsRefusals)
    }
}

/// One key's state.
trait State: Clone + PartialEq {
    /// Whether a small error in a request's time can put it in another window. The state then
    /// depends on which time is taken.
    const HAS_EDGES: bool;

    /// The state of a key that was first seen at this time.
    fn new(terms: &Terms, first_seen: i128) -> Self;
    fn allows(&self, terms: &Terms, now: i128, cost: i128) -> bool;
    fn record(&mut self, terms: &Terms, now: i128, cost: i128, is_accepted: bool);
}

impl Imitation {
    pub fn plain(rule: Rule) -> Self {
        Self {
            rule,
            quirks: Quirks::default(),
            tolerance: Micros::ZERO,
        }
    }

    /// Whether the imitation could have given every one of these answers.
    pub fn follows(&self, exchange: &Exchange) -> bool {
        self.play(&exchange.requests, &mut |index, could_answer| {
            let answer = exchange.answers[index].accepted;
            could_answer(answer).then_some(answer)
        })
    }

    /// Returns the answers that the imitation would give by itself. The imitation must have no
    /// tolerance.
    pub fn decide(&self, requests: &[Request]) -> Vec<bool> {
        let mut answers = Vec::new();
        self.play(requests, &mut |_, could_answer| {
            answers.push(could_answer(true));
            answers.last().copied()
        });
        answers
    }

    /// Goes through the requests. `choose` is given a request's index and a test of what the answer
    /// could be. It returns the answer to go on with, or `None` to stop. Returns whether it got to
    /// the end.
    fn play(&self, requests: &[Request], choose: &mut Choose) -> bool {
        match self.rule.algorithm {
            Algorithm::FixedWindow | Algorithm::AnchoredWindow => {
                self.play_as::<Count>(requests, choose)
            }
            Algorithm::SlidingLog | Algorithm::SubWindow => self.play_as::<Log>(requests, choose),
            Algorithm::SlidingCounter => self.play_as::<TwoCounts>(requests, choose),
            Algorithm::TokenBucket | Algorithm::LeakyBucket | Algorithm::Gcra => {
                self.play_as::<Bucket>(requests, choose)
            }
        }
    }

    fn play_as<S: State>(&self, requests: &[Request], choose: &mut Choose) -> bool {
        let terms = &self.terms();
        // With a tolerance, a key may have several states that each explain its answers so far.
        let mut readings_by_key: Vec<Vec<S>> = vec![Vec::new(); key_count(requests)];
        for (index, request) in requests.iter().enumerate() {
            let (key, now, cost) = self.as_seen(request);
            let readings = &mut readings_by_key[key];
            if readings.is_empty() {
                let is_known = terms.has(Quirk::KnownSinceZero);
                readings.push(S::new(terms, if is_known { 0 } else { now }));
            }
            // Nothing has been rounded yet at time 0, so a wrong answer there is a fault.
            let slack = if now == 0 { 0 } else { self.tolerance.into() };
            let times = &[now, now - slack, now + slack][..if slack == 0 { 1 } else { 3 }];
            let needed = if terms.has(Quirk::Overdraws) { 1 } else { cost };
            let cost = if terms.has(Quirk::ChargesOne) {
                1
            } else {
                cost
            };
            let says = |state: &S, time: i128| {
                terms.has(Quirk::AcceptsAll)
                    || !terms.has(Quirk::RefusesAll) && state.allows(terms, time, needed)
            };
            let could_answer = |answer: bool| {
                let at_some_time = |state| times.iter().any(|&time| says(state, time) == answer);
                readings.iter().any(at_some_time)
            };
            let Some(answer) = choose(index, &could_answer) else {
                return false;
            };

            if slack == 0 || !S::HAS_EDGES {
                let record = |state: &mut S| state.record(terms, now, cost, answer);
                readings.iter_mut().for_each(record);
                continue;
            }
            for earlier in std::mem::take(readings) {
                for &time in times.iter().filter(|&&time| says(&earlier, time) == answer) {
                    let mut state = earlier.clone();
                    state.record(terms, time, cost, answer);
                    if readings.len() < MOST_READINGS && !readings.contains(&state) {
                        readings.push(state);
                    }
                }
            }
        }
        true
    }

    fn terms(&self) -> Terms {
        let Rule { algorithm, quota } = self.rule;
        let has = |quirk| self.quirks.has(quirk);
        let capacity = if has(Quirk::IgnoresBurst) {
            quota.limit
        } else {
            algorithm.capacity(&quota)
        };
        let off_by = i128::from(has(Quirk::OneOver)) - i128::from(has(Quirk::OneUnder));
        let (limit, window) = (i128::from(quota.limit), i128::from(quota.window));
        let (limit, window) = if has(Quirk::WholeRate) {
            (limit * i128::from(SECOND) / window, SECOND.into())
        } else if has(Quirk::WholeInterval) {
            (1, (window / limit).max(1))
        } else {
            (limit, window)
        };
        Terms {
            algorithm,
            quirks: self.quirks,
            limit,
            window,
            capacity: i128::from(capacity) + off_by,
            sub_windows: quota.sub_windows.into(),
        }
    }

    /// The request's key, time and cost, as the quirks make them look.
    fn as_seen(&self, request: &Request) -> (usize, i128, i128) {
        let has = |quirk| self.quirks.has(quirk);
        let Request { time, key, cost } = *request;
        let time = if has(Quirk::NeverRecovers) {
            Micros::ZERO
        } else if has(Quirk::SecondClock) {
            time - time % SECOND
        } else if has(Quirk::MillisecondClock) {
            time - time % MILLISECOND
        } else {
            time
        };
        let key = if has(Quirk::SharedKeys) { 0 } else { key };
        let cost = if has(Quirk::IgnoresCost) { 1 } else { cost };
        (key, time.into(), cost.into())
    }
}

type Choose<'a> = dyn FnMut(usize, &dyn Fn(bool) -> bool) -> Option<bool> + 'a;
