//! The directives that nginx runs in order before the limiter: `if`, `set`, `return`, `rewrite` and
//! `break`.

use super::handling::Handling;
use super::text::{Pattern, Template, VariableId};

pub enum Instruction {
    Set(VariableId, Template),
    /// `set $args`, which changes the query itself.
    SetQuery(Template),
    /// Stands for a directive that only reads these variables. nginx then keeps their values.
    WorkOut(Template),
    Stop(Stop),
    /// In a location, an `if` that holds brings its own handling.
    If(Condition, Vec<Instruction>, Option<Box<Handling>>),
    Rewrite(Box<Rewrite>),
}

pub struct Condition {
    pub subject: Template,
    pub test: Test,
    pub is_negated: bool,
    /// A hash of the condition's text.
    pub question: u64,
}

pub enum Test {
    /// The subject is neither empty nor `0`.
    IsSet,
    Equals(Template),
    Matches(Pattern),
    /// The subject is a path at which one of these exists. The number is the doubt about that.
    Exists(&'static [FileKind], usize),
}

#[derive(Clone, Copy, PartialEq)]
pub enum FileKind {
    File,
    Folder,
}

pub struct Rewrite {
    pub pattern: Pattern,
    pub path: Template,
    pub query: Option<Template>,
    pub keeps_query: bool,
    /// How the script stops after this rewrite has matched. With `None`, the script goes on.
    pub stop: Option<Stop>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stop {
    /// The request stays in its location.
    Stay,
    /// The path has changed, so the location is looked for again.
    SearchAgain,
    /// The request ends with this status, unless an `error_page` takes it.
    Fail(u16),
    /// The answer is sent as it is.
    Send(u16),
}
