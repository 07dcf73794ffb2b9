//! Lines of space-separated fields: Common and Combined Log Format, and the rows of a W3C log.

use std::ops::Range;

use memchr::{memchr, memchr_iter, memchr2};

use crate::logs::fields::duration::without_label;
use crate::logs::times::dates::{is_shaped_like, looks_like_time};
use crate::trace::field::address;

pub const COMBINED_FIELDS: &[&str] = &[
    "ip", "ident", "user", "time", "request", "status", "bytes", "referer", "agent", "extra1",
    "extra2", "extra3", "extra4", "extra5", "extra6", "extra7", "extra8", "vhost",
];

const FIRST_EXTRA: usize = 9;
const VHOST: usize = COMBINED_FIELDS.len() - 1;

/// Whether a field without quotes may be a list such as `a, b`.
#[derive(Clone, Copy)]
pub enum Lists {
    HaveSpaces,
    HaveNoSpaces,
}

/// How many records a line holds. A crash or two writers can leave several on one line.
pub enum Records {
    One,
    Several,
}

/// Calls `cell` with each space-separated field in `columns`, without its quotes. A field whose
/// closing quote was cut off is left out.
#[inline]
pub fn split_words<'a>(
    mut line: &'a [u8],
    columns: Range<usize>,
    lists: Lists,
    mut cell: impl FnMut(usize, &'a [u8]),
) {
    for column in columns {
        line = line.trim_ascii_start();
        let (value, length) = match line {
            [] => return,
            [b'"', ..] => match closing_quote(line, 1) {
                Some(closing) => (&line[1..closing], closing + 1),
                None => return,
            },
            _ => {
                let length = match lists {
                    Lists::HaveSpaces => first_word(line).map(|(word, _)| word.len()),
                    Lists::HaveNoSpaces => memchr(b' ', line),
                };
                let length = length.unwrap_or(line.len());
                (&line[..length], length)
            }
        };
        cell(column, value);
        line = &line[length..];
    }
}

/// The next quote from `at` that has no backslash before it.
#[inline]
fn closing_quote(line: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at += memchr2(b'"', b'\\', line.get(at..)?)?;
        if line[at] == b'"' {
            return Some(at);
        }
        at += 2;
    }
}

#[inline]
fn first_word(text: &[u8]) -> Option<(&[u8], &[u8])> {
    // A list of addresses, "a, b", is one field.
    let length = (1..text.len()).find(|&at| text[at] == b' ' && text[at - 1] != b',')?;
    Some((&text[..length], &text[length + 1..]))
}

/// The place of the time between its brackets. A user's name comes before it and may hold brackets
/// too, even around a date, so the time that the quoted request follows is preferred.
#[inline]
fn bracketed_time(text: &[u8]) -> Option<Range<usize>> {
    const LONGEST_TIME: usize = 48;
    let mut first_time = None;
    for opening in memchr_iter(b'[', text).filter(|&at| at > 0 && text[at - 1] == b' ') {
        let Some(length) = memchr(b']', &text[opening..text.len().min(opening + LONGEST_TIME)])
        else {
            continue;
        };
        let place = opening + 1..opening + length;
        let inside = &text[place.clone()];
        if inside.len() < 8
            || !inside[inside.len() - 8..].iter().any(u8::is_ascii_digit)
            || inside.contains(&b'[')
        {
            continue;
        }
        match first_time {
            Some(_) if text[..opening].windows(2).any(|pair| pair == b" \"") => break,
            _ if text[place.end..].starts_with(b"] \"") => return Some(place),
            Some(_) => {}
            None => first_time = Some(place),
        }
    }
    first_time
}

/// Whether the words before the time are a client and its user, with no other text in front of
/// them.
#[inline]
fn starts_with_the_client(ip: &[u8], ident: &[u8], user: &[u8], has_request: bool) -> bool {
    let is_address = || address::is_address(address::client(ip));
    let is_stray = |word: &[u8]| word == b"-" || address::is_address(word);
    let words = || user.rsplit(|&byte| byte == b' ');
    // A whole record that follows a truncated record leaves its own `client - user` here.
    let ends_as_a_record_starts = || words().count() >= 3 && words().nth(1) == Some(b"-");
    let user_is_a_name =
        || ident == b"-" && !ends_as_a_record_starts() && (is_address() || !words().any(is_stray));
    address::could_be_a_client(ip)
        && (has_request || ident == b"-" || is_address())
        && (user == b"-" || !user.contains(&b' ') || user_is_a_name())
}

/// The place of the time in the usual text, `- [15/Jan/2027:08:00:00 +0000] "`, found with no
/// search.
#[inline(always)]
fn usual_time(text: &[u8]) -> Option<Range<usize>> {
    let [b'-', b' ', b'[', time @ .., b']', b' ', b'"'] = text.first_chunk::<32>()? else {
        return None;
    };
    let has_a_bracket = time.iter().fold(false, |found, &byte| {
        found | (byte == b'[') | (byte == b']')
    });
    (!has_a_bracket && time[time.len() - 1].is_ascii_digit()).then_some(3..3 + time.len())
}

/// Whether the text after a line's time has another such time, with a request after it. A client
/// cannot forge one, since servers escape the quotes that it sends.
#[inline]
fn has_another_record(after_time: &[u8], time: &[u8]) -> bool {
    memchr_iter(b'[', after_time).any(|opening| {
        let rest = after_time[opening + 1..].split_at_checked(time.len());
        rest.is_some_and(|(other, after)| {
            matches!(after, [b']', b' ', b'"', next, ..] if *next != b' ')
                && is_shaped_like(other, time)
        })
    })
}

/// Splits `ip ident user [time] "request" status bytes` and what follows, up to `columns` fields.
/// Returns `None` if the line does not have that form as far as its time.
#[inline]
pub fn split_combined<'a>(
    line: &'a [u8],
    columns: usize,
    mut cell: impl FnMut(usize, &'a [u8]),
) -> Option<Records> {
    let (mut ip, rest) = first_word(line)?;
    let (mut ident, mut rest) = first_word(rest)?;
    // Apache's vhost_combined puts the server's name first.
    let has_a_word_more = rest.starts_with(b"- ") && !rest.starts_with(b"- [");
    if ident != b"-" && (has_a_word_more || address::is_address(address::client(ident))) {
        cell(VHOST, ip);
        ip = ident;
        (ident, rest) = first_word(rest)?;
    }
    let time = usual_time(rest).or_else(|| bracketed_time(rest))?;
    let user = &rest[..time.start - 2];
    let after_time = &rest[time.end + 1..];
    if !starts_with_the_client(ip, ident, user, after_time.starts_with(b" \"")) {
        return None;
    }
    if has_another_record(after_time, &rest[time.clone()]) {
        return Some(Records::Several);
    }
    for (column, value) in [ip, ident, user, &rest[time]].into_iter().enumerate() {
        cell(column, value);
    }
    split_words(after_time, 4..columns.min(VHOST), Lists::HaveSpaces, cell);
    Some(Records::One)
}

pub fn is_combined(line: &[u8]) -> bool {
    let mut is_dated = false;
    split_combined(line, 4, |column, value| {
        is_dated |= column == 3 && value.contains(&b':') && looks_like_time(value);
    });
    is_dated
}

/// nginx's sample configuration logs X-Forwarded-For after the user agent, but any other field may
/// stand there too.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FirstExtra {
    Addresses,
    /// It has no value in any line, and so could be anything.
    Nothing,
    Other,
}

pub fn first_extra(lines: &[&[u8]]) -> FirstExtra {
    let (mut values, mut with_addresses) = (0, 0);
    for line in lines {
        split_combined(line, FIRST_EXTRA + 1, |column, value| {
            if column == FIRST_EXTRA && !matches!(value, b"" | b"-") {
                let mut entries = value.split(|&byte| byte == b',');
                values += 1;
                with_addresses +=
                    usize::from(entries.any(|entry| address::is_address(entry.trim_ascii())));
            }
        });
    }
    // Clients can write anything in the header.
    match values {
        0 => FirstExtra::Nothing,
        _ if 3 * with_addresses >= values => FirstExtra::Addresses,
        _ => FirstExtra::Other,
    }
}

/// Finds nginx's `$request_time` among the fields after the user agent, where ingress-nginx and
/// many sites put it. The field is recognised by its three decimals, and comes before any of the
/// upstream's times.
pub fn request_time_column(lines: &[&[u8]]) -> Option<usize> {
    let is_a_request_time = |value: &[u8]| match without_label(value) {
        [whole @ .., b'.', a, b, c] => {
            (1..=6).contains(&whole.len()) && whole.iter().chain([a, b, c]).all(u8::is_ascii_digit)
        }
        _ => false,
    };
    let mut present = [0; VHOST];
    let mut fitting = [0; VHOST];
    for line in lines {
        split_combined(line, VHOST, |column, value| {
            if (FIRST_EXTRA..VHOST).contains(&column) {
                present[column] += 1;
                fitting[column] += usize::from(is_a_request_time(value));
            }
        });
    }
    // A few lines may be damaged.
    (FIRST_EXTRA..VHOST).find(|&column| 10 * fitting[column] > 9 * present[column])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_time_is_the_one_that_a_search_finds() {
        let usual = *b"- [15/Jan/2027:08:00:00 +0000] \"GET /a [1/Jan/2027:00:00:00] \"";
        assert_eq!(usual_time(&usual), Some(3..29));
        for (at, byte) in (0..usual.len()).flat_map(|at| (0..=255).map(move |byte| (at, byte))) {
            let mut text = usual;
            text[at] = byte;
            if let Some(place) = usual_time(&text) {
                assert_eq!(Some(place), bracketed_time(&text), "{byte} at {at}");
            }
        }
    }
}
