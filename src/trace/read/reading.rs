//! What was learnt in reading, for the user to check.

/// How many skipped rows are shown.
pub const EXAMPLES: usize = 5;

#[derive(Debug, Default)]
pub struct Reading {
    /// Each way in which files were understood, with the files' names.
    pub understood: Vec<(String, Vec<String>)>,
    pub requests: u64,
    /// Rows that a filter or the time range left out.
    pub filtered: u64,
    pub skipped: u64,
    pub skipped_examples: Vec<String>,
    pub status_429: u64,
    /// Requests whose key is `-`, which is how logs write "none".
    pub dash_keys: u64,
    /// Requests keyed by their peer, for want of an address in their forwarded-for list.
    pub unforwarded: u64,
    pub out_of_order: u64,
    /// What sent all of a file's requests, such as "a load test", if they were counted as one client's for that.
    pub sole_sender: Option<&'static str>,
    pub keyed_by_address: bool,
}
