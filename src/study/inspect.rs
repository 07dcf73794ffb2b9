//! Describes the traffic as it is offered, before any limit applies.

use std::cmp::Reverse;

use rayon::prelude::*;
use serde::Serialize;

use super::search::{Given, Searcher, Shape};
use super::{Setup, Target};
use crate::algorithm::Algorithm;
use crate::audit::{Grid, Timeline, peak};
use crate::model::{Progress, Quota, Result};
use crate::trace::Workload;

const BUSIEST: usize = 10;

pub struct Inspection {
    pub grid: Grid,
    pub offered: Timeline,
    pub busiest: Vec<BusyKey>,
    /// The most that each key offers in one window, sorted in ascending order.
    pub peaks: Vec<u64>,
    pub harmless: Vec<HarmlessLimit>,
}

/// A limit that refuses nobody, while a limit one lower would refuse someone.
#[derive(Serialize)]
pub struct HarmlessLimit {
    pub algorithm: Algorithm,
    /// This is `None` if even the highest limit refuses someone.
    pub limit: Option<u64>,
}

pub struct BusyKey {
    pub key: Vec<u8>,
    pub requests: u64,
    pub cost: u64,
    pub peak: u64,
}

/// How unevenly the traffic fills the timeline's bins.
#[derive(Serialize)]
pub struct Burstiness {
    pub peak_to_mean: f64,
    /// Variance over mean. It is 1 for Poisson arrivals at unit cost.
    pub dispersion: f64,
}

/// Profiles the traffic. Only the window and the sub-windows of `template` are used.
pub fn inspect(
    workload: &Workload,
    template: Quota,
    algorithms: &[Algorithm],
    progress: &dyn Progress,
) -> Result<Inspection> {
    let mut busiest = Vec::new();
    let mut peaks = Vec::new();
    workload.for_each_part(|part| {
        let peak_of = |key| peak(part.requests(key), template.window);
        peaks.par_extend(part.keys().into_par_iter().map(peak_of));
        let mut keys: Vec<_> = part.keys().collect();
        keys.par_sort_unstable_by_key(|&key| {
            (Reverse(part.places(key).len()), part.names.name(key))
        });
        busiest.extend(keys.into_iter().take(BUSIEST).map(|key| BusyKey {
            key: part.names.name(key).into(),
            requests: part.places(key).len() as u64,
            cost: part.requests(key).total_cost(),
            peak: peak_of(key),
        }));
        Ok(())
    })?;
    busiest.sort_by(|one, other| {
        other
            .requests
            .cmp(&one.requests)
            .then_with(|| one.key.cmp(&other.key))
    });
    busiest.truncate(BUSIEST);
    peaks.par_sort_unstable();

    let shapes: Vec<Shape> = algorithms
        .iter()
        .map(|&algorithm| Shape {
            algorithm,
            given: Given::Neither,
        })
        .collect();
    let setup = Setup::plain(template);
    let rules =
        Searcher::new(workload, &setup)?.solve(&shapes, Target::nobody_refused(), 1, progress)?;
    let harmless = algorithms
        .iter()
        .zip(rules)
        .map(|(&algorithm, rule)| HarmlessLimit {
            algorithm,
            limit: rule.map(|rule| rule.quota.limit),
        })
        .collect();
    let grid = Grid::covering(&workload.facts, template.window);
    Ok(Inspection {
        grid,
        offered: Timeline::offered(workload, grid)?,
        busiest,
        peaks,
        harmless,
    })
}

impl Inspection {
    /// The peak that `per_mille` thousandths of the keys stay within.
    pub fn peak_within(&self, per_mille: usize) -> u64 {
        self.peaks[(self.peaks.len() * per_mille).div_ceil(1000).max(1) - 1]
    }

    pub fn burstiness(&self) -> Burstiness {
        // The grid may begin before the first request.
        let bins: Vec<f64> = self
            .offered
            .bins
            .iter()
            .skip_while(|&&bin| bin == 0)
            .map(|&bin| bin as f64)
            .collect();
        let mean = bins.iter().sum::<f64>() / bins.len() as f64;
        if bins.is_empty() {
            return Burstiness {
                peak_to_mean: 1.0,
                dispersion: 0.0,
            };
        }
        let variance = bins.iter().map(|bin| (bin - mean).powi(2)).sum::<f64>() / bins.len() as f64;
        Burstiness {
            peak_to_mean: bins.iter().copied().fold(0.0, f64::max) / mean,
            dispersion: variance / mean,
        }
    }
}
