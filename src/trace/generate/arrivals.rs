//! Chooses the times at which synthetic requests arrive.

use std::num::NonZeroU32;

use rand_distr::{Distribution, Exp1};
use serde::Deserialize;

use crate::model::parse::{deserialize_from_text, scaled_decimal};
use crate::model::random::Random;
use crate::model::time::{MAX_TIME, MICROSECOND, SECOND};
use crate::model::{Error, Micros, Quota, Rate, Result, Span, bad_input};

#[derive(Debug, Clone)]
pub enum Arrivals {
    Poisson(Flow),
    Steady(Flow),
    Bursty(Bursty),
    Boundary(Boundary),
    Times(Times),
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Flow {
    rate: Rate,
    #[serde(default)]
    start: Span,
    duration: Span,
}

/// Requests arrive at random at `rate` for the time `on`, then stop for the time `off`, and so on.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bursty {
    rate: Rate,
    on: Span,
    off: Span,
    #[serde(default)]
    start: Span,
    duration: Span,
}

/// Two bursts of requests, one on each side of the edge where a window ends and the next begins.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Boundary {
    /// Which edge to use. Edge 1, the default, is one window after time 0.
    edge: Option<NonZeroU32>,
    /// How far each burst is from the edge. The default is a sixtieth of the window.
    gap: Option<Span>,
    /// The size of each burst, as a multiple of the limit.
    size: Option<NonZeroU32>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Times {
    times: Vec<Offset>,
    /// How many requests arrive at each of the times.
    each: Option<NonZeroU32>,
}

/// A time in a list, written as a number of seconds or as a duration with its unit.
#[derive(Debug, Clone, Copy)]
struct Offset(Micros);

impl std::str::FromStr for Offset {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        scaled_decimal(text, SECOND.0)
            .map(Micros)
            .map_or_else(|| text.parse().map(|Span(time)| time), Ok)
            .map(Self)
    }
}

deserialize_from_text!(Offset);

fn or_one(count: Option<NonZeroU32>) -> u64 {
    count.map_or(1, NonZeroU32::get).into()
}

fn per_micro(rate: Rate) -> f64 {
    rate.amount as f64 / rate.per.as_f64()
}

impl Bursty {
    fn time_on(&self) -> Micros {
        let cycle = (self.on.0 + self.off.0).max(MICROSECOND);
        self.duration.0 / cycle * self.on.0 + (self.duration.0 % cycle).min(self.on.0)
    }
}

impl Boundary {
    fn burst_times(&self, quota: &Quota) -> [Micros; 2] {
        let edge = quota.window.saturating_mul(or_one(self.edge));
        let gap = self.gap.map_or(quota.window / 60, |gap| gap.0);
        [edge.saturating_sub(gap), edge.saturating_add(gap)]
    }
}

impl Arrivals {
    pub fn follows_quota(&self) -> bool {
        matches!(self, Self::Boundary(_))
    }

    pub fn check(&self, quota: &Quota) -> Result<()> {
        let (start, length) = match self {
            Self::Poisson(flow) | Self::Steady(flow) => (flow.start.0, flow.duration.0),
            Self::Bursty(bursty) if bursty.on.0 == Micros::ZERO => {
                return Err(bad_input!("`on` must be longer than 0"));
            }
            Self::Bursty(bursty) => (bursty.start.0, bursty.duration.0),
            Self::Boundary(Boundary { gap: Some(gap), .. })
                if gap.0 == Micros::ZERO || gap.0 >= quota.window =>
            {
                return Err(bad_input!(
                    "`gap` must be over 0 and under the window, {}",
                    Span(quota.window)
                ));
            }
            Self::Boundary(boundary) => (Micros::ZERO, boundary.burst_times(quota)[1]),
            Self::Times(list) => match list.times.iter().map(|time| time.0).max() {
                Some(last) => (Micros::ZERO, last.max(MICROSECOND)),
                None => {
                    return Err(bad_input!(
                        "`times` is empty: list at least one, such as [0, 2.5]"
                    ));
                }
            },
        };
        match start.saturating_add(length) {
            _ if length == Micros::ZERO => Err(bad_input!("`duration` must be longer than 0")),
            end if end <= MAX_TIME => Ok(()),
            _ => Err(bad_input!(
                "this traffic runs past the year 2200: start it sooner or make it shorter"
            )),
        }
    }

    pub(super) fn expected(&self, quota: &Quota) -> f64 {
        match self {
            Self::Poisson(flow) | Self::Steady(flow) => {
                per_micro(flow.rate) * flow.duration.0.as_f64()
            }
            Self::Bursty(bursty) => per_micro(bursty.rate) * bursty.time_on().as_f64(),
            Self::Boundary(boundary) => 2.0 * quota.limit as f64 * or_one(boundary.size) as f64,
            Self::Times(list) => list.times.len() as f64 * or_one(list.each) as f64,
        }
    }

    pub(super) fn for_each(
        &self,
        quota: &Quota,
        load: f64,
        random: Random,
        arrive: &mut dyn FnMut(Micros) -> Result<()>,
    ) -> Result<()> {
        let repeated = |time: Micros, count: u64| {
            std::iter::repeat_n(time, (count as f64 * load).round() as usize)
        };
        match self {
            Self::Poisson(flow) => poisson(per_micro(flow.rate) * load, flow.duration.0, random)
                .try_for_each(|offset| arrive(flow.start.0 + offset)),
            Self::Bursty(
                bursty @ Bursty {
                    on: Span(on),
                    off: Span(off),
                    start: Span(start),
                    ..
                },
            ) => {
                // The arrivals are drawn as if there were no pauses, and each is then moved later
                // by the pauses before it.
                poisson(per_micro(bursty.rate) * load, bursty.time_on(), random)
                    .try_for_each(|offset| arrive(*start + offset + offset / *on * *off))
            }
            Self::Steady(Flow {
                rate,
                start,
                duration,
            }) => {
                // Each time is computed from its index, so that rounding errors do not add up.
                let millionths = u128::from(rate.amount) * (load * 1e6).round().max(1.0) as u128;
                (0u128..)
                    .map(|index| index * u128::from(rate.per) * 1_000_000 / millionths)
                    .take_while(|&offset| offset < duration.0.into())
                    .try_for_each(|offset| arrive(start.0 + Micros(offset as u64)))
            }
            Self::Boundary(boundary) => {
                let size = quota.limit * or_one(boundary.size);
                boundary
                    .burst_times(quota)
                    .into_iter()
                    .flat_map(|time| repeated(time, size))
                    .try_for_each(arrive)
            }
            Self::Times(list) => list
                .times
                .iter()
                .flat_map(|time| repeated(time.0, or_one(list.each)))
                .try_for_each(arrive),
        }
    }
}

/// Yields the times of a Poisson process from 0 until `duration`, by drawing exponential gaps.
fn poisson(per_micro: f64, duration: Micros, mut random: Random) -> impl Iterator<Item = Micros> {
    let mut offset = 0.0;
    let next = move || {
        let gap: f64 = Exp1.sample(&mut random);
        offset += gap / per_micro;
        Micros(offset as u64)
    };
    std::iter::repeat_with(next).take_while(move |&offset| offset < duration)
}
