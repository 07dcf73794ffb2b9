//! The files of `scenarios/`, built into the binary.

use super::{Scenario, format};
use crate::logs::Source;
use crate::model::text::quoted;
use crate::model::{Result, bad_input};

pub struct BuiltIn {
    pub name: &'static str,
    pub text: &'static str,
    /// The name and bytes of the trace that it reads, if it reads one.
    pub trace: Option<(&'static str, &'static [u8])>,
}

macro_rules! built_ins {
    ($($name:literal $(reading $trace:literal)?,)+) => {
        &[$(BuiltIn {
            name: $name,
            text: include_str!(concat!("../../scenarios/", $name, ".toml")),
            trace: built_ins!(@trace $($trace)?),
        }),+]
    };
    (@trace) => { None };
    (@trace $trace:literal) => { Some(($trace, include_bytes!(concat!("../../scenarios/", $trace)))) };
}

/// The lessons are in teaching order. A scenario can be run by its number, so a new one goes last.
pub const BUILT_INS: &[BuiltIn] = built_ins![
    "walkthrough",
    "boundary",
    "patient-attacker",
    "counter-accuracy",
    "burst-and-rate",
    "token-vs-leaky",
    "memory",
    "weighted-costs",
    "abuser",
    "local-limits",
    "race",
    "clock-skew",
    "fail-open",
    "retry-storm",
    "regions",
    "hot-key",
    "placement",
    "poisson",
    "bursty",
    "replay" reading "replay.csv",
    "stacked-limits",
    "requests-and-tokens",
    "login-ban",
    "noisy-neighbour",
    "adding-a-shard",
    "replicas",
    "memcached",
    "overload",
    "edge-and-queue",
    "slow-dependency",
    "reserve-or-charge",
    "count-failures",
    "sizing",
];

impl BuiltIn {
    /// Finds a built-in scenario by its name, or by its number in the list.
    pub fn named(name: &str) -> Result<&'static Self> {
        let numbered = || BUILT_INS.get(name.parse::<usize>().ok()?.checked_sub(1)?);
        BUILT_INS
            .iter()
            .find(|built_in| built_in.name == name)
            .or_else(numbered)
            .ok_or_else(|| {
                bad_input!(
                    "{} is not a built-in scenario: `ratesim list` shows them",
                    quoted(name)
                )
            })
    }

    pub fn scenario(&self) -> Result<Scenario> {
        let (name, bytes) = self.trace.unwrap_or_default();
        format::parse(self.name, self.name, self.text, &|_| Source::Embedded {
            name,
            bytes,
        })
    }
}
