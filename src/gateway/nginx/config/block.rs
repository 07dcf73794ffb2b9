//! `server` and `location` blocks, as far as they bear on limits.

use super::script::Instruction;
use super::text::{Pattern, Template};
use crate::policy::RuleId;

/// The inside of a server or of a location.
pub struct Block {
    pub route: usize,
    pub script: Vec<Instruction>,
    pub doubts: Vec<usize>,
    pub detours: Vec<Detour>,
    /// The doubt that is raised if an `error_page` may change the status of a refusal here.
    pub if_refused: Option<usize>,
    /// A request from outside gets 404 here.
    pub is_internal: bool,
    /// Whether the block passes requests to another server.
    pub is_proxied: bool,
    /// The methods of the block's `limit_except`. A request with any other method skips the script.
    pub usual_methods: Option<Vec<String>>,
    pub locations: Vec<(Form, Block)>,
}

pub enum Form {
    Exact(String),
    /// The second value says whether it was written with `^~`, which skips regular expressions.
    Prefix(String, bool),
    Regex(Pattern),
    Named(String),
}

impl Block {
    /// Whether this block or one inside it passes the test.
    pub fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.locations.iter().any(|(_, block)| block.any(test))
    }
}

/// A way in which nginx may hand a request to another location. That location's limits then apply,
/// unless the request has already met a limit. A log does not say whether a detour was taken.
#[derive(Clone)]
pub struct Detour {
    pub directive: String,
    pub to: Template,
    /// For an `error_page`, the statuses that lead to the detour.
    pub statuses: Vec<u16>,
    pub doubt: usize,
}

impl Detour {
    pub fn is_an_index(&self) -> bool {
        self.directive == "index"
    }
}

/// A block whose requests use up these zones, but are not in the log.
pub struct Unlogged {
    pub zones: Vec<RuleId>,
    pub doubt: usize,
}
