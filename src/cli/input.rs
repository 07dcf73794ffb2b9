//! The INPUT arguments, and the flags that say how to read files.

use std::path::PathBuf;

use clap::Args;

use super::console::Console;
use super::read_flags::ReadFlags;
use super::spelling::as_scenario_key;
use crate::algorithm::Algorithm;
use crate::logs::ReadOptions;
use crate::model::{Error, Quota, Result, bad_input};
use crate::run::{self, Loaded};
use crate::scenario::{Input, Overrides, Scenario, SetAside, Variant};
use crate::study::survey;
use crate::trace::Budget;
use crate::trace::extras::Wants;

#[derive(Args)]
#[command(next_help_heading = "Reading files")]
pub struct InputArgs {
    /// A scenario file (.toml), a built-in scenario's name, trace files, folders of them, or - for
    /// standard input
    #[arg(value_name = "INPUT", required = true, help_heading = None::<&str>)]
    pub inputs: Vec<PathBuf>,
    #[command(flatten)]
    reading: ReadFlags,
    /// Seeds synthetic traffic, --spread, random routing and jitter [default: 1]
    #[arg(long, value_name = "N", help_heading = "Resources")]
    pub seed: Option<u64>,
    /// Past this, the trace is split by key into a temporary file
    #[arg(
        long,
        value_name = "SIZE",
        default_value = "2GiB",
        help_heading = "Resources"
    )]
    pub max_memory: Budget,
}

impl InputArgs {
    pub fn reading(&self) -> ReadOptions {
        self.reading.options()
    }

    /// The inputs and the flags for reading them as they were typed, for a command that is to see
    /// the same traffic.
    pub fn as_typed(&self) -> Vec<String> {
        let mut words: Vec<String> = self
            .inputs
            .iter()
            .map(|input| input.to_string_lossy().into_owned())
            .collect();
        let own = Self::augment_args(clap::Command::new("input"));
        let mut arguments =
            std::env::args_os().map(|argument| argument.to_string_lossy().into_owned());
        while let Some(argument) = arguments.next() {
            let name = argument
                .strip_prefix("--")
                .and_then(|flag| flag.split('=').next());
            let Some(flag) = own
                .get_arguments()
                .find(|flag| name.is_some() && flag.get_long() == name)
            else {
                continue;
            };
            let value = (flag.get_action().takes_values() && !argument.contains('='))
                .then(|| arguments.next())
                .flatten();
            // The budget changes no result.
            if flag.get_id() != "max_memory" {
                words.extend([argument].into_iter().chain(value));
            }
        }
        words
    }

    /// Applies the flags to the scenario, and says which of its expectations no longer apply.
    /// `stand_in` is the policy for trace files under a command that needs no limit.
    pub fn scenario(
        &self,
        overrides: Overrides,
        stand_in: Option<Quota>,
    ) -> Result<(Scenario, SetAside)> {
        let overrides = Overrides {
            seed: self.seed,
            reading: self.reading(),
            ..overrides
        };
        overrides.reading.check()?;
        let mut scenario =
            match Input::open(&self.inputs).map_err(|error| error.spelled(as_scenario_key))? {
                Input::Scenario(scenario) => *scenario,
                Input::Traces(sources) => {
                    sources
                        .iter()
                        .try_for_each(|source| source.size().map(drop))?;
                    let given = overrides.starting_quota()?;
                    let no_limit = || {
                        bad_input!(
                            "a trace needs a limit: give one such as --limit 100/60s, or let \
                         `ratesim tune` find it"
                        )
                    };
                    Scenario::of_traces(sources, given.or(stand_in).ok_or_else(no_limit)?)?
                }
            };
        let set_aside = overrides.apply_to(&mut scenario)?;
        Ok((scenario, set_aside))
    }
}

/// Loads the traffic, and says how any files were understood.
pub fn load(scenario: &Scenario, budget: Budget, console: &Console) -> Result<Loaded> {
    load_wanting(scenario, scenario.wants()?, budget, console)
}

pub fn load_wanting(
    scenario: &Scenario,
    wants: Wants,
    budget: Budget,
    console: &Console,
) -> Result<Loaded> {
    let loaded = run::load_wanting(scenario, wants, budget, console)
        .map_err(|error| as_written(scenario, error))?;
    say_how_it_was_read(&loaded, console);
    Ok(loaded)
}

/// Spells the options in an error from reading as the user wrote them.
pub fn as_written(scenario: &Scenario, error: Error) -> Error {
    if scenario.says_how_to_read {
        error.spelled(as_scenario_key)
    } else {
        error
    }
}

pub fn say_how_it_was_read(loaded: &Loaded, console: &Console) {
    if let Some(line) = loaded.understood() {
        console.note(&format!("read {line}"));
    }
}

/// For a command that reads the traffic twice. `who` is what needs that.
pub fn require_files(scenario: &Scenario, who: &str) -> Result<()> {
    let mut sources = scenario.recordings().flat_map(|(sources, _)| sources);
    match sources.find(|source| !source.can_be_read_twice()) {
        None => Ok(()),
        Some(pipe) => Err(bad_input!(
            "{who} reads the traffic twice, and {} can be read only once: save it as a file",
            pipe.name()
        )),
    }
}

/// Loads the traffic with all that a survey of it needs, and nothing that its policies do.
pub fn load_to_survey(scenario: &Scenario, budget: Budget, console: &Console) -> Result<Loaded> {
    let mut wants = Wants::default();
    scenario.classes.add_to(&mut wants)?;
    survey::add_fields_to(&mut wants, &scenario.looked_up_fields()?)?;
    let plain = Scenario {
        variants: vec![Variant::plain(scenario.quota(), &[Algorithm::Gcra])],
        ..scenario.clone()
    };
    let budget = budget.whole_for("finding routes and suspects", survey::BYTES_PER_REQUEST);
    run::load_wanting(&plain, wants, budget, console).map_err(|error| as_written(scenario, error))
}
