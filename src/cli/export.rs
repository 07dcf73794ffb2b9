//! `ratesim export`.

use clap::Args;

use super::args::{PolicyArgs, ScopeArgs, word};
use super::console::Console;
use super::input::InputArgs;
use super::one_limiter::{FLEET_LEFT_OUT, load_for_one_limiter, policy_from};
use super::output::OutputArgs;
use crate::algorithm::Algorithm;
use crate::backend::Rule;
use crate::model::{Result, bad_input};
use crate::report::views;
use crate::scenario::{Scenario, Scope};
use crate::study::export;
use crate::study::export::{Clients, Platform};
use crate::study::predict::predict;

/// Print a policy as nginx configuration, or as a Redis script with its arguments
#[derive(Args)]
#[command(
    mut_arg("inputs", |inputs| inputs.required(false).help("A scenario to take the policy from, or traces to predict the rejections on")),
    mut_arg("json", |flag| flag.help("Print one JSON object, with the text in it")),
    mut_arg("out", |flag| flag.requires("inputs")),
    mut_arg("open", |flag| flag.requires("inputs")),
    mut_arg("algorithms", |flag| flag.help("The one algorithm to export [default: token-bucket]")),
    after_help = "Examples:
  ratesim export --for nginx --limit 120/1m --burst 20 > ratelimit.conf
  ratesim export --for nginx --limit 100/1m --algorithm leaky-bucket access.log
  ratesim export --for redis --limit 100/1m --algorithm sliding-log > limit.lua"
)]
pub struct Export {
    /// What is to enforce the policy
    #[arg(long = "for", value_name = "PLATFORM", value_parser = word::<Platform>())]
    platform: Platform,
    /// The nginx variables that tell clients apart [default: $binary_remote_addr]
    #[arg(long, value_name = "VARIABLES")]
    zone_key: Option<String>,
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    scope: ScopeArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    input: InputArgs,
}

impl Export {
    pub fn run(self, console: &Console) -> Result<()> {
        let (variant, scenario) = policy_from(&self.policy, &self.scope, &self.input)?;
        let algorithm = match variant.algorithms[..] {
            [only] => only,
            _ if self.policy.algorithms.algorithms.is_empty() => Algorithm::TokenBucket,
            _ => return Err(bad_input!("export takes one --algorithm")),
        };
        let rule = Rule { algorithm, policy: variant.policy };
        let is_global = variant.scope == Scope::Global || scenario.as_ref().is_some_and(Scenario::is_global);
        let exported = match (self.platform, self.zone_key.as_deref()) {
            (platform, Some(_)) if is_global || platform == Platform::Redis => {
                return Err(bad_input!("--zone-key is for a limit on each client of nginx: drop it"));
            }
            (Platform::Nginx, _) if is_global => export::nginx(rule, Clients::Together)?,
            (Platform::Nginx, key) => {
                export::nginx(rule, key.map_or(Clients::ByAddress, Clients::ByVariables))?
            }
            (Platform::Redis, _) => export::redis(rule, is_global),
        };
        let output = match &scenario {
            Some(scenario) => self.output.prepare(scenario, &self.input.inputs)?,
            None => self.output.without_folder(),
        };
        let replay = |scenario: Scenario| {
            let loaded = load_for_one_limiter(&scenario, &self.input, console)?;
            let prediction =
                predict(&loaded.workload, &exported, variant.scope, output.writes_files(), console)?;
            Result::Ok((scenario, loaded, prediction))
        };
        let traffic = scenario.map(replay).transpose()?;
        let (mut report, text) = views::export(&exported, traffic.as_ref());
        report.warnings.extend(variant.fleet.map(|_| FLEET_LEFT_OUT.into()));
        if exported.enforced != rule.policy {
            console.warn(&exported.differences[0]);
        }
        output.deliver_text(&text, &report, console)
    }
}
