//! A limit's numbers. The library calls a [`Quota`] a `Policy`, as a policy of one rule.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;

use super::parse::{self, deserialize_from_text};
use super::text::{count, quoted};
use super::time::{DAY, MAX_TIME, MILLISECOND, MINUTE, Span};
use super::{Error, Micros, Result, bad_input};

/// The largest limit, burst or cost.
pub const MAX_AMOUNT: u64 = 1_000_000_000_000;
const MAX_WINDOW: Micros = DAY.times(366);
const MAX_REFILL: Micros = DAY.times(3653);
pub const DEFAULT_SUB_WINDOWS: u64 = 60;
const MAX_SUB_WINDOWS: u64 = 1000;

/// An amount for each span of time, as in `100/60s`. It is kept as a ratio, so that nothing is
/// rounded.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Rate {
    pub amount: u64,
    pub per: Micros,
}

impl Rate {
    /// When request `number` is due, at exactly this rate from time 0.
    pub(crate) fn time_of(self, number: u64) -> Micros {
        Micros((u128::from(number) * u128::from(self.per) / u128::from(self.amount)) as u64)
    }

    /// How many requests are due at this rate before `duration` is over.
    pub(crate) fn count_in(self, duration: Micros) -> u64 {
        (u128::from(duration) * u128::from(self.amount))
            .div_ceil(self.per.into())
            .try_into()
            .unwrap_or(u64::MAX)
    }
}

impl FromStr for Rate {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        let malformed = || {
            bad_input!(
                "{} is not a rate: write a whole number and a duration, such as 100/60s",
                quoted(text)
            )
        };
        let (amount, per) = text.split_once('/').ok_or_else(malformed)?;
        // nginx writes a rate as `10r/s`.
        let mut without_noun = ["requests", "req", "r"]
            .iter()
            .filter_map(|noun| amount.trim().strip_suffix(noun));
        let amount = parse::amount(without_noun.next().unwrap_or(amount)).ok_or_else(malformed)?;
        let per = per.trim();
        let bare_unit = per.starts_with(char::is_alphabetic);
        let Span(per) = if bare_unit {
            format!("1{per}").parse()?
        } else {
            per.parse()?
        };
        check_amount("the number in a rate", amount)?;
        check_window(per)?;
        Ok(Self { amount, per })
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.amount, Span(self.per))
    }
}

deserialize_from_text!(Rate);

/// A limit for each window, and the burst that the buckets allow.
///
/// ```
/// let policy: ratesim::Policy = "100/60s".parse()?;
/// assert_eq!(policy, ratesim::Policy::new(100, 60_000_000)?);
/// assert_eq!(policy.with_burst(20)?.burst(), 20);
/// # Ok::<(), ratesim::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Quota {
    pub(crate) limit: u64,
    #[serde(rename = "window_us")]
    pub(crate) window: Micros,
    pub(crate) burst: u64,
    pub(crate) sub_windows: u64,
    /// How much of a burst the leaky bucket serves without a wait.
    #[serde(skip)]
    pub(crate) at_once: u64,
}

impl Quota {
    /// Makes a policy with a limit from 1 to 10^12 for each window of 1 ms to 366 days. The burst
    /// starts equal to the limit.
    pub fn new(limit: u64, window_us: u64) -> Result<Self> {
        Self::per(limit, Micros(window_us))
    }

    pub(crate) fn per(limit: u64, window: Micros) -> Result<Self> {
        check_amount("the limit", limit)?;
        check_window(window)?;
        Ok(Self {
            limit,
            window,
            burst: limit,
            sub_windows: DEFAULT_SUB_WINDOWS,
            at_once: 1,
        })
    }

    /// Sets the size of the bucket: from 1 to 10^12, and no more than refills in 3,653 days.
    pub fn with_burst(self, burst: u64) -> Result<Self> {
        check_amount("the burst", burst)?;
        if burst > Self::largest_burst(self.rate()) {
            let burst = count(burst);
            let rate = self.rate();
            return Err(bad_input!(
                "a burst of {burst} at {rate} takes over 3,653 days to refill: lower the \
                 burst or raise the limit"
            ));
        }
        Ok(Self { burst, ..self })
    }

    /// Sets how many parts, from 1 to 1,000, the `sub-window` algorithm cuts a window into.
    pub fn with_sub_windows(self, sub_windows: u64) -> Result<Self> {
        if !(1..=MAX_SUB_WINDOWS).contains(&sub_windows) {
            return Err(bad_input!(
                "sub-windows must be from 1 to 1,000, not {sub_windows}"
            ));
        }
        Ok(Self {
            sub_windows,
            ..self
        })
    }

    pub(crate) fn with_at_once(self, at_once: u64) -> Result<Self> {
        check_amount("`at_once`", at_once)?;
        Ok(Self { at_once, ..self })
    }

    /// The same policy at another rate. With no burst given, the burst follows the limit.
    pub(crate) fn at_rate(self, rate: Rate, burst: Option<u64>) -> Result<Self> {
        let Self { limit, window, .. } = Self::per(rate.amount, rate.per)?;
        Self {
            limit,
            window,
            ..self
        }
        .with_burst(burst.unwrap_or(limit))
    }

    /// The cost allowed in each window.
    pub fn limit(&self) -> u64 {
        self.limit
    }

    /// The window, in microseconds.
    pub fn window_us(&self) -> u64 {
        self.window.0
    }

    /// The most that a bucket accepts at once.
    pub fn burst(&self) -> u64 {
        self.burst
    }

    pub(crate) fn sets_sub_windows(&self) -> bool {
        self.sub_windows != DEFAULT_SUB_WINDOWS
    }

    pub(crate) fn largest_burst(rate: Rate) -> u64 {
        let refilled = u128::from(MAX_REFILL) * u128::from(rate.amount) / u128::from(rate.per);
        refilled.min(MAX_AMOUNT.into()) as u64
    }

    /// Makes a placeholder policy for a command that needs a window but no limit.
    pub(crate) fn stand_in(window: Option<Span>) -> Result<Self> {
        Self::per(1, window.map_or(MINUTE, |window| window.0))
    }

    pub(crate) fn rate(&self) -> Rate {
        Rate {
            amount: self.limit,
            per: self.window,
        }
    }

    /// One gateway's part of the policy. The parts add up to the whole, so some may have a limit of
    /// 0.
    pub(crate) fn share(&self, gateway: usize, gateways: usize) -> Self {
        let count = gateways as u64;
        let part = |whole: u64| whole / count + u64::from((gateway as u64) < whole % count);
        Self {
            limit: part(self.limit),
            burst: part(self.burst),
            ..*self
        }
    }

    /// The start of the aligned window that holds `time`.
    #[inline]
    pub(crate) fn window_start(&self, time: Micros) -> Micros {
        time - time % self.window
    }
}

impl FromStr for Quota {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        let rate: Rate = text.parse()?;
        Self::per(rate.amount, rate.per)
    }
}

impl fmt::Display for Quota {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.rate())?;
        if self.burst != self.limit {
            write!(f, " burst {}", self.burst)?;
        }
        if self.at_once > 1 {
            write!(f, ", {} at once", self.at_once)?;
        }
        if self.sets_sub_windows() {
            write!(f, " in {} sub-windows", self.sub_windows)?;
        }
        Ok(())
    }
}

pub fn check_request(time: Micros, cost: u64) -> Result<()> {
    if time <= MAX_TIME && cost <= MAX_AMOUNT {
        Ok(())
    } else {
        Err(bad_input!(
            "a time is at most 2200-01-01, in microseconds, and a cost at most 10^12"
        ))
    }
}

fn check_amount(what: &str, amount: u64) -> Result<()> {
    match amount {
        1..=MAX_AMOUNT => Ok(()),
        _ => Err(bad_input!(
            "{what} must be from 1 to 10^12, not {}",
            count(amount)
        )),
    }
}

fn check_window(window: Micros) -> Result<()> {
    if (MILLISECOND..=MAX_WINDOW).contains(&window) {
        Ok(())
    } else {
        Err(bad_input!(
            "a window must be from 1ms to 366d, not {}",
            Span(window)
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rates_read_as_people_write_them() {
        for (text, amount, per) in [
            ("100/60s", 100, 60_000_000),
            ("100 / 1m", 100, 60_000_000),
            ("5/s", 5, 1_000_000),
            ("1_000/hour", 1000, 3_600_000_000),
            ("3/1.5s", 3, 1_500_000),
            ("10r/s", 10, 1_000_000),
            ("30r/m", 30, 60_000_000),
            ("800k/1m", 800_000, 60_000_000),
            ("1.5M req/min", 1_500_000, 60_000_000),
            ("1,000/1h", 1000, 3_600_000_000),
        ] {
            assert_eq!(
                text.parse::<Rate>().unwrap(),
                Rate {
                    amount,
                    per: Micros(per)
                },
                "{text}"
            );
        }
    }

    #[test]
    fn the_stated_limits_are_the_edge() {
        for text in ["1000000000000/366d", "1/1ms"] {
            assert!(text.parse::<Quota>().is_ok(), "{text}");
        }
        for text in [
            "0/1s",
            "1000000000001/1s",
            "1/999us",
            "1/367d",
            "100",
            "100/60",
            "-1/1s",
            "1.5/1s",
        ] {
            assert!(text.parse::<Quota>().is_err(), "{text}");
        }
        for text in [
            "1,5/1s",
            "1.000/1s",
            "0,100/1s",
            "5m/1s",
            "1.0005k/1s",
            "k/1s",
        ] {
            assert!(
                text.parse::<Quota>().is_err(),
                "{text} could mean more than one thing"
            );
        }
        let daily: Quota = "1/1d".parse().unwrap();
        assert!(daily.with_burst(3653).is_ok());
        assert!(daily.with_burst(3654).is_err());
    }
}
