//! `ratesim live`.

use clap::Args;

use super::args::{PolicyArgs, word};
use super::console::Console;
use super::one_limiter::require_bare_limit;
use super::output::OutputArgs;
use super::store_args::StoreArgs;
use crate::algorithm::Algorithm;
use crate::backend::Store;
use crate::backend::redis::{self, REDIS};
use crate::fleet::OnFailure;
use crate::live::{self, CostPlan, Fault, MAX_RACE_CAPACITY, OutagePlan};
use crate::model::parse::word_enum;
use crate::model::text::count;
use crate::model::time::{MILLISECOND, MINUTE, SECOND};
use crate::model::{Micros, Policy, Progress, Rate, Result, Span, bad_input, failed};
use crate::report::views;
use crate::rules::Rule;
use crate::scenario::Variant;

const MAX_REQUESTS: u64 = 10_000_000;

word_enum! {
    enum Experiment {
        Race = "race",
        Cost = "cost",
        Outage = "outage",
    }
}

/// Measure a race, the cost of a decision and an outage, on real Redis and the real clock
#[derive(Args)]
#[command(
    mut_arg("policies", |flag| flag.hide(true)), mut_arg("limits", |flag| flag.help("The policy [default: 100/1s]. The race takes only its number, as the capacity")),
    mut_arg("backend", |flag| flag.help("redis or redis-cluster [default: redis]")),
    after_help = "Examples:
  ratesim live race --gateways 16
  ratesim live cost --rate 5000/s --duration 5s --backend redis-cluster
  ratesim live outage --fault kill --on-failure closed --timeout 5ms"
)]
pub struct Live {
    /// Which to run [default: all that the server allows]
    #[arg(value_name = "EXPERIMENT", value_parser = word::<Experiment>())]
    experiments: Vec<Experiment>,
    /// Threads, each with its own connection
    #[arg(long, value_name = "N", default_value = "8", value_parser = clap::value_parser!(u16).range(1..=256))]
    gateways: u16,
    /// The most requests in each race or measurement [default: for a race, twice the capacity for
    /// each gateway]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=MAX_REQUESTS))]
    requests: Option<u64>,
    /// The rate to send at [default: flat out for the cost, 400/s for the outage]
    #[arg(long, value_name = "N/TIME")]
    rate: Option<Rate>,
    /// How long each measurement lasts, up to 10m [default: 1s for the cost, 3s for the outage]
    #[arg(long, value_name = "DURATION")]
    duration: Option<Span>,
    /// The requests a second to estimate shards for
    #[arg(long, value_name = "N", default_value = "100000", value_parser = clap::value_parser!(u64).range(1..=1_000_000_000))]
    load: u64,
    /// What happens to the server in the outage
    #[arg(long, default_value = "freeze", value_parser = word::<Fault>())]
    fault: Fault,
    /// How long a gateway waits for Redis in the outage
    #[arg(long, value_name = "DURATION", default_value = "5ms")]
    timeout: Span,
    /// With no answer, a gateway lets a request through, refuses it, or applies the whole limit or
    /// its own share
    #[arg(long, default_value = "open", value_parser = word::<OnFailure>())]
    on_failure: OnFailure,
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    store: StoreArgs,
}

impl Live {
    fn wants(&self, experiment: Experiment) -> bool {
        self.experiments.is_empty() || self.experiments.contains(&experiment)
    }

    fn duration_or(&self, default: Micros) -> Micros {
        self.duration.map_or(default, |duration| duration.0)
    }

    fn outage_rate(&self) -> Rate {
        self.rate.unwrap_or(Rate {
            amount: 400,
            per: SECOND,
        })
    }

    fn checked_variant(&self) -> Result<Variant> {
        self.policy.require_single()?;
        let variant = self
            .policy
            .overrides()
            .variant_of(Policy::per(100, SECOND)?)?;
        require_bare_limit(&variant, "live", "give the limits one at a time")?;
        let names_redis =
            |word: &str| word == "auto" || REDIS.backends().any(|backend| backend.0 == word);
        let problem = if !self.store.backend.as_deref().is_none_or(names_redis) {
            "live needs Redis: give --backend redis or redis-cluster"
        } else if !(10 * MILLISECOND..=10 * MINUTE).contains(&self.duration_or(SECOND)) {
            "--duration must be from 10ms to 10m"
        } else if !(MILLISECOND..=5 * SECOND).contains(&self.timeout.0) {
            "--timeout must be from 1ms to 5s"
        } else if self.wants(Experiment::Race) && variant.policy().limit > MAX_RACE_CAPACITY {
            "a race takes a limit of at most 100,000"
        } else if self.wants(Experiment::Outage)
            && self.outage_rate().count_in(self.duration_or(3 * SECOND)) > MAX_REQUESTS
        {
            "an outage takes at most 10,000,000 requests: lower --rate or --duration"
        } else {
            return Ok(variant);
        };
        Err(bad_input!("{problem}"))
    }

    pub fn run(mut self, console: &Console) -> Result<()> {
        let variant = self.checked_variant()?;
        let gateways = usize::from(self.gateways);
        self.store
            .backend
            .get_or_insert_with(|| REDIS.one_server.to_string());
        let choice = self.store.choice()?;
        let output = self.output.prepare_named("live")?;
        let policy = variant.policy();
        if choice.servers.url.is_some() && self.experiments.contains(&Experiment::Outage) {
            return Err(bad_input!(
                "the outage freezes or kills its server, so it runs only on a private one: \
                 give no URL"
            ));
        }
        let mut deployment = redis::deploy(&choice.servers)?;
        let mut report = views::live(&deployment.describe(), gateways);
        let mut breach = None;
        if self.wants(Experiment::Race) {
            console.stage("racing", 0);
            let requests = self
                .requests
                .unwrap_or((2 * policy.limit * gateways as u64).min(500_000));
            let races = live::race(
                &deployment,
                &variant.algorithms,
                gateways,
                policy.limit,
                requests,
            )?;
            let due = policy.limit.min(requests);
            breach = races.iter().find_map(|race| {
                Some((race.algorithm?, race.accepted, due)).filter(|_| race.accepted != due)
            });
            views::add_race(&mut report, &races, policy.limit);
        }
        if self.wants(Experiment::Cost) {
            console.stage("measuring", variant.algorithms.len() as u64);
            let most_requests = self.requests.unwrap_or(MAX_REQUESTS);
            let plan = CostPlan {
                gateways,
                rate: self.rate,
                duration: self.duration_or(SECOND),
                most_requests,
            };
            let measure =
                |rule| live::cost(&deployment, rule, plan).inspect(|_| console.advance(1));
            let costs: Vec<_> = variant
                .sets()
                .map(|set| set.lead())
                .map(measure)
                .collect::<Result<_>>()?;
            views::add_cost(
                &mut report,
                &costs,
                plan,
                policy,
                self.load,
                deployment.shards(),
            );
        }
        if self.wants(Experiment::Outage) && choice.servers.url.is_some() {
            report
                .warnings
                .push("the outage runs only on a private server, so it is left out".into());
        } else if self.wants(Experiment::Outage) {
            console.stage("in an outage", 0);
            let algorithm = self
                .policy
                .algorithms
                .algorithms
                .first()
                .copied()
                .unwrap_or(Algorithm::TokenBucket);
            let rule = Rule { algorithm, policy };
            let rate = self.outage_rate();
            let duration = self.duration_or(3 * SECOND);
            let plan = OutagePlan {
                rule,
                gateways,
                rate,
                duration,
                timeout: self.timeout.0,
                fault: self.fault,
                on_failure: self.on_failure,
            };
            views::add_outage(&mut report, &live::outage(&mut deployment, plan)?);
        }
        drop(deployment);
        output.deliver(&report, console)?;
        breach.map_or(Ok(()), |(algorithm, accepted, due)| {
            Err(failed!(
                "the {algorithm} script accepted {}, not {}: the server must have lost its key",
                count(accepted),
                count(due)
            ))
        })
    }
}
