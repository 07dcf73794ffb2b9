//! Chooses the cost of each synthetic request.

use rand::RngExt;
use rand_distr::{Distribution, LogNormal};
use serde::Deserialize;

use crate::model::random::Random;
use crate::model::{MAX_AMOUNT, Result, bad_input};

#[derive(Debug, Clone, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case", deny_unknown_fields)]
pub enum Costs {
    Fixed {
        value: u64,
    },
    Uniform {
        min: u64,
        max: u64,
    },
    /// Most costs are small and a few are very large, like the lengths of prompts to a language
    /// model.
    LogNormal {
        median: u64,
        sigma: f64,
        max: Option<u64>,
    },
}

impl Default for Costs {
    fn default() -> Self {
        Self::Fixed { value: 1 }
    }
}

impl Costs {
    pub fn check(&self) -> Result<()> {
        match *self {
            Self::Fixed { value: most }
            | Self::Uniform { max: most, .. }
            | Self::LogNormal {
                max: Some(most), ..
            } if most > MAX_AMOUNT => Err(bad_input!("a cost is at most 10^12, not {most}")),
            Self::Uniform { min, max } if min > max => {
                Err(bad_input!("`min` must not be above `max`"))
            }
            Self::LogNormal { median, sigma, max }
                if median == 0 || max == Some(0) || !(0.0..=10.0).contains(&sigma) =>
            {
                Err(bad_input!(
                    "`median` and `max` must be at least 1, and `sigma` from 0 to 10"
                ))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn draw(&self, random: &mut Random) -> u64 {
        match *self {
            Self::Fixed { value } => value,
            Self::Uniform { min, max } => random.random_range(min..=max),
            Self::LogNormal { median, sigma, max } => {
                let spread =
                    LogNormal::new((median as f64).ln(), sigma).expect("checked on loading");
                (spread.sample(random).round() as u64).clamp(1, max.unwrap_or(MAX_AMOUNT))
            }
        }
    }
}
