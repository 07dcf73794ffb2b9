//! Reads what a reply's headers say about the limit.

use jiff::fmt::rfc2822::DateTimeParser;
use ureq::http::HeaderMap;

use crate::model::Micros;
use crate::model::parse::scaled_decimal;
use crate::model::text::printable;
use crate::model::time::{FIRST_DATE, SECOND};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Meaning {
    RetryAfter,
    Limit,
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
    Unreadable,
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

const SINGLE_FIGURES: [(&str, Meaning); 7] = [
    ("Retry-After", Meaning::RetryAfter),
    ("X-RateLimit-Limit", Meaning::Limit),
    ("X-RateLimit-Remaining", Meaning::Remaining),
    ("X-RateLimit-Reset", Meaning::Reset),
    ("RateLimit-Limit", Meaning::Limit),
    ("RateLimit-Remaining", Meaning::Remaining),
    ("RateLimit-Reset", Meaning::Reset),
];

/// The parameters of the IETF's headers, in its seventh draft and in the later ones.
const PARAMETERS: [(&str, &str, Meaning); 7] = [
    ("RateLimit", "limit", Meaning::Limit),
    ("RateLimit", "remaining", Meaning::Remaining),
    ("RateLimit", "reset", Meaning::Reset),
    ("RateLimit", "r", Meaning::Remaining),
    ("RateLimit", "t", Meaning::Reset),
    ("RateLimit-Policy", "q", Meaning::Limit),
    ("RateLimit-Policy", "w", Meaning::Window),
];

pub fn statements(headers: &HeaderMap) -> Vec<Statement> {
    let texts = |name: &str| {
        headers
            .get_all(name)
            .into_iter()
            .map(|value| printable(value.as_bytes()))
    };
    let statement = |source: String, text: &str, meaning| Statement {
        source,
        text: text.trim().into(),
        meaning,
        value: value(meaning, text.trim()).unwrap_or(Value::Unreadable),
    };
    let mut all = Vec::new();
    for (name, meaning) in SINGLE_FIGURES {
        for text in texts(name) {
            // Envoy and the early drafts list the policies after the limit.
            let figure = match meaning {
                Meaning::Limit => text.split([',', ';']).next().unwrap_or_default(),
                _ => &text,
            };
            all.push(statement(name.into(), figure, meaning));
        }
    }
    for (name, parameter, meaning) in PARAMETERS {
        for text in texts(name) {
            let pairs = text
                .split([',', ';'])
                .filter_map(|pair| pair.split_once('='));
            let figures = pairs.filter(|(key, _)| key.trim() == parameter);
            all.extend(
                figures
                    .map(|(_, figure)| statement(format!("{name}, {parameter}"), figure, meaning)),
            );
        }
    }
    all
}

fn value(meaning: Meaning, text: &str) -> Option<Value> {
    if matches!(meaning, Meaning::Limit | Meaning::Remaining) {
        return text.parse().ok().map(Value::Count);
    }
    // A number is seconds to wait, or a Unix time in seconds or in milliseconds.
    Some(match scaled_decimal(text, SECOND.0).map(Micros) {
        Some(time) if meaning == Meaning::Reset && time >= 1000 * FIRST_DATE => {
            Value::Time(time / 1000)
        }
        Some(time) if meaning == Meaning::Reset && time >= FIRST_DATE => Value::Time(time),
        Some(span) => Value::Span(span),
        None => Value::Time(date(text.as_bytes())?),
    })
}

fn date(text: &[u8]) -> Option<Micros> {
    let time = DateTimeParser::new().parse_timestamp(text).ok()?;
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
            ("retry-after", "soon", vec![(RetryAfter, Unreadable)]),
            ("x-ratelimit-limit", "10, 10;w=1", vec![(Limit, Count(10))]),
            ("x-ratelimit-remaining", "-1", vec![(Remaining, Unreadable)]),
            ("x-ratelimit-reset", "1780315200", vec![(Reset, Time(noon))]),
            (
                "x-ratelimit-reset",
                "1780315200000",
                vec![(Reset, Time(noon))],
            ),
            ("ratelimit-reset", "0.5", vec![(Reset, Span(SECOND / 2))]),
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
                vec![(Limit, Count(9)), (Window, Span(SECOND))],
            ),
        ] {
            let headers = HeaderMap::from_iter([(name.parse().unwrap(), text.parse().unwrap())]);
            let read = statements(&headers)
                .into_iter()
                .map(|said| (said.meaning, said.value));
            assert_eq!(read.collect::<Vec<_>>(), expected, "{name}: {text}");
        }
    }
}
