//! The Lua twins on real Redis or Valkey: private or the user's, standalone or a cluster.

mod deployment;
mod footprint;
mod key_names;
mod keyspace;
mod link;
mod replay;
mod script;
mod server;
mod slots;
mod socket;
mod store;
#[cfg(test)]
mod tests;

pub use deployment::Deployment;
pub use footprint::{Filling, growth};
pub use keyspace::Keyspace;
pub use link::Link;
pub use script::Script;
pub use slots::{SLOTS, shard_of_slot, slot_of};
pub use store::{REDIS, deploy};
