//! Limiters that have quirks on purpose. If one of them gives all of a program's answers, then its
//! quirks are the program's.
//!
//! An imitation follows the program: it is charged for what the program accepted. Times are signed
//! here, so that it can be asked what it would have said a moment earlier.

mod bucket;
mod windows;

use std::collections::BTreeSet;

use self::bucket::Bucket;
use self::windows::{Count, Log, TwoCounts};
use super::quirk::{Quirk, Quirks};
use super::request::{Exchange, Request, key_count};
use super::trials::CROWD;
use crate::algorithm::Algorithm;
use crate::model::Micros;
use crate::model::time::{MILLISECOND, SECOND};
use crate::policy::Rule;

/// With a tolerance, several states may explain a key's answers so far. An imitation keeps at most
/// this many.
const MOST_READINGS: usize = 48;
/// A float holds any multiple of this exactly, in seconds and in milliseconds.
const EXACT_IN_FLOATS: Micros = Micros(125_000);

#[derive(Debug, Clone, Copy)]
pub struct Imitation {
    pub rule: Rule,
    pub quirks: Quirks,
    /// An answer also passes if it would be right this much earlier or later.
    pub tolerance: Micros,
    /// Whether the tolerance holds even where plain arithmetic in floats would be exact. Without
    /// that, it cannot be taken for a closed edge or a wrong comparison.
    pub rounds_everywhere: bool,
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

#[derive(PartialEq)]
struct Reading<S> {
    state: S,
    /// The time that the key's last request is taken to have had.
    took_last_as: i128,
}

/// What an imitation keeps of one key.
struct KnownKey<S> {
    /// Each state that explains the key's answers so far. There are none before its first request.
    readings: Vec<Reading<S>>,
    first_seen: i128,
    last_seen: Option<i128>,
    /// How many keys had been seen at its last request.
    keys_seen: usize,
    /// Whether any of its times is one that a float must round.
    has_odd_times: bool,
    /// Where its windows' edges may lie, if it has an offset of its own. Only the times of its
    /// requests can be told apart.
    possible_offsets: BTreeSet<i128>,
}

impl<S: State> KnownKey<S> {
    /// The states in which it may start.
    fn first_readings(&self, terms: &Terms, now: i128) -> Vec<Reading<S>> {
        let since = |start| Reading {
            state: S::new(terms, start),
            took_last_as: now,
        };
        if self.possible_offsets.is_empty() {
            return vec![since(now)];
        }
        let from_edge = |offset: &i128| since(now - (now - offset).rem_euclid(terms.window));
        self.possible_offsets.iter().map(from_edge).collect()
    }
}

impl<S> Default for KnownKey<S> {
    fn default() -> Self {
        Self {
            readings: Vec::new(),
            first_seen: 0,
            last_seen: None,
            keys_seen: 0,
            has_odd_times: false,
            possible_offsets: BTreeSet::new(),
        }
    }
}

impl Imitation {
    pub fn plain(rule: Rule) -> Self {
        Self {
            rule,
            quirks: Quirks::default(),
            tolerance: Micros::ZERO,
            rounds_everywhere: false,
        }
    }

    /// Whether the imitation could have given every one of these answers.
    pub fn follows(&self, exchange: &Exchange) -> bool {
        self.play(&exchange.requests, &mut |index, could_answer| {
            let answer = exchange.answers[index].accepted;
            could_answer(answer).then_some(answer)
        })
    }

    /// Whether it has one answer to each request, and so can stand in for the program.
    pub fn is_definite(&self) -> bool {
        self.tolerance == Micros::ZERO && !self.quirks.has(Quirk::KeyOffsets)
    }

    /// Returns the answers that a definite imitation would give by itself.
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
        let mut keys: Vec<KnownKey<S>> = Vec::new();
        keys.resize_with(key_count(requests), KnownKey::default);
        if terms.has(Quirk::KeyOffsets) {
            for (key, time, _) in requests.iter().map(|request| self.as_seen(request)) {
                keys[key]
                    .possible_offsets
                    .insert(time.rem_euclid(terms.window));
            }
        }
        let mut keys_seen = 0;
        for (index, request) in requests.iter().enumerate() {
            let (key, now, cost) = self.as_seen(request);
            let known = &mut keys[key];
            if known.readings.is_empty() {
                keys_seen += 1;
                known.first_seen = now;
                known.readings = known.first_readings(terms, now);
            } else if terms.has(Quirk::ForgetsKeys) && keys_seen - known.keys_seen >= CROWD {
                known.readings = known.first_readings(terms, now);
            }
            known.keys_seen = keys_seen;
            known.has_odd_times |= !request.time.is_multiple_of(EXACT_IN_FLOATS);
            let slack = self.slack(known, now);
            let is_the_same_instant = known.last_seen.replace(now) == Some(now);
            let readings = &mut known.readings;
            let all_times = [now, now - slack, now + slack];
            // Rounding puts all the requests of one instant on the same side of an edge.
            let times_for = |reading: &Reading<S>| {
                let is_decided = S::HAS_EDGES && is_the_same_instant;
                let taken = reading.took_last_as;
                let times = all_times[..if slack == 0 { 1 } else { 3 }].iter().copied();
                times.filter(move |&time| slack == 0 || !is_decided || time == taken)
            };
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
                let at_some_time = |reading: &Reading<S>| {
                    times_for(reading).any(|time| says(&reading.state, time) == answer)
                };
                readings.iter().any(at_some_time)
            };
            let Some(answer) = choose(index, &could_answer) else {
                return false;
            };

            if slack == 0 && readings.len() > 1 {
                readings.retain(|reading| says(&reading.state, now) == answer);
            }
            if slack == 0 || !S::HAS_EDGES {
                for reading in readings {
                    reading.state.record(terms, now, cost, answer);
                }
                continue;
            }
            for earlier in std::mem::take(readings) {
                for time in times_for(&earlier).filter(|&time| says(&earlier.state, time) == answer)
                {
                    let mut reading = Reading {
                        state: earlier.state.clone(),
                        took_last_as: time,
                    };
                    reading.state.record(terms, time, cost, answer);
                    if readings.len() < MOST_READINGS && !readings.contains(&reading) {
                        readings.push(reading);
                    }
                }
            }
        }
        true
    }

    /// How much earlier or later this request of the key may be taken to be.
    fn slack<S>(&self, key: &KnownKey<S>, now: i128) -> i128 {
        let Rule { algorithm, quota } = self.rule;
        // A window only compares times. The others multiply the time that has passed by a rate.
        let is_exact = if algorithm.has_burst() || algorithm == Algorithm::SlidingCounter {
            now == key.first_seen && algorithm.has_burst()
        } else {
            !key.has_odd_times && quota.window.is_multiple_of(EXACT_IN_FLOATS)
        };
        if is_exact && !self.rounds_everywhere {
            0
        } else {
            self.tolerance.into()
        }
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
