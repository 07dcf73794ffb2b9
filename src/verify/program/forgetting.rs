//! Measures how many other keys it takes for a program to forget one.

use super::process::Program;
use super::request::Request;
use super::trials::{CROWD, Setup, fill_and_return};
use crate::model::Result;

/// Returns the fewest other keys after which a full key has room again, and the requests that
/// show it.
pub fn smallest_crowd(program: &Program, setup: Setup) -> Result<(usize, Vec<Request>)> {
    let (mut remembers, mut forgets) = (0, CROWD);
    while forgets - remembers > 1 {
        let others = remembers.midpoint(forgets);
        let exchange = program.ask(&fill_and_return(setup, others))?;
        if exchange.answers.last().is_some_and(|last| last.accepted) {
            forgets = others;
        } else {
            remembers = others;
        }
    }
    Ok((forgets, fill_and_return(setup, forgets)))
}
