//! A run with the studies that its report holds: the clients' stories, and a lesson's sweep.

use super::clients::Clients;
use super::sweep::{Plan, Swept};
use crate::model::{Progress, Result};
use crate::run::{self, DecisionSink, Loaded, Recording, Run, StoreChoice, disagreement};
use crate::scenario::{LeadChart, Scenario};

pub struct WholeRun {
    pub run: Run,
    pub swept: Option<Swept>,
}

impl WholeRun {
    pub fn of(
        scenario: &Scenario,
        loaded: &Loaded,
        choice: &StoreChoice,
        decisions: Option<DecisionSink>,
        progress: &dyn Progress,
    ) -> Result<Self> {
        // A lesson whose point is a curve brings its sweep along.
        let is_of_a_curve = matches!(scenario.lead_chart(), Some(LeadChart::OfSweep(_)));
        let sweep = scenario.sweep.as_ref().filter(|_| is_of_a_curve);
        let plan = sweep.map(|sweep| Plan::new(scenario, sweep)).transpose()?;
        let run = run::run(scenario, loaded, choice, decisions, progress)?;
        let budget = loaded.workload.budget;
        let swept = plan.map(|plan| plan.run(loaded, choice, plan.budget(budget), progress));
        Ok(Self {
            run,
            swept: swept.transpose()?,
        })
    }

    /// The clients that were refused most. What only a page or a chart shows costs another replay,
    /// so it is made only if the run `is_drawn`.
    pub fn close_ups(
        &self,
        scenario: &Scenario,
        loaded: &Loaded,
        is_drawn: bool,
    ) -> Result<(Clients<'_>, Option<Recording>)> {
        let workload = &loaded.workload;
        let mut clients = Clients::of(workload, &self.run.series)?;
        if !is_drawn {
            return Ok((clients, None));
        }
        clients.tell_stories(workload, self.run.worst_change(), scenario.seed)?;
        Ok((clients, Recording::of_only_key(workload, &self.run.series)?))
    }

    /// Fails if a real store ever disagreed with the simulation.
    pub fn require_agreement(&self) -> Result<()> {
        let points = self.swept.iter().flat_map(|swept| &swept.points);
        let series = points.map(|point| &point.series);
        disagreement(self.run.series.iter().chain(series)).map_or(Ok(()), Err)
    }
}
