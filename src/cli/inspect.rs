//! `ratesim inspect`.

use clap::Args;

use super::args::AlgorithmArgs;
use super::console::Console;
use super::input::{InputArgs, as_written, load_to_survey, require_files, say_how_it_was_read};
use super::one_limiter::template;
use super::output::OutputArgs;
use super::read_flags::ReadFlags;
use super::unused_flags::refuse_all_of;
use crate::model::text::quoted;
use crate::model::{Quota, Result, Span, bad_input};
use crate::report::views;
use crate::run::{Inspected, load_to_inspect};
use crate::study::{inspect, survey};

/// What a survey takes for each request, with the fields that it reads.
const SURVEY_BYTES_PER_REQUEST: u64 = survey::BYTES_PER_REQUEST + 192;

/// Describe the traffic before any limit, or whom nginx's error log says it refused
#[derive(Args)]
#[command(
    after_help = "Examples:\n  ratesim inspect access.log*\n  ratesim inspect calls.csv --key user_id \
         --window 1h\n  ratesim inspect error.log"
)]
pub struct Inspect {
    /// The window that peaks are measured over [default: the scenario's, or 60s]
    #[arg(long, value_name = "DURATION")]
    window: Option<Span>,
    /// Show the routes and the statuses of this client, network or user
    #[arg(long, value_name = "KEY", allow_hyphen_values = true)]
    client: Option<String>,
    #[command(flatten)]
    algorithms: AlgorithmArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    input: InputArgs,
}

impl Inspect {
    pub fn run(self, console: &Console) -> Result<()> {
        let (scenario, _) = self.input.scenario(
            self.algorithms.overrides(),
            Some(Quota::stand_in(self.window)?),
        )?;
        let template = template(&scenario, self.window)?;
        let output = self.output.prepare(&scenario, &self.input.inputs)?;
        let inspected = load_to_inspect(&scenario, self.input.max_memory, console);
        let loaded = match inspected.map_err(|error| as_written(&scenario, error))? {
            Inspected::Traffic(loaded) => loaded,
            Inspected::ErrorLog(limiting) => {
                refuse_all_of::<ReadFlags>("is for requests, and an error log has none: drop it")?;
                return output.deliver(&views::error_log(&scenario, &limiting), console);
            }
        };
        say_how_it_was_read(&loaded, console);
        let seen = inspect::inspect(
            &loaded.workload,
            template,
            &scenario.variants[0].algorithms,
            console,
        )?;
        let mut report = views::inspect(&scenario, &loaded, template.window, &seen);
        let requests = loaded.workload.facts.requests;
        let has_room = loaded.workload.has_room_for(SURVEY_BYTES_PER_REQUEST);
        let client = self
            .client
            .as_ref()
            .map(|client| loaded.workload.key_meant_by(client.as_bytes()))
            .transpose()?;
        let has_paths = loaded.reading.has_paths;
        drop(loaded);
        let is_possible = match require_files(&scenario, "finding routes and suspects") {
            Ok(()) if !has_room => Err(bad_input!(
                "finding routes and suspects needs the whole trace in memory: raise --max-memory"
            )),
            other => other,
        };
        match is_possible {
            _ if !has_paths && client.is_none() => {}
            Err(obstacle) if client.is_none() => report.warnings.push(obstacle.into_message()),
            Err(obstacle) => return Err(obstacle),
            Ok(()) => {
                let loaded = load_to_survey(&scenario, self.input.max_memory, console)?;
                let survey = survey::survey(&loaded.workload, &scenario.classes, console)?;
                let portrait = |key: Vec<u8>| {
                    survey.portrait(&key).ok_or_else(|| bad_input!("--client {}: no request has that key. Without --client, the busiest are listed", quoted(&key)))
                };
                let portrait = client.map(portrait).transpose()?;
                views::add_to_inspection(
                    &mut report,
                    &survey.into_findings(),
                    portrait.as_ref(),
                    requests,
                );
            }
        }
        output.deliver(&report, console)
    }
}
