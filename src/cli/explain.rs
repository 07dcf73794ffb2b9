//! `ratesim explain`.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use clap::Args;

use super::args::PolicyArgs;
use super::console::Console;
use super::input::{InputArgs, load};
use super::output::Output;
use super::spelling::under_explain;
use crate::model::Result;
use crate::option_name::OptionName;
use crate::report::views;
use crate::run::{budget_for, router_doubts};
use crate::scenario::Variant;
use crate::study::explain;

const NO_HEADER: &str = "The first row is data. Name columns by number: --time 1 --key-field 2";

/// Go through one key's requests: each algorithm's state, arithmetic, decision and HTTP reply
#[derive(Args)]
#[command(mut_arg("key", |flag| flag.long("key-field")))]
#[command(mut_arg("no_header", |flag| flag.help(NO_HEADER)), after_help = "Examples:
  ratesim explain walkthrough
  ratesim explain access.log --limit 100/1m --key 203.0.113.9 --at 14:03
  ratesim explain access.log --policy policy.toml --key 203.0.113.9
  ratesim explain calls.csv --limit 100/1m --key-field customer --key acme --count 20")]
pub struct Explain {
    /// The client to follow [default: the most throttled]. The column that holds keys is
    /// --key-field here
    #[arg(long = "key", value_name = "KEY", allow_hyphen_values = true)]
    client: Option<OsString>,
    /// Show the requests around this time: 14:03, 2026-03-04T14:03, or seconds [default: the first
    /// refusal]
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
    /// Show the key's requests from this one on, counted from 1
    #[arg(long, value_name = "N", conflicts_with = "at")]
    request: Option<usize>,
    /// How many requests to show
    #[arg(long, value_name = "N", default_value = "5", value_parser = clap::value_parser!(u16).range(1..=10_000))]
    count: u16,
    /// Print one JSON object instead of text
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    input: InputArgs,
}

impl Explain {
    pub fn run(self, console: &Console) -> Result<()> {
        let (scenario, _) = self.input.scenario(self.policy.overrides(), None)?;
        let without_fleets: Vec<Variant> = scenario
            .variants
            .iter()
            .map(|variant| Variant {
                fleet: None,
                upstream: None,
                ..variant.clone()
            })
            .collect();
        let budget = budget_for(without_fleets.iter(), self.input.max_memory);
        let loaded = load(&scenario, budget, console).inspect_err(|error| {
            if self.client.is_some() && error.mentions(OptionName::Key) {
                console.warn(
                    "for explain, --key is the client to follow, and --key-field is its column",
                );
            }
        })?;
        let key = self.client.map(OsString::into_vec);
        let count = self.count.into();
        let question = explain::Question {
            key,
            at: self.at,
            request: self.request,
            count,
        };
        let explanation = explain::explain(&scenario, &loaded.workload, &question, console)?;
        let mut report = views::explain(&scenario, &loaded, &explanation);
        for doubt in router_doubts(&loaded.workload, |_| true)? {
            report.warnings.push(views::doubt_in_words(&doubt).into());
        }
        for warning in &mut report.warnings {
            *warning = warning.clone().spelled(under_explain);
        }
        Output::without_files(self.json).deliver(&report, console)
    }
}
