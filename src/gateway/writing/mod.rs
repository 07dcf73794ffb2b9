//! What the gateways' writers share. Those that see HTTP requests work from a [`Blueprint`], in which
//! the trace's fields have become parts of a request.

mod blueprint;
mod comments;
mod condition;
mod expression;
mod obstacles;
mod order;
mod overlap;
mod received;
mod translator;
mod usage;

pub use self::blueprint::{Blueprint, KeyPart, Limit, header_name};
pub use self::comments::{comment, under_comments};
pub use self::condition::{Check, Condition};
pub use self::expression::Dialect;
pub use self::obstacles::{Obstacles, algorithm_of, beyond_a_plain_bucket, counts_each_as_one};
pub use self::order::{Carrier, Choices, Fields, Memory, Order, Written};
pub use self::overlap::{fixed_start, may_overlap};
pub use self::received::see_as_received;
pub use self::translator::require_known_on_arrival;
pub use self::usage::Usage;
