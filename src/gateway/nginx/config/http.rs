//! The `http` block as a whole.

use super::block::Unlogged;
use super::server::Servers;
use super::variable::{Input, Source};
use super::zone::{Key, Zone};
use crate::policy::Route;
use crate::trace::extras::Doubt;

pub struct Configuration {
    pub zones: Vec<Zone>,
    pub keys: Vec<Key>,
    pub routes: Vec<Route>,
    pub servers: Servers,
    /// The source of each variable in use, by its number.
    pub sources: Vec<Source>,
    pub address: Input,
    pub target: Input,
    pub host: Input,
    pub port: Input,
    pub method: Input,
    pub status: Input,
    pub merges_slashes: bool,
    /// The doubt that is raised for a path with a doubled slash, if the servers treat it
    /// differently.
    pub if_slashes_double: Option<usize>,
    /// The doubt that is raised for a logged status that nginx can give before any limit.
    pub if_answered_early: usize,
    pub unlogged: Vec<Unlogged>,
    pub fields: Vec<String>,
    pub doubts: Vec<Doubt>,
    pub always_in_doubt: Vec<usize>,
}
