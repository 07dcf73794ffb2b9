//! What a configuration says about limiting, as plain data. [`read`] makes it from directives.
//!
//! A *doubt* is something that could make a prediction wrong. The data holds each doubt as its
//! index in [`Configuration::doubts`].

mod block;
mod http;
pub mod read;
mod script;
mod server;
mod text;
mod variable;
mod wildcards;
mod zone;

pub use block::{Block, Detour, Form, Unlogged};
pub use http::Configuration;
pub use script::{Condition, Ending, Instruction, Rewrite, Test};
pub use server::{Listener, Server, Servers};
pub use text::{Pattern, Piece, Template, VariableId};
pub use variable::{Geo, Input, Map, Source};
pub use zone::{Key, Zone};
