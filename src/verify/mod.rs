//! Compares someone else's limiter with ratesim's model.
//!
//! A [`program`] runs on the virtual clock, so its every decision can be checked. A [`log`] and a
//! [`server`] give times only roughly, and [`timing`] says what can still be proved from them.

pub mod log;
pub mod program;
pub mod server;
mod status;
mod timing;

pub use status::RefusalStatuses;
pub use timing::Contradiction;
