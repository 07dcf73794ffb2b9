//! Host names such as `*.example.com`, which both `server_name` and `map` take.

use foldhash::HashMap;

/// Host names with a star at one end.
pub struct Wildcards<T> {
    /// `*.example.com` is kept as `.example.com`, and `www.*` as `www.`.
    by_part: HashMap<Vec<u8>, T>,
    /// The `example.com` that `.example.com` also stands for.
    bare: HashMap<Vec<u8>, T>,
}

impl<T> Default for Wildcards<T> {
    fn default() -> Self {
        Self {
            by_part: HashMap::default(),
            bare: HashMap::default(),
        }
    }
}

impl<T: Clone> Wildcards<T> {
    /// Returns false if the name is no wildcard. If a name is added twice, its first value stays.
    pub fn add(&mut self, name: &str, value: T) -> bool {
        if let Some(bare) = name.strip_prefix('.') {
            self.bare.entry(bare.into()).or_insert(value.clone());
        }
        let part = name.trim_matches('*');
        let is_a_wildcard = part != name || name.starts_with('.');
        if is_a_wildcard {
            self.by_part.entry(part.into()).or_insert(value);
        }
        is_a_wildcard
    }

    /// The longest name that starts with a star wins, and then the longest that ends with one.
    pub fn find(&self, host: &[u8]) -> Option<&T> {
        let dots = || memchr::memchr_iter(b'.', host);
        let endings = dots().map(|dot| &host[dot..]);
        let mut parts = endings.chain(dots().rev().map(|dot| &host[..=dot]));
        self.bare
            .get(host)
            .or_else(|| parts.find_map(|part| self.by_part.get(part)))
    }
}
