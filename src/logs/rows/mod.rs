//! Reads all the rows by a plan, on several threads.

pub mod parse;
pub mod pipeline;
pub mod plain_row;
