//! Reads what a reply's headers say about the limit.

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use sfv::{BareItem, Dictionary, Item, ItemSerializer, List, ListEntry, Parser};
use ureq::http::HeaderMap;

use crate::model::Micros;
use crate::model::parse::scaled_decimal;
use crate::model::text::printable;
use crate::model::time::{FIRST_DATE, SECOND};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Meaning {
    RetryAfter,
    Limit,
    /// A limit that is stated together with this window.
    LimitPer(Micros),
    Window,
    Remaining,
    Reset,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Value {
    Count(u64),
    Span(Micros),
    /// An instant on the server's clock.
    Time(Micros),
    /// The text breaks its header's syntax. This says what it should have been.
    Malformed(&'static str),
}

/// One figure in a reply's headers.
#[derive(Debug, PartialEq)]
pub struct Statement {
    /// The header, and the parameter if it has several.
    pub source: String,
    pub text: String,
    pub meaning: Meaning,
    pub value: Value,
}

/// A kind of figure: what it means, and how its text is read.
#[derive(Clone, Copy)]
struct Figure(Meaning, fn(&str) -> Value);

const RETRY_AFTER: Figure = Figure(Meaning::RetryAfter, seconds_or_http_date);
const LIMIT: Figure = Figure(Meaning::Limit, whole_number);
const WINDOW: Figure = Figure(Meaning::Window, whole_seconds);
const REMAINING: Figure = Figure(Meaning::Remaining, whole_number);
const IETF_RESET: Figure = Figure(Meaning::Reset, whole_seconds);
/// No standard defines `X-RateLimit-Reset`, so every usual way to write a time is read.
const ANY_RESET: Figure = Figure(Meaning::Reset, any_time);

impl Figure {
    fn in_text(self, source: impl Into<String>, text: &str) -> Statement {
        let Self(meaning, read) = self;
        Statement {
            source: source.into(),
            text: text.into(),
            meaning,
            value: read(text),
        }
    }

    fn in_item(self, source: impl Into<String>, item: &BareItem) -> Statement {
        self.in_text(source, &ItemSerializer::new(item).finish())
    }
}

pub fn statements(headers: &HeaderMap) -> Vec<Statement> {
    // HTTP takes several lines of one name for a list, and so do clients.
    let text_of = |name: &str| {
        let lines = headers.get_all(name).into_iter();
        let lines: Vec<String> = lines
            .map(|line| printable(line.as_bytes().trim_ascii()))
            .collect();
        (!lines.is_empty()).then(|| lines.join(", "))
    };
    let mut all = Vec::new();
    for (name, figure) in [
        ("Retry-After", RETRY_AFTER),
        ("X-RateLimit-Remaining", REMAINING),
        ("X-RateLimit-Reset", ANY_RESET),
        ("RateLimit-Remaining", REMAINING),
        ("RateLimit-Reset", IETF_RESET),
    ] {
        all.extend(text_of(name).map(|text| figure.in_text(name, &text)));
    }
    type Reader = fn(&str, &str) -> Option<Vec<Statement>>;
    for (name, read, syntax) in [
        ("X-RateLimit-Limit", quotas as Reader, "a whole number"),
        ("RateLimit-Limit", quotas, "a whole number"),
        (
            "RateLimit",
            allowances,
            "a structured field such as \"name\";r=4;t=2",
        ),
        (
            "RateLimit-Policy",
            quotas,
            "a structured field such as \"name\";q=9;w=60",
        ),
    ] {
        let Some(text) = text_of(name) else { continue };
        match read(name, &text) {
            Some(read) => all.extend(read),
            None => all.push(Statement {
                value: Value::Malformed(syntax),
                ..LIMIT.in_text(name, &text)
            }),
        }
    }
    all
}

fn item(entry: &ListEntry) -> Option<&Item> {
    match entry {
        ListEntry::Item(item) => Some(item),
        ListEntry::InnerList(_) => None,
    }
}

/// Reads a list of policies. Up to the IETF's seventh draft, and in Envoy, each is like `9;w=60`.
/// In the later drafts it is like `"name";q=9;w=60`.
fn quotas(header: &str, text: &str) -> Option<Vec<Statement>> {
    let list: List = Parser::new(text).parse().ok()?;
    let mut all = Vec::new();
    for entry in &list {
        let Item { bare_item, params } = item(entry)?;
        let unit = params.get("qu").and_then(BareItem::as_string);
        if unit.is_some_and(|unit| unit.as_str() != "requests") {
            continue;
        }
        let mut quota = match params.get("q") {
            Some(quota) => LIMIT.in_item(format!("{header}, q"), quota),
            None => bare_item
                .as_integer()
                .map(|_| LIMIT.in_item(header, bare_item))?,
        };
        let window = params
            .get("w")
            .map(|window| WINDOW.in_item(format!("{header}, w"), window));
        if let Some(Value::Span(window)) = window.as_ref().map(|window| window.value) {
            quota.meaning = Meaning::LimitPer(window);
        }
        all.push(quota);
        all.extend(window);
    }
    (!list.is_empty()).then_some(all)
}

/// Reads the `RateLimit` header. It is like `limit=9, remaining=4, reset=2` in the IETF's seventh
/// draft, and like `"name";r=4;t=2` in the later ones.
fn allowances(header: &str, text: &str) -> Option<Vec<Statement>> {
    let mut all = Vec::new();
    if let Ok(list) = Parser::new(text).parse::<List>() {
        for entry in &list {
            let params = &item(entry)?.params;
            all.push(REMAINING.in_item(format!("{header}, r"), params.get("r")?));
            if let Some(reset) = params.get("t") {
                all.push(IETF_RESET.in_item(format!("{header}, t"), reset));
            }
        }
    } else {
        let members: Dictionary = Parser::new(text).parse().ok()?;
        for (key, figure) in [
            ("limit", LIMIT),
            ("remaining", REMAINING),
            ("reset", IETF_RESET),
        ] {
            if let Some(entry) = members.get(key) {
                all.push(figure.in_item(format!("{header}, {key}"), &item(entry)?.bare_item));
            }
        }
    }
    (!all.is_empty()).then_some(all)
}

fn digits(text: &str) -> Option<u64> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}

fn whole_number(text: &str) -> Value {
    digits(text).map_or(Value::Malformed("a whole number"), Value::Count)
}

fn whole_seconds(text: &str) -> Value {
    match digits(text).map(|seconds| SECOND.saturating_mul(seconds)) {
        Some(span) if span < FIRST_DATE => Value::Span(span),
        Some(_) => Value::Malformed("a number of seconds, and not a Unix time"),
        None => Value::Malformed("a whole number of seconds"),
    }
}

/// RFC 9110 allows only whole seconds or an HTTP date. Some clients raise an error on anything
/// else.
fn seconds_or_http_date(text: &str) -> Value {
    if digits(text).is_some() {
        return whole_seconds(text);
    }
    let time = date(text.as_bytes()).filter(|_| text.ends_with(" GMT"));
    time.map_or(
        Value::Malformed("a whole number of seconds or an HTTP date"),
        Value::Time,
    )
}

fn any_time(text: &str) -> Value {
    match scaled_decimal(text, SECOND.0).map(Micros) {
        Some(time) if time >= 1000 * FIRST_DATE => Value::Time(time / 1000),
        Some(time) if time >= FIRST_DATE => Value::Time(time),
        Some(span) => Value::Span(span),
        None => date(text.as_bytes())
            .or_else(|| since_the_epoch(text.parse().ok()?))
            .map_or(
                Value::Malformed("seconds, a Unix time, or a date with its zone"),
                Value::Time,
            ),
    }
}

fn date(text: &[u8]) -> Option<Micros> {
    since_the_epoch(DateTimeParser::new().parse_timestamp(text).ok()?)
}

fn since_the_epoch(time: Timestamp) -> Option<Micros> {
    time.as_microsecond().try_into().ok().map(Micros)
}

/// The server's time, to the second.
pub fn server_time(headers: &HeaderMap) -> Option<Micros> {
    date(headers.get("date")?.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_usual_spelling_is_read() {
        use {Meaning::*, Value::*};
        let noon = SECOND.times(1_780_315_200);
        for (name, text, expected) in [
            ("retry-after", "3", vec![(RetryAfter, Span(3 * SECOND))]),
            (
                "retry-after",
                "Mon, 01 Jun 2026 12:00:00 GMT",
                vec![(RetryAfter, Time(noon))],
            ),
            (
                "x-ratelimit-limit",
                "10, 10;w=1",
                vec![
                    (Limit, Count(10)),
                    (LimitPer(SECOND), Count(10)),
                    (Window, Span(SECOND)),
                ],
            ),
            (
                "x-ratelimit-reset",
                "2026-06-01T12:00:00.000Z",
                vec![(Reset, Time(noon))],
            ),
            (
                "x-ratelimit-reset",
                "2026-06-01T14:00:00+02:00",
                vec![(Reset, Time(noon))],
            ),
            (
                "ratelimit-policy",
                "9;w=1",
                vec![(LimitPer(SECOND), Count(9)), (Window, Span(SECOND))],
            ),
            ("ratelimit-policy", "\"a\";q=9;qu=\"content-bytes\"", vec![]),
            (
                "ratelimit",
                "\"a;r=1,b\"; r=4; pk=:YQ==:",
                vec![(Remaining, Count(4))],
            ),
            ("x-ratelimit-reset", "1780315200", vec![(Reset, Time(noon))]),
            (
                "x-ratelimit-reset",
                "1780315200000",
                vec![(Reset, Time(noon))],
            ),
            ("x-ratelimit-reset", "0.5", vec![(Reset, Span(SECOND / 2))]),
            (
                "ratelimit",
                "limit=9, remaining=4",
                vec![(Limit, Count(9)), (Remaining, Count(4))],
            ),
            (
                "ratelimit",
                "\"a\";r=4;t=2",
                vec![(Remaining, Count(4)), (Reset, Span(2 * SECOND))],
            ),
            (
                "ratelimit-policy",
                "\"a\";q=9;w=1",
                vec![(LimitPer(SECOND), Count(9)), (Window, Span(SECOND))],
            ),
        ] {
            let headers = HeaderMap::from_iter([(name.parse().unwrap(), text.parse().unwrap())]);
            let read = statements(&headers)
                .into_iter()
                .map(|said| (said.meaning, said.value));
            assert_eq!(read.collect::<Vec<_>>(), expected, "{name}: {text}");
        }
    }

    #[test]
    fn what_breaks_a_headers_syntax_is_malformed() {
        for (name, text) in [
            ("retry-after", "soon"),
            ("retry-after", "1.662"),
            ("retry-after", "2.0"),
            ("retry-after", "+2"),
            ("retry-after", "2, 2"),
            ("retry-after", "1780315200"),
            ("retry-after", "2026-06-01T12:00:00Z"),
            ("retry-after", "Mon, 01 Jun 2026 14:00:00 +0200"),
            ("x-ratelimit-limit", "10/s"),
            ("x-ratelimit-remaining", "-1"),
            ("x-ratelimit-reset", "2026-06-01T12:00:00"),
            ("ratelimit-reset", "0.5"),
            ("ratelimit-reset", "1780315200"),
            ("ratelimit", ""),
            ("ratelimit", "plenty"),
            ("ratelimit", "left=4"),
            ("ratelimit", "limit=9, reset=1780315200"),
            ("ratelimit", "\"a\";r=4;t=1.5"),
            ("ratelimit", "\"a\";r=\"4\""),
            ("ratelimit-policy", "\"a\";w=1"),
            ("ratelimit-policy", "9;w=1s"),
        ] {
            let headers = HeaderMap::from_iter([(name.parse().unwrap(), text.parse().unwrap())]);
            let is_malformed = |said: &Statement| matches!(said.value, Value::Malformed(_));
            assert!(
                statements(&headers).iter().any(is_malformed),
                "{name}: {text}"
            );
        }
    }
}
