//! Compare rate-limiting algorithms on a virtual clock, exactly.
//!
//! Build a [`Trace`], [`simulate`] an [`Algorithm`] under a [`Policy`], and read the [`Summary`]:
//!
//! ```
//! use ratesim::{Algorithm, Trace, simulate};
//!
//! // 100 requests just before a window's edge, and 100 just after.
//! let mut trace = Trace::builder();
//! for time_us in [59_000_000, 61_000_000] {
//!     for _ in 0..100 {
//!         trace.push(time_us, "client", 1)?;
//!     }
//! }
//! let trace = trace.build()?;
//!
//! let fixed = simulate(&trace, Algorithm::FixedWindow, "100/60s".parse()?)?;
//! assert_eq!((fixed.accepted, fixed.peak_window, fixed.leaked), (200, 200, 100));
//! let log = simulate(&trace, Algorithm::SlidingLog, "100/60s".parse()?)?;
//! assert_eq!((log.accepted, log.peak_window, log.leaked), (100, 100, 0));
//! # Ok::<(), ratesim::Error>(())
//! ```
//!
//! To decide one request at a time, use a [`RateLimiter`]. For several limits at once, see
//! [`Rules`]. Times are whole microseconds throughout.

#![warn(missing_docs)]

mod algorithm;
mod audit;
mod backend;
mod cli;
mod export;
mod figures;
mod fleet;
mod gateway;
mod library;
mod live;
mod logs;
mod model;
mod option_name;
mod play;
mod policy;
mod replay;
mod report;
mod run;
mod scenario;
mod study;
mod system;
#[cfg(test)]
mod testing;
mod trace;
mod upstream;
mod verify;

pub use algorithm::Algorithm;
pub use library::{
    RateLimiter, RuleSummary, Rules, RulesDecision, RulesLimiter, RulesSummary, Summary, Trace,
    TraceBuilder, simulate, simulate_rules,
};
pub use model::{Decision, Error, Quota as Policy};

/// The `ratesim` program, for its own binary. It is not for other callers.
#[doc(hidden)]
pub use cli::main as cli_main;
