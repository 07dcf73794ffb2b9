//! A point that a log leaves open.

/// Routing tries each answer to the point, unless the user has given one.
#[derive(Clone, Copy)]
pub struct Open {
    pub doubt: usize,
    /// A hash of the question, which is the same in every configuration that asks it.
    pub question: u64,
    pub settled: Option<usize>,
}
