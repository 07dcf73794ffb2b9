//! `ratesim tune`.

mod each;

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::args::{
    AlgorithmArgs, ClassArgs, FleetArgs, PolicyFileArgs, SettlingArgs, UpstreamArgs, amount, word,
};
use super::console::Console;
use super::input::{InputArgs, load};
use super::one_limiter::{FLEET_LEFT_OUT, keep_fleet_if_asked, load_for_one_limiter, template};
use super::output::OutputArgs;
use crate::algorithm::Algorithm;
use crate::export;
use crate::gateway::{Feature, Platform};
use crate::model::parse::Share;
use crate::model::text::quoted;
use crate::model::time::SECOND;
use crate::model::{Micros, Quota, Rate, Result, Span, bad_input, failed};
use crate::report::views;
use crate::run::{after_run, budget_for};
use crate::scenario::{Variant, read_deployment};
use crate::study::clients::Clients;
use crate::study::tune::Need;
use crate::study::{Given, Setup, Target, capacity, tune};

/// Find, for each algorithm, the limit that just meets a target
#[derive(Args)]
#[command(mut_arg("policies", |flag| flag.help("A file of several limits, of which --rule names the one to tune")), after_help = "Examples:
  ratesim tune access.log* --window 1m --max-rejected 1%
  ratesim tune access.log* --window 1m --max-throttled-keys 0.5% --exclude 203.0.113.9 --need hard-cap
  ratesim tune access.log* --window 1m --max-rejected 0.1% --lookup plans.csv --spare plan=paid
  ratesim tune access.log* --limit 1/1s --max-rejected 1%
  ratesim tune access.log* --window 1s --max-rejected 0.1% --frontier --for nginx
  ratesim tune access.log* --policy policy.toml --rule login --max-rejected 1%
  ratesim tune access.log* --policy nginx.conf --rule login --max-rejected 1% --patch > limit.patch
  ratesim tune llm.csv --cost input+output --reserve 0 --max-rejected 1% --each plan > policy.toml
  ratesim tune alb.log --scope global --workers 32 --max-p99 500ms")]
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
    /// Find the highest limit at which an upstream's p99 latency is at most this, in place of the
    /// lowest that meets the targets above [default window: 1s]
    #[arg(long, value_name = "DURATION", conflicts_with_all = ["max_rejected", "max_throttled_keys", "max_delay", "limit", "frontier", "exclude", "need", "headroom", "platform", "by", "spare", "stop"])]
    max_p99: Option<Span>,
    /// Fix the buckets' burst [default: it follows the limit]
    #[arg(long, value_name = "N", value_parser = amount)]
    burst: Option<u64>,
    /// Hold the buckets at this rate, and find the burst instead
    #[arg(long, visible_alias = "rate", value_name = "N/WINDOW", conflicts_with_all = ["window", "burst", "frontier"])]
    limit: Option<Rate>,
    /// Also find the rate that each burst needs
    #[arg(long)]
    frontier: bool,
    /// Find a limit for each value of this field, such as a team or a plan, and print them as a
    /// policy. Each value's own requests must meet the target
    #[arg(long, value_name = "FIELD", conflicts_with_all = ["max_p99", "max_delay", "limit", "frontier", "exclude", "need", "headroom", "platform", "patch", "by", "spare", "stop"])]
    each: Option<String>,
    /// Leave this key, a known abuser, out of the traffic. Repeat it for more
    #[arg(long, value_name = "KEY", allow_hyphen_values = true)]
    exclude: Vec<OsString>,
    /// What matters most, for the recommendation
    #[arg(long, value_parser = word::<Need>())]
    need: Option<Need>,
    /// How much to add for the limit with headroom
    #[arg(long, value_name = "SHARE", default_value = "20%")]
    headroom: Share,
    /// Keep to what this platform can express
    #[arg(long = "for", value_name = "PLATFORM", value_parser = PossibleValuesParser::new(tunable()).try_map(|name| name.parse::<Platform>()))]
    platform: Option<Platform>,
    /// The rule of the policy whose limit is to be found. The others stay as they are
    #[arg(long, value_name = "NAME", help_heading = "Policy")]
    rule: Option<String>,
    /// Print a patch that gives the zone of an nginx.conf the numbers that are found
    #[arg(
        long,
        requires = "policies",
        conflicts_with = "max_p99",
        help_heading = "Policy"
    )]
    patch: bool,
    #[command(flatten)]
    settling: SettlingArgs,
    #[command(flatten)]
    files: PolicyFileArgs,
    #[command(flatten)]
    algorithms: AlgorithmArgs,
    #[command(flatten)]
    classes: ClassArgs,
    #[command(flatten)]
    fleet: FleetArgs,
    #[command(flatten)]
    upstream: UpstreamArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    input: InputArgs,
}

impl Tune {
    pub fn run(self, console: &Console) -> Result<()> {
        self.settling.require_single()?;
        if let Some(Span(p99)) = self.max_p99 {
            return self.for_the_upstream(p99, console);
        }
        if self.upstream.is_given() {
            return Err(bad_input!(
                "an upstream bears only on --max-p99: give that, or drop the upstream"
            ));
        }
        let platform = self.platform.unwrap_or(Platform::MOST_ABLE);
        let fleet = if !platform.has(Feature::SharedCounts) {
            self.fleet.counting_alone()
        } else {
            self.fleet
        };
        self.files.require_single()?;
        let mut overrides = fleet.added_to(self.files.added_to(self.algorithms.overrides()));
        overrides = self.settling.added_to(self.classes.added_to(overrides));
        let has_only_buckets = !tune::can_express(platform, Algorithm::FixedWindow, false);
        if (has_only_buckets || self.limit.is_some()) && overrides.algorithms.is_empty() {
            overrides.algorithms = vec![Algorithm::TokenBucket, Algorithm::LeakyBucket];
        }
        let window = self.window.or(self.limit.map(|rate| Span(rate.per)));
        let to_patch = overrides.policies.first().filter(|_| self.patch);
        let to_patch = to_patch
            .map(|path| read_deployment(path, &overrides.configuration))
            .transpose()?;
        let (mut scenario, _) = self
            .input
            .scenario(overrides, Some(Quota::stand_in(window)?))?;
        let leaves_fleet_out = keep_fleet_if_asked(&mut scenario.variants[0], &fleet);
        choose_rule(
            &mut scenario.variants[0],
            self.rule.as_deref(),
            &self.algorithms.algorithms,
        )?;
        let first = &scenario.variants[0];
        if first.policy.lead().is_concurrent() {
            return Err(bad_input!(
                "the rule {} limits the requests in flight: tune it with --max-p99, or see what \
                 each limit refuses with `ratesim sweep --vary limit=1..100`",
                quoted(&first.policy.lead().name)
            ));
        }
        let output = self.output.prepare(&scenario, &self.input.inputs)?;
        let has_buckets = first
            .algorithms
            .iter()
            .any(|algorithm| algorithm.has_burst());
        let given = match (
            self.limit,
            self.burst
                .or(first.policy.lead().fixed_burst.filter(|_| has_buckets)),
        ) {
            (Some(rate), _) => Given::Limit(rate.amount),
            (None, Some(burst)) => Given::Burst(burst),
            (None, None) => Given::Neither,
        };
        let mut question = tune::Question {
            setup: Setup {
                template: template(&scenario, window)?,
                policy: first.policy.clone(),
                fleet: first.fleet.clone(),
                classes: scenario.classes.clone(),
                seed: scenario.seed,
            },
            given,
            algorithms: first.algorithms.clone(),
            target: Target {
                rejected: self.max_rejected,
                throttled_keys: self.max_throttled_keys,
                delay: self.max_delay,
            },
            excluded: self.exclude.into_iter().map(OsString::into_vec).collect(),
            platform,
            headroom: self.headroom,
            need: self.need,
            wants_frontier: self.frontier,
            wants_curves: output.writes_files(),
        };
        if let Some(field) = self.each {
            question.algorithms = vec![each::algorithm(&question, &self.algorithms.algorithms)?];
            question.check()?;
            return each::run(&field, &scenario, &question, &self.input, &output, console);
        }
        question.check()?;
        let loaded = load_for_one_limiter(&scenario, &self.input, console)?;
        for key in &mut question.excluded {
            *key = loaded.workload.key_meant_by(key)?;
        }
        let tuning = tune::tune(&loaded.workload, &loaded.open, &question, console)?;
        let exportable = tuning.recommendation.rule.map_or(Ok(()), |rule| {
            let variant = question.setup.variants(&[rule]).remove(0);
            let fields = export::fields_of(Some((&scenario, &loaded)), &self.input.reading())?;
            export::Question::plain(platform, variant, Some(rule.algorithm))
                .export(&fields, None)
                .map(drop)
        });
        let mut report = views::tune(
            &scenario,
            &loaded,
            &question,
            &tuning,
            exportable.map(|()| self.input.as_typed()),
        );
        if leaves_fleet_out {
            report.warnings.push(FLEET_LEFT_OUT.into());
        }
        if first.upstream.is_some()
            && first
                .policy
                .concurrent_rule()
                .or(first.policy.settled_rule())
                .is_some()
        {
            report.warnings.push(
                "the upstream is left out, so no request is in flight while it waits for a worker"
                    .into(),
            );
        }
        let mut clients = Clients::of(
            &loaded.workload,
            tuning.answers.iter().map(|answer| &answer.series),
        )?;
        if output.writes_files() {
            let rest = (!question.excluded.is_empty())
                .then(|| loaded.workload.without(&question.excluded));
            let rest = rest.transpose()?.flatten();
            clients.tell_stories(
                rest.as_ref().unwrap_or(&loaded.workload),
                None,
                scenario.seed,
            )?;
        }
        views::add_clients(&mut report, &clients);
        let Some(files) = to_patch else {
            return output.deliver(&report, console);
        };
        let none_found = || {
            failed!(
                "no setting meets the target, so there is no patch. Without --patch, the report says why"
            )
        };
        let rule = tuning.recommendation.rule.ok_or_else(none_found)?;
        let patch = files.patch_rule(&first.policy.lead().name, rule)?;
        patch.steps.iter().for_each(|step| console.note(step));
        views::add_patch(&mut report, &patch.text);
        output.deliver_text(&patch.text, &report, console)
    }

    /// The scenario's fleet takes part, since its clients' retries are part of the load.
    fn for_the_upstream(self, p99: Micros, console: &Console) -> Result<()> {
        self.files.require_single()?;
        let overrides = self.upstream.added_to(
            self.fleet
                .added_to(self.files.added_to(self.algorithms.overrides())),
        );
        let overrides = self.settling.added_to(overrides);
        let stand_in = Quota::stand_in(self.window.or(Some(Span(SECOND))))?;
        let (scenario, _) = self.input.scenario(overrides, Some(stand_in))?;
        let has_rule = |variant: &Variant| {
            self.rule
                .as_ref()
                .is_some_and(|name| variant.policy.position(name).is_ok())
        };
        let chosen = scenario.variants.iter().position(has_rule).unwrap_or(0);
        let mut variant = scenario.variants[chosen].clone();
        if variant.upstream.is_none() {
            return Err(bad_input!(
                "--max-p99 is the latency of an upstream: say how many requests it works on at \
                 once, with --workers"
            ));
        }
        choose_rule(
            &mut variant,
            self.rule.as_deref(),
            &self.algorithms.algorithms,
        )?;
        let output = self.output.prepare(&scenario, &self.input.inputs)?;
        let question = capacity::Question {
            window: self
                .window
                .map_or(variant.quota().window, |Span(window)| window),
            burst: self.burst.or(variant.policy.lead().fixed_burst),
            p99,
            seed: scenario.seed,
            wants_curves: output.writes_files(),
            variant,
        };
        let budget = budget_for([&question.variant].into_iter(), self.input.max_memory);
        let loaded = load(&scenario, budget, console)?;
        let found = capacity::capacity(&loaded.workload, &question, console)?;
        let mut report = views::capacity(&scenario, &loaded, &question, &found);
        let unlimited = std::slice::from_ref(&found.unlimited);
        report
            .warnings
            .extend(after_run(&scenario, &loaded.workload.facts, unlimited));
        output.deliver(&report, console)
    }
}

fn tunable() -> impl Iterator<Item = &'static str> {
    let platforms = Platform::all().filter(|platform| platform.limit_step(SECOND).is_some());
    platforms.map(|platform| platform.name)
}

/// Chooses the rule whose limit is searched for. A pinned rule is tried only with its own
/// algorithm.
fn choose_rule(variant: &mut Variant, name: Option<&str>, asked_for: &[Algorithm]) -> Result<()> {
    variant.policy.choose_lead(name)?;
    let lead = variant.policy.lead();
    let Some(pinned) = lead.algorithm else {
        return Ok(());
    };
    if asked_for.iter().any(|&algorithm| algorithm != pinned) {
        return Err(bad_input!(
            "the rule {} names its algorithm, {pinned}: drop --algorithm, or take `algorithm` out \
             of the rule",
            quoted(&lead.name)
        ));
    }
    variant.algorithms = vec![pinned];
    Ok(())
}
