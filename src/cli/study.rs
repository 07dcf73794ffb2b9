//! `ratesim inspect`, `tune`, `attack`, `export` and `explain`.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use clap::Args;

use super::args::{AlgorithmArgs, PolicyArgs, word};
use super::console::Console;
use super::input::{InputArgs, load};
use super::output::{Output, OutputArgs};
use crate::algorithm::Algorithm;
use crate::audit::Detail;
use crate::backend::Rule;
use crate::model::parse::Share;
use crate::model::{Error, Policy, Result, Span, bad_input};
use crate::report::{NamedFile, views};
use crate::run::{Bench, Loaded, Recording, budget_for};
use crate::scenario::{Scenario, Scope, Variant};
use crate::study::export::Platform;
use crate::study::{Need, Target, attack, explain, export, inspect, tune};

const FLEET_LEFT_OUT: &str =
    "this is for one limiter, so the scenario's fleet is left out; `ratesim sweep` follows a fleet";

/// The traffic as the scenario's first variant sees it.
fn load_for_one_limiter(scenario: &Scenario, input: &InputArgs, console: &Console) -> Result<Loaded> {
    let first = Variant { fleet: None, ..scenario.variants[0].clone() };
    let mut loaded = load(scenario, budget_for([&first].into_iter(), input.max_memory), console)?;
    if first.scope == Scope::Global {
        loaded.workload = loaded.workload.under_one_key()?;
    }
    Ok(loaded)
}

/// The scenario's policy over another window, if one is given.
fn template(scenario: &Scenario, window: Option<Span>) -> Result<Policy> {
    Policy::stand_in(window.or(Some(Span(scenario.policy().window))))?
        .with_sub_windows(scenario.policy().sub_windows)
}

/// Describe the traffic before any limit
#[derive(Args)]
#[command(
    after_help = "Examples:\n  ratesim inspect access.log*\n  ratesim inspect calls.csv --key user_id --window 1h"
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
        let (scenario, _) =
            self.input.scenario(self.algorithms.overrides(), Some(Policy::stand_in(self.window)?))?;
        let (template, output) =
            (template(&scenario, self.window)?, self.output.prepare(&scenario.name, &self.input.inputs)?);
        let loaded = load(&scenario, self.input.max_memory, console)?;
        let seen = inspect::inspect(&loaded.workload, template, &scenario.variants[0].algorithms, console)?;
        output.deliver(&views::inspect(&scenario, &loaded, template.window, &seen), console)
    }
}

/// Find, for each algorithm, the limit that just meets a target
#[derive(Args)]
#[command(after_help = "Examples:
  ratesim tune access.log* --window 1m --max-rejected 1%
  ratesim tune access.log* --window 1m --max-throttled-keys 0.5% --exclude 203.0.113.9 --need hard-cap
  ratesim tune access.log* --window 1s --max-rejected 0.1% --frontier --for nginx")]
pub struct Tune {
    /// The window of the limit to find [default: the scenario's, or 60s]
    #[arg(long, value_name = "DURATION")]
    window: Option<Span>,
    /// The share of requests that may be rejected, such as 1%
    #[arg(long, value_name = "SHARE")]
    max_rejected: Option<Share>,
    /// The share of keys that may have any request rejected
    #[arg(long, value_name = "SHARE")]
    max_throttled_keys: Option<Share>,
    /// The longest that a request may wait in the leaky bucket's queue
    #[arg(long, value_name = "DURATION")]
    max_delay: Option<Span>,
    /// Fix the buckets' burst [default: it follows the limit]
    #[arg(long, value_name = "N")]
    burst: Option<u64>,
    /// Also find the rate that each burst needs
    #[arg(long)]
    frontier: bool,
    /// Leave this key, a known abuser, out of the target. Repeat it for more
    #[arg(long, value_name = "KEY", allow_hyphen_values = true)]
    exclude: Vec<OsString>,
    /// What matters most, for the recommendation
    #[arg(long, value_parser = word::<Need>())]
    need: Option<Need>,
    /// How much to add for the limit with headroom
    #[arg(long, value_name = "SHARE", default_value = "20%")]
    headroom: Share,
    /// Keep to what this platform can express
    #[arg(long = "for", value_name = "PLATFORM", value_parser = word::<Platform>())]
    platform: Option<Platform>,
    #[command(flatten)]
    algorithms: AlgorithmArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    input: InputArgs,
}

impl Tune {
    pub fn run(self, console: &Console) -> Result<()> {
        let (for_nginx, mut overrides) =
            (self.platform == Some(Platform::Nginx), self.algorithms.overrides());
        if for_nginx && overrides.algorithms.is_empty() {
            overrides.algorithms = vec![Algorithm::TokenBucket, Algorithm::LeakyBucket];
        }
        let (scenario, _) = self.input.scenario(overrides, Some(Policy::stand_in(self.window)?))?;
        let (first, output) =
            (&scenario.variants[0], self.output.prepare(&scenario.name, &self.input.inputs)?);
        let question = tune::Question {
            template: template(&scenario, self.window)?,
            burst: self.burst.or(first
                .fixed_burst
                .filter(|_| first.algorithms.iter().any(|algorithm| algorithm.has_burst()))),
            algorithms: first.algorithms.clone(),
            target: Target {
                rejected: self.max_rejected,
                throttled_keys: self.max_throttled_keys,
                delay: self.max_delay,
            },
            excluded: self.exclude.into_iter().map(OsString::into_vec).collect(),
            for_nginx,
            headroom: self.headroom,
            need: self.need,
            wants_frontier: self.frontier,
            wants_curves: output.writes_files(),
            spread_with: scenario.has_raw_times().then_some((scenario.seed, self.input.max_memory)),
        };
        question.check()?;
        let loaded = load_for_one_limiter(&scenario, &self.input, console)?;
        let tuning = tune::tune(&loaded.workload, &question, console)?;
        let mut report = views::tune(&scenario, &loaded, &question, &tuning);
        report.warnings.extend(first.fleet.as_ref().map(|_| FLEET_LEFT_OUT.into()));
        if output.writes_files() {
            report.player = Recording::of_worst_key(
                &loaded.workload,
                tuning.answers.iter().map(|answer| &answer.series),
            )?;
        }
        output.deliver(&report, console)
    }
}

/// The variant that flags alone, or flags over an input, describe; and that input's scenario.
fn policy_from(policy: &PolicyArgs, input: &InputArgs) -> Result<(Variant, Option<Scenario>)> {
    policy.require_single()?;
    if !input.inputs.is_empty() {
        let (scenario, _) = input.scenario(policy.overrides(), None)?;
        return Ok((scenario.variants[0].clone(), Some(scenario)));
    }
    let rate = policy
        .limits
        .first()
        .ok_or_else(|| bad_input!("give a policy, such as --limit 100/60s, or a scenario"))?;
    let mut scenario = Scenario::of_policy(Policy::new(rate.amount, rate.per)?);
    policy.overrides().apply_to(&mut scenario)?;
    Ok((scenario.variants.remove(0), None))
}

/// Build the trace that gets the most past each algorithm, and hold it against the proven bound
#[derive(Args)]
#[command(
    mut_arg("inputs", |inputs| inputs.required(false).help("A scenario to take the policy from")),
    mut_args(|flag| if flag.get_help_heading() == Some("Reading files") { flag.hide(true) } else { flag }),
    after_help = "Examples:
  ratesim attack --limit 100/60s
  ratesim attack --limit 10/1s --burst 50 --algorithm token-bucket --save-trace attack.csv"
)]
pub struct Attack {
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    output: OutputArgs,
    /// Write the attacks as a plain trace, each under its algorithm's name as the key
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    save_trace: Option<PathBuf>,
    #[command(flatten)]
    input: InputArgs,
}

impl Attack {
    pub fn run(self, console: &Console) -> Result<()> {
        let (variant, scenario) = policy_from(&self.policy, &self.input)?;
        let output = self
            .output
            .prepare(scenario.as_ref().map_or("attack", |scenario| &scenario.name), &self.input.inputs)?;
        let create = |path: &PathBuf| match &scenario {
            Some(scenario) => self.input.named_file(scenario, path),
            None => NamedFile::create(path),
        };
        let file = self.save_trace.as_ref().map(create).transpose()?;
        let attacks = attack::attack(variant.rules())?;
        file.map(|file| file.keep_trace(attacks.trace()?.in_memory()?.0)).transpose()?;
        let mut report = views::attack(&attacks);
        report.warnings.extend(variant.fleet.map(|_| FLEET_LEFT_OUT.into()));
        output.deliver(&report, console)
    }
}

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

/// Go through one key's requests: each algorithm's state, arithmetic, decision and HTTP reply
#[derive(Args)]
#[command(mut_arg("key", |flag| flag.long("key-field")), after_help = "Examples:
  ratesim explain walkthrough
  ratesim explain access.log --limit 100/1m --key 203.0.113.9 --at 14:03
  ratesim explain calls.csv --limit 100/1m --key-field customer --key acme --count 20")]
pub struct Explain {
    /// The client to follow [default: the most throttled]. The column that holds keys is --key-field here
    #[arg(long = "key", value_name = "KEY", allow_hyphen_values = true)]
    client: Option<OsString>,
    /// Show the requests around this time: 14:03, 2026-03-04T14:03, or seconds [default: the first refusal]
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
        let in_own_flags =
            |error: Error| Error::new(error.kind(), error.to_string().replace("--key", "--key-field"));
        let (scenario, _) = self.input.scenario(self.policy.overrides(), None).map_err(in_own_flags)?;
        let loaded = load(&scenario, self.input.max_memory, console).map_err(in_own_flags)?;
        let (key, count) = (self.client.map(OsString::into_vec), self.count.into());
        let question = explain::Question { key, at: self.at, request: self.request, count };
        let explanation = explain::explain(&scenario, &loaded.workload, &question, console)?;
        Output::without_files(self.json).deliver(&views::explain(&scenario, &loaded, &explanation), console)
    }
}
