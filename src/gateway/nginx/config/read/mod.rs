//! Reads directives into a [`Configuration`](super::Configuration), with a file for each kind.

mod faults;
mod geo;
mod handling;
mod http;
mod limits;
mod location;
mod map;
mod origins;
mod points;
mod reader;
mod real_ip;
mod script;
mod server;
mod settings;
#[cfg(test)]
pub mod tests;
mod text;
mod values;
mod variables;
mod zones;

pub use http::read_http;
pub use variables::ROOT;
