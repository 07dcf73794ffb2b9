//! What ratesim asks of the operating system: child processes, scratch folders, signals and TLS.

pub mod child;
pub mod interrupt;
mod scratch;
pub mod tls;

pub use scratch::ScratchFolder;
