//! Turns the text of a configuration, and of the files that it includes, into directives.

mod directive;
mod includes;
mod syntax;
#[cfg(test)]
mod tests;

pub use directive::Directive;
pub use includes::{DUMP_HEADING, Expanded, expand};
