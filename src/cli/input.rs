//! The INPUT arguments, and the flags that say how to read files.

use std::path::PathBuf;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::args::word;
use super::console::Console;
use crate::model::{Policy, Result, bad_input};
use crate::run::{self, Loaded};
use crate::scenario::{Input, Overrides, Scenario, SetAside};
use crate::trace::Budget;
use crate::trace::read::{
    Filter, Format, Hop, KeyFlag, Moment, OneOrMany, PastedFormat, Pattern, Prefix, ReadOptions, TimeUnit,
    Zone,
};

#[derive(Args)]
#[command(next_help_heading = "Reading files")]
pub struct InputArgs {
    /// A scenario file (.toml), a built-in scenario's name, trace files, folders of them, or - for standard input
    #[arg(value_name = "INPUT", required = true, help_heading = None::<&str>)]
    pub inputs: Vec<PathBuf>,
    /// The field that tells clients apart. Repeat it for a compound key [default: by its name; a log's ip]
    #[arg(long, value_name = "FIELD")]
    key: Vec<String>,
    /// Count all requests as one client's
    #[arg(long)]
    no_key: bool,
    /// Take this address of the forwarded-for list as the key
    #[arg(long, value_parser = word::<Hop>())]
    forwarded: Option<Hop>,
    /// Group addresses by prefix: 24 for IPv4, 64 for IPv6, or 24,64
    #[arg(long, value_name = "BITS")]
    prefix: Option<Prefix>,
    /// The field that holds a request's cost, or a sum such as input+output [default: a column named cost]
    #[arg(long, value_name = "FIELD")]
    cost: Vec<String>,
    /// Keep only the rows where FIELD=VALUE, FIELD!=VALUE, FIELD~REGEX or FIELD!~REGEX. Repeat it for more
    #[arg(long = "where", value_name = "FILTER")]
    filters: Vec<Filter>,
    /// Keep only requests from this time on, such as 2026-03-04T14:00
    #[arg(long, value_name = "TIME")]
    from: Option<Moment>,
    /// Keep only requests before this time
    #[arg(long, value_name = "TIME")]
    until: Option<Moment>,
    /// The field that holds the time. Give it twice for a date and a time [default: by its name]
    #[arg(long, value_name = "FIELD")]
    time: Vec<String>,
    /// The unit of a numeric time [default: by the field's name, then by the numbers' size]
    #[arg(long, value_name = "UNIT", value_parser = word::<TimeUnit>())]
    time_unit: Option<TimeUnit>,
    /// The layout of a date, as for strftime: '%d/%m/%Y %H:%M:%S'
    #[arg(long, value_name = "FORMAT")]
    time_format: Option<String>,
    /// The zone of times that have none, such as Europe/Berlin or +02:00 [default: UTC]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    timezone: Option<Zone>,
    /// Scatter the requests of each tick of a coarse clock over that tick
    #[arg(long)]
    spread: bool,
    /// The files' format [default: by their content]
    #[arg(long, value_parser = PossibleValuesParser::new(Format::names()).try_map(|name| name.parse::<Format>()))]
    format: Option<Format>,
    /// The log_format of nginx or the LogFormat of Apache that wrote the files. Its variables become fields
    #[arg(long, value_name = "STRING", allow_hyphen_values = true)]
    log_format: Option<PastedFormat>,
    /// A regular expression whose named groups are a line's fields: '(?<time>\S+) (?<key>\S+)'
    #[arg(long, value_name = "REGEX")]
    pattern: Option<Pattern>,
    /// What separates cells [default: a comma, tab, semicolon or bar]
    #[arg(long, value_name = "CHAR")]
    delimiter: Option<char>,
    /// The first row is data. Name columns by number: --time 1 --key 2
    #[arg(long)]
    no_header: bool,
    /// Count and skip rows that cannot be read, instead of stopping
    #[arg(long)]
    skip_bad_rows: bool,
    /// Seeds synthetic traffic, --spread, random routing and jitter [default: 1]
    #[arg(long, value_name = "N", help_heading = "Resources")]
    seed: Option<u64>,
    /// Past this, the trace is split by key into a temporary file
    #[arg(long, value_name = "SIZE", default_value = "2GiB", help_heading = "Resources")]
    pub max_memory: Budget,
    #[arg(skip)]
    pub key_flag: KeyFlag,
}

impl InputArgs {
    pub fn reading(&self) -> ReadOptions {
        ReadOptions {
            format: self.format,
            delimiter: self.delimiter,
            no_header: self.no_header,
            pattern: self.pattern.clone(),
            log_format: self.log_format.clone(),
            time: OneOrMany(self.time.clone()),
            time_unit: self.time_unit,
            time_format: self.time_format.clone(),
            timezone: self.timezone.clone(),
            key: OneOrMany(self.key.clone()),
            no_key: self.no_key,
            forwarded: self.forwarded,
            prefix: self.prefix,
            cost: OneOrMany(self.cost.clone()),
            filters: OneOrMany(self.filters.clone()),
            from: self.from.clone(),
            until: self.until.clone(),
            spread: self.spread,
            skip_bad_rows: self.skip_bad_rows,
            key_flag: self.key_flag,
        }
    }

    /// The inputs and the flags for reading them as they were typed, for a command that is to see the same traffic.
    pub fn as_typed(&self) -> Vec<String> {
        let mut words: Vec<String> =
            self.inputs.iter().map(|input| input.to_string_lossy().into_owned()).collect();
        let own = Self::augment_args(clap::Command::new("input"));
        let mut arguments = std::env::args_os().map(|argument| argument.to_string_lossy().into_owned());
        while let Some(argument) = arguments.next() {
            let name = argument.strip_prefix("--").and_then(|flag| flag.split('=').next());
            let Some(flag) = own.get_arguments().find(|flag| name.is_some() && flag.get_long() == name)
            else {
                continue;
            };
            let value = (flag.get_action().takes_values() && !argument.contains('='))
                .then(|| arguments.next())
                .flatten();
            // The budget changes no result.
            if flag.get_id() != "max_memory" {
                words.extend([argument].into_iter().chain(value));
            }
        }
        words
    }

    /// The scenario with the flags laid over it, and what that set aside. `stand_in` is
    /// the policy for trace files under a command that needs no limit.
    pub fn scenario(&self, overrides: Overrides, stand_in: Option<Policy>) -> Result<(Scenario, SetAside)> {
        let overrides = Overrides { seed: self.seed, reading: self.reading(), ..overrides };
        overrides.reading.check()?;
        let mut scenario = match Input::open(&self.inputs)? {
            Input::Scenario(scenario) => *scenario,
            Input::Traces(sources) => {
                sources.iter().try_for_each(|source| source.size().map(drop))?;
                let given =
                    overrides.limits.first().map(|rate| Policy::new(rate.amount, rate.per)).transpose()?;
                let no_limit = || {
                    bad_input!(
                        "a trace needs a limit: give one such as --limit 100/60s, or let `ratesim tune` find it"
                    )
                };
                Scenario::of_traces(sources, given.or(stand_in).ok_or_else(no_limit)?)?
            }
        };
        let set_aside = overrides.apply_to(&mut scenario)?;
        Ok((scenario, set_aside))
    }
}

/// Loads the traffic, and says how any files were understood.
pub fn load(scenario: &Scenario, budget: Budget, console: &Console) -> Result<Loaded> {
    let loaded = run::load(scenario, budget, console)?;
    loaded.understood().inspect(|line| console.note(&format!("read {line}")));
    Ok(loaded)
}
