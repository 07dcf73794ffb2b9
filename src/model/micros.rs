//! A type for time, so that it cannot be mixed up with a count or a cost.

use std::fmt;
use std::ops::{Add, AddAssign, Div, Mul, Rem, Sub, SubAssign};
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Whole microseconds: an instant counted from the Unix epoch, or the span between two instants.
///
/// Only arithmetic that makes sense of times is defined. Two times add and subtract, a time is
/// multiplied or divided by a number, and one time divided by another is a number.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[repr(transparent)]
pub struct Micros(pub u64);

impl Micros {
    pub const ZERO: Self = Self(0);
    pub const MAX: Self = Self(u64::MAX);

    /// Multiplies, for constants, in which `*` cannot be used.
    pub const fn times(self, factor: u64) -> Self {
        Self(self.0 * factor)
    }

    #[inline]
    pub fn as_f64(self) -> f64 {
        self.0 as f64
    }

    #[inline]
    pub fn saturating_add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }

    #[inline]
    pub fn saturating_sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }

    #[inline]
    pub fn saturating_mul(self, factor: u64) -> Self {
        Self(self.0.saturating_mul(factor))
    }

    #[inline]
    pub fn checked_sub(self, other: Self) -> Option<Self> {
        self.0.checked_sub(other.0).map(Self)
    }

    /// The length of one of `parts` equal parts, rounded up.
    #[inline]
    pub fn part_rounded_up(self, parts: u64) -> Self {
        Self(self.0.div_ceil(parts))
    }

    /// This time, and every time that is a whole number of steps after it.
    pub fn every(self, step: Self) -> impl Iterator<Item = Self> {
        (0..).map(move |steps| self + step * steps)
    }

    /// Counts the steps that it takes to cover this time.
    #[inline]
    pub fn div_ceil(self, step: Self) -> u64 {
        self.0.div_ceil(step.0)
    }

    #[inline]
    pub fn is_multiple_of(self, step: Self) -> bool {
        self.0.is_multiple_of(step.0)
    }

    #[inline]
    pub fn next_multiple_of(self, step: Self) -> Self {
        Self(self.0.next_multiple_of(step.0))
    }
}

impl Add for Micros {
    type Output = Self;
    #[inline]
    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl Sub for Micros {
    type Output = Self;
    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0)
    }
}

impl Mul<u64> for Micros {
    type Output = Self;
    #[inline]
    fn mul(self, factor: u64) -> Self {
        Self(self.0 * factor)
    }
}

impl Div<u64> for Micros {
    type Output = Self;
    #[inline]
    fn div(self, parts: u64) -> Self {
        Self(self.0 / parts)
    }
}

impl Div for Micros {
    type Output = u64;
    #[inline]
    fn div(self, step: Self) -> u64 {
        self.0 / step.0
    }
}

impl Rem for Micros {
    type Output = Self;
    #[inline]
    fn rem(self, step: Self) -> Self {
        Self(self.0 % step.0)
    }
}

impl Mul<Micros> for u64 {
    type Output = Micros;
    #[inline]
    fn mul(self, time: Micros) -> Micros {
        time * self
    }
}

impl AddAssign for Micros {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.0 += other.0;
    }
}

impl SubAssign for Micros {
    #[inline]
    fn sub_assign(&mut self, other: Self) {
        self.0 -= other.0;
    }
}

/// A time multiplied by a count can pass 64 bits.
impl From<Micros> for u128 {
    #[inline]
    fn from(time: Micros) -> Self {
        time.0.into()
    }
}

impl From<Micros> for i128 {
    #[inline]
    fn from(time: Micros) -> Self {
        time.0.into()
    }
}

impl From<Duration> for Micros {
    fn from(duration: Duration) -> Self {
        Self(duration.as_micros() as u64)
    }
}

impl From<Micros> for Duration {
    fn from(span: Micros) -> Self {
        Self::from_micros(span.0)
    }
}

/// Writes the bare number, as files hold it. `Span` and `Clock` write times for people.
impl fmt::Display for Micros {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
