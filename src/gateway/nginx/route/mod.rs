//! Does for each request what nginx does, until nothing more can bear on its limits.
//!
//! A log leaves much open, such as which server took a request and which files exist. Wherever
//! that matters, the walk through the configuration makes a *guess*. The router repeats the walk
//! with other guesses, and so finds every way that the request may have gone.

mod address;
mod content;
mod guesser;
mod likeness;
mod limiter;
mod location;
mod phases;
mod request;
mod router;
mod script;
mod server;
mod target;
#[cfg(test)]
mod tests;
mod text;
mod variables;
