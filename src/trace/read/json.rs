//! Walks one line of JSON and hands over its values by dotted path. Values stay as written, so a time
//! passes through no float, a key need not be UTF-8, and what comes before a cut still counts.

use std::borrow::Cow;

use serde::Deserializer;

use super::access_log::closing_quote;

const MAX_DEPTH: usize = 128;

#[derive(Debug, PartialEq, Eq)]
pub enum Flaw {
    CutOff,
    Malformed,
    TooDeep,
}

/// Calls `value` with the path and the text of every member that is not itself an object.
/// `path` is scratch space.
pub fn walk<'a>(line: &'a [u8], path: &mut Vec<u8>, value: impl FnMut(&[u8], &'a [u8])) -> Result<(), Flaw> {
    path.clear();
    let mut walker = Walker { line, at: 0, path, value };
    walker.object(1)?;
    if line[walker.at..].trim_ascii().is_empty() { Ok(()) } else { Err(Flaw::Malformed) }
}

struct Walker<'a, 'p, F> {
    line: &'a [u8],
    at: usize,
    path: &'p mut Vec<u8>,
    value: F,
}

impl<'a, F: FnMut(&[u8], &'a [u8])> Walker<'a, '_, F> {
    #[inline]
    fn peek(&mut self) -> Result<u8, Flaw> {
        loop {
            match *self.line.get(self.at).ok_or(Flaw::CutOff)? {
                b' ' | b'\t' => self.at += 1,
                byte => return Ok(byte),
            }
        }
    }

    #[inline]
    fn take(&mut self, byte: u8) -> Result<bool, Flaw> {
        let found = self.peek()? == byte;
        self.at += usize::from(found);
        Ok(found)
    }

    #[inline]
    fn expect(&mut self, byte: u8) -> Result<(), Flaw> {
        if self.take(byte)? { Ok(()) } else { Err(Flaw::Malformed) }
    }

    /// With its quotes.
    #[inline]
    fn string(&mut self) -> Result<&'a [u8], Flaw> {
        self.expect(b'"')?;
        let opening = self.at - 1;
        self.at = closing_quote(self.line, self.at).ok_or(Flaw::CutOff)? + 1;
        Ok(&self.line[opening..self.at])
    }

    fn object(&mut self, depth: usize) -> Result<(), Flaw> {
        self.expect(b'{')?;
        let parent = self.path.len();
        let mut ended = self.take(b'}')?;
        while !ended {
            let name = self.string()?;
            self.path.extend_from_slice(&unquote(name).ok_or(Flaw::Malformed)?);
            self.expect(b':')?;
            if self.peek()? == b'{' && depth < MAX_DEPTH {
                self.path.push(b'.');
                self.object(depth + 1)?;
            } else {
                let start = self.at;
                self.skip_value(depth)?;
                (self.value)(self.path, &self.line[start..self.at]);
            }
            self.path.truncate(parent);
            ended = self.take(b'}')?;
            if !ended {
                self.expect(b',')?;
            }
        }
        Ok(())
    }

    #[inline]
    fn skip_value(&mut self, depth: usize) -> Result<(), Flaw> {
        let mut open = 0;
        loop {
            match self.peek()? {
                b'"' => drop(self.string()?),
                b'[' | b'{' if depth + open >= MAX_DEPTH => return Err(Flaw::TooDeep),
                b'[' | b'{' => (open, self.at) = (open + 1, self.at + 1),
                b']' | b'}' if open > 0 => (open, self.at) = (open - 1, self.at + 1),
                b',' | b':' if open > 0 => self.at += 1,
                b'-' | b'0'..=b'9' | b't' | b'f' | b'n' => {
                    let in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
                    // A number at the very end may have lost digits.
                    self.at +=
                        self.line[self.at..].iter().position(|byte| !in_word(byte)).ok_or(Flaw::CutOff)?;
                }
                _ => return Err(Flaw::Malformed),
            }
            if open == 0 {
                return Ok(());
            }
        }
    }
}

/// A value as text; `None` for null. A list of strings, which is how Caddy logs a header, is joined as
/// the header was.
#[inline]
pub fn text_of(value: &[u8]) -> Option<Cow<'_, [u8]>> {
    match value {
        b"null" => None,
        [b'"', ..] => unquote(value),
        [b'[', ..] => match serde_json::from_slice::<Vec<String>>(value) {
            Ok(items) => Some(items.join(", ").into_bytes().into()),
            Err(_) => Some(value.into()),
        },
        _ => Some(value.into()),
    }
}

#[inline]
fn unquote(string: &[u8]) -> Option<Cow<'_, [u8]>> {
    struct Bytes;
    impl serde::de::Visitor<'_> for Bytes {
        type Value = Vec<u8>;
        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("a string")
        }
        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Vec<u8>, E> {
            Ok(bytes.to_vec())
        }
    }
    let inside = &string[1..string.len() - 1];
    if !inside.contains(&b'\\') {
        return Some(inside.into());
    }
    // nginx writes \x22 unless told escape=json. Left as written, such a value is still a distinct key.
    Some(
        serde_json::Deserializer::from_slice(string)
            .deserialize_bytes(Bytes)
            .map_or(inside.into(), Cow::Owned),
    )
}
