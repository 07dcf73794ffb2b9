//! Chooses how long each synthetic request takes.

use rand::RngExt;
use rand_distr::{Distribution, Exp1, StandardNormal};
use serde::Deserialize;

use crate::model::random::Random;
use crate::model::time::MAX_DURATION;
use crate::model::{Micros, Result, Span, bad_input};

#[derive(Debug, Clone, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case", deny_unknown_fields)]
pub enum Durations {
    Fixed {
        value: Span,
    },
    Uniform {
        min: Span,
        max: Span,
    },
    /// The service time of queueing theory's M/M/1.
    Exponential {
        mean: Span,
    },
    /// Most requests are quick and a few are very slow, as on a real server.
    LogNormal {
        median: Span,
        sigma: f64,
    },
}

impl Durations {
    pub fn check(&self) -> Result<()> {
        let (Self::Fixed { value: scale }
        | Self::Uniform { max: scale, .. }
        | Self::Exponential { mean: scale }
        | Self::LogNormal { median: scale, .. }) = self;
        match self {
            _ if scale.0 > MAX_DURATION => Err(bad_input!("a request takes at most 10^6 seconds")),
            Self::Uniform { min, max } if min.0 > max.0 => {
                Err(bad_input!("`min` must not be above `max`"))
            }
            Self::LogNormal { sigma, .. } if !(0.0..=10.0).contains(sigma) => {
                Err(bad_input!("`sigma` must be from 0 to 10"))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn draw(&self, random: &mut Random) -> Micros {
        let (Span(scale), factor): (Span, f64) = match *self {
            Self::Fixed { value } => return value.0,
            Self::Uniform { min, max } => return Micros(random.random_range(min.0.0..=max.0.0)),
            Self::Exponential { mean } => (mean, Exp1.sample(random)),
            Self::LogNormal { median, sigma } => {
                let deviations: f64 = StandardNormal.sample(random);
                (median, (sigma * deviations).exp())
            }
        };
        Micros((scale.as_f64() * factor).round() as u64).min(MAX_DURATION)
    }
}
