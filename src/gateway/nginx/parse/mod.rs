//! Turns the text of a configuration, and of the files that it includes, into directives.

mod directive;
mod files;
mod includes;
mod syntax;
#[cfg(test)]
mod tests;

pub use directive::{Directive, Span};
pub use files::DUMP_HEADING;
pub use includes::{Expanded, expand};
