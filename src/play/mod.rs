//! `ratesim play`: a page on loopback, whose every decision is made here by the real engine.
//!
//! The server keeps no state for a visitor. The page sends all that it shows with each question, so
//! going back in time is only asking about an earlier instant.

mod bench;
mod browser;
mod recorded;
mod save;
mod server;

pub use browser::open_in_browser;
pub use recorded::Recorded;
pub use save::Flags;
pub use server::serve;
