//! The Rust algorithms as clients of a real Memcached, which has no scripts.

mod client;
mod deployment;
mod item;
mod link;
mod replay;
mod server;
mod store;

pub use client::Client;
pub use deployment::Deployment;
pub use item::{Keyspace, Method};
pub use store::{MEMCACHED, deploy};
