//! `ratesim verify LOG`.

use clap::Args;

use super::Verify;
use crate::cli::console::Console;
use crate::cli::input::load_wanting;
use crate::cli::one_limiter::FLEET_LEFT_OUT;
use crate::gateway::Feature;
use crate::gateway::writing::see_as_received;
use crate::model::{Result, Span, bad_input};
use crate::report::views;
use crate::run::Judgement;
use crate::verify::log::{self, Allowance, StatusField};

#[derive(Args)]
#[command(next_help_heading = "A log")]
#[group(conflicts_with_all = ["command", "url"])]
pub struct LogArgs {
    /// The field that holds each request's HTTP status [default: status]
    #[arg(long, value_name = "FIELD")]
    status_field: Option<String>,
    /// How long after its arrival a request may have been stamped; 0 if the log has arrival times
    /// [default: 1s, or 10ms once durations are taken off]
    #[arg(long, value_name = "SPAN")]
    lag: Option<Span>,
    /// Let the log match if coarse or late times could explain every difference
    #[arg(long)]
    allow_timing: bool,
}

impl Verify {
    pub(super) fn verify_log(&self, console: &Console) -> Result<Judgement> {
        if self.input.reading().spread {
            return Err(bad_input!(
                "--spread makes times up, and verify allows for coarse ones by itself: drop it"
            ));
        }
        let (scenario, _) = self.input.scenario(self.overrides(), None)?;
        let variant = &self.as_counted(&scenario.variants[0])?;
        let output = self.output.prepare(&scenario, &self.input.inputs)?;
        let field = StatusField {
            name: self.log.status_field.as_deref().unwrap_or("status").into(),
            refusals: self.refusals(variant),
        };
        let mut wants = scenario.wants()?;
        if self
            .platform
            .is_some_and(|platform| !platform.has(Feature::Caller))
        {
            see_as_received(&mut wants);
        }
        field.add_to(&mut wants)?;
        let budget = self
            .input
            .max_memory
            .whole_for("verify", log::bytes_per_request(variant));
        let loaded = load_wanting(&scenario, wants, budget, console)?;
        let reading = &loaded.reading;
        let are_arrivals = !reading.has_times_as_logged && reading.without_duration == 0;
        let allowance = Allowance::new(
            self.log.lag.map(|Span(lag)| lag),
            are_arrivals,
            self.log.allow_timing,
        );
        let judged = log::judge(&loaded, variant, &field, allowance, console)?;
        let mut report = views::verify_log(&scenario, &loaded, &field, &judged)?;
        report
            .warnings
            .extend(variant.fleet.as_ref().map(|_| FLEET_LEFT_OUT.into()));
        output.deliver(&report, console)?;
        Ok(judged.judgement)
    }
}
