//! Small validated types, and the words and units that every other layer shares.

mod cache;
mod decision;
mod error;
mod fingerprint;
mod histogram;
mod message;
mod micros;
pub mod parse;
mod place;
mod progress;
mod quota;
pub mod random;
pub mod text;
pub mod time;

pub use cache::{prefetch, prefetch_whole};
pub use decision::{Decision, HttpReply};
pub use error::{Error, ErrorKind, Result};
pub(crate) use error::{bad_input, failed};
pub use fingerprint::Fingerprint;
pub use histogram::Histogram;
pub(crate) use message::message;
pub use message::{Mention, Message};
pub use micros::Micros;
pub use place::Place;
pub use progress::{Progress, Silent};
pub use quota::{DEFAULT_SUB_WINDOWS, MAX_AMOUNT, Quota, Rate, check_request};
pub use time::{Clock, Span};
