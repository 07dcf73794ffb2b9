//! Reads an nginx configuration as a policy. Each of the three jobs is a folder, and imports only
//! from those before it.
//!
//! ```text
//! files ─parse─▶ directives ─config─▶ zones, servers and variables ─route─▶ a request's rules
//! ```

use std::path::Path;
use std::sync::Arc;

use super::as_rules::as_rules;
use super::config::read::read_http;
use super::parse::{DUMP_HEADING, expand};
use super::zone_memory::room_in;
use crate::gateway::Configuration;
use crate::model::Result;
use crate::model::text::path_name;
use crate::policy::{Policy, Routing};
use crate::trace::extras::Leaning;

/// Whether a policy file is nginx's, and not TOML.
pub fn is_configuration(path: &Path, text: &str) -> bool {
    match path.extension().and_then(|end| end.to_str()) {
        Some("conf") if text.contains("limit_") => true,
        // HAProxy's files may end this way too, and have no semicolons.
        Some("conf") => text.contains(';') || text.trim().is_empty(),
        Some("toml") => false,
        _ => {
            text.contains("limit_req") || text.contains("limit_conn") || text.contains(DUMP_HEADING)
        }
    }
}

pub fn read(configuration: &Configuration) -> Result<Policy> {
    let title = path_name(configuration.path);
    let expanded = expand(configuration)?;
    let read = Arc::new(read_http(&title, &expanded, configuration.options)?);
    let routes = &read.limits.routes;
    let rules = read.zones.iter().zip(0..);
    let rules = rules.map(|(zone, id)| zone.rule(id, routes));
    let rules = rules.collect::<Result<_>>()?;
    let mut warnings = expanded.warnings;
    // Another of the compared policies may have a use for them.
    if !configuration.options.is_compared {
        warnings.extend(read.idle_assumptions.clone());
    }
    if read.leaves_out_limits {
        warnings.push(format!(
            "this command leaves out the limit_conn lines of {title}, so nginx may refuse more"
        ));
    }
    let routing = Routing {
        routes: Arc::new(routes.clone()),
        warnings: warnings.into(),
        faults: read.faults.clone().into(),
        unlogged: read.unlogged.clone().into(),
        rooms: read
            .zones
            .iter()
            .map(|zone| zone.quota.map(|_| room_in(zone.size)))
            .collect(),
        has_other_limits: read.leaves_out_limits,
        leaning: Leaning::Likeliest,
        router: read.clone(),
        as_rules: Arc::new(move || as_rules(&read)),
    };
    Ok(Policy::routed(title, rules, routing))
}
