//! What sets the keys of one replay or experiment apart from all others on a server.

use std::fmt;
use std::time::Duration;

use crate::model::random::random_token;
use crate::model::time::approximate;
use crate::model::{Micros, Result, failed};
use crate::system::interrupt::Cleanup;

/// This is shorter than a replay's timeout, since a server that has just failed is unlikely to be
/// back yet.
pub const REMOVAL_TIMEOUT: Duration = Duration::from_secs(2);

/// While a prefix exists, Ctrl-C waits for its keys to be removed.
pub struct Prefix {
    text: String,
    /// How long the keys last if the process is killed before it can remove them.
    pub ttl: Micros,
    _cleanup: Cleanup,
}

impl Prefix {
    pub fn new(ttl: Micros) -> Result<Self> {
        // The prefix always has the same length, since a key's name counts towards its measured
        // memory.
        Ok(Self {
            text: format!("ratesim:{:012x}:", random_token()? >> 16),
            ttl,
            _cleanup: Cleanup::begin()?,
        })
    }

    /// Returns the outcome of the work. If `removed` is an error, this fails and says that keys may
    /// be left.
    pub fn conclude<T>(self, outcome: Result<T>, removed: Result<()>) -> Result<T> {
        match (outcome, removed) {
            (outcome, Ok(())) => outcome,
            (Err(cause), Err(_)) | (Ok(_), Err(cause)) => Err(failed!(
                "{cause}. Keys under {self} may be left; they expire within {}",
                approximate(self.ttl)
            )),
        }
    }
}

impl fmt::Display for Prefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
