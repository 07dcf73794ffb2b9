//! `ratesim play`: a page whose every decision is made here by the real engine.
//!
//! The server keeps no state for a visitor. The page sends all that it shows with each question, so
//! going back in time is only asking about an earlier instant.

mod audience;
mod bench;
mod browser;
mod controls;
mod lessons;
mod recorded;
mod save;
mod server;

pub use audience::Audience;
pub use browser::open_in_browser;
pub use lessons::Lessons;
pub use recorded::Recorded;
pub use save::Flags;
pub use server::{Site, serve};
