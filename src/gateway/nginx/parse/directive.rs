//! One directive as it was written, before anything is known of its meaning.

use crate::model::text::printable;
use crate::model::{Error, Place};

#[derive(Clone)]
pub struct Directive {
    pub name: String,
    pub arguments: Vec<String>,
    /// The block is `None` if the directive ends in a semicolon.
    pub block: Option<Vec<Directive>>,
    pub place: Place,
    pub span: Span,
}

/// Where a directive stands, in bytes.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Span {
    /// The file's number among those that were read.
    pub file: usize,
    pub start: usize,
    /// The place after its semicolon, or after the brace that opens its block.
    pub head_end: usize,
    pub end: usize,
}

impl Directive {
    pub fn children(&self) -> &[Self] {
        self.block.as_deref().unwrap_or_default()
    }

    /// The directives in the list that have this name.
    pub fn named<'a>(list: &'a [Self], name: &'a str) -> impl Iterator<Item = &'a Self> {
        list.iter().filter(move |directive| directive.name == name)
    }

    /// This directive and every one inside it, in the order in which they are written.
    pub fn with_all_inside(&self) -> Vec<&Self> {
        let inside = self.children().iter().flat_map(Self::with_all_inside);
        [self].into_iter().chain(inside).collect()
    }

    pub fn words(&self) -> Vec<&str> {
        self.arguments.iter().map(String::as_str).collect()
    }

    /// Says how the directive should be written.
    pub fn malformed(&self, example: &str) -> Error {
        self.place
            .blame(format!("write {} as in: {example}", printable(&self.name)))
    }
}
