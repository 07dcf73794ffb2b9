//! The `http` block as a whole.

use regex::bytes::Regex;

use super::block::RealIp;
use super::limits::Limits;
use super::open::Open;
use super::server::Servers;
use super::variable::{Input, Source};
use super::zone::{Key, Zone};
use crate::model::Place;
use crate::policy::RuleId;
use crate::trace::extras::{Doubt, OwnFormat};

pub struct Configuration {
    pub zones: Vec<Zone>,
    pub keys: Vec<Key>,
    pub limits: Limits,
    pub servers: Servers,
    /// The source of each variable in use, by its number.
    pub sources: Vec<Source>,
    pub variable_names: Vec<String>,
    pub inputs: Inputs,
    /// A warning for each assumption that the configuration has no use for.
    pub idle_assumptions: Vec<String>,
    pub files: Files,
    /// Whether a request that is logged with 400, 413 or 414 was answered before any limit.
    pub if_answered_early: Open,
    /// Whether the slashes were merged, where that depends on the server.
    pub if_slashes_merge: Open,
    /// Whether a logged address stands for a proxy's, which this configuration would see.
    pub if_address_was_replaced: Open,
    /// Whether `limit_conn` counts where `limit_req` makes requests wait.
    pub if_places_count: Open,
    /// Whether a request was redirected to the path that is logged.
    pub if_redirected: Open,
    /// Whether a redirect let a request that ended in 404 into internal locations.
    pub if_led_inside: Open,
    /// Whether a check on access, and not an upstream, gave the logged status.
    pub if_denied: Open,
    /// The last settings that trust some proxy, if any do.
    pub real_ip: Option<RealIp>,
    pub log_formats: Vec<OwnFormat>,
    /// Each location whose requests use up these zones, but are not logged.
    pub unlogged: Vec<(Place, Vec<RuleId>)>,
    /// Whether there are `limit_conn` lines that the command has no use for.
    pub leaves_out_limits: bool,
    pub faults: Vec<(RuleId, String)>,
    pub fields: Vec<String>,
    pub doubts: Vec<Doubt>,
}

/// What routing reads of every request, whether or not a variable asks for it.
pub struct Inputs {
    pub address: Input,
    pub peer: Input,
    pub forwarded_for: Input,
    pub target: Input,
    pub final_path: Input,
    pub final_target: Input,
    pub method: Input,
    pub host: Input,
    pub server_name: Input,
    pub server_address: Input,
    pub port: Input,
    pub scheme: Input,
    pub status: Input,
}

/// What is known of which files exist.
pub enum Files {
    Unknown,
    /// Those exist that most likely do.
    ByExtension,
    None,
    Matching(Regex),
}
