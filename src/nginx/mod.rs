//! Reads an nginx configuration as a policy.
//!
//! ```text
//! files ─▶ directives ─▶ zones, servers and variables ─▶ a rule for each zone, and a router
//! ```
//!
//! The router does for each request what nginx does before `limit_req`: it chooses the server, runs
//! its script, finds the location, runs that one's script, and works out the zones' keys. Whatever
//! it cannot know becomes a *doubt*, which the report names with the requests that it touches.

mod files;
mod geo;
mod map;
mod pattern;
mod request;
mod syntax;
mod target;
mod template;
mod variables;
