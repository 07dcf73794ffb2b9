//! Real stores, which repeat the decisions that were made in memory and so prove them.
//!
//! A store is a folder here and a line in [`STORES`]. The rest of the program sees a [`StoreKind`]
//! before the store starts, and a [`Store`] afterwards.

mod live_accounts;
pub mod memcached;
mod mismatch;
mod on_failure;
mod prefix;
mod private;
pub mod redis;
mod socket;
mod store;
#[cfg(test)]
mod tests;

pub use mismatch::Mismatches;
pub use on_failure::OnFailure;
pub use store::{Backend, Call, Calls, Servers, ShardLoad, Store, StoreKind};

/// The first store is the one that a run tries when the user names none.
pub const STORES: &[&StoreKind] = &[&redis::REDIS, &memcached::MEMCACHED];
