//! Makes a scenario's traffic into one workload.

use std::sync::Arc;

use super::doubts::{OpenPoints, Scales};
use super::forgetting::forget_keys;
use super::logged::LoggedRefusals;
use super::warnings;
use crate::fleet;
use crate::logs::{Destination, Limiting, Reading, read};
use crate::model::text::{listed, percent, plural, printable, quoted};
use crate::model::time::approximate;
use crate::model::{Message, Micros, Progress, Result, bad_input, message};
use crate::option_name::OptionName;
use crate::policy::{Class, Classes, Routing};
use crate::scenario::{Scenario, Traffic, Variant};
use crate::trace::extras::Wants;
use crate::trace::{Budget, Workload};

pub struct Loaded {
    /// The traffic under the likeliest reading of the inputs.
    pub workload: Workload,
    pub open: OpenPoints,
    pub reading: Reading,
    warnings: Vec<Message>,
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

/// The same, for a run, which can take most rules that mix clients from disk.
pub fn budget_for_a_run(variants: &[Variant], budget: Budget) -> Budget {
    let can_stream = |variant: &Variant| {
        let policy = &variant.policy;
        // Its report looks closely at the worst key, which is the whole trace.
        let is_one_global_limit = policy.is_plain() && variant.scope().mixes_clients();
        // These need a request again long after it was decided, or a replay of their own.
        let has_a_dry_run = policy.routing().is_some_and(Routing::has_a_dry_run);
        !is_one_global_limit && policy.settled_rule().is_none() && !has_a_dry_run
    };
    if variants.iter().all(can_stream) {
        budget_for(variants.iter(), budget.with_streaming())
    } else {
        budget_for(variants.iter(), budget)
    }
}

pub fn load(scenario: &Scenario, budget: Budget, progress: &dyn Progress) -> Result<Loaded> {
    load_wanting(scenario, scenario.wants()?, budget, progress)
}

/// Works like [`load`], but the caller chooses which fields to keep.
pub fn load_wanting(
    scenario: &Scenario,
    mut wants: Wants,
    budget: Budget,
    progress: &dyn Progress,
) -> Result<Loaded> {
    LoggedRefusals::add_to(&mut wants, scenario)?;
    let mut reading = Reading::default();
    let collected = collect(scenario, &Arc::new(wants), budget, &mut reading, progress)?;
    finish(scenario, collected, reading, progress)
}

/// What `inspect` can be given.
pub enum Inspected {
    Traffic(Box<Loaded>),
    /// The files have no requests, but only nginx's word on those that it limited.
    ErrorLog(Limiting),
}

pub fn load_to_inspect(
    scenario: &Scenario,
    budget: Budget,
    progress: &dyn Progress,
) -> Result<Inspected> {
    let mut wants = scenario.wants()?;
    LoggedRefusals::add_to(&mut wants, scenario)?;
    let mut reading = Reading::default();
    match collect(scenario, &Arc::new(wants), budget, &mut reading, progress) {
        Err(_) if reading.is_only_an_error_log => Ok(Inspected::ErrorLog(reading.limiting)),
        collected => Ok(Inspected::Traffic(
            finish(scenario, collected?, reading, progress)?.into(),
        )),
    }
}

fn finish(
    scenario: &Scenario,
    collected: Destination,
    reading: Reading,
    progress: &dyn Progress,
) -> Result<Loaded> {
    progress.stage("grouping by key", 0);
    let (workload, unfiltered) = collected.finish()?;
    let (mut workload, open) = OpenPoints::settle(scenario, &reading, workload, unfiltered)?;
    let mut warnings = check_classes(&scenario.classes, &workload)?;
    warnings.extend(forget_keys(&mut workload, &scenario.variants)?);
    let mut variants = scenario.variants.iter();
    let counts_those_in_flight = variants
        .any(|variant| variant.upstream.is_some() || variant.policy.concurrent_rule().is_some());
    // For a log with no durations at all, this is a doubt.
    if counts_those_in_flight
        && workload.takes_no_time()
        && (reading.has_durations || reading.requests == 0)
    {
        warnings.push(
            "no request takes any time, so none is ever in flight, and a limit on requests in \
             flight refuses nothing"
                .into(),
        );
    }
    Ok(Loaded {
        workload,
        open,
        reading,
        warnings,
    })
}

fn collect(
    scenario: &Scenario,
    wants: &Arc<Wants>,
    budget: Budget,
    reading: &mut Reading,
    progress: &dyn Progress,
) -> Result<Destination> {
    let has_filters = scenario
        .recordings()
        .any(|(_, options)| options.filters.is_given());
    let keeps_filtered_rows = has_filters && OpenPoints::has_shared_limits(scenario);
    let new_destination = || Destination::new(wants, budget, keeps_filtered_rows);
    let mut destination = new_destination();
    let quota = scenario.quota();
    destination
        .kept
        .expect(scenario.expected_requests() as u64)?;
    for (index, traffic) in (0..).zip(&scenario.traffic) {
        match traffic {
            Traffic::Generated(generator) => {
                for collector in destination.collectors() {
                    progress.stage("generating", generator.expected(&quota) as u64);
                    generator.generate(&quota, scenario.seed, index, collector, progress)?;
                }
            }
            Traffic::Recorded(sources, options) if options.spread => {
                // The tick is known only once the whole source has been read.
                let mut raw = new_destination();
                read(sources, options, &mut raw, reading, progress)?;
                let raw = [raw.kept].into_iter().chain(raw.unfiltered);
                for (raw, collector) in raw.zip(destination.collectors()) {
                    raw.finish()?.spread_into(collector, scenario.seed)?;
                }
            }
            Traffic::Recorded(sources, options) => {
                read(sources, options, &mut destination, reading, progress)?
            }
        }
    }
    Ok(destination)
}

/// Fails if no request is spared, since any target would then be met. Returns a warning for each
/// condition that holds for no request.
fn check_classes(classes: &Classes, workload: &Workload) -> Result<Vec<Message>> {
    if !classes.has_conditions() {
        return Ok(Vec::new());
    }
    let legend = &workload.legend;
    let counts = legend.profiles().zip(workload.requests_by_profile()?);
    let in_use = Vec::from_iter(
        counts
            .filter(|&(_, requests)| requests > 0)
            .map(|(profile, _)| profile),
    );
    let mut warnings = Vec::new();
    for (option, filter) in classes.conditions() {
        let holds = |&profile: &_| legend.wants().holds(filter, &legend.marks(profile));
        if !in_use.iter().any(holds) {
            warnings.push(message![
                option.set_to(printable(filter.to_string())),
                " holds for no request"
            ]);
        }
    }
    let class_of = classes.by_profile(legend);
    if in_use
        .iter()
        .any(|&profile| class_of[profile as usize] == Class::Spared)
    {
        return Ok(warnings);
    }
    let every_one = || message![OptionName::Stop, " holds for every request"];
    let cause = warnings
        .into_iter()
        .next()
        .filter(|_| !classes.spare.is_empty());
    Err(bad_input!([
        cause.unwrap_or_else(every_one),
        ", so none is left to spare. To see a field's values, give ",
        OptionName::By.set_to("FIELD")
    ]))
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

    pub fn scales<'a>(&'a self, scenario: &'a Scenario) -> Scales<'a> {
        Scales {
            workload: &self.workload,
            open: &self.open,
            classes: &scenario.classes,
            seed: scenario.seed,
        }
    }

    pub fn warnings(&self) -> Vec<Message> {
        let about_reading = warnings::after_reading(&self.reading, &self.workload.facts);
        [about_reading, self.warnings.clone()].concat()
    }
}
