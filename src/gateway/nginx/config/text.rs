//! Text with variables in it, such as `$binary_remote_addr$uri`, and regular expressions.

use std::sync::Arc;

use pcre2::bytes::Regex;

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
    /// PCRE2 is the library that nginx uses, with the same limit on the work of one match.
    pub regex: Arc<Regex>,
    pub ignores_case: bool,
    /// The number of each named group that is in use, and the variable that it sets.
    pub named_groups: Vec<(usize, VariableId)>,
}

impl Template {
    pub fn variables(&self) -> impl Iterator<Item = VariableId> {
        self.0.iter().filter_map(|piece| match piece {
            Piece::Variable(variable) => Some(*variable),
            Piece::Text(_) | Piece::Group(_) => None,
        })
    }

    /// The text up to any query, if no variable is in that part.
    pub fn plain_path(&self) -> Option<&str> {
        match &self.0[..] {
            [Piece::Text(text), ..] if text.contains('?') => text.split('?').next(),
            [Piece::Text(text)] => Some(text),
            _ => None,
        }
    }
}
