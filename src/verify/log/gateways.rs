//! Tells whether a log looks like that of several gateways that each count alone.
//!
//! N such gateways behind an even balancer refuse about what one would with N times the limit.

use std::ops::ControlFlow;

use super::{Comparison, Logged};
use crate::model::Result;
use crate::policy::RuleSet;
use crate::replay::{Wanted, in_time_order};
use crate::trace::Workload;

const MOST_GATEWAYS: u64 = 32;

#[derive(Clone, Copy)]
pub enum Gateways {
    About(u64),
    /// Nothing was refused, so any larger number would give the same log.
    AtLeast(u64),
}

pub fn estimate(
    workload: &Workload,
    alone: &Comparison,
    logged: &Logged,
) -> Result<Option<Gateways>> {
    if alone.wrongly_served() <= 2 * alone.wrongly_refused() {
        return Ok(None);
    }
    let mut refusals = vec![alone.predicted_refusals];
    while refusals[refusals.len() - 1] > logged.refusals {
        let gateways = refusals.len() as u64 + 1;
        if gateways > MOST_GATEWAYS {
            return Ok(None);
        }
        refusals.push(refusals_times(workload, &alone.set, gateways)?);
    }
    if logged.refusals == 0 {
        return Ok(Some(Gateways::AtLeast(refusals.len() as u64)));
    }
    // The log's refusals lie between those of the last two multiples tried. They must be clearly
    // nearer to one of the two.
    let [.., fewer_gateways, more_gateways] = refusals[..] else {
        return Ok(None);
    };
    let is_near = |predicted: u64| {
        10 * predicted.abs_diff(logged.refusals) <= 3 * (fewer_gateways - more_gateways)
    };
    let most = refusals.len() as u64;
    let gateways = [(most, more_gateways), (most - 1, fewer_gateways)]
        .into_iter()
        .find_map(|(gateways, predicted)| is_near(predicted).then_some(gateways));
    Ok(gateways
        .filter(|&gateways| gateways > 1)
        .map(Gateways::About))
}

/// How many requests are refused with every limit and burst multiplied.
fn refusals_times(workload: &Workload, set: &RuleSet, factor: u64) -> Result<u64> {
    let mut set = set.clone();
    for terms in &mut set.terms {
        terms.quota.limit *= factor;
        terms.quota.burst *= factor;
    }
    let mut refusals = 0;
    in_time_order(workload, &set, Wanted::default(), |decided| {
        refusals += u64::from(decided.verdict.is_err());
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(refusals)
}
