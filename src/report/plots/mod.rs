//! The charts: which marks show each result.

pub mod bars;
mod comparison;
pub mod curves;
pub mod figures;
pub mod ranked;
mod requests;
mod rules;
mod settled;
pub mod steps;
pub mod time;
pub mod upstream;
pub mod verify;

pub use comparison::Comparison;
