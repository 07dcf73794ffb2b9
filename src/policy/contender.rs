//! What a result is the result of.

use std::fmt;
use std::str::FromStr;

use crate::algorithm::Algorithm;
use crate::model::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Contender {
    /// Every rule that names no algorithm of its own follows this one.
    Algorithm(Algorithm),
    /// Every rule names its algorithm, so there is nothing to compare.
    AsWritten,
}

impl Contender {
    /// The name in files and in JSON. A reader is shown plainer words for `as-written`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Algorithm(algorithm) => algorithm.name(),
            Self::AsWritten => "as-written",
        }
    }

    pub fn algorithm(self) -> Option<Algorithm> {
        match self {
            Self::Algorithm(algorithm) => Some(algorithm),
            Self::AsWritten => None,
        }
    }
}

impl From<Algorithm> for Contender {
    fn from(algorithm: Algorithm) -> Self {
        Self::Algorithm(algorithm)
    }
}

impl FromStr for Contender {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        if name == Self::AsWritten.name() {
            Ok(Self::AsWritten)
        } else {
            name.parse().map(Self::Algorithm)
        }
    }
}

impl fmt::Display for Contender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.algorithm().map_or("the policy", Algorithm::name))
    }
}

impl serde::Serialize for Contender {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}
