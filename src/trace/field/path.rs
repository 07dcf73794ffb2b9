//! A request's path as servers route it, so that all the spellings of one path are the same text.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};

/// Takes the path from a target, and decodes and tidies it. `http://host//log%69n?a` gives `/login`.
/// Text that is no path, such as `*` or `-`, stays as it is.
#[inline]
pub fn routed(target: &[u8]) -> Cow<'_, [u8]> {
    if target.starts_with(b"/") && is_tidy(target) {
        return target.into();
    }
    let (_, path_and_query) = split_host(target);
    let end = memchr::memchr2(b'?', b'#', path_and_query).unwrap_or(path_and_query.len());
    match &path_and_query[..end] {
        // A whole URL may end with its host.
        [] if path_and_query.len() < target.len() => b"/".into(),
        path @ [b'/', ..] => respelled(path),
        _ => target.into(),
    }
}

/// Whether the text has no query, no escape and no segment to resolve, as most targets have not.
#[inline]
pub fn is_tidy(text: &[u8]) -> bool {
    let mut follows_a_slash = false;
    text.iter().all(|&byte| {
        let is_special = matches!(byte, b'%' | b'\\' | b'?' | b'#');
        let may_be_resolved = follows_a_slash & matches!(byte, b'/' | b'.');
        follows_a_slash = byte == b'/';
        !(is_special | may_be_resolved)
    })
}

/// Decodes and tidies a path that has no host or query.
#[inline]
pub fn respelled(path: &[u8]) -> Cow<'_, [u8]> {
    if is_tidy(path) || !path.starts_with(b"/") {
        return path.into();
    }
    let sent = without_log_escapes(path);
    let decoded: Cow<[u8]> = percent_encoding::percent_decode(&sent).into();
    resolve(&decoded, Slashes::Merged).path.into()
}

/// Splits a whole URL into its host and what follows. Any other target has no host.
#[inline]
pub fn split_host(target: &[u8]) -> (Option<&[u8]>, &[u8]) {
    let scheme = target
        .iter()
        .take_while(|byte| byte.is_ascii_alphanumeric())
        .count();
    let Some(rest) = target[scheme..].strip_prefix(b"://").filter(|_| scheme > 0) else {
        return (None, target);
    };
    let (host, after) =
        rest.split_at(memchr::memchr3(b'/', b'?', b'#', rest).unwrap_or(rest.len()));
    (Some(host), after)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Slashes {
    Merged,
    Kept,
}

pub struct Resolved {
    pub path: Vec<u8>,
    /// Whether a `..` was dropped because the path was already at the root.
    pub climbs_above_the_root: bool,
}

/// Resolves `.` and `..` in a path that starts with a slash.
pub fn resolve(path: &[u8], slashes: Slashes) -> Resolved {
    let mut tidy = Vec::with_capacity(path.len());
    tidy.push(b'/');
    let mut climbs_above_the_root = false;
    for segment in path[1..].split_inclusive(|&byte| byte == b'/') {
        match segment {
            b"." | b"./" => {}
            b"/" if slashes == Slashes::Merged => {}
            b".." | b"../" => match memchr::memrchr(b'/', &tidy[..tidy.len() - 1]) {
                Some(parent) => tidy.truncate(parent + 1),
                None => climbs_above_the_root = true,
            },
            _ => tidy.extend(segment),
        }
    }
    Resolved {
        path: tidy,
        climbs_above_the_root,
    }
}

/// Undoes a log's escapes. nginx and Apache write `\x22` where the request had a quote.
#[inline]
pub fn without_log_escapes(logged: &[u8]) -> Cow<'_, [u8]> {
    static ESCAPE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\\x([[:xdigit:]]{2})").expect("it is a sound expression"));
    // Nearly no field has an escape. A loop with no branch shows that most quickly for short ones.
    if !logged
        .iter()
        .fold(false, |found, &byte| found | (byte == b'\\'))
    {
        return logged.into();
    }
    ESCAPE.replace_all(logged, |escape: &Captures| {
        let digits = String::from_utf8_lossy(&escape[1]);
        [u8::from_str_radix(&digits, 16).expect("they are hexadecimal digits")]
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_path_gives_the_path() {
        for (target, path) in [
            ("/login?next=/a/../b", "/login"),
            ("/login#top", "/login"),
            ("/log%69n", "/login"),
            ("///login", "/login"),
            ("/./static/%2e%2E%2Flogin", "/login"),
            ("/../../login", "/login"),
            ("HTTPS://shop.example:443/login", "/login"),
            ("http://shop.example?a=/b", "/"),
            ("/a/b/..", "/a/"),
            ("/a/.well-known/...", "/a/.well-known/..."),
            ("/log%2569n", "/log%69n"),
            ("/a%3Fb+c/100%", "/a?b+c/100%"),
            (r"/caf\xC3\xa9", "/café"),
            ("*", "*"),
            ("", ""),
        ] {
            assert_eq!(routed(target.as_bytes()), path.as_bytes(), "{target}");
        }
    }
}
