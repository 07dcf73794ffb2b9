//! Tries a user's program on the virtual clock, and says which algorithm it is or how it differs.
//!
//! ```text
//! trials ─▶ the program's answers ─▶ an algorithm that gives them all?
//!                                 └▶ else an imitation with quirks ─▶ a shrunk counterexample
//! ```

mod answers;
mod diagnose;
mod imitation;
mod process;
mod quirk;
mod request;
mod shrink;
#[cfg(test)]
mod tests;
mod trials;
