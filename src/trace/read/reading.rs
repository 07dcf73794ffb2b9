//! What was learnt in reading, for the user to check.

use super::selection::Selection;
use crate::model::Message;
use crate::model::text::{printable, shortened};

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
    /// Lines that are not requests, such as a server's banners, and the first of them with its
    /// place.
    pub other_lines: u64,
    pub first_other_line: Option<String>,
    pub status_429: u64,
    /// Requests whose key is `-`, which is how logs write "none".
    pub dash_keys: u64,
    /// Requests keyed by their peer, for want of an address in their forwarded-for list.
    pub unforwarded: u64,
    pub out_of_order: u64,
    /// What sent all of a file's requests, such as "a load test", if they were counted as one
    /// client's for that.
    pub sole_sender: Option<&'static str>,
    pub expects_several_keys: bool,
    pub keyed_by_address: bool,
}

impl Reading {
    /// Counts lines that are not requests. `first` is the first of them, and `place` is where it
    /// stands.
    pub(super) fn pass_over(&mut self, lines: u64, place: &str, first: &[u8]) {
        self.other_lines += lines;
        self.first_other_line
            .get_or_insert_with(|| format!("{place}: {}", shortened(&printable(first), 120)));
    }
}
