//! `ratesim export`.

mod policy;

use clap::Args;

use self::policy::PolicyExportArgs;
use super::args::{FleetArgs, PolicyArgs, word};
use super::console::Console;
use super::input::InputArgs;
use super::one_limiter::{FLEET_LEFT_OUT, keep_fleet_if_asked, load_for_one_limiter, policy_from};
use super::output::OutputArgs;
use crate::algorithm::Algorithm;
use crate::model::{Result, bad_input};
use crate::report::views;
use crate::rules::Rule;
use crate::run::Loaded;
use crate::scenario::Scenario;
use crate::study::export::{self, Order, Platform, predict};
use crate::trace::read::Selection;

/// Print a policy as configuration for nginx, HAProxy or Traefik, or as a Redis script
#[derive(Args)]
#[command(
    mut_arg("inputs", |inputs| inputs.required(false).help("A scenario to take the policy from, or traces to predict the rejections on")),
    mut_arg("json", |flag| flag.help("Print one JSON object, with the text in it")),
    mut_arg("policies", |flag| flag.help("A file of several limits, as `ratesim init --policy` writes")),
    mut_arg("assumed", |flag| flag.hide(true)),
    mut_arg("out", |flag| flag.requires("inputs")),
    mut_arg("open", |flag| flag.requires("inputs")),
    mut_arg("algorithms", |flag| flag.help("The algorithm for rules that name none [default: token-bucket; for HAProxy, sliding-counter]")),
    after_help = "Examples:
  ratesim export --for nginx --limit 120/1m --burst 20 > ratelimit.conf
  ratesim export --for nginx --limit 100/1m --algorithm leaky-bucket access.log
  ratesim export --for haproxy --policy policy.toml --field plan=X-Plan access.log > haproxy.cfg
  ratesim export --for redis --limit 100/1m --algorithm sliding-log > limit.lua"
)]
pub struct Export {
    /// What is to enforce the policy
    #[arg(long = "for", value_name = "PLATFORM", value_parser = word::<Platform>())]
    platform: Platform,
    /// The nginx variables that hold the key, such as '$http_x_api_key' [default: those for the
    /// trace's key]
    #[arg(long, value_name = "VARIABLES")]
    zone_key: Option<String>,
    /// The name of nginx's zone, or of the keys in Redis [default: one that differs wherever the
    /// limits do]
    #[arg(long, value_parser = name)]
    name: Option<String>,
    /// Leave out limit_req_status and Retry-After, for a block of nginx that has them already
    #[arg(long)]
    no_status: bool,
    /// Have the server note what it would refuse, and serve it
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    of_a_policy: PolicyExportArgs,
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    fleet: FleetArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    input: InputArgs,
}

fn name(text: &str) -> Result<String> {
    let is_plain = text
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    match is_plain
        && text.len() <= 32
        && text.starts_with(|first: char| first.is_ascii_alphabetic())
    {
        true => Ok(text.into()),
        false => Err(bad_input!(
            "write up to 32 letters, digits and underscores, with a letter first"
        )),
    }
}

/// One configuration has one key and one filter, so all the traffic must agree on them.
fn selection_of(loaded: &Loaded) -> Result<Selection> {
    match &loaded.reading.selections[..] {
        [] => Ok(Selection {
            cost: loaded
                .workload
                .facts
                .weighted
                .then(|| "cost".into())
                .into_iter()
                .collect(),
            ..Selection::default()
        }),
        [only] => Ok(Selection {
            cost: if loaded.workload.facts.weighted {
                only.cost.clone()
            } else {
                Vec::new()
            },
            ..only.clone()
        }),
        _ => Err(bad_input!(
            "the files are keyed or filtered in different ways, so no one configuration fits: \
             export for each apart"
        )),
    }
}

/// Fails as `export` would for this limit on this traffic, with no further flags.
pub fn check(platform: Platform, rule: Rule, scenario: &Scenario, loaded: &Loaded) -> Result<()> {
    let variant = &scenario.variants[0];
    let order = Order {
        platform,
        rule,
        scope: variant.scope(),
        is_global: scenario.is_global(),
        selection: selection_of(loaded)?,
        fleet: variant.fleet.clone(),
        name: None,
        zone_key: None,
        sets_status: true,
        is_dry_run: false,
    };
    export::export(&order).map(drop)
}

impl Export {
    pub fn run(mut self, console: &Console) -> Result<()> {
        if self.platform != Platform::Redis {
            self.fleet = self.fleet.counting_alone();
        }
        let fleet = &self.fleet;
        let (mut variant, mut scenario) = policy_from(
            &self.policy,
            fleet.added_to(self.policy.overrides()),
            &self.input,
        )?;
        let leaves_fleet_out = keep_fleet_if_asked(&mut variant, fleet);
        if let Some(scenario) = &mut scenario {
            scenario.variants[0] = variant.clone();
        }
        let named = match variant.algorithms[..] {
            [only] => Some(only),
            _ if self.policy.algorithms.algorithms.is_empty() => None,
            _ => return Err(bad_input!("export takes one --algorithm")),
        };
        let has_a_short_form = match self.platform {
            Platform::Nginx => true,
            Platform::Redis => !self.dry_run,
            Platform::Haproxy | Platform::Traefik => false,
        };
        if !variant.book.is_bare() || !has_a_short_form || self.of_a_policy.is_given() {
            if leaves_fleet_out {
                console.warn(FLEET_LEFT_OUT);
            }
            return self.export_policy(variant, scenario, named, console);
        }
        let algorithm = named.unwrap_or(Algorithm::TokenBucket);
        let reading = self.input.reading();
        let is_global = variant.scope().mixes_clients()
            || scenario
                .as_ref()
                .map_or(reading.no_key, Scenario::is_global);
        if self.zone_key.is_some() && (is_global || self.platform == Platform::Redis) {
            return Err(bad_input!(
                "--zone-key is for a limit on each client of nginx: drop it"
            ));
        }
        let output = match &scenario {
            Some(scenario) => self.output.prepare(scenario, &self.input.inputs)?,
            None => self.output.without_folder(),
        };
        let loaded = scenario
            .as_ref()
            .map(|scenario| load_for_one_limiter(scenario, &self.input, console))
            .transpose()?;
        let selection = match &loaded {
            Some(loaded) => selection_of(loaded)?,
            None => Selection::of_options(&reading),
        };
        let order = Order {
            platform: self.platform,
            rule: Rule {
                algorithm,
                policy: variant.policy(),
            },
            scope: variant.scope(),
            is_global,
            selection,
            fleet: variant.fleet,
            name: self.name,
            zone_key: self.zone_key,
            sets_status: !self.no_status,
            is_dry_run: self.dry_run,
        };
        let exported = export::export(&order)?;
        let (mut report, text) = match scenario.as_ref().zip(loaded.as_ref()) {
            Some((scenario, loaded)) => {
                let prediction = predict(
                    &loaded.workload,
                    &order,
                    &exported,
                    scenario.seed,
                    output.writes_files(),
                    console,
                )?;
                views::export(&order, &exported, Some((scenario, loaded, &prediction)))
            }
            None => views::export(&order, &exported, None),
        };
        report
            .warnings
            .extend(leaves_fleet_out.then(|| FLEET_LEFT_OUT.into()));
        if exported.enforced != exported.intended {
            console.warn(&exported.differences[0]);
        }
        output.deliver_text(&text, &report, console)
    }
}
