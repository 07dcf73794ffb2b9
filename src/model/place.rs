//! Where in a file something was written.

use std::fmt;

use super::{Error, Message, bad_input};

/// A line of a file, kept so that a fault found later can still point to it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Place {
    /// The file and the line's number, as in `policy.toml:7`.
    pub name: String,
    pub line: String,
}

impl Place {
    /// Puts the place before the problem, and shows the line below both.
    pub fn blame(&self, problem: impl Into<Message>) -> Error {
        self.shown_under(bad_input!([problem.into()]).at(self))
    }

    pub fn shown_under(&self, error: Error) -> Error {
        if self.line.is_empty() {
            error
        } else {
            bad_input!([error.into_message(), format!("\n    {}", self.line)])
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
