//! The chart of what each rule refused.

use super::Comparison;
use super::bars::{Bars, bar_chart};
use crate::backend::Backend;
use crate::figures::RuleFigure;
use crate::model::text::shortened;
use crate::report::chart::palette::colour_of;
use crate::report::chart::{Chart, Unit};
use crate::run::Series;

const MOST_ROWS: usize = 30;

impl Comparison<'_> {
    /// Draws a row for each rule of each series, with the rows of one rule together.
    pub fn rules(&self) -> Option<Chart> {
        let mut rows: Vec<(&Series, usize)> = Vec::new();
        for group in self.groups() {
            for rule in group[0].busiest_rules((MOST_ROWS / self.all.len()).max(1)) {
                rows.extend(group.iter().map(|series| (series, rule)));
            }
        }
        let name = |&(series, rule): &(&Series, usize)| {
            let rule = shortened(&series.set.policy.rules()[rule].name, 24);
            let name = match self.all {
                [_] => rule,
                _ if self.has_groups() => format!("{}: {rule}", self.series(series)),
                _ => format!("{rule}: {}", self.series(series)),
            };
            (name, colour_of(series.algorithm))
        };
        let values = |figure| {
            rows.iter()
                .map(move |(series, rule)| series.rule_figure(Backend::MEMORY, *rule, figure))
        };
        let limits = rows
            .iter()
            .map(|(series, rule)| series.set.terms[*rule].quota.limit);
        let loads = values(RuleFigure::PeakWindow)
            .zip(limits)
            .map(|(peak, limit)| Some(peak? as f64 / limit as f64));
        let rejected = values(RuleFigure::Rejected).flatten();
        let throttled = values(RuleFigure::KeysThrottled).flatten();
        let figures = vec![
            Bars::counting("rejected", "requests", rejected),
            Bars::counting("keys throttled", "the rule's own keys", throttled),
            Bars::new("worst window", Unit::Times, "times its limit", loads).against(1.0),
        ];
        let mut caption = "A refusal counts for the first rule that made it. The dashed line is \
                           each rule's own limit."
            .to_owned();
        if rows.len() < self.all.iter().map(|series| series.rules.len()).sum() {
            caption += " Only the rules that refused most are shown.";
        }
        let names: Vec<_> = rows.iter().map(name).collect();
        let chart = Chart::new("rules", "What each rule refused", caption);
        (!rows.is_empty()).then(|| bar_chart(chart, &names, figures))
    }
}
