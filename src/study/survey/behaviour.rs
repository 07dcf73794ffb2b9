//! Measures of how a set of requests behaves. Each takes rows in time order.

use std::cmp::Reverse;
use std::hash::Hash;

use foldhash::{HashMap, HashSet};

use super::Traffic;
use crate::audit::peak;
use crate::model::Micros;
use crate::model::time::{HOUR, MINUTE, SECOND};
use crate::trace::{KeyId, Requests};

/// The most of these requests that came in any one span.
pub fn peak_of(traffic: &Traffic, rows: &[u32], span: Micros) -> u64 {
    let times = Vec::from_iter(rows.iter().map(|&row| traffic.time(row)));
    peak(
        Requests {
            times: &times,
            costs: None,
        },
        span,
    )
}

/// Each value with its count, the commonest first.
pub fn commonest<T: Hash + Ord + Copy>(values: impl IntoIterator<Item = T>) -> Vec<(T, u64)> {
    let mut counts = HashMap::<T, u64>::default();
    values
        .into_iter()
        .for_each(|value| *counts.entry(value).or_default() += 1);
    let mut counts = Vec::from_iter(counts);
    counts.sort_unstable_by_key(|&(value, count)| (Reverse(count), value));
    counts
}

pub(super) fn distinct(values: impl IntoIterator<Item = KeyId>) -> u64 {
    HashSet::from_iter(values).len() as u64
}

/// How requests are shared out, among routes or among stretches of time.
pub(super) struct Shares(Vec<f64>);

impl Shares {
    /// Each client has one vote, so that a heavy one cannot pass for the crowd.
    pub fn of_routes<'r>(traffic: &Traffic, clients: impl IntoIterator<Item = &'r [u32]>) -> Self {
        let mut shares = vec![0.0; traffic.routes.names.len()];
        for rows in clients {
            rows.iter()
                .for_each(|&row| shares[traffic.route(row) as usize] += 1.0 / rows.len() as f64);
        }
        Self::adding_up_to_one(shares)
    }

    /// The stretches are hours, unless the log is very short or very long.
    pub fn of_time(traffic: &Traffic, rows: impl IntoIterator<Item = u32>) -> Self {
        let facts = &traffic.workload.facts;
        let span = facts.end - facts.start + facts.tick;
        let stretches = span.div_ceil(HOUR).clamp(24, 744);
        let length = span.part_rounded_up(stretches);
        let mut shares = vec![0.0; stretches as usize];
        for row in rows {
            shares[((traffic.time(row) - facts.start) / length) as usize] += 1.0;
        }
        Self::adding_up_to_one(shares)
    }

    fn adding_up_to_one(amounts: Vec<f64>) -> Self {
        let total = amounts.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        Self(amounts.into_iter().map(|amount| amount / total).collect())
    }

    /// It is 1 for equal shares, and 0 for shares that have nothing in common.
    pub fn overlap(&self, other: &Self) -> f64 {
        self.0
            .iter()
            .zip(&other.0)
            .map(|(ours, theirs)| ours.min(*theirs))
            .sum()
    }

    /// The part of the routes or the stretches that have any request.
    pub fn coverage(&self) -> f64 {
        self.0.iter().filter(|&&share| share > 0.0).count() as f64 / self.0.len() as f64
    }
}

/// Whether the requests keep to a timer: in bursts at a fixed interval, or as many in each minute.
pub(super) fn is_regular(traffic: &Traffic, rows: &[u32]) -> bool {
    const PAUSE: Micros = SECOND.times(3);
    let times = Vec::from_iter(rows.iter().map(|&row| traffic.time(row)));
    let bursts = times.chunk_by(|one, next| *next - *one < PAUSE);
    let starts = Vec::from_iter(bursts.map(|burst| burst[0]));
    let intervals = starts.windows(2).map(|pair| (pair[1] - pair[0]).as_f64());
    let minutes = times.chunk_by(|one, next| *one / MINUTE == *next / MINUTE);
    // By chance alone, a count would vary by about its square root.
    let has_even_minutes = are_alike(minutes.map(|minute| minute.len() as f64), 5.0, |count| {
        (0.3 * count.sqrt()).max(1.0)
    });
    has_even_minutes
        || are_alike(intervals, 0.0, |interval| {
            (0.15 * interval).max(SECOND.as_f64())
        })
}

/// Whether there are ten values or more, and four in five lie close to a median of at least `least`.
fn are_alike(
    values: impl Iterator<Item = f64>,
    least: f64,
    tolerance: impl Fn(f64) -> f64,
) -> bool {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    let Some(&median) = values.get(values.len() / 2).filter(|_| values.len() >= 10) else {
        return false;
    };
    let close = values
        .iter()
        .filter(|&&value| (value - median).abs() <= tolerance(median));
    median >= least && 5 * close.count() >= 4 * values.len()
}
