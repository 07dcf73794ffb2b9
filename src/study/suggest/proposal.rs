//! A rule that is proposed: a shape, a window and a round limit.

use super::Shape;
use crate::algorithm::{Algorithm, Limiter};
use crate::model::text::count;
use crate::model::time::{DAY, HOUR, MINUTE};
use crate::model::{MAX_AMOUNT, Micros, Quota, Result};
use crate::policy::{RuleCost, WrittenRule};
use crate::study::survey::Traffic;

/// Each window with its name, and its merit. A short one lets a client that it hurts back sooner.
pub const WINDOWS: [(Micros, &str, f64); 4] = [
    (MINUTE, "a minute", 1.0),
    (MINUTE.times(10), "in 10 minutes", 0.98),
    (HOUR, "an hour", 0.96),
    (DAY, "a day", 0.82),
];

/// The numbers that people choose, in order from 5.
pub fn round_numbers() -> impl Iterator<Item = u64> + Clone {
    let tenths = (0..12)
        .flat_map(|power| [10, 15, 20, 30, 40, 50, 60, 80].map(|tenths| tenths * 10u64.pow(power)));
    tenths
        .map(|tenths| tenths / 10)
        .filter(|&number| number >= 5)
}

pub fn rounded_up(number: u64) -> u64 {
    round_numbers()
        .find(|&round| round >= number)
        .unwrap_or(MAX_AMOUNT)
}

#[derive(Clone)]
pub struct Proposal {
    pub shape: Shape,
    pub algorithm: Algorithm,
    pub window: Micros,
    pub limit: u64,
    pub ban: Option<Micros>,
    /// The place of the suspect that it is for. A ceiling has none.
    pub against: Option<usize>,
}

impl Proposal {
    /// A bucket holds the limit and refills by the minute, since some gateways have no slower rate.
    pub fn quota(&self) -> Quota {
        let quota = if self.algorithm.has_burst() {
            let rate = self.limit.div_ceil(self.window / MINUTE);
            let rate = if rate < 5 { rate } else { rounded_up(rate) };
            Quota::per(rate, MINUTE).and_then(|quota| quota.with_burst(self.limit))
        } else {
            Quota::per(self.limit, self.window)
        };
        quota.expect("round numbers and the windows are within the limits")
    }

    pub fn rule(&self, traffic: &Traffic) -> Result<WrittenRule> {
        Ok(WrittenRule {
            algorithm: Some(self.algorithm),
            fixed_burst: self.algorithm.has_burst().then_some(self.limit),
            key: self.shape.keying(traffic).rule_key(),
            conditions: self.shape.conditions()?,
            count_if: self.shape.count_if()?,
            ban: self.ban,
            // A survey counts requests, whatever the trace says that they cost.
            cost: if traffic.workload.facts.weighted {
                RuleCost::Fixed(1)
            } else {
                RuleCost::Request
            },
            ..WrittenRule::new(self.shape.name(traffic), self.quota())
        })
    }

    /// Yields the rows of one key that the rule alone would refuse, if each ended as it came. This
    /// only guides the search. What is reported comes from a replay of the whole policy.
    pub fn refusals<'r>(
        &'r self,
        traffic: &'r Traffic,
        rows: impl Iterator<Item = u32> + 'r,
    ) -> impl Iterator<Item = u32> + 'r {
        let (quota, mut state, mut banned_until) =
            (self.quota(), self.algorithm.new_state(), Micros::ZERO);
        rows.filter(move |&row| {
            let now = traffic.time(row);
            if now < banned_until {
                return true;
            }
            let has_room = state.allows(&quota, now, 1);
            if !has_room {
                banned_until = now + self.ban.unwrap_or_default();
            } else if self.shape.counts(traffic, row) {
                state.charge(&quota, now, 1);
            }
            !has_room
        })
    }

    pub fn window_in_words(&self) -> &'static str {
        let found = WINDOWS.iter().find(|(window, ..)| *window == self.window);
        found.expect("it has one of the windows").1
    }

    /// As in "Each address may send 20 requests a minute to /login."
    pub fn in_words(&self, noun: &str) -> String {
        let (what, place) = (
            self.shape.what_is_counted(),
            self.shape.where_it_is_counted(),
        );
        let pace = if self.algorithm.has_burst() {
            format!(
                "at once{place}, and then {} a minute",
                count(self.quota().limit)
            )
        } else {
            format!("{}{place}", self.window_in_words())
        };
        let ban = if self.ban.is_some() {
            " One that goes over is shut out for an hour."
        } else {
            ""
        };
        format!(
            "Each {noun} may send {} {what} {pace}.{ban}",
            count(self.limit)
        )
    }
}
