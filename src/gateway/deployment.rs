//! The user's own files for a gateway, for which ratesim can write a patch. It never changes them.

use std::path::PathBuf;
use std::sync::Arc;

use super::writing::{Order, Written};
use crate::model::Result;
use crate::policy::{Policy, Rule};
use crate::trace::extras::Router;

pub trait Deployment {
    fn files(&self) -> Vec<PathBuf>;

    /// A router that notes which parts of the files a trace reaches. If it is given a trace, a patch
    /// changes only those parts.
    fn watcher(&self) -> Arc<dyn Router>;

    /// Whether the files find a client's address behind proxies already.
    fn looks_past_proxies(&self) -> bool;

    /// Puts a policy in the place of the limits that are there. The text is a unified diff.
    fn patch(&self, order: &Order) -> Result<Written>;

    /// Gives one of its own rules other numbers.
    fn patch_rule(&self, name: &str, rule: Rule) -> Result<Written>;
}

/// What a patch leads to.
pub struct Patched {
    /// The patched files, read back.
    pub policy: Policy,
    /// What that policy calls each of the rules that were written.
    pub rule_names: Vec<String>,
    /// Each limit that the patch removes, with its place.
    pub removed: Vec<String>,
}
