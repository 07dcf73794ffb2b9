//! Directives become the zones and routes that nginx would make of them.

use std::path::Path;

use super::read_http;
use crate::gateway::nginx::config::{Block, Configuration};
use crate::gateway::nginx::parse::expand;
use crate::model::Result;

/// Reads the text after two zones: `a`, keyed by address, and `b`, keyed by `$key`.
pub fn with_two_zones(text: &str) -> Result<Configuration> {
    let given = crate::gateway::Configuration {
        path: Path::new("main.conf"),
        text: &format!(
            "limit_req_zone $binary_remote_addr zone=a:1m rate=1r/s;
             limit_req_zone $key zone=b:1m rate=1r/s; {text}"
        ),
        read_text: &|_| unreachable!("these texts include nothing"),
        options: &Default::default(),
    };
    let expanded = expand(&given)?;
    read_http("main.conf", &expanded, given.options)
}

#[test]
fn a_block_inherits_limits_only_if_it_has_none_of_its_own() {
    let read = with_two_zones(
        "limit_req zone=a burst=5; limit_req_status 429;
         server { location /inherits { } location /own { limit_req zone=b; } }",
    )
    .unwrap();
    let limits = |block: &Block| {
        let route = &read.limits.rates[block.limits.rates];
        let uses = route.uses.iter().map(|used| (used.rule, used.burst));
        (uses.collect::<Vec<_>>(), route.status)
    };
    let locations = &read.servers.servers[0].block.locations;
    assert_eq!(limits(&locations[0].1), (vec![(0, 6)], 429));
    assert_eq!(limits(&locations[1].1), (vec![(1, 1)], 429));
}

#[test]
fn a_set_is_kept_only_if_a_limit_depends_on_it() {
    let text = "server { set $inner x; set $unused y; set $key $inner; limit_req zone=b; }";
    let read = with_two_zones(text).unwrap();
    assert_eq!(read.servers.servers[0].block.script.len(), 2);
}

#[test]
fn what_would_lose_a_limit_is_refused() {
    for (text, words) in [
        ("limit_req zone=c;", "no limit_req_zone is named"),
        ("limit_rec zone=a;", "nginx has no directive"),
        ("root /srv limit_req zone=a;", "has no ; before limit_req"),
        ("limit_req zone=a; limit_req zone=a;", "uses the zone twice"),
        ("server { }", "limits nothing"),
    ] {
        let error = with_two_zones(text).err().unwrap().to_string();
        assert!(error.contains(words), "{error}");
    }
}
