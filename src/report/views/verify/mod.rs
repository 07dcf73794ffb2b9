//! The three forms of `ratesim verify`.

mod log;
mod program;
mod sensitivity;
mod server;
mod server_findings;

pub use log::verify_log;
pub use program::verify_program;
pub use server::verify_server;

/// The fields that open the result of every form.
#[derive(serde::Serialize)]
struct Match<A> {
    matches: bool,
    /// The algorithm that was matched, if any.
    algorithm: Option<A>,
    closest: A,
}

impl<A: Copy> Match<A> {
    fn new(matches: bool, closest: A) -> Self {
        Self {
            matches,
            algorithm: matches.then_some(closest),
            closest,
        }
    }
}
