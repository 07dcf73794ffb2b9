//! Which settings a sweep varies, over which values, and the scenario that each value makes.

use std::str::FromStr;

use serde::Deserialize;

use super::{Scenario, Traffic};
use crate::fleet::{Sharing, Skew, StoreSetting};
use crate::logs::OneOrMany;
use crate::model::parse::{amount, scaled_decimal, word_enum};
use crate::model::text::quoted;
use crate::model::{Error, Micros, Rate, Result, Span, bad_input};
use crate::option_name::OptionName;

const MAX_VALUES: usize = 1000;
/// A load is kept in millionths, so that every setting's values are whole numbers.
const ONE: u64 = 1_000_000;

#[derive(Debug, Clone)]
pub struct Sweep {
    /// Each axis is swept in turn, while the other settings keep the scenario's values.
    pub axes: Vec<Axis>,
    /// The rule that moves, and whose worst window and leakage are followed.
    pub rule: Option<String>,
    pub seeds: u64,
    pub memory: bool,
}

word_enum! {
    pub enum Setting {
        Limit = "limit",
        Burst = "burst",
        Window = "window",
        Load = "load",
        Keys = "keys",
        Gateways = "gateways",
        Skew = "skew",
        SyncInterval = "sync_interval",
        ReplicaLag = "replica_lag",
    }
}

impl Setting {
    pub fn is_duration(self) -> bool {
        matches!(
            self,
            Self::Window | Self::Skew | Self::SyncInterval | Self::ReplicaLag
        )
    }

    fn read(self, text: &str) -> Result<u64> {
        let text = text.trim();
        match self {
            _ if self.is_duration() => text.parse().map(|Span(span)| span.0),
            Self::Load => scaled_decimal(text, ONE)
                .filter(|&load| load > 0)
                .ok_or_else(|| {
                    bad_input!(
                        "{} is not a load: write a factor over 0, such as 0.5",
                        quoted(text)
                    )
                }),
            _ => amount(text).ok_or_else(|| {
                bad_input!("{} is not a whole number, as {self} must be", quoted(text))
            }),
        }
    }

    /// Converts a stored value to a plain number: seconds for a duration, or a factor for a load.
    pub fn number(self, value: u64) -> f64 {
        value as f64
            / if self.is_duration() || self == Self::Load {
                ONE as f64
            } else {
                1.0
            }
    }

    /// Formats a stored value as the user would write it.
    pub fn show(self, value: u64) -> String {
        if self.is_duration() {
            Span(Micros(value)).to_string()
        } else {
            self.number(value).to_string()
        }
    }
}

#[derive(Debug, Clone)]
pub struct Axis {
    pub setting: Setting,
    /// The values to try, in ascending order and without duplicates.
    pub values: Vec<u64>,
}

impl Axis {
    /// Parses `list`, a comma-separated list of values and ranges.
    pub fn new(setting: Setting, list: &str) -> Result<Self> {
        let mut values = Vec::new();
        for item in list.split(',') {
            match item.split_once("..") {
                Some((first, rest)) => {
                    values.extend(range(setting, first, rest)?.take(MAX_VALUES + 1))
                }
                None => values.push(setting.read(item)?),
            }
            if values.len() > MAX_VALUES {
                return Err(bad_input!(
                    "a setting takes at most 1,000 values: use a larger step"
                ));
            }
        }
        values.sort_unstable();
        values.dedup();
        Ok(Self { setting, values })
    }
}

/// Expands a range: `10..100` gives ten values, `10..100:5` goes in steps of 5, and `1..1000:x10`
/// multiplies by 10.
fn range(setting: Setting, first: &str, rest: &str) -> Result<Box<dyn Iterator<Item = u64>>> {
    let (last, step) = rest
        .split_once(':')
        .map_or((rest, None), |(last, step)| (last, Some(step.trim())));
    let first = setting.read(first)?;
    let last = setting.read(last)?;
    if first > last {
        return Err(bad_input!("a range must rise: write the lower end first"));
    }
    let Some(step) = step else {
        let point = move |index| first + (u128::from(last - first) * index / 9) as u64;
        return Ok(Box::new((0..10).map(point)));
    };
    let (factor, addend) = match step.strip_prefix('x') {
        Some(factor) => (
            factor
                .parse()
                .ok()
                .filter(|&factor| factor > 1 && first > 0),
            0,
        ),
        None => (Some(1), setting.read(step)?),
    };
    let factor: u64 = factor
        .filter(|&factor| factor > 1 || addend > 0)
        .ok_or_else(|| {
            bad_input!(
                "a step must be over 0, or a whole factor such as x2 in a range that starts \
                 above 0"
            )
        })?;
    let values = std::iter::successors(Some(first), move |value| {
        value.checked_mul(factor)?.checked_add(addend)
    });
    Ok(Box::new(values.take_while(move |&value| value <= last)))
}

impl FromStr for Axis {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        let (setting, list) = (text.split_once('=')).ok_or_else(|| {
            bad_input!("write a setting and its values, as in limit=10,20,50 or limit=10..100:10")
        })?;
        Self::new(setting.trim().replace('-', "_").parse()?, list)
    }
}

/// An axis's values in TOML, joined into the text that the flag takes.
#[derive(Deserialize)]
#[serde(from = "Written")]
pub(super) struct Values(pub String);

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "write a list such as [10, 20, 50], or a range such as \"10..100:10\""
)]
enum Written {
    Text(String),
    Whole(u64),
    Decimal(f64),
    List(Vec<Values>),
}

impl From<Written> for Values {
    fn from(written: Written) -> Self {
        Self(match written {
            Written::Text(text) => text,
            Written::Whole(number) => number.to_string(),
            Written::Decimal(number) => number.to_string(),
            Written::List(items) => items
                .into_iter()
                .map(|item| item.0)
                .collect::<Vec<_>>()
                .join(","),
        })
    }
}

impl Scenario {
    /// Whether changing `setting` changes the requests, so that they must be generated again.
    pub fn traffic_depends_on(&self, setting: Setting) -> bool {
        match setting {
            Setting::Load | Setting::Keys => true,
            Setting::Limit | Setting::Window => self
                .generators()
                .any(|source| source.arrivals.follows_quota()),
            _ => false,
        }
    }

    /// Returns the scenario with one setting changed. `rule` names the rule that a limit belongs
    /// to.
    pub fn with(&self, setting: Setting, value: u64, rule: Option<&str>) -> Result<Self> {
        let mut changed = self.clone();
        if rule.is_some() || matches!(setting, Setting::Limit | Setting::Burst | Setting::Window) {
            for variant in &mut changed.variants {
                variant.policy.choose_lead(rule)?;
            }
        }
        let made = changed.set(setting, value).and_then(|()| changed.check());
        made.map(|()| changed)
            .map_err(|error| error.at(format!("{setting} = {}", setting.show(value))))
    }

    fn set(&mut self, setting: Setting, value: u64) -> Result<()> {
        if matches!(setting, Setting::Load | Setting::Keys) {
            return self.set_traffic(setting, value);
        }
        for variant in &mut self.variants {
            let rate = variant.quota().rate();
            let burst = variant.policy.lead().fixed_burst;
            match setting {
                Setting::Limit => variant.policy.set_limit(
                    Rate {
                        amount: value,
                        ..rate
                    },
                    burst,
                )?,
                Setting::Burst => variant.policy.set_limit(rate, Some(value))?,
                Setting::Window => variant.policy.set_limit(
                    Rate {
                        per: Micros(value),
                        ..rate
                    },
                    burst,
                )?,
                Setting::Gateways => {
                    variant.fleet.get_or_insert_default().gateways = Some(value as usize)
                }
                Setting::Skew => match variant
                    .fleet
                    .as_mut()
                    .filter(|fleet| fleet.gateway_count() > 1)
                {
                    Some(fleet) => fleet.skew = OneOrMany(vec![Skew(value as i64)]),
                    None => {
                        return Err(bad_input!([
                            "skew is between gateways: give ",
                            OptionName::Gateways,
                            " 2 or more"
                        ]));
                    }
                },
                Setting::ReplicaLag => variant
                    .fleet
                    .iter_mut()
                    .filter(|fleet| fleet.store.takes(StoreSetting::ReplicaLag))
                    .for_each(|fleet| fleet.replica_lag = Some(Span(Micros(value)))),
                _ => variant
                    .fleet
                    .iter_mut()
                    .for_each(|fleet| fleet.sync_interval = Some(Span(Micros(value)))),
            }
        }
        let (needed, what) = match setting {
            Setting::SyncInterval => (StoreSetting::SyncInterval, "an interval"),
            Setting::ReplicaLag => (StoreSetting::ReplicaLag, "a lag"),
            _ => return Ok(()),
        };
        let mut fleets = self.variants.iter().flat_map(|variant| &variant.fleet);
        if !fleets.any(|fleet| fleet.store.takes(needed)) {
            let store = Sharing::all_that_take(needed);
            return Err(bad_input!([
                "only the {store} store has {what}: give ",
                OptionName::Store,
                " {store}"
            ]));
        }
        Ok(())
    }

    fn set_traffic(&mut self, setting: Setting, value: u64) -> Result<()> {
        let mut applied = false;
        for traffic in &mut self.traffic {
            let Traffic::Generated(generator) = traffic else {
                return Err(bad_input!(
                    "only synthetic traffic can change: sweep the limit instead"
                ));
            };
            match generator.keys.count_mut() {
                _ if setting == Setting::Load => generator.load = setting.number(value),
                Some(count) => *count = value,
                None => continue,
            }
            applied = true;
        }
        if applied {
            Ok(())
        } else {
            Err(bad_input!(
                "no source has a `count` of keys: give one uniform or zipf keys"
            ))
        }
    }
}
