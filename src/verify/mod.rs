//! Holds a limiter that is not ratesim's against the model.
//!
//! A [`program`] runs on the virtual clock, so it can be held to every decision. A [`log`] and a
//! [`server`] give times only roughly, and [`timing`] says what can still be proved from them.

pub mod log;
pub mod program;
pub mod server;
mod status;
mod timing;

pub use status::RefusalStatuses;
pub use timing::Contradiction;
