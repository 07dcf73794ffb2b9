//! `ratesim verify`.

mod log;
mod program;
mod server;

use clap::Args;

use self::log::LogArgs;
use self::program::ProgramArgs;
use self::server::ServerArgs;
use super::Ending;
use super::args::{PolicyArgs, word};
use super::console::Console;
use super::input::InputArgs;
use super::output::OutputArgs;
use super::read_flags::ReadFlags;
use super::unused_flags::{refuse, refuse_all_of};
use crate::algorithm::Algorithm;
use crate::export;
use crate::gateway::Platform;
use crate::model::{Result, Span, bad_input};
use crate::run::Judgement;
use crate::scenario::{Overrides, Variant};
use crate::verify::RefusalStatuses;

/// Tell whether a limiter is right: a program of yours, a gateway's log, or a running server
#[derive(Args)]
#[command(
    mut_arg("inputs", |inputs| inputs.required(false).help("Logs with statuses, or with --url a short trace to replay")),
    mut_arg("algorithms", |flag| flag.help("The algorithm that it is meant to be [default: any of the eight]")),
    after_help = "Examples:
  ratesim verify --limit 10/1s --command 'python3 limiter.py'
  ratesim verify access.log --policy policy.toml
  ratesim verify --url http://127.0.0.1:8080/api --limit 10/1s --client-header X-Api-Key

Exit status: 0 it matches, 3 it differs, 1 it could not be tested or judged, 2 bad input or usage."
)]
pub struct Verify {
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    program: ProgramArgs,
    #[command(flatten)]
    log: LogArgs,
    #[command(flatten)]
    server: ServerArgs,
    /// Count as this server does under the policy that `export` writes for it
    #[arg(long = "for", value_name = "PLATFORM", value_parser = word::<Platform>())]
    #[arg(conflicts_with = "command", help_heading = "Policy")]
    platform: Option<Platform>,
    /// The status of a refusal, or several with commas between them [default: 429, or an
    /// nginx.conf's own]
    #[arg(
        long,
        value_name = "CODE",
        value_delimiter = ',',
        help_heading = "Policy"
    )]
    #[arg(value_parser = clap::value_parser!(u16).range(100..600), conflicts_with = "command")]
    refusal_status: Vec<u16>,
    /// How long one run of the program, or one request to the server, may take [default: 10s, and
    /// more for a long trial or a queue]
    #[arg(long, value_name = "SPAN", help_heading = "Resources")]
    timeout: Option<Span>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    input: InputArgs,
}

impl Verify {
    pub fn run(self, console: &Console) -> Result<Ending> {
        self.policy.require_single()?;
        self.refuse_unused_flags()?;
        let judgement = if let Some(command) = &self.program.command {
            Judgement::of([self.verify_program(command, console)?])
        } else if let Some(url) = &self.server.url {
            Judgement::of([self.verify_server(url, console)?])
        } else if !self.input.inputs.is_empty() {
            self.verify_log(console)?
        } else {
            return Err(bad_input!(
                "say what to verify: a program with --command, a log file, or a server with --url"
            ));
        };
        Ok(judgement.into())
    }

    fn refuse_unused_flags(&self) -> Result<()> {
        let has_program = self.program.command.is_some();
        let has_server = self.server.url.is_some();
        let has_files = !self.input.inputs.is_empty();
        if !has_program {
            refuse_all_of::<ProgramArgs>("is for a program: give --command, or drop it")?;
        }
        if !has_server {
            refuse_all_of::<ServerArgs>("is for a server: give --url, or drop it")?;
        }
        if !has_files {
            let why = "is for reading a log or a trace, and none is named: drop it";
            refuse_all_of::<ReadFlags>(why)?;
            refuse(&["max-memory"], why)?;
        }
        if !has_program && !has_server {
            refuse(&["timeout"], "is for --command or --url: drop it")?;
        }
        let replays_to_server = has_server && has_files;
        if !has_program && !replays_to_server {
            refuse(
                &["seed"],
                "varies the trials of --command, or traffic that --url replays: drop it",
            )?;
        }
        if self.platform.is_some() && self.policy.algorithms.algorithms.len() > 1 {
            return Err(bad_input!(
                "--for counts in one way: give one --algorithm, or none"
            ));
        }
        Ok(())
    }

    /// The policy's flags. Unless algorithms are named, any of them may match.
    fn overrides(&self) -> Overrides {
        let mut overrides = self.policy.overrides();
        overrides.configuration.takes_only_rates = true;
        overrides.refuses_settling = true;
        if overrides.algorithms.is_empty() {
            overrides.algorithms = Algorithm::ALL.into();
        }
        overrides
    }

    /// The variant as the platform counts it, if one is named.
    fn as_counted(&self, variant: &Variant) -> Result<Variant> {
        let Some(platform) = self.platform else {
            return Ok(variant.clone());
        };
        let named = self.policy.algorithms.algorithms.first().copied();
        let policy = export::as_counted(
            &export::pinned(&variant.policy, platform, named)?,
            platform,
            false,
        )?;
        Ok(Variant {
            policy,
            ..variant.clone()
        })
    }

    fn refusals(&self, variant: &Variant) -> RefusalStatuses {
        if self.refusal_status.is_empty() {
            RefusalStatuses::of(&variant.policy)
        } else {
            RefusalStatuses::named(&self.refusal_status)
        }
    }
}
