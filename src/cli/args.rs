//! Groups of flags that several commands share.

use std::path::PathBuf;
use std::str::FromStr;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::algorithm::Algorithm;
use crate::fleet::{Routing, Sharing};
use crate::gateway::ConfigurationOptions;
use crate::model::parse::{self, Words};
use crate::model::{Error, Result, Span, bad_input};
use crate::policy::{Assumed, Assumption, Classes, Scope, Stack};
use crate::scenario::Overrides;
use crate::trace::field::Filter;

/// Lets help, errors and completions list a word's values.
pub fn word<T: Words + FromStr<Err = Error> + Clone + Send + Sync + 'static>()
-> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(T::WORDS).try_map(|text| text.parse::<T>())
}

/// Reads a number as the one in a rate is read.
pub fn amount(text: &str) -> Result<u64> {
    parse::amount(text).ok_or_else(|| bad_input!("write a whole number, such as 20, 1,000 or 800k"))
}

#[derive(Args, Default)]
#[command(next_help_heading = "Policy")]
pub struct AlgorithmArgs {
    /// Algorithms to compare, with commas between them [default: the first five]
    #[arg(long = "algorithm", value_name = "NAME", value_delimiter = ',', value_parser = word::<Algorithm>())]
    pub algorithms: Vec<Algorithm>,
    /// How many parts sub-window cuts a window into [default: 60]
    #[arg(long, value_name = "N")]
    sub_windows: Option<u64>,
}

impl AlgorithmArgs {
    pub fn overrides(&self) -> Overrides {
        Overrides {
            algorithms: self.algorithms.clone(),
            sub_windows: self.sub_windows,
            ..Overrides::default()
        }
    }
}

#[derive(Args, Default)]
#[command(next_help_heading = "Policy")]
pub struct PolicyArgs {
    /// So many per so long, such as 100/60s, or 10/1s+1000/1h for both at once. `run` and `explain`
    /// take several, to compare them
    #[arg(
        long = "limit",
        value_name = "N/WINDOW",
        allow_hyphen_values = true,
        conflicts_with = "policies"
    )]
    pub limits: Vec<Stack>,
    /// The size of the buckets [default: the limit]. Give one, or one for each --limit
    #[arg(long = "burst", value_name = "N", allow_negative_numbers = true, value_parser = amount, conflicts_with = "policies")]
    bursts: Vec<u64>,
    #[command(flatten)]
    settling: SettlingArgs,
    #[command(flatten)]
    pub files: PolicyFileArgs,
    #[command(flatten)]
    pub algorithms: AlgorithmArgs,
}

impl PolicyArgs {
    pub fn overrides(&self) -> Overrides {
        Overrides {
            limits: self.limits.clone(),
            bursts: self.bursts.clone(),
            ..self
                .settling
                .added_to(self.files.added_to(self.algorithms.overrides()))
        }
    }

    pub fn require_single(&self) -> Result<()> {
        match self.limits.len().max(self.bursts.len()) {
            0 | 1 => self
                .settling
                .require_single()
                .and(self.files.require_single()),
            _ => Err(bad_input!("this command takes one --limit and one --burst")),
        }
    }
}

#[derive(Args, Default)]
#[command(next_help_heading = "Policy")]
pub struct SettlingArgs {
    /// Charge this when a request arrives, and correct it to the cost when the request ends: 0, or a
    /// sum such as input+max_tokens. `run` and `explain` take several, to compare them
    #[arg(
        long = "reserve",
        value_name = "SUM",
        allow_hyphen_values = true,
        conflicts_with = "policies"
    )]
    reserves: Vec<String>,
    /// Count a request only if this holds when it ends, as in 'status in 401,403'. Repeat it for more
    #[arg(long, value_name = "CONDITION", conflicts_with = "policies")]
    count_if: Vec<Filter>,
}

impl SettlingArgs {
    pub fn added_to(&self, overrides: Overrides) -> Overrides {
        Overrides {
            reserves: self.reserves.clone(),
            count_if: self.count_if.clone(),
            ..overrides
        }
    }

    pub fn require_single(&self) -> Result<()> {
        match self.reserves.len() {
            0 | 1 => Ok(()),
            _ => Err(bad_input!("this command takes one --reserve")),
        }
    }
}

#[derive(Args, Default)]
#[command(next_help_heading = "Policy")]
pub struct PolicyFileArgs {
    /// A file of several limits, as `ratesim init --policy` writes, or an nginx.conf. `run` and
    /// `explain` take two, to compare them
    #[arg(long = "policy", value_name = "FILE")]
    pub policies: Vec<PathBuf>,
    /// Settle a doubt, such as host=api.example.com or times=exact. An answer names the one it needs
    #[arg(long = "assume", value_name = "NAME=VALUE")]
    pub assumed: Vec<Assumption>,
    /// The folder of the main nginx.conf, from which includes start [default: the nearest one]
    #[arg(long, value_name = "DIR", requires = "policies")]
    pub nginx_root: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Classes of traffic")]
pub struct ClassArgs {
    /// Give the figures for each value of this field, such as a lookup table's plan
    #[arg(long, value_name = "FIELD")]
    by: Option<String>,
    /// Traffic that should not be refused, written as for --where. Targets and checks count only
    /// this. Repeat it for more [default: all that --stop does not name]
    #[arg(long, value_name = "CONDITION")]
    spare: Vec<Filter>,
    /// Traffic that should be refused. Repeat it for more
    #[arg(long, value_name = "CONDITION")]
    stop: Vec<Filter>,
}

impl ClassArgs {
    pub fn added_to(&self, overrides: Overrides) -> Overrides {
        Overrides {
            classes: Classes {
                by: self.by.clone(),
                spare: self.spare.clone(),
                stop: self.stop.clone(),
            },
            ..overrides
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Fleet")]
pub struct FleetArgs {
    /// Spread the traffic over this many gateways, from 1 to 10,000
    #[arg(long, value_name = "N")]
    gateways: Option<usize>,
    /// Where the limiter's state lives [default: shared; for nginx, local]
    #[arg(long, value_parser = word::<Sharing>())]
    store: Option<Sharing>,
    /// How a request finds its gateway [default: round-robin]
    #[arg(long, value_parser = word::<Routing>())]
    routing: Option<Routing>,
    /// The round trip to the store [default: 1ms for racy and cas, and otherwise none]
    #[arg(long, value_name = "DURATION")]
    latency: Option<Span>,
    /// A limit for each key, or one for all keys together [default: key]
    #[arg(long, value_parser = word::<Scope>(), help_heading = "Policy")]
    scope: Option<Scope>,
}

#[derive(Args)]
#[command(next_help_heading = "Upstream")]
pub struct UpstreamArgs {
    /// Put a server behind the limiter, which works on this many requests at once
    #[arg(long, value_name = "N", value_parser = amount)]
    workers: Option<u64>,
    /// How many more can wait for a worker. The rest are dropped [default: any number]
    #[arg(long, value_name = "N", value_parser = amount)]
    queue: Option<u64>,
    /// How long a client waits for its answer [default: for ever]
    #[arg(long, value_name = "DURATION")]
    timeout: Option<Span>,
}

impl UpstreamArgs {
    pub fn is_given(&self) -> bool {
        self.workers.is_some() || self.queue.is_some() || self.timeout.is_some()
    }

    pub fn added_to(&self, overrides: Overrides) -> Overrides {
        Overrides {
            workers: self.workers,
            queue: self.queue,
            timeout: self.timeout,
            ..overrides
        }
    }
}

impl PolicyFileArgs {
    pub fn added_to(&self, overrides: Overrides) -> Overrides {
        Overrides {
            policies: self.policies.clone(),
            configuration: ConfigurationOptions {
                fields: Vec::new(),
                assumed: Assumed(self.assumed.clone()),
                root: self.nginx_root.clone(),
                takes_only_rates: false,
                is_compared: self.policies.len() > 1,
            },
            ..overrides
        }
    }

    pub fn require_single(&self) -> Result<()> {
        match self.policies.len() {
            0 | 1 => Ok(()),
            _ => Err(bad_input!("this command takes one --policy")),
        }
    }
}

impl FleetArgs {
    pub fn is_given(&self) -> bool {
        self.gateways.is_some()
            || self.store.is_some()
            || self.routing.is_some()
            || self.latency.is_some()
    }

    /// The same, for gateways that each count alone unless the flags say otherwise, as nginx's do.
    pub fn counting_alone(self) -> Self {
        Self {
            store: self.store.or(self.is_given().then_some(Sharing::Local)),
            ..self
        }
    }

    pub fn added_to(&self, overrides: Overrides) -> Overrides {
        Overrides {
            gateways: self.gateways,
            store: self.store,
            routing: self.routing,
            latency: self.latency,
            scope: self.scope,
            ..overrides
        }
    }
}
