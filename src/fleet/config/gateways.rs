//! Each gateway's region, its distance from the store, and its clock.

use serde::Deserialize;

use super::Fleet;
use crate::model::parse::deserialize_from_text;
use crate::model::time::MAX_TIME;
use crate::model::{Error, Micros, Result, Span};

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Region {
    pub(super) name: String,
    pub(super) gateways: usize,
    /// The region's round trip to the global store. It defaults to the fleet's `latency`.
    pub(super) latency: Option<Span>,
}

/// How far a clock is ahead of true time, in microseconds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Skew(pub i64);

impl std::str::FromStr for Skew {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        let Span(size) = text.trim_start_matches(['+', '-']).parse()?;
        Ok(Self(if text.starts_with('-') {
            -(size.0 as i64)
        } else {
            size.0 as i64
        }))
    }
}

deserialize_from_text!(Skew);

/// One gateway's place in the fleet.
#[derive(Clone, Copy)]
pub struct Gateway {
    /// Gateways on one node share their synced state. A node is a region, or else a single gateway.
    pub node: u32,
    pub latency: Micros,
    skew: i64,
}

impl Gateway {
    #[inline]
    pub fn clock(&self, true_time: Micros) -> Micros {
        Micros(true_time.0.saturating_add_signed(self.skew)).min(MAX_TIME)
    }
}

impl Fleet {
    pub fn gateway_count(&self) -> usize {
        let in_regions = self
            .regions
            .iter()
            .map(|region| region.gateways)
            .reduce(usize::saturating_add);
        self.gateways.or(in_regions).unwrap_or(1)
    }

    /// Whether some gateway is too far from the store ever to hear from it in time.
    pub fn always_times_out(&self) -> bool {
        let is_too_far = |gateway: &Gateway| {
            self.timeout
                .is_some_and(|timeout| timeout.0 < gateway.latency + self.hop.0)
        };
        self.store.is_waited_for() && self.lay_out().iter().any(is_too_far)
    }

    pub(in crate::fleet) fn lay_out(&self) -> Vec<Gateway> {
        let count = self.gateway_count();
        let mut homes = (0..)
            .zip(&self.regions)
            .flat_map(|(node, region)| vec![(node, region.latency); region.gateways]);
        let gateway = |index: usize| {
            let (node, latency) = homes.next().unwrap_or((index as u32, None));
            let skew = match self.skew.0[..] {
                [] => 0,
                // A single value is the gap between the slowest clock and the fastest, and the rest
                // are spaced evenly between them.
                [Skew(spread)] if count > 1 => spread * index as i64 / (count as i64 - 1),
                ref each => each[index % each.len()].0,
            };
            Gateway {
                node,
                latency: latency.map_or(self.round_trip(), |own| own.0),
                skew,
            }
        };
        (0..count).map(gateway).collect()
    }
}
