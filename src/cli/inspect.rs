//! `ratesim inspect`.

use clap::Args;

use super::args::AlgorithmArgs;
use super::console::Console;
use super::input::{InputArgs, as_written, say_how_it_was_read};
use super::one_limiter::template;
use super::output::OutputArgs;
use super::read_flags::ReadFlags;
use super::unused_flags::refuse_all_of;
use crate::model::{Quota, Result, Span};
use crate::report::views;
use crate::run::{Inspected, load_to_inspect};
use crate::study::inspect;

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
        output.deliver(
            &views::inspect(&scenario, &loaded, template.window, &seen),
            console,
        )
    }
}
