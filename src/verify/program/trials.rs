//! The requests that a program is tried on. Each trial aims at one place where limiters break.
//!
//! A trial is made of short episodes, each on a key of its own. A wrong answer then spoils only its
//! own episode, and the requests that lead to it are already few.

use rand::RngExt;
use rand::seq::IndexedRandom;

use super::finding::ERROR_OF_FLOATS;
use super::request::Request;
use crate::algorithm::{Algorithm, Limiter};
use crate::model::random::{Random, stream};
use crate::model::text::count;
use crate::model::time::{DAY, MAX_TIME, SECOND};
use crate::model::{Micros, Quota, Result, bad_input};
use crate::option_name::OptionName;
use crate::policy::{Rule, RuleSet, Scope};
use crate::study::attack::Attacker;

/// The most requests that it may take to use up the limit or the burst.
const MOST_TO_FILL: u64 = 10_000;
/// With costs, about this many requests use up a limit.
const WEIGHTED_TO_FILL: u64 = 20;
/// A midnight in 2026. Real limiters run on such times, and some misbehave only near 1970.
const TODAY: Micros = SECOND.times(1_779_926_400);
/// This many other keys pass by to make a small cache forget one.
pub const CROWD: usize = 2000;

pub const OVERLOAD: &str = "twice the limit, steadily";

pub struct Trial {
    pub name: &'static str,
    pub requests: Vec<Request>,
}

#[derive(Clone, Copy)]
pub struct Setup {
    pub quota: Quota,
    pub is_weighted: bool,
    /// Every time is a multiple of this.
    pub tick: Micros,
    pub seed: u64,
}

impl Setup {
    /// The start of the window in which the trials begin.
    pub fn today(&self) -> Micros {
        self.quota.window_start(TODAY)
    }

    /// The cost of an ordinary request.
    fn piece(&self) -> u64 {
        if self.is_weighted {
            (self.quota.limit.min(self.quota.burst) / WEIGHTED_TO_FILL).max(1)
        } else {
            1
        }
    }

    /// The most that any algorithm accepts at once.
    fn capacity(&self) -> u64 {
        self.quota.limit.max(self.quota.burst)
    }

    /// The time in which the rate earns an ordinary request, times a fraction.
    fn interval(&self, numerator: u64, denominator: u64) -> Micros {
        let earned = u128::from(self.quota.window) * u128::from(self.piece() * numerator);
        Micros((earned / u128::from(self.quota.limit * denominator)) as u64)
    }
}

pub fn trials(setup: Setup) -> Result<Vec<Trial>> {
    let to_fill = setup.capacity() / setup.piece();
    if to_fill > MOST_TO_FILL {
        return Err(bad_input!([
            format!("it takes {} requests to use up ", count(to_fill)),
            format!("{}, and the most is 10,000. ", setup.quota),
            "Code that is right at a small limit is right at a large one, so lower ",
            OptionName::Limit,
            " or ",
            OptionName::Burst
        ]));
    }
    let trial = |name, episodes: &[fn(&mut Builder)]| {
        let mut builder = Builder::new(setup, name);
        episodes.iter().for_each(|episode| episode(&mut builder));
        builder.requests.sort_by_key(|request| request.time);
        let requests = builder.requests;
        Trial { name, requests }
    };
    let mut trials = vec![
        trial("simultaneous requests", &[ties]),
        trial("exact window edges", &[edges]),
        trial("part tokens", &[part_tokens, due_times]),
        trial(OVERLOAD, &[overload]),
        trial("long idles", &[idles]),
        trial("several keys", &[several_keys]),
    ];
    if setup.is_weighted {
        trials.push(trial("costs around the capacity", &[costs]));
    }
    trials.extend([
        trial("each algorithm's worst case", &[attacks]),
        trial("random traffic", &[random_traffic]),
        trial("earlier clocks", &[earlier_clocks]),
    ]);
    Ok(trials)
}

/// One key uses up its limit, so many others pass by, and then the first asks again.
pub fn fill_and_return(setup: Setup, others: usize) -> Vec<Request> {
    let mut builder = Builder::new(setup, "");
    let key = builder.new_key();
    builder.burst(key, Micros::ZERO, setup.capacity());
    builder.crowd(others, Micros::ZERO);
    builder.send_one(key, Micros::ZERO);
    builder.requests
}

struct Builder {
    setup: Setup,
    /// The time that the episodes count from. It is the start of a window.
    start: Micros,
    keys: usize,
    requests: Vec<Request>,
    random: Random,
}

impl Builder {
    fn new(setup: Setup, name: &str) -> Self {
        Self {
            setup,
            start: setup.today(),
            keys: 0,
            requests: Vec::new(),
            random: stream(setup.seed, name, 0),
        }
    }

    fn crowd(&mut self, keys: usize, time: Micros) {
        for _ in 0..keys {
            let key = self.new_key();
            self.send_one(key, time);
        }
    }

    fn new_key(&mut self) -> usize {
        self.keys += 1;
        self.keys - 1
    }

    /// A time inside the second window that is no simple fraction of it.
    fn odd_time(&mut self) -> Micros {
        let window = self.setup.quota.window;
        let time = window + Micros(self.random.random_range(window.0 / 8..window.0 * 7 / 8));
        time - time % self.setup.tick
    }

    fn send(&mut self, key: usize, time: Micros, cost: u64) {
        let time = self.start + time;
        let time = time - time % self.setup.tick;
        if time <= MAX_TIME {
            self.requests.push(Request { time, key, cost });
        }
    }

    fn send_one(&mut self, key: usize, time: Micros) {
        self.send(key, time, self.setup.piece());
    }

    /// Sends ordinary requests at one instant, whose costs add up to `total`.
    fn burst(&mut self, key: usize, time: Micros, total: u64) {
        let piece = self.setup.piece();
        for sent in (0..total).step_by(piece as usize) {
            self.send(key, time, piece.min(total - sent));
        }
    }

    /// Sends all that any algorithm has room for, and then a little more.
    fn overfill(&mut self, key: usize, time: Micros) {
        self.burst(key, time, self.setup.capacity());
        self.send(key, time, 1);
        self.send_one(key, time);
    }
}

/// Floods at one instant, and then with the requests one tick apart.
fn ties(builder: &mut Builder) {
    let setup = builder.setup;
    let key = builder.new_key();
    builder.burst(key, Micros::ZERO, 5 * setup.capacity());
    let (key, start) = (builder.new_key(), builder.odd_time());
    builder.overfill(key, start);
    let key = builder.new_key();
    for sent in 0..2 * setup.capacity() / setup.piece() + 1 {
        builder.send_one(key, start + setup.tick * sent);
    }
}

/// Uses up the limit, and comes back a tick before an edge, on it, or a tick after it. The edges
/// are those of the clock's windows, and of a window that starts with the key's first request.
fn edges(builder: &mut Builder) {
    let Setup { quota, tick, .. } = builder.setup;
    let window = quota.window;
    for start in [window, builder.odd_time(), 2 * window - tick] {
        let mut edges = vec![start + window, 2 * window, 3 * window];
        edges.sort();
        edges.dedup();
        for edge in edges {
            for first_return in [edge - tick, edge, edge + tick] {
                let key = builder.new_key();
                builder.burst(key, start, quota.limit);
                builder.send_one(key, first_return);
                builder.overfill(key, first_return.max(edge));
            }
        }
        // Here the limit is used in two parts, which a sliding window forgets one at a time.
        let key = builder.new_key();
        builder.send_one(key, start);
        builder.overfill(key, start + window / 2);
        builder.overfill(key, start + window);
        builder.overfill(key, start + window + window / 2);
    }
}

/// Empties a bucket, and then comes back at gaps that earn no whole number of tokens.
fn part_tokens(builder: &mut Builder) {
    let setup = builder.setup;
    for (numerator, denominator) in [(1, 10), (3, 5), (7, 10), (3, 2), (13, 5)] {
        let (key, start) = (builder.new_key(), builder.odd_time());
        builder.burst(key, start, setup.quota.burst);
        for step in 1..=24 {
            let time = start + setup.interval(step * numerator, denominator);
            builder.burst(key, time, setup.piece() * numerator.div_ceil(denominator));
        }
    }
}

/// Keeps each algorithm full, by coming back at the very moment when it has room again. A second
/// key also asks one tick too early, and a third earlier than the rounding of floats would excuse.
fn due_times(builder: &mut Builder) {
    let setup @ Setup { quota, tick, .. } = builder.setup;
    for &algorithm in Algorithm::ALL {
        let [punctual, early, earlier] = [(); 3].map(|()| builder.new_key());
        let mut state = algorithm.new_state();
        let mut now = builder.odd_time();
        for _ in 0..4 {
            let room = state.remaining(&quota, now);
            state.charge(&quota, now, room);
            builder.burst(punctual, now, room);
            builder.burst(early, now, room);
            builder.burst(earlier, now, room);
            let before = now;
            let wait = state.wait_for(&quota, now, setup.piece());
            now = (now + wait.unwrap_or(tick)).next_multiple_of(tick);
            builder.send_one(early, now - tick);
            builder.send_one(earlier, before.max(now.saturating_sub(2 * ERROR_OF_FLOATS)));
        }
    }
}

fn overload(builder: &mut Builder) {
    let setup = builder.setup;
    let (key, start) = (builder.new_key(), builder.odd_time());
    // This lasts for five windows, or for longer if a large burst would otherwise hide the rate.
    for sent in 0..10 * setup.capacity() / setup.piece() {
        builder.send_one(key, start + setup.interval(sent, 2));
    }
}

/// Uses up the limit, stays away, and then floods.
fn idles(builder: &mut Builder) {
    let setup = builder.setup;
    let window = setup.quota.window;
    let longest = (1000 * window).clamp(50 * DAY, 3653 * DAY);
    for idle in [window + window / 2, 2 * window, 7 * window / 2, longest] {
        let (key, start) = (builder.new_key(), builder.odd_time());
        builder.burst(key, start, setup.capacity());
        builder.burst(key, start + idle, 3 * setup.capacity());
    }
}

/// Three keys take turns. Then many others pass by, which must not make the program forget the
/// three.
fn several_keys(builder: &mut Builder) {
    let setup = builder.setup;
    let keys = [(); 3].map(|()| builder.new_key());
    let time = builder.odd_time();
    for _ in 0..=setup.capacity() / setup.piece() {
        keys.iter().for_each(|&key| builder.send_one(key, time));
    }
    for _ in 0..4 {
        builder.crowd(CROWD, time);
        keys.iter()
            .for_each(|&key| builder.burst(key, time, setup.capacity()));
    }
}

/// Floats round one way at one size of the clock and the other way at the next. So a limiter that
/// is one short at every size has a fault, and one that is short only at some does not.
fn earlier_clocks(builder: &mut Builder) {
    let quota = builder.setup.quota;
    for halvings in 1..=6 {
        builder.start = quota.window_start(TODAY / (1 << halvings));
        let key = builder.new_key();
        builder.overfill(key, quota.window);
    }
}

fn costs(builder: &mut Builder) {
    let Quota {
        limit,
        burst,
        window,
        ..
    } = builder.setup.quota;
    let mut capacities = vec![limit, burst];
    capacities.dedup();
    for capacity in capacities {
        let half = capacity / 2;
        for costs in [
            [capacity, 1, 1],
            [capacity + 1, capacity, 1],
            [capacity - 1, 2, 1],
            [half + 1, half + 1, capacity - half - 1],
        ] {
            let (key, start) = (builder.new_key(), builder.odd_time());
            for time in [start, start + window / 2, start + window] {
                for cost in costs.into_iter().filter(|&cost| cost > 0) {
                    builder.send(key, time, cost);
                }
            }
        }
        // A refusal must open no window.
        let (key, start) = (builder.new_key(), builder.odd_time());
        builder.send(key, start, capacity + 1);
        builder.send(key, start + window / 2, capacity);
        builder.send(key, start + window, capacity);
    }
}

/// Each attack takes all that its algorithm gives, so one request more at its end must be refused.
fn attacks(builder: &mut Builder) {
    let setup = builder.setup;
    // The leaky bucket and GCRA accept what the token bucket does, and have its worst cases.
    let is_distinct =
        |algorithm: &&Algorithm| !algorithm.has_burst() || **algorithm == Algorithm::TokenBucket;
    for &algorithm in Algorithm::ALL.iter().filter(is_distinct) {
        let quota = setup.quota;
        let rules = &RuleSet::of_one(Rule { algorithm, quota }, Scope::Key).terms;
        let attacker = Attacker {
            rules,
            span: quota.window,
            bundle: setup.piece(),
        };
        for attack in attacker.attempts().map(|sent| sent.requests) {
            let key = builder.new_key();
            for &(time, cost) in attack.iter().chain(attack.last()) {
                builder.send(key, time, cost);
            }
        }
    }
}

/// Bursts of every size, at gaps of every scale.
fn random_traffic(builder: &mut Builder) {
    let setup = builder.setup;
    let window = setup.quota.window;
    let scales = [setup.tick, setup.interval(2, 1), window / 4, window];
    for _ in 0..6 {
        let (key, mut time) = (builder.new_key(), builder.odd_time());
        for _ in 0..30 {
            let random = &mut builder.random;
            let scale = scales.choose(random).expect("there are scales");
            time += Micros(random.random_range(0..=scale.0));
            let most = setup.capacity() / random.random_range(1..=4);
            let total = random.random_range(1..=most.max(1));
            if setup.is_weighted && random.random_bool(0.7) {
                builder.send(key, time, total);
            } else {
                builder.burst(key, time, total);
            }
        }
    }
}
