//! Finds the locations that could match a path, without going through all of a block's.

use foldhash::HashMap;
use smallvec::SmallVec;

use super::block::{Block, Form};
use crate::gateway::writing::fixed_start;

/// Few locations fit one path, so their places take no allocation.
pub type Places = SmallVec<[usize; 8]>;

/// The places of locations in their block, by the text that a path must begin with.
#[derive(Default)]
struct ByBeginning {
    places: HashMap<Box<[u8]>, Vec<usize>>,
    /// The different lengths of those texts, in ascending order.
    lengths: Vec<usize>,
}

impl ByBeginning {
    fn add(&mut self, beginning: &[u8], place: usize) {
        self.places.entry(beginning.into()).or_default().push(place);
        if let Err(at) = self.lengths.binary_search(&beginning.len()) {
            self.lengths.insert(at, beginning.len());
        }
    }

    /// The places are in the order in which the locations are written.
    fn fitting(&self, path: &[u8]) -> Places {
        let beginnings = self.lengths.iter().map_while(|&length| path.get(..length));
        let places = beginnings.filter_map(|beginning| self.places.get(beginning));
        let mut all = Places::new();
        places.for_each(|places| all.extend_from_slice(places));
        all.sort_unstable();
        all
    }
}

#[derive(Default)]
pub struct LocationIndex {
    paths: ByBeginning,
    /// These beginnings are in lower case, since an expression may ignore case.
    regexes: ByBeginning,
}

impl LocationIndex {
    pub fn of(locations: &[(Form, Block)]) -> Self {
        let mut index = Self::default();
        for (place, (form, _)) in locations.iter().enumerate() {
            match form {
                Form::Exact(path) | Form::Prefix(path, _) => {
                    index.paths.add(path.as_bytes(), place)
                }
                Form::Regex(pattern) => {
                    let beginning = beginning_of(pattern.regex.as_str());
                    index.regexes.add(&beginning.to_ascii_lowercase(), place);
                }
                Form::Named(_) => {}
            }
        }
        index
    }

    /// The exact and prefix locations with which the path begins, or that add only a slash to it.
    pub fn paths_near(&self, path: &[u8]) -> Places {
        self.paths.fitting(&[path, b"/"].concat())
    }

    pub fn regexes_for(&self, path: &[u8]) -> Places {
        self.regexes.fitting(&path.to_ascii_lowercase())
    }
}

/// The text that every match begins with, which may be empty.
fn beginning_of(expression: &str) -> &[u8] {
    fixed_start(expression).unwrap_or_default().as_bytes()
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
        ("^/a(?#a comment)?", "/"),
    ] {
        assert_eq!(*beginning_of(expression), *beginning.as_bytes());
    }
}
