//! `ratesim attack`.

use std::path::PathBuf;

use clap::Args;

use super::args::{PolicyArgs, amount};
use super::console::Console;
use super::input::InputArgs;
use super::one_limiter::{FLEET_LEFT_OUT, policy_from};
use super::output::OutputArgs;
use crate::model::{Result, bad_input};
use crate::report::views;
use crate::study::attack::{Means, attack, joined_trace};

/// Build the trace that gets the most past each algorithm, and hold it against the proven bound
#[derive(Args)]
#[command(
    mut_arg("inputs", |inputs| inputs.required(false).help("A scenario to take the policy from")),
    mut_args(|flag| if flag.get_help_heading() == Some("Reading files") { flag.hide(true) } else { flag }),
    after_help = "Examples:
  ratesim attack --limit 100/60s
  ratesim attack --limit 10/1s+1000/1h
  ratesim attack --limit 100k/1m --reserve 0 --in-flight 50 --max-cost 8k
  ratesim attack --limit 10/1s --burst 50 --algorithm token-bucket --save-trace attack.csv"
)]
pub struct Attack {
    #[command(flatten)]
    policy: PolicyArgs,
    /// Against a limit that charges afterwards, how many requests the attacker can have in flight.
    /// Give several to compare them [default: 1,10,100]
    #[arg(
        long,
        value_name = "N",
        value_delimiter = ',',
        help_heading = "Attacker"
    )]
    in_flight: Vec<u64>,
    /// The most that one of those requests can cost [default: a tenth of the limit; 1 for a count]
    #[arg(long, value_name = "N", value_parser = amount, help_heading = "Attacker")]
    max_cost: Option<u64>,
    #[command(flatten)]
    output: OutputArgs,
    /// Write the attacks as a plain trace, each under its algorithm's name as the key
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    save_trace: Option<PathBuf>,
    #[command(flatten)]
    input: InputArgs,
}

impl Attack {
    pub fn run(self, console: &Console) -> Result<()> {
        let mut overrides = self.policy.overrides();
        overrides.configuration.takes_only_rates = true;
        let (variant, scenario) = policy_from(&self.policy, overrides, &self.input)?;
        let is_a_trace = scenario
            .as_ref()
            .is_some_and(|scenario| scenario.text.is_empty());
        if is_a_trace || self.input.reading().is_given() {
            return Err(bad_input!(
                "attack makes its own traffic, so it takes no trace, and no flag such as --where \
                 that reads one: drop them"
            ));
        }
        let output = match &scenario {
            Some(scenario) => self.output.prepare(scenario, &self.input.inputs)?,
            None => self
                .output
                .prepare_named_reading("attack", variant.policy.files())?,
        };
        let file = self
            .save_trace
            .as_ref()
            .map(|path| output.named_file(path))
            .transpose()?;
        let attacks = attack(
            &variant,
            &Means {
                in_flight: self.in_flight,
                highest_cost: self.max_cost,
            },
        )?;
        if let Some(file) = file {
            file.keep_trace(&joined_trace(&attacks)?, &[])?;
        }
        let mut report = views::attack(attacks);
        if variant.fleet.is_some() {
            report.warnings.push(FLEET_LEFT_OUT.into());
        }
        output.deliver(&report, console)
    }
}
