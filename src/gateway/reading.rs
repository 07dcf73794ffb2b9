//! What a gateway is given in order to read its configuration.

use std::path::Path;
use std::str::FromStr;

use crate::model::{Error, Result, bad_input};

pub struct Configuration<'a> {
    pub path: &'a Path,
    pub text: &'a str,
    /// Reads a file that the text includes.
    pub read_text: &'a dyn Fn(&Path) -> Result<String>,
    pub assumed: &'a [Assumption],
    /// With this, each limit on requests in flight is a doubt, and no rule.
    pub takes_only_rates: bool,
}

/// A value for a variable that the trace lacks, written as `host=api.example.com`.
#[derive(Debug, Clone)]
pub struct Assumption {
    pub variable: String,
    pub value: String,
}

impl FromStr for Assumption {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let malformed = || bad_input!("write a variable and its value, as in host=api.example.com");
        let (variable, value) = text.split_once('=').ok_or_else(malformed)?;
        Ok(Self {
            variable: variable.trim_start_matches('$').to_ascii_lowercase(),
            value: value.into(),
        })
    }
}
