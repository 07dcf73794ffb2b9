//! The directives that nginx runs in order before the limiter: `if`, `set`, `return`, `rewrite` and
//! `break`.

use super::text::{Pattern, Template, VariableId};

pub enum Instruction {
    Set(VariableId, Template),
    Return(u16),
    Break,
    If(Condition, Vec<Instruction>),
    Rewrite(Box<Rewrite>),
    Doubt(usize),
}

pub struct Condition {
    pub subject: Template,
    pub test: Test,
    pub is_negated: bool,
}

pub enum Test {
    /// The subject is neither empty nor `0`.
    IsSet,
    Equals(Template),
    Matches(Pattern),
    /// The test is about a file. It is assumed to be false, and raises this doubt.
    Unknown(usize),
}

pub struct Rewrite {
    pub pattern: Pattern,
    pub path: Template,
    pub query: Option<Template>,
    pub keeps_query: bool,
    /// How the script ends after this rewrite has matched. With `None`, the script goes on.
    pub ending: Option<Ending>,
    pub doubt: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    /// The request stays in its location.
    Stay,
    /// The path has changed, so the location is looked for again.
    SearchAgain,
    Answered(u16),
}
