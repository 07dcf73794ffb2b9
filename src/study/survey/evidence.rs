//! What a survey finds, and how that is put into words.

use std::fmt;

use crate::model::Micros;
use crate::model::text::{alternatives, count, percent, plural};
use crate::model::time::approximate;
use crate::trace::KeyId;

/// Keys that stand out in the same way on the same route.
pub struct Suspect {
    /// The evidence against the first of them.
    pub evidence: Evidence,
    /// What one of the keys is called, such as "address".
    pub noun: &'static str,
    /// The keys, the one with the most requests first.
    pub names: Vec<Vec<u8>>,
    pub route: KeyId,
    pub requests: u64,
}

/// A key's peak, and the peak that three in four of the other keys stay within.
#[derive(Clone, Copy)]
pub struct Excess {
    pub peak: u64,
    pub usual: u64,
    pub span: Micros,
    /// Whether the peaks count only the key's main route.
    pub is_on_the_route: bool,
}

pub enum Evidence {
    FarAbove(Excess),
    Together {
        addresses: u64,
        excess: Excess,
    },
    Shared {
        addresses: u64,
        usual: u64,
    },
    Failing {
        failures: u64,
        requests: u64,
        statuses: Vec<u16>,
    },
    /// The user said so.
    Named,
}

/// A key that is far above the rest, and is no suspect.
pub struct Heavy {
    pub name: Vec<u8>,
    pub route: KeyId,
    pub requests: u64,
    pub excuse: Excuse,
}

pub enum Excuse {
    /// It holds the share of its requests that go to the same routes as other clients' do.
    LikeOthers(f64),
    ManyUsers(u64),
    Polls,
    OwnRoute,
    Spared,
}

impl Excess {
    pub fn ratio(&self) -> f64 {
        self.peak as f64 / self.usual.max(2) as f64
    }
}

impl Evidence {
    /// The name that results carry.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::FarAbove(_) => "far-above",
            Self::Together { .. } => "network",
            Self::Shared { .. } => "shared-key",
            Self::Failing { .. } => "failing",
            Self::Named => "named",
        }
    }
}

impl fmt::Display for Excess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}{} within {}, where three in four of the others stay within {}",
            plural(self.peak, "request"),
            if self.is_on_the_route {
                " to that route"
            } else {
                ""
            },
            approximate(self.span),
            count(self.usual)
        )
    }
}

/// Writes what follows the name of a suspect's first key in a sentence.
impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::FarAbove(excess) => write!(f, "sent {excess}"),
            Self::Together { addresses, excess } => {
                write!(
                    f,
                    "has {} addresses that together sent {excess}",
                    count(*addresses)
                )
            }
            Self::Shared { addresses, usual } => write!(
                f,
                "is used from {} addresses, where three in four of the others have at most {}",
                count(*addresses),
                count(*usual)
            ),
            Self::Failing {
                failures,
                requests,
                statuses,
            } => write!(
                f,
                "failed in {} of {}, with the status {}",
                percent(*failures, *requests),
                plural(*requests, "request"),
                alternatives(statuses)
            ),
            Self::Named => f.write_str("is among the traffic that you said to stop"),
        }
    }
}

impl fmt::Display for Excuse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::LikeOthers(share) => write!(
                f,
                "uses routes as others do ({:.0}% alike), like an office or a carrier",
                100.0 * share
            ),
            Self::ManyUsers(users) => write!(
                f,
                "carries {}, like an office or a carrier",
                plural(*users, "user")
            ),
            Self::Polls => f.write_str("sends steadily, like a partner that polls"),
            Self::OwnRoute => f.write_str("has a route nearly to itself, like a partner or an app"),
            Self::Spared => f.write_str("is spared, as you asked"),
        }
    }
}
