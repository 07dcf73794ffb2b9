//! One setting at a time, over its values and over seeds.

use crate::audit::{Detail, Grid};
use crate::model::text::{compact, count, listed, quoted, shortened};
use crate::model::{Message, Progress, Result, bad_input};
use crate::option_name::OptionName;
use crate::policy::Coverage;
use crate::run::{self, Doubt, Loaded, Measurer, OtherTrace, Scales, Series, StoreChoice};
use crate::scenario::{Scenario, Setting, Sweep, Variant};
use crate::trace::Budget;

const MAX_RESULTS: u64 = 20_000;
const MAX_DECISIONS: f64 = 100e9;

pub struct Swept {
    pub points: Vec<Point>,
    pub rule: Option<String>,
    pub seeds: u64,
    pub server: Option<String>,
    pub doubts: Vec<Doubt>,
    pub warnings: Vec<Message>,
}

pub struct Point {
    pub setting: Setting,
    pub value: u64,
    pub seed: u64,
    pub requests: u64,
    /// The index of this point's variant in the scenario.
    pub variant: usize,
    pub series: Series,
}

/// A sweep whose every value has been checked.
pub struct Plan<'a> {
    base: &'a Scenario,
    sweep: &'a Sweep,
    cases: Vec<(Setting, u64, Scenario)>,
}

impl<'a> Plan<'a> {
    pub fn new(base: &'a Scenario, sweep: &'a Sweep) -> Result<Self> {
        let axes = &sweep.axes;
        if axes.is_empty() {
            return Err(bad_input!([
                "nothing to sweep: give ",
                OptionName::Vary,
                " limit=10..100:10, or a [sweep] table in the scenario"
            ]));
        }
        if let Some(at) = (1..axes.len()).find(|&at| {
            axes[..at]
                .iter()
                .any(|axis| axis.setting == axes[at].setting)
        }) {
            return Err(bad_input!(
                "{} is varied twice: list its values once",
                axes[at].setting
            ));
        }
        if sweep.seeds == 0 || (sweep.seeds > 1 && base.recordings().next().is_some()) {
            return Err(bad_input!(
                "seeds must be at least 1, and only synthetic traffic can repeat over more"
            ));
        }
        let values: u64 = axes.iter().map(|axis| axis.values.len() as u64).sum();
        let results = (values * series_in(base)).saturating_mul(sweep.seeds);
        if results > MAX_RESULTS {
            return Err(bad_input!(
                "this sweep has {} results (values × seeds × variants × algorithms), and the \
                 most is {}: use fewer",
                count(results),
                count(MAX_RESULTS)
            ));
        }
        let mut cases = Vec::new();
        for axis in axes {
            for &value in &axis.values {
                cases.push((
                    axis.setting,
                    value,
                    base.with(axis.setting, value, sweep.rule.as_deref())?,
                ));
            }
        }
        let plan = Self { base, sweep, cases };
        plan.requests(0).map(|_| plan)
    }

    pub fn budget(&self, budget: Budget) -> Budget {
        run::budget_for(
            self.cases.iter().flat_map(|(.., case)| &case.variants),
            budget,
        )
    }

    /// Totals the requests of every case and seed, given that each reads `recorded` from files.
    /// Fails if the sweep would take too many decisions.
    fn requests(&self, recorded: u64) -> Result<f64> {
        let in_each = self
            .cases
            .iter()
            .map(|(.., case)| case.expected_requests() + recorded as f64);
        let requests = in_each.sum::<f64>() * self.sweep.seeds as f64;
        let decisions = requests * series_in(self.base) as f64;
        if decisions > MAX_DECISIONS {
            return Err(bad_input!(
                "this sweep takes about {} decisions, and the most is {}: use fewer values, \
                 seeds or algorithms",
                compact(decisions),
                compact(MAX_DECISIONS)
            ));
        }
        Ok(requests)
    }

    /// Warns of the rules that match no request, since they make a curve flat.
    fn unmatched_rules(&self, loaded: &Loaded) -> Result<Vec<Message>> {
        let mut names = Vec::new();
        for Variant { policy, .. } in &self.base.variants {
            let coverages = Coverage::under_each_leaning(policy, &loaded.workload)?;
            for (index, rule) in policy.rules().iter().enumerate() {
                if coverages
                    .iter()
                    .all(|coverage| coverage.unmatched[index].is_some())
                {
                    names.push(quoted(&rule.name));
                }
            }
        }
        let names = shortened(&listed(names), 200);
        let warning = (!names.is_empty())
            .then(|| format!("no request matches {names}: `ratesim run` says why").into());
        Ok(warning.into_iter().collect())
    }

    /// `loaded` is the base scenario's traffic.
    pub fn run(
        &self,
        loaded: &Loaded,
        choice: &StoreChoice,
        budget: Budget,
        progress: &dyn Progress,
    ) -> Result<Swept> {
        let requests = self.requests(loaded.reading.requests)?;
        let mut warnings = self.unmatched_rules(loaded)?;
        let wants_memory = self.sweep.memory || choice.is_required();
        let store = if wants_memory {
            choice.open(
                &self.cases[0].2.variants,
                &loaded.workload,
                requests as u64,
                &mut warnings,
            )?
        } else {
            None
        };
        let mut points = Vec::new();
        let mut doubts = Vec::new();
        let same_traffic = |one: &(Setting, u64, Scenario), other: &(Setting, u64, Scenario)| {
            !self.base.traffic_depends_on(one.0) && !self.base.traffic_depends_on(other.0)
        };
        for seed in (0..self.sweep.seeds).map(|offset| self.base.seed.wrapping_add(offset)) {
            for cases in self.cases.chunk_by(same_traffic) {
                let (setting, _, first) = &cases[0];
                let own_traffic = (seed != self.base.seed
                    || self.base.traffic_depends_on(*setting))
                .then(|| {
                    run::load(
                        &Scenario {
                            seed,
                            ..first.clone()
                        },
                        budget,
                        progress,
                    )
                })
                .transpose()?;
                let loaded = own_traffic.as_ref().unwrap_or(loaded);
                let workload = &loaded.workload;
                let scales = Scales {
                    seed,
                    ..loaded.scales(self.base)
                };
                let mut sets = cases
                    .iter()
                    .flat_map(|(.., case)| &case.variants)
                    .flat_map(Variant::sets);
                let times_may_matter =
                    sets.any(|set| set.needs_a_finer_clock_than(workload.facts.tick));
                let other_traces = loaded.open.other_traces(workload, times_may_matter);
                let other_traces: Vec<OtherTrace> = other_traces.collect::<Result<_>>()?;
                let grid = Grid::covering(&workload.facts, first.quota().window);
                let detail = if wants_memory {
                    Detail::Full(grid)
                } else {
                    Detail::Figures
                };
                let measurer = Measurer {
                    workload,
                    seed,
                    detail,
                    store: store.as_deref(),
                    progress,
                };
                // Cases are measured in batches to bound memory, since a full audit lists every
                // throttled key.
                for cases in cases.chunks(if wants_memory || first.variants[0].is_simulated() {
                    2
                } else {
                    64
                }) {
                    let variants: Vec<Variant> = cases
                        .iter()
                        .flat_map(|(.., case)| case.variants.clone())
                        .collect();
                    let places = cases.iter().flat_map(|(setting, value, case)| {
                        let each = case.variants.iter().enumerate();
                        each.flat_map(|(index, variant)| {
                            vec![(*setting, *value, index); variant.sets().count()]
                        })
                    });
                    let mut all = measurer.measure(&variants, None)?;
                    let others = other_traces.iter().cloned().map(Ok);
                    Doubt::merge_into(
                        &mut doubts,
                        scales.weigh_with(others, &mut all, &[])?.doubts,
                    );
                    for ((setting, value, variant), mut series) in places.zip(all) {
                        series.keep_only_figures();
                        points.push(Point {
                            setting,
                            value,
                            seed,
                            requests: workload.facts.requests,
                            variant,
                            series,
                        });
                    }
                }
            }
        }
        let server = store.map(|store| store.describe());
        Ok(Swept {
            points,
            rule: self.sweep.rule.clone(),
            seeds: self.sweep.seeds,
            server,
            doubts,
            warnings,
        })
    }
}

fn series_in(scenario: &Scenario) -> u64 {
    scenario
        .variants
        .iter()
        .map(|variant| variant.sets().count() as u64)
        .sum()
}
