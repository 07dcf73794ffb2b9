//! What a configuration says about limiting, as plain data. [`read`] makes it from directives.
//!
//! A *doubt* is something that a log leaves open. The data holds each doubt as its index in
//! [`Configuration::doubts`].

mod block;
mod handling;
mod http;
mod index;
mod limits;
mod open;
pub mod read;
mod script;
mod server;
mod text;
mod variable;
mod wildcards;
mod zone;

pub use block::{Block, Form, OtherMethods, RealIp};
pub use handling::{Content, ErrorPage, Handling, Index, NewStatus, TryFiles};
pub use http::{Configuration, Files, Inputs};
pub use index::LocationIndex;
pub use limits::{BlockLimits, Limits, Places, Rates};
pub use open::Open;
pub use script::{Condition, FileKind, Instruction, Rewrite, Stop, Test};
pub use server::{Listener, Origin, Server, Servers};
pub use text::{Pattern, Piece, Template, VariableId};
pub use variable::{Geo, Input, Map, Source};
pub use zone::{Key, Zone};
