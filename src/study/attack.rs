//! Builds the trace that gets the most past an algorithm in one window, and replays it.
//!
//! The attacker is greedy: from one microsecond before a window's edge, and for one window, it
//! sends whatever the limiter would accept, as soon as it would.

use crate::algorithm::{Algorithm, Limiter};
use crate::audit::{Detail, Grid};
use crate::model::text::count;
use crate::model::time::MICROSECOND;
use crate::model::{Micros, Result, Silent, bad_input};
use crate::rules::Rule;
use crate::run::{Measurer, Series};
use crate::scenario::Variant;
use crate::trace::{Budget, Collector, Workload};

/// A larger attack is sent as fewer requests with larger costs.
const MOST_UNIT_REQUESTS: u64 = 2_000_000;
const BUNDLES: u64 = 100_000;

/// Each request's time and cost.
pub type Sent = Vec<(Micros, u64)>;

pub struct Attacks {
    /// Each algorithm's result under the attack built for it.
    pub series: Vec<Series>,
    sent: Vec<Sent>,
}

pub fn attack(rules: impl Iterator<Item = Rule>) -> Result<Attacks> {
    let best = |rule: Rule| {
        let mut attacks = worst_cases(rule, bundle_for(rule)?);
        let mut best = replayed(rule, attacks.next().expect("there are several"))?;
        while best.0.audit.worst.peak < rule.algorithm.bound(&rule.policy)
            && let Some(sent) = attacks.next()
        {
            let other = replayed(rule, sent)?;
            best = std::cmp::max_by_key(other, best, |(series, _)| series.audit.worst.peak);
        }
        Ok(best)
    };
    let (series, sent) = rules.map(best).collect::<Result<_>>()?;
    Ok(Attacks { series, sent })
}

/// Yields a few attacks, of which one is the algorithm's worst case. No request costs more than
/// `bundle`.
pub fn worst_cases(rule: Rule, bundle: u64) -> impl Iterator<Item = Sent> {
    let window = rule.policy.window;
    // Sub-windows may differ in length by a microsecond, and the first is never shorter.
    let end_of_a_part = window + window.part_rounded_up(rule.policy.sub_windows);
    [(window, false), (window, true), (end_of_a_part, false)]
        .into_iter()
        .map(move |(edge, primed)| greedy(rule, edge - MICROSECOND, primed, bundle))
}

/// The cost of each request in an attack.
fn bundle_for(Rule { algorithm, policy }: Rule) -> Result<u64> {
    let bound = algorithm.bound(&policy);
    let capacity = algorithm.capacity(&policy);
    let bundle = if bound <= MOST_UNIT_REQUESTS {
        1
    } else {
        (bound / BUNDLES).min(capacity.div_ceil(2))
    };
    if bound / bundle > 5 * MOST_UNIT_REQUESTS {
        return Err(bad_input!(
            "an attack on {algorithm} at {policy} takes about {} requests, and the most is \
             10,000,000: lower the limit or raise the burst",
            count(bound / bundle)
        ));
    }
    Ok(bundle)
}

/// Builds the greedy attack that begins at `start`. If `primed`, a request at time 0 first opens
/// the window, for algorithms whose window starts at a key's first request.
fn greedy(Rule { algorithm, policy }: Rule, start: Micros, primed: bool, bundle: u64) -> Sent {
    let mut state = algorithm.new_state();
    let mut requests = Vec::new();
    if primed {
        state.charge(&policy, Micros::ZERO, 1);
        requests.push((Micros::ZERO, 1));
    }
    let mut now = start;
    let last = start + policy.window - MICROSECOND;
    let mut left = algorithm.bound(&policy);
    loop {
        let room = state.remaining(&policy, now).min(left);
        if room > 0 {
            state.charge(&policy, now, room);
            let costs = (0..room)
                .step_by(bundle as usize)
                .map(|sent| bundle.min(room - sent));
            requests.extend(costs.map(|cost| (now, cost)));
            left -= room;
        }
        if left == 0 || now == last {
            return requests;
        }
        now = last.min(
            now + state
                .wait_for(&policy, now, bundle.min(left))
                .unwrap_or(policy.window)
                .max(MICROSECOND),
        );
    }
}

/// Joins attacks into one trace, with each algorithm's name as the key of its attack.
fn trace_of<'a>(attacks: impl IntoIterator<Item = (Algorithm, &'a Sent)>) -> Result<Workload> {
    let mut collector = Collector::new(Budget::unlimited());
    for (algorithm, sent) in attacks {
        sent.iter().try_for_each(|&(time, cost)| {
            collector.push(time, algorithm.name().as_bytes(), cost)
        })?;
    }
    collector.finish()
}

fn replayed(Rule { algorithm, policy }: Rule, sent: Sent) -> Result<(Series, Sent)> {
    let workload = &trace_of([(algorithm, &sent)])?;
    let window = policy.window;
    let detail = Detail::Full(Grid {
        start: Micros::ZERO,
        end: 3 * window,
        width: window.part_rounded_up(60),
    });
    let measurer = Measurer::plain(workload, detail, &Silent);
    Ok((
        measurer
            .measure(&[Variant::plain(policy, &[algorithm])], None)?
            .remove(0),
        sent,
    ))
}

impl Attacks {
    pub fn trace(&self) -> Result<Workload> {
        trace_of(
            self.series
                .iter()
                .map(|series| series.rule().algorithm)
                .zip(&self.sent),
        )
    }

    pub fn are_bundled(&self) -> bool {
        self.sent.iter().flatten().any(|&(_, cost)| cost > 1)
    }
}
