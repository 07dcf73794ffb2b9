//! What the gateways' writers share. Those that see HTTP requests work from a [`Blueprint`], in which
//! the trace's fields have become parts of a request.

mod blueprint;
mod comments;
mod condition;
mod hosts;
mod obstacles;
mod order;
mod overlap;
mod usage;

pub use self::blueprint::{Blueprint, KeyPart, Limit, header_name};
pub use self::comments::{comment, under_comments};
pub use self::condition::{Check, Condition, as_bytes};
pub use self::hosts::OddHosts;
pub use self::obstacles::{algorithm_of, beyond_a_plain_bucket, counts_each_as_one};
pub use self::order::{Carrier, Fields, Memory, Order, Written};
pub use self::overlap::may_overlap;
pub use self::usage::Usage;
