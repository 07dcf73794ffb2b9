//! Puts requests through a set of rules, in this process.
//!
//! ```text
//! request ─▶ selector ─▶ a key for each rule ─▶ check all ─▶ charge all ─▶ outcome ─▶ audit
//! ```
//!
//! [`Applying::admit`] makes every decision. Requests reach it in one of two orders: key by key
//! where all the rules share a key, which is fast, and otherwise in time order.

mod by_key;
mod decide;
mod footprint;
mod in_order;
mod measure;
mod outcomes;
#[cfg(test)]
mod tests;

pub use by_key::{Fate, is_out_of_reach, replay_key};
pub(crate) use decide::with_states;
pub use decide::{Applying, RuleState, fresh_states};
pub use footprint::{Charge, Footprint, Lifetime, MemoryPeak, Slot};
pub use in_order::{Decided, Wanted, in_time_order};
pub use measure::{Measured, count_clients, measure};
pub use outcomes::{Outcome, audit_outcomes};
