//! What a gateway is given in order to read its configuration.

use std::path::{Path, PathBuf};

use crate::model::Result;
use crate::policy::Assumed;

pub struct Configuration<'a> {
    pub path: &'a Path,
    pub text: &'a str,
    /// Reads a file that the text includes.
    pub read_text: &'a dyn Fn(&Path) -> Result<String>,
    pub options: &'a ConfigurationOptions,
}

#[derive(Debug, Clone, Default)]
pub struct ConfigurationOptions {
    pub assumed: Assumed,
    /// The folder from which relative includes start, if the user names it.
    pub root: Option<PathBuf>,
    /// Whether the command has no use for limits on requests in flight.
    pub takes_only_rates: bool,
    /// Whether several policies are compared, so that one of them may well limit nothing.
    pub is_compared: bool,
    /// Each variable that the trace has under a name of its own, with that name.
    pub fields: Vec<(String, String)>,
}
