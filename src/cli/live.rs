//! `ratesim live`.

use clap::Args;

use super::args::{PolicyArgs, word};
use super::console::Console;
use super::one_limiter::require_plain_limit;
use super::output::OutputArgs;
use super::store_args::StoreArgs;
use super::unused_flags::refuse;
use crate::algorithm::Algorithm;
use crate::backend::memcached::{self, MEMCACHED};
use crate::backend::redis::{self, REDIS};
use crate::backend::{Backend, OnFailure, Servers};
use crate::live::{self, Cost, CostPlan, Experiments, Fault, MAX_RACE_CAPACITY, OutagePlan, Venue};
use crate::model::parse::word_enum;
use crate::model::text::count;
use crate::model::time::{MILLISECOND, MINUTE, SECOND};
use crate::model::{Micros, Progress, Quota, Rate, Result, Span, bad_input, failed};
use crate::policy::Rule;
use crate::report::views;
use crate::run::StoreChoice;
use crate::scenario::Variant;

const MAX_REQUESTS: u64 = 10_000_000;

word_enum! {
    enum Experiment {
        Race = "race",
        Cost = "cost",
        Outage = "outage",
    }
}

/// Measure a race, the cost of a decision and an outage, on a real store and the real clock
#[derive(Args)]
#[command(
    mut_arg("policies", |flag| flag.hide(true)), mut_arg("limits", |flag| flag.help("The policy [default: 100/1s]. The race takes only its number, as the capacity")),
    mut_arg("backend", |flag| flag.help("redis, redis-cluster, or memcached beside a private Redis [default: redis]")),
    after_help = "Examples:
  ratesim live race --gateways 16
  ratesim live race --backend memcached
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
            .variant_of(Quota::per(100, SECOND)?)?;
        require_plain_limit(&variant, "live", "give the limits one at a time")?;
        let problem = if self.store.backend.as_deref() == Some(Backend::MEMORY.0) {
            "live needs a real store: give --backend redis, redis-cluster or memcached"
        } else if !(10 * MILLISECOND..=10 * MINUTE).contains(&self.duration_or(SECOND)) {
            "--duration must be from 10ms to 10m"
        } else if !(MILLISECOND..=5 * SECOND).contains(&self.timeout.0) {
            "--timeout must be from 1ms to 5s"
        } else if self.wants(Experiment::Race) && variant.quota().limit > MAX_RACE_CAPACITY {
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

    /// Why the outage cannot be run on this store, if it cannot.
    fn obstacle_to_outage(choice: &StoreChoice) -> Option<&'static str> {
        if choice.kind.one_server != REDIS.one_server {
            Some("the outage runs only on Redis")
        } else if choice.servers.url.is_some() {
            Some("the outage freezes or kills its server, so it runs only on a private one")
        } else {
            None
        }
    }

    /// Refuses the flags of experiments that will not run.
    fn refuse_unused_flags(&self, obstacle_to_outage: Option<&str>) -> Result<()> {
        let runs_race = self.wants(Experiment::Race);
        let runs_cost = self.wants(Experiment::Cost);
        let runs_outage = self.wants(Experiment::Outage) && obstacle_to_outage.is_none();
        if !runs_cost {
            refuse(
                &["load"],
                "is for the cost: add that experiment, or drop it",
            )?;
        }
        if !runs_outage {
            let why = match obstacle_to_outage {
                Some(obstacle) => format!("is for the outage, and {obstacle}: drop it"),
                None => "is for the outage: add that experiment, or drop it".into(),
            };
            refuse(&["fault", "timeout", "on-failure"], &why)?;
        }
        if !runs_cost && !runs_outage {
            refuse(
                &["rate", "duration", "burst", "sub-windows"],
                "is for the cost or the outage. A race runs flat out, and takes only the number of \
                 --limit: drop it",
            )?;
        }
        if !runs_race && !runs_cost {
            refuse(
                &["requests"],
                "is for the race or the cost. The outage takes --rate and --duration: drop it",
            )?;
            if self.policy.algorithms.algorithms.len() > 1 {
                return Err(bad_input!(
                    "the outage runs one algorithm: give one --algorithm"
                ));
            }
        }
        Ok(())
    }

    pub fn run(mut self, console: &Console) -> Result<()> {
        let variant = self.checked_variant()?;
        let mut choice = self.store.choice()?;
        if !choice.is_required() {
            self.store.backend = Some(REDIS.one_server.to_string());
            choice = self.store.choice()?;
        }
        let output = self.output.prepare_named("live")?;
        let obstacle = Self::obstacle_to_outage(&choice);
        if let Some(obstacle) = obstacle.filter(|_| self.experiments.contains(&Experiment::Outage))
        {
            return Err(bad_input!("{obstacle}: give --backend redis, and no URL"));
        }
        self.refuse_unused_flags(obstacle)?;
        let (memcached, mut redis) = if choice.kind.one_server == MEMCACHED.one_server {
            let beside = (REDIS.is_installed)().then(|| redis::deploy(&Servers::default()));
            (
                Some(memcached::deploy(&choice.servers)?),
                beside.transpose()?,
            )
        } else if choice.kind.one_server == REDIS.one_server {
            (None, Some(redis::deploy(&choice.servers)?))
        } else {
            return Err(bad_input!(
                "live has no experiments for {}: give --backend redis or memcached",
                choice.kind.product
            ));
        };
        let mut venues: Vec<&dyn Venue> = Vec::new();
        venues.extend(memcached.iter().map(|store| store as &dyn Venue));
        venues.extend(redis.iter().map(|store| store as &dyn Venue));
        let servers: Vec<String> = venues.iter().map(|venue| venue.describe()).collect();
        let mut result = Experiments {
            server: servers.join(" and "),
            gateways: self.gateways.into(),
            ..Experiments::default()
        };
        let mut warnings = Vec::new();
        if redis.is_none() {
            warnings.push(format!("to see Redis beside it, {}", REDIS.install_hint));
        }
        if self.wants(Experiment::Race) {
            console.stage("racing", 0);
            result.race = self.races(&venues, &variant)?;
        }
        if self.wants(Experiment::Cost) {
            result.cost = self.costs(&venues, &variant, console)?;
        }
        if self.wants(Experiment::Outage) {
            if let Some(why) = obstacle {
                warnings.push(format!("{why}, and is left out"));
            } else if let Some(redis) = &mut redis {
                console.stage("in an outage", 0);
                result.outage = Some(live::outage(redis, self.outage_plan(variant.quota()))?);
            }
        }
        drop((memcached, redis));
        let mut report = views::live(&result, self.cost_plan(), variant.quota());
        report.warnings.extend(warnings.into_iter().map(Into::into));
        output.deliver(&report, console)?;
        check_exact(&result.race)
    }

    fn races(&self, venues: &[&dyn Venue], variant: &Variant) -> Result<Vec<live::Race>> {
        let capacity = variant.quota().limit;
        let requests = self
            .requests
            .unwrap_or((2 * capacity * u64::from(self.gateways)).min(500_000));
        let mut races = Vec::new();
        for &venue in venues {
            let gateways = self.gateways.into();
            races.extend(live::race(
                venue,
                &variant.algorithms,
                gateways,
                capacity,
                requests,
            )?);
        }
        Ok(races)
    }

    fn costs(
        &self,
        venues: &[&dyn Venue],
        variant: &Variant,
        console: &Console,
    ) -> Result<Vec<Cost>> {
        let measurements = venues.len() * variant.algorithms.len();
        console.stage("measuring", measurements as u64);
        let mut costs = Vec::new();
        for &venue in venues {
            for set in variant.sets() {
                costs.push(live::cost(venue, set.lead(), self.cost_plan())?);
                console.advance(1);
            }
        }
        Ok(costs)
    }

    fn cost_plan(&self) -> CostPlan {
        CostPlan {
            gateways: self.gateways.into(),
            rate: self.rate,
            duration: self.duration_or(SECOND),
            most_requests: self.requests.unwrap_or(MAX_REQUESTS),
            load: self.load,
        }
    }

    fn outage_plan(&self, quota: Quota) -> OutagePlan {
        let named = self.policy.algorithms.algorithms.first();
        OutagePlan {
            rule: Rule {
                algorithm: named.copied().unwrap_or(Algorithm::TokenBucket),
                quota,
            },
            gateways: self.gateways.into(),
            rate: self.outage_rate(),
            duration: self.duration_or(3 * SECOND),
            timeout: self.timeout.0,
            fault: self.fault,
            on_failure: self.on_failure,
        }
    }
}

/// Fails unless every atomic race accepted just what it had room for.
fn check_exact(races: &[live::Race]) -> Result<()> {
    for race in races {
        let due = race.capacity.min(race.requests);
        if let Some(algorithm) = race.algorithm.filter(|_| race.accepted != due) {
            return Err(failed!(
                "{algorithm} on {} accepted {}, not {}: the server must have lost its key",
                race.backend,
                count(race.accepted),
                count(due)
            ));
        }
    }
    Ok(())
}
