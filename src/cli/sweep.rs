//! `ratesim sweep`.

use clap::Args;

use super::args::{ClassArgs, FleetArgs, PolicyArgs, UpstreamArgs};
use super::console::Console;
use super::input::{InputArgs, load};
use super::output::OutputArgs;
use super::store_args::StoreArgs;
use crate::audit::{Detail, Grid};
use crate::model::Result;
use crate::report::views;
use crate::run::{Measurer, disagreement};
use crate::scenario::{Axis, Sweep, Variant};
use crate::study::clients::Clients;
use crate::study::sweep::Plan;

/// Vary a setting over a list or a range, and draw the curves
#[derive(Args)]
#[command(mut_arg("limits", |flag| flag.help("The policy to start from, such as 100/60s. It gives the window when the limit varies")), after_help = "Examples:
  ratesim sweep access.log --limit 100/1m --vary limit=20..200:20
  ratesim sweep access.log --policy policy.toml --rule login --vary limit=3..30:3
  ratesim sweep poisson --vary load=0.5,1,2,4 --seeds 10
  ratesim sweep bursty --gateways 10 --store synced --vary sync_interval=10ms..10s:x10")]
pub struct SweepCommand {
    /// limit, burst, window, load, keys, gateways, skew, sync_interval or replica_lag, and its
    /// values: a list (10,20,50), ten values (10..100), steps (10..100:5) or factors (1..1000:x10).
    /// Repeat it to vary each in turn
    #[arg(long, value_name = "SETTING=VALUES")]
    vary: Vec<Axis>,
    /// With several limits, the one that moves. The others stay as they are
    #[arg(long, value_name = "NAME")]
    rule: Option<String>,
    /// Repeat synthetic traffic over this many seeds, and draw the spread
    #[arg(long, value_name = "N")]
    seeds: Option<u64>,
    /// Follow memory and queue percentiles too, which takes longer
    #[arg(long)]
    memory: bool,
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    classes: ClassArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    store: StoreArgs,
    #[command(flatten)]
    fleet: FleetArgs,
    #[command(flatten)]
    upstream: UpstreamArgs,
    #[command(flatten)]
    input: InputArgs,
}

impl SweepCommand {
    pub fn run(self, console: &Console) -> Result<()> {
        self.policy.require_single()?;
        let overrides = self.classes.added_to(self.policy.overrides());
        let overrides = self.upstream.added_to(self.fleet.added_to(overrides));
        let (mut scenario, _) = self.input.scenario(overrides, None)?;
        let own = scenario.sweep.clone().unwrap_or(Sweep {
            axes: Vec::new(),
            rule: None,
            seeds: 1,
            memory: false,
        });
        let axes = if self.vary.is_empty() {
            own.axes
        } else {
            self.vary
        };
        let sweep = Sweep {
            axes,
            rule: self.rule.or(own.rule),
            seeds: self.seeds.unwrap_or(own.seeds),
            memory: self.memory || own.memory,
        };
        let has_the_rule = |variant: &Variant| {
            sweep
                .rule
                .as_ref()
                .is_some_and(|name| variant.policy.position(name).is_ok())
        };
        if scenario.variants.iter().any(has_the_rule) {
            scenario.variants.retain(has_the_rule);
        }
        let plan = Plan::new(&scenario, &sweep)?;
        let choice = self.store.choice()?;
        let output = self.output.prepare(&scenario, &self.input.inputs)?;
        let budget = choice.budget(plan.budget(self.input.max_memory));
        let loaded = load(&scenario, budget, console)?;
        let swept = plan.run(&loaded, &choice, budget, console)?;
        // The report's player and throttled keys are of the settings that the sweep starts from.
        let workload = &loaded.workload;
        let detail = Detail::Full(Grid::covering(&workload.facts, scenario.quota().window));
        let measurer = Measurer {
            workload,
            seed: scenario.seed,
            detail,
            store: None,
            progress: console,
        };
        let start = if output.writes_files() {
            measurer.measure(&scenario.variants[..1], None)?
        } else {
            Vec::new()
        };
        let mut report = views::sweep(&scenario, &loaded, &swept, &start);
        let mut clients = Clients::of(workload, &start)?;
        clients.tell_stories(workload, None, scenario.seed)?;
        views::add_clients(&mut report, &clients);
        output.deliver(&report, console)?;
        disagreement(swept.points.iter().map(|point| &point.series)).map_or(Ok(()), Err)
    }
}
