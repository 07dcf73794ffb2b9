//! `ratesim run`.

use std::path::PathBuf;

use clap::Args;

use super::Ending;
use super::args::{ClassArgs, FleetArgs, PolicyArgs, UpstreamArgs, amount};
use super::console::Console;
use super::input::{InputArgs, load};
use super::output::OutputArgs;
use super::store_args::StoreArgs;
use crate::model::text::plural;
use crate::model::{Error, Result, bad_input};
use crate::report::{DecisionLog, views};
use crate::run::{self, Check, Checked, DecisionRow, DecisionSink, Judgement};
use crate::scenario::SetAside;
use crate::study::whole_run::WholeRun;

const SET_ASIDE: &str = "the flags change this scenario's results, so its expectations and its \
                         written answer are set aside";

/// Replay traffic through the algorithms, and compare what they did
#[derive(Args)]
#[command(after_help = "Examples:
  ratesim run boundary --open
  ratesim run my-scenario.toml --limit 50/45s --backend redis
  ratesim run access.log* --limit 100/1m --limit 60/1m
  ratesim run access.log* --policy old.toml --policy new.toml --spare plan=paid --max-worse 0
  ratesim run calls.csv --key user_id --cost input+output --limit 50000/1m --decisions \
                        decisions.csv
  ratesim run ci.toml --require-expectations --no-files
  ratesim run alb.log --limit 200/1s --scope global --workers 32 --timeout 5s
  ratesim run bursty --gateways 10 --store local")]
pub struct RunCommand {
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    output: OutputArgs,
    /// Write every decision, with its HTTP headers, to this CSV file
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    decisions: Option<PathBuf>,
    /// Exit with status 3 unless the scenario has expectations and all of them are checked. Use it
    /// in CI
    #[arg(long, help_heading = "Output")]
    require_expectations: bool,
    /// With two policies or limits, exit with status 3 if the last refuses more than N clients that
    /// the first never refused
    #[arg(long, value_name = "N", value_parser = amount, help_heading = "Output")]
    max_newly_throttled: Option<u64>,
    /// With two policies or limits, exit with status 3 if the last refuses more than N clients more
    /// often than the first does
    #[arg(long, value_name = "N", value_parser = amount, help_heading = "Output")]
    max_worse: Option<u64>,
    #[command(flatten)]
    classes: ClassArgs,
    #[command(flatten)]
    store: StoreArgs,
    #[command(flatten)]
    fleet: FleetArgs,
    #[command(flatten)]
    upstream: UpstreamArgs,
    #[command(flatten)]
    input: InputArgs,
}

impl RunCommand {
    pub fn run(self, console: &Console) -> Result<Ending> {
        let overrides = self.classes.added_to(self.policy.overrides());
        let overrides = self.upstream.added_to(self.fleet.added_to(overrides));
        let (scenario, set_aside) = self.input.scenario(overrides, None)?;
        let checks = [
            self.max_newly_throttled.map(Check::max_newly_throttled),
            self.max_worse.map(Check::max_worse),
        ];
        let checks: Vec<Check> = checks.into_iter().flatten().collect();
        let last = &scenario.variants[scenario.variants.len() - 1];
        if let Some(check) = checks.first()
            && run::baseline(&scenario.variants, last).is_none()
        {
            return Err(nothing_to_compare(check));
        }
        let choice = self.store.choice()?;
        let output = self.output.prepare(&scenario, &self.input.inputs)?;
        let log = self
            .decisions
            .as_ref()
            .map(|path| DecisionLog::new(output.named_file(path)?));
        let mut log = log.transpose()?;
        let mut budget = choice.budget(run::budget_for_a_run(
            &scenario.variants,
            self.input.max_memory,
        ));
        if log.is_some() {
            budget = budget.whole_for("--decisions", 0);
        }

        let loaded = load(&scenario, budget, console)?;
        let mut write = log.as_mut().map(|log| |row: DecisionRow| log.write(row));
        let decisions = write.as_mut().map(|write| write as DecisionSink);
        let whole = WholeRun::of(&scenario, &loaded, &choice, decisions, console)?;
        let result = &whole.run;
        let mut report = views::whole_run(&scenario, &loaded, &whole, output.writes_files())?;
        let checked = checks
            .iter()
            .map(|check| check.on(result).ok_or_else(|| nothing_to_compare(check)));
        let checked: Vec<Checked> = checked.collect::<Result<_>>()?;
        views::add_checks(&mut report, &result.series, &checked);
        let names = scenario.variants[0]
            .name
            .as_ref()
            .map(|_| ". They apply to every variant, whatever its name says");
        if set_aside.everything {
            report
                .warnings
                .push(format!("{SET_ASIDE}{}", names.unwrap_or_default()).into());
        }
        let is_all_pinned = scenario
            .variants
            .iter()
            .all(|variant| variant.policy.is_all_pinned());
        if is_all_pinned && !self.policy.algorithms.algorithms.is_empty() {
            report.warnings.push(
                "every rule names its algorithm, so --algorithm changes nothing: take `algorithm` \
                 out of the rules that are to be compared"
                    .into(),
            );
        }
        log.map(|log| log.finish()?.keep()).transpose()?;
        output.deliver(&report, console)?;
        whole.require_agreement()?;
        let mut missed = result.expectations_missed.clone();
        if self.require_expectations {
            missed.extend(unchecked(set_aside, result.expectations_checked));
        }
        missed.iter().for_each(|missed| console.error(missed));
        let mut judgement = Judgement::of([missed.is_empty()]);
        for checked in checked
            .iter()
            .filter(|checked| checked.judgement != Judgement::Holds)
        {
            console.error(&views::check_in_words(&result.series, checked));
            judgement = judgement.max(checked.judgement);
        }
        Ok(judgement.into())
    }
}

fn nothing_to_compare(check: &Check) -> Error {
    bad_input!([
        check.option,
        " compares two policies under the same algorithm: give --policy old.toml --policy new.toml, \
         or --limit twice"
    ])
}

/// Why the run does not count as a check of its scenario, if it does not.
fn unchecked(set_aside: SetAside, checked: usize) -> Option<String> {
    match (set_aside.expectations, checked) {
        (0, 0) => {
            Some("there are no expectations to check: add an [expect] table to a scenario".into())
        }
        (0, _) => None,
        (unchecked, _) => Some(format!(
            "the flags set aside {}: put the change in the scenario itself, or drop the flags",
            plural(unchecked as u64, "expectation")
        )),
    }
}
