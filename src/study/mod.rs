//! Questions that take more than one run to answer.

pub mod attack;
pub mod capacity;
pub mod clients;
pub mod explain;
pub mod inspect;
mod search;
pub mod story;
pub mod sweep;
#[cfg(test)]
mod tests;
pub mod tune;

pub use search::{Given, Harm, Setup, Target};
