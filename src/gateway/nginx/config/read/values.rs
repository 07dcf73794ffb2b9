//! Reads the values that `limit_req` and `limit_conn` settings have in common.

use crate::gateway::nginx::parse::Directive;
use crate::model::Result;

pub fn switch_of(directive: &Directive) -> Result<bool> {
    match directive.words()[..] {
        ["on"] => Ok(true),
        ["off"] => Ok(false),
        _ => Err(directive.malformed(&format!("{} on;", directive.name))),
    }
}

pub fn status_of(directive: &Directive) -> Result<u16> {
    let status = directive.words().concat().parse().ok();
    status
        .filter(|status| (400..600).contains(status))
        .ok_or_else(|| directive.malformed(&format!("{} 429;", directive.name)))
}
