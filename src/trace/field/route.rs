//! A *route* is a path with its identifiers folded, as `/items/*` is for `/items/42`.

use foldhash::HashMap;

/// The segment that stands for any one segment, and the last one that stands for any number more.
pub const ANY: &[u8] = b"*";
pub const THE_REST: &[u8] = b"**";

const MOST_SEGMENTS: usize = 6;
const LONGEST_WORD: usize = 32;
/// These keep the routes few, however many different paths there are.
const MOST_CHILDREN: usize = 300;
const MOST_NODES: usize = 10_000;

/// A word may have a digit, as `oauth2` and `v10` do. Anything with more is an identifier.
fn is_an_identifier(segment: &[u8]) -> bool {
    let digits = segment.iter().filter(|byte| byte.is_ascii_digit()).count();
    let is_a_version = matches!(segment, [b'v', rest @ ..] if rest.len() == digits && digits <= 2);
    let is_a_word = digits == 0 || digits == 1 && segment.len() > 1 || is_a_version;
    !is_a_word || segment.len() > LONGEST_WORD || segment == THE_REST
}

/// The segments of a path or a route that starts with a slash.
pub fn segments(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.split(|&byte| byte == b'/').skip(1)
}

/// Folds the identifiers that show by their spelling. What is not a path has an empty route.
pub fn write_route(path: &[u8], route: &mut Vec<u8>) {
    if !path.starts_with(b"/") {
        return;
    }
    for (depth, segment) in segments(path).enumerate() {
        route.push(b'/');
        if depth == MOST_SEGMENTS {
            return route.extend(THE_REST);
        }
        route.extend(if is_an_identifier(segment) {
            ANY
        } else {
            segment
        });
    }
}

/// Folds the identifiers that look like words, once there are too many of them in one place.
#[derive(Clone, Default)]
pub struct RouteTree {
    /// Every start of a route that has been kept, with how many segments have followed it.
    children: HashMap<Vec<u8>, usize>,
}

impl RouteTree {
    pub fn fold(&mut self, route: &[u8]) -> Vec<u8> {
        let mut folded = Vec::new();
        for segment in segments(route) {
            let parent = folded.len();
            folded.push(b'/');
            folded.extend(segment);
            if self.children.contains_key(&folded) {
                continue;
            }
            if self.children.len() >= MOST_NODES {
                folded.truncate(parent + 1);
                folded.extend(THE_REST);
                break;
            }
            let siblings = self.children.entry(folded[..parent].to_vec()).or_default();
            if *siblings >= MOST_CHILDREN {
                folded.truncate(parent + 1);
                folded.extend(ANY);
            } else {
                *siblings += 1;
            }
            self.children.entry(folded.clone()).or_default();
        }
        folded
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn identifiers_are_folded_and_words_are_kept() {
        for (path, expected) in [
            ("/api/v2/items/42/reviews", "/api/v2/items/*/reviews"),
            ("/oauth2/token", "/oauth2/token"),
            ("/u/3f2a9c1e-77b0/", "/u/*/"),
            ("/page/7", "/page/*"),
            ("/a/b/c/d/e/f/g/h", "/a/b/c/d/e/f/**"),
            ("*", ""),
        ] {
            let mut route = Vec::new();
            write_route(path.as_bytes(), &mut route);
            assert_eq!(String::from_utf8_lossy(&route), expected);
        }
    }
}
