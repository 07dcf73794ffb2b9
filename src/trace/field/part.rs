//! The part of a field's text that counts, in its one spelling.

use std::borrow::Cow;

use super::names::{may_hold_an_address, same_name};
use super::{address, path};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Whole,
    /// The client's address, with any port removed.
    Address,
    /// The client's address, from a field that always ends in a port.
    AddressBeforePort,
    /// `Method`, `Url` and `Path` are parts of a request line such as `GET /a?b HTTP/1.1`. The last
    /// two also work on a bare URL. The URL is as it was sent, and the path as servers route it.
    Method,
    Url,
    Path,
    /// A path that the server decoded and tidied before it logged it, as nginx's `$uri` is.
    RoutedPath,
    /// A path, to which the query is joined if the log has that in a field of its own.
    PathAndQuery,
}

impl Part {
    /// The part that counts in a field with this name.
    pub fn by_name(name: &str) -> Self {
        if may_hold_an_address(name) {
            Self::Address
        } else if same_name(name, "path") {
            Self::Path
        } else {
            Self::Whole
        }
    }

    #[inline]
    pub fn of(self, value: &[u8]) -> Cow<'_, [u8]> {
        match self {
            Self::Whole | Self::RoutedPath | Self::PathAndQuery => value.into(),
            Self::Address => address::canonical(address::client(value)),
            Self::AddressBeforePort => address::canonical(address::without_last_port(value)),
            Self::Method => value
                .split(|&byte| byte == b' ')
                .next()
                .unwrap_or(value)
                .into(),
            Self::Url => url_in(value).into(),
            Self::Path => path::routed(target_in(value)),
        }
    }
}

/// The target of a request line, or the whole text if it is no such line.
#[inline]
fn target_in(text: &[u8]) -> &[u8] {
    let ends_a_method = |byte: &u8| matches!(byte, b' ' | b'/' | b'a'..=b'z');
    let after_the_method = text.iter().position(ends_a_method).map(|end| &text[end..]);
    match after_the_method {
        Some([b' ', rest @ ..]) => &rest[..memchr::memchr(b' ', rest).unwrap_or(rest.len())],
        _ => text,
    }
}

/// HTTP/2 and HTTP/3 send the host apart from the target, but HAProxy logs the two as one URL.
#[inline]
fn url_in(text: &[u8]) -> &[u8] {
    let target = target_in(text);
    let is_sent_apart = || {
        [b" HTTP/2.0", b" HTTP/3.0"]
            .iter()
            .any(|end| text.ends_with(*end))
    };
    if !target.starts_with(b"/") && is_sent_apart() {
        path::split_host(target).1
    } else {
        target
    }
}

/// Writes one part of a compound key. A `|` or `\` in it is escaped, so that different parts never
/// give one key.
pub fn write_key_part(part: &[u8], key: &mut Vec<u8>) {
    for &byte in part {
        if matches!(byte, b'|' | b'\\') {
            key.push(b'\\');
        }
        key.push(byte);
    }
}
