//! The charts: which marks show each result.

pub mod bars;
pub mod curves;
pub mod figures;
mod labels;
pub mod steps;
pub mod time;

pub use labels::Labels;
