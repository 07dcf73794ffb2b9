//! Text with variables in it, such as `$binary_remote_addr$uri`, and regular expressions.

use fancy_regex::Regex;

pub type VariableId = usize;

#[derive(Clone, Default)]
pub struct Template(pub Vec<Piece>);

#[derive(Clone)]
pub enum Piece {
    Text(String),
    Variable(VariableId),
    /// A numbered group of the last regular expression that matched.
    Group(usize),
}

pub struct Pattern {
    /// This is `None` if the expression uses a part of PCRE that ratesim lacks.
    pub regex: Option<Regex>,
    /// The number of each named group that is in use, and the variable that it sets.
    pub named_groups: Vec<(usize, VariableId)>,
    /// The doubt that is raised when the expression cannot be evaluated for a request.
    pub doubt: usize,
}
