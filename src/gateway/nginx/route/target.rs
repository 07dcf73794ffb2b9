//! A request's target, as nginx tidies it before it looks for a location.

use std::borrow::Cow;

use crate::trace::field::path::{Slashes, is_tidy, resolve, split_host};

pub struct Target<'a> {
    /// The host, if the target is a whole URL.
    pub host: Option<&'a [u8]>,
    /// The path and the query as they were sent.
    pub as_sent: &'a [u8],
    undecoded_path: &'a [u8],
    pub query: &'a [u8],
}

impl<'a> Target<'a> {
    pub fn split(text: &'a [u8]) -> Self {
        let (host, mut as_sent) = split_host(text);
        if host.is_some() && as_sent.is_empty() {
            as_sent = b"/";
        }
        let before_fragment = as_sent
            .split(|&byte| byte == b'#')
            .next()
            .unwrap_or_default();
        let mut parts = before_fragment.splitn(2, |&byte| byte == b'?');
        Self {
            host,
            as_sent,
            undecoded_path: match parts.next().unwrap_or_default() {
                [] if host.is_some() => b"/",
                path => path,
            },
            query: parts.next().unwrap_or_default(),
        }
    }

    /// Returns `None` for a target that nginx answers with 400.
    pub fn path(&self, merges_slashes: bool) -> Option<Cow<'a, [u8]>> {
        let path = self.undecoded_path;
        if path.starts_with(b"/") && is_tidy(path) && !path.contains(&0) {
            return Some(path.into());
        }
        tidied(&decoded(path)?, merges_slashes).map(Cow::Owned)
    }

    pub fn has_doubled_slashes(&self) -> bool {
        self.path(true) != self.path(false)
    }
}

fn decoded(path: &[u8]) -> Option<Vec<u8>> {
    let is_an_escape = |after: &[u8]| {
        after
            .get(..2)
            .is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit))
    };
    let is_sound = path.split(|&byte| byte == b'%').skip(1).all(is_an_escape);
    let decoded: Vec<u8> = percent_encoding::percent_decode(path).collect();
    (is_sound && !decoded.contains(&0)).then_some(decoded)
}

/// Resolves doubled slashes, `.` and `..`. Returns `None` if the path climbs above the root.
fn tidied(path: &[u8], merges_slashes: bool) -> Option<Vec<u8>> {
    if !path.starts_with(b"/") {
        return None;
    }
    let slashes = if merges_slashes {
        Slashes::Merged
    } else {
        Slashes::Kept
    };
    let resolved = resolve(path, slashes);
    (!resolved.climbs_above_the_root).then_some(resolved.path)
}

/// The value of the first `name=value` in a list with this separator. The name's case is ignored.
pub fn value_in<'a>(list: &'a [u8], separator: u8, name: &str) -> &'a [u8] {
    let value = |pair: &'a [u8]| {
        let (key, rest) = pair.trim_ascii_start().split_at_checked(name.len())?;
        rest.strip_prefix(b"=")
            .filter(|_| key.eq_ignore_ascii_case(name.as_bytes()))
    };
    list.split(|&byte| byte == separator)
        .find_map(value)
        .unwrap_or_default()
}
