//! The lines of nginx's error log that say whom a zone really refused or delayed.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::model::parse::word_enum;
use crate::trace::field::canonical_address;

word_enum! {
    #[derive(PartialOrd, Ord)]
    pub enum Action {
        Refused = "refused",
        Delayed = "delayed",
        WouldRefuse = "would refuse",
        WouldDelay = "would delay",
    }
}

/// The request's own text comes after all that is read here, so a client cannot forge a line.
static LINE: LazyLock<Regex> = LazyLock::new(|| {
    let expression = r#"(?x-u)
        ^(?<time>\d{4}/\d\d/\d\d\ \d\d:\d\d:\d\d)\ \[\w+\]\ \d+\#\d+:\ \*\d+
        \ (?<verb>limiting|delaying)\ (?:requests?|connections)(?<dry_run>,\ dry\ run)?,?
        (?:\ excess:\ [\d.]+,?)?\ by\ zone\ "(?<zone>[^"]*)"[^,]*,\ client:\ (?<client>[^,]+),"#;
    Regex::new(expression).expect("it is a sound expression")
});

pub type LinesByClient = BTreeMap<Box<[u8]>, u64>;

#[derive(Debug, Default)]
pub struct Limiting {
    /// The lines for each zone and action.
    pub lines: BTreeMap<(Box<[u8]>, Action), LinesByClient>,
    /// The earliest and the latest time, as the log has them. It does not name their time zone.
    pub times: Option<[String; 2]>,
}

impl Limiting {
    /// Counts the line, if it is about a limit.
    pub(super) fn note(&mut self, line: &[u8]) {
        let Some(found) = LINE.captures(line) else {
            return;
        };
        let action = match (&found["verb"], found.name("dry_run")) {
            (b"limiting", None) => Action::Refused,
            (b"limiting", Some(_)) => Action::WouldRefuse,
            (_, None) => Action::Delayed,
            (_, Some(_)) => Action::WouldDelay,
        };
        let clients = self
            .lines
            .entry((found["zone"].into(), action))
            .or_default();
        let client = canonical_address(&found["client"]);
        *clients.entry(client.into()).or_default() += 1;
        self.include(&String::from_utf8_lossy(&found["time"]));
    }

    pub(super) fn merge(&mut self, other: &Self) {
        for (kind, clients) in &other.lines {
            let known = self.lines.entry(kind.clone()).or_default();
            for (client, lines) in clients {
                *known.entry(client.clone()).or_default() += lines;
            }
        }
        other
            .times
            .iter()
            .flatten()
            .for_each(|time| self.include(time));
    }

    fn include(&mut self, time: &str) {
        let [first, last] = self.times.get_or_insert_with(|| [time.into(), time.into()]);
        if time < first.as_str() {
            *first = time.into();
        }
        if time > last.as_str() {
            *last = time.into();
        }
    }
}
