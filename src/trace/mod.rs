//! A trace is a list of requests, generated or read from files. It is stored in columns, with each
//! key's name replaced by a number (interned), either whole in memory or split by key on disk.

mod batch;
mod budget;
mod collector;
mod columns;
mod counting_sort;
pub mod extras;
pub mod field;
pub mod generate;
mod grouped;
mod keys;
mod name;
mod rewrite;
mod runs;
mod spill;
mod spread;
mod workload;
mod write;

pub use batch::{Batch, MAX_KEY_BYTES};
pub use budget::{Budget, Watch};
pub use collector::{Collector, add_costs};
pub use columns::{Columns, Request};
pub use grouped::{Grouped, KeyHistory, Requests, RowsByKey};
pub use keys::{KeyId, KeyTable};
pub use name::Name;
pub use spill::{Regrouper, disk_error};
pub use workload::{Facts, Workload};
pub use write::{io_error, write_csv};

/// The key of every request when keys are not told apart.
pub const ONE_KEY: &[u8] = b"all";
