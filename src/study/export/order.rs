//! The request for an export, and its result.

use crate::fleet::Fleet;
use crate::model::Policy;
use crate::model::parse::word_enum;
use crate::model::random::stable_hash;
use crate::rules::{Rule, Scope};
use crate::trace::read::Selection;

word_enum! {
    pub enum Platform {
        Nginx = "nginx",
        Haproxy = "haproxy",
        Traefik = "traefik",
        Redis = "redis",
    }
}

impl Platform {
    /// The name in prose.
    pub fn product(self) -> &'static str {
        match self {
            Self::Nginx => "nginx",
            Self::Haproxy => "HAProxy",
            Self::Traefik => "Traefik",
            Self::Redis => "Redis",
        }
    }
}

pub struct Order {
    pub platform: Platform,
    pub rule: Rule,
    pub scope: Scope,
    /// Whether all requests share one key, by the scope or because the traffic has no keys.
    pub is_global: bool,
    /// Which requests the limit applies to, and how they are keyed.
    pub selection: Selection,
    pub fleet: Option<Fleet>,
    pub name: Option<String>,
    /// The nginx variables that hold the key, if the user has said which do.
    pub zone_key: Option<String>,
    /// Whether to set nginx's status for a refusal, which it allows only once in a block.
    pub sets_status: bool,
    pub is_dry_run: bool,
}

impl Order {
    /// The name of the nginx zone or of the Redis keys. The default holds a hash of the limit, so
    /// that different limits do not share state.
    pub fn name(&self) -> String {
        let Self {
            rule: Rule { algorithm, policy },
            is_global,
            selection,
            zone_key,
            ..
        } = self;
        let limit = format!(
            "{algorithm} {policy} {is_global} {:?} {:?} {:?} {zone_key:?}",
            selection.describe_key(),
            selection.describe_filters(),
            selection.cost
        );
        self.name
            .clone()
            .unwrap_or_else(|| format!("ratesim_{:06x}", stable_hash(limit.as_bytes()) >> 40))
    }
}

pub struct Export {
    pub text: String,
    /// `enforced` is what each server will really apply, after the platform rounds the rate.
    /// `intended` is the policy before rounding.
    pub enforced: Policy,
    pub intended: Policy,
    /// The fleet as the platform really runs it. For example, nginx servers each count alone.
    pub fleet: Option<Fleet>,
    /// The trace's key for requests that the platform never limits.
    pub unlimited_key: Option<Vec<u8>>,
    /// Whether the export assumes, without knowing, that the trace's keys are addresses.
    pub assumes_addresses: bool,
    pub differences: Vec<String>,
}
