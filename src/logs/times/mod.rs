//! Numbers and dates as the times at which requests arrived.

pub mod arrival;
pub mod dates;
pub mod names;
pub mod reader;
