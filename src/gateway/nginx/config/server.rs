//! The servers, and the addresses, ports and names by which requests reach them.

use std::net::IpAddr;

use foldhash::HashMap;

use super::block::Block;
use super::limits::BlockLimits;
use super::open::Open;
use super::text::Pattern;
use super::wildcards::Wildcards;

pub struct Server {
    /// The first of its names, which is `$server_name`.
    pub name: String,
    /// All its names, as they are written.
    pub names: Vec<String>,
    /// A hash of its name and ports, which is the same in another version of the configuration.
    pub identity: u64,
    pub block: Block,
    pub merges_slashes: bool,
    /// The different limits that its blocks have, in ascending order.
    pub limits: Vec<BlockLimits>,
    /// The same, for its named and internal locations alone.
    pub hidden_limits: Vec<BlockLimits>,
    /// The same, for those to which only an upstream can send a request, and whether one did.
    pub behind_an_upstream: Option<(Vec<BlockLimits>, Open)>,
    pub origins: Vec<Origin>,
    /// The doubt that is raised when a request is taken to be for this server.
    pub if_guessed: usize,
}

/// A block that can change a request's path after its limits have applied.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin {
    pub limits: BlockLimits,
    /// How the new path ends. This is empty if it can be anything.
    pub path_end: String,
    /// Whether most requests for that path come this way.
    pub is_usual: bool,
    /// Whether the block answers under the new path itself, and does not redirect.
    pub keeps_the_request: bool,
}

/// The servers that listen on one address and port, each by its index in [`Servers`].
#[derive(Default)]
pub struct Listener {
    /// The address is `None` for a Unix socket, or if it is given as a name.
    pub address: Option<IpAddr>,
    /// The port, or for a Unix socket its whole address.
    pub port: String,
    pub has_tls: bool,
    pub servers: Vec<usize>,
    pub default: Option<usize>,
    pub by_name: HashMap<Vec<u8>, usize>,
    pub wildcards: Wildcards<usize>,
    pub patterns: Vec<(Pattern, usize)>,
}

#[derive(Default)]
pub struct Servers {
    pub servers: Vec<Server>,
    pub listeners: Vec<Listener>,
}

impl Listener {
    pub fn default_server(&self) -> usize {
        self.default.unwrap_or(self.servers[0])
    }

    pub fn scheme(&self) -> &'static str {
        if self.has_tls { "https" } else { "http" }
    }
}
