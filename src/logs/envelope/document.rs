//! Converts a JSON array, indented JSON objects or a HAR file into one object a line.

use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::sync::LazyLock;

use regex::bytes::Regex;
use serde::Deserialize;
use serde_json::Value;

use crate::logs::source::input::Input;
use crate::model::bad_input;

#[derive(Clone, Copy)]
pub enum Document {
    Objects,
    Har,
}

impl Document {
    pub fn beginning_with(sample: &[u8]) -> Option<Self> {
        static HAR: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"^\s*\{\s*"log"\s*:\s*\{\s*"(version|creator|browser|pages|entries)""#)
                .expect("it is valid")
        });
        static OBJECTS: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"^\s*(\[\s*[{\]]|\{[ \t]*[\r\n])").expect("it is valid"));
        if HAR.is_match(sample) {
            Some(Self::Har)
        } else {
            OBJECTS.is_match(sample).then_some(Self::Objects)
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Objects => "one document",
            Self::Har => "a HAR file",
        }
    }

    /// Puts each entry on one line, so that a line's number is also the entry's number.
    pub fn into_lines<'a>(self, input: Input<'a>) -> io::Result<Input<'a>> {
        let input = BufReader::with_capacity(1 << 16, input);
        Ok(match self {
            Self::Objects => Box::new(ObjectLines {
                input,
                state: Splitter::default(),
            }),
            Self::Har => Box::new(Cursor::new(har_lines(input)?)),
        })
    }
}

/// A browser's recording is small once the bodies are gone, so it is read whole.
fn har_lines(input: impl Read) -> io::Result<String> {
    #[derive(Deserialize)]
    struct Har {
        log: Log,
    }
    #[derive(Deserialize)]
    struct Log {
        entries: Vec<HarLine>,
    }
    let har: Har = serde_json::from_reader(input).map_err(|error| {
        if error.is_io() {
            error.into()
        } else {
            io::Error::other(bad_input!(
                "this HAR file is cut off or damaged ({error}). Save it again"
            ))
        }
    })?;
    Ok(har
        .log
        .entries
        .into_iter()
        .map(|HarLine(line)| line + "\n")
        .collect())
}

#[derive(Deserialize)]
#[serde(from = "Value")]
struct HarLine(String);

impl From<Value> for HarLine {
    fn from(mut entry: Value) -> Self {
        for body in [
            "/request/postData",
            "/response/content/text",
            "/_initiator",
            "/_webSocketMessages",
        ] {
            entry.pointer_mut(body).map(Value::take);
        }
        Self(entry.to_string())
    }
}

/// Streams a document as one object a line. It only finds where each object ends, since the
/// contents are checked when the line is parsed.
struct ObjectLines<'a> {
    input: BufReader<Input<'a>>,
    state: Splitter,
}

#[derive(Default)]
struct Splitter {
    entries: u64,
    is_in_array: bool,
    /// How many braces are open.
    depth: usize,
    is_in_string: bool,
    is_after_backslash: bool,
    owes_a_line_break: bool,
}

impl Splitter {
    /// Advances over one byte, and returns what to write in its place, if anything.
    fn follow(&mut self, byte: u8) -> io::Result<Option<u8>> {
        let is_line_break = matches!(byte, b'\n' | b'\r');
        if self.is_in_string {
            self.is_in_string = byte != b'"' || self.is_after_backslash;
            self.is_after_backslash = byte == b'\\' && !self.is_after_backslash;
            // A line break is illegal in a string. A tab is too, so the entry stays on one line and
            // is still reported as malformed.
            return Ok(Some(if is_line_break { b'\t' } else { byte }));
        }
        match (self.depth, byte) {
            (_, b'{') => self.depth += 1,
            (0, b'[') if !self.is_in_array => self.is_in_array = true,
            (0, b']') if self.is_in_array => self.is_in_array = false,
            (0, b',' | b' ' | b'\t' | b'\n' | b'\r') => {}
            (0, _) => {
                let entry = self.entries + 1;
                return Err(io::Error::other(bad_input!(
                    "entry {entry} is not a JSON object. Mend it"
                )));
            }
            (1, b'}') => {
                self.depth = 0;
                self.entries += 1;
                self.owes_a_line_break = true;
            }
            (_, b'}') => self.depth -= 1,
            (_, b'"') => self.is_in_string = true,
            _ => {}
        }
        Ok((self.depth > 0 || byte == b'}').then_some(if is_line_break { b' ' } else { byte }))
    }
}

impl Read for ObjectLines<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut written = 0;
        while written == 0 && !buffer.is_empty() {
            let bytes = self.input.fill_buf()?;
            if bytes.is_empty() && (self.state.is_in_array || self.state.depth > 0) {
                let entries = self.state.entries;
                return Err(io::Error::other(bad_input!(
                    "the JSON is cut off after entry {entries}. Save it again"
                )));
            }
            if bytes.is_empty() {
                break;
            }
            let mut used = 0;
            while written < buffer.len() {
                let next = if std::mem::take(&mut self.state.owes_a_line_break) {
                    Some(b'\n')
                } else if let Some(&byte) = bytes.get(used) {
                    used += 1;
                    self.state.follow(byte)?
                } else {
                    break;
                };
                if let Some(byte) = next {
                    buffer[written] = byte;
                    written += 1;
                }
            }
            self.input.consume(used);
        }
        Ok(written)
    }
}
