//! What ratesim asks of the operating system: child processes, scratch folders, signals, memory and TLS.

pub mod child;
pub mod interrupt;
pub mod memory;
mod scratch;
pub mod tls;

pub use scratch::ScratchFolder;
