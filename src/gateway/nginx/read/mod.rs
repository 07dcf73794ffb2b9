//! Reads an nginx configuration as a policy.
//!
//! ```text
//! files ─▶ directives ─▶ zones, servers and variables ─▶ a rule for each zone, and a router
//! ```
//!
//! The router does for each request what nginx does before `limit_req`: it chooses the server, runs
//! its script, finds the location, runs that one's script, and works out the zones' keys. Whatever
//! it cannot know becomes a *doubt*, which the report names with the requests that it touches.

mod files;
mod geo;
mod limit_conn;
mod location;
mod map;
mod pattern;
mod reader;
mod request;
mod router;
mod script;
mod server;
mod settings;
mod syntax;
mod target;
mod template;
mod unseen;
mod variables;
mod zones;

use std::path::Path;
use std::sync::Arc;

use crate::gateway::Configuration;
use crate::model::Result;
use crate::model::text::path_name;
use crate::rules::{Routing, Rulebook};

/// Whether a policy file is nginx's, and not TOML.
pub fn is_configuration(path: &Path, text: &str) -> bool {
    match path.extension().and_then(|end| end.to_str()) {
        Some("conf") if text.contains("limit_") => true,
        // HAProxy's files may end this way too, and have no semicolons.
        Some("conf") => text.contains(';') || text.trim().is_empty(),
        Some("toml") => false,
        _ => {
            text.contains("limit_req")
                || text.contains("limit_conn")
                || text.contains(files::DUMP_HEADING)
        }
    }
}

pub fn read(configuration: &Configuration) -> Result<Rulebook> {
    let Configuration {
        path,
        text,
        read_text,
        ..
    } = *configuration;
    let title = path_name(path);
    let expanded = files::expand(path, text, read_text)?;
    let read = reader::read(&title, &expanded, configuration)?;
    let rules = read.zones.iter().zip(0..);
    let rules = rules.map(|(zone, id)| zone.rule(id, &read.routes));
    let rules = rules.collect::<Result<_>>()?;
    let routing = Routing {
        routes: Arc::new(read.routes.clone()),
        router: Arc::new(read),
    };
    Ok(Rulebook::routed(title, rules, routing))
}
