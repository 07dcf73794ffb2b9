//! What an exported configuration would have done to some traffic.

use super::order::{Export, Order, Platform};
use crate::audit::{Detail, Grid, Timeline};
use crate::model::{Micros, OptionName, Progress, Result, bad_input};
use crate::rules::Rulebook;
use crate::run::{Measurer, Series};
use crate::scenario::Variant;
use crate::trace::Workload;

pub struct Prediction {
    /// The results at the rate that the platform enforces, then at the rate asked for if that
    /// differs.
    pub series: Vec<Series>,
    /// The window that was asked for. nginx's rounded rate is spelt per 1,000 s, which is no real
    /// window.
    pub window: Micros,
    /// Requests that the platform lets through without counting them. The series leave them out.
    pub unlimited: u64,
    /// The traffic over time, if charts are wanted.
    pub offered: Option<(Grid, Timeline)>,
}

pub fn predict(
    traffic: &Workload,
    order: &Order,
    export: &Export,
    seed: u64,
    wants_charts: bool,
    progress: &dyn Progress,
) -> Result<Prediction> {
    if traffic.facts.weighted && order.platform == Platform::Nginx {
        return Err(bad_input!([
            "nginx counts requests, and this traffic has costs: use ",
            OptionName::For,
            " redis"
        ]));
    }
    let limited = match &export.unlimited_key {
        Some(key) if traffic.history_of(key)?.is_some() => {
            Some(traffic.without(std::slice::from_ref(key))?.ok_or_else(|| {
                bad_input!([
                    "no request has this key, so nginx would limit none: choose another ",
                    OptionName::Key
                ])
            })?)
        }
        _ => None,
    };
    let workload = limited.as_ref().unwrap_or(traffic);
    let variant = |name: Option<&str>, policy| Variant {
        name: name.map(Into::into),

        fleet: export.fleet.clone(),
        ..Variant::of(Rulebook::bare(policy, order.scope), &[order.rule.algorithm])
    };
    let Export {
        enforced, intended, ..
    } = *export;
    let variants = match enforced == intended {
        true => vec![variant(None, enforced)],
        false => vec![
            variant(Some("at nginx's rate"), enforced),
            variant(Some("as asked for"), intended),
        ],
    };

    Ok(Prediction {
        unlimited: traffic.facts.requests - workload.facts.requests,
        ..predict_variants(
            workload,
            &variants,
            intended.window,
            seed,
            wants_charts,
            progress,
        )?
    })
}

/// The first variant is what the platform enforces. `window` is the one that the charts go by.
pub fn predict_variants(
    workload: &Workload,
    variants: &[Variant],
    window: Micros,
    seed: u64,
    is_in_full: bool,
    progress: &dyn Progress,
) -> Result<Prediction> {
    let grid = is_in_full.then(|| Grid::covering(&workload.facts, window));
    let detail = grid.map_or(Detail::Figures, Detail::Full);
    let measurer = Measurer {
        workload,
        seed,
        detail,
        store: None,
        progress,
    };
    let offered = grid.map(|grid| Timeline::offered(workload, grid).map(|offered| (grid, offered)));
    Ok(Prediction {
        series: measurer.measure(variants, None)?,
        window,
        unlimited: 0,
        offered: offered.transpose()?,
    })
}
