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
    /// The plain text that every match begins with, which may be empty.
    pub beginning: Box<[u8]>,
    /// The number of each named group that is in use, and the variable that it sets.
    pub named_groups: Vec<(usize, VariableId)>,
}

impl Pattern {
    /// Finds the plain text after a leading `^`. With a `|` anywhere, a match may begin otherwise.
    pub fn beginning_of(expression: &str) -> Box<[u8]> {
        let rest = expression
            .strip_prefix('^')
            .filter(|rest| !rest.contains('|'));
        let rest = rest.unwrap_or_default().as_bytes();
        let is_plain = |byte: &&u8| byte.is_ascii_alphanumeric() || b"/-_".contains(byte);
        let plain = rest.iter().take_while(is_plain).count();
        // What follows the last character may make that optional.
        rest[..plain.saturating_sub(usize::from(plain < rest.len()))].into()
    }

    /// Rules most texts out far more quickly than PCRE2 can be called.
    #[inline]
    pub fn could_match(&self, text: &[u8]) -> bool {
        let start = text.get(..self.beginning.len());
        start.is_some_and(|start| start.eq_ignore_ascii_case(&self.beginning))
    }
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

#[test]
fn a_beginning_is_only_what_every_match_must_have() {
    for (expression, beginning) in [
        ("^/api/", "/api/"),
        ("^/apis?/", "/api"),
        ("^/a{0}b", "/"),
        ("^/a/|^/b/", ""),
        ("/api/", ""),
        ("^(?i)/a", ""),
    ] {
        assert_eq!(*Pattern::beginning_of(expression), *beginning.as_bytes());
    }
}
