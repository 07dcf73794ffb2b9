//! Does for each request what nginx does before `limit_req`: it chooses the server, runs the
//! server's script, finds the location, runs the location's script, and works out the zones' keys.
//!
//! Whatever a log leaves unknown becomes a *doubt*, which the report names together with the
//! requests that it touches.

mod location;
mod request;
mod router;
mod script;
mod server;
mod target;
#[cfg(test)]
mod tests;
