//! What a rule counts by.

use crate::algorithm::native::Native;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Counting {
    /// The rule's algorithm.
    ByAlgorithm,
    /// The requests in flight. The rule's places are its burst, and its algorithm and window mean
    /// nothing.
    InFlight,
    /// A gateway's own way, which takes the place of the algorithm.
    Natively(&'static Native),
}

impl Counting {
    #[inline(always)]
    pub fn native(self) -> Option<&'static Native> {
        match self {
            Self::Natively(native) => Some(native),
            Self::ByAlgorithm | Self::InFlight => None,
        }
    }
}
