//! What ratesim asks of a real store.

use std::fmt;

use serde::Serialize;

use crate::model::time::{HOUR, MILLISECOND};
use crate::model::{Micros, Progress, Result};
use crate::policy::{Claim, Rule, Ruling, Selector, Settlement};
use crate::trace::{Columns, Facts};

/// Where decisions were made, by the name that users give and results carry.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Backend(pub &'static str);

impl Backend {
    pub const MEMORY: Self = Self("memory");
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.0)
    }
}

/// What is known of a kind of store before any of its servers is running.
pub struct StoreKind {
    /// The name in prose, such as "Redis".
    pub product: &'static str,
    pub one_server: Backend,
    pub cluster: Option<Backend>,
    /// The forms of URL that reach a user's own server, as help text lists them.
    pub url_forms: &'static str,
    pub check_url: fn(&str) -> Result<()>,
    pub is_installed: fn() -> bool,
    pub install_hint: &'static str,
    /// The command by which the server tells how much memory its keys take.
    pub memory_command: &'static str,
    /// How many of the simplest calls take as long as one call under this rule on this trace.
    pub work_in_a_call: fn(Rule, &Facts) -> u64,
    /// The largest total cost that the store can add up exactly, under a rule that counts refusals
    /// or settles.
    pub most_counted: u64,
    /// Whether one decision can change the state of several rules in a single step.
    pub is_atomic_across_keys: bool,
    /// Starts private servers, or reaches the user's.
    pub open: fn(&Servers) -> Result<Box<dyn Store>>,
}

impl StoreKind {
    pub fn backends(&self) -> impl Iterator<Item = Backend> {
        std::iter::once(self.one_server).chain(self.cluster)
    }
}

/// Which servers to use. This has no `Debug`, since a URL may hold a password.
#[derive(Clone, Default)]
pub struct Servers {
    /// The user's own server. Without a URL, private servers are started.
    pub url: Option<String>,
    /// This is set when a cluster is wanted. A private cluster gets this many shards.
    pub cluster_size: Option<usize>,
}

/// Running servers.
pub trait Store: Sync {
    fn kind(&self) -> &'static StoreKind;

    fn backend(&self) -> Backend;

    /// Names the servers for a report, such as "Redis 7.0.15".
    fn describe(&self) -> String;

    /// Answers every call from a clean state, and leaves no key behind.
    fn repeat(&self, calls: Calls, progress: &dyn Progress) -> Result<Replayed>;
}

/// One question put to the limiter's store, and the answer that the Rust algorithm gave.
#[derive(Debug, Clone, Copy)]
pub struct Call {
    /// The true time of the call.
    pub at: Micros,
    /// The time that the algorithm was told, which differs under a skewed clock.
    pub stamp: Micros,
    /// The request's row in the trace.
    pub row: u32,
    /// This is set if the call settles a request. Its ruling is then empty.
    pub settlement: Option<Settlement>,
    pub ruling: Ruling,
}

/// All the calls of one replay, in order.
#[derive(Clone, Copy)]
pub struct Calls<'a> {
    pub selector: &'a Selector<'a>,
    pub trace: &'a Columns,
    pub list: &'a [Call],
    /// The store measures its memory at this time, for the keys that are live then.
    pub measure_at: Micros,
}

impl<'a> Calls<'a> {
    pub fn claims(&self, call: &Call) -> Vec<Claim<'a>> {
        let mut claims = Vec::new();
        self.selector
            .select_row(&mut claims, self.trace, call.row as usize);
        if let Some(settlement) = call.settlement {
            claims.retain(|claim| settlement.correction(claim).is_some());
        }
        claims
    }

    /// Keys live far longer than the replay can take, so that no decision depends on expiry.
    pub fn ttl(&self) -> Micros {
        HOUR + self.list.len() as u64 * MILLISECOND
    }

    pub fn key_name(&self, claim: &Claim) -> &'a [u8] {
        self.selector.key_name(claim, &self.trace.names)
    }
}

pub struct Replayed {
    /// The store's answer to each call.
    pub rulings: Vec<Ruling>,
    pub shards: Vec<ShardLoad>,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct ShardLoad {
    pub keys: u64,
    pub calls: u64,
    pub memory_bytes: Option<u64>,
}
