//! Reads directives into a [`Configuration`](super::Configuration), with a file for each kind.

mod geo;
mod http;
mod limit_conn;
mod location;
mod map;
mod reader;
mod script;
mod server;
mod settings;
#[cfg(test)]
pub mod tests;
mod text;
mod unseen;
mod values;
mod variables;
mod zones;

pub use http::read_http;
