//! Sends real requests to the user's server, and holds its replies against the policy.
//!
//! A request reached the limiter between its sending and its answer. A difference is reported only
//! if no such timing explains it, so a busy machine weakens the test but raises no false alarm.

mod plan;
mod probe;
mod replay;
mod schedule;
mod target;
