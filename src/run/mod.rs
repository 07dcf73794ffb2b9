//! Runs a scenario: loads its traffic, measures each variant and checks the expectations.

mod change;
mod check;
mod clients;
mod decisions;
mod doubts;
mod dry_run;
mod estimate;
mod flow;
mod forgetting;
mod job;
mod load;
mod logged;
mod measure;
mod recording;
mod repeat;
mod series;
mod store_choice;
#[cfg(test)]
mod tests;
mod toll;
mod unprotected;
mod warnings;

pub use change::{Change, Shift, Shifts, baseline};
pub use check::{Check, Checked, Judgement};
pub use clients::{ListedClient, MostThrottled};
pub use decisions::{DecisionRow, DecisionSink};
pub use doubts::{Doubt, OpenPoints, OtherTrace, Scales, TraceDoubt, leanings_of, router_doubts};
pub use dry_run::DryRun;
pub use estimate::Estimate;
pub use flow::Flow;
pub use load::{
    Inspected, Loaded, budget_for, budget_for_a_run, load, load_to_inspect, load_wanting,
};
pub use logged::LoggedRefusals;
pub use measure::Measurer;
pub use recording::Recording;
pub use series::{OnStore, Series};
pub use store_choice::{StoreChoice, StoreUse};
pub use toll::{Count, Hurt, Taken, Toll};
pub use unprotected::Unprotected;
pub use warnings::{after_run, already_limited};

use crate::audit::{Detail, Grid, Timeline};
use crate::backend::Backend;
use crate::figures::Figure;
use crate::model::text::{count, quoted};
use crate::model::time::SECOND;
use crate::model::{Error, Message, Progress, Result, failed};
use crate::policy::Coverage;
use crate::scenario::{Scenario, Subject};

pub struct Run {
    pub series: Vec<Series>,
    pub changes: Vec<Change>,
    pub doubts: Vec<Doubt>,
    pub logged_refusals: Option<LoggedRefusals>,
    /// For each variant, which requests its rules reach under each leaning, the likeliest first.
    pub coverage: Vec<Vec<Coverage>>,
    /// For each series, what its dry runs would have done on one gateway.
    pub dry_runs: Vec<Option<DryRun>>,
    pub unprotected: Vec<Unprotected>,
    pub most_throttled: Option<MostThrottled>,
    pub grid: Grid,
    pub offered: Timeline,
    /// The server that repeated the decisions, such as "Redis 7.0.15".
    pub server: Option<String>,
    pub warnings: Vec<Message>,
    pub expectations_checked: usize,
    pub expectations_missed: Vec<String>,
}

impl Run {
    fn changes_to_the_last(&self) -> impl DoubleEndedIterator<Item = &Change> {
        let last = self.series.last().map(|series| &series.variant);
        let changes = self.changes.iter();
        changes.filter(move |change| Some(&self.series[change.to].variant) == last)
    }

    /// Of the comparisons with the last policy, the one that newly throttles the most clients.
    pub fn worst_change(&self) -> Option<&Change> {
        let harm = |change: &&Change| (change.counts[0].newly_throttled, change.counts[0].worse);
        self.changes_to_the_last().rev().max_by_key(harm)
    }
}

pub fn run(
    scenario: &Scenario,
    loaded: &Loaded,
    choice: &StoreChoice,
    decisions: Option<DecisionSink>,
    progress: &dyn Progress,
) -> Result<Run> {
    let workload = &loaded.workload;
    // A report on rules gives the total rate in the busiest second.
    let finest = if scenario.names_its_rules() {
        scenario.shortest_window().min(SECOND)
    } else {
        scenario.shortest_window()
    };
    let grid = Grid::covering(&workload.facts, finest);
    let mut warnings = Vec::new();
    let store = choice.open(
        &scenario.variants,
        workload,
        workload.facts.requests,
        &mut warnings,
    )?;
    let measurer = Measurer {
        workload,
        seed: scenario.seed,
        detail: Detail::Full(grid),
        store: store.as_deref(),
        progress,
    };
    let (series, weighed) = loaded
        .scales(scenario)
        .weigh_after(&scenario.variants, || {
            let series = measurer.measure(&scenario.variants, decisions);
            progress.stage("weighing", 0);
            series
        })?;
    warnings.extend(warnings::after_run(scenario, &workload.facts, &series));
    let unprotected = Unprotected::all(scenario, workload, grid)?;
    let (expectations_checked, expectations_missed) = check_expectations(&series, &unprotected);
    Ok(Run {
        offered: Timeline::offered(workload, grid)?,
        server: store.map(|store| store.describe()),
        changes: weighed.changes,
        doubts: weighed.doubts,
        logged_refusals: LoggedRefusals::count(scenario, loaded, &series[0].set)?,
        coverage: scenario
            .variants
            .iter()
            .map(|variant| Coverage::under_each_leaning(&variant.policy, workload))
            .collect::<Result<_>>()?,
        dry_runs: series
            .iter()
            .map(|series| DryRun::of(&series.set, workload))
            .collect::<Result<_>>()?,
        most_throttled: clients::most_throttled(&series)?,
        series,
        unprotected,
        grid,
        warnings,
        expectations_checked,
        expectations_missed,
    })
}

/// Returns an error if a real store ever disagreed with memory. The caller reports it after showing
/// the results.
pub fn disagreement<'a>(series: impl IntoIterator<Item = &'a Series>) -> Option<Error> {
    series
        .into_iter()
        .flat_map(|series| &series.on_store)
        .find_map(|store| {
            let first = store.mismatches.first.as_ref()?;
            Some(failed!(
                "{} and memory disagree. The first difference: {first}",
                store.kind.product
            ))
        })
}

fn check_expectations(all: &[Series], unprotected: &[Unprotected]) -> (usize, Vec<String>) {
    let mut checked = 0;
    let mut missed = Vec::new();
    for series in all {
        let expectations = series.variant.expectations.iter();
        for expected in expectations.filter(|expected| expected.algorithm == series.algorithm) {
            checked += 1;
            // A store's memory differs from version to version, so an expectation is about the
            // model.
            let applies = |&backend: &Backend| {
                backend == Backend::MEMORY
                    || expected.subject != Subject::Whole(Figure::MemoryBytes)
            };
            missed.extend(series.backends().filter(applies).find_map(|backend| {
                let (figure, found) = match expected.subject {
                    Subject::Whole(figure) => {
                        (figure.to_string(), series.figure_on(backend, figure))
                    }
                    Subject::Upstream(figure) => (
                        format!("the upstream's {figure}"),
                        series.upstream.as_ref().map(|upstream| figure.of(upstream)),
                    ),
                    Subject::Unprotected(figure) => {
                        let run = unprotected.iter().find(|run| run.is_for(&series.variant));
                        (
                            format!("{figure} with no limiter"),
                            run.map(|run| figure.of(&run.figures)),
                        )
                    }
                    Subject::Rule(rule, figure) => (
                        format!(
                            "{figure} of the rule {}",
                            quoted(&series.set.policy.rules()[rule].name)
                        ),
                        series.rule_figure(backend, rule, figure),
                    ),
                };
                let found = found.filter(|found| !expected.range.contains(found))?;
                let label = series.full_label();

                let wanted = expected.wanted();
                Some(format!(
                    "{label} on {backend}: {figure} is {}, expected {wanted}",
                    count(found)
                ))
            }));
        }
    }
    (checked, missed)
}
