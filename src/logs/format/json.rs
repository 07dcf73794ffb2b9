//! Walks one line of JSON and hands over its values by dotted path. Values stay as written, so a
//! time passes through no float, a key need not be UTF-8, and what comes before a cut still counts.
//!
//! It accepts what `serde_json` accepts, and one thing more: the `\x22` escapes that nginx writes.

use std::borrow::Cow;

use serde::Deserializer;
use wide::u8x16;

const MAX_DEPTH: usize = 128;

#[derive(Debug, PartialEq, Eq)]
pub enum Flaw {
    CutOff,
    Malformed,
    TooDeep,
}

/// Calls `value` with the path and the text of every member that is not itself an object.
/// `path` is scratch space.
pub fn walk<'a>(
    line: &'a [u8],
    path: &mut Vec<u8>,
    value: impl FnMut(&[u8], &'a [u8]),
) -> Result<(), Flaw> {
    path.clear();
    let mut walker = Walker {
        line,
        at: 0,
        path,
        value,
    };
    walker.object(1, true)?;
    if line[walker.at..].trim_ascii().is_empty() {
        Ok(())
    } else {
        Err(Flaw::Malformed)
    }
}

/// Whether a line that seems cut off ends with a whole record, which starts as the line itself
/// does.
pub fn ends_with_another_object(line: &[u8]) -> bool {
    let Some(first_name_end) = memchr::memchr_iter(b'"', line).nth(1) else {
        return false;
    };
    memchr::memmem::rfind(line, &line[..=first_name_end])
        .is_some_and(|start| walk(&line[start..], &mut Vec::new(), |_, _| {}).is_ok())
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
        if self.take(byte)? {
            Ok(())
        } else {
            Err(Flaw::Malformed)
        }
    }

    /// Consumes a string, and returns whether it has an escape.
    #[inline(always)]
    fn string(&mut self) -> Result<bool, Flaw> {
        self.expect(b'"')?;
        let mut has_an_escape = false;
        loop {
            self.at += plain_length(&self.line[self.at..]);
            match self.next_byte()? {
                b'"' => return Ok(has_an_escape),
                b'\\' => self.escape()?,
                _ => return Err(Flaw::Malformed),
            }
            has_an_escape = true;
        }
    }

    /// Consumes a member's name, and adds it to the path.
    #[inline(always)]
    fn name(&mut self) -> Result<(), Flaw> {
        self.peek()?;
        let opening = self.at;
        let has_an_escape = self.string()?;
        let name = &self.line[opening..self.at];
        if has_an_escape {
            self.path.extend_from_slice(&unquote(name))
        } else {
            self.path.extend_from_slice(&name[1..name.len() - 1])
        }
        Ok(())
    }

    #[inline]
    fn next_byte(&mut self) -> Result<u8, Flaw> {
        let byte = *self.line.get(self.at).ok_or(Flaw::CutOff)?;
        self.at += 1;
        Ok(byte)
    }

    /// Passes over what follows a backslash.
    fn escape(&mut self) -> Result<(), Flaw> {
        let hex_digits = match self.next_byte()? {
            b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't' => 0,
            b'x' => 2,
            b'u' => 4,
            _ => return Err(Flaw::Malformed),
        };
        for _ in 0..hex_digits {
            if !self.next_byte()?.is_ascii_hexdigit() {
                return Err(Flaw::Malformed);
            }
        }
        Ok(())
    }

    /// Walks an object. Inside a list `has_path` is false: members there have no path, so they are
    /// checked but not handed over.
    fn object(&mut self, depth: usize, has_path: bool) -> Result<(), Flaw> {
        self.expect(b'{')?;
        let parent = self.path.len();
        let mut ended = self.take(b'}')?;
        while !ended {
            self.name()?;
            self.expect(b':')?;
            if self.peek()? == b'{' && depth < MAX_DEPTH {
                self.path.push(b'.');
                self.object(depth + 1, has_path)?;
            } else {
                let start = self.at;
                self.skip_value(depth)?;
                if has_path {
                    self.hand_over(&self.line[start..self.at]);
                }
            }
            self.path.truncate(parent);
            ended = self.take(b'}')?;
            if !ended {
                self.expect(b',')?;
            }
        }
        Ok(())
    }

    /// A list of headers or cookies, each with a `name` and a `value`, gives a field for each name.
    #[inline(always)]
    fn hand_over(&mut self, text: &'a [u8]) {
        let may_have_names =
            text[0] == b'[' && (self.path.ends_with(b"headers") || self.path.ends_with(b"cookies"));
        if !may_have_names {
            return (self.value)(self.path, text);
        }
        let parent = self.path.len();
        for (name, value) in named_values(text) {
            self.path.push(b'.');
            self.path.extend(unquote(name).to_ascii_lowercase());
            (self.value)(self.path, value);
            self.path.truncate(parent);
        }
    }

    fn list(&mut self, depth: usize) -> Result<(), Flaw> {
        self.expect(b'[')?;
        let mut ended = self.take(b']')?;
        while !ended {
            self.skip_value(depth)?;
            ended = self.take(b']')?;
            if !ended {
                self.expect(b',')?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn skip_value(&mut self, depth: usize) -> Result<(), Flaw> {
        match self.peek()? {
            b'"' => self.string().map(drop),
            b'[' | b'{' if depth >= MAX_DEPTH => Err(Flaw::TooDeep),
            b'[' => self.list(depth + 1),
            b'{' => self.object(depth + 1, false),
            b't' => self.word(b"true"),
            b'f' => self.word(b"false"),
            b'n' => self.word(b"null"),
            _ => self.number(),
        }
    }

    fn word(&mut self, word: &[u8]) -> Result<(), Flaw> {
        for &letter in word {
            if self.next_byte()? != letter {
                return Err(Flaw::Malformed);
            }
        }
        Ok(())
    }

    #[inline]
    fn number(&mut self) -> Result<(), Flaw> {
        self.skip_one_of(b"-");
        if !self.skip_one_of(b"0") {
            self.digits()?;
        }
        if self.skip_one_of(b".") {
            self.digits()?;
        }
        if self.skip_one_of(b"eE") {
            self.skip_one_of(b"+-");
            self.digits()?;
        }
        // A number at the very end may have lost digits.
        if self.at < self.line.len() {
            Ok(())
        } else {
            Err(Flaw::CutOff)
        }
    }

    #[inline]
    fn digits(&mut self) -> Result<(), Flaw> {
        if !self.next_byte()?.is_ascii_digit() {
            return Err(Flaw::Malformed);
        }
        self.at += self.line[self.at..]
            .iter()
            .take_while(|byte| byte.is_ascii_digit())
            .count();
        Ok(())
    }

    #[inline]
    fn skip_one_of(&mut self, bytes: &[u8]) -> bool {
        let found = self
            .line
            .get(self.at)
            .is_some_and(|byte| bytes.contains(byte));
        self.at += usize::from(found);
        found
    }
}

/// The `name` and the `value` of each object in a list that is known to be well formed.
fn named_values(list: &[u8]) -> Vec<(&[u8], &[u8])> {
    let mut pairs = Vec::new();
    let (mut name, mut value) = (None, None);
    let mut walker = Walker {
        line: list,
        at: 1,
        path: &mut Vec::new(),
        value: |member: &[u8], text| {
            let text: &[u8] = text;
            match (member, text) {
                (b"name", &[b'"', ..]) => name = Some(text),
                (b"value", _) => value = Some(text),
                _ => {}
            }
            if name.is_some() && value.is_some() {
                pairs.extend(name.take().zip(value.take()));
            }
        },
    };
    while walker.object(1, true).is_ok() && walker.take(b',') == Ok(true) {}
    pairs
}

/// How many bytes come before the first quote, backslash or control character. The search reads 16
/// bytes at a time.
#[inline(always)]
fn plain_length(text: &[u8]) -> usize {
    let (chunks, rest) = text.as_chunks::<16>();
    for (index, &chunk) in chunks.iter().enumerate() {
        let chunk = u8x16::new(chunk);
        let is_control = chunk.min(u8x16::splat(0x1f)).simd_eq(chunk);
        let found =
            chunk.simd_eq(u8x16::splat(b'"')) | chunk.simd_eq(u8x16::splat(b'\\')) | is_control;
        if found.to_bitmask() != 0 {
            return 16 * index + found.to_bitmask().trailing_zeros() as usize;
        }
    }
    16 * chunks.len()
        + rest
            .iter()
            .take_while(|&&byte| !matches!(byte, b'"' | b'\\' | ..=0x1f))
            .count()
}

/// Returns a value as text, or `None` for null. Caddy logs a header as a list of strings, so such a
/// list is joined with commas, as in HTTP.
#[inline]
pub fn text_of(value: &[u8]) -> Option<Cow<'_, [u8]>> {
    match value {
        b"null" => None,
        [b'"', ..] => Some(unquote(value)),
        [b'[', ..] => match serde_json::from_slice::<Vec<String>>(value) {
            Ok(items) => Some(items.join(", ").into_bytes().into()),
            Err(_) => Some(value.into()),
        },
        _ => Some(value.into()),
    }
}

#[inline]
fn unquote(string: &[u8]) -> Cow<'_, [u8]> {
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
        return inside.into();
    }
    // nginx writes \x22 unless told escape=json. Left as written, such a value is still a distinct
    // key.
    serde_json::Deserializer::from_slice(string)
        .deserialize_bytes(Bytes)
        .map_or(inside.into(), Cow::Owned)
}
