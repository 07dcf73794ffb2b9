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
}

impl Directive {
    pub fn children(&self) -> &[Self] {
        self.block.as_deref().unwrap_or_default()
    }

    /// The directives in the list that have this name.
    pub fn named<'a>(list: &'a [Self], name: &'a str) -> impl Iterator<Item = &'a Self> {
        list.iter().filter(move |directive| directive.name == name)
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
