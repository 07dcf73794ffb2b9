//! Writes a whole policy for a gateway.
//!
//! Each target is three things: a list of what it cannot express, a model of how it counts what it
//! can, and a writer. The writers work from a [`Blueprint`], in which the trace's fields have
//! become parts of an HTTP request.

mod blueprint;
mod condition;
mod haproxy;
mod nginx;
mod overlap;
mod traefik;
mod usage;
