//! What nginx does around its limiter that a log shows wrongly, or not at all.

use super::reader::Reader;
use crate::gateway::nginx::config::Unlogged;
use crate::gateway::nginx::parse::Directive;
use crate::model::Place;
use crate::model::text::printable;
use crate::policy::Route;

pub fn early_status_doubt(reader: &mut Reader, whole_file: &Place) -> usize {
    let text = "nginx can answer 400, 413 or 414 before any limit, and a request that is \
                logged with one of these statuses is assumed to have reached the limits";
    reader.doubt(whole_file, text.into(), false)
}

pub fn note_unlogged(reader: &mut Reader, directives: &[Directive], route: &Route) {
    let only_returns = directives
        .iter()
        .any(|directive| directive.name == "return");
    let is_off =
        |directive: &&Directive| directive.name == "access_log" && directive.words() == ["off"];
    if let Some(off) = directives.iter().find(is_off).filter(|_| !only_returns) {
        let text = "requests here use up limits but are not logged, so nginx may refuse more \
                    of the logged requests than is predicted";
        let doubt = reader.doubt(&off.place, text.into(), false);
        let zones = route.uses.iter().map(|used| used.rule).collect();
        reader.unlogged.push(Unlogged { zones, doubt });
    }
}

/// The statuses that this block's `error_page` lines turn into others, each with its doubt.
pub fn replaced_statuses(reader: &mut Reader, directives: &[Directive]) -> Vec<(u16, usize)> {
    let mut replaced = Vec::new();
    for page in Directive::named(directives, "error_page") {
        let words = page.words();
        let replaces = |word: &&str| word.starts_with('=') || word.contains("://");
        if words.iter().any(replaces) {
            let text = "this error_page may give a refusal another status, and ratesim goes \
                        by limit_req_status. Give verify the logged status with --refusal-status";
            let doubt = reader.doubt(&page.place, text.into(), false);
            let statuses = words.iter().filter_map(|word| word.parse().ok());
            // `error_page 429 =429 /page` leaves the status as it is.
            let is_changed = |status: &u16| !words.contains(&format!("={status}").as_str());
            replaced.extend(statuses.filter(is_changed).map(|status| (status, doubt)));
        }
    }
    replaced
}

/// Whether doubled slashes are merged, and a doubt if the servers disagree. nginx reads
/// the path before the host, so a request's own server may not be the one that decides.
pub fn slash_merging(reader: &mut Reader) -> (bool, Option<usize>) {
    let setting_in = |directives: &'_ [Directive]| {
        let found = directives
            .iter()
            .find(|directive| directive.name == "merge_slashes")?;
        Some((found.words() != ["off"], found.place.clone()))
    };
    let usual = setting_in(reader.http).is_none_or(|(merges, _)| merges);
    let servers = Directive::named(reader.http, "server");
    let contrary: Vec<Option<Place>> = servers
        .map(|server| {
            let own = setting_in(server.children());
            own.filter(|(merges, _)| *merges != usual)
                .map(|(_, place)| place)
        })
        .collect();
    match contrary.iter().flatten().next() {
        None => (usual, None),
        Some(_) if contrary.iter().all(Option::is_some) => (!usual, None),
        Some(place) => {
            let text =
                "the servers differ in merge_slashes, so the setting of the http block is used";
            (usual, Some(reader.doubt(place, text.into(), false)))
        }
    }
}

/// A doubt for each of these directives that can refuse or move a request in ways of its own.
pub fn unmodelled(reader: &mut Reader, directives: &[Directive]) -> Vec<usize> {
    let runs_before_the_answer = |name: &str| {
        let phases = [
            "server_rewrite_by_lua",
            "rewrite_by_lua",
            "access_by_lua",
            "content_by_lua",
        ];
        phases.iter().any(|phase| name.starts_with(phase))
            || ["js_content", "js_access", "perl"].contains(&name)
    };
    let mut doubts = Vec::new();
    for Directive { name, place, .. } in directives {
        let text = match name.as_str() {
            "limit_conn" if reader.leaves_out_limit_conn => {
                "limit_conn is not modelled, so nginx may refuse more than is predicted".into()
            }
            _ if runs_before_the_answer(name) => {
                format!(
                    "{} runs code that ratesim cannot follow, which is assumed to change nothing",
                    printable(name)
                )
            }
            _ => continue,
        };
        doubts.push(reader.doubt(place, text, true));
    }
    doubts
}
