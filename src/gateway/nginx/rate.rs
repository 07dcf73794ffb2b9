//! The rates that nginx can hold.

use crate::model::text::significant;
use crate::model::time::{MINUTE, SECOND, seconds};
use crate::model::{Micros, Quota};

/// nginx keeps a rate in thousandths of a request a second, so only multiples of 3r/m are exact.
/// This is the smallest limit for each `window` that is such a multiple.
pub fn exact_step(window: Micros) -> u64 {
    let mut divisor = window;
    let mut rest = MINUTE / 3;
    while rest > Micros::ZERO {
        (divisor, rest) = (rest, divisor % rest);
    }
    window / divisor
}

/// nginx takes a whole number of requests a minute.
pub struct NginxRate {
    pub a_minute: u64,
}

impl NginxRate {
    pub fn nearest_to(quota: Quota) -> Option<Self> {
        let scaled = u128::from(quota.limit) * u128::from(MINUTE);
        let window = u128::from(quota.window);
        let a_minute = ((scaled + window / 2) / window) as u64;
        let is_in_range =
            scaled >= window && a_minute <= 60_000_000 && quota.burst <= 1_000_000_000;
        is_in_range.then_some(Self { a_minute })
    }

    pub fn thousandths_a_second(&self) -> u64 {
        self.a_minute * 1000 / 60
    }

    /// Whether nginx, which rounds both down, would count the quota's rate just as it does this one.
    pub fn counts_as(&self, quota: Quota) -> bool {
        let thousandths =
            u128::from(quota.limit) * u128::from(1000 * SECOND) / u128::from(quota.window);
        u128::from(self.thousandths_a_second()) == thousandths
    }

    pub fn is_exactly(&self, intended: Quota) -> bool {
        u128::from(self.thousandths_a_second()) * u128::from(intended.window)
            == u128::from(intended.limit) * u128::from(1000 * SECOND)
    }

    pub fn describe_rounding(&self, intended: Quota) -> String {
        let thousandths = self.thousandths_a_second();
        format!(
            "nginx allows {} a minute (one per {} s), not {}: it takes whole requests a minute, \
             and rounds that down to a multiple of 0.001 a second. `ratesim tune --for nginx` \
             keeps to rates that are exact.",
            thousandths as f64 * 60.0 / 1000.0,
            seconds(Micros(1_000_000 / thousandths * 1000)),
            significant(intended.limit as f64 * MINUTE.as_f64() / intended.window.as_f64())
        )
    }
}

impl std::fmt::Display for NginxRate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.a_minute.is_multiple_of(60) {
            write!(f, "{}r/s", self.a_minute / 60)
        } else {
            write!(f, "{}r/m", self.a_minute)
        }
    }
}
