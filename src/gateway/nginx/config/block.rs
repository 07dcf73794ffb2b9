//! `server` and `location` blocks, as far as they bear on limits.

use std::sync::Arc;

use super::handling::Handling;
use super::index::LocationIndex;
use super::limits::BlockLimits;
use super::open::Open;
use super::script::Instruction;
use super::text::Pattern;
use super::variable::Input;
use crate::trace::field::networks::Networks;

/// The inside of a server or of a location.
pub struct Block {
    pub limits: BlockLimits,
    pub script: Vec<Instruction>,
    /// Code in another language that runs before the limiter, and may answer the request.
    pub early_code: Option<Open>,
    pub real_ip: RealIp,
    pub handling: Handling,
    pub other_methods: Option<OtherMethods>,
    /// A request from outside gets 404 here.
    pub is_internal: bool,
    pub locations: Vec<(Form, Block)>,
    pub index: LocationIndex,
}

pub enum Form {
    Exact(String),
    /// The second value says whether it was written with `^~`, which skips regular expressions.
    Prefix(String, bool),
    Regex(Pattern),
    Named(String),
}

/// A `limit_except`. A request with a method that it does not list skips the block's script.
pub struct OtherMethods {
    pub listed: Vec<String>,
    pub handling: Handling,
}

/// The proxies whose word on a client's address is taken.
#[derive(Clone, Default)]
pub struct RealIp {
    pub trusted: Arc<Networks<()>>,
    pub trusts_unix_sockets: bool,
    /// The variable that holds the header.
    pub header_name: String,
    /// This is set only if some proxy is trusted.
    pub header: Option<Input>,
    pub is_recursive: bool,
}

impl RealIp {
    /// Whether both have the settings of the same lines.
    pub fn is_the_same_as(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.trusted, &other.trusted)
            && self.header_name == other.header_name
            && self.is_recursive == other.is_recursive
    }
}

impl Block {
    /// Visits each location inside this block, however deep.
    pub fn for_each_location<'a>(&'a self, visit: &mut impl FnMut(&'a Form, &'a Self)) {
        for (form, block) in &self.locations {
            visit(form, block);
            block.for_each_location(visit);
        }
    }
}
