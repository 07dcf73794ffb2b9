//! What a writer is given, and what it gives back.

use std::str::FromStr;
use std::sync::Arc;

use serde::Serialize;

use super::obstacles::Obstacles;
use crate::gateway::{Feature, Patched};
use crate::logs::{Lookup, Selection};
use crate::model::text::{bytes, count};
use crate::model::{Error, Result, bad_input};
use crate::policy::{Policy, RuleSet};
use crate::trace::Workload;
use crate::trace::field::TrustedProxies;

pub struct Order<'a> {
    pub product: &'static str,
    pub features: &'static [Feature],
    /// The policy as written, with every rule pinned.
    pub policy: &'a Policy,
    /// The policy as the gateway will count it.
    pub set: &'a RuleSet,
    /// The traffic that sizes are taken from.
    pub workload: Option<&'a Workload>,
    /// It starts the names of the zones, tables and keys.
    pub name: &'a str,
    pub fields: &'a Fields,
    pub choices: &'a Choices,
    pub obstacles: &'a Obstacles,
}

/// What the user has asked of the text.
#[derive(Default)]
pub struct Choices {
    /// The start of the names, if the user has given one.
    pub name: Option<String>,
    pub is_dry_run: bool,
    /// Whether to leave out the lines that nginx allows only once in a block.
    pub omits_status: bool,
    pub wants_a_caller: bool,
    pub has_one_thread: bool,
    pub listen: Option<String>,
    pub upstream: Option<String>,
    /// The user's own service and middlewares, for the requests that a rule's router takes.
    pub service: Option<String>,
    pub middlewares: Vec<String>,
}

impl Choices {
    pub fn listen(&self) -> &str {
        self.listen.as_deref().unwrap_or("127.0.0.1:8080")
    }

    pub fn upstream(&self) -> &str {
        self.upstream.as_deref().unwrap_or("127.0.0.1:8000")
    }
}

/// The header that carries a field, written as `plan=X-Plan`.
#[derive(Clone)]
pub struct Carrier {
    pub field: String,
    /// It is in lower case, with underscores for hyphens.
    pub header: String,
}

impl FromStr for Carrier {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_a_name = |name: &str| {
            !name.is_empty()
                && name
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        };
        match text.rsplit_once('=') {
            Some((field, header)) if is_a_name(header) => Ok(Self {
                field: field.into(),
                header: header.to_lowercase().replace('-', "_"),
            }),
            _ => Err(bad_input!(
                "write a field and the header that carries it, as in plan=X-Plan"
            )),
        }
    }
}

/// What is known of the trace's fields.
pub struct Fields {
    pub selection: Selection,
    /// Whether the trace counts all its requests as one client's.
    pub has_no_keys: bool,
    pub carriers: Vec<Carrier>,
    /// The gateway's own variables that hold the trace's key, if the user has named them.
    pub key_variables: Option<String>,
    pub lookups: Vec<Arc<Lookup>>,
    pub proxies: Option<TrustedProxies>,
    /// Says how the traffic shows that a proxy stands in front, if it does.
    pub sign_of_a_proxy: Option<String>,
}

#[derive(Default)]
pub struct Written {
    pub text: String,
    pub notes: Vec<String>,
    /// A sentence on each rate that the gateway cannot hold exactly.
    pub roundings: Vec<String>,
    /// Whether a request that lacks the trace's key meets no limit.
    pub passes_keyless: bool,
    /// Whether the trace's keys were taken for addresses, without that being known.
    pub assumes_addresses: bool,
    /// A program that calls the text.
    pub caller: Option<String>,
    pub memory: Option<Memory>,
    /// What the user must do or know before deploying the text. It is said beside the text too.
    pub steps: Vec<String>,
    /// This is set if the text is a patch.
    pub patched: Option<Patched>,
}

/// What the traffic's keys took on a real server.
#[derive(Serialize)]
pub struct Memory {
    pub server: String,
    pub live_keys: u64,
    pub bytes: u64,
    pub bytes_for_ten_times: u64,
    pub bytes_when_empty: u64,
    pub is_sampled: bool,
}

impl Memory {
    pub fn describe(&self) -> String {
        format!(
            "At its fullest this traffic has {} live keys. They take {}, and ten times as many take \
             {}, on top of the {} of an empty server. That is by used_memory on {}{}; leave room for \
             fragmentation.",
            count(self.live_keys),
            bytes(self.bytes),
            bytes(self.bytes_for_ten_times),
            bytes(self.bytes_when_empty),
            self.server,
            if self.is_sampled {
                ", on a sample of the keys"
            } else {
                ""
            }
        )
    }
}
