//! `limit_conn`, which limits the requests in flight. nginx checks it after `limit_req`.

use super::reader::Reader;
use super::values::{status_of, switch_of};
use super::zones::find_zone;
use crate::gateway::nginx::parse::Directive;
use crate::model::text::printable;
use crate::model::{Place, Result};
use crate::policy::{Route, RuleUse};

#[derive(Clone)]
pub struct Connections {
    uses: Vec<(RuleUse, Place)>,
    status: u16,
    is_dry_run: bool,
}

impl Default for Connections {
    fn default() -> Self {
        Self {
            uses: Vec::new(),
            status: 503,
            is_dry_run: false,
        }
    }
}

/// A block inherits its parent's lines only if it has none of its own.
pub fn read_connections(
    reader: &Reader,
    directives: &[Directive],
    outer: &Connections,
) -> Result<Connections> {
    let mut inherited = outer.clone();
    let mut own: Vec<(RuleUse, Place)> = Vec::new();
    for directive in directives.iter().filter(|_| !reader.leaves_out_limit_conn) {
        match directive.name.as_str() {
            "limit_conn" => {
                let used = read_line(reader, directive)?;
                if own.iter().any(|(earlier, _)| earlier.rule == used.rule) {
                    return Err(directive
                        .place
                        .blame("this block uses the zone twice, which nginx refuses: remove one"));
                }
                own.push((used, directive.place.clone()));
            }
            "limit_conn_status" => inherited.status = status_of(directive)?,
            "limit_conn_dry_run" => inherited.is_dry_run = switch_of(directive)?,
            _ => {}
        }
    }
    Ok(Connections {
        uses: if own.is_empty() { inherited.uses } else { own },
        ..inherited
    })
}

fn read_line(reader: &Reader, directive: &Directive) -> Result<RuleUse> {
    let [name, places] = directive.words()[..] else {
        return Err(directive.malformed("limit_conn NAME 10;"));
    };
    let places = places.parse::<u16>().ok().filter(|&places| places > 0);
    let unfit = || {
        directive
            .place
            .blame("limit_conn takes a number from 1 to 65535")
    };
    Ok(RuleUse {
        burst: places.ok_or_else(unfit)?.into(),
        rule: find_zone(directive, &printable(name), &reader.zones)?,
        at_once: None,
    })
}

/// Adds a block's `limit_conn` lines to its route, with a doubt if the model differs from nginx.
pub fn add_connections(
    reader: &mut Reader,
    connections: &Connections,
    route: &mut Route,
    doubts: &mut Vec<usize>,
) {
    let Some((_, place)) = connections.uses.first() else {
        return;
    };
    if route.is_dry_run && !route.uses.is_empty() || connections.is_dry_run {
        let text = "limit_conn is left out where a dry run is on, so it refuses and counts \
                    nothing there";
        return doubts.push(reader.doubt(place, text.into(), true));
    }
    let queues = |used: &RuleUse| used.at_once.is_some_and(|at_once| at_once < used.burst);
    if route.uses.iter().any(queues) {
        let text = "limit_conn is checked as a request arrives, and a request that waits for \
                    limit_req holds a place. nginx checks limit_conn after that wait, so \
                    nginx may refuse fewer";
        doubts.push(reader.doubt(place, text.into(), true));
    }
    route
        .uses
        .extend(connections.uses.iter().map(|&(used, _)| used));
    route.is_dry_run = false;
    route.status_when_busy = connections.status;
}
