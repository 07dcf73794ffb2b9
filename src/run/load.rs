//! Makes a scenario's traffic into one workload.

use std::sync::Arc;

use super::{doubts, warnings};
use crate::fleet;
use crate::logs::{Reading, read};
use crate::model::text::{listed, percent, plural, quoted};
use crate::model::time::approximate;
use crate::model::{Message, Micros, Progress, Result, message};
use crate::option_name::OptionName;
use crate::scenario::{Scenario, Traffic, Variant};
use crate::trace::extras::Wants;
use crate::trace::{Budget, Collector, Workload};

pub struct Loaded {
    pub workload: Workload,
    pub reading: Reading,
    doubts: Vec<Message>,
}

/// Adjusts the memory budget for variants that cannot be replayed key by key, and so need the whole
/// trace in memory.
pub fn budget_for<'a>(
    variants: impl Iterator<Item = &'a Variant> + Clone,
    mut budget: Budget,
) -> Budget {
    let mut rules = variants.clone().flat_map(|variant| variant.policy.rules());
    if let Some(rule) = rules.find(|rule| rule.scope().mixes_clients()) {
        budget = rule.scope().budget(budget);
    }
    if variants.clone().any(|variant| variant.fleet.is_some()) {
        budget = budget.whole_for("a fleet", fleet::BYTES_PER_REQUEST);
    }
    if variants.clone().any(|variant| variant.upstream.is_some()) {
        // The latencies are kept too, and the requests that wait.
        budget = budget.whole_for("an upstream", fleet::BYTES_PER_REQUEST + 32);
    }
    budget
}

pub fn load(scenario: &Scenario, budget: Budget, progress: &dyn Progress) -> Result<Loaded> {
    load_wanting(scenario, scenario.wants()?, budget, progress)
}

/// Works like [`load`], but the caller chooses which fields to keep.
pub fn load_wanting(
    scenario: &Scenario,
    wants: Wants,
    budget: Budget,
    progress: &dyn Progress,
) -> Result<Loaded> {
    let wants = Arc::new(wants);
    let mut collector = Collector::wanting(Arc::clone(&wants), budget);
    let mut reading = Reading::default();
    let quota = scenario.quota();
    collector.expect(scenario.expected_requests() as u64)?;
    for (index, traffic) in (0..).zip(&scenario.traffic) {
        match traffic {
            Traffic::Generated(generator) => {
                progress.stage("generating", generator.expected(&quota) as u64);
                generator.generate(&quota, scenario.seed, index, &mut collector, progress)?;
            }
            Traffic::Recorded(sources, options) if options.spread => {
                // The tick is known only once the whole source has been read.
                let mut raw = Collector::wanting(Arc::clone(&wants), budget);
                read(sources, options, &mut raw, &mut reading, progress)?;
                raw.finish()?.spread_into(&mut collector, scenario.seed)?;
            }
            Traffic::Recorded(sources, options) => {
                read(sources, options, &mut collector, &mut reading, progress)?
            }
        }
    }
    progress.stage("grouping by key", 0);
    let workload = collector.finish()?;
    let mut doubts = doubts::warnings(&workload)?;
    let durations = wants.number_of_duration();
    if durations.is_some_and(|number| workload.legend.total_cost(number) == 0) {
        doubts.push(message![
            "no request takes any time, so none is ever in flight, and a limit such as limit_conn \
             refuses nothing. A log gives durations through ",
            OptionName::Duration,
            ", and nginx writes them as $request_time"
        ]);
    }
    Ok(Loaded {
        doubts,
        workload,
        reading,
    })
}

impl Loaded {
    /// Describes the traffic's size, as in "200 requests, 1 key, over 2 s".
    pub fn extent(&self) -> String {
        let facts = &self.workload.facts;
        let span = match facts.end - facts.start {
            Micros::ZERO => "at one instant".into(),
            span => format!("over {}", approximate(span)),
        };
        format!(
            "{}, {}, {span}",
            plural(facts.requests, "request"),
            plural(facts.keys, "key")
        )
    }

    /// Says in one line how the files were understood. Returns `None` if no file was read.
    pub fn understood(&self) -> Option<String> {
        let one_way = |(how, names): &(String, Vec<String>)| match &names[..] {
            [first, _, _, _, ..] => format!("{first} and {} more: {how}", names.len() - 1),
            few => format!("{}: {how}", listed(few)),
        };
        let ways: Vec<String> = self.reading.understood.iter().map(one_way).collect();
        let mut line = format!("{}; {}", ways.join("; "), self.extent());
        line += &format!(
            "; the busiest key is {}",
            quoted(&self.workload.facts.busiest_key)
        );
        for table in &self.reading.lookups {
            let listed = percent(table.requests - table.unlisted, table.requests);
            line += &format!(
                "; {} lists the {} of {listed} of requests",
                table.file,
                quoted(&table.by)
            );
        }
        if self.reading.filtered > 0 {
            line += &format!("; {} filtered out", plural(self.reading.filtered, "row"));
        }
        (!ways.is_empty()).then_some(line)
    }

    pub fn warnings(&self) -> Vec<Message> {
        let about_reading = warnings::after_reading(&self.reading, &self.workload.facts);
        [about_reading, self.doubts.clone()].concat()
    }
}
