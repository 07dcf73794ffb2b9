//! The items that one replay or experiment writes: their names, their values and their removal.

use percent_encoding::{AsciiSet, CONTROLS, percent_encode};

use super::Deployment;
use super::link::Link;
use crate::algorithm::{Algorithm, AnyState};
use crate::backend::prefix::{Prefix, REMOVAL_TIMEOUT};
use crate::model::time::{DAY, SECOND};
use crate::model::{Micros, Result};
use crate::policy::{Account, Claim};

const LONGEST_NAME: usize = 250;
/// The server counts this much for each item, beside its name and its value.
const ITEM_HEADER: usize = 59;
/// Memcached reads a longer lifetime as a date, and would drop the item at once.
const LONGEST_TTL: Micros = DAY.times(30);
/// This many commands go in one round trip. Their replies fit the socket's buffer, so the server
/// never waits for the client to read while the client is still writing.
pub(super) const BATCH: usize = 128;

/// How a client keeps a decision atomic.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Method {
    /// Each window has a counter of its own, which the server adds to.
    Counter,
    /// The client reads the state, decides, and writes it back unless someone else has written.
    CompareAndSwap,
}

impl Method {
    /// The cheapest method for one plain limit, on one clock, with no cost above 1.
    ///
    /// `incr` counts a refused request too. That does no harm at a cost of 1, since the window is
    /// then full anyway, but a large refused cost would shut out a small one that fits.
    pub fn for_unit_costs(algorithm: Algorithm) -> Self {
        match algorithm {
            Algorithm::FixedWindow => Self::Counter,
            _ => Self::CompareAndSwap,
        }
    }

    pub fn commands(self) -> &'static str {
        match self {
            Self::Counter => "add, incr",
            Self::CompareAndSwap => "gets, cas",
        }
    }
}

pub struct Keyspace {
    prefix: Prefix,
}

impl Keyspace {
    pub fn new(ttl: Micros) -> Result<Self> {
        Prefix::new(ttl.min(LONGEST_TTL)).map(|prefix| Self { prefix })
    }

    pub(super) fn ttl_seconds(&self) -> u64 {
        self.prefix.ttl / SECOND
    }

    /// Names the item that holds a claim's account, or under `Method::Counter` its count at `now`.
    pub(super) fn name(&self, method: Method, claim: &Claim, key: &[u8], now: Micros) -> String {
        const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'%').add(b'#');
        let part = match method {
            Method::Counter => now / claim.terms.quota.window,
            Method::CompareAndSwap => claim.rule.into(),
        };
        let name = format!("{}{part}:{}", self.prefix, percent_encode(key, ESCAPED));
        if name.len() <= LONGEST_NAME {
            return name;
        }
        // A key that is too long for a name goes by its number, which no other key shares.
        format!("{}{part}:#{}", self.prefix, claim.key)
    }

    /// Removes the items whether `outcome` is a success or an error. Fails if any item is left.
    pub fn clear_after<T>(
        self,
        outcome: Result<T>,
        deployment: &Deployment,
        names: impl Iterator<Item = String>,
    ) -> Result<T> {
        // After a failure, a private server is about to be stopped, so its items need no removal.
        if outcome.is_err() && deployment.private.is_some() {
            return outcome;
        }
        let names: Vec<String> = names.collect();
        let removed = Link::open(&deployment.address, REMOVAL_TIMEOUT)
            .and_then(|mut link| names.chunks(BATCH).try_for_each(|batch| link.delete(batch)));
        self.prefix.conclude(outcome, removed)
    }
}

pub(super) fn encode(account: &Account) -> Vec<u8> {
    postcard::to_allocvec(account).expect("an account holds only numbers and lists of them")
}

pub(super) fn decode(value: &[u8], claim: &Claim) -> Option<Account> {
    let mut account: Account = postcard::from_bytes(value).ok()?;
    if let AnyState::Native(state) = &mut account.state {
        state.native = Some(claim.terms.counting.native()?);
    }
    Some(account)
}

/// The bytes that the server counts for an item.
pub(super) fn size(name: &str, value: &[u8]) -> usize {
    ITEM_HEADER + name.len() + value.len()
}
