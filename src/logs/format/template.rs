//! Splits a line by a template of fixed text and fields, such as
//! `$remote_addr [$time_local] "$request"`.

use std::ops::Range;

use memchr::{memchr, memchr_iter};

use crate::logs::times::dates::{is_shaped_like, looks_like_time};
use crate::trace::field::address;

/// Caps the backtracking on one line. Only a line that is not in the format needs this many tries.
const MOST_TRIES: u32 = 2000;

/// What a field's value can look like. It decides where the value ends, and whether a line is in
/// the format.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Client,
    Number,
    /// A time that has this many spaces in it.
    Time(usize),
    /// Text without spaces, except in a list such as `502, 200`.
    Word,
    /// A method, a target and a protocol.
    RequestLine,
    /// Any text up to the closing quote.
    Quoted,
    Text,
}

impl Shape {
    pub fn of_field(name: &str) -> Self {
        match name {
            "remote_addr" | "remote_host" | "remote_ip" | "realip_remote_addr" | "client:port" => {
                Self::Client
            }
            "time_local" => Self::Time(1),
            "time" | "time_iso8601" | "msec" | "start_time" | "request_creation_time" => {
                Self::Time(0)
            }
            "status"
            | "elb_status_code"
            | "bytes_sent"
            | "body_bytes_sent"
            | "bytes_received"
            | "duration"
            | "request_length"
            | "request_time"
            | "request_time_ms"
            | "request_time_us"
            | "request_processing_time"
            | "remote_port" => Self::Number,
            "request" => Self::RequestLine,
            "remote_user" | "http_user_agent" | "http_cookie" | "http_authorization"
            | "captures" => Self::Text,
            _ => Self::Word,
        }
    }

    /// Returns the greatest length that a value of this shape can have at the start of `text`.
    #[inline]
    fn longest(self, text: &[u8]) -> usize {
        let spaces = || memchr_iter(b' ', text);
        let end = match self {
            Self::Quoted | Self::Text => None,
            Self::Number => text
                .iter()
                .position(|byte| !matches!(byte, b'0'..=b'9' | b'.' | b'+' | b'-')),
            Self::Time(inner_spaces) => spaces().nth(inner_spaces),
            Self::RequestLine => spaces().nth(2),
            Self::Client | Self::Word => spaces().find(|&at| {
                // nginx joins the values for several upstreams with ", " and " : ".
                let (before, after) = text.split_at(at);
                !matches!(before, [.., b','] | [.., b' ', b':'])
                    && !matches!(after, [b' ', b':', b' ', ..])
            }),
        };
        end.unwrap_or(text.len())
    }

    #[inline]
    fn accepts(self, value: &[u8]) -> bool {
        match self {
            Self::Client => address::could_be_a_client(value),
            Self::Number => !value.is_empty(),
            Self::Time(inner_spaces) => {
                value.iter().any(u8::is_ascii_digit)
                    && !value.iter().any(|byte| matches!(byte, b'[' | b']' | b'"'))
                    && value.iter().filter(|&&byte| byte == b' ').count() == inner_spaces
            }
            Self::Word | Self::RequestLine | Self::Quoted | Self::Text => true,
        }
    }
}

pub enum Piece {
    Fixed(String),
    Field { name: String, shape: Shape },
}

impl Piece {
    pub fn field(name: &str) -> Self {
        Self::Field {
            name: name.into(),
            shape: Shape::of_field(name),
        }
    }
}

/// The pieces of a text in nginx's notation, where a field is `$name` or `${name}`.
pub fn pieces_of(text: &str) -> Vec<Piece> {
    let mut parts = text.split('$');
    let mut pieces = vec![Piece::Fixed(parts.next().unwrap_or_default().into())];
    for part in parts {
        let in_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let braced = part
            .strip_prefix('{')
            .and_then(|inner| inner.split_once('}'));
        let (name, fixed) =
            braced.unwrap_or(part.split_at(part.find(|c| !in_name(c)).unwrap_or(part.len())));
        pieces.push(if name.is_empty() {
            Piece::Fixed("$".into())
        } else {
            Piece::field(name)
        });
        pieces.push(Piece::Fixed(fixed.into()));
    }
    pieces
}

#[derive(Debug, Clone)]
pub struct Template {
    /// The fixed text before the first field.
    opening: Vec<u8>,
    segments: Vec<Segment>,
}

/// A field, and the fixed text after it.
#[derive(Debug, Clone)]
struct Segment {
    name: String,
    shape: Shape,
    then: Vec<u8>,
}

impl Segment {
    /// The length of the value at the start of `rest`, if its first possible end is the one that
    /// the search would try first.
    #[inline]
    fn first_length(&self, rest: &[u8], is_last: bool) -> Option<usize> {
        let length = match (self.shape, self.then.first()) {
            (Shape::RequestLine, _) => return None,
            (Shape::Client | Shape::Word, Some(b' ')) => self.shape.longest(rest),
            (Shape::Client, Some(_)) => return None,
            (_, Some(&mark)) => memchr(mark, rest)?,
            (_, None) if is_last => rest.len(),
            (_, None) => return None,
        };
        let (value, after) = rest.split_at(length);
        let is_whole = match self.shape {
            Shape::Quoted => self.then.is_empty() || !is_escaped(value),
            Shape::Client | Shape::Word if self.then.first() == Some(&b' ') => true,
            shape => shape.longest(value) == length,
        };
        (is_whole && begins_with(after, &self.then) && self.shape.accepts(value)).then_some(length)
    }
}

/// The fixed texts are a few bytes long, for which a call to `memcmp` costs more than the comparing.
#[inline]
fn begins_with(text: &[u8], start: &[u8]) -> bool {
    text.len() >= start.len() && text.iter().zip(start).all(|(one, other)| one == other)
}

/// How much of a line must fit the template.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    Whole,
    /// Only this many leading fields must fit. The rest of the line may be anything, or missing.
    First(usize),
    /// The whole line must fit, but it may stop anywhere. The field in which it stops is left out.
    CutOff,
}

struct Search<'a> {
    line: &'a [u8],
    extent: Extent,
    tries_left: u32,
    places: &'a mut Vec<Range<usize>>,
}

impl Template {
    pub fn new(pieces: Vec<Piece>) -> Self {
        let mut template = Self {
            opening: Vec::new(),
            segments: Vec::new(),
        };
        for piece in pieces {
            match (piece, template.segments.last_mut()) {
                (Piece::Fixed(text), None) => template.opening.extend(text.bytes()),
                (Piece::Fixed(text), Some(last)) => last.then.extend(text.bytes()),
                // With nothing between them, two fields cannot be told apart unless the second is a
                // path.
                (Piece::Field { name, .. }, Some(last))
                    if last.then.is_empty() && !name.ends_with("uri") =>
                {
                    last.name += &format!("+{name}");
                    last.shape = Shape::Word;
                }
                (Piece::Field { name, shape }, _) => template.segments.push(Segment {
                    name,
                    shape,
                    then: Vec::new(),
                }),
            }
        }
        template.fit_shapes_to_their_surroundings();
        template
    }

    /// A word may hold spaces wherever something other than a space marks its end.
    fn fit_shapes_to_their_surroundings(&mut self) {
        let mut before = self.opening.last().copied();
        for segment in &mut self.segments {
            let ends_at_a_space = match segment.then.first() {
                Some(b' ') => !segment.then.contains(&b'|'),
                Some(_) => false,
                None => before == Some(b' '),
            };
            let is_quoted = before == Some(b'"') && segment.then.starts_with(b"\"");
            segment.shape = match segment.shape {
                Shape::Word | Shape::RequestLine | Shape::Text if is_quoted => Shape::Quoted,
                Shape::Word | Shape::RequestLine if !ends_at_a_space => Shape::Text,
                shape => shape,
            };
            before = segment.then.last().copied();
        }
    }

    pub fn names(&self) -> Vec<String> {
        let mut names: Vec<String> = Vec::new();
        for segment in &self.segments {
            // A field that is written twice has the same value both times, so only the first keeps
            // its name.
            names.push(if names.contains(&segment.name) {
                String::new()
            } else {
                segment.name.clone()
            });
        }
        names
    }

    /// Counts the fields up to and including the named one.
    pub fn fields_through(&self, name: &str) -> usize {
        self.segments
            .iter()
            .take_while(|segment| segment.name != name)
            .count()
            + 1
    }

    /// The first field that is a time.
    pub fn time_column(&self) -> Option<usize> {
        self.segments
            .iter()
            .position(|segment| matches!(segment.shape, Shape::Time(_)))
    }

    /// Whether the line fits. If it does, `places` is where each field's value lies in it.
    pub fn split(&self, line: &[u8], extent: Extent, places: &mut Vec<Range<usize>>) -> bool {
        places.clear();
        let mut search = Search {
            line,
            extent,
            tries_left: MOST_TRIES,
            places,
        };
        begins_with(line, &self.opening)
            && (self.fits_at_first_try(&mut search)
                || self.fits_from(self.opening.len(), &mut search))
    }

    /// Ends each field at the first mark of the text that follows it. Nearly every line fits that
    /// way, and the search would then find the same places, but several times more slowly.
    #[inline]
    fn fits_at_first_try(&self, search: &mut Search) -> bool {
        let fields = match search.extent {
            Extent::First(fields) => fields.min(self.segments.len()),
            Extent::Whole | Extent::CutOff => self.segments.len(),
        };
        let mut start = self.opening.len();
        for (index, segment) in self.segments[..fields].iter().enumerate() {
            let is_last = index + 1 == self.segments.len();
            let Some(length) = segment.first_length(&search.line[start..], is_last) else {
                search.places.clear();
                return false;
            };
            search.places.push(start..start + length);
            start += length + segment.then.len();
        }
        true
    }

    /// Whether the line fits with nothing left over, and has a time where the template has one.
    pub fn fits_exactly(&self, line: &[u8]) -> bool {
        let mut places = Vec::new();
        let Some((time, last)) = self.time_column().zip(self.segments.last()) else {
            return false;
        };
        self.split(line, Extent::Whole, &mut places)
            && places[places.len() - 1].end + last.then.len() == line.len()
            && looks_like_time(&line[places[time].clone()])
    }

    /// Whether a second record starts in a line that was split into `places`. A second record shows
    /// as another time, after which the line fits the template again, as far as `extent`.
    pub fn has_another_record(&self, line: &[u8], places: &[Range<usize>], extent: Extent) -> bool {
        let Some((column, own)) = self
            .time_column()
            .and_then(|column| Some((column, places.get(column)?)))
        else {
            return false;
        };
        let time = &line[own.clone()];
        // Two neighbouring records nearly always share their year, or the first digits of their
        // epoch.
        let Some(offset) = time
            .windows(4)
            .position(|four| four.iter().all(u8::is_ascii_digit))
        else {
            return false;
        };
        let text_before = self.segments[..column]
            .last()
            .map_or(&self.opening, |segment| &segment.then);
        let later = line.get(own.end + offset..).unwrap_or_default();
        let digits = &time[offset..offset + 4];
        let mut same =
            memchr_iter(digits[0], later).filter(|&found| begins_with(&later[found..], digits));
        same.any(|found| {
            let start = own.end + found;
            let other = line.get(start..start + time.len());
            let mut search = Search {
                line,
                extent,
                tries_left: MOST_TRIES,
                places: &mut places[..column].to_vec(),
            };
            other.is_some_and(|other| is_shaped_like(other, time))
                && line[..start].ends_with(text_before)
                && self.fits_from(start, &mut search)
        })
    }

    /// Tries each place at which the next field could end, until the rest of the line fits too.
    fn fits_from(&self, start: usize, search: &mut Search) -> bool {
        let index = search.places.len();
        let rest = &search.line[start..];
        let Some(segment) = self
            .segments
            .get(index)
            .filter(|_| search.extent != Extent::First(index))
        else {
            // A line may go on after the template's last fixed text, but not after its last field.
            let ends_in_a_field = self
                .segments
                .last()
                .is_some_and(|last| last.then.is_empty());
            return matches!(search.extent, Extent::First(_))
                || rest.is_empty()
                || !ends_in_a_field;
        };
        let is_last = index + 1 == self.segments.len();
        let may_end_early = search.extent == Extent::First(index + 1);
        let may_be_cut = search.extent == Extent::CutOff;
        let longest = segment.shape.longest(rest);
        let mut ends_here = |length: usize| {
            search.tries_left = search.tries_left.saturating_sub(1);
            if search.tries_left == 0 || !segment.shape.accepts(&rest[..length]) {
                return false;
            }
            search.places.truncate(index);
            search.places.push(start..start + length);
            self.fits_from(
                search.line.len().min(start + length + segment.then.len()),
                search,
            )
        };
        if is_last && segment.then.is_empty() {
            return ends_here(longest);
        }
        let is_followed_by_its_text = |&length: &usize| {
            let after = &rest[length..];
            after.starts_with(&segment.then)
                || ((may_end_early || may_be_cut) && segment.then.starts_with(after))
        };
        let marker = segment.then.first().copied().unwrap_or(b'/');
        let keeps_its_spaces =
            marker == b' ' && matches!(segment.shape, Shape::Word | Shape::Client);
        let mut ends = memchr_iter(marker, &rest[..rest.len().min(longest + 1)])
            .filter(is_followed_by_its_text)
            .filter(|&length| length == longest || !keeps_its_spaces);
        let has_no_end = longest == rest.len() && ends.clone().next().is_none();
        let fits = match segment.shape {
            Shape::Quoted => ends
                .find(|&length| !is_escaped(&rest[..length]))
                .is_some_and(ends_here),
            // These can hold the colon or the space that also comes after them, so the longest is
            // tried first.
            Shape::Client | Shape::RequestLine => ends.rev().any(ends_here),
            Shape::Text => ends.any(ends_here),
            // An older version of a format may end where a newer version goes on.
            _ => {
                ends.any(&mut ends_here)
                    || (may_end_early && longest == rest.len() && longest > 0 && ends_here(longest))
            }
        };
        if !fits {
            search.places.truncate(index);
        }
        fits || (may_be_cut && has_no_end)
    }
}

/// Whether the quote that follows this text has a backslash of its own before it.
fn is_escaped(before: &[u8]) -> bool {
    before
        .iter()
        .rev()
        .take_while(|&&byte| byte == b'\\')
        .count()
        % 2
        == 1
}
