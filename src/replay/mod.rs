//! Puts requests through a policy, in this process, and audits what became of them.
//!
//! Where every key is a client's own, the clients are independent and are replayed one by one,
//! which is fast: `by_key` does that for a plain policy, and `by_client` for any other. Otherwise
//! the requests go through `in_order`, and their outcomes are grouped by key afterwards. If
//! they do not fit in memory, that is done by `streamed`.

mod by_client;
mod by_key;
mod each_client;
mod footprint;
mod in_order;
mod ledger;
mod measure;
mod outcomes;
mod reach;
mod regroup;
mod rule_audit;
mod stacked;
mod streamed;
mod tally;
#[cfg(test)]
mod tests;
mod threads;

pub use by_client::ClientReplay;
pub use by_key::{Fate, replay_key};
pub use each_client::{Ending, replay_each_client, visit_each_client};
pub use footprint::{Footprint, Lifetime, MemoryPeak};
pub use in_order::{Decided, Settled, Wanted, in_time_order};
pub use ledger::{Ledger, Slot, Slots};
pub use measure::{Measured, audit_in_order, measure};
pub use outcomes::{AtUpstream, Outcome};
pub use reach::is_out_of_reach;
pub use rule_audit::RuleAudit;
