//! What was learnt in reading, for the user to check.

use super::Limiting;
use super::fields::lookup::Lookup;
use super::fields::selection::Selection;
use crate::model::Message;
use crate::model::text::{printable, quoted, shortened};

/// How many skipped rows are shown.
pub const EXAMPLES: usize = 5;

#[derive(Debug, Default)]
pub struct Reading {
    /// Each way in which files were understood, with the files' names.
    pub understood: Vec<(String, Vec<String>)>,
    /// Each way in which requests were chosen and keyed. Files of different kinds may need several.
    pub selections: Vec<Selection>,
    pub requests: u64,
    /// Rows that a filter or the time range left out.
    pub filtered: u64,
    pub skipped: u64,
    pub skipped_examples: Vec<Message>,
    /// How many lines were not requests, such as a server's banners. `first_other_line` quotes the
    /// first of them, with its file and line number.
    pub other_lines: u64,
    pub first_other_line: Option<String>,
    /// What nginx says among those lines about the requests that it limited.
    pub limiting: Limiting,
    /// Whether all the files were read, and held such lines but no request.
    pub is_only_an_error_log: bool,
    pub status_429: u64,
    /// Requests whose key is `-`, which is how logs write "none".
    pub dash_keys: u64,
    /// Requests keyed by the address that connected, because their forwarded-for list gave no
    /// address.
    pub unforwarded: u64,
    pub lookups: Vec<LookupUse>,
    pub out_of_order: u64,
    /// Names the sender, such as "a load test", if a file's format implies a single one and its
    /// requests were therefore counted as one client's.
    pub sole_sender: Option<&'static str>,
    /// Whether times that seem to be the requests' ends were taken for their arrivals.
    pub seems_to_log_the_end: bool,
    /// Whether some file's times had no duration taken off.
    pub has_times_as_logged: bool,
    /// Requests whose end was taken for their arrival, because their line has no duration.
    pub without_duration: u64,
    /// Whether some file's times had a duration taken off.
    pub has_times_from_ends: bool,
    /// Whether durations were wanted, and some file has them.
    pub has_durations: bool,
    /// Whether the user said how to read durations, and nothing used them.
    pub has_idle_durations: bool,
    /// Whether some file has the requests' paths.
    pub has_paths: bool,
    pub expects_several_keys: bool,
    pub keyed_by_address: bool,
}

/// How well a lookup table covered the requests, including those that a filter left out.
#[derive(Debug)]
pub struct LookupUse {
    pub file: String,
    pub by: String,
    pub requests: u64,
    pub unlisted: u64,
    /// Two values that differ only in case, in quotes.
    pub two_spellings: Option<[String; 2]>,
}

impl Reading {
    pub(super) fn use_of(&mut self, table: &Lookup) -> &mut LookupUse {
        let known = self.lookups.iter().position(|used| used.file == table.file);
        let place = known.unwrap_or_else(|| {
            self.lookups.push(LookupUse {
                file: table.file.clone(),
                by: table.by.clone(),
                requests: 0,
                unlisted: 0,
                two_spellings: table.two_spellings().map(|pair| pair.map(quoted)),
            });
            self.lookups.len() - 1
        });
        &mut self.lookups[place]
    }

    /// Counts lines that are not requests. `first` is the first of them, and `place` is where it
    /// stands.
    pub(super) fn pass_over(&mut self, lines: u64, place: &str, first: &[u8]) {
        self.other_lines += lines;
        self.first_other_line
            .get_or_insert_with(|| format!("{place}: {}", shortened(&printable(first), 120)));
    }
}
