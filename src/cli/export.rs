//! `ratesim export`.

use clap::Args;

use super::args::{PolicyArgs, word};
use super::console::Console;
use super::input::InputArgs;
use super::one_limiter::{load_for_one_limiter, policy_from};
use crate::algorithm::Algorithm;
use crate::audit::Detail;
use crate::backend::Rule;
use crate::model::{Result, bad_input};
use crate::report::views;
use crate::run::Bench;
use crate::scenario::{Scenario, Scope, Variant};
use crate::study::export;
use crate::study::export::Platform;

/// Print a policy as nginx configuration, or as a Redis script with its arguments
#[derive(Args)]
#[command(
    mut_arg("inputs", |inputs| inputs.required(false).help("A scenario to take the policy from, or traces to predict the rejections on")),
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
    /// The nginx variables that tell clients apart
    #[arg(long, value_name = "VARIABLES", default_value = "$binary_remote_addr")]
    zone_key: String,
    /// Print one JSON object, with the text in it
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    input: InputArgs,
}

impl Export {
    pub fn run(self, console: &Console) -> Result<()> {
        let (variant, scenario) = policy_from(&self.policy, &self.input)?;
        let algorithm = match variant.algorithms[..] {
            [only] => only,
            _ if self.policy.algorithms.algorithms.is_empty() => Algorithm::TokenBucket,
            _ => return Err(bad_input!("export takes one --algorithm")),
        };
        let rule = Rule { algorithm, policy: variant.policy };
        let exported = match self.platform {
            Platform::Nginx if variant.scope == Scope::Global => export::nginx(rule, "$server_port")?,
            Platform::Nginx => export::nginx(rule, &self.zone_key)?,
            Platform::Redis => export::redis(rule),
        };
        let predict = |scenario: Scenario| {
            let workload = &load_for_one_limiter(&scenario, &self.input, console)?.workload;
            if workload.facts.weighted && self.platform == Platform::Nginx {
                return Err(bad_input!("nginx counts requests, and this traffic has costs: use --for redis"));
            }
            let variants =
                [rule.policy, exported.enforced].map(|policy| Variant::plain(policy, &[algorithm]));
            Bench { workload, seed: 0, detail: Detail::Figures, redis: None, progress: console }
                .measure(&variants, None)
        };
        let predicted = scenario.map(predict).transpose()?;
        let (report, text) = views::export(self.platform, rule, &exported, predicted.as_deref());
        if exported.enforced != rule.policy {
            console.warn(&exported.differences[0]);
        }
        console.print(|out| out.write_all(if self.json { report.json() } else { text }.as_bytes()))
    }
}
