//! A figure under every reading of the inputs.

use std::fmt;

use crate::model::text::{count, plural};

#[derive(Clone, Copy)]
pub struct Estimate {
    pub likeliest: u64,
    pub least: u64,
    pub most: u64,
}

impl Estimate {
    pub fn exactly(figure: u64) -> Self {
        Self {
            likeliest: figure,
            least: figure,
            most: figure,
        }
    }

    /// The first figure is that of the likeliest reading.
    pub fn of(figures: impl IntoIterator<Item = u64>) -> Self {
        let mut figures = figures.into_iter();
        let first = Self::exactly(figures.next().unwrap_or(0));
        figures.fold(first, Self::including)
    }

    pub fn including(self, figure: u64) -> Self {
        Self {
            least: self.least.min(figure),
            most: self.most.max(figure),
            ..self
        }
    }

    /// Returns `None` if the readings agree.
    pub fn range(self) -> Option<[u64; 2]> {
        (self.least < self.most).then_some([self.least, self.most])
    }

    /// Writes it with a noun, as in "145 requests (0 to 145)".
    pub fn with_noun(self, noun: &str) -> String {
        plural(self.likeliest, noun) + &self.range_in_words()
    }

    fn range_in_words(self) -> String {
        let in_words = |[least, most]: [u64; 2]| format!(" ({} to {})", count(least), count(most));
        self.range().map(in_words).unwrap_or_default()
    }
}

impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", count(self.likeliest), self.range_in_words())
    }
}
