//! The conditions on the host that lead to some of the servers.

use super::paths::answers_at_once;
use crate::gateway::nginx::config::Configuration;
use crate::trace::field::filter::compile;

/// A server's name as an expression for the whole host.
fn expression(name: &str) -> String {
    let plain = |text: &str| regex::escape(&text.to_ascii_lowercase());
    if let Some(written) = name.strip_prefix('~') {
        format!("(?i:{})", super::paths::without_names(written))
    } else if let Some(end) = name.strip_prefix("*.") {
        format!(r"\.{}$", plain(end))
    } else if let Some(end) = name.strip_prefix('.') {
        format!(r"(?:^|\.){}$", plain(end))
    } else if let Some(start) = name.strip_suffix('*') {
        format!("^{}", plain(start))
    } else {
        format!("^{}$", plain(name))
    }
}

pub fn conditions(configuration: &Configuration, chosen: &[usize]) -> Vec<String> {
    let all = &configuration.servers;
    let names_of = |is_chosen: bool| {
        let servers = all.servers.iter().enumerate();
        let servers = servers.filter(|(number, server)| {
            chosen.contains(number) == is_chosen && !answers_at_once(&server.block)
        });
        let names = servers.flat_map(|(_, server)| &server.names);
        Vec::from_iter(names.filter(|name| !["", "_"].contains(&name.as_str())))
    };
    let (own, mut others) = (names_of(true), names_of(false));
    others.retain(|name| !own.contains(name));
    let is_exact = |name: &&String| !name.contains(['*', '~']) && !name.starts_with('.');
    let is_a_default = all
        .listeners
        .iter()
        .any(|listener| chosen.contains(&listener.default_server()));
    let any_of =
        |names: &[&String]| Vec::from_iter(names.iter().map(|name| expression(name))).join("|");
    let mut conditions = Vec::new();
    if !is_a_default {
        conditions.push(format!(
            "host~{}",
            if own.is_empty() {
                "^$".into()
            } else {
                any_of(&own)
            }
        ));
        // Another server's exact name beats a wildcard.
        others.retain(|name| is_exact(name) && !own.iter().all(is_exact));
    }
    // An exact name of its own beats another server's wildcard. Leaving the wildcard out limits more.
    let covers_its_own = |name: &String| {
        compile(&expression(name))
            .is_ok_and(|regex| own.iter().any(|own| regex.is_match(own.as_bytes())))
    };
    others.retain(|name| !covers_its_own(name));
    if !others.is_empty() {
        conditions.push(format!("host!~{}", any_of(&others)));
    }
    conditions
}
