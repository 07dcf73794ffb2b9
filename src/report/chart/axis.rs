//! An axis's range and its ticks. No range is ever empty or infinite.

use crate::model::text::{bytes, compact, count, significant};
use crate::model::time::{
    DAY, MICROSECOND, MINUTE, SECOND, approximate, round_step, unit_for, utc,
};
use crate::model::{Clock, Micros};

#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    Count,
    Bytes,
    Micros,
    Percent,
    Times,
    Number,
}

impl Unit {
    pub fn show(self, value: f64) -> String {
        match self {
            Self::Count if value < 1e7 => count(value as u64),
            Self::Count | Self::Number => compact(value),
            Self::Bytes => bytes(value as u64),
            Self::Micros => approximate(Micros(value as u64)),
            Self::Percent => format!("{}%", significant(value)),
            Self::Times => format!("{}×", significant(value)),
        }
    }

    fn tick(self, value: f64) -> String {
        if self == Self::Count {
            compact(value)
        } else {
            self.show(value)
        }
    }

    /// Returns the smallest round step between ticks that is at least `least`.
    fn step(self, least: f64) -> f64 {
        let least = if matches!(self, Self::Count | Self::Bytes) {
            least.max(1.0)
        } else {
            least
        };
        let power = 10f64.powf(least.log10().floor());
        match self {
            Self::Micros => round_step(Micros(least.ceil() as u64)).as_f64(),
            _ => [1.0, 2.0, 5.0]
                .into_iter()
                .map(|digit| digit * power)
                .find(|&step| step >= least)
                .unwrap_or(10.0 * power),
        }
    }
}

#[derive(Clone)]
pub struct Axis {
    pub min: f64,
    pub max: f64,
    pub is_log: bool,
    /// Each tick's value and label. Some are not drawn if their labels would touch.
    pub ticks: Vec<(f64, String)>,
    pub label: String,
    pub has_grid: bool,
    /// Whether the ticks name rows, and are no scale.
    pub is_of_rows: bool,
}

impl Axis {
    fn new(min: f64, max: f64, ticks: Vec<(f64, String)>, label: impl Into<String>) -> Self {
        Self {
            min,
            max,
            is_log: false,
            ticks,
            label: label.into(),
            has_grid: false,
            is_of_rows: false,
        }
    }

    /// Makes a linear axis from zero to a little above `highest`.
    pub fn up_to(highest: f64, unit: Unit, label: impl Into<String>) -> Self {
        let highest = if highest > 0.0 { highest } else { 1.0 };
        let max = highest * 1.08;
        let step = unit.step(highest / 4.5);
        let ticks = (0..=(max / step) as u32).map(|index| f64::from(index) * step);
        let ticks = ticks.map(|value| (value, unit.tick(value))).collect();
        Self {
            has_grid: true,
            ..Self::new(0.0, max, ticks, label)
        }
    }

    /// Makes a logarithmic axis. Both ends must be above zero.
    pub fn log(lowest: f64, highest: f64, unit: Unit, label: impl Into<String>) -> Self {
        let min = lowest / 1.2;
        let max = highest * 1.2;
        let digits: &[f64] = if max / min > 300.0 {
            &[1.0]
        } else {
            &[1.0, 2.0, 5.0]
        };
        let powers = min.log10().floor() as i32..=max.log10().ceil() as i32;
        let ticks =
            powers.flat_map(|power| digits.iter().map(move |digit| digit * 10f64.powi(power)));
        let ticks = ticks
            .filter(|value| (min..=max).contains(value))
            .map(|value| (value, unit.tick(value.max(1e-9) * (1.0 + 1e-12))));
        Self {
            is_log: true,
            has_grid: true,
            ..Self::new(min, max, ticks.collect(), label)
        }
    }

    /// Makes an axis for these values. It is logarithmic if a linear one would crowd half of them
    /// together near zero.
    pub fn fitting(
        values: impl Iterator<Item = f64> + Clone,
        unit: Unit,
        label: impl Into<String>,
    ) -> Self {
        let mut values: Vec<f64> = values.collect();
        values.sort_by(f64::total_cmp);
        values.dedup();
        match values[..] {
            [lowest, .., highest]
                if lowest > 0.0 && values[(values.len() - 1) / 2] < highest / 7.0 =>
            {
                Self::log(lowest, highest, unit, label)
            }
            _ => Self::up_to(values.last().copied().unwrap_or(0.0), unit, label),
        }
    }

    pub fn time(start: Micros, end: Micros, clock: Clock) -> Self {
        let end = end.max(start + MICROSECOND);
        let step = round_step((end - start) / 12);
        let (unit, unit_name) = unit_for(end - start);
        let format = match step {
            _ if step >= DAY => "%-d %b",
            _ if step >= MINUTE && end - start > DAY => "%-d %b %H:%M",
            _ if step >= MINUTE => "%H:%M",
            _ if step >= SECOND => "%H:%M:%S",
            _ => "%H:%M:%S%.f",
        };
        let tick = |time: Micros| match clock {
            Clock::Dated => (time.as_f64(), utc(time, format)),
            Clock::Relative => (
                time.as_f64(),
                ((time.as_f64() / unit.as_f64() * 1e6).round() / 1e6).to_string(),
            ),
        };
        let label = match clock {
            Clock::Dated => format!("time (UTC, from {})", utc(start, "%Y-%m-%d")),
            Clock::Relative => format!("time ({unit_name})"),
        };
        let ticks = start
            .next_multiple_of(step)
            .every(step)
            .take_while(|&time| time <= end)
            .map(tick)
            .collect();
        Self::new(start.as_f64(), end.as_f64(), ticks, label)
    }

    /// Makes an axis with a row for each name. Row `index` is at `-index`, so the first is on top.
    pub fn rows(names: impl IntoIterator<Item = String>) -> Self {
        let ticks: Vec<_> = (0..).map(|index| -f64::from(index)).zip(names).collect();
        Self {
            is_of_rows: true,
            ..Self::new(0.4 - ticks.len() as f64, 0.6, ticks, "")
        }
    }

    /// How far along the axis `value` is, from 0 to 1.
    pub fn share(&self, value: f64) -> f64 {
        let scale = |value: f64| if self.is_log { value.ln() } else { value };
        (scale(value.clamp(self.min, self.max)) - scale(self.min))
            / (scale(self.max) - scale(self.min))
    }
}
