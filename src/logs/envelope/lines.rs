//! Envelopes are the text that syslog, Docker and other carriers of a log put around each of its
//! lines.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Read};
use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

use crate::logs::format::json;
use crate::logs::source::blocks::MAX_RECORD_BYTES;
use crate::logs::source::input::Input;
use crate::trace::field::address;

pub struct Envelope {
    pub title: &'static str,
    /// Whether a record with no envelope could begin the same way, for example with a time.
    pub is_mistakable: bool,
    opening: Opening,
}

enum Opening {
    /// The record is what follows the first expression, on any line that does not match the second.
    Prefix(Regex, Option<Regex>),
    /// The form is `TIME stdout F record`. `P` in place of `F` marks a record that continues in the
    /// stream's next line.
    Cri(Regex),
    /// The form is `{"log":"record\n","stream":"stdout",…}`. A record with no line break continues
    /// in the stream's next line.
    Docker,
    /// The form is `{"__CURSOR":…,"MESSAGE":"record"}`.
    Journal,
}

fn expression(text: &str) -> Regex {
    let text = text.replace(
        "TIME",
        r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:?\d\d)",
    );
    let text = text.replace("COLOUR", r"(\x1b\[[\d;]*m)*");
    RegexBuilder::new(&text)
        .unicode(false)
        .build()
        .expect("the expression is valid")
}

fn prefix(title: &'static str, is_mistakable: bool, text: &str) -> Envelope {
    Envelope {
        title,
        is_mistakable,
        opening: Opening::Prefix(expression(text), None),
    }
}

/// The first envelope that matches is taken, so a general envelope must come after the specific
/// envelopes that begin the same way.
static ENVELOPES: LazyLock<Vec<Envelope>> = LazyLock::new(|| {
    let cri = expression(r"^TIME std(out|err) [FP](:\S+)?( |$)");
    let file_name =
        expression(r#"^(\(standard input\)|[^\s:",;|\[{]*([./]|log|messages)[^\s:",;|]*):"#);
    let host_and_port = expression(r"^[^\s:]*:\d{1,5}(\s|$)");
    // These are the timestamps of syslog, and of journalctl's short-full, short-unix and
    // short-monotonic.
    let stamps = r"[A-Z][a-z]{2} +\d\d? \d\d:\d\d:\d\d(\.\d+)?|TIME|\w{3} [\d-]{10} [\d:]{8} \S+|\d{10}\.\d{6}|\[ *\d+\.\d{6}\]";
    let tag = r"[A-Za-z/(][^\s:\[]*(\[\d+\])?:";
    vec![
        Envelope {
            title: "a CRI log",
            is_mistakable: false,
            opening: Opening::Cri(cri),
        },
        Envelope {
            title: "Docker's json-file",
            is_mistakable: false,
            opening: Opening::Docker,
        },
        prefix(
            "syslog (RFC 5424)",
            false,
            r#"^(\d+ )?<\d{1,3}>1 (TIME|-)( \S+){4} (-|(\[([^\]"]|"([^"\\]|\\.)*")*\])+)( (\xef\xbb\xbf)?|$)"#,
        ),
        prefix(
            "syslog (RFC 3164)",
            false,
            &format!(r"^(<\d{{1,3}}>)?({stamps})( \S+){{0,2}}? {tag}( (@cee: ?)?|$)"),
        ),
        prefix("syslog's priorities", false, r"^<\d{1,3}>"),
        Envelope {
            title: "the journal's JSON",
            is_mistakable: false,
            opening: Opening::Journal,
        },
        prefix("kubectl's prefixes", false, r"^\[pod/[^\s\]]+\]( |$)"),
        prefix(
            "Docker Compose's prefixes",
            true,
            r"^COLOUR[\w.@-]+ +\| ?COLOUR ?",
        ),
        prefix("timestamps", true, r"^TIME( |$)"),
        Envelope {
            title: "grep's file names",
            is_mistakable: true,
            opening: Opening::Prefix(file_name, Some(host_and_port)),
        },
        prefix("grep's line numbers", true, r"^\d+:"),
    ]
});

/// A record or a part of one.
struct Contents<'a> {
    text: Cow<'a, [u8]>,
    is_complete: bool,
    /// A container's two streams share a file, so the parts of their records can alternate.
    is_stderr: bool,
}

impl Envelope {
    /// The envelope that most of these lines are in.
    pub fn around(lines: &[&[u8]]) -> Option<&'static Self> {
        let holds_for_most = |test: &dyn Fn(&[u8]) -> bool| {
            2 * lines.iter().filter(|line| test(line)).count() > lines.len()
        };
        // The colon in an IPv6 address, or before a port, could be mistaken for the one that grep
        // writes after a file name or line number.
        let starts_with_an_address = |line: &[u8]| {
            let first_word = line
                .split(|byte| b" \t,".contains(byte))
                .next()
                .unwrap_or_default();
            address::is_address(first_word)
        };
        let envelope = ENVELOPES
            .iter()
            .find(|envelope| holds_for_most(&|line| envelope.open(line).is_some()))?;
        (!holds_for_most(&starts_with_an_address) || are_numbered(lines)).then_some(envelope)
    }

    /// Takes the envelope off a line. Returns `None` if the line is not in this envelope.
    fn open<'a>(&self, line: &'a [u8]) -> Option<Contents<'a>> {
        match &self.opening {
            Opening::Prefix(_, Some(exception)) if exception.is_match(line) => None,
            Opening::Prefix(prefix, _) => {
                let text = line[prefix.find(line)?.end()..].into();
                Some(Contents {
                    text,
                    is_complete: true,
                    is_stderr: false,
                })
            }
            Opening::Cri(prefix) => {
                let (prefix, text) = line.split_at(prefix.find(line)?.end());
                let mut words = prefix.split(|&byte| byte == b' ').skip(1);
                let is_stderr = words.next()? == b"stderr";
                Some(Contents {
                    text: text.into(),
                    is_complete: words.next()?.starts_with(b"F"),
                    is_stderr,
                })
            }
            Opening::Docker => open_docker(line),
            Opening::Journal => open_journal(line),
        }
    }

    /// Streams the records in `input` without this envelope. Line numbers are kept, since each
    /// unfinished part of a record leaves an empty line. A line that is not in the envelope passes
    /// unchanged.
    pub fn taken_off<'a>(&'static self, input: Input<'a>) -> Input<'a> {
        Box::new(Records {
            envelope: self,
            input: BufReader::with_capacity(1 << 16, input),
            line: Vec::new(),
            unfinished: Default::default(),
            is_inside_a_long_line: false,
            ready: io::Cursor::default(),
        })
    }
}

fn open_docker(line: &[u8]) -> Option<Contents<'_>> {
    let mut log = None;
    let mut stream = None;
    let mut has_other_fields = false;
    json::walk(line, &mut Vec::new(), |path, value| match path {
        b"log" => log = Some(value).filter(|value| value.starts_with(b"\"")),
        b"stream" => stream = Some(value),
        _ => has_other_fields |= path != b"time" && !path.starts_with(b"attrs."),
    })
    .ok()?;
    let text = json::text_of(log?)?;
    // Collectors that add fields of their own, as Fluent Bit does, have joined the parts already.
    let is_complete = text.ends_with(b"\n") || has_other_fields;
    Some(Contents {
        text,
        is_complete,
        is_stderr: stream? == b"\"stderr\"",
    })
}

fn open_journal(line: &[u8]) -> Option<Contents<'_>> {
    let mut message = None;
    let mut has_a_cursor = false;
    json::walk(line, &mut Vec::new(), |path, value| match path {
        b"MESSAGE" => message = Some(value),
        _ => has_a_cursor |= path == b"__CURSOR",
    })
    .ok()?;
    let text = json::text_of(message.filter(|_| has_a_cursor)?)?;
    Some(Contents {
        text,
        is_complete: true,
        is_stderr: false,
    })
}

/// Whether the lines begin with rising numbers, as from `grep -n`. IPv6 addresses do so only by
/// chance, and only for a few lines.
fn are_numbered(lines: &[&[u8]]) -> bool {
    let number = |line: &&[u8]| {
        std::str::from_utf8(line.split(|&byte| byte == b':').next()?)
            .ok()?
            .parse::<u64>()
            .ok()
    };
    let Some(numbers) = lines.iter().map(number).collect::<Option<Vec<u64>>>() else {
        return false;
    };
    // Public IPv6 addresses begin with 2000 or more.
    let is_unlike_an_address = numbers.len() >= 5 || (numbers.len() >= 2 && numbers[0] < 2000);
    is_unlike_an_address && numbers.is_sorted_by(|one, next| one < next)
}

struct Records<'a> {
    envelope: &'static Envelope,
    input: BufReader<Input<'a>>,
    line: Vec<u8>,
    /// The unfinished record on standard output, and the unfinished record on standard error.
    unfinished: [Vec<u8>; 2],
    is_inside_a_long_line: bool,
    ready: io::Cursor<Vec<u8>>,
}

impl Records<'_> {
    /// Adds the next line's record to what is ready. Returns whether there was a line.
    fn open_next_line(&mut self) -> io::Result<bool> {
        // This leaves room for an envelope around the longest record. A longer line is refused
        // later.
        const LONGEST: u64 = 2 * MAX_RECORD_BYTES as u64;
        self.line.clear();
        let length = self
            .input
            .by_ref()
            .take(LONGEST)
            .read_until(b'\n', &mut self.line)?;
        let ready = self.ready.get_mut();
        if length == 0 {
            for record in self
                .unfinished
                .iter_mut()
                .filter(|record| !record.is_empty())
            {
                ready.append(record);
                ready.push(b'\n');
            }
            return Ok(false);
        }
        let goes_on = length as u64 == LONGEST && !self.line.ends_with(b"\n");
        if std::mem::replace(&mut self.is_inside_a_long_line, goes_on) || goes_on {
            ready.append(&mut self.line);
            return Ok(true);
        }
        let line = without_line_break(&self.line);
        match self.envelope.open(line) {
            None => ready.extend_from_slice(line),
            Some(Contents {
                text,
                is_complete,
                is_stderr,
            }) => {
                let unfinished = &mut self.unfinished[usize::from(is_stderr)];
                if is_complete {
                    ready.append(unfinished);
                    ready.extend_from_slice(without_line_break(&text));
                } else if unfinished.len() <= MAX_RECORD_BYTES {
                    unfinished.extend_from_slice(&text);
                }
            }
        }
        ready.push(b'\n');
        Ok(true)
    }
}

fn without_line_break(line: &[u8]) -> &[u8] {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}

impl Read for Records<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ready.fill_buf()?.is_empty() {
            self.ready.get_mut().clear();
            self.ready.set_position(0);
            while self.ready.get_ref().len() < buffer.len() && self.open_next_line()? {}
        }
        self.ready.read(buffer)
    }
}
