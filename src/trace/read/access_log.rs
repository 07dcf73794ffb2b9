//! Lines of space-separated fields: Common and Combined Log Format, AWS ALB and W3C.

use memchr::{memchr, memchr2};

pub const COMBINED_FIELDS: &[&str] = &[
    "ip", "ident", "user", "time", "request", "status", "bytes", "referer", "agent", "extra1", "extra2",
    "extra3", "extra4", "extra5", "extra6", "extra7", "extra8", "vhost",
];

pub const ALB_FIELDS: &[&str] = &[
    "type",
    "time",
    "elb",
    "client:port",
    "target:port",
    "request_processing_time",
    "target_processing_time",
    "response_processing_time",
    "elb_status_code",
    "target_status_code",
    "received_bytes",
    "sent_bytes",
    "request",
    "user_agent",
    "ssl_cipher",
    "ssl_protocol",
    "target_group_arn",
    "trace_id",
    "domain_name",
    "chosen_cert_arn",
    "matched_rule_priority",
    "request_creation_time",
];

const VHOST: usize = COMBINED_FIELDS.len() - 1;

/// Hands over the space-separated fields for `columns`, without their quotes. One that is cut off is left out.
#[inline]
pub fn split_words<'a>(
    mut line: &'a [u8],
    columns: std::ops::Range<usize>,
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
                let length = line.iter().position(|&byte| byte == b' ').unwrap_or(line.len());
                (&line[..length], length)
            }
        };
        cell(column, value);
        line = &line[length..];
    }
}

/// The next quote from `at` that has no backslash before it.
#[inline]
pub fn closing_quote(line: &[u8], mut at: usize) -> Option<usize> {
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

/// `ip ident user [time] "request" status bytes`, and what follows, up to `columns` fields.
/// `None` if the line is not of that form as far as its time.
#[inline]
pub fn split_combined<'a>(
    line: &'a [u8],
    columns: usize,
    mut cell: impl FnMut(usize, &'a [u8]),
) -> Option<()> {
    let (mut ip, rest) = first_word(line)?;
    let (mut ident, mut rest) = first_word(rest)?;
    // Apache's vhost_combined puts the server's name first.
    if ident != b"-" && super::address::parse(ident).is_some() {
        cell(VHOST, ip);
        ip = ident;
        (ident, rest) = first_word(rest)?;
    }
    let opening = (1..rest.len()).find(|&at| rest[at] == b'[' && rest[at - 1] == b' ')?;
    let closing = opening + memchr(b']', &rest[opening..])?;
    for (column, value) in
        [ip, ident, &rest[..opening - 1], &rest[opening + 1..closing]].into_iter().enumerate()
    {
        cell(column, value);
    }
    split_words(&rest[closing + 1..], 4..columns.min(VHOST), cell);
    Some(())
}

pub fn is_combined(line: &[u8]) -> bool {
    let (mut plain_start, mut dated) = (false, false);
    split_combined(line, 4, |column, value| match column {
        0 => plain_start = !value.iter().any(|byte| b"\"\t;|{".contains(byte)),
        3 => dated = value.contains(&b':') && super::dates::looks_like_time(value),
        _ => {}
    });
    plain_start && dated
}

pub fn is_alb(line: &[u8]) -> bool {
    let mut words = line.split(|&byte| byte == b' ');
    matches!(words.next(), Some(b"http" | b"https" | b"h2" | b"grpcs" | b"ws" | b"wss"))
        && words.next().is_some_and(super::dates::looks_like_time)
}
