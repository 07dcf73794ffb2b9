//! Which format a file is in, and how each format's records split into cells.

pub mod access_log;
pub mod delimited;
pub mod header;
pub mod json;
pub mod known;
pub mod layout;
pub mod other_lines;
pub mod pasted_format;
pub mod pattern;
pub mod recognise;
pub mod sub_samples;
pub mod template;
pub mod w3c;
