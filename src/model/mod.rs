//! Small validated types, and the words and units that every other layer shares.

mod cache;
pub mod child;
mod decision;
mod error;
mod fingerprint;
mod histogram;
pub mod interrupt;
mod message;
mod micros;
mod option_name;
pub mod parse;
mod place;
mod policy;
mod progress;
pub mod random;
mod scratch;
pub mod text;
pub mod time;
pub mod tls;

pub use cache::{prefetch, prefetch_whole};
pub use decision::{Decision, HttpReply};
pub use error::{Error, ErrorKind, Result};
pub(crate) use error::{bad_input, failed};
pub use fingerprint::Fingerprint;
pub use histogram::Histogram;
pub use message::Message;
pub(crate) use message::message;
pub use micros::Micros;
pub use option_name::{Mention, OptionName};
pub use place::Place;
pub use policy::{MAX_AMOUNT, Policy, Rate, check_request};
pub use progress::{Progress, Silent};
pub use scratch::ScratchFolder;
pub use time::{Clock, Span};
