//! What an exported rule would have done to some traffic.

use super::export::{Export, Platform};
use crate::audit::{Detail, Grid, Timeline};
use crate::model::{Progress, Result, bad_input};
use crate::run::{Bench, Series};
use crate::scenario::{Scope, Variant};
use crate::trace::Workload;

pub struct Prediction {
    /// Under the platform's own rate, and then under the one asked for if that differs. Each is labelled with the
    /// policy asked for, so figures that depend on the window do not hold for the first.
    pub series: Vec<Series>,
    /// The traffic over time, if charts are wanted.
    pub offered: Option<(Grid, Timeline)>,
}

pub fn predict(
    workload: &Workload,
    &Export { platform, rule, enforced, .. }: &Export,
    scope: Scope,
    wants_charts: bool,
    progress: &dyn Progress,
) -> Result<Prediction> {
    if workload.facts.weighted && platform == Platform::Nginx {
        return Err(bad_input!("nginx counts requests, and this traffic has costs: use --for redis"));
    }
    let variant = |name: Option<&str>, policy| Variant {
        name: name.map(Into::into),
        scope,
        ..Variant::plain(policy, &[rule.algorithm])
    };
    let variants = match enforced == rule.policy {
        true => vec![variant(None, enforced)],
        false => vec![variant(Some("at nginx's rate"), enforced), variant(Some("as asked for"), rule.policy)],
    };

    let grid = wants_charts.then(|| Grid::covering(&workload.facts, rule.policy.window));
    let detail = grid.map_or(Detail::Figures, Detail::Full);
    let mut series = Bench::plain(workload, detail, progress).measure(&variants, None)?;
    // nginx's rounded rate is spelt per 1,000 s, and a chart should not mark that as a window.
    series[0].variant.policy = rule.policy;
    let offered = grid.map(|grid| Timeline::offered(workload, grid).map(|offered| (grid, offered)));
    Ok(Prediction { series, offered: offered.transpose()? })
}
