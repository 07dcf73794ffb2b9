//! `ratesim verify --command`.

use std::path::PathBuf;

use clap::Args;

use super::Verify;
use crate::cli::args::word;
use crate::cli::console::Console;
use crate::cli::one_limiter::{policy_from, require_plain_limit};
use crate::model::parse::word_enum;
use crate::model::random::DEFAULT_SEED;
use crate::model::time::{MICROSECOND, MILLISECOND};
use crate::model::{Result, bad_input};
use crate::report::views;
use crate::verify::program::{self, Leniency, Program, Setup};

word_enum! {
    enum Tick {
        Microsecond = "us",
        Millisecond = "ms",
    }
}

#[derive(Args)]
#[command(next_help_heading = "A program")]
pub struct ProgramArgs {
    /// A shell command that reads lines of TIME_US KEY COST, and prints 1 or 0 for each.
    /// `ratesim init --exercise python` writes one to start from
    #[arg(long, value_name = "COMMAND", conflicts_with_all = ["inputs", "policies", "url"])]
    pub command: Option<String>,
    /// Send costs other than 1 too
    #[arg(long)]
    weighted: bool,
    /// With ms, send only whole milliseconds, for a limiter whose clock is no finer [default: us]
    #[arg(long, value_parser = word::<Tick>())]
    clock: Option<Tick>,
    /// Fail a program that is right only up to the rounding of floats
    #[arg(long)]
    strict: bool,
    /// Let these conventions pass, by the names that the report gives them, such as closed-edge
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', value_parser = Leniency::name_to_allow)]
    allow: Vec<String>,
    /// Write the requests that show a difference as a plain trace
    #[arg(long, value_name = "FILE")]
    save_trace: Option<PathBuf>,
}

impl Verify {
    pub(super) fn verify_program(&self, command: &str, console: &Console) -> Result<bool> {
        if self.policy.limits.is_empty() {
            return Err(bad_input!(
                "give the limit to try the program at, such as --limit 10/1s"
            ));
        }
        let (variant, _) = policy_from(&self.policy, self.policy.overrides(), &self.input)?;
        require_plain_limit(&variant, "verify --command", "try each limit by itself")?;
        let named = match self.policy.algorithms.algorithms[..] {
            [] => None,
            [algorithm] => Some(algorithm),
            _ => {
                return Err(bad_input!(
                    "give one --algorithm, or none to let any of them match"
                ));
            }
        };
        let setup = Setup {
            quota: variant.quota(),
            is_weighted: self.program.weighted,
            tick: match self.program.clock {
                Some(Tick::Millisecond) => MILLISECOND,
                Some(Tick::Microsecond) | None => MICROSECOND,
            },
            seed: self.input.seed.unwrap_or(DEFAULT_SEED),
        };
        let program = Program {
            command: command.into(),
            quota: setup.quota,
            timeout: self.timeout.map(|timeout| timeout.0),
        };
        let output = self.output.prepare_named("verify")?;
        let save_trace = self.program.save_trace.as_ref();
        let file = save_trace.map(|path| output.named_file(path)).transpose()?;

        let leniency = Leniency {
            is_strict: self.program.strict,
            allowed: self.program.allow.clone(),
        };
        let verdict = program::verify(&program, setup, named, &leniency, console)?;
        let mut report = views::verify_program(&verdict, &setup);
        match (file, &verdict.counterexample) {
            (Some(file), Some(found)) => file.keep_trace(&found.trace()?, &[])?,
            (Some(file), None) => {
                let name = file.name();
                report
                    .warnings
                    .push(format!("there is no trace to save, so {name} is not written").into());
            }
            (None, _) => {}
        }
        output.deliver(&report, console)?;
        Ok(verdict.matches)
    }
}
