//! What an exported configuration would have done to some traffic.

use super::{Export, Question, read_back};
use crate::algorithm::Algorithm;
use crate::audit::{Detail, Grid, Timeline};
use crate::fleet::{Fleet, Sharing};
use crate::model::{Progress, Result, bad_input};
use crate::option_name::OptionName;
use crate::policy::Policy;
use crate::run::{Measurer, Series};
use crate::scenario::{Scenario, Variant};
use crate::trace::Workload;

pub struct Prediction {
    /// The results as the platform counts, then in any patched files, and last as written if that
    /// differs.
    pub series: Vec<Series>,
    /// Requests that the platform lets through without counting them. The series leave them out.
    pub unlimited: u64,
    /// Requests that the patched files answer before their limiter.
    pub answered_early: Option<u64>,
    pub grid: Grid,
    pub offered: Timeline,
}

impl Prediction {
    pub fn of(
        question: &Question,
        export: &Export,
        scenario: &Scenario,
        traffic: &Workload,
        progress: &dyn Progress,
    ) -> Result<Self> {
        let limited = if export.written.passes_keyless {
            with_keys(traffic)?
        } else {
            None
        };
        let workload = limited.as_ref().unwrap_or(traffic);
        let mut fleet: Option<Fleet> = question.variant.fleet.clone();
        // Each server's policy is its share already.
        if let Some(fleet) = fleet.as_mut().filter(|fleet| fleet.store.splits_limit()) {
            fleet.store = Sharing::Local;
        }
        let variant = |name: String, policy: &Policy| Variant {
            name: Some(name),
            fleet: fleet.clone(),
            ..Variant::of(policy.clone(), &[Algorithm::TokenBucket])
        };
        let patched = export.written.patched.as_ref();
        let answered_early = patched
            .map(|patched| read_back::check(export, patched, traffic))
            .transpose()?;
        let written = question
            .source
            .as_ref()
            .map_or(&export.asked, |source| &source.policy);
        let mut variants = Vec::new();
        if export.counted != *written {
            let name = format!("as {} counts it", question.platform.product());
            variants.push(variant(name, &export.counted));
        }
        variants.extend(patched.map(|patched| variant("in your files".into(), &patched.policy)));
        variants.push(variant("as written".into(), written));
        let grid = Grid::covering(&workload.facts, scenario.shortest_window());
        let measurer = Measurer {
            seed: scenario.seed,
            ..Measurer::plain(workload, Detail::Full(grid), progress)
        };
        Ok(Self {
            series: measurer.measure(&variants, None)?,
            unlimited: traffic.facts.requests - workload.facts.requests,
            offered: Timeline::offered(workload, grid)?,
            answered_early,
            grid,
        })
    }
}

/// The traffic without the requests whose key is `-`, or `None` if there are no such requests.
fn with_keys(traffic: &Workload) -> Result<Option<Workload>> {
    const NO_KEY: &[u8] = b"-";
    if traffic.history_of(NO_KEY)?.is_none() {
        return Ok(None);
    }
    let none_left = || {
        bad_input!([
            "no request has this key, so none would be limited: choose another ",
            OptionName::Key
        ])
    };
    traffic
        .without(&[NO_KEY.into()])?
        .ok_or_else(none_left)
        .map(Some)
}
