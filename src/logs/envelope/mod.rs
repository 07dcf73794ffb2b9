//! What a tool has wrapped around the records, and how it is taken off.

pub mod document;
pub mod lines;
pub mod unwrap;
