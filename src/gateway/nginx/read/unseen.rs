//! What nginx does around its limiter that a log shows wrongly, or not at all.

use super::reader::Reader;
use super::syntax::Directive;
use crate::model::Place;
use crate::rules::{Route, RuleId};

/// nginx gives these to a request that it cannot read, before any limit. An application may give
/// them too.
pub const EARLY_STATUSES: [&[u8]; 3] = [b"400", b"413", b"414"];

/// Whether nginx answers a request with this method at once, with 400 or 405.
pub fn is_turned_away(method: &[u8]) -> bool {
    let is_sound = |byte: &u8| byte.is_ascii_uppercase() || b"_-".contains(byte);
    [&b"TRACE"[..], b"CONNECT"].contains(&method) || !method.iter().all(is_sound)
}

/// A block whose requests use up these zones, but are not in the log.
pub struct Unlogged {
    pub zones: Vec<RuleId>,
    pub doubt: usize,
}

impl Reader<'_> {
    pub fn early_status_doubt(&mut self, whole_file: &Place) -> usize {
        let text = "nginx can answer 400, 413 or 414 before any limit, and a request that is \
                    logged so is taken to have reached the limits";
        self.doubt(whole_file, text.into(), false)
    }

    pub fn note_unlogged(&mut self, directives: &[Directive], route: &Route) {
        let only_returns = directives
            .iter()
            .any(|directive| directive.name == "return");
        let is_off =
            |directive: &&Directive| directive.name == "access_log" && directive.words() == ["off"];
        if let Some(off) = directives.iter().find(is_off).filter(|_| !only_returns) {
            let text = "requests here use up limits but are not logged, so nginx may refuse more \
                        of the others than is predicted";
            let doubt = self.doubt(&off.place, text.into(), false);
            let zones = route.uses.iter().map(|used| used.rule).collect();
            self.unlogged.push(Unlogged { zones, doubt });
        }
    }

    /// The statuses that this block's `error_page` lines turn into others, each with its doubt.
    pub fn replaced_statuses(&mut self, directives: &[Directive]) -> Vec<(u16, usize)> {
        let mut replaced = Vec::new();
        for page in directives
            .iter()
            .filter(|directive| directive.name == "error_page")
        {
            let words = page.words();
            let replaces = |word: &&str| word.starts_with('=') || word.contains("://");
            if words.iter().any(replaces) {
                let text = "this error_page may give a refusal another status, and ratesim goes \
                            by limit_req_status. Tell verify the logged one with --refusal-status";
                let doubt = self.doubt(&page.place, text.into(), false);
                let statuses = words.iter().filter_map(|word| word.parse().ok());
                // `error_page 429 =429 /page` leaves the status as it is.
                let is_changed = |status: &u16| !words.contains(&format!("={status}").as_str());
                replaced.extend(statuses.filter(is_changed).map(|status| (status, doubt)));
            }
        }
        replaced
    }

    /// Whether doubled slashes are merged, and a doubt if the servers differ in that. nginx reads
    /// the path before the host, so a request's own server may not be the one that decides.
    pub fn slash_merging(&mut self) -> (bool, Option<usize>) {
        let setting_in = |directives: &'_ [Directive]| {
            let found = directives
                .iter()
                .find(|directive| directive.name == "merge_slashes")?;
            Some((found.words() != ["off"], found.place.clone()))
        };
        let usual = setting_in(self.http).is_none_or(|(merges, _)| merges);
        let servers = self
            .http
            .iter()
            .filter(|directive| directive.name == "server");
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
                    "the servers differ in merge_slashes, and that of the http block is used";
                (usual, Some(self.doubt(place, text.into(), false)))
            }
        }
    }
}
