//! `ratesim size`.

use bytesize::ByteSize;
use clap::Args;

use super::args::{AlgorithmArgs, amount};
use super::console::Console;
use super::output::OutputArgs;
use crate::backend::redis::{Deployment, REDIS};
use crate::live::PLANNED_UTILISATION;
use crate::model::parse::Share;
use crate::model::time::approximate;
use crate::model::{Quota, Rate, Result, Span, bad_input};
use crate::report::views;
use crate::study::size::{Assumptions, size};

/// Work out the memory and the shards that a limiter on Redis needs, step by step
#[derive(Args)]
#[command(after_help = "Examples:
  ratesim size --users 100M --rate 1M/s --limit 100/1m
  ratesim size --users 5M --rate 20k/s --limit 1000/1h --algorithm sliding-log --replicas 2")]
pub struct Size {
    /// How many users there are, such as 100M or 2G
    #[arg(long, value_name = "N", value_parser = at_least_one)]
    users: u64,
    /// The requests of all of them together at the peak, such as 1M/s
    #[arg(long, value_name = "N/SPAN")]
    rate: Rate,
    /// The limit of each user, such as 100/1m
    #[arg(long, value_name = "N/WINDOW")]
    limit: Quota,
    /// With memory, use recorded bytes and start no server [default: auto, which measures them on
    /// a private Redis if one is installed]
    #[arg(long, value_parser = ["auto", "memory", "redis"])]
    backend: Option<String>,
    #[command(flatten)]
    algorithms: AlgorithmArgs,
    #[command(flatten)]
    assumed: AssumptionArgs,
    #[command(flatten)]
    output: OutputArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Assumptions")]
struct AssumptionArgs {
    /// How long a key stays after a request [default: until its state no longer matters, and 1s]
    #[arg(long, value_name = "SPAN")]
    key_life: Option<Span>,
    /// The bytes of a key's name
    #[arg(long, value_name = "N", default_value = "32", value_parser = clap::value_parser!(u64).range(6..=1024))]
    key_length: u64,
    /// The replicas of each shard
    #[arg(long, value_name = "N", default_value = "1", value_parser = clap::value_parser!(u64).range(..=100))]
    replicas: u64,
    /// The memory of a shard
    #[arg(long, value_name = "SIZE", default_value = "16GB")]
    shard_memory: ByteSize,
    /// The decisions that a shard can make in a second
    #[arg(long, value_name = "N", default_value = "35k", value_parser = at_least_one)]
    shard_rate: u64,
    /// How much of a shard's memory and speed to use [default: 70%]
    #[arg(long, value_name = "SHARE")]
    utilisation: Option<Share>,
    /// The bytes of a call and its reply on the network
    #[arg(long, value_name = "N", default_value = "300", value_parser = at_least_one)]
    call_bytes: u64,
}

fn at_least_one(text: &str) -> Result<u64> {
    match amount(text)? {
        0 => Err(bad_input!("write a number of at least 1")),
        number => Ok(number),
    }
}

impl Size {
    pub fn run(self, console: &Console) -> Result<()> {
        let variant = self.algorithms.overrides().variant_of(self.limit)?;
        let assumptions = self.assumptions(variant.quota())?;
        let output = self.output.prepare_named("size")?;
        let measures = match self.backend.as_deref() {
            Some("memory") => false,
            Some("redis") => true,
            _ => (REDIS.is_installed)(),
        };
        let server = measures.then(|| Deployment::private(None)).transpose()?;
        let sized = size(assumptions, &variant.algorithms, server.as_ref(), console)?;
        let mut report = views::size(&sized);
        if !measures && self.backend.as_deref() != Some("memory") {
            let warning = format!(
                "the bytes a key are recorded figures. To measure them, {}",
                REDIS.install_hint
            );
            report.warnings.push(warning.into());
        }
        output.deliver(&report, console)
    }

    fn assumptions(&self, quota: Quota) -> Result<Assumptions> {
        let given = &self.assumed;
        let utilisation = given
            .utilisation
            .map_or(PLANNED_UTILISATION as f64 / 100.0, Share::fraction);
        if utilisation == 0.0 || given.shard_memory < ByteSize::mb(1) {
            return Err(bad_input!(
                "a shard needs room: give --shard-memory with its unit, such as 16GB, and a \
                 --utilisation above 0%"
            ));
        }
        if given
            .key_life
            .is_some_and(|life| life.0 < quota.window / quota.limit)
        {
            return Err(bad_input!(
                "with that --key-life a key is gone before its request is paid for: give at least {}",
                approximate(quota.window / quota.limit)
            ));
        }
        Ok(Assumptions {
            users: self.users,
            rate: self.rate,
            quota,
            key_life: given.key_life.map(|life| life.0),
            key_length: given.key_length,
            replicas: given.replicas,
            shard_memory_bytes: given.shard_memory.0,
            shard_calls_per_second: given.shard_rate,
            utilisation,
            call_bytes: given.call_bytes,
        })
    }
}
