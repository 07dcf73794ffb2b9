//! The audit measures how well a limiter kept to its limit. It sees only requests and what became
//! of them, and never imports an algorithm, so a bug in an algorithm cannot also hide itself here.
//! Audits of disjoint sets of keys can be merged in any order, with the same result.

mod auditor;
mod client_list;
mod episode;
mod gauge;
mod overflow;
mod peak;
mod running;
mod settled;
#[cfg(test)]
mod tests;
mod throttled;
mod timeline;

pub use auditor::{Audit, Detail, Scratch, Served, SpanPeak};
pub use client_list::{ClientList, Entry};
pub use episode::{Episode, Stretch};
pub use gauge::{Gauge, Instants};
pub use overflow::Overflow;
pub use peak::{peak, peak_above};
pub use running::RunningAudit;
pub use settled::{HeldAndUsed, SettledAudit, SettledFate, SettledRequest};
pub use throttled::{Throttled, ThrottledList, throttled_clients};
pub use timeline::{Grid, Timeline};
