//! Holds a limiter that is not ratesim's against the model.

pub mod program;
