//! Who sends what: a log's routes, the keys that it offers, and the clients that stand out.
//!
//! `traffic` lays the log out as a table, `behaviour` measures a key's requests, `judge` weighs the
//! evidence against the key, and `suspects` keeps the lists. No route or client is known by its name.

mod behaviour;
mod evidence;
mod findings;
mod judge;
mod members;
mod routes;
mod suspects;
mod traffic;

pub use self::behaviour::{commonest, peak_of};
pub use self::evidence::{Heavy, Suspect};
pub use self::findings::{Findings, Portrait, RouteOfAKey};
pub use self::members::{Label, Members};
pub use self::routes::{Routes, expression_for};
pub use self::traffic::{KeyKind, Keying, Traffic, add_fields_to, add_keys_to};
use crate::model::{Progress, Result};
use crate::policy::Classes;
use crate::trace::Workload;

/// The memory that a survey keeps for each request, besides the trace's own.
pub const BYTES_PER_REQUEST: u64 = 64;

pub struct Survey<'a> {
    pub traffic: Traffic<'a>,
    /// The suspects, the one with the most requests first.
    pub suspects: Vec<Suspect>,
    pub heavy: Vec<Heavy>,
    pub members: Members,
    /// For each row, the suspect that sent it.
    pub labels: Vec<Label>,
}

/// The trace must have been loaded with all that `add_fields_to` asks for.
pub fn survey<'a>(
    workload: &'a Workload,
    classes: &Classes,
    progress: &dyn Progress,
) -> Result<Survey<'a>> {
    suspects::find(Traffic::of(workload)?, classes, progress)
}
