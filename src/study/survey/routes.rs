//! A log's routes, and the expression that matches the paths of one.

use std::collections::BTreeMap;

use crate::trace::field::route::{ANY, THE_REST, segments};
use crate::trace::{KeyId, KeyTable};

/// With more different segments than this in one place, the rare ones are taken for identifiers.
const MOST_WORDS: usize = 100;
const TIMES_THE_MEDIAN: u64 = 10;

pub struct Routes {
    /// The first is empty, for the requests that have no path.
    pub names: KeyTable,
    pub of_row: Vec<KeyId>,
}

impl Routes {
    /// `as_read` names the routes in `of_row`, in which some identifiers still look like words.
    pub fn of(as_read: &KeyTable, mut of_row: Vec<KeyId>) -> Self {
        let mut counts = vec![0; as_read.len()];
        of_row.iter().for_each(|&route| counts[route as usize] += 1);
        let all =
            (0..as_read.len() as KeyId).map(|route| Vec::from_iter(segments(as_read.name(route))));
        let mut all = Vec::from_iter(all);
        for depth in 0..all.iter().map(Vec::len).max().unwrap_or(0) {
            fold_rare_words(&mut all, &counts, depth);
        }
        let mut names = KeyTable::default();
        let name = |segments: &Vec<&[u8]>| {
            Vec::from_iter(
                segments
                    .iter()
                    .flat_map(|segment| [b"/", *segment].concat()),
            )
        };
        let ids = Vec::from_iter(all.iter().map(|segments| names.intern(&name(segments))));
        for route in &mut of_row {
            *route = ids[*route as usize];
        }
        Self { names, of_row }
    }

    pub fn are_known(&self) -> bool {
        self.names.len() > 1
    }
}

fn fold_rare_words(routes: &mut [Vec<&[u8]>], counts: &[u64], depth: usize) {
    let mut siblings = BTreeMap::<Vec<&[u8]>, BTreeMap<&[u8], u64>>::new();
    for (route, count) in routes
        .iter()
        .zip(counts)
        .filter(|(route, _)| route.len() > depth)
    {
        *siblings
            .entry(route[..depth].to_vec())
            .or_default()
            .entry(route[depth])
            .or_default() += count;
    }
    siblings.retain(|_, words| words.len() > MOST_WORDS);
    for words in siblings.values_mut() {
        let mut counts = Vec::from_iter(words.values().copied());
        counts.sort_unstable();
        words.retain(|_, count| *count < TIMES_THE_MEDIAN * counts[counts.len() / 2]);
    }
    for route in routes.iter_mut().filter(|route| route.len() > depth) {
        let rare = siblings.get(&route[..depth]);
        if route[depth] != THE_REST && rare.is_some_and(|rare| rare.contains_key(route[depth])) {
            route[depth] = ANY;
        }
    }
}

/// A regular expression, with no anchors, for the paths of a route. It matches the route itself too.
pub fn expression_for(route: &[u8]) -> String {
    let literal = |&byte: &u8| match byte {
        b'.' => "\\.".into(),
        _ if byte.is_ascii_alphanumeric() || b"-_~".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\x{byte:02X}"),
    };
    let segment = |segment: &[u8]| match segment {
        ANY => "/[^/]+".to_owned(),
        THE_REST => "/.*".to_owned(),
        word => format!("/{}", String::from_iter(word.iter().map(literal))),
    };
    segments(route).map(segment).collect()
}
