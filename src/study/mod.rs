//! Questions that take more than one run to answer.

pub mod attack;
pub mod capacity;
pub mod clients;
pub mod explain;
mod harm;
pub mod holdout;
pub mod inspect;
mod search;
mod setup;
pub mod size;
pub mod story;
pub mod suggest;
pub mod survey;
pub mod sweep;
#[cfg(test)]
mod tests;
pub mod tune;
pub mod whole_run;

pub use harm::Harm;
pub use search::{Given, Target};
pub use setup::Setup;
