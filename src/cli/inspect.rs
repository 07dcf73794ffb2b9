//! `ratesim inspect`.

use clap::Args;

use super::args::AlgorithmArgs;
use super::console::Console;
use super::input::{InputArgs, load};
use super::one_limiter::template;
use super::output::OutputArgs;
use crate::model::{Quota, Result, Span};
use crate::report::views;
use crate::study::inspect;

/// Describe the traffic before any limit
#[derive(Args)]
#[command(
    after_help = "Examples:\n  ratesim inspect access.log*\n  ratesim inspect calls.csv --key user_id \
         --window 1h"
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
        let loaded = load(&scenario, self.input.max_memory, console)?;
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
