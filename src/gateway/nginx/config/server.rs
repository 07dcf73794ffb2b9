//! The servers, and the ports and names by which requests reach them.

use foldhash::HashMap;

use super::block::Block;
use super::text::Pattern;
use super::wildcards::Wildcards;

pub struct Server {
    /// The first of its names, which is `$server_name`.
    pub name: String,
    pub block: Block,
    /// Whether a request can reach a limiter in this server.
    pub has_limits: bool,
    /// The doubt that is raised when a request is assumed to be for this server.
    pub if_guessed: usize,
}

/// The servers that listen on one port, each by its index in [`Servers`].
#[derive(Default)]
pub struct Listener {
    pub port: String,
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
